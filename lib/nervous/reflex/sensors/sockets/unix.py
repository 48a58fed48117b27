"""Traffic on a Unix socket. The kernel counts no bytes for one, so we count how often its reader is woken."""

import select
from contextlib import suppress
from typing import Any

from nervous.common.host import read_proc
from nervous.common.waits import thread_ids
from nervous.reflex.sensors.sockets.waiters import Waiters

# Each message is taken to be a small token. So pings cannot be told from tokens, and both are life.
MESSAGE_BYTES = 120


class UnixReader:
    """One connection, and the process that reads it."""

    def __init__(self, pid: int, inode: int, saved: Any = None) -> None:
        self.pid, self.inode = pid, inode
        self._wakeups: dict[int, int] = dict(saved or ())  # by thread
        self._arrivals: select.epoll | None = None

    def save(self) -> Any:
        return list(self._wakeups.items())

    def messages(self, waiters: Waiters, *, or_upper_bound: bool) -> int:
        """How many have arrived since the last look.

        A thread that is blocked on the socket wakes once a message. An event loop wakes for timers too, so its count
        is used only when something is known to have arrived; or, with `or_upper_bound`, when that cannot be known.
        """
        arrived = self._arrived(waiters)
        blocked = self._blocked_threads(waiters)
        threads = blocked or (thread_ids(self.pid) if self.inode in waiters.polled else list(self._wakeups))
        before, self._wakeups = self._wakeups, {each: _wakeups(self.pid, each) for each in threads}
        count = sum(max(0, now - before.get(thread, now)) for thread, now in self._wakeups.items())
        if arrived is not None:
            return count if arrived else 0
        return count if blocked or or_upper_bound or not waiters.sees_threads else 0

    def _blocked_threads(self, waiters: Waiters) -> list[int]:
        if waiters.sees_threads:
            return [waiters.blocked[self.inode]] if self.inode in waiters.blocked else []
        return [each for each in thread_ids(self.pid) if _read(f"{self.pid}/task/{each}/wchan").startswith(b"unix_str")]

    def _arrived(self, waiters: Waiters) -> bool | None:
        """Whether anything has moved on the socket since the last look. None if we cannot tell."""
        if self._arrivals is not None:
            return bool(self._arrivals.poll(0))
        self.listen(waiters)
        return None

    def listen(self, waiters: Waiters) -> None:
        """An edge-triggered epoll is told of each arrival, and keeps that even after the daemon has read the bytes, as
        long as the socket is writable. It does not hold the socket open.
        """
        if waiters.sees_threads and self.inode in waiters.held:
            from nervous.reflex.sensors.sockets.borrow import borrow

            with suppress(OSError), borrow(self.pid, waiters.held[self.inode], self.inode) as socket:
                arrivals = select.epoll()
                arrivals.register(socket, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
                arrivals.poll(0)
                self._arrivals = arrivals


def _wakeups(pid: int, thread: int) -> int:
    words = _read(f"{pid}/task/{thread}/status").partition(b"\nvoluntary_ctxt_switches:")[2].split()
    return int(words[0]) if words else 0


def _read(path: str) -> bytes:
    try:
        return read_proc(path, 16384)
    except OSError:
        return b""
