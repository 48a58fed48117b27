"""Everything about the fleet that needs a person, each with the command that settles it."""

import os
import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple

from nervous.common.text import one_line
from nervous.common.times import format_time
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.core import describe, laws, next_steps
from nervous.reflex.core.classify import branch_for, facts_of
from nervous.reflex.core.memory import Hold
from nervous.reflex.core.next_steps import Advice, Step
from nervous.reflex.core.policy import HEALTHY, Mode, Signal, State
from nervous.reflex.core.signals import words
from nervous.reflex.store import account, audit, controls, incidents
from nervous.reflex.store.database import Store
from nervous.reflex.store.status import RECENT_S, DaemonStatus, FleetStatus, supervisor_process

UNWATCHED = "Nothing is being watched."
_ONE_BY_ONE = 3  # more daemons than this with the same trouble and the same cure share one item
_MOST_NAMES = 8
_MOST_REVIEWS = 5
_DELIVERY_S = 30  # a page younger than this is probably on its way
_DISARM_REMINDER_S = 86400
_MOST_LOSSES = 3


class Urgency(IntEnum):
    NOW = 0
    SOON = 1
    CAN_WAIT = 2  # worth knowing, and asks nothing of anyone


class Topic(StrEnum):
    CYCLES = "cycles"
    STORE = "store"
    KILL_SWITCH = "kill_switch"
    SETTINGS = "settings"
    HALTED = "halted"
    UNWELL = "unwell"
    SIGNAL = "signal"
    HEDGES = "hedges"
    LOST = "lost"
    OUTAGE = "outage"
    PAUSED = "paused"
    DISARMED = "disarmed"
    PAGES = "pages"
    REVIEW = "review"


class Need(NamedTuple):
    topic: Topic
    urgency: Urgency
    title: str
    detail: str
    command: str = ""  # run as it stands, it settles the need; empty if no command can, and `detail` says what will
    daemons: tuple[str, ...] = ()
    incident: int | None = None

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"urgency": self.urgency.name.lower(), "command": self.command or None}


class Obstacle(NamedTuple):
    """One reason why a daemon cannot be armed."""

    text: str
    command: str = ""  # as in a Need


Obstacles = Callable[[Store, Fleet, str], Sequence[Obstacle]]


def needs(store: Store, status: FleetStatus, fleet: Fleet | None, arming_obstacles: Obstacles) -> list[Need]:
    """Most urgent first. `arming_obstacles` is `operate.readiness.obstacles`, which the reflex may not import."""
    with store.view():
        asked = controls.read(store)
        found = [
            *_supervisor(store, status),
            *_halts(store, status, fleet),
            *_unwell(store, status, fleet, asked),
            *_signals(store, status, fleet),
            *_relays(status),
            *_disarmed(store, status, fleet, asked, arming_obstacles),
            *_losses(store),
            *_reviews(store),
        ]
    return sorted(found, key=lambda need: need.urgency)


def poison(store: Store, fleet: Fleet | None, name: str, *, failed_now: bool = False) -> Obstacle | None:
    """The message that was first in line both times that the daemon last froze, with the command to move it aside."""
    latest = incidents.find(store, daemon=name, limit=2)
    if not latest or latest[0].state is not State.FROZEN or not (message := latest[0].message):
        return None
    again = any(each.message == message and each.action == "restart" for each in latest[1:])
    if not (again or failed_now or latest[0].outcome == "restart_failed"):
        return None
    text = f"The same message has frozen it again: {one_line(message)}. Move it aside first."
    inbox = fleet.daemons[name].inbox if fleet and name in fleet.daemons else None
    if inbox is None or "/" in message or not os.path.lexists(inbox / message):
        return Obstacle(text)
    aside = shlex.quote(f"{store.home.root}/poison/{name}/incident-{latest[0].id}/")
    return Obstacle(text, f"mkdir -p {aside} && mv {shlex.quote(str(inbox / message))} {aside}")


