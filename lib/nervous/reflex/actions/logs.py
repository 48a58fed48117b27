"""The log files that hold the output of the daemons that we start."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from nervous.common.files import write_atomically
from nervous.common.home import Home

LIMIT_BYTES = 10 * 1024 * 1024


def log_path(home: Home, name: str) -> Path:
    return home.logs / f"{name}.log"


def open_log(home: Home, name: str) -> IO[bytes]:
    """The daemon's log, open for appending; or /dev/null, since a daemon with no log is better than no daemon."""
    with suppress(OSError):
        home.logs.mkdir(mode=0o700, exist_ok=True)
        rotate(home, [name])
        return log_path(home, name).open("ab")
    return open(os.devnull, "wb")


def rotate(home: Home, names: Iterable[str]) -> None:
    """Move the last LIMIT_BYTES of each log that has outgrown them to NAME.log.1, and empty the log.

    It costs one `stat` a daemon when there is nothing to do, and never raises OSError.
    """
    folder = str(home.logs)
    for name in names:
        with suppress(OSError):
            if os.stat(f"{folder}/{name}.log").st_size > LIMIT_BYTES:
                _copy_and_truncate(log_path(home, name))


def _copy_and_truncate(path: Path) -> None:
    """A running daemon holds the file open, so renaming it would not stop it growing."""
    with path.open("r+b", buffering=0) as log:
        log.seek(-LIMIT_BYTES, os.SEEK_END)
        tail = log.read(LIMIT_BYTES)
        # Read last, to leave only an instant in which a line can be written and lost.
        tail += log.read(LIMIT_BYTES)
        log.truncate(0)
        try:
            write_atomically(Path(f"{path}.1"), tail[-LIMIT_BYTES:], durable=False)
        except OSError:
            with path.open("ab") as emptied:  # the space that it has just given up should still be free
                emptied.write(tail[-LIMIT_BYTES // 2 :])
