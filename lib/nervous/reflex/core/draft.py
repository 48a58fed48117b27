"""The working state of one step: what the response reads, and the next memory while it is being built."""

from dataclasses import dataclass
from typing import Any

from nervous.reflex.core.aftermath import Verification, verify
from nervous.reflex.core.cycle import Action, Cycle, Kind
from nervous.reflex.core.memory import Done, Hold, Memory, Once, Outage, Phase, Spending
from nervous.reflex.core.policy import HEALTHY, Branch, Response, Rules, State
from nervous.reflex.core.report import Outcome, Report


@dataclass
class FleetDraft:
    rules: Rules
    cycle: Cycle
    clock_s: float
    incidents: int
    spending: Spending
    outage: Outage
    actions: list[Action]


class Draft:
    """One daemon's part in one step. Nothing changes but this and the fleet's draft."""

    def __init__(self, fleet: FleetDraft, name: str, before: Memory, memory: Memory, branch: Branch) -> None:
        self.fleet, self.cycle, self.name, self.branch = fleet, fleet.cycle, name, branch
        self.policy = fleet.rules.policies[name]
        self.limits = self.policy.thresholds
        self._memory, self.reading, self.calls_before = memory, memory.reading, before.calls
        # The response goes by the rulebook's verdict. A signal changes only the state that is shown.
        self.verdict = memory if memory.state is branch.state else memory._replace(state=branch.state)
        self.case = memory.case if memory.case.report is None else memory.case._replace(report=None)
        self.spending, self.calls, self.notices = memory.spending, memory.calls, memory.notices
        self.report: Report | None = fleet.cycle.reports.get(name) or memory.case.report
        self.in_outage = name in fleet.outage.members and branch.state is not State.DEAD
        self.paused = name in fleet.cycle.paused

    def memory(self) -> Memory:
        return self._memory._replace(case=self.case, spending=self.spending, calls=self.calls, notices=self.notices)

    @property
    def responses(self) -> tuple[Response, ...]:
        """What is asked for now, by a person or by the rulebook."""
        if self.case.requested:
            return (Response.RESTART,)
        lasted_s = self.verdict.state_s
        if self.branch.state is State.UNKNOWN:
            lasted_s = max(lasted_s, self.notices.unknown_s)
        return self.branch.responses if lasted_s >= self.branch.after_s else ()

    @property
    def is_deploy(self) -> bool:
        """A person's restart of a daemon that was well. It opens no incident, and spends no budget."""
        well = self.branch.state in HEALTHY or self.case.phase is not Phase.CLEAR
        return self.case.requested and not self.case.incident and well

    @property
    def outcome(self) -> Outcome | None:
        return self.report.outcome if self.report else None

    def verification(self) -> Verification:
        assert self.case.attempt is not None
        return verify(self.policy, self.case.attempt, self.verdict, self.cycle.observed_s)

    def take_report(self) -> Report | None:
        """Each report is acted on once."""
        report, self.report = self.report, None
        return report

    def has_done(self, what: Once, hold: Hold | None = None) -> bool:
        return Done(what, self.branch.state, hold) in self.case.done

    def first(self, what: Once, hold: Hold | None = None) -> bool:
        """True the first time in this incident and state."""
        if self.has_done(what, hold):
            return False
        self.case = self.case._replace(done=(*self.case.done, Done(what, self.branch.state, hold)))
        return True

    def emit(self, kind: Kind, detail: str = "", hold: Hold | None = None, **fields: Any) -> None:
        """Ask the supervisor for an action on this daemon. `fields` are the other fields of Action."""
        self.fleet.actions.append(Action(kind, self.name, self.case.incident, detail, hold)._replace(**fields))
