"""A daemon's deaths, read from the log of pm2 or supervisord. Only their logs tell a crash from a person's restart."""

import os
import re
import signal
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from nervous.reflex.core.reading import Exit

_MOST_BYTES = 1024 * 1024


class DeathLog(NamedTuple):
    path: str
    manager: str
    name: str  # as the log has it
    offset: int

    def read(self) -> "tuple[DeathLog, list[Exit]]":
        """The deaths that no one asked for since the last reading, and where to go on from. Raises OSError."""
        with open(self.path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            start = file.seek(max(self.offset if self.offset <= size else 0, size - _MOST_BYTES))  # 0 once rotated
            lines = file.read(size - start).splitlines(keepends=True)
        lines = [line for line in lines if line.endswith(b"\n")]
        text = b"".join(lines)
        if self.manager == "supervisord":
            return self._replace(offset=start + len(text)), list(_in_supervisords(text, self.name))
        deaths, unfinished_at = _in_pm2s(text, self.name)
        return self._replace(offset=start + unfinished_at), deaths


def of_supervisord(pid: int, name: str) -> DeathLog | None:
    """Among the files that it has open, the one in which it noted starting this program. It may keep none."""
    for descriptor in sorted(os.listdir(f"/proc/{pid}/fd"), key=int):
        path = os.path.realpath(f"/proc/{pid}/fd/{descriptor}")
        with suppress(OSError):
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_BYTES))
                    if f" INFO spawned: '{name}' with pid ".encode() in file.read():
                        return DeathLog(path, "supervisord", name, file.tell())
    return None


def of_pm2(folder: str, name: str, number: str) -> DeathLog | None:
    """pm2-runtime, and pm2 with --no-daemon, print their log and leave the file empty."""
    path = os.path.join(folder, "pm2.log")
    size = os.path.getsize(path)
    return DeathLog(path, "pm2", f"{name}:{number}", size) if size else None


def _in_supervisords(text: bytes, name: str) -> Iterator[Exit]:
    """A program that was told to end is logged as "stopped", and any other as "exited"."""
    pattern = rf" exited: {re.escape(name)} \((?:exit status (\d+)|terminated by (\w+))"
    for status, signal_name in re.findall(pattern, text.decode(errors="replace")):
        yield Exit(status=int(status)) if status else _by_signal(signal_name)


def _in_pm2s(text: bytes, name: str) -> tuple[list[Exit], int]:
    """Also where to read from next time: at a stop that has yet to take effect, or else at the end."""
    app, _, number = (re.escape(part.encode()) for part in name.rpartition(":"))
    stopping = rb"Stopping app:%b id:%b\n" % (app, number)
    exited = rb"App \[%b:%b\] exited with code \[(\d+)\] via signal \[(\w+)\]" % (app, number)
    deaths, stop_at = [], None
    for line in re.finditer(rb"%b|%b|App \[%b:%b\] starting" % (stopping, exited, app, number), text):
        if line[1] and stop_at is None:
            # It says SIGINT where there was no signal.
            by_signal = line[1] == b"0" and line[2] != b"SIGINT"
            deaths.append(_by_signal(line[2].decode()) if by_signal else Exit(status=int(line[1])))
        stop_at = line.start() if line[0].startswith(b"Stopping") else None
    return deaths, len(text) if stop_at is None else stop_at


def _by_signal(name: str) -> Exit:
    return Exit(signal=int(getattr(signal, name, 0)))
