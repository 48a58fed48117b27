"""Parse the single values of the settings: counts, budgets, sizes, rates and patterns."""

import re

from nervous.common.errors import NervousError
from nervous.common.text import one_line
from nervous.common.times import parse_duration
from nervous.reflex.core.policy import Budget

_NUMBER = r"([0-9]{1,12}(?:\.[0-9]{1,6})?)"
_PER_WINDOW = r"\s*(?:/|per\s)\s*(.+)"
_MULTIPLES = {"": 1, "k": 1000, "m": 1000**2}
_BYTES = {"b": 1, "kb": 1000, "kib": 1024, "mb": 1000**2, "mib": 1024**2, "gb": 1000**3, "gib": 1024**3}
_BYTES |= {"k": 1024, "m": 1024**2, "g": 1024**3}  # as pm2, docker and systemd read them


def _not(text: str, what: str, example: str) -> NervousError:
    return NervousError(f"`{one_line(text, 40)}` is not {what}. Write it like {example}.")


def positive_duration(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise NervousError("this must be longer than zero. Write it like 90s or 7m.")
    return seconds


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise _not(text, "a whole number", "3")
    return int(text)


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise _not(text, "true or false", "true")
    return text.lower() in ("true", "yes", "on")


def budget(text: str) -> Budget:
    found = re.fullmatch(r"([0-9]{1,6})" + _PER_WINDOW, text[:100], re.IGNORECASE)
    if not found:
        raise _not(text, "a budget", "3/1h, for three an hour")
    return Budget(int(found[1]), _window_s(found[2]))


def token_budget(text: str) -> Budget:
    number = r"([0-9]{1,3}(?:[,_ ][0-9]{3}){1,3}|[0-9]{1,12}|[0-9]{1,6}\.[0-9]{1,3}(?=\s*[km]))\s*([km]?)"
    found = re.fullmatch(number + _PER_WINDOW, text[:100], re.IGNORECASE)
    tokens = round(float(re.sub("[,_ ]", "", found[1])) * _MULTIPLES[found[2].lower()]) if found else 0
    if not found or not tokens:
        raise _not(text, "a number of tokens above zero, in a time", "5000000/1h or 5M/1h")
    return Budget(tokens, _window_s(found[3]))


def _window_s(text: str) -> float:
    return positive_duration(f"1{text}" if text[0].isalpha() else text)


def percent(text: str) -> float:
    found = re.fullmatch(_NUMBER + r"\s*%", text)
    if not found or float(found[1]) <= 0:
        raise _not(text, "a percentage above zero", "5%")
    return float(found[1])


def size_bytes(text: str) -> float:
    found = re.fullmatch(_NUMBER + r"\s*([a-z]+)", text.lower())
    if not found or found[2] not in _BYTES or float(found[1]) <= 0:
        raise _not(text, "a size above zero", "500 B, 16 KB or 2 GB")
    return float(found[1]) * _BYTES[found[2]]


def bytes_per_s(text: str) -> float:
    try:
        if text.lower().endswith("/s"):
            return size_bytes(text[:-2].strip())
    except NervousError:
        pass
    raise _not(text, "a rate above zero", "100 B/s")


def pattern(text: str) -> str:
    try:
        matches_anything = re.search(text, "") is not None
    except (re.error, RecursionError, OverflowError) as error:
        raise NervousError(
            f"this is not a valid regular expression: {error}. Put \\ before a literal symbol."
        ) from None
    if matches_anything:
        raise NervousError("this pattern matches every process. Name something from the daemon's command line.")
    return text
