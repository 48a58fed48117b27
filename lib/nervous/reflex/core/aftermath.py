"""What followed a cut or a restart. A new request is not a retry, and a retry is not an answer."""

from typing import NamedTuple

from nervous.common.times import format_duration
from nervous.reflex.core.calls import REQUEST_BYTES, Call
from nervous.reflex.core.memory import Attempt, Cut, Memory, Reaction
from nervous.reflex.core.policy import HEALTHY, Policy, Remedy, Rerun, State, Thresholds
from nervous.reflex.core.reading import Presence, Reading

# How long a daemon whose call has ended gets to send a new one, before the page says that it did not.
RETRY_WAIT_S = 10


def is_done(policy: Policy, reading: Reading) -> bool:
    """Whether it is a task that has finished, and is not to be run again."""
    ended_well = reading.exit is not None and reading.exit.status == 0 and reading.instance is None
    is_task = policy.rerun is Rerun.ON_FAILURE and policy.remedy is not Remedy.END
    return ended_well and is_task and reading.presence is not Presence.UNSURE


def request_of(call: Call, reading: Reading) -> str:
    """The relay's name for a call's request, which its retries share. Empty for a call that is not relayed."""
    return next((str(seen.retry_of or seen.id) for seen in reading.relayed if call.relayed and seen.id == call.id), "")


def follow(cut: Cut, reading: Reading, calls: tuple[Call, ...], observed_s: float) -> Cut:
    """The cut after one more reading."""
    age_s = round(cut.age_s + observed_s, 3)
    asked_on = {seen.id for seen in reading.calls if seen.sent_bytes >= REQUEST_BYTES}
    begun = {call.id for call in calls if not call.age_s and call.id in asked_on}
    # Once the cut is told, a request is the next one, even on the connection that carried the retry.
    retries = set(cut.retries) - begun if cut.told and cut.seen else set(cut.retries) | begun
    return cut._replace(
        age_s=age_s,
        seen=cut.seen or is_whole(reading),
        retried=cut.retried or bool(asked_on) or _relay_saw_a_request(reading, age_s),
        replied=cut.replied or bool(reading.reply),
        retries=tuple(call.id for call in calls if call.in_flight and call.id in retries),
        requests={request: _retry(request, known, reading) for request, known in cut.requests.items()},
    )


def _relay_saw_a_request(reading: Reading, within_s: float) -> bool:
    """A call that has ended may have begun earlier. To count it is the safe mistake: less is then claimed."""
    return reading.call_answered or any(seen.age_s <= within_s for seen in reading.relayed)


def is_whole(reading: Reading) -> bool:
    return reading.presence is Presence.UP and not reading.failures


def _retry(request: str, known: Reaction, reading: Reading) -> Reaction:
    """How far the retries of a relayed request have got."""
    errors = [each.error for each in reading.results if str(each.retry_of) == request]
    if known is Reaction.ANSWERED or "" in errors:
        return Reaction.ANSWERED
    if any(str(seen.retry_of) == request for seen in reading.relayed):
        return Reaction.RETRYING
    if errors:
        return Reaction.RETRY_FAILED
    return Reaction.NEW_REQUEST if known is Reaction.RETRYING and not reading.failures else known  # its end was missed


def carried_over(cut: Cut) -> dict[str, Reaction]:
    """Its requests, for the incident's next cut, which knows nothing of what the daemon has sent since this one."""
    other = Reaction.NEW_REQUEST if cut.retried else Reaction.MOVED_ON
    return {name: other if known is Reaction.MOVED_ON else known for name, known in cut.requests.items()}


def has_reacted(cut: Cut, limits: Thresholds, reading: Reading, calls: tuple[Call, ...], state: State) -> bool:
    """Whether there is something to tell. A retry that the relay carries is given `cut_grace` to be answered."""
    if _has_exited(cut, reading) or cut.work_lost or cut.handed_back:
        return True
    known = {cut.requests[name] for name in cut.names if name}
    if known == {Reaction.ANSWERED}:
        return True
    if Reaction.RETRYING in known:
        return cut.age_s >= limits.cut_grace_s
    released = state not in (State.FROZEN, State.UNKNOWN) and not any(call.cut for call in calls)
    waited = cut.age_s >= min(RETRY_WAIT_S, limits.cut_grace_s)
    if known:
        return waited and (released or cut.retried)
    return cut.retried or (released and (cut.replied or waited))


