"""The log files that hold the output of the daemons that we start."""

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from nervous.common import kernel
from nervous.common.home import Home

LIMIT_BYTES = 10 * 1024 * 1024
_MOST_MOVED_BYTES = 25 * LIMIT_BYTES  # a log can grow far past the limit between two ticks
_TAIL_BYTES = 8192


def log_path(home: Home, name: str) -> Path:
    return home.logs / f"{name}.log"


def open_log(home: Home, name: str) -> IO[bytes]:
    """The daemon's log, open for appending; or /dev/null, since a daemon with no log is better than no daemon."""
    with suppress(OSError):
        home.logs.mkdir(mode=0o700, exist_ok=True)
        rotate(home, [name])
        return log_path(home, name).open("ab")
    return open(os.devnull, "wb")


def tail(path: Path, since: int = 0) -> bytes:
    """The last few kilobytes of a log, from no earlier than `since`. Empty if it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(since, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        return file.read(_TAIL_BYTES).lstrip(b"\0")
    return b""


def first_byte(log: int) -> int:
    """Where an open log's text begins. That is not at 0 on a file system where rotation leaves a hole."""
    try:
        return os.lseek(log, 0, os.SEEK_DATA)
    except OSError:  # it is all hole
        return os.fstat(log).st_size


def rotate(home: Home, names: Iterable[str]) -> None:
    """Move the text of each log that has outgrown LIMIT_BYTES to NAME.log.1.

    It costs one `stat` a daemon when there is nothing to do, and never raises OSError.
    """
    folder = str(home.logs)
    for name in names:
        with suppress(OSError):
            if os.stat(f"{folder}/{name}.log").st_size > LIMIT_BYTES:
                _move_text(log_path(home, name))


def _move_text(path: Path) -> None:
    """A running daemon holds the file open, so renaming it would not stop it growing, and emptying it would lose
    whatever came after the copy. So the kernel is asked to take away just the blocks that were copied.
    """
    with path.open("r+b", buffering=0) as log:
        fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        start, stat = first_byte(log.fileno()), os.fstat(log.fileno())
        if stat.st_size - start <= LIMIT_BYTES:
            return
        end = _end_of_a_line(log.fileno(), stat.st_size, min(stat.st_blksize, LIMIT_BYTES // 8))
        try:
            _copy(log.fileno(), max(start, end - _MOST_MOVED_BYTES), end, Path(f"{path}.1"))
        except OSError:  # the disk is full: keep the newer half where it is, and make room with the rest
            end -= LIMIT_BYTES // 2
        if not kernel.drop_start(log.fileno(), end):
            with open(f"{path}.1", "ab") as older:  # here, a line that is written at this instant is lost
                log.seek(end)
                rest = log.read()
                log.truncate(0)
                older.write(rest)


def _end_of_a_line(log: int, size: int, block: int) -> int:
    """A late place at which both a block and a line end, or else the last block's end."""
    last = (size - 1) // block * block
    ends = range(last, last - LIMIT_BYTES // 16, -block)
    return next((end for end in ends if os.pread(log, 1, end - 1) == b"\n"), last)


def _copy(log: int, start: int, end: int, older: Path) -> None:
    draft = older.with_name(f".{older.name}.tmp")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            while start < end and (sent := os.sendfile(file.fileno(), log, start, end - start)):
                start += sent
        draft.replace(older)
    finally:
        draft.unlink(missing_ok=True)
