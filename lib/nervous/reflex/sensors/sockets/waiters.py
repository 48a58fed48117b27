"""Which of a process's sockets something is waiting on: a blocked thread, or an event loop."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from nervous.common.host import read_proc
from nervous.reflex.sensors.sockets.descriptors import descriptors

MAX_THREADS = 2000
# The system calls that wait, by what their arguments are: a descriptor, an array of `pollfd`, or an `fd_set`. Last is
# restart_syscall, as which a wait goes on after the process was stopped, with the same arguments.
_ON_ONE, _POLL, _SELECT, _RESUMED = {
    "x86_64": ({0, 1, 19, 20, 44, 45, 46, 47}, {7, 271}, {23, 270}, 219),
    "aarch64": ({63, 64, 65, 66, 206, 207, 211, 212}, {73}, {72}, 128),
}.get(os.uname().machine, (set(), set(), set(), None))
_MOST_POLLED = 4096
_EPOLL_ENTRY = re.compile(rb"^tfd: +\d+ events: +([0-9a-f]+) .* ino:([0-9a-f]+)", re.MULTILINE)
_NETWORK_WAITS = (
    b"sk_wait_data",
    b"wait_woken",
    b"do_poll",
    b"do_sys_poll",
    b"poll_schedule_timeout",
    b"sk_stream_wait",
)
_RESUMABLE_SLEEPS = (b"futex", b"nanosleep")  # with poll, the only calls that go on as restart_syscall
_READ_OR_WRITE = 0x1 | 0x4


class Waiters(NamedTuple):
    held: dict[int, int]  # a descriptor for each socket, by inode
    blocked: dict[int, int]  # the thread that waits on this socket alone, by inode
    polled: set[int]  # the inodes that an event loop watches
    sees_threads: bool  # False without ptrace permission, which cutting needs too
    in_network_wait: bool = True  # without it: whether some thread may be in recv or poll, on we know not what


def waiters(pid: int) -> Waiters:
    sockets, epolls = descriptors(pid)
    found = Waiters({inode: descriptor for descriptor, inode in sockets.items()}, {}, set(), True)
    if not sockets:
        return found
    for descriptor in epolls:
        with suppress(FileNotFoundError, ProcessLookupError), open(f"/proc/{pid}/fdinfo/{descriptor}", "rb") as info:
            entries = _EPOLL_ENTRY.findall(info.read())
            found.polled.update(int(inode, 16) for events, inode in entries if int(events, 16) & _READ_OR_WRITE)
    if not os.access(f"/proc/{pid}/task/{pid}/syscall", os.F_OK) or not _ON_ONE:
        return found._replace(sees_threads=not os.path.exists(f"/proc/{pid}"))
    try:
        for thread, waited_on in _waits(pid):
            inodes = [sockets[descriptor] for descriptor in waited_on if descriptor in sockets]
            if len(waited_on) == 1:
                found.blocked.update(dict.fromkeys(inodes, thread))
            else:
                found.polled.update(inodes)
    except PermissionError:
        places = (_wait_channel(pid, thread) for thread in thread_ids(pid))
        waiting = any(each in (b"", b"0") or any(name in each for name in _NETWORK_WAITS) for each in places)
        return found._replace(sees_threads=False, in_network_wait=waiting)
    return found


def thread_ids(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")[:MAX_THREADS]]
    except (FileNotFoundError, ProcessLookupError):
        return []


def _waits(pid: int) -> Iterator[tuple[int, list[int]]]:
    """Each thread that is in a system call which waits on descriptors, with those descriptors."""
    for thread in thread_ids(pid):
        try:
            fields = read_proc(f"{pid}/task/{thread}/syscall").split()
            if len(fields) < 4:  # running, or in no system call
                continue
            number, first, second = int(fields[0]), int(fields[1], 16), int(fields[2], 16)
            if number in _ON_ONE:
                yield thread, [first]
            elif _is_poll(pid, thread, number) and 0 < second <= _MOST_POLLED:
                entries = struct.iter_unpack("=ihh", _read_memory(pid, first, 8 * second))
                yield thread, [descriptor for descriptor, events, _ in entries if events & _READ_OR_WRITE]
            elif number in _SELECT and second and 0 < first <= _MOST_POLLED:
                bits = int.from_bytes(_read_memory(pid, second, (first + 7) // 8), "little")
                yield thread, [descriptor for descriptor in range(first) if bits >> descriptor & 1]
        except PermissionError:
            raise
        except (OSError, struct.error):  # it has left that call, or ended
            continue


def _is_poll(pid: int, thread: int, number: int) -> bool:
    if number == _RESUMED:
        place = _wait_channel(pid, thread)
        return not any(name in place for name in _RESUMABLE_SLEEPS)
    return number in _POLL


def _wait_channel(pid: int, thread: int) -> bytes:
    """The kernel function in which a thread sleeps. Yama leaves this readable."""
    try:
        return read_proc(f"{pid}/task/{thread}/wchan")
    except OSError:
        return b""


def _read_memory(pid: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)