def _supervisor(store: Store, status: FleetStatus) -> Iterator[Need]:
    if status.unrecorded:
        detail = "Its disk may be full, or its database locked. Restarts wait. `nervous doctor` says what is wrong."
        yield Need(Topic.STORE, Urgency.NOW, "The supervisor cannot record its cycles", detail)
    elif status.stopped and status.daemons:
        title = "Cycles have stopped" if status.last_cycle else "No cycle has run yet"
        why = f"{_sentence(status.stopped)} The states shown are old. " if status.last_cycle else ""
        advice, command = _to_get_cycles(store)
        yield Need(Topic.CYCLES, Urgency.NOW, title, f"{why}{UNWATCHED} {advice}", command)
    if status.kill_switch:
        detail = "Nothing is signalled, cut or started while the home has a file named STOP."
        yield Need(Topic.KILL_SWITCH, Urgency.NOW, "The kill switch is on", detail, Step.LIFT_STOP.value)
    if status.last_cycle and status.last_cycle.problem:
        detail = f"{_sentence(status.last_cycle.problem)} The last good settings stay in force until you correct it."
        yield Need(Topic.SETTINGS, Urgency.NOW, "The settings have a mistake", detail)
    if status.outage:
        detail = f"Silent together: {_some(status.outage)}. Check the provider and the network. Restarts are held."
        yield Need(Topic.OUTAGE, Urgency.SOON, "The provider seems to be down", detail, daemons=status.outage)
    if waiting := status.undelivered_pages:
        title = f"{waiting:,} {'page' if waiting == 1 else 'pages'} not yet delivered"
        detail = "Each is tried again until its pager takes it. `nervous doctor` says which pager fails."
        oldest = store.value("SELECT time FROM audit WHERE seq = (SELECT min(seq) FROM pages)")
        on_its_way = oldest and _is_after(oldest, time.time() - _DELIVERY_S)
        yield Need(Topic.PAGES, Urgency.CAN_WAIT if on_its_way else Urgency.SOON, title, detail)


def _to_get_cycles(store: Store) -> tuple[str, str]:
    """What to say, and the command. Beside a supervisor that still holds the lock, `nervous watch` is refused."""
    holder = supervisor_process(store.home)
    if holder is None:
        return "To keep it running unattended, see `nervous schedule`.", "nervous watch"
    if holder.state == "T":
        return f"The supervisor, pid {holder.pid}, is suspended.", f"kill -CONT {holder.pid}"
    return f"The supervisor, pid {holder.pid}, seems stuck. If that lasts, end it and run `nervous watch`.", ""


def _halts(store: Store, status: FleetStatus, fleet: Fleet | None) -> Iterator[Need]:
    halted = [each for each in status.daemons if each.mode is Mode.HALTED]
    own = [each for each in halted if each.memory.spending.halted]
    advice = Advice((Step.LIFT_STOP, Step.RESUME) if status.kill_switch else (Step.RESUME,))
    found = []
    for daemon in own:
        detail = f"{_halt_cause(store, daemon.name)} {_sentence(describe.evidence(daemon.policy, daemon.memory))}"
        need = Need(Topic.HALTED, Urgency.NOW, "halted", detail)
        found.append(_about(store, fleet, daemon, need, advice))
    yield from _grouped(found)

    if others := [each for each in halted if not each.memory.spending.halted]:
        waiting = [each.name for each in others if each.state not in HEALTHY and not each.paused]
        detail = "The fleet's restart budget is spent, so no armed daemon is restarted."
        detail += f" Waiting for a restart: {_some(waiting)}." if waiting else ""
        # Resuming any one daemon lifts the fleet's halt. With no name, `resume` would end every pause too.
        names = waiting[:1] or [min(others, key=lambda each: each.paused).name]
        command = next_steps.command(advice.steps, names)
        yield Need(Topic.HALTED, Urgency.NOW, "The whole fleet is halted", detail, command, tuple(waiting))


def _halt_cause(store: Store, name: str) -> str:
    entry = next(audit.entries(store, daemon=name, kinds=["halted"], newest_first=True, limit=1), None)
    return _sentence(str((entry and entry.data.get("reason")) or "its restart budget is spent"))


