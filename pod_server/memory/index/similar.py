"""Find the events that are about the same matter as a given one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from nervous.common.search import bitsets, topics
from nervous.common.search.bitsets import Tally, without
from nervous.common.search.rank import rarity
from pod_server.memory import comparison, events, links, statements
from pod_server.memory.comparison import Relation
from pod_server.memory.index import entries
from pod_server.memory.index.postings import Postings
from pod_server.memory.model import EntryKind, Event, Json, shorten
from pod_server.memory.pod import Pod

_CANDIDATES = 5
_LATEST = 3
_MOST_WORDS = 16
_REPORTED = 3


@dataclass(frozen=True)
class Match:
    event: Event
    relation: Relation
    likeness: float

    def to_json(self) -> Json:
        said = {"gloss": shorten(self.event.gloss, 160), "updated_at": self.event.updated_at}
        return self.event.ref.to_json() | said | {"relation": self.relation.value}


def to_new_event(pod: Pod, event: Event) -> list[Match]:
    """The current events that a new one may repeat, replace or contradict. Call it before the event is stored."""
    text = entries.text_of(event)
    among = entries.in_view(
        replace(pod, project=event.project), Postings(pod).having(entries.OF_KIND + EntryKind.EVENT)
    )
    found = neighbours(pod, event, among, text)
    matches = [
        Match(other, relation, comparison.likeness(other, event, similarity))
        for other, similarity in zip(found, similarities(pod, text, found), strict=True)
        if (relation := comparison.relate(other, event, similarity))
    ]
    matches.sort(key=lambda match: -match.likeness)
    replaced = links.successors(pod, (match.event for match in matches)) if matches else {}
    return [match for match in matches if match.event.ref not in replaced][:_REPORTED]


def neighbours(pod: Pod, event: Event, among: int, text: str | None = None) -> list[Event]:
    """A few events like this one: its first copy, the latest on its attribute, and the nearest in meaning and in words.

    Give the `text` for the model if the event is not stored yet.
    """
    among = without(among, 1 << event.position)
    if not among or not event.gloss:
        return []
    statement, same_text = statements.of(event), entries.same_text_term(event) or ""
    if pod.vectors and text is None:  # In a search, words find no changed fact that the model misses, and are slow.
        stems = []
    else:
        stems = [*sorted(statement.key_stems), *sorted(statement.stems - statement.key_stems)][:_MOST_WORDS]
    kin = {stem: topics.narrower(topics.topic_of(stem) or "") for stem in stems}
    attribute = f"{entries.OF_ATTRIBUTE}{statement.attribute}"
    sets = Postings(pod).read({same_text, attribute, *stems}.union(*kin.values()))
    copies = sets.get(same_text, 0) & among
    positions = [(copies & -copies).bit_length() - 1] if copies else []
    among = without(among, copies)
    positions += islice(bitsets.positions(sets.get(attribute, 0) & among), _LATEST)
    if pod.vectors:
        positions += pod.vectors.nearest(text or event.position, among, _CANDIDATES)
    tally, matched, total = Tally(), 0, among.bit_count()
    for stem in stems:
        on_topic = 0
        for other in kin[stem] & sets.keys():
            on_topic |= sets[other]
        ways = (sets.get(stem, 0), on_topic)
        matched |= tally.add_first((members, 1 + round(2 * rarity(members, total))) for members in ways if members)
    positions += (position for position, _ in islice(tally.best(among & matched), _CANDIDATES))
    found = events.at(pod, positions)
    return [found[position] for position in dict.fromkeys(positions)]


def similarities(pod: Pod, target: str | int, others: Sequence[Event]) -> Sequence[float | None]:
    """The model's similarity of each stored event to a text or to the event at a position. None without the model."""
    if not pod.vectors or not others:
        return [None] * len(others)
    return pod.vectors.compare(target, [other.position for other in others])
