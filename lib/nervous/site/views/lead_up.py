"""The readings around an incident, as charts."""

from collections.abc import Iterator, Sequence

from nervous.reflex.core import describe
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import Policy, State
from nervous.reflex.core.replay import Recorded, replay
from nervous.reflex.store.history import History
from nervous.reflex.store.incidents import Incident
from nervous.site.views import charts
from nervous.site.views.charts import Chart

LONGEST_AFTER_S = 300
_LONGEST_LEAD_S = 3 * 3600
_LEADS_A_CHART = 8  # an action later than this many lead-ups gets its own chart, or the lead-up would be a sliver
_MOST_CHARTS = 3
_LOG_LAG_S = 5  # an entry is written a little after the reading that caused it


def charts_of(incident: Incident, actions: Sequence[tuple[float, str]], history: History) -> list[Chart]:
    """From before the incident opened until after the last thing that was done about it."""
    policy = history.policy_at(incident.daemon, incident.opened_at + _LOG_LAG_S)
    if policy is None:
        return []
    overdue = incident.state is State.OVERDUE
    deadline_s = policy.thresholds.overdue_after_s if overdue else policy.thresholds.freeze_after_s
    lead_s = min(max(2 * deadline_s, 15), _LONGEST_LEAD_S)
    groups = [[(incident.opened_at, "requested" if incident.requested else str(incident.state))]]
    for moment in actions:
        if moment[0] - groups[-1][0][0] > min(_LEADS_A_CHART * lead_s, 2 * _LONGEST_LEAD_S):
            groups.append([])
        groups[-1].append(moment)
    found = []
    for moments in [groups[0], *groups[1:][1 - _MOST_CHARTS :]]:
        start, end = moments[0][0] - lead_s, moments[-1][0] + min(lead_s / 3, LONGEST_AFTER_S)
        if overdue:  # latency is not stored, and follows from the readings
            replayed = list(_replayed(history, incident.daemon, start, end))
            latencies = [(record.at, memory.vitals.latency_s) for _, record, memory in replayed]
            found.append(charts.of_readings([record for _, record, _ in replayed], policy, moments, latencies))
        else:
            found.append(charts.of_readings(list(history.records(incident.daemon, start, end)), policy, moments))
    return [chart for chart in found if chart]


def replayed_tests(incident: Incident, history: History) -> list[describe.Test]:
    """For an incident with no snapshot: the rulebook's tests, as a replay finds them."""
    around = _replayed(history, incident.daemon, incident.opened_at - _LOG_LAG_S, incident.opened_at + _LOG_LAG_S)
    found = (describe.tests(policy, memory) for policy, record, memory in around if record.state is incident.state)
    return next(found, [])


def _replayed(history: History, name: str, start: float, end: float) -> Iterator[tuple[Policy, Recorded, Memory]]:
    for block in history.blocks(name, start, end):
        for record, memory in replay(block.policy, block.memory, block.records):
            if record.at > end:
                break
            if record.at >= start:
                yield block.policy, record, memory
