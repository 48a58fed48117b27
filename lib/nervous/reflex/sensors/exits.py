"""The exit status of each run of a cron job. cron keeps none, so the job's line appends it to a file."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nervous.common.home import Home
from nervous.reflex.core.reading import Result, Work

_MOST_BYTES = 4096


class Exits(NamedTuple):
    """Fields of a Reading."""

    results: tuple[Result, ...] = ()


def path_of(home: Home, name: str) -> Path:
    return home.run / f"{name}.exits"


def trap(home: Home, name: str) -> str:
    """Shell code to put before the job's command. It changes neither the job's status nor its output."""
    record = f"echo $? 2>/dev/null >>{shlex.quote(str(path_of(home, name)))}"
    return f"trap {shlex.quote(record)} EXIT;"


class ExitLog:
    def __init__(self, home: Home, name: str, saved: int | None = None) -> None:
        self._path, self._offset = path_of(home, name), saved

    def save(self) -> int | None:
        return self._offset

    def read(self) -> Exits:
        """The runs that have ended since the last look. Those from before the first look are history."""
        size = 0
        with suppress(OSError):
            size = self._path.stat().st_size
        if self._offset in (None, size):
            self._offset = size
            return Exits()
        start = self._offset if self._offset is not None and self._offset < size else 0  # the file may be a new one
        text = b""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(start)
            text = file.read(_MOST_BYTES)
        text = text[: text.rfind(b"\n") + 1 or len(text)]
        self._offset = start + len(text)
        statuses = (int(word) for word in text.split() if word.isdigit() and len(word) <= 3)
        return Exits(tuple(Result(Work.RUN, f"exit status {status}" if status else "") for status in statuses))
