"""For each signal, what a daemon is still waiting for after one more reading."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from nervous.reflex.core import calls
from nervous.reflex.core.calls import Call
from nervous.reflex.core.policy import HEALTHY, Policy, Remedy, Signal, State
from nervous.reflex.core.reading import ChannelReading, Presence, Reading, Result, Sensor, Turn, Work
from nervous.reflex.core.signals_memory import NO_CONNECTION, RETRANSMITTING, SILENT, Rhythm, Tally, Trouble, Watch

FEWEST_TRIES = 3
RUNAWAY_MULTIPLE = 3  # of `overdue_after`
SILENT_PERIODS = 4
LEARNING_MULTIPLE = 4  # of `freeze_after`, for a channel that `channels: auto` finds
# Keys of troubles. The last two are silent connections that may be calls: a plain one, and a tunnel or WebSocket.
TOKEN_BUDGET, DOUBTED_CALL, DOUBTED_SESSION = "token_budget", "doubted_call", "doubted_session"
DOUBTED = (DOUBTED_CALL, DOUBTED_SESSION)

# Errors that waiting will not cure. Providers give 429 or 400 for a spent quota, and tell it apart by its kind.
_LASTING_STATUSES = (401, 402, 403, 404)
_LASTING_WORDS = ("quota", "billing", "credit", "auth", "api_key", "permission", "api key", "login")
_LONGEST_GRACE_S = 60
_FEWEST_GAPS, _MOST_GAPS, _MOST_RHYTHMS, _MOST_TALLIES = 4, 10, 32, 60


@dataclass
class Look:
    """One reading of one daemon, as the signals see it. `watch` is brought up to date with it first."""

    policy: Policy
    before: Reading
    reading: Reading
    state: State | None  # by the rulebook alone
    calls: tuple[Call, ...]
    watch: Watch
    span_s: float  # zero in a pause
    period_s: float
    replaced: bool  # this is another process than the last one seen

    def __post_init__(self) -> None:
        self.limits, self.job = self.policy.thresholds, self.policy.remedy is Remedy.END
        self.deaf_after_s = self.limits.deaf_after_s or self.limits.freeze_after_s

    def known(self, signal: Signal, key: str = "") -> Trouble | None:
        return next((each for each in self.watch.troubles if each.signal is signal and each.key == key), None)

    def still(self, signal: Signal, key: str = "", *, counts: bool = True) -> Trouble:
        """The trouble one reading older, or else new. Time stands still for it unless `counts`."""
        known = self.known(signal, key)
        if known is None:
            return Trouble(signal, key)
        return known._replace(age_s=round(known.age_s + self.span_s * counts, 3), absent_s=0)

    def lingering(self, signal: Signal, key: str, for_s: float) -> Iterator[Trouble]:
        """A raised trouble that no longer shows, kept for a while so that one which comes and goes is paged once."""
        known = self.known(signal, key)
        if known is not None and known.raised and known.absent_s + self.span_s < for_s:
            yield self.still(signal, key)._replace(absent_s=round(known.absent_s + self.span_s, 3))

    @property
    def busy(self) -> bool:
        reading = self.reading
        return self.state is not State.IDLE or reading.tool is not None or reading.open_turn is not None

    @property
    def succeeded(self) -> bool:
        return any(not each.error for each in self.reading.results if each.work is not Work.CONNECT)

    @property
    def blind_to_sockets(self) -> bool:
        return any(each.sensor is Sensor.CALLS for each in self.reading.failures)


def is_lasting(failure: Result) -> bool:
    return failure.status in _LASTING_STATUSES or any(word in failure.error.lower() for word in _LASTING_WORDS)


def failing(look: Look) -> Iterator[Trouble]:
    """A run of failures, for each kind of work. It outlives a restart, which does not renew a key."""
    streaks = {
        each.key: look.still(Signal.FAILING, each.key) for each in look.watch.troubles if each.signal is Signal.FAILING
    }
    for result in look.reading.results:
        if result.error:
            key = (Work.CALL if result.work is Work.CONNECT else result.work).value
            streaks[key] = _one_more_failure(look, streaks.get(key) or Trouble(Signal.FAILING, key), result)
        else:
            streaks = {key: each for key, each in streaks.items() if not _ends_streak(look, result, each)}
    late = look.known(Signal.EXPECTED_WORK)
    if look.job and late and not late.raised and late.age_s + look.span_s >= (late.due_s or 0) and not look.succeeded:
        # A nightly job would be paged about as late, and two nights later for the cause. Give the cause now.
        streaks = {key: each._replace(due_s=0) for key, each in streaks.items()}
    yield from streaks.values()


def _ends_streak(look: Look, success: Result, streak: Trouble) -> bool:
    failed = streak.last.work if streak.last else Work.CALL
    if failed is Work.CONNECT:
        return success.work is not Work.RUN
    if success.unread or success.work is Work.CONNECT:
        return False  # an error would have looked the same
    # A job's run may fail after calls that were answered, and a script may hide its failed calls behind status 0.
    return success.work is failed or (success.work, failed) == (Work.TURN, Work.CALL) or not look.job


def _one_more_failure(look: Look, streak: Trouble, failure: Result) -> Trouble:
    cause = f"HTTP {failure.status} {failure.error}" if (failure.status or 0) >= 300 else failure.error
    streak = streak._replace(cause=cause, amount=streak.amount + failure.times, last=failure)
    if streak.due_s is not None:
        return streak
    if look.job and failure.work in (Work.RUN, Work.TURN):
        return streak._replace(due_s=0 if streak.amount >= FEWEST_TRIES else None)
    deadline_s = look.limits.failing_after_s or look.limits.freeze_after_s
    if failure.work is Work.TURN:  # the agent has made its own tries, and given up
        return streak._replace(due_s=deadline_s)
    # A burst of errors that pass by themselves, and then no calls at all, is no evidence that the next would fail.
    # So they must still be coming near the deadline, and even then the next try is given a moment to succeed.
    grace_s = min(deadline_s / 4, _LONGEST_GRACE_S)
    if streak.amount >= FEWEST_TRIES and (is_lasting(failure) or streak.age_s >= deadline_s - grace_s):
        return streak._replace(due_s=max(deadline_s, streak.age_s + grace_s))
    return streak


def crash_loop(look: Look) -> Iterator[Trouble]:
    crashes, budget, trouble = look.watch.crashes, look.limits.budget, look.still(Signal.CRASH_LOOP)
    count = sum(each.amount for each in crashes)
    if trouble.raised:
        # A slow loop is not over just because its next crash is not yet due.
        gaps_s = [older.age_s - newer.age_s for older, newer in pairwise(crashes)]
        up_s = max(look.limits.well_after_s, 2 * _median(gaps_s or [0]))
        if look.reading.presence is not Presence.UP or (crashes and crashes[-1].age_s < up_s):
            yield trouble._replace(amount=max(count, trouble.amount))
    elif count > budget.restarts:
        yield trouble._replace(amount=count, due_s=0)
    elif count > 1 and crashes[-1].age_s < look.limits.well_after_s:
        yield trouble._replace(amount=count)


def stuck_tool(look: Look) -> Iterator[Trouble]:
    if (tool := look.reading.tool) is not None:
        deadline_s = look.limits.stuck_tool_after_s or look.limits.overdue_after_s
        trouble = look.still(Signal.STUCK_TOOL, tool.id, counts=look.reading.turn is not Turn.AWAITING_HUMAN)
        if look.reading.reply and look.reading.turn is not None:  # the tool is a subagent, which has just spoken
            trouble = Trouble(Signal.STUCK_TOOL, tool.id)
        waits_for_the_model = any(call.sure for call in look.calls)
        if look.state is State.OVERDUE and not (look.limits.stuck_tool_after_s or waits_for_the_model):
            deadline_s /= 2  # the rulebook is paging about the wait, which began a little before the tool
        yield trouble._replace(cause=tool.name, due_s=deadline_s)


def deaf(look: Look) -> Iterator[Trouble]:
    if look.blind_to_sockets:
        yield from (each for each in look.watch.troubles if each.signal is Signal.DEAF)
        return
    rhythms = {each.address: each for each in look.watch.rhythms if each.period_s}
    channels = {address: ChannelReading(address, connected=False, given=False) for address in rhythms}
    channels |= {each.address: each for each in look.reading.channels if each.given or each.address in rhythms}
    for address, channel in channels.items():
        rhythm = rhythms.get(address)
        if channel.heard_bytes or not (rhythm or channel.retransmitting or not channel.connected):
            continue
        cause = RETRANSMITTING if channel.retransmitting else SILENT if channel.connected else NO_CONNECTION
        # A daemon that does one thing at a time does not listen while it works.
        trouble = look.still(Signal.DEAF, address, counts=not (rhythm and look.busy) or channel.retransmitting)
        periods_s = SILENT_PERIODS * rhythm.period_s if rhythm else 0
        yield trouble._replace(cause=cause, due_s=max(look.deaf_after_s, periods_s))


def expected_work(look: Look) -> Iterator[Trouble]:
    if look.limits.expect_every_s is not None:
        trouble = Trouble(Signal.EXPECTED_WORK) if _got_work_done(look) else look.still(Signal.EXPECTED_WORK)
        yield trouble._replace(due_s=look.limits.expect_every_s)


def _got_work_done(look: Look) -> bool:
    reading = look.reading
    in_doubt = any(each.signal is Signal.FAILING for each in look.watch.troubles)
    in_doubt = in_doubt or any(each.error for each in reading.results)
    if any(not (each.error or each.unread) and each.work is not Work.CONNECT for each in reading.results):
        return True
    if reading.reply and reading.turn is None:  # a queue has moved; a transcript gives results instead
        return True
    # Where the outcome cannot be seen, a reply or a run's end has to stand for success.
    run_ended = look.job and look.before.instance not in (None, reading.instance) and not look.watch.excused
    return not in_doubt and (look.succeeded or (run_ended and reading.presence is not Presence.UNSURE))


def runaway(look: Look) -> Iterator[Trouble]:
    limits, turn = look.limits, look.reading.open_turn
    if turn is not None:
        # A turn that hangs, or waits for a person, is not running away.
        moving = look.state in HEALTHY and look.reading.turn is not Turn.AWAITING_HUMAN
        deadline_s = limits.runaway_after_s or RUNAWAY_MULTIPLE * limits.overdue_after_s
        yield look.still(Signal.RUNAWAY, turn.id, counts=moving)._replace(amount=turn.tokens or 0, due_s=deadline_s)
    if (budget := limits.token_budget) is not None:
        spent = sum(each.amount for each in look.watch.tokens)
        if spent >= budget.restarts:
            yield look.still(Signal.RUNAWAY, TOKEN_BUDGET)._replace(cause=TOKEN_BUDGET, amount=spent, due_s=0)
        else:
            yield from look.lingering(Signal.RUNAWAY, TOKEN_BUDGET, min(limits.well_after_s, budget.window_s / 4))


def unwatched(look: Look) -> Iterator[Trouble]:
    deadline_s = look.limits.freeze_after_s
    channels = {each.address for each in look.watch.rhythms if each.period_s}
    strays = {each.id: each for each in look.reading.elsewhere if each.model_port and each.address not in channels}
    for key, stray in strays.items():
        yield look.still(Signal.UNWATCHED, key)._replace(cause=stray.address, due_s=deadline_s)
    for key, shared in ((DOUBTED_CALL, False), (DOUBTED_SESSION, True)):
        if call := calls.doubt(look.policy, look.reading, (each for each in look.calls if each.shared is shared)):
            yield look.still(Signal.UNWATCHED, key)._replace(cause=calls.why_doubted(call, look.reading), due_s=0)


WAITS: dict[Signal, Callable[[Look], Iterator[Trouble]]] = {
    Signal.FAILING: failing,
    Signal.CRASH_LOOP: crash_loop,
    Signal.STUCK_TOOL: stuck_tool,
    Signal.DEAF: deaf,
    Signal.UNWATCHED: unwatched,
    Signal.RUNAWAY: runaway,
    Signal.EXPECTED_WORK: expected_work,
}


def slide(tallies: tuple[Tally, ...], span_s: float, amount: int, window_s: float) -> tuple[Tally, ...]:
    """The window a little later, with an amount added. Close neighbours are merged, so that it stays small."""
    kept = [Tally(round(each.age_s + span_s, 3), each.amount) for each in tallies if each.age_s + span_s < window_s]
    if amount and len(kept) > 1 and kept[-2].age_s < window_s / _MOST_TALLIES:
        amount += kept.pop().amount
    return (*kept, Tally(0, amount)) if amount else tuple(kept)


def rhythms_after(look: Look) -> tuple[Rhythm, ...]:
    if look.blind_to_sockets or look.reading.presence is Presence.UNSURE:
        return look.watch.rhythms
    if look.reading.presence is not Presence.UP:
        return ()
    known = {} if look.replaced else {each.address: each for each in look.watch.rhythms}
    channels = {each.address: each for each in look.reading.channels if each.given or not look.job}
    found = []
    for address in known | {address: None for address, each in channels.items() if each.heard_bytes}:
        channel = channels.get(address) or ChannelReading(address, connected=False, given=False)
        if address not in known:
            found.append(Rhythm(address))
        elif rhythm := _rhythm_after(look, known[address], channel):
            found.append(rhythm)
    found = [each for each in found if not _has_moved(look, each, channels.get(each.address), found)]
    return tuple(found[:_MOST_RHYTHMS])


def _rhythm_after(look: Look, rhythm: Rhythm, channel: ChannelReading) -> Rhythm | None:
    quiet_s = round(rhythm.quiet_s + look.span_s, 3)
    if not channel.heard_bytes:
        broken = not rhythm.period_s and quiet_s > max(look.deaf_after_s, look.limits.freeze_after_s)
        return None if broken else rhythm._replace(quiet_s=quiet_s)
    trouble = look.known(Signal.DEAF, rhythm.address)
    if trouble is not None and trouble.raised:
        return Rhythm(rhythm.address)  # it may never have had a rhythm, so it must show one again
    talked_s = round(rhythm.talked_s + quiet_s, 3)
    if rhythm.period_s or not quiet_s:
        return rhythm._replace(quiet_s=0, talked_s=talked_s)
    gaps_s, sizes = (*rhythm.gaps_s, quiet_s)[-_MOST_GAPS:], (*rhythm.sizes_bytes, channel.heard_bytes)[-_MOST_GAPS:]
    needed_s = look.deaf_after_s if channel.given else LEARNING_MULTIPLE * look.limits.freeze_after_s
    if talked_s >= needed_s and len(gaps_s) >= _FEWEST_GAPS and _are_pings(gaps_s, sizes, look.period_s):
        return Rhythm(rhythm.address, talked_s=talked_s, period_s=max(gaps_s))
    return Rhythm(rhythm.address, 0, gaps_s, sizes, talked_s)


def _are_pings(gaps_s: Sequence[float], sizes: Sequence[int], cycle_s: float) -> bool:
    """Pings and empty polls come evenly and are of one size, and people's messages are neither."""
    usual_s, usual_bytes, least = _median(gaps_s), _median(sizes), min(sizes)
    even = sum(abs(each - usual_s) <= usual_s / 4 + cycle_s for each in gaps_s)
    # One of our cycles may catch one ping or two.
    alike = sum(
        abs(each - usual_bytes) <= usual_bytes / 4 or min(each - least, abs(each - 2 * least)) <= least / 10
        for each in sizes
    )
    return even >= 0.9 * len(gaps_s) and alike >= 0.8 * len(sizes)


def _median(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 2]


def _has_moved(look: Look, rhythm: Rhythm, channel: ChannelReading | None, others: list[Rhythm]) -> bool:
    """Whether a channel that we only found has been left for another address, or was never how work arrives."""
    if not rhythm.period_s or (channel is not None and (channel.given or channel.connected)):
        return False
    usual_s = rhythm.period_s
    if rhythm.quiet_s <= usual_s:
        return False
    host, _, port = rhythm.address.rpartition(":")
    for other in others:
        other_host, _, other_port = other.address.rpartition(":")
        took_over = other.talked_s + other.quiet_s <= rhythm.quiet_s + usual_s or _network(other_host) == _network(host)
        if other_port == port and other.quiet_s + usual_s < rhythm.quiet_s and other.talked_s and took_over:
            return True
    return look.succeeded and rhythm.quiet_s > SILENT_PERIODS * usual_s


def _network(host: str) -> list[str]:
    """Roughly: a service's addresses tend to share their first two parts."""
    return host.replace(":", ".").split(".")[:2]
