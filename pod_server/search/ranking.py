"""Rank a pod's entries for a question, by words and, where the model is on, by meaning."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from nervous.common.search import query, terms, words
from nervous.common.search.bitsets import bitset, positions, without
from nervous.common.search.rank import Scores
from pod_server.memory.index import entries
from pod_server.memory.index.postings import Postings
from pod_server.memory.model import Kind, SignalType
from pod_server.memory.pod import Pod
from pod_server.search import weights

_WINDOW = 50
_TYPE_WORDS = {f"{kind}s": kind for kind in SignalType} | {
    "entities": SignalType.ENTITY,
    "skills": SignalType.COMPETENCE,
    "competence": SignalType.COMPETENCE,
    "preference": SignalType.PREFERENCE,
}
_MARKS = (entries.OF_KIND + Kind.EVENT,)


@dataclass(frozen=True)
class Filters:
    signal_type: SignalType | None = None
    since: str | None = None
    until: str | None = None
    kinds: frozenset[Kind] = frozenset()  # Empty for all.

    def covers(self, moment: str) -> bool:
        return (self.since or "") <= moment and (not self.until or moment <= self.until)


class Ranking:
    def __init__(self, pod: Pod, text: str, filters: Filters) -> None:
        self.pod, self.text, self.filters = pod, text, filters
        self._postings = Postings(pod)
        question = query.read(self._postings, text, _TYPE_WORDS, _MARKS)
        self.marks, self.whole_key = question.marks, question.whole_key
        every, turns = self.marks[terms.EVERY], self.marks[terms.TURN]
        is_dialogue = 2 * turns.bit_count() > every.bit_count()
        self._meaning = weights.MEANING_IN_DIALOGUE if is_dialogue else weights.MEANING
        self._scores = Scores(question, weights.ON_TOPIC) if pod.embedder and not is_dialogue else Scores(question)
        # The model would match a speaker's name with every turn that addresses them.
        speakers = {word.stem for word in question.words if word.spoken_by}
        self._gist = " ".join(
            part for part in text.split() if not speakers or speakers.isdisjoint(words.keywords(part))
        )
        self._allowed = self._filtered(every)

    @cached_property
    def events(self) -> int:
        """The events that pass the filters."""
        return self._allowed & self.marks[entries.OF_KIND + Kind.EVENT]

    @property
    def others(self) -> int:
        """The contexts and resources that pass the filters."""
        return without(self._allowed, self.events)

    def best(self, among: int, least_similarity: float = weights.LEAST_SIMILARITY) -> Iterator[tuple[int, float]]:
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
