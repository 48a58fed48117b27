"""Make untrusted text safe to print, count and list things in words, and suggest spellings."""

import re
from collections.abc import Iterable, Sequence

# Control characters, direction overrides, and the surrogates that stand for undecodable bytes in file names.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with anything that a terminal would act on spelled out. Newlines and tabs stay."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text[: limit * 4].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(phrases: Sequence[str], most: int | None = None) -> str:
    """With more than `most`, the rest are counted."""
    if most is not None and len(phrases) > most:
        phrases = [*phrases[:most], f"{len(phrases) - most:,} more"]
    return " and ".join(filter(None, (", ".join(phrases[:-1]), *phrases[-1:])))


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence giving the nearest valid spelling, or else what is valid."""
    import difflib

    choices = sorted(valid)
    lowered = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word[:100].lower(), lowered, n=1):
        return f"Did you mean `{lowered[nearest[0]]}`?"
    if not choices:
        return "There are none."
    return f"Use one of: {', '.join(choices[:30])}{', …' if len(choices) > 30 else ''}."