def _unwell(
    store: Store, status: FleetStatus, fleet: Fleet | None, asked: dict[str, controls.Control]
) -> Iterator[Need]:
    found = []
    for daemon in status.daemons:
        if daemon.stopped or daemon.memory.state is None or status.unrecorded:
            continue
        endless = daemon.paused and asked[daemon.name].paused_until == controls.UNTIL_RESUMED
        if daemon.state in HEALTHY or _has_only_a_signal(daemon):
            if endless:
                detail = "It is not restarted or paged about."
                need = Need(Topic.PAUSED, Urgency.CAN_WAIT, "paused with no end", detail)
                found.append(_about(store, fleet, daemon, need, Advice((Step.RESUME,))))
        elif daemon.mode is not Mode.HALTED or daemon.state is State.UNKNOWN or daemon.paused:
            # Otherwise its halt has an item, which settles this too.
            found.append(_about(store, fleet, daemon, *_unwell_need(store, status, fleet, daemon, endless=endless)))
    yield from _grouped(found)


def _has_only_a_signal(daemon: DaemonStatus) -> bool:
    """Whether it is well by the rulebook, or the signal's item says all that the rulebook's would."""
    raised = {each.signal for each in daemon.memory.watch.raised}
    if not raised or daemon.state is State.DEAD:
        return False
    branch = branch_for(daemon.policy, facts_of(daemon.policy, daemon.memory))
    return branch.state in HEALTHY or (branch.fact == "latency" and not raised.isdisjoint(words.CAUSES))


def _unwell_need(
    store: Store, status: FleetStatus, fleet: Fleet | None, daemon: DaemonStatus, *, endless: bool
) -> tuple[Need, Advice]:
    spent = _spent(status, fleet, daemon)
    advice = next_steps.advice(
        daemon.policy, daemon.memory, daemon.mode, stop=status.kill_switch, paused=daemon.paused, budget_spent=spent
    )
    hold, title, detail = daemon.memory.case.hold, str(daemon.state), _sentence(daemon.reason)
    urgency = Urgency.NOW if daemon.state in (State.DEAD, State.FROZEN) else Urgency.SOON
    if daemon.state is State.DEAD and _started_since_last_cycle(store, status, daemon.name):
        urgency, advice = Urgency.CAN_WAIT, Advice()
        title, detail = "started, and not read since", "The next cycle will show whether it is up."
    elif advice is None or (daemon.paused and not endless):
        urgency, advice = Urgency.CAN_WAIT, Advice()
        title += ", and paused for now" if daemon.paused else ", and the reflex is dealing with it"
    elif endless:
        title += ", and paused with no end"
        if advice.by_hand:
            advice = Advice(by_hand=f"{advice.by_hand} Then end the pause with `nervous resume`.")
    elif hold is Hold.STOPPED_CLEANLY:
        urgency = Urgency.SOON
    elif hold is Hold.PROMPT:
        detail += " Look at it first, and restart it only if it is really hung."
    return Need(Topic.UNWELL, urgency, title, detail), advice


def _signals(store: Store, status: FleetStatus, fleet: Fleet | None) -> Iterator[Need]:
    found = []
    for daemon in status.daemons:
        if daemon.paused or daemon.state is State.DEAD:
            continue
        for trouble in {each.signal: each for each in reversed(daemon.memory.watch.raised)}.values():
            detail = _sentence(words.sentence(daemon.policy, daemon.memory, trouble))
            advice = Advice(by_hand=words.remedy(trouble))
            if words.restart_cures(trouble):
                spent = _spent(status, fleet, daemon)
                detail += f" {advice.by_hand}"
                advice = next_steps.restart(
                    daemon.policy, daemon.memory, daemon.mode, stop=status.kill_switch, budget_spent=spent
                )
            urgency = Urgency.SOON if trouble.signal is Signal.UNWATCHED else Urgency.NOW
            need = Need(Topic.SIGNAL, urgency, words.title(trouble), detail)
            found.append(_about(store, fleet, daemon, need, advice))
    yield from _grouped(found)


