"""Simulated daemons that know the truth about themselves, and what the sensors would make of them.

A daemon's traffic is a function of time, so a reading costs the same whatever span it covers.
"""

import itertools
import math
from dataclasses import dataclass, field
from enum import Enum, auto

from nervous.reflex.core import hedge
from nervous.reflex.core.reading import (
    CallReading,
    ChannelReading,
    Exit,
    Failure,
    Instance,
    Last,
    OpenTurn,
    Presence,
    Reading,
    RelayedCall,
    Reply,
    Result,
    Sensor,
    Waiter,
    Work,
)

NEVER = math.inf
PEER, CHANNEL = "model:443", "chat:443"
REQUEST_BYTES, TOKEN_BYTES, PING_BYTES = 2000, 168, 53
TOKEN_EVERY_S, PING_EVERY_S = 0.5, 15
BURST_BYTES, BURST_EVERY_S = 8000, 20
CHATTER_BYTES_PER_S = 10
CHORE_EVERY_S, CHANNEL_PING_EVERY_S = 600, 30
_FIELDS = {Sensor.CPU: "cpu_ms", Sensor.TCP: "tcp_bytes"}
_UNSEEN = {sensor: {name: None} for sensor, name in _FIELDS.items()} | {
    Sensor.WORK: {"pending": None, "reply": Reply.NONE},
    Sensor.CALLS: {"calls": (), "channels": ()},
    Sensor.RELAY: {"relayed": (), "results": ()},
}


class Doing(Enum):
    NOTHING = auto()  # waiting with no sign at all, or deadlocked
    COMPUTING = auto()
    DOWNLOADING = auto()  # in bursts
    UNANSWERED = auto()  # a model call with no reply yet
    STREAMING = auto()
    STALLED = auto()  # one token, and then nothing
    PINGS = auto()  # one token, and then only pings


CALLS = (Doing.UNANSWERED, Doing.STREAMING, Doing.STALLED, Doing.PINGS)


class OnError(Enum):
    """What a daemon does when its call is cut."""

    RETRIES = auto()
    EXITS = auto()
    DROPS = auto()
    TAKES_THE_NEXT = auto()  # it drops that message too


class Fault(Enum):
    """How a sensor fails."""

    BROKEN = auto()
    FLAPPING = auto()  # it fails in spells that are each too short for a page
    RATE_LIMITED = auto()  # it refuses a second reading within half a second


@dataclass(slots=True)
class Task:
    """One message or one model call. It is hung if it never ends."""

    id: int
    doing: Doing
    began_s: float
    ends_s: float
    poison: bool = False  # it hangs again when it is retried
    retry_of: int | None = None
    repeatable: bool = True  # the relay may send it again
    hedged_s: list = field(default_factory=list)


def _ticks(task, every_s, since_s, now_s):
    """How many times something that recurs during the task has happened in this span."""
    first_s, last_s = max(since_s, task.began_s), min(now_s, task.ends_s)
    return max(0, int((last_s - task.began_s) / every_s) - int((first_s - task.began_s) / every_s))


