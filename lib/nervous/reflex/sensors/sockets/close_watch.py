"""Watch a daemon closely when it nears its deadline, to see the connections that open and close between two cycles."""

import threading
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from nervous.common import threads
from nervous.common.host import read_proc
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.sockets import netlink
from nervous.reflex.sensors.sockets.descriptors import HeldSockets

EVERY_S = 0.008
# With many daemons near their deadlines, the watch slows down so as to keep to this share of a core.
_CPU_SHARE = 0.1
_MOST_KEPT = 256


class _Sample(NamedTuple):
    sockets: list[int]
    children: list[int]


class CloseWatch:
    def __init__(self, every_s: float = EVERY_S) -> None:
        self.every_s = every_s
        self._trees: Mapping[str, Collection[int]] = {}
        self._seen: dict[str, set[bytes]] = {}
        self._known: dict[int, _Sample] = {}  # by pid
        self._held = HeldSockets()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def watch(self, trees: Mapping[str, Collection[int]]) -> None:
        """Watch these daemons' processes, and no others, until the next call."""
        self._trees = trees
        if trees and not threads.is_running(self._thread):
            self._thread = threads.start(self._run)

    def take(self) -> dict[str, set[bytes]]:
        """By daemon, both ends of each connection that has opened since the last call."""
        with self._lock:
            seen, self._seen = self._seen, {}
        return seen

    def _run(self) -> None:
        self._known = {}
        while trees := self._trees:
            began_s = time.thread_time()
            with suppress(OSError, SensorError):  # the cycle's own look meets the same trouble, and reports it
                self._sample(trees)
            time.sleep(max(self.every_s, (time.thread_time() - began_s) / _CPU_SHARE))

    def _sample(self, trees: Mapping[str, Collection[int]]) -> None:
        known, self._known, opened = self._known, {}, {}
        for name, members in trees.items():
            for pid in (pids := list(members)):
                now = before = known.get(pid)
                try:
                    sockets = self._held.of(pid)
                except SensorError:
                    continue
                if now is None or now.sockets is not sockets:
                    now = _Sample(sockets, _children(pid))
                    if before is not None or pid not in members:
                        opened.update(dict.fromkeys(set(sockets).difference(before.sockets if before else ()), name))
                self._known[pid] = now
                pids += [each for each in now.children if each not in pids]
        self._held.keep_only(self._known)
        if opened:
            listed = netlink.dump()
            with self._lock:
                for inode, name in opened.items():
                    if inode in listed and len(seen := self._seen.setdefault(name, set())) < _MOST_KEPT:
                        seen.add(listed[inode].ends)


def _children(pid: int) -> list[int]:
    """A child, such as a `curl`, may come and go before any cycle sees it."""
    try:
        return [int(word) for word in read_proc(f"{pid}/task/{pid}/children").split()]
    except OSError:
        return []