def _relays(status: FleetStatus) -> Iterator[Need]:
    found = []
    for daemon in status.daemons:
        if daemon.memory.reading.hedge_budget_spent and not daemon.paused:
            detail = "A stalled call gets no second attempt until its `hedge_budget` has room. See `nervous calls`."
            found.append((Need(Topic.HEDGES, Urgency.SOON, "out of hedges", detail, "", (daemon.name,)), Advice()))
    yield from _grouped(found)


def _spent(status: FleetStatus, fleet: Fleet | None, daemon: DaemonStatus) -> bool:
    """Whether the third law would decline `nervous restart`."""
    kill = daemon.state is not State.DEAD
    own = laws.over_budget(daemon.policy.thresholds.budget, daemon.memory.spending, status.clock_s)
    return bool(own or (fleet and laws.over_fleet_budget(fleet.rules, status.spending, status.clock_s, kill=kill)))


def _dies_at_each_start(store: Store, daemon: DaemonStatus) -> bool:
    """Whether starting it again would only bring the same item back."""
    if daemon.memory.spending.fruitless > 1 or daemon.memory.watch.has(Signal.CRASH_LOOP):
        return True
    since = time.time() - daemon.policy.thresholds.well_after_s
    entries = audit.entries(store, daemon=daemon.name, kinds=["state"], since=since, with_snapshots=False)
    return sum(entry.data.get("state") == State.DEAD for entry in entries) > 1


def _started_since_last_cycle(store: Store, status: FleetStatus, name: str) -> bool:
    last = next(audit.entries(store, daemon=name, newest_first=True, limit=1, with_snapshots=False), None)
    return bool(last and status.last_cycle and last.kind == "started" and _is_after(last.time, status.last_cycle.at))


def _about(store: Store, fleet: Fleet | None, daemon: DaemonStatus, need: Need, advice: Advice) -> tuple[Need, Advice]:
    """Fill in a need of one daemon. Its title still lacks the subject, which `_grouped` adds."""
    command = next_steps.command(advice.steps, [daemon.name])
    detail = f"{need.detail} {advice.by_hand}".strip()
    if command and daemon.state is State.FROZEN and (message := poison(store, fleet, daemon.name)):
        detail += f" {message.text}"
        command = " && ".join(filter(None, (message.command, command)))
        advice = Advice(by_hand=f"{daemon.name}: {message.text}")  # so that it shares an item with no other daemon
    elif command and daemon.state is State.DEAD and not daemon.paused and _dies_at_each_start(store, daemon):
        advice = Advice(by_hand="It dies soon after each start. Repair the cause first: see `nervous logs`.")
        detail, command = f"{detail} {advice.by_hand} Then run `{command}`.", ""
    incident = daemon.memory.case.incident or None
    return need._replace(detail=detail, command=command, daemons=(daemon.name,), incident=incident), advice


def _grouped(found: Sequence[tuple[Need, Advice]]) -> Iterator[Need]:
    groups: dict[tuple[str, Urgency, Advice], list[Need]] = defaultdict(list)
    for need, advice in found:
        groups[need.title, need.urgency, advice].append(need)
    for (title, urgency, advice), alike in groups.items():
        if len(alike) <= _ONE_BY_ONE:
            yield from (need._replace(title=f"{need.daemons[0]} is {title}") for need in alike)
            continue
        names = tuple(need.daemons[0] for need in alike)
        shared = alike[0].detail if len({need.detail for need in alike}) == 1 else advice.by_hand
        detail, command = f"{_some(names)}. {shared}".strip(), next_steps.command(advice.steps, names)
        yield Need(alike[0].topic, urgency, f"{len(names)} daemons are {title}", detail, command, names)


