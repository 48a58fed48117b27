"""Rank a pod's entries for a question, by words and, where the model is on, by meaning."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from nervous.common.search import query, terms, words
from nervous.common.search.bitsets import bitset, positions, without
from nervous.common.search.rank import Scores
from pod_server.memory import curiosity, events, links
from pod_server.memory.index import entries
from pod_server.memory.index.postings import Postings
from pod_server.memory.model import EntryKind, Event, Json, Ref, SignalType
from pod_server.memory.pod import Pod

# What a similarity of 1 adds to a score. In a dialogue, where a turn means little by itself, it adds less.
MEANING, _MEANING_IN_DIALOGUE = 70.0, 10.0
# The share of its rarity that a topic's member adds. The model already rewards a shared word, but often does not know
# that a pub is no place for someone who is sober.
_ON_TOPIC = 2.0
# An event that shares no word with the question is left out below the first similarity, and anything else the second.
_LEAST_SIMILARITY, LEAST_RELATED_SIMILARITY = 0.1, 0.25
_WINDOW = 50
_COPIES_NAMED = 5
_TYPE_WORDS = {f"{kind}s": kind for kind in SignalType} | {
    "entities": SignalType.ENTITY,
    "skills": SignalType.COMPETENCE,
    "competence": SignalType.COMPETENCE,
    "preference": SignalType.PREFERENCE,
}
_MARKS = (entries.OF_KIND + EntryKind.EVENT,)


@dataclass(frozen=True)
class Filters:
    signal_type: SignalType | None = None
    since: str | None = None
    until: str | None = None
    kinds: frozenset[EntryKind] = frozenset()  # Empty for all.

    def covers(self, moment: str) -> bool:
        return (self.since or "") <= moment and (not self.until or moment <= self.until)


@dataclass(frozen=True, slots=True)
class Hit:
    event: Event
    score: float
    replaced_by: list[Ref] = field(default_factory=list)
    maybe_replaced_by: Ref | None = None
    copies: int = 0  # The positions of the events folded into this one.
    copy_of: Ref | None = None

    def to_json(self, pod: Pod) -> Json:
        found = events.to_json(pod, self.event)
        found["score"] = round(self.score, 2)
        if curiosity.is_stale(pod, self.event):
            found["stale"] = True
        if self.replaced_by:
            found |= links.marks(pod, self.replaced_by)
        if self.maybe_replaced_by:
            found["possibly_superseded_by"] = self.maybe_replaced_by.to_json()
        if self.copies:
            named = events.at(pod, list(islice(positions(self.copies), _COPIES_NAMED))).values()
            found["duplicates"] = {"count": self.copies.bit_count(), "keys": [event.key for event in named]}
        if self.copy_of:
            found["duplicate_of"] = self.copy_of.to_json()
        return found


class Ranking:
    def __init__(self, pod: Pod, text: str, filters: Filters) -> None:
        self.pod, self.text, self.filters = pod, text, filters
        self._postings = Postings(pod)
        question = query.read(self._postings, text, _TYPE_WORDS, _MARKS)
        self.marks, self.whole_key = question.marks, question.whole_key
        every, turns = self.marks[terms.EVERY], self.marks[terms.TURN]
        is_dialogue = 2 * turns.bit_count() > every.bit_count()
        self._meaning = _MEANING_IN_DIALOGUE if is_dialogue else MEANING
        self._scores = Scores(question, _ON_TOPIC) if pod.embedder and not is_dialogue else Scores(question)
        # The model would match a speaker's name with every turn that addresses them.
        speakers = {word.stem for word in question.words if word.spoken_by}
        self._gist = " ".join(
            part for part in text.split() if not speakers or speakers.isdisjoint(words.keywords(part))
        )
        self._allowed = self._filtered(every)

    @cached_property
    def events(self) -> int:
        """The events that pass the filters."""
        return self._allowed & self.marks[entries.OF_KIND + EntryKind.EVENT]

    @property
    def others(self) -> int:
        """The contexts and resources that pass the filters."""
        return without(self._allowed, self.events)

    def best(self, among: int, least_similarity: float = _LEAST_SIMILARITY) -> Iterator[tuple[int, float]]:
        """(position, score), the best first. The order does not depend on how many are taken, so it can be paged."""
        if not among or not self._gist or not (vectors := self.pod.vectors):
            yield from self._scores.best(among & self._scores.matched)
            return
        ceiling, named = float("inf"), set(positions(self.whole_key))
        while True:
            nearest = vectors.nearest(self._gist, among, _WINDOW)
            near = bitset(position for position, similarity in nearest.items() if similarity >= least_similarity)
            by_words = dict(islice(self._scores.best(among & self._scores.matched), _WINDOW))
            by_words |= self._scores.best(near)
            if not by_words:
                return
            similarities = vectors.compare(self._gist, list(by_words))
            scored = [
                (by_word + self._meaning * (1 if position in named else max(similarity or 0, 0)), position)
                for (position, by_word), similarity in zip(by_words.items(), similarities, strict=True)
            ]
            window = sorted(scored, reverse=True)[:_WINDOW]
            for score, position in window:
                ceiling = min(ceiling, score)
                yield position, ceiling
            among = without(among, bitset(position for _, position in window))

    def _filtered(self, allowed: int) -> int:
        pod, filters = self.pod, self.filters
        if filters.signal_type:
            allowed &= self._postings.having(terms.OF_TYPE + filters.signal_type)
        if filters.kinds:
            allowed &= sum(self._postings.read([entries.OF_KIND + kind for kind in filters.kinds]).values())
        if filters.since or filters.until:
            statement = "SELECT position FROM entries WHERE pod = ? AND at BETWEEN ? AND ?"
            allowed &= bitset(row[0] for row in pod.run(statement, filters.since or "", filters.until or "A"))
        return entries.in_view(pod, allowed)
