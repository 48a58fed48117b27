"""Text into words, and words into stems."""

import re
import sqlite3
import threading
import unicodedata
from functools import cache, lru_cache

from pod_server.search.english import IRREGULAR, STOP_WORDS

_LONGEST_WORD = 64
# Scripts that are written without spaces: Thai to Lao, Burmese, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_LETTER = f"(?:[^\\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # Indic vowel signs are no letters to `re`.
_WORD = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:'[a-z]+)?(?:(?<=[a-z])(?:\+\+|#(?![a-z])))?)")
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:'[a-z]+)?(?:(?<=[a-z])(?:\+\+|#(?![a-z])))?")
_CAMEL_CASE = re.compile(r"\b[A-Za-z][a-z]+(?:[A-Z][a-z]+)+\b")
_HUMP = re.compile(r"[A-Z]?[a-z]+")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "\u2019": "'", "\u266f": "#"}
)
_CLITICS = frozenset(("s", "m", "d", "re", "ve", "ll"))
_stemmer_lock = threading.Lock()


def split(text: str) -> list[str]:
    """The words, without case or accents. Unspaced scripts give each character and each pair of characters."""
    if text.isascii():
        found = _ASCII_WORD.findall(text.lower())
    else:
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN_LETTERS)
        found = []
        for run, word in _WORD.findall(unicodedata.normalize("NFC", plain)):
            found += [word] if word else [*run, *(run[start : start + 2] for start in range(len(run) - 1))]
    for name in _CAMEL_CASE.findall(text):
        found += map(str.lower, _HUMP.findall(name))
    return [_without_clitic(word) if "'" in word else word for word in found]


def keywords(text: str, limit: int | None = None) -> dict[str, str]:
    """The words that carry meaning, in order, by stem."""
    found: dict[str, str] = {}
    for word in split(text):
        if word not in STOP_WORDS:
            found.setdefault(stem(word), word)
            if len(found) == limit:
                break
    return found


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Porter's stem, from SQLite: it is here already, and will not change under an index that is on the disk."""
    word = IRREGULAR.get(word, word)[:_LONGEST_WORD]
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return word
    with _stemmer_lock:
        sql = _stemmer()
        try:
            sql.execute("INSERT INTO word (rowid, text) VALUES (1, ?)", (word,))
            return str(sql.execute("SELECT term FROM stems").fetchall()[0][0])
        finally:
            sql.rollback()


@cache
def _stemmer() -> sqlite3.Connection:
    sql = sqlite3.connect(":memory:", check_same_thread=False)
    sql.execute("CREATE VIRTUAL TABLE word USING fts5(text, tokenize = 'porter ascii', content = '', columnsize = 0)")
    sql.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(word, row)")
    return sql


def _without_clitic(word: str) -> str:
    base, _, ending = word.partition("'")
    if ending == "t":
        return "not"
    if ending in _CLITICS:
        return base
    # French and Italian elide an article before the word.
    return ending if base in ("l", "d", "j", "qu", "dell", "all") else base + ending