def is_unsettled(cut: Cut, limits: Thresholds) -> bool:
    """Whether a call that may be its retry is in flight, or the relay may still see one."""
    known = set(cut.requests.values()) - {Reaction.ANSWERED}
    return bool(cut.retries) or Reaction.RETRYING in known or (bool(known) and cut.age_s < limits.cut_grace_s)


def reaction(cut: Cut, request: str, reading: Reading, *, final: bool = False) -> Reaction:
    """The most that is known of one call that was cut. `final` says that no retry is expected any more."""
    known = cut.requests.get(request, Reaction.MOVED_ON)
    final = final and reading.pending == 0  # work that is still in a queue may yet be done
    if known is not Reaction.MOVED_ON:
        return Reaction.RETRYING if known is Reaction.RETRY_FAILED and not final else known
    finished = reading.exit is not None and reading.exit.status == 0
    if _has_exited(cut, reading) and not (cut.retried and finished):
        return Reaction.EXITED
    if cut.handed_back:
        return Reaction.HANDED_BACK
    if cut.retried:
        return Reaction.NEW_REQUEST
    if final and request:
        return Reaction.NOT_RETRIED
    return Reaction.REPLIED if cut.replied else Reaction.MOVED_ON


def _has_exited(cut: Cut, reading: Reading) -> bool:
    return reading.presence is not Presence.UNSURE and reading.instance != cut.instance


class Verification(NamedTuple):
    """With neither of these, the restart has worked."""

    pending: Attempt | None = None  # if it is too early to say
    trouble: str = ""


def verify(policy: Policy, attempt: Attempt, memory: Memory, observed_s: float) -> Verification:
    """A new process must stay up, and queued work, if any, must move."""
    reading, limits = memory.reading, policy.thresholds
    attempt = attempt._replace(age_s=attempt.age_s + observed_s, moved=attempt.moved or bool(reading.reply))
    current = reading.instance if reading.presence is Presence.UP else None
    if is_done(policy, reading):
        return Verification()
    if policy.remedy is Remedy.END:
        if reading.presence is not Presence.UNSURE and current != attempt.old:
            return Verification()
    elif attempt.new is not None:
        return _verify_new_process(limits, attempt, memory, observed_s)
    elif current is not None and current != attempt.old:
        return Verification(attempt._replace(new=current))
    elif memory.state is State.DEAD and policy.remedy is Remedy.START:
        return _died(reading)

    if attempt.age_s < limits.start_within_s:
        return Verification(attempt)
    trouble = "the old process is still there" if current else "no new process has appeared"
    return Verification(trouble=f"{trouble} after {format_duration(limits.start_within_s)}")


def _verify_new_process(limits: Thresholds, attempt: Attempt, memory: Memory, observed_s: float) -> Verification:
    reading = memory.reading
    if memory.state is State.DEAD or (reading.presence is Presence.UP and reading.instance not in (None, attempt.new)):
        return _died(reading)
    if memory.state in (State.FROZEN, State.OVERDUE):
        return Verification(trouble=f"the new process went {memory.state} before any work moved")
    if memory.state is State.UNKNOWN:
        if max(memory.state_s, attempt.unknown_s) >= limits.start_within_s:
            return Verification(trouble="the new process cannot be measured")
        attempt = attempt._replace(unknown_s=attempt.unknown_s + observed_s)
    attempt = attempt._replace(up_s=attempt.up_s + observed_s)
    serving = memory.state in HEALTHY and (attempt.moved or not reading.pending)
    return Verification(None if serving and attempt.up_s >= limits.stay_up_s else attempt)


def _died(reading: Reading) -> Verification:
    known = reading.exit is not None and reading.instance is None and reading.note
    return Verification(trouble=f"the new process died: {reading.note}" if known else "the new process died")
