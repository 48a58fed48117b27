"""The three laws. They are code so that no rulebook or setting can turn them off."""

from nervous.common.times import format_duration
from nervous.reflex.core.memory import Spending
from nervous.reflex.core.policy import Budget, Policy, Rules
from nervous.reflex.core.reading import Failure, Presence, Reading, Sensor
from nervous.reflex.core.report import Outcome, Report
from nervous.reflex.core.signs import MEASURES


def unmeasured(policy: Policy, reading: Reading) -> tuple[Failure, ...]:
    """First law: never kill what cannot be measured. These are the failed sensors that the verdict needs."""
    if reading.presence is Presence.UNSURE:
        return reading.failures or (Failure(Sensor.PROCESS, "its process cannot be identified"),)
    up = reading.presence is Presence.UP
    failures = reading.failures
    if failures:
        needed: tuple[str, ...] = (Sensor.PROCESS, Sensor.WORK, Sensor.MEMORY)
        needed += (Sensor.CALLS,) * policy.watches_calls + (Sensor.RELAY,) * policy.relayed
        needed += policy.signs if reading.pending != 0 or reading.calls or reading.relayed else ()
        failures = tuple(failure for failure in failures if failure.sensor in (needed if up else needed[:1]))
    if up and reading.pending is None and not failures:
        return (Failure(Sensor.WORK, "its work cannot be seen"),)
    return failures


def lacks_a_sign(policy: Policy, reading: Reading) -> bool:
    """The first law again, for a sensor that has not failed, but has only just taken its baseline."""
    return any(sign in policy.signs and getattr(reading, each.field) is None for sign, each in MEASURES.items())


def has_snapshot(report: Report | None, reading: Reading) -> bool:
    """Second law: never cut or restart without a snapshot, just stored, of this very process."""
    return report is not None and report.outcome is Outcome.SNAPSHOT_STORED and report.instance == reading.instance


def over_budget(budget: Budget, spending: Spending, clock_s: float) -> str:
    """Third law: never exceed the restart budget. Why one more restart would, or an empty string."""
    if len(within(budget, spending.restarts_at_s, clock_s)) >= budget.restarts:
        return f"its budget of {spell(budget)} is spent"
    if spending.fruitless >= budget.restarts:
        return f"{spending.fruitless} restarts in a row got no work done"
    return ""


def over_fleet_budget(rules: Rules, spending: Spending, clock_s: float, *, kill: bool) -> str:
    """The same for the fleet. `kill` says that this restart would end a living process."""
    budget, kill_budget = rules.fleet_budget, rules.fleet_kill_budget
    if budget and len(within(budget, spending.restarts_at_s, clock_s)) >= budget.restarts:
        return f"the fleet's budget of {spell(budget)} is spent"
    if kill and kill_budget and len(within(kill_budget, spending.kills_at_s, clock_s)) >= kill_budget.restarts:
        return f"the fleet's kill budget of {spell(kill_budget)} is spent"
    return ""


def spend_fleet_budget(rules: Rules, spending: Spending, clock_s: float, *, kill: bool) -> Spending:
    if budget := rules.fleet_budget:
        spending = spending._replace(restarts_at_s=(*within(budget, spending.restarts_at_s, clock_s), clock_s))
    if kill and (budget := rules.fleet_kill_budget):
        spending = spending._replace(kills_at_s=(*within(budget, spending.kills_at_s, clock_s), clock_s))
    return spending


def cuts_left(budget: Budget, spending: Spending, clock_s: float) -> int:
    """The third law for cuts. At the limit nothing halts: the step is skipped."""
    return max(0, budget.restarts - len(within(budget, spending.cuts_at_s, clock_s)))


def recent_restarts(budget: Budget, spending: Spending, clock_s: float) -> tuple[float, ...]:
    return within(budget, spending.restarts_at_s, clock_s)


def within(budget: Budget, times_s: tuple[float, ...], clock_s: float) -> tuple[float, ...]:
    """Those of the times that are still in the budget's window."""
    return tuple(at_s for at_s in times_s if clock_s - at_s < budget.window_s)


def spell(budget: Budget) -> str:
    return f"{budget.restarts}/{format_duration(budget.window_s)}"
