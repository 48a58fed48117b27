"""This machine: its boot, its clock ticks, and single processes as /proc shows them."""

import functools
import os
import re
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from nervous.common.errors import NervousError

TICKS_PER_S = os.sysconf("SC_CLK_TCK")
_SIGCHLD_BIT = 1 << 16
_PF_FORKNOEXEC = 0x40


class Stat(NamedTuple):
    pid: int
    start_ticks: int
    name: str
    state: str
    parent: int
    session: int
    has_terminal: bool
    own_ticks: int
    reaped_ticks: int  # the CPU of children that it has waited for
    threads: int
    ignores_children: bool  # so their CPU is never added to reaped_ticks
    group: int
    forked: bool  # and has not run exec since

    @property
    def ended(self) -> bool:
        """A zombie. One whose main thread has exited while others run on is not."""
        return self.state in "ZX" and self.threads <= 1


def require_linux() -> None:
    if sys.platform != "linux":
        raise NervousError(
            f"The reflex reads /proc and needs Linux, and this is {sys.platform}. The pod, corpus and site work here."
        )


@functools.cache
def boot_id() -> str:
    try:
        return read_proc("sys/kernel/random/boot_id").decode().strip()
    except FileNotFoundError:
        return "unknown"


def read_proc(path: str, limit_bytes: int = 4096) -> bytes:
    descriptor = os.open(f"/proc/{path}", os.O_RDONLY)
    try:
        return os.read(descriptor, limit_bytes)
    finally:
        os.close(descriptor)


def parse_stat(raw: bytes) -> Stat:
    head, _, tail = raw.rpartition(b") ")
    pid, _, name = head.partition(b" (")
    field = tail.split(None, 31)
    return Stat(
        int(pid),
        int(field[19]),
        name.decode(errors="replace"),
        field[0].decode(),
        int(field[1]),
        int(field[3]),
        field[4] != b"0",
        int(field[11]) + int(field[12]),
        int(field[13]) + int(field[14]),
        int(field[17]),
        bool(int(field[30]) & _SIGCHLD_BIT),
        int(field[2]),
        bool(int(field[6]) & _PF_FORKNOEXEC),
    )


def read_stat(pid: int) -> Stat | None:
    """None when there is no such process. Any other trouble is an OSError, since it does not mean "gone"."""
    try:
        raw = read_proc(f"{pid}/stat")
    except (FileNotFoundError, ProcessLookupError):
        return None
    return parse_stat(raw) if raw else None


def is_running(pid: int, start_ticks: int) -> bool:
    stat = read_stat(pid)
    return stat is not None and stat.start_ticks == start_ticks and not stat.ended


def _read_list(pid: int, file: str) -> bytes:
    try:
        return read_proc(f"{pid}/{file}", 128 * 1024 if file == "cmdline" else 1024 * 1024).rstrip(b"\0")
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return b""


def read_words(pid: int, file: str) -> list[str]:
    """A process's `cmdline` or `environ` as printable text; empty if it has gone or we may not read it."""
    raw = _read_list(pid, file)
    return raw.decode(errors="replace").split("\0") if raw else []


def environment_of(pid: int) -> dict[str, str]:
    """The environment that a process started with, byte for byte; empty if it has gone or we may not read it."""
    return dict(entry.partition("=")[::2] for entry in os.fsdecode(_read_list(pid, "environ")).split("\0") if entry)


def cwd_of(pid: int) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/cwd")
    except OSError:
        return None


def hides_processes(visible: Iterable[int]) -> bool:
    """Whether /proc's `hidepid` option keeps other users' processes from us. Root and one group are exempt."""
    if os.geteuid() == 0:
        return False
    with open("/proc/self/mounts", errors="replace") as mounts:
        options = [line.split()[3] for line in mounts if line.split()[1:3] == ["/proc", "proc"]]
    if not options or not re.search(r"hidepid=(?!0|off)", options[-1]):
        return False
    for pid in visible:
        with suppress(OSError):
            if os.stat(f"/proc/{pid}").st_uid != os.geteuid():
                return False
    return True


def ancestors(pid: int) -> list[Stat]:
    """The process, then its parent, and so on."""
    line: list[Stat] = []
    while pid and len(line) < 1000 and (stat := read_stat(pid)):
        line.append(stat)
        pid = stat.parent
    return line


def age_s(start_ticks: int) -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME) - start_ticks / TICKS_PER_S


def started_at(start_ticks: int) -> float:
    return time.time() - age_s(start_ticks)
