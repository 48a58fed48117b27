from typing import Any

import click

from nervous.cli.commands._shared import TIME, name_argument
from nervous.cli.output import json_option, print_json, print_table, say, warn
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import require_linux
from nervous.common.text import one_line, suggest
from nervous.common.times import format_duration, format_time
from nervous.reflex.core import calls, describe
from nervous.reflex.core.calls import Call
from nervous.reflex.core.memory import NO_CASE, Memory
from nervous.reflex.core.policy import Policy, Signal, Thresholds
from nervous.reflex.core.reading import Reading, Waiter
from nervous.reflex.core.replay import replay
from nervous.reflex.core.signals import words
from nervous.reflex.core.signs import MEASURES
from nervous.reflex.store import calls as call_record
from nervous.reflex.store import status
from nervous.reflex.store.database import Store
from nervous.reflex.store.history import History

_LOOK_BACK_S = 86400
_MOST_ENDED = 3
_WAITERS = {
    None: "the relay's client",
    Waiter.NONE: "none",
    Waiter.BLOCKED: "a blocked thread",
    Waiter.AWAITED: "an event loop",
    Waiter.POLLED: "an event loop",
    Waiter.UNSEEN: "cannot be seen",
}


@click.command("explain")
@name_argument
@click.option("--at", type=TIME, help="An earlier moment: 2026-03-01T03:12:00Z, 03:12 or '10m ago'.")
@json_option
def command(name: str, at: float | None, as_json: bool) -> None:
    """Show why a daemon is in its state: each branch of the rulebook with its reading, each signal and each call."""
    with Store.read(Home.existing()) as store, store.view():
        read_at, policy, memory = _latest(store, name) if at is None else _recorded(store, name, at)
        ended = list(call_record.read(store, name, until=read_at, newest_first=True, limit=_MOST_ENDED))[::-1]
    if as_json:
        head = {"name": name, "time": format_time(read_at)}
        print_json(head | _as_json(policy, memory) | {"ended_calls": [each.as_json() for each in ended]})
        return
    say(f"{name} at {format_time(read_at)}: {memory.state}, {describe.reason(policy, memory)}.\n")
    tests = describe.tests(policy, memory)
    chosen = "<- this one" + (", and a signal is raised" if memory.watch.raised else "")
    verdicts = (chosen if test.chosen else "too, but later" if test.matches else "no" for test in tests)
    print_table(("BRANCH", "TEST", "MATCHES"), list(zip((test.state for test in tests), tests, verdicts, strict=True)))
    say()
    print_table(("SIGNAL", "STANDS", "SEEN"), [(each, *words.standing(policy, memory, each)) for each in Signal])
    _print_calls(policy, memory)
    if ended:
        say()
        print_table(("LAST RELAYED CALLS", "OUTCOME", "STATUS", "ATTEMPTS", "TOOK"), list(map(_ended_row, ended)))
    reading, limits = memory.reading, policy.thresholds
    readings = {"pid": reading.instance and reading.instance.pid, **_readings(reading)}
    measured = [f"{key} {value}" for key, value in readings.items() if value is not None]
    measured += [f"its last process {words.exited(reading.exit)}"] if reading.exit else []
    say(f"\nThe reading: {', '.join(measured) or 'nothing could be measured'}.")
    say(
        f"Signs of life that count: {', '.join(policy.signs)}"
        f" (cpu_rate {limits.cpu_percent:g}%, tcp_rate {limits.tcp_bytes_per_s:g} B/s)."
    )


def _as_json(policy: Policy, memory: Memory) -> dict[str, Any]:
    reading = memory.reading
    standings = {each: words.standing(policy, memory, each) for each in Signal}
    return {
        "state": memory.state,
        "pid": reading.instance and reading.instance.pid,
        "reason": describe.reason(policy, memory),
        "exit": reading.exit and reading.exit._asdict(),
        "readings": _readings(reading),
        "branches": [test._asdict() for test in describe.tests(policy, memory)],
        "signals": [{"signal": each, "stands": word, "text": text} for each, (word, text) in standings.items()],
        "calls": [
            describe.call_fields(call)
            | {"waiter": waiter, "hung": calls.is_hung(call, policy.thresholds), "cut": call.cut}
            | {"relayed": call.relayed, "attempts": call.attempts}
            for call, waiter in _by_age(memory)
        ],
        "lost_channels": memory.watch.lost_channels,
    }


