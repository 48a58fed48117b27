"""A page for each incident, and lists of them: all, unreviewed, and by fingerprint."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from nervous.corpus.lessons import Lesson, by_fingerprint, current
from nervous.reflex import describe
from nervous.reflex.policy import State
from nervous.reflex.replay import replay
from nervous.site import addresses, charts, snapshot_view, wording
from nervous.site.charts import Chart
from nervous.site.page import Page, html, listing, sheets
from nervous.site.pages import audit_log, corpus
from nervous.site.sim_results import SimResult
from nervous.site.sources import CORPUS, Sources
from nervous.store import audit
from nervous.store.audit import Entry
from nervous.store.database import Store
from nervous.store.history import History
from nervous.store.incidents import Incident

_NEIGHBOURS = 4  # each side; naming them all would render every page of a common hang again with each new one
_MOST_STEPS = 100
_LONGEST_LEAD_S = 3 * 3600
_LONGEST_AFTER_S = 300


class Story(NamedTuple):
    """All that an incident's page is made from, bar its snapshot and readings."""

    incident: Incident
    entries: Sequence[Entry]
    alike: Sequence[Incident]
    lesson: Lesson | None
    lesson_address: str
    sim: SimResult | None
    corpus_damaged: bool


def pages(sources: Sources) -> Iterator[Page]:
    unreviewed = [each for each in sources.incidents if each.needs_review]
    yield from listing("incidents.html", sheets("incidents/index.html", sources.incidents), heading="Incidents")
    yield from listing("incidents.html", sheets("incidents/unreviewed.html", unreviewed), heading="Incidents")
    hangs: dict[str, list[Incident]] = defaultdict(list)
    for incident in sources.incidents:
        if incident.fingerprint:
            hangs[str(incident.fingerprint)].append(incident)
    for fingerprint, alike in hangs.items():
        if len(alike) > 1:
            heading = f"{len(alike):,} incidents with the fingerprint {fingerprint}"
            yield from listing("incidents.html", sheets(addresses.hang(fingerprint), alike), heading=heading)

    read_until = sources.status.pulse.at if sources.status and sources.status.pulse else 0
    # A redaction changes a snapshot and no entry; so does tampering, which the verdict names.
    redactions = [entry.seq for entry in sources.entries if entry.kind == "redacted"]
    amendments = (redactions, sources.verdict and sources.verdict[1:])
    for story in _stories(sources, hangs):
        incident = story.incident
        inputs = (story, amendments, min(read_until, (incident.acted_at or incident.opened_at) + _LONGEST_AFTER_S))
        yield html(addresses.incident(incident.id), "incident.html", partial(_context, sources, story), inputs)


def _stories(sources: Sources, hangs: dict[str, list[Incident]]) -> Iterator[Story]:
    entries: dict[int | None, list[Entry]] = defaultdict(list)
    for entry in sources.entries:
        entries[entry.incident].append(entry)
    lessons = sources.corpus.lessons if sources.corpus else ()
    known, citing = by_fingerprint(lessons), {lesson.incident: lesson for lesson in current(lessons)}
    lesson_addresses = corpus.lesson_addresses(sources)
    sim_of_incident = {sim.incident: sim for sim in sources.sims}
    sim_in_file = {sim.file: sim for sim in sources.sims if sim.own}
    positions = {each.id: position for alike in hangs.values() for position, each in enumerate(alike)}
    for incident in sources.incidents:
        position = positions.get(incident.id, 0)
        near = hangs.get(incident.fingerprint or "", [])[max(0, position - _NEIGHBOURS) : position + _NEIGHBOURS + 1]
        lesson = known.get(incident.fingerprint or "") or citing.get(str(incident.id))
        yield Story(
            incident,
            entries[incident.id],
            [each for each in near if each is not incident],
            lesson,
            lesson_addresses[lesson.id] if lesson else "",
            sim_of_incident.get(incident.id) or (sim_in_file.get(lesson.sim) if lesson else None),
            CORPUS in sources.damage,
        )


def _context(sources: Sources, story: Story) -> dict[str, Any]:
    incident = story.incident

    def snapshot_in(store: Store) -> snapshot_view.SnapshotView | None:
        taken = audit.snapshot(store, incident.snapshot_seq) if incident.snapshot_seq else None
        return snapshot_view.view(taken, with_tails=sources.options.transcripts) if taken else None

    snapshot = sources.query(snapshot_in, None)
    tests = snapshot.tests if snapshot else []
    chart, replayed = sources.readings(partial(_lead_up, incident, not tests), (None, ()))
    entries = story.entries
    if len(entries) > _MOST_STEPS:
        entries = [*entries[: _MOST_STEPS // 2], *entries[-_MOST_STEPS // 2 :]]
    return {
        **story._asdict(),
        "snapshot": snapshot,
        "tests": tests or replayed,
        "chart": chart,
        "steps": [(wording.line_of(entry), audit_log.address_of(entry.seq)) for entry in entries],
        "steps_left_out": len(story.entries) - len(entries),
    }


def _lead_up(incident: Incident, wants_tests: bool, history: History) -> tuple[Chart | None, list[describe.Test]]:
    """The chart, and for an incident with no snapshot, the branches as a replay finds them."""
    name, opened_at = incident.daemon, incident.opened_at
    acted_at = incident.acted_at or opened_at
    blocks = list(history.blocks(name, opened_at - _LONGEST_AFTER_S, opened_at + _LONGEST_AFTER_S))
    if not blocks:
        return None, []
    then = next((each for each in reversed(blocks) if each.records and each.records[0].at <= opened_at), blocks[0])
    overdue = incident.state is State.OVERDUE
    deadline_s = then.policy.thresholds.overdue_after_s if overdue else then.policy.thresholds.freeze_after_s
    lead_s = min(max(2 * deadline_s, 15), _LONGEST_LEAD_S)
    # An action that was held for hours is left off the chart, or the lead-up would be a sliver.
    charted_action = incident.action == "restart" and acted_at - opened_at <= lead_s
    start = opened_at - lead_s
    end = (acted_at if charted_action else opened_at) + min(lead_s / 3, _LONGEST_AFTER_S)
    if start < min((each.records[0].at for each in blocks if each.records), default=end) or acted_at > opened_at + 60:
        blocks = list(history.blocks(name, start, end))

    tests: list[describe.Test] = []
    latencies: list[tuple[float, float]] = []
    if overdue or wants_tests:
        for block in blocks:
            for record, memory in replay(block.policy, block.memory, block.records):
                if record.at > end:
                    break
                if record.at >= start:
                    latencies.append((record.at, memory.vitals.latency_s))
                if not tests and record.at >= opened_at - record.period_s / 2 and record.state is incident.state:
                    tests = describe.tests(block.policy, memory)
    moments = [(opened_at, "requested" if incident.requested else str(incident.state))]
    if charted_action:
        moments.append((acted_at, "restart"))
    records = [record for block in blocks for record in block.records if start <= record.at <= end]
    return charts.of_readings(records, then.policy, moments, latencies if overdue else None), tests
