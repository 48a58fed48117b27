"""Estimate tokens on the high side, without a tokenizer, since we do not know which model will read the text.

A byte-level tokenizer spends one token a byte at worst, and that is the price of everything here except runs of
ASCII letters. Those cost what random letters do, unless they are a common English word.
"""

import re
from functools import cache, lru_cache
from pathlib import Path

_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,64}| [(\[`]|.", re.DOTALL)
_AWKWARD_LETTERS = frozenset("jkqvwxyz")
_ELLIPSIS_TOKENS = len("…".encode())


@cache
def common_words() -> frozenset[str]:
    """Words of technical English that, after a space, are one token in every encoding that the tests check."""
    return frozenset(Path(__file__).with_name("common_words.txt").read_text("ascii").split())


def estimate(text: str) -> int:
    return sum(map(_cost, _PIECE.findall(text)))


def clip(text: str, most_tokens: int) -> str:
    """The text, or as much of its start as fits with an ellipsis."""
    spent, fits_to = 0, 0
    for piece in _PIECE.finditer(text):
        spent += _cost(piece[0])
        if spent > most_tokens:
            return text[:fits_to].rstrip(" \\") + "…"
        if spent <= most_tokens - _ELLIPSIS_TOKENS:
            fits_to = piece.end()
    return text


@lru_cache(maxsize=1 << 14)
def _cost(piece: str) -> int:
    letters = piece.removeprefix(" ")
    if len(letters) <= 1:
        return len(letters.encode(errors="surrogatepass")) or 1
    if letters.lower() in common_words():
        # A tokenizer that we have not checked may split a long word, and any may split one that is written otherwise.
        as_listed = piece[0] == " " and letters.islower()
        return 1 + len(letters) // 8 if as_listed else min(len(letters), 2 + len(letters) // 5)
    awkward = sum(letter in _AWKWARD_LETTERS for letter in letters)
    return min(len(piece), (3 * len(letters) + 2 * awkward + 5) // 5 + letters[0].isupper())