class Daemon:
    def __init__(self, name, policy, *, has_queue, pools, loops, on_error=OnError.RETRIES):
        self.name, self.policy, self.limits = name, policy, policy.thresholds
        self.has_queue = has_queue
        self.pools = pools  # an event loop holds its connections, idle or not
        self.loops = loops  # besides its tasks, it makes short calls back to back
        self.on_error, self.relayed = on_error, policy.relayed
        self.may_hedge = self.hedge_refused = False
        self.hedged_s, self.answered = [], set()  # the second holds each request that was cut, and then answered
        self.exit, self.finishes, self.strange_starts = None, 0, 0
        self.refused_until_s, self.refusal, self.failures = 0, None, []  # the last are those since its last success
        self.turn_since_s = self.turn_until_s = 0
        self.chores_from_s = self.succeeded_s = 0  # with `expect_every`, it has a call to make every CHORE_EVERY_S
        self.channel_is_pinged = self.half_open = False
        self.tool, self.tool_since_s, self.tool_until_s = None, 0, 0
        self.ids = itertools.count(1)
        self.presence, self.instance = Presence.UP, Instance(next(self.ids), 0)
        self.tasks, self.pool = [], []
        self.unsure_until_s = self.starts_fail_until_s = self.deaf_since_s = self.deaf_until_s = 0
        self.sensor = self.fault = None
        self.fault_until_s = self.spell_s = self._worked_s = 0
        self.read_s = self._work_read_s = self._calls_read_s = 0
        self._failed, self._last = None, None

    def unfinished(self, now_s):
        return [task for task in self.tasks if task.ends_s > now_s]

    def hung(self):
        return [task for task in self.tasks if task.ends_s == NEVER]

    def has_live_call(self, now_s):
        return self.loops or any(task.doing in CALLS and now_s < task.ends_s < NEVER for task in self.tasks)

    def has_finished(self):
        return self.exit == Exit(0) and self.policy.rerun == "on-failure"

    def is_visibly_unwell(self):
        """With no queue, a stalled stream in an event loop looks like an idle connection."""
        if self.presence is not Presence.UP:
            return self.presence is Presence.GONE and not self.has_finished()
        hidden = self.pools and not self.has_queue
        return any(task.ends_s == NEVER and not (hidden and task.doing is Doing.STALLED) for task in self.tasks)

    def begin(self, doing, now_s, lasts_s, **traits):
        if self.presence is Presence.UP and not (self.has_queue and self.unfinished(now_s)):
            self.tasks.append(Task(next(self.ids), doing, now_s, now_s + lasts_s, **traits))

    def end(self, presence=Presence.GONE, how=None):
        """A queue keeps a poison message for the next process."""
        self.presence, self.instance, self.pool, self.exit, self.tool = presence, None, [], how, None
        self.turn_until_s = 0
        self.tasks = [task for task in self.hung() if task.poison and self.has_queue]

    def start(self, now_s):
        self.exit = None
        if now_s >= self.starts_fail_until_s:
            self.presence, self.instance = Presence.UP, Instance(next(self.ids), 0)
            self.tasks = [Task(next(self.ids), task.doing, now_s, NEVER, True, task.retry_of) for task in self.tasks]

    def cut(self, ids, now_s):
        """Returns whether it sent another request."""
        lost = [task for task in self.unfinished(now_s) if task.id in ids]
        if lost and self.on_error is OnError.EXITS:
            self.end(how=Exit(1))
            return False
        self.tasks = [task for task in self.tasks if task.id not in ids]
        lost = [] if self.on_error is OnError.DROPS else lost
        for task in lost:
            if self.on_error is OnError.TAKES_THE_NEXT:
                self.begin(Doing.UNANSWERED, now_s, 2)
            else:
                doing = Doing.STALLED if task.doing is Doing.STALLED and not self.pools else Doing.UNANSWERED
                traits = {"poison": task.poison, "retry_of": task.retry_of or task.id, "repeatable": task.repeatable}
                self.begin(doing, now_s, NEVER if task.poison else 2, **traits)
        return bool(lost)

    def run_relay(self, now_s, *, armed):
        """Gives the tasks that were sent again. A second attempt is answered, unless the request is poison."""
        self.may_hedge, hedged = armed, []
        for task in self.unfinished(now_s) if armed else ():
            if task.doing in CALLS and task.repeatable:
                waiting = self._attempts(task, now_s)
                verdict = hedge.decide(self.limits, waiting, len(waiting), self.hedged_s, now_s)
                self.hedge_refused |= verdict is hedge.Verdict.BUDGET_SPENT
                if verdict is hedge.Verdict.SEND:
                    task.hedged_s.append(now_s)
                    self.hedged_s.append(now_s)
                    task.ends_s = task.ends_s if task.poison else min(task.ends_s, now_s + 2)
                    hedged.append(task)
        return hedged

    def _attempts(self, task, now_s):
        age_s = now_s - task.began_s
        first = {
            Doing.UNANSWERED: (hedge.Phase.FIRST_TOKEN, age_s, age_s),
            Doing.STREAMING: (hedge.Phase.STREAMING, age_s % TOKEN_EVERY_S, age_s % TOKEN_EVERY_S),
            Doing.STALLED: (hedge.Phase.STREAMING, age_s, age_s),
            Doing.PINGS: (hedge.Phase.THINKING, age_s, age_s % PING_EVERY_S),
        }[task.doing]
        later = ((hedge.Phase.FIRST_TOKEN, now_s - sent_s, now_s - sent_s) for sent_s in task.hedged_s)
        return [hedge.Waiting(*each) for each in (first, *later)]

    def read(self, now_s):
        failed = self._failing(now_s)
        reading = self.peek(now_s, failed)
        self.read_s, self._failed = now_s, failed
        if reading.presence is not Presence.UNSURE:
            self._work_read_s = self._work_read_s if failed is Sensor.WORK else now_s
            self._calls_read_s = self._calls_read_s if failed in (Sensor.CALLS, Sensor.RELAY) else now_s
        self.succeeded_s = now_s if reading.reply else self.succeeded_s
        for result in reading.results:
            self.failures = [*self.failures, *[(now_s, result.status)] * result.times] if result.error else []
            self.succeeded_s = self.succeeded_s if result.error else now_s
            self.answered.add(result.retry_of)
        if self.tasks:
            self._forget_finished(min(self._work_read_s, self._calls_read_s))
        if reading != self._last:  # the sensors reuse an equal reading, and the core has a short cut for it
            self._last = reading
        return self._last

    def peek(self, now_s, failed=None):
        """A reading that leaves the sensors' counters as they were, as the last look takes it."""
        if failed is Sensor.PROCESS or now_s < self.unsure_until_s:
            return Reading(Presence.UNSURE, None, None, failures=(Failure(Sensor.PROCESS, "it failed"),))
        if self.presence is not Presence.UP:
            return Reading(self.presence, None, len(self.tasks), exit=self.exit)
        seen = self._relay(now_s) if self.relayed else self._connections(now_s) if self.policy.watches_calls else {}
        tool = self.tool if now_s < self.tool_until_s else None
        reading = Reading(Presence.UP, self.instance, *self._queue(now_s), tool=tool, **seen)
        reading = reading._replace(channels=self._channels(now_s))
        if now_s < self.turn_until_s:
            reading = reading._replace(open_turn=OpenTurn(str(self.turn_since_s)))
        if self._failed in (Sensor.CPU, Sensor.TCP):  # a counter that comes back needs a baseline first
            reading = reading._replace(**{_FIELDS[self._failed]: None})
        if failed is None:
            return reading
        return reading._replace(failures=(Failure(failed, "it failed"),), **_UNSEEN[failed])

    def _channels(self, now_s):
        if now_s < self.deaf_until_s:
            return (ChannelReading(CHANNEL, connected=self.half_open),)
        pings = int(now_s / CHANNEL_PING_EVERY_S) - int(self._calls_read_s / CHANNEL_PING_EVERY_S)
        return (ChannelReading(CHANNEL, heard_bytes=PING_BYTES * pings),) if self.channel_is_pinged else ()

    def _has_done_a_chore(self, now_s):
        due = int(now_s / CHORE_EVERY_S) > int(self._calls_read_s / CHORE_EVERY_S)
        return due and self.limits.expect_every_s and now_s >= self.chores_from_s

    def _queue(self, now_s):
        pending, reply, cpu_ms, tcp_bytes = 0, Reply.NONE, 0, 0
        for task in self.tasks if self.has_queue else ():
            if task.ends_s > now_s:
                pending = 1
                tcp_bytes += int(CHATTER_BYTES_PER_S * min(now_s - self.read_s, 60))
            elif task.ends_s > self._work_read_s:
                reply = Reply.IN_TURN
            if task.doing is Doing.COMPUTING:
                cpu_ms += 10 * _ticks(task, 0.02, self.read_s, now_s)
            elif task.doing is Doing.DOWNLOADING:
                tcp_bytes += BURST_BYTES * _ticks(task, BURST_EVERY_S, self.read_s, now_s)
            elif task.doing in CALLS:
                tcp_bytes += self._call(task, self.read_s, now_s).received_bytes
        return pending, reply, cpu_ms, tcp_bytes

    def _unread_calls(self):
        return [task for task in self.tasks if task.doing in CALLS and task.ends_s > self._calls_read_s]

    def _connections(self, now_s):
        calls = [self._call(task, self._calls_read_s, now_s) for task in self._unread_calls()]
        calls += [CallReading(each, PEER, Waiter.POLLED) for each in self.pool]
        if self.loops:
            calls.append(CallReading(next(self.ids), PEER, Waiter.BLOCKED, REQUEST_BYTES, 900, 5, Last.RECEIVED))
        return {"calls": tuple(calls), "counts_work": self.has_queue and bool(calls)}

    def _relay(self, now_s):
        room = hedge.left(self.limits.hedge_budget, self.hedged_s, now_s) > 0
        self.hedge_refused &= not room
        calls, results = [], []
        for task in self._unread_calls():
            if task.ends_s <= now_s:
                results.append(Result(Work.CALL, retry_of=task.retry_of))
                continue
            attempts = self._attempts(task, now_s)
            may_hedge = self.may_hedge and room and task.repeatable and len(attempts) < hedge.MOST_ATTEMPTS
            times_s = (now_s - task.began_s, attempts[-1].silence_s, attempts[-1].stalled_s)
            replied = attempts[-1].phase is not hedge.Phase.FIRST_TOKEN
            calls.append(RelayedCall(task.id, PEER, *times_s, replied, len(attempts), may_hedge, task.retry_of))
        if self.loops:
            calls.append(RelayedCall(next(self.ids), PEER, replied=True))
        if self._calls_read_s < self.refused_until_s and now_s - 60 < self.refused_until_s:
            results.append(Result(Work.CALL, "refused", times=3, status=self.refusal))  # an SDK tries thrice
        elif self.loops or self._has_done_a_chore(now_s) or (self.failures and self.refusal != 429):
            # After a rate limit it may just go quiet.
            results.append(Result(Work.CALL))
        return {"relayed": tuple(calls), "results": tuple(results), "hedge_budget_spent": self.hedge_refused}

    def _call(self, task, since_s, now_s):
        new, over = task.began_s >= since_s, task.ends_s <= now_s
        tokens = over + (new and task.doing is not Doing.UNANSWERED)
        if task.doing is Doing.STREAMING:
            tokens += _ticks(task, TOKEN_EVERY_S, since_s, now_s)
        pings = _ticks(task, PING_EVERY_S, since_s, now_s) if task.doing is Doing.PINGS else 0
        waiter = Waiter.POLLED if self.pools else Waiter.NONE if over else Waiter.BLOCKED
        received = tokens * TOKEN_BYTES + pings * PING_BYTES
        last = Last.RECEIVED if received else Last.SENT
        return CallReading(task.id, PEER, waiter, REQUEST_BYTES * new, received, tokens + pings, last)

    def _forget_finished(self, read_s):
        finished = [task for task in self.tasks if task.ends_s <= read_s]
        if finished:
            self.tasks = self.unfinished(read_s)
            if self.pools:
                self.pool = [*self.pool, *(task.id for task in finished if task.doing in CALLS)][-2:]

    def _failing(self, now_s):
        if now_s >= self.fault_until_s:
            return None
        if self.fault is Fault.RATE_LIMITED:
            return self.sensor if now_s - self.read_s < 0.5 else None
        if self.fault is Fault.FLAPPING and now_s - self._worked_s > self.spell_s:
            self._worked_s = now_s
            return None
        return self.sensor
