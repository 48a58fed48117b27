"""Finding lessons by a person's words. The archive is read and verified each time, so there is no index to trust."""

import math
import re
import unicodedata
from collections.abc import Sequence

from nervous.corpus import inputs
from nervous.corpus.lessons import Lesson

_QUERY_LIMIT_CHARACTERS = 2000
_MOST_TERMS = 40
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese put no space between words.
_TERM = re.compile(rf"[{_UNSPACED}]+|[^\W_{_UNSPACED}]+[+#]*")
_ACCENT = re.compile("[\u0300-\u036f]")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ies|ied|ed|es|s|e|y)$")
_STOP_WORDS = re.compile(
    "a|about|an|and|are|at|be|by|did|do|does|for|how|i|if|in|is|it|of|on|or|should|that|the|this|to|was|we|what|when|why"
)


def search(lessons: Sequence[Lesson], query: str) -> list[Lesson]:
    """Those that match any word, best first: the whole phrase counts most, then rare words. Ties go to the newest."""
    phrase = _plain(inputs.text(query, "query", _QUERY_LIMIT_CHARACTERS))
    texts = [_plain(f"{lesson.pattern} {lesson.text} {lesson.fingerprint}") for lesson in lessons]
    scores = [0.0] * len(texts)
    for stem, pattern in _terms(phrase):
        matches = [index for index, text in enumerate(texts) if stem in text and pattern.search(text)]
        for index in matches:
            scores[index] += math.log(1 + len(texts) / len(matches))
    ranked = [
        (phrase in text, score, lesson.id, lesson)
        for lesson, text, score in zip(lessons, texts, scores, strict=True)
        if score or phrase in text
    ]
    return [match[3] for match in sorted(ranked, key=lambda match: match[:3], reverse=True)]


def _plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return " ".join(text.casefold().split())


def _terms(phrase: str) -> list[tuple[str, re.Pattern[str]]]:
    words = _TERM.findall(phrase)
    terms: dict[str, str] = {}
    for word in [word for word in words if not _STOP_WORDS.fullmatch(word)] or words:
        if re.match(f"[{_UNSPACED}]", word):
            terms |= {word[start : start + 2]: word[start : start + 2] for start in range(max(len(word) - 1, 1))}
        else:
            stem = _ENDING.sub("", word)
            whole_word = r"(?![a-z0-9+#])" if len(stem) < 3 or stem[-1].isdigit() else ""
            terms[stem] = rf"(?<![a-z0-9]){re.escape(stem)}{whole_word}"
    return [(stem, re.compile(pattern)) for stem, pattern in terms.items()][:_MOST_TERMS]
