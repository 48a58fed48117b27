"""Turn a ranking into results: each event below whatever replaces it, and copies of one statement folded."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from nervous.common.search.bitsets import positions, without
from pod_server.memory import contexts, events, links
from pod_server.memory.index import entries
from pod_server.memory.index.postings import Postings
from pod_server.memory.model import EntryKind, Event, Json, Ref
from pod_server.memory.pod import Pod, row_json
from pod_server.search import changed_facts
from pod_server.search.ranking import LEAST_RELATED_SIMILARITY, Filters, Hit, Ranking

# Two events that say the same are both shown. From this many, only the best is.
_FOLDED_FROM = 3


def search(pod: Pod, text: str, count: int) -> list[Hit]:
    return list(islice(hits(Ranking(pod, text, Filters()), count), count))


def hits(ranking: Ranking, expected: int) -> Iterator[Hit]:
    """The events, best first, and after them all the copies that were folded. `expected` only sizes the reads."""
    pod, folded = ranking.pod, list[Hit]()
    distinct = _distinct(ranking, max(expected, changed_facts.COMPARED), folded)
    first = changed_facts.newest_first(ranking, list(islice(distinct, changed_facts.COMPARED)))
    shown: set[int] = set()
    copies = (
        Hit(event, 0, _successors(pod, event), copy_of=hit.event.ref)
        for hit in folded
        for position in positions(hit.copies)
        for event in events.at(pod, [position]).values()
    )
    for hit in chain(first, distinct, copies):
        if hit.replaced_by and hit.event.position not in shown:
            for ref in links.lineage(pod, hit.event.ref)[:-1]:
                if (successor := events.get(pod, ref)) and successor.position not in shown:
                    shown.add(successor.position)
                    yield Hit(successor, hit.score, _successors(pod, successor))
        if hit.event.position not in shown:
            shown.add(hit.event.position)
            yield hit


def related(ranking: Ranking, count: int) -> list[Json]:
    """The best journal entries, contexts, resources and lessons."""
    pod, filters, found = ranking.pod, ranking.filters, []
    for position, score in islice(ranking.best(ranking.others, LEAST_RELATED_SIMILARITY), count):
        kind, row = entries.row_at(pod, position)
        fields = row_json(row) if kind is EntryKind.RESOURCE else contexts.to_json(row_json(row))
        found.append({"kind": kind.value, **fields, "score": round(score, 2)})
    if pod.lessons and EntryKind.LESSON in (filters.kinds or EntryKind) and not filters.signal_type:
        found += islice(pod.lessons(ranking.text, pod.embedder, filters.covers, pod.notes), count)
    return sorted(found, key=lambda each: -each["score"])[:count]


def _distinct(ranking: Ranking, batch_size: int, folded: list[Hit]) -> Iterator[Hit]:
    """The ranked events without their copies. Those that stand for copies are also added to `folded`."""
    pod, among = ranking.pod, ranking.events
    ranked, ceiling = ranking.best(among), float("inf")
    while batch := dict(islice(ranked, batch_size)):
        found = events.at(pod, list(batch))
        replaced = links.successors(pod, found.values())
        same_text = entries.same_text_terms(pod, list(batch))
        groups, folded_before = Postings(pod).read(set(same_text.values())), len(folded)
        for position, score in batch.items():
            event, ceiling = found[position], min(ceiling, score)
            if len(folded) > folded_before and not among >> position & 1:
                continue
            hit = Hit(event, ceiling, replaced.get(event.ref, []))
            group = groups.get(same_text.get(position, ""), 0) & among
            if group.bit_count() >= _FOLDED_FROM and not hit.replaced_by:
                hit = replace(hit, copies=without(group, 1 << position))
                among = without(among, group)
                folded.append(hit)
            yield hit
            among = without(among, 1 << position)
        if len(folded) > folded_before:  # Start again without the copies, of which there may be thousands.
            ranked = ranking.best(among)


def _successors(pod: Pod, event: Event) -> list[Ref]:
    return links.successors(pod, [event]).get(event.ref, [])
