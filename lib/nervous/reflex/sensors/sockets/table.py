"""One cycle's sockets, each kind listed once and only if some daemon needs it."""

import time
from functools import cached_property
from operator import attrgetter

from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.sockets import netlink
from nervous.reflex.sensors.sockets.closed_sockets import ClosedSockets

_marks = attrgetter("state", "retransmits", "recv_queue", "send_queue", "bytes_acked", "bytes_received")


class SocketTable:
    def __init__(self, closed_sockets: ClosedSockets | None = None, earlier: "SocketTable | None" = None) -> None:
        self.closed_sockets = closed_sockets
        self.made_s = time.monotonic()
        self.earlier_s = earlier.made_s if earlier else None
        self._before = earlier._tcp if earlier else None
        self._tcp: dict[int, netlink.Socket] | None = None
        self._error: SensorError | None = None
        self._unix: dict[int, netlink.UnixSocket] | None = None

    def by_inode(self) -> dict[int, netlink.Socket]:
        """The TCP sockets."""
        if self._tcp is None:
            if self._error is not None:
                raise self._error
            try:
                self._tcp = netlink.dump()
            except SensorError as error:
                self._error = error
                raise
        return self._tcp

    @cached_property
    def newly_reached(self) -> set[bytes]:
        """The far ends of the connections that the earlier table did not have."""
        now = self.by_inode()
        return {now[inode].far_end for inode in now.keys() - (self._before or {}).keys()}

    @cached_property
    def news(self) -> set[bytes | int]:
        """Those far ends, and the inode of each socket of the earlier table on which anything has happened since."""
        now = self.by_inode()
        moved = (
            inode
            for inode, was in (self._before or {}).items()
            if inode not in now or _marks(now[inode]) != _marks(was)
        )
        return {*self.newly_reached, *moved}

    @cached_property
    def listeners(self) -> dict[int, netlink.Socket]:
        return netlink.dump(connected=False, listening=True)

    def unix(self) -> dict[int, netlink.UnixSocket]:
        if self._unix is None:
            self._unix = netlink.dump_unix()
        return self._unix