def _disarmed(
    store: Store, status: FleetStatus, fleet: Fleet | None, asked: dict[str, controls.Control], obstacles_of: Obstacles
) -> Iterator[Need]:
    found = []
    for name in (each.name for each in status.daemons if each.mode is Mode.SHADOW):
        if fleet is None or name not in fleet.daemons or name not in asked or not asked[name].ever_armed:
            continue
        entry = next(audit.entries(store, daemon=name, kinds=["disarmed"], newest_first=True, limit=1), None)
        why = str(entry.data.get("reason", "")) if entry else ""
        # A person who disarms a daemon may mean it for good, so that is brought up for one day only.
        chosen = entry and why.startswith("by ") and not _is_after(entry.time, time.time() - _DISARM_REMINDER_S)
        detail = f"It was disarmed{f' ({one_line(why)})' if why else ''}, so a hang or crash is only paged about."
        advice, command = Advice((Step.ARM,)), next_steps.command([Step.ARM], [name])
        if obstacles := obstacles_of(store, fleet, name):
            detail += f" It cannot be armed yet. {obstacles[0].text}"
            advice = Advice(by_hand=f"None can be armed yet. {obstacles[0].text}")
            commands = [each.command for each in obstacles]
            command = " && ".join([*commands, command]) if all(commands) else ""
            advice = Advice(by_hand=name) if command else advice  # its command is its own, so it joins no group
        urgency = Urgency.CAN_WAIT if chosen else Urgency.SOON
        found.append((Need(Topic.DISARMED, urgency, "back in shadow", detail, command, (name,)), advice))
    yield from _grouped(found)


def _losses(store: Store) -> Iterator[Need]:
    """Work of the last day that may have to be sent again. No command settles it, so it asks nothing."""
    entries = audit.entries(store, kinds=["work_lost"], since=time.time() - RECENT_S, with_snapshots=False)
    numbers = sorted({entry.incident for entry in entries if entry.incident}, reverse=True)
    for number in numbers[:_MOST_LOSSES]:
        incident = incidents.get(store, number)
        told = account.of(store, incident)
        if told.fate is not account.Fate.ANSWERED:
            title = f"{incident.daemon} {'lost' if told.fate is account.Fate.LOST else 'may have lost'} work"
            detail = f"{told.of_the_work} See `nervous incident show {number}`."
            yield Need(Topic.LOST, Urgency.CAN_WAIT, title, detail, "", (incident.daemon,), number)
    if more := len(numbers[_MOST_LOSSES:]):
        title = f"Work may have been lost in {more:,} more {'incident' if more == 1 else 'incidents'}"
        yield Need(Topic.LOST, Urgency.CAN_WAIT, title, "`nervous log --kind work_lost` lists them.")


def _reviews(store: Store) -> Iterator[Need]:
    waiting = incidents.unreviewed(store)
    for number in waiting[:_MOST_REVIEWS]:
        incident = incidents.get(store, number)
        done = "cut a call of" if incident.action == "would_cut" else "restarted"
        detail = (
            f"In shadow, the reflex would have {done} {incident.daemon}."
            f" {_sentence(incident.cause or incident.evidence)} If that was a mistake, type `wrong` for `right`."
        )
        title, command = f"Incident {number} is unreviewed", next_steps.review_command(number)
        yield Need(Topic.REVIEW, Urgency.SOON, title, detail, command, (incident.daemon,), number)
    if more := len(waiting[_MOST_REVIEWS:]):
        title = f"{more:,} more unreviewed {'incident' if more == 1 else 'incidents'}"
        yield Need(Topic.REVIEW, Urgency.SOON, title, "`nervous review` lists them. Each needs its own verdict.")


def _is_after(logged: object, moment: float) -> bool:
    """Compared as text, so that a damaged time in the log cannot make `status` fail."""
    return str(logged) > format_time(moment)


def _sentence(phrase: str) -> str:
    phrase = one_line(phrase, 600).rstrip(".")
    first = phrase.partition(" ")[0]  # a key or a file's name keeps its spelling
    return f"{phrase[:1].upper() + phrase[1:] if first.isalpha() else phrase}."


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")
