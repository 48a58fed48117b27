"""A daemon's record in shadow mode, and what stands in the way of arming it. `arm`, `status` and the site read this."""

import functools
import time
from collections.abc import Mapping
from typing import NamedTuple

from nervous.common.errors import NervousError
from nervous.common.redact import redact_prose
from nervous.common.times import format_duration
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core import next_steps
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import Policy, Remedy, State
from nervous.reflex.paging import pagers
from nervous.reflex.store import calls, chain, codec, controls, incidents
from nervous.reflex.store.attention import Obstacle
from nervous.reflex.store.database import Store
from nervous.reflex.store.history import History
from nervous.reflex.store.incidents import Incident

# Time in which the daemon could not be seen, or was not running, says nothing about our verdicts on it.
_UNOBSERVED = (State.UNKNOWN, State.DEAD)


class ShadowRecord(NamedTuple):
    by_state_s: dict[State, float]
    longest_silence_s: float
    verdicts: list[Incident]  # oldest first: those that wait for a review, and those that have one
    relayed: calls.Totals
    memory: Memory  # as of the last cycle

    @property
    def observed_s(self) -> float:
        return observed_s(self.by_state_s)


def observed_s(by_state_s: Mapping[State, float]) -> float:
    """The time that counts towards the soak."""
    return sum(seconds for state, seconds in by_state_s.items() if state not in _UNOBSERVED)


def shadow_record(store: Store, name: str) -> ShadowRecord:
    with store.view():
        summary = History(store).summary(name)
        stored = store.value("SELECT memory FROM daemons WHERE name = ?", (name,))
        memory = codec.loads(Memory, stored or "{}")
        return ShadowRecord(
            summary.observed_s,
            max((each.longest_silence_s for each in summary.slices), default=0),
            _verdicts(store, name),
            calls.totals(store).get(name, calls.Totals()),
            memory,
        )


def obstacles(
    store: Store, fleet: Fleet, name: str, *, skip_soak: bool = False, tests_pagers: bool = False
) -> list[Obstacle]:
    """Every reason for which `nervous arm` would refuse, each with its fix.

    `arm` gives `tests_pagers`, since its own test page shows whether a pager that has failed works now.
    """
    policy, found = fleet.daemon(name).policy, []
    if policy.remedy is Remedy.NONE and not policy.cuts:
        found.append(Obstacle(f"It has no way to be brought back. Give it one: `nervous set {name} start=COMMAND`."))
    with store.view():
        if not skip_soak and (soak := _unserved_soak(store, fleet, name)):
            found.append(soak)
        for incident in _verdicts(store, name):
            if incident.needs_review:
                found.append(_unreviewed(incident))
            elif incident.review == "wrong" and (mistake := _uncorrected(store, policy, incident)):
                found.append(mistake)
    if not fleet.pagers:
        found.append(Obstacle("No one would hear of a restart. Add a pager: `nervous notify add URL`."))
    for pager in () if tests_pagers else fleet.pagers:
        if failure := pagers.last_failure(pager):
            text = f"The pager ({pagers.name_of(pager)}) {failure}. Repair it, and `nervous doctor` tries it again."
            found.append(Obstacle(text))
    return found or list(_of_the_home(store))  # last, since these take longest to check


@functools.lru_cache(maxsize=1)  # they are the same for each daemon
def _checked(store: Store, _version: object) -> tuple[Obstacle, ...]:
    try:
        load_fleet(store.home)
    except NervousError as mistake:
        return (Obstacle(f"The settings have a mistake. {redact_prose(str(mistake))}"),)
    if problems := chain.check_recent(store).verdict.problems:
        return (Obstacle(f"Its record cannot be trusted: {problems[0]}. See `nervous audit verify`."),)
    return ()


def _of_the_home(store: Store) -> tuple[Obstacle, ...]:
    files = [path.stat().st_ctime_ns for path in (store.home.fleet, store.home.rulebook) if path.exists()]
    return _checked(store, (store.value("PRAGMA data_version"), store.connection.total_changes, *files))


def _verdicts(store: Store, name: str) -> list[Incident]:
    return [each for each in incidents.find(store, daemon=name)[::-1] if each.needs_review or each.review]


def _unserved_soak(store: Store, fleet: Fleet, name: str) -> Obstacle | None:
    if (controls.read(store).get(name) or controls.Control()).ever_armed:
        return None
    history = History(store)
    for since in (time.time() - 2 * fleet.soak_s, 0):  # recent readings usually suffice, and are far fewer
        seen_s = observed_s(history.summary(name, since).observed_s)
        if seen_s >= fleet.soak_s:
            return None
    return Obstacle(
        f"The soak is not served: {format_duration(seen_s)} observed, of {format_duration(fleet.soak_s)}."
        f" Leave `nervous watch` or the timer running, or skip it with `nervous arm {name} --now`."
    )


def _unreviewed(incident: Incident) -> Obstacle:
    number, remedy = incident.id, "cut" if incident.action == "would_cut" else "restart"
    return Obstacle(
        f"Incident {number} would have been a {remedy}, and has no review. Read `nervous incident show {number}`,"
        f" then run `nervous review {number} right` or `nervous review {number} wrong`.",
        next_steps.review_command(number),
    )


def _uncorrected(store: Store, policy: Policy, incident: Incident) -> Obstacle | None:
    from nervous.replay.tuning.rerun import still_fires  # `status` imports this module, and seldom gets here

    try:
        fires = still_fires(store, policy, incident)
    except NervousError as readings_gone:
        return Obstacle(str(readings_gone))
    text = (
        f"Incident {incident.id} was marked wrong, and these settings, replayed, still fire on it."
        f" See `nervous calibrate {incident.daemon}`, and change them."
    )
    return Obstacle(text) if fires else None