def _readings(reading: Reading) -> dict[str, Any]:
    keys = ("pending", *(measure.field for measure in MEASURES.values()), "turn", "memory_bytes")
    return {key: getattr(reading, key) for key in keys}


def _by_age(memory: Memory) -> list[tuple[Call, Waiter | None]]:
    """A relayed call has no waiter to look for."""
    waiters = {seen.id: seen.waiter for seen in memory.reading.calls}
    oldest_first = sorted(memory.calls, key=lambda call: -call.age_s)
    return [(call, None if call.relayed else waiters.get(call.id, Waiter.UNSEEN)) for call in oldest_first]


def _print_calls(policy: Policy, memory: Memory) -> None:
    if memory.calls:
        say()
        limits = policy.thresholds
        rows = [(describe.call(call), _WAITERS[waiter], _verdict(call, limits)) for call, waiter in _by_age(memory)]
        print_table(("MODEL CALL", "WAITER", "VERDICT"), rows)
    elif policy.watches_calls and memory.reading.instance:
        say("\nNo model call is in flight.")
    if policy.cuts and not all(calls.may_cut(call, memory.reading) for call in memory.calls):
        say("Its calls cannot be cut without ptrace permission. `nervous doctor` says what to grant.")


def _ended_row(call: call_record.Call) -> tuple[object, ...]:
    status = f"{call.status or ''} {call.error}".strip() or "-"
    attempts = f"{len(call.attempts)}" + " (would have been hedged)" * call.would_hedge
    return format_time(call.at), call.outcome, status, attempts, format_duration(call.duration_s)


def _verdict(call: Call, limits: Thresholds) -> str:
    attempt = f"; attempt {call.attempts}" * (call.attempts > 1) + "; another may be sent" * call.may_hedge
    if not call.stalled_s:
        return f"moving{attempt}"
    verdict = "hung" if calls.is_hung(call, limits) else "waiting" if call.sure else "may be an idle connection"
    key, waited_s, limit_s = "freeze_after", call.silence_s, limits.freeze_after_s
    if call.only_pings and call.silence_s < limits.freeze_after_s * call.patience:
        key, waited_s, limit_s = "pings_after", call.stalled_s, limits.pings_deadline_s
    key += ", longer for a retry" * (call.patience > 1)
    tried = "; a cut has been tried" if call.cut else ""
    return (
        f"{verdict}: {format_duration(waited_s)} of {format_duration(limit_s * call.patience)} ({key}){attempt}{tried}"
    )


def _latest(store: Store, name: str) -> tuple[float, Policy, Memory]:
    fleet = status.read(store)
    if fleet.last_cycle is None:
        require_linux()
        raise NervousError("No cycle has run yet. Run `nervous tick` or `nervous watch`.")
    daemons = {daemon.name: daemon for daemon in fleet.daemons}
    if name not in daemons:
        raise NervousError(f"The last cycle read no daemon `{one_line(name, 64)}`. {suggest(name, daemons)}")
    if fleet.stopped:
        warn(f"This is stale: {fleet.stopped}.")
    return fleet.last_cycle.at, daemons[name].policy, daemons[name].memory


def _recorded(store: Store, name: str, at: float) -> tuple[float, Policy, Memory]:
    """The last reading up to then, with its block replayed to give what the core made of it."""
    history = History(store)
    if name not in (known := history.daemons()):
        raise NervousError(f"There are no readings of `{one_line(name, 64)}`. {suggest(name, known)}")
    for since in (at, at - _LOOK_BACK_S):
        for block in reversed(list(history.blocks(name, since, at))):
            if earlier := [record for record in block.records if record.at <= at + 0.001]:
                *_, (record, memory) = replay(block.policy, block.memory, earlier)
                if at - record.at > 3 * record.period_s:
                    warn(f"The nearest reading is {format_duration(at - record.at)} earlier.")
                return record.at, block.policy, memory._replace(case=NO_CASE)  # a replay's response is not the real one
    raise NervousError(f"There is no reading of {name} in the day before {format_time(at)}.")
