"""A daemon that exists only in a sim. Its readings follow the timeline, and the core's remedies act on it."""

from typing import Any

from nervous.reflex.core.calls import Call
from nervous.reflex.core.policy import Mode, Policy, Remedy
from nervous.reflex.core.reading import (
    CallReading,
    ChannelReading,
    Failure,
    Instance,
    Presence,
    Reading,
    Reply,
    Sensor,
    Turn,
)
from nervous.reflex.core.report import Outcome, Report
from nervous.reflex.core.signs import MEASURES
from nervous.replay.sims.flows import Counter
from nervous.replay.sims.scenario import (
    AMOUNT_KEYS,
    Change,
    Command,
    CutEnd,
    ProcessState,
    RestartEnd,
    Sample,
    SnapshotEnd,
)
from nervous.replay.sims.simulated_calls import SimulatedCalls
from nervous.replay.sims.simulated_relay import SimulatedRelay

_REPLIES = ("reply", "reply_out_of_turn")
_SETTINGS = (
    *("pending", "turn", "prompt", "failed", "may_cut", "lost_channels", "memory"),
    *("mode", "paused", "snapshot", "restart", "cut", "during_snapshot"),
)
_SPARED = Report(Outcome.SPARED, detail="the last look found a sign of life")


class SimulatedDaemon:
    def __init__(self, policy: Policy, mode: Mode, *, recorded: bool) -> None:
        """A recording itself shows what the relay did, and what followed a cut."""
        self.remedy, self.mode = policy.remedy, mode
        self.presence = Presence.UP
        self.generation = 1
        self.pending = 0
        self.turn: Turn | None = None
        self.prompt = self.paused = self.restarting = self.halted = False
        self.failed: tuple[Sensor, ...] = ()
        self.snapshot, self.restart = SnapshotEnd.WORKS, RestartEnd.WORKS
        self.during_snapshot: Change | None = None
        self.commands: set[Command] = set()
        self.cut, self.may_cut = CutEnd.NO_EFFECT if recorded else CutEnd.RETRIES, True
        self.cutting: tuple[Call, ...] = ()
        self.lost_channels: tuple[str, ...] = ()
        self.memory: int | None = None
        self.relay = SimulatedRelay(policy.thresholds) if policy.relayed and not recorded else None
        self.calls = self.relay or SimulatedCalls()
        self._standing: dict[str, Any] = {}
        self._once: dict[str, Any] = {}
        self._counters = {key: Counter() for key in (*_REPLIES, *AMOUNT_KEYS.values())}

    def apply(self, change: Change, at_ms: int) -> None:
        if change.process is ProcessState.NEW:
            self._replace_process()
        elif change.process in (ProcessState.GONE, ProcessState.STOPPED):
            self._end_process(Presence(change.process))
        elif change.process is not None:
            self.presence = Presence(change.process)
        if change.pending is not None:
            self._standing["counts_work"] = True
        self._standing |= change.reading
        self._once |= change.once
        if self.relay and change.hedge:
            self.relay.hedge_end = change.hedge
        for key in _SETTINGS:
            if (value := getattr(change, key)) is not None:
                setattr(self, key, value)
        for key, flows in change.flows.items():
            self._counters[key].set(flows, at_ms)
        if change.calls is not None:
            self.calls.apply(change.calls, at_ms)
        if change.command is not None:
            self.commands.add(change.command)

    def read(self, now_ms: int, recorded: Sample, *, stop: bool) -> Reading:
        reading, given = self._read(now_ms, recorded), self._standing | self._once
        self._once = {}
        if self.relay and Sensor.RELAY not in self.failed:
            reading = reading._replace(**self.relay.read(now_ms, armed=self.may_hedge(stop=stop)))
        if reading.presence is Presence.UP:
            given.pop("exit", None)
        return reading._replace(**given) if given else reading

    def may_hedge(self, *, stop: bool) -> bool:
        return self.mode is Mode.ARMED and not (self.paused or self.halted or stop)

    def _read(self, now_ms: int, recorded: Sample) -> Reading:
        failures = tuple(Failure(sensor, f"its {sensor} sensor failed") for sensor in self.failed)
        if self.presence is Presence.UNSURE or Sensor.PROCESS in self.failed:
            return Reading(Presence.UNSURE, pending=None, failures=failures)
        pending, reply = None, Reply.NONE
        if Sensor.WORK not in self.failed:
            in_turn, out_of_turn = (self._counters[key].take(now_ms) for key in _REPLIES)
            pending, reply = self.pending, Reply.IN_TURN if in_turn else Reply.OUT_OF_TURN if out_of_turn else reply
        if self.presence is not Presence.UP:
            return Reading(self.presence, None, pending, reply, failures=failures)
        amounts: dict[str, Any] = {
            MEASURES[sign].field: recorded.amounts.get(
                MEASURES[sign].field, None if Sensor(sign) in self.failed else self._counters[key].take(now_ms)
            )
            for sign, key in AMOUNT_KEYS.items()
        }
        self.memory = recorded.amounts.get("memory_bytes", self.memory)
        return Reading(
            Presence.UP,
            Instance(self.generation, 0),
            pending,
            reply,
            turn=self.turn,
            may_be_prompt=self.prompt,
            failures=failures,
            calls=self._connections(now_ms, recorded),
            may_cut=self.may_cut,
            channels=tuple(ChannelReading(each, connected=False) for each in self.lost_channels),
            memory_bytes=self.memory,
            **amounts,
        )

    def _connections(self, now_ms: int, recorded: Sample) -> tuple[CallReading, ...]:
        if isinstance(self.calls, SimulatedRelay) or Sensor.CALLS in self.failed:
            return ()
        return self.calls.read(now_ms, recorded.traffic)

    def be_cut(self, now_ms: int) -> Report:
        chosen, self.cutting = self.cutting, ()
        if self.cut is CutEnd.FAILS:
            return Report(Outcome.CUT_FAILED, detail="its socket could not be taken")
        if self.cut is CutEnd.SPARED:
            return _SPARED
        if self.cut is CutEnd.EXITS:
            self._end_process(Presence.GONE)
        elif self.cut is not CutEnd.NO_EFFECT:
            self.calls.cut((call.id for call in chosen), now_ms, retry=self.cut is CutEnd.RETRIES)
        return Report(Outcome.CUT_RETRIED if self.cut is CutEnd.RETRIES and not self.relay else Outcome.CUT_RAN)

    def be_captured(self, instance: Instance | None, now_ms: int) -> Report:
        if self.during_snapshot is not None:
            self.apply(self.during_snapshot, now_ms)
            self.during_snapshot = None
        if self.snapshot is SnapshotEnd.FAILS:
            return Report(Outcome.SNAPSHOT_FAILED, detail="the disk is full")
        unsafe = "its tree holds a multiplexer" if self.snapshot is SnapshotEnd.UNSAFE else ""
        return Report(Outcome.SNAPSHOT_STORED, instance, unsafe)

    def be_restarted(self) -> Report:
        self.restarting = False
        if self.restart is RestartEnd.FAILS:
            return Report(Outcome.RESTART_FAILED, detail="its command failed")
        if self.restart is RestartEnd.ABANDONED:
            return Report(Outcome.RESTART_ABANDONED, detail="it was abandoned before the first signal")
        if self.restart is RestartEnd.NEVER_RUNS:
            return Report(Outcome.RESTART_NEVER_RAN, detail="it could not be recorded")
        if self.restart is RestartEnd.SPARED:
            return _SPARED
        if self.restart in (RestartEnd.WORKS, RestartEnd.LOSES_WORK) and self.remedy is not Remedy.END:
            self._replace_process()
        elif self.restart is not RestartEnd.NO_EFFECT:
            self._end_process(Presence.GONE)
        return Report(Outcome.RESTART_RAN, work_lost="a task was lost" if self.restart is RestartEnd.LOSES_WORK else "")

    def _end_process(self, presence: Presence) -> None:
        self.presence, self.memory = presence, None
        self.calls.close_all()

    def _replace_process(self) -> None:
        self._end_process(Presence.UP)
        self.generation += 1
        self._standing.pop("exit", None)
