"""Play a scenario: a stand-in for the supervisor's loop, with simulated daemons and virtual time."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from nervous.reflex.core.cycle import Cycle, Kind
from nervous.reflex.core.memory import FleetMemory, Memory
from nervous.reflex.core.policy import Mode
from nervous.reflex.core.report import Report
from nervous.reflex.core.step import step
from nervous.reflex.store import codec
from nervous.replay.sims.flows import cycle_times_ms
from nervous.replay.sims.scenario import NO_SAMPLE, Command, Line, Occurrence, Sample, Scenario
from nervous.replay.sims.simulated_daemon import SimulatedDaemon


class Frame(NamedTuple):
    """One cycle, with the short ones that follow its snapshots."""

    at_ms: int
    lines: list[Line]  # those that came due
    verdicts: Mapping[str, Memory]  # before any snapshot
    occurrences: list[Occurrence]


def play(scenario: Scenario) -> Iterator[Frame]:
    player, recording = _Player(scenario), scenario.recording
    if recording is None:
        elapsed_ms = 0
        while player.lines:
            yield player.cycle(player.now_ms + elapsed_ms, elapsed_ms, NO_SAMPLE)
            elapsed_ms = max(player.pace_ms, player.asleep_until_ms - player.now_ms)
    else:
        for index, at_ms in enumerate(cycle_times_ms(recording.elapsed_ms)):
            yield player.cycle(at_ms, recording.elapsed_ms[index] or 0, recording.sample(index))


class _Player:
    def __init__(self, scenario: Scenario) -> None:
        self.rules = scenario.rules
        self.lines = deque(scenario.lines)
        recorded = scenario.recording is not None
        self.daemons = {
            name: SimulatedDaemon(policy, Mode.ARMED if name in scenario.armed else Mode.SHADOW, recorded=recorded)
            for name, policy in scenario.rules.policies.items()
        }
        self.memory = FleetMemory({})
        self.period_ms = self.pace_ms = scenario.interval_ms
        self.now_ms = self.asleep_until_ms = 0
        self.stop = False

    def cycle(self, at_ms: int, elapsed_ms: int, recorded: Sample) -> Frame:
        reports = {name: each.be_cut(self.now_ms) for name, each in self.daemons.items() if each.cutting}
        self.now_ms = at_ms
        self.period_ms = recorded.amounts.get("period_ms") or self.period_ms
        reports |= {name: simulated.be_restarted() for name, simulated in self.daemons.items() if simulated.restarting}
        due = []
        while self.lines and self.lines[0].at_ms <= self.now_ms:
            due.append(self.lines.popleft())
            self._apply(due[-1])
        occurrences = self._run_relays()
        reports = self._step(elapsed_ms, recorded, reports, occurrences)
        frame = Frame(self.now_ms, due, self.memory.daemons, occurrences)
        # This ends: a second snapshot is asked for only after a `during_snapshot`, and each of those is used once.
        while reports:
            reports = self._step(0, NO_SAMPLE, reports, occurrences)
        return frame

    def _run_relays(self) -> list[Occurrence]:
        done = []
        for name, simulated in self.daemons.items():
            if simulated.relay:
                simulated.halted = (
                    self.memory.spending.halted or self.memory.daemons.get(name, Memory()).spending.halted
                )
                hedges = simulated.relay.run(self.now_ms, armed=simulated.may_hedge(stop=self.stop))
                done += [Occurrence(name, action, call) for action, call in hedges]
        return done

    def _apply(self, line: Line) -> None:
        for name in line.daemons:
            self.daemons[name].apply(line.change, line.at_ms)
        self.stop = self.stop if line.stop is None else line.stop
        self.pace_ms = line.pace_ms or self.pace_ms
        self.asleep_until_ms = max(self.asleep_until_ms, line.at_ms + line.gap_ms)
        if line.supervisor_restarts:
            self.memory = through_the_store(self.memory)

    def _step(
        self,
        elapsed_ms: int,
        recorded: Sample,
        reports: Mapping[str, Report],
        occurrences: list[Occurrence],
    ) -> dict[str, Report]:
        """Decide once, and give the reports of the snapshots that were asked for."""
        daemons = {name: simulated for name, simulated in self.daemons.items() if not simulated.restarting}
        cycle = Cycle(
            elapsed_ms / 1000,
            self.period_ms / 1000,
            {name: simulated.read(self.now_ms, recorded, stop=self.stop) for name, simulated in daemons.items()},
            armed={name for name, simulated in daemons.items() if simulated.mode is Mode.ARMED},
            paused={name for name, simulated in daemons.items() if simulated.paused},
            stop=self.stop,
            busy={name for name, simulated in daemons.items() if simulated.cutting},
            reports=reports,
            restart_requests={name for name, simulated in daemons.items() if Command.RESTART in simulated.commands},
            resumed={name for name, simulated in daemons.items() if Command.RESUME in simulated.commands},
        )
        for simulated in daemons.values():
            simulated.commands.clear()
        self.memory, actions, _ = step(self.rules, self.memory, cycle)
        captured = {}
        for action in actions:
            name = action.daemon
            occurrences += Occurrence.of(action, self.daemons[name].calls.names if name else {})
            if action.kind is Kind.SNAPSHOT:
                captured[name] = daemons[name].be_captured(cycle.readings[name].instance, self.now_ms)
            elif action.kind is Kind.RESTART:
                daemons[name].restarting = True
            elif action.kind is Kind.CUT:
                daemons[name].cutting = action.calls
        return captured


def through_the_store(memory: FleetMemory) -> FleetMemory:
    """What a new supervisor would load."""
    return codec.loads(FleetMemory, codec.dumps(memory))
