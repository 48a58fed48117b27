"""One connection to the model, followed from look to look."""

from dataclasses import dataclass
from typing import NamedTuple

from nervous.reflex.core.calls import REQUEST_BYTES
from nervous.reflex.core.reading import CallReading, Last, Waiter
from nervous.reflex.sensors.calls.targets import Peer
from nervous.reflex.sensors.sockets.netlink import Socket

# What is needed, beyond two round trips, to say that bytes came clearly after others.
_ORDER_MARGIN_MS = 100
# A waiter is looked for at these counts of quiet looks. After them, the sensor's surveys do it.
_CHECKED_LOOKS = (1, 2, 4)


class Traffic(NamedTuple):
    sent_bytes: int = 0
    received_bytes: int = 0
    segments: int = 0
    last: Last = Last.EITHER
    acked_bytes: int = 0


_NO_TRAFFIC = Traffic()


@dataclass(slots=True)
class Connection:
    inode: int
    peer: Peer
    written: int = 0  # the totals at the last look
    read: int = 0
    acked: int = 1  # the kernel counts the SYN
    segments: int = 0
    waiter: Waiter = Waiter.NONE
    quiet_looks: int = 0
    doubted: bool = False  # its waiter was missing at the last check, with no traffic to explain that
    is_new: bool = True  # its TLS handshake may still be arriving
    owed_a_reply: bool = False

    def traffic(self, socket: Socket) -> Traffic | None:
        """What has moved since the last look, if anything has."""
        if socket.bytes_received == self.read and socket.bytes_acked == self.acked and not socket.send_queue:
            return None
        sent, read = max(0, socket.bytes_written - self.written), max(0, socket.bytes_read - self.read)
        acked = max(0, socket.bytes_acked - self.acked)
        if not (sent or read or acked):
            return None
        # A segment that has just arrived is counted with its bytes, once they have been read.
        segments = max(1, socket.data_segments - bool(socket.recv_queue) - self.segments) if read else 0
        self.is_new = self.is_new and not (sent and self.read and self.quiet_looks)
        last = last_bytes(socket, is_new=self.is_new) if read and (sent or self.is_new) else Last.EITHER
        self.is_new = self.is_new and last is not Last.RECEIVED
        if last is Last.HANDSHAKE and socket.data_segments_sent == 1:  # a TLS client would have sent twice
            last = Last.RECEIVED
        self.written += sent
        self.read += read
        self.acked += acked
        self.segments += segments
        return Traffic(sent, read, segments, last, acked)

    def brings_a_reply(self, traffic: Traffic) -> bool:
        """True once for each request, when its reply begins."""
        asked = traffic.sent_bytes >= REQUEST_BYTES
        came = traffic.last is Last.RECEIVED or (traffic.last is Last.EITHER and traffic.received_bytes > 0)
        replied = came and (asked or self.owed_a_reply)
        self.owed_a_reply = (asked or self.owed_a_reply) and not came
        return replied and not self.peer.shared

    @property
    def is_settled(self) -> bool:
        return self.quiet_looks >= _CHECKED_LOOKS[-1] and not self.doubted

    def is_due_for_a_check(self, traffic: Traffic | None) -> bool:
        """Reading a process's threads is costly. A stream needs no check, and a quiet connection needs ever fewer."""
        if traffic is not None:
            self.quiet_looks = 0
            return bool(traffic.sent_bytes) or self.waiter is Waiter.NONE
        self.quiet_looks += 1
        return self.doubted or self.quiet_looks in _CHECKED_LOOKS

    def set_waiter(self, waiter: Waiter) -> None:
        """A thread may be caught between two waits, so a long wait is over only when two checks in a row say so."""
        missing = waiter is Waiter.NONE and self.waiter is not Waiter.NONE
        self.doubted = missing and self.quiet_looks > 1 and not self.doubted
        if not self.doubted:
            self.waiter = waiter

    def reading(self, traffic: Traffic | None) -> CallReading | None:
        if traffic is None and self.waiter is Waiter.NONE:
            return None
        sent, received, segments, last, acked = traffic or _NO_TRAFFIC
        name, local, shared = self.peer
        return CallReading(self.inode, name, self.waiter, sent, received, segments, last, local, acked, shared)


def last_bytes(socket: Socket, *, is_new: bool) -> Last:
    received_later_ms = (socket.last_sent_ms or 0) - (socket.last_received_ms or 0)
    if received_later_ms > 0 and not is_new:
        return Last.RECEIVED
    if abs(received_later_ms) <= _ORDER_MARGIN_MS + 2 * socket.round_trip_us / 1000:
        return Last.HANDSHAKE if is_new else Last.EITHER
    return Last.RECEIVED if received_later_ms > 0 else Last.SENT
