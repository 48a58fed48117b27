"""The fleet's lessons, as one more thing that a pod's search can find."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.search import query
from nervous.common.search.index import MemoryIndex
from nervous.common.search.rank import Scores
from nervous.corpus import layout
from pod_server.memory.model import EntryKind, Json
from pod_server.search.ranking import LEAST_RELATED_SIMILARITY, MEANING

if TYPE_CHECKING:
    from nervous.corpus.ledgers.lessons import Lesson
    from pod_server.semantic.vectors import Embedder

# Lessons have no stored vectors, so only the newest are embedded, once in each server.
_EMBEDDED = 300
_FAILED_AUDIT = "Lessons were not searched: the corpus fails its audit. Run `nervous corpus verify`."


@dataclass(frozen=True)
class _Indexed:
    stamp: object
    lessons: list["Lesson"]
    index: MemoryIndex


class Lessons:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._indexed = _Indexed(None, [], MemoryIndex([]))

    def search(
        self, text: str, embedder: "Embedder | None", in_period: Callable[[str], bool], notes: list[str]
    ) -> Iterator[Json]:
        """The best first. The index is kept between calls, but no lesson is given out without a fresh audit."""
        try:
            status = layout.ledger_path(self._home, "lessons").stat()
        except OSError:
            return
        try:
            if self._indexed.stamp != (stamp := (status.st_ino, status.st_size, status.st_ctime_ns)):
                from nervous.corpus.learning.search import index

                verified = self._verified()
                self._indexed = _Indexed(stamp, verified, index(tuple(verified)))
            ranked = [each for each in _ranked(self._indexed, text, embedder) if in_period(each[1].time)]
            standing = {lesson.id: lesson for lesson in self._verified()} if ranked else {}
        except NervousError:
            notes.append(_FAILED_AUDIT)
            return
        for score, found in ranked:
            if lesson := standing.get(found.id):
                fields = {
                    name: getattr(lesson, name) for name in ("id", "time", "pattern", "text", "draft", "unsealed")
                }
                yield {"kind": EntryKind.LESSON.value, **fields, "score": round(score, 2)}

    def _verified(self) -> list["Lesson"]:
        from nervous.corpus import verification
        from nervous.corpus.ledgers import lessons

        return lessons.current(verification.monitor(self._home).lessons)


def _ranked(indexed: _Indexed, text: str, embedder: "Embedder | None") -> list[tuple[float, "Lesson"]]:
    scores = Scores(query.read(indexed.index, text))
    score_at = dict(scores.best(scores.matched))
    if embedder and text.strip():
        newest = range(len(indexed.lessons))[-_EMBEDDED:]
        similarities = embedder.compare(text, [indexed.lessons[at].text for at in newest])
        for at, similarity in zip(newest, similarities, strict=True):
            if at in score_at or similarity >= LEAST_RELATED_SIMILARITY:
                score_at[at] = score_at.get(at, 0) + MEANING * max(similarity, 0)
    return [(score_at[at], indexed.lessons[at]) for at in sorted(score_at, key=lambda at: (-score_at[at], -at))]
