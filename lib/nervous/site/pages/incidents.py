"""A page for each incident."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from nervous.common.redact import scrub
from nervous.corpus.ledgers.lessons import Lesson, by_fingerprint, current
from nervous.reflex.store import account, audit
from nervous.reflex.store.database import Store
from nervous.site.pages import rules
from nervous.site.pages.page import Page, html
from nervous.site.sources.home import CORPUS, Sources
from nervous.site.sources.index import Stub, read_incident
from nervous.site.sources.sims import SimResult
from nervous.site.views import addresses, lead_up, snapshots, timeline

_NEIGHBOURS = 4  # on each side; naming them all would render every page of a common hang again with each new one
_MOST_STEPS = 100


class Related(NamedTuple):
    alike: Sequence[Stub]
    lesson: Lesson | None
    sim: SimResult | None
    sim_address: str


def pages(sources: Sources) -> Iterator[Page]:
    """This runs for every incident in every build, so it reads nothing but the index."""
    index = sources.index
    lessons = sources.corpus.lessons if sources.corpus else ()
    known, citing = by_fingerprint(lessons), {lesson.incident: lesson for lesson in current(lessons)}
    sim_addresses = rules.sim_addresses(sources)
    sim_of_incident = {sim.incident: sim for sim in sources.sims}
    sim_in_file = {sim.file: sim for sim in sources.sims if sim.own}
    positions = {stub.id: position for alike in index.of_fingerprint.values() for position, stub in enumerate(alike)}
    shared = (sources.amendments, CORPUS in sources.damage)
    for stub in index.stubs:
        at = positions.get(stub.id, 0)
        alike = index.of_fingerprint.get(stub.fingerprint or "", [])[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]
        lesson = known.get(stub.fingerprint or "") or citing.get(str(stub.id))
        sim = sim_of_incident.get(stub.id) or (sim_in_file.get(lesson.sim) if lesson else None)
        related = Related(alike, lesson, sim, sim_addresses[sim] if sim else "")
        inputs = (
            stub.last_seq,
            _still_to_come(sources, stub),
            [each.id for each in alike],
            lesson and (lesson.id, lesson.time, lesson.unsealed),
            sim and (sim.about, sim.failure, related.sim_address),
            shared,
        )
        yield html(addresses.incident(stub.id), "incident.html", partial(_context, sources, stub, related), inputs)


def _still_to_come(sources: Sources, stub: Stub) -> object:
    """What may yet change the page of an open or just closed incident: a person's commands, and more readings."""
    if stub.closed_at is not None and sources.read_until > stub.closed_at + lead_up.LONGEST_AFTER_S:
        return None
    last_seq = sources.index.last_seq_of.get(stub.daemon, 0)
    last_at = sources.query(lambda store: timeline.time_of(store, last_seq), 0)
    return last_seq, min(sources.read_until, last_at + lead_up.LONGEST_AFTER_S)


def _context(sources: Sources, stub: Stub, related: Related) -> dict[str, Any]:
    incident = read_incident(sources.store, stub.id)
    entries = timeline.entries_of(sources.store, incident)
    sound = [entry for entry in entries if entry.seq not in sources.tampered]
    told = scrub(account.of(sources.store, incident, timeline.by_a_person(sound)))
    snapshot = _snapshot(sources, told.snapshot_seq)
    last_taken = max((entry.seq for entry in entries if entry.kind == "snapshot"), default=None)
    shown = entries if len(entries) <= _MOST_STEPS else [*entries[: _MOST_STEPS // 2], *entries[-_MOST_STEPS // 2 :]]
    tests = (snapshot and snapshot.tests) or sources.readings(partial(lead_up.replayed_tests, incident), ())
    if snapshot and told.snapshot_seq != incident.snapshot_seq:  # the row tells what a cut led to, and not the hang
        incident = incident._replace(state=told.state, cause=snapshot.cause, evidence=snapshot.evidence)
    return {
        **related._asdict(),
        "incident": incident,
        "account": told,
        "alike": sources.incidents([each for each in related.alike if each is not stub]),
        "corpus_damaged": CORPUS in sources.damage,
        "chain_broken": bool(sources.verdict and not sources.verdict.intact),
        "breaks": [each._replace(incidents=()) for each in sources.breaks if stub.id in each.incidents],
        "tampered": len(sound) < len(entries),
        "snapshot": snapshot,
        "last_snapshot": _snapshot(sources, last_taken) if last_taken != told.snapshot_seq else None,
        "tests": tests,
        "charts_of_readings": sources.readings(partial(lead_up.charts_of, incident, timeline.moments(sound)), []),
        "steps": [timeline.step(entry, tampered=entry.seq in sources.tampered) for entry in shown],
        "steps_left_out": len(entries) - len(shown),
    }


def _snapshot(sources: Sources, seq: int | None) -> snapshots.SnapshotView | None:
    def read(store: Store) -> snapshots.SnapshotView | None:
        taken = audit.snapshot(store, seq) if seq else None
        return snapshots.view(scrub(taken), with_tails=sources.options.transcripts) if taken else None

    return sources.query(read, None)
