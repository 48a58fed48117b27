"""Search the lessons. The index is built in memory from the verified archive, so there is no file to tamper with."""

from collections.abc import Sequence
from functools import lru_cache

from nervous.common.search import query, terms, words
from nervous.common.search.index import MemoryIndex
from nervous.common.search.rank import Scores
from nervous.corpus.ledgers import inputs
from nervous.corpus.ledgers.lessons import Lesson

_QUERY_LIMIT_CHARACTERS = 2000


@lru_cache(maxsize=1)  # A server searches the same lessons again and again.
def index(lessons: tuple[Lesson, ...]) -> MemoryIndex:
    return MemoryIndex(terms.of_text(lesson.pattern, lesson.text, lesson.fingerprint) for lesson in lessons)


def search(lessons: Sequence[Lesson], text: str) -> list[Lesson]:
    """Those that match any word, best first. Those that hold the whole phrase lead, and ties go to the newest."""
    text = inputs.text(text, "query", _QUERY_LIMIT_CHARACTERS)
    scores, phrase = Scores(query.read(index(tuple(lessons)), text)), words.plain(text)
    score_at = dict(scores.best(scores.matched))
    ranked = [
        (
            phrase in words.plain(f"{lesson.pattern} {lesson.text} {lesson.fingerprint}"),
            score_at.get(at, 0),
            lesson.id,
            at,
        )
        for at, lesson in enumerate(lessons)
    ]
    return [lessons[at] for has_phrase, score, _, at in sorted(ranked, reverse=True) if has_phrase or score]
