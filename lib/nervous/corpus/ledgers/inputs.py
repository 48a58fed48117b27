"""Validate input from people and agents before it goes into a ledger."""

import getpass
import os
import re
import time
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Protocol, TypeVar

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.redact import redact_prose
from nervous.common.text import one_line
from nervous.common.times import format_time, parse_duration

TEXT_LIMIT_CHARACTERS = 20_000
NAME_LIMIT_CHARACTERS = 80
REDACTION_NOTICE = "What looked like a password or key was redacted, because a ledger cannot be erased."


class _Numbered(Protocol):
    @property
    def id(self) -> int: ...


_Record = TypeVar("_Record", bound=_Numbered)


def text(value: str, what: str, limit: int = TEXT_LIMIT_CHARACTERS) -> str:
    if len(value) > limit:
        raise NervousError(f"The {what} has {len(value):,} characters, past the limit of {limit:,}. Shorten it.")
    if re.search("[\ud800-\udfff]", value):
        raise NervousError(f"The {what} is not UTF-8 text. Convert it to UTF-8.")
    cleaned = value.replace("\r\n", "\n").removeprefix("\ufeff").strip()
    if not cleaned:
        raise NervousError(f"The {what} is empty. Write it out.")
    return cleaned


def prose(value: str, what: str) -> str:
    """Text for a ledger: checked, and with secrets redacted."""
    from nervous.reflex.config import secrets  # Not at the top: a boot writes nothing, and needs no YAML.

    secrets.learn_once(Home.find())
    return redact_prose(text(value, what))


def optional_text(value: str | None, what: str) -> str:
    return prose(value, what) if value and value.strip() else ""


def name(value: str | None, what: str) -> str:
    """A short label on one line, or nothing."""
    label = " ".join((value or "").split())
    return unicodedata.normalize("NFC", text(label, what, NAME_LIMIT_CHARACTERS)) if label else ""


def same(value: str) -> str:
    """A key under which spellings that differ in case, spacing or composition are equal."""
    return unicodedata.normalize("NFC", " ".join(value.split())).casefold()


class Agent(str):
    """The name of an author that is an agent. A ledger records that beside the name, which anyone could claim."""


def author(given: str | None = None) -> str:
    """Who is running this command. Under a daemon it is that daemon, whatever name it gives."""
    return agent() if os.environ.get("NERVOUS_DAEMON") else name(given, "author") or _user()


def agent(claimed: str | None = None, key: str | None = None) -> Agent:
    """The author of what comes over MCP: the key's name or the daemon's. A claim counts only where there is neither."""
    claimed = name(claimed, "author")
    claimed = "" if same(claimed) in ("operator", "reflex", same(_user())) else claimed
    return Agent(name(key or os.environ.get("NERVOUS_DAEMON"), "author") or claimed or "agent")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def require_person(action: str) -> None:
    if daemon := os.environ.get("NERVOUS_DAEMON"):
        raise NervousError(f"Only a person may {action}, and this runs under the daemon `{one_line(daemon, 80)}`.")


def probability(value: str | float) -> float:
    """From 0.7, 0,7 or 70%."""
    written = str(value).strip().replace(",", ".")
    try:
        number = round(float(written[:-1]) / 100, 12) if written.endswith("%") else float(written)
    except ValueError:
        number = -1
    if not 0 <= number <= 1:
        raise NervousError(f"`{one_line(str(value), 40)}` is not a probability. Write it from 0 to 1, like 0.7 or 70%.")
    return abs(number)


def due(value: str) -> str:
    """Parse a date, a time, `tomorrow` or a duration from now. Returns a day (2027-03-01) or a time in UTC."""
    written = value.strip().lower()
    if written in ("today", "tomorrow"):
        return (date.today() + timedelta(days=written == "tomorrow")).isoformat()
    try:
        moment = datetime.fromisoformat(written.upper().replace("/", "-"))
        if not 1971 <= moment.year < 9999:
            raise ValueError
        return moment.date().isoformat() if len(written) <= 10 else format_time(moment.timestamp())
    except (ValueError, OverflowError):
        pass
    try:
        return format_time(time.time() + parse_duration(written.removeprefix("in ").removeprefix("+")))
    except NervousError:
        raise NervousError(
            f"`{one_line(value, 40)}` is not a due date. Write it like 2027-03-01, 2027-03-01T09:00Z, tomorrow or 7d."
        ) from None


def find(records: Iterable[_Record], wanted_id: int, noun: str) -> _Record:
    for record in records:
        if record.id == wanted_id:
            return record
    raise NervousError(f"There is no {noun} {wanted_id}. `nervous {noun} list` shows their ids.")
