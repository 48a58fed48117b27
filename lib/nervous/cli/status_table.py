"""The rows of the tables in `nervous status`."""

from collections.abc import Iterable, Iterator, Sequence

from nervous.common.times import format_duration
from nervous.reflex.core import describe
from nervous.reflex.core.policy import HEALTHY
from nervous.reflex.core.signals import words
from nervous.reflex.store.calls import Outcome
from nervous.reflex.store.status import DaemonStatus

HEADINGS = ("DAEMON", "STATE", "MODE", "PID", "RESTARTS", "CALLS", "MEMORY", "UPTIME", "WHY")
_MOST_NAMES = 5


def row(daemon: DaemonStatus) -> tuple[object, ...]:
    held = ", stopped" if daemon.stopped else ", paused" if daemon.paused else ""
    used = daemon.resources
    return (
        daemon.name,
        daemon.state,
        f"{daemon.mode}{held}",
        daemon.pid or "-",
        f"{daemon.restarts}/{daemon.policy.thresholds.budget.restarts}",
        _calls(daemon),
        _size(used.memory_bytes) if used else "-",
        format_duration(round(used.uptime_s)) if used else "-",
        daemon.reason,
    )


def call_rows(daemons: Iterable[DaemonStatus]) -> list[tuple[str, str]]:
    return [(daemon.name, describe.call(call)) for daemon in daemons for call in daemon.calls]


def footnotes(daemons: Sequence[DaemonStatus]) -> Iterator[str]:
    yield from _relayed(daemons)
    yield from _never_seen_to_call(daemons)


def _relayed(daemons: Sequence[DaemonStatus]) -> Iterator[str]:
    if totals := [each.recent_calls for each in daemons if each.recent_calls]:
        counts = {outcome: sum(each.outcomes[outcome] for each in totals) for outcome in Outcome}
        said = [f"{count:,} {outcome}" for outcome, count in counts.items() if count]
        hedges, would = sum(each.hedges for each in totals), sum(each.would_hedge for each in totals)
        extra = f" Hedges sent: {hedges:,}." if hedges else ""
        extra += f" Armed, {would:,} would have been hedged." if would else ""
        yield f"Relayed calls in the last day: {', '.join(said)}.{extra} See `nervous calls`."


def _never_seen_to_call(daemons: Sequence[DaemonStatus]) -> Iterator[str]:
    unseen = [each for each in daemons if words.unwatched(each.memory) and not each.stopped]
    waiting = [each for each in unseen if each.memory.reading.elsewhere]
    yield from (f"{each.name}: {words.unwatched(each.memory)}." for each in waiting[:_MOST_NAMES])
    if names := [each.name for each in unseen if each not in waiting[:_MOST_NAMES]]:
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        yield f"No call has been seen yet at the `model` of {', '.join(names[:_MOST_NAMES])}{more}."


def is_quiet(daemon: DaemonStatus) -> bool:
    """Whether its row can be the one to go when the screen is too short."""
    return daemon.state in HEALTHY or daemon.stopped


def _calls(daemon: DaemonStatus) -> str:
    if not daemon.policy.watches_calls:
        return "-"
    calls, unsure = daemon.calls, len(daemon.unsure_calls)
    oldest = f", oldest {format_duration(round(calls[0].age_s))}" if calls else ""
    if hedged := sum(call.attempts > 1 for call in calls):
        oldest += f", {hedged} hedged"
    return f"{len(calls)}{oldest}" + (f" (+{unsure} unsure)" if unsure else "")


def _size(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:.0f}MB" if size_bytes < 1e9 else f"{size_bytes / 1e9:.1f}GB"
