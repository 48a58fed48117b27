"""A stand-in for the supervisor's loop, on virtual time: the real `step`, written by the real recorder."""

import json
import random

from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core import describe
from nervous.reflex.core.cycle import Cycle, Kind
from nervous.reflex.core.memory import FleetMemory, Memory
from nervous.reflex.core.reading import CallReading, Instance, Last, Presence, Reading, Reply, Waiter
from nervous.reflex.core.report import Outcome, Report
from nervous.reflex.core.step import step
from nervous.reflex.store import audit, checkpoint, recording
from nervous.reflex.store.checkpoint import LastCycle
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor.announcements import Announcer, Note
from nervous.replay.tuning.calls import CallTracker
from nervous.replay.tuning.record import Record, Span
from nervous.replay.tuning.rerun import Rerun

START = 1_780_000_000.0
PROCESS = Instance(4242, 99_000)
IDLE = Reading(Presence.UP, PROCESS)
ANSWERED = IDLE._replace(reply=Reply.IN_TURN)
GONE = Reading(Presence.GONE, note="pid 4242 has exited")


def entry(soak="0s", **keys):
    """A fleet.yaml with one daemon, `bot`. None leaves a key out."""
    given = {key: value for key, value in {"start": "./bot", "inbox": "inbox", **keys}.items() if value is not None}
    return json.dumps({"soak": soak, "daemons": {"bot": given}})


def busy(cpu_ms=0, tcp_bytes=0, **others):
    return Reading(Presence.UP, PROCESS, 1, Reply.NONE, cpu_ms, tcp_bytes)._replace(**others)


def silent(seconds, **others):
    """Work that is seen, and then waits this long."""
    return [busy(**others)] * (seconds // 5 + 1)


def calls(count, seconds, **others):
    """Calls that are each silent for this long, and then answered."""
    return [*silent(seconds - 5, **others), ANSWERED, IDLE] * count


def on_the_wire(sent=0, received=0, segments=0, waiter=Waiter.BLOCKED, id=7):
    """A daemon with no other sensor, and one connection to its model."""
    last = Last.RECEIVED if sent and received else Last.EITHER
    return IDLE._replace(calls=(CallReading(id, "api.example.com:443", waiter, sent, received, segments, last),))


REQUEST, QUIET, TOKENS, PING = on_the_wire(900), on_the_wire(), on_the_wire(0, 1705, 10), on_the_wire(0, 53, 1)


def model_call(first_byte_s=5, gap_s=5, pings_s=0):
    """A call that is answered in the end."""
    wait = [REQUEST, *[QUIET] * (first_byte_s // 5 - 1), TOKENS, *[QUIET] * (gap_s // 5 - 1), TOKENS]
    return [*wait, *[PING] * (pings_s // 5), TOKENS, IDLE]


def agent_day(seed):
    """An agent that always has work: it waits for a model, reads a stream, runs a tool and answers, for ever."""
    rng, pending = random.Random(seed), 3
    while True:
        for _ in range(rng.randint(1, 3)):
            for _ in range(int(rng.expovariate(0.6))):
                yield busy(rng.choice((0, 0, 10, 20)), rng.choice((0, 0, 41, 82)), pending=pending)
            for _ in range(rng.randint(1, 6)):
                yield busy(10 * rng.randint(1, 30), int(rng.lognormvariate(9.5, 1)), pending=pending)
            for _ in range(rng.randint(0, 3)):
                yield busy(10 * rng.randint(5, 520), rng.choice((0, rng.randint(200, 900_000))), pending=pending)
        pending = min(20, max(1, pending + rng.randint(-1, 1)))
        yield busy(10 * rng.randint(1, 30), rng.randint(300, 9000), pending=pending, reply=Reply.IN_TURN)


class Recorder:
    def __init__(self, home, settings):
        home.create()
        self.home, self.store = home, Store.open(home)
        self.memory, self.at, self.period_s = FleetMemory({}), START, 5.0
        self.armed, self._reports = set(), {}
        self.edit(settings)

    def edit(self, settings):
        self.home.fleet.write_text(settings)
        self.rules, self._anew = load_fleet(self.home).rules, True

    def reboot(self):
        self.memory = self.memory._replace(daemons={name: Memory() for name in self.memory.daemons})
        self._anew = True

    def play(self, readings, name="bot"):
        with self.store.transaction(durable=False):
            for reading in readings:
                self.cycle({name: reading})
        return self

    def cycle(self, readings, elapsed_s=5.0, *, late_s=0.0, lost=False):
        """`late_s` is how long after the monotonic clock the wall clock is read. A `lost` cycle is not stored."""
        self.at += elapsed_s
        at = self.at + late_s
        cycle = Cycle(elapsed_s, self.period_s, readings, self.armed, reports=self._reports)
        decision = step(self.rules, self.memory, cycle)
        self._reports = {}
        for action in decision.actions:
            if action.kind is Kind.SNAPSHOT:
                self._reports[action.daemon] = Report(Outcome.SNAPSHOT_STORED, readings[action.daemon].instance)
            elif action.kind is Kind.CUT:
                self._reports[action.daemon] = Report(Outcome.CUT_RAN)
        if not lost:
            with self.store.transaction(durable=False):
                self._log(decision, at)
                recording.record(self.store, self.rules, self.memory, cycle, decision, at, anew=self._anew)
                checkpoint.save(self.store, LastCycle(at, 0, "boot", 5, "watch"), decision.memory, decision.changed)
        self.memory, self._anew = decision.memory, lost

    def review(self, number, verdict, name="bot"):
        audit.append(self.store, "review", name, number, {"verdict": verdict}, at=self.at)

    def _log(self, decision, at):
        for note in Announcer(self.store, self.rules, decision.memory, {}).tell(decision.actions):
            if isinstance(note, Note):
                audit.append(self.store, *note, at=at + 0.002)
        for action in decision.actions:
            if action.kind is Kind.RESTART:
                audit.append(self.store, "kill", action.daemon, action.incident, at=at + 0.002)
            for call in action.calls if action.kind is Kind.CUT else ():
                audit.append(
                    self.store,
                    "cut",
                    action.daemon,
                    action.incident,
                    {"pid": PROCESS.pid, **describe.call_fields(call)},
                    at=at + 0.002,
                )


def finished_calls(store, name):
    """For each of the daemon's calls that has ended: whether it hung, and its longest wait of each kind."""
    record, rerun, waits = Record(store, name, Span()), Rerun(None), []
    tracker = CallTracker(record, waits.append)
    for block in record.blocks():
        for each, memory, _ in rerun.through(block):
            for hung in tracker.see(each, memory, block.policy.thresholds):
                yield hung, {wait.awaited: wait.length_s for wait in sorted(waits, key=lambda wait: wait.length_s)}
                waits.clear()
