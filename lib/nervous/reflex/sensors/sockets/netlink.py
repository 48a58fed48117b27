"""The kernel's TCP and Unix sockets, from sock_diag(7). It needs no privilege, and sees our own network namespace."""

import os
import socket
import struct
import sys
from collections.abc import Callable
from typing import NamedTuple

from nervous.reflex.sensors.errors import SensorError

_STATE_NAMES = "ESTABLISHED SYN-SENT SYN-RECV FIN-WAIT-1 FIN-WAIT-2 TIME-WAIT CLOSE CLOSE-WAIT LAST-ACK LISTEN CLOSING"
STATES = dict(enumerate(_STATE_NAMES.split(), start=1))
ESTABLISHED, SYN_SENT, LISTEN = 1, 2, 10
_NETLINK_SOCK_DIAG, _BY_FAMILY, _DUMP_REQUEST, _ERROR, _DONE, _INFO = 4, 20, 0x301, 2, 3, 2
_CONNECTED = 0xFFF & ~(1 << 6) & ~(1 << LISTEN)  # all states but TIME-WAIT, which has no owner, and LISTEN
_LISTENING = 1 << LISTEN
_CLOSES = 0b101  # the groups SKNLGRP_INET_TCP_DESTROY and SKNLGRP_INET6_TCP_DESTROY
_HEADER = struct.Struct("=IHHII")
# TCPDIAG_GETSOCK, the older request, lists IPv4 and IPv6 in one walk of the kernel's table, which is the main cost.
_BOTH_FAMILIES = 18
_REQUEST = struct.Struct("=IHHIIBxxB48xI4x")
_UNIX_REQUEST = struct.Struct("=IHHIIBBxxIII8x")
_UNIX_MESSAGE = struct.Struct("=xBBxI8x")  # type, state, inode
_UNIX_NAME, _UNIX_FILE, _UNIX_PEER, _UNIX_WAITING, _UNIX_SHUTDOWN = 0, 1, 2, 3, 6
_UNIX_SHOW = 0x1 | 0x2 | 0x4 | 0x8  # the name, the file, the peer, and the connections that wait to be accepted
_LENGTH_AND_KIND = struct.Struct("=IH")
# After the header: family, state, retransmissions, ports and addresses, both queues, uid, inode
_MESSAGE = struct.Struct("=16xBBxB36s16xIIII")
_ATTRIBUTE = struct.Struct("=HH")
# Of tcp_info: last_data_sent, last_data_recv, rtt, bytes_acked, bytes_received, data_segs_in, data_segs_out
_TCP_INFO = struct.Struct("=44xI4xI12xI48xQQ16xII")
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_FAMILIES = frozenset({int(socket.AF_INET), int(socket.AF_INET6)})
_MALFORMED = "the kernel's list of sockets is malformed"


class Socket(NamedTuple):
    """The fields are in the order that the kernel gives them."""

    family: int
    state: int
    retransmits: int  # in a row, of a segment, a SYN or a keep-alive probe that gets no answer
    ends: bytes  # both ports and both addresses, as the kernel gives them
    recv_queue: int
    send_queue: int
    uid: int
    inode: int
    last_sent_ms: int | None = None
    last_received_ms: int | None = None
    round_trip_us: int = 0
    bytes_acked: int = 0
    bytes_received: int | None = None
    data_segments: int = 0  # received
    data_segments_sent: int = 0

    @property
    def bytes_read(self) -> int:
        """The kernel goes on receiving for a process that has stopped reading."""
        return max(0, (self.bytes_received or 0) - self.recv_queue)

    @property
    def bytes_written(self) -> int:
        """The kernel counts the SYN too."""
        return max(0, self.bytes_acked + self.send_queue - 1)

    @property
    def far_end(self) -> bytes:
        return far_end(self.ends)

    @property
    def local(self) -> tuple[str, int]:
        return self._end(self.ends[4:20], self.ends[0:2])

    @property
    def remote(self) -> tuple[str, int]:
        return self._end(self.ends[20:36], self.ends[2:4])

    def _end(self, address: bytes, port: bytes) -> tuple[str, int]:
        host = socket.inet_ntop(self.family, address[:4] if self.family == socket.AF_INET else address)
        return host.removeprefix("::ffff:"), int.from_bytes(port)


class UnixSocket(NamedTuple):
    name: str  # of the listener, on a listener and on the connections that it has accepted
    file_inode: int  # of that name in the file system
    peers: tuple[int, ...]  # the other end; for a listener, the clients that wait to be accepted
    can_read: bool


def far_end(ends: bytes) -> bytes:
    """The remote port and address. An IPv4 address comes out the same from an IPv6 socket."""
    address = ends[20:36]
    return ends[2:4] + (address[12:] + bytes(12) if address.startswith(_IPV4_IN_IPV6) else address)


def far_end_of(address: str, port: int) -> bytes:
    packed = socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address.partition("%")[0])
    return far_end(bytes(2) + port.to_bytes(2) + bytes(16) + packed.ljust(16, b"\0"))


def dump(*, connected: bool = True, listening: bool = False) -> dict[int, Socket]:
    """The TCP sockets, by inode."""
    sockets: dict[int, Socket] = {}
    states = _CONNECTED * connected | _LISTENING * listening
    request = _REQUEST.pack(_REQUEST.size, _BOTH_FAMILIES, _DUMP_REQUEST, 0, 0, socket.AF_UNSPEC, _INFO, states)
    _ask(request, lambda reply: parse(reply, sockets))
    sockets.pop(0, None)  # those that have no owner any more
    return sockets


def dump_unix() -> dict[int, UnixSocket]:
    """The Unix sockets, by inode. Empty on a kernel that was built without unix_diag."""
    sockets: dict[int, UnixSocket] = {}
    request = (_UNIX_REQUEST.size, _BY_FAMILY, _DUMP_REQUEST, 0, 0, socket.AF_UNIX, 0, 0xFFFFFFFF, 0, _UNIX_SHOW)
    _ask(_UNIX_REQUEST.pack(*request), lambda reply: _parse_unix(reply, sockets))
    return sockets


def _ask(request: bytes, take: Callable[[bytes], bool]) -> None:
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
            kernel.settimeout(1)
            kernel.send(request)
            while not take(kernel.recv(65536)):
                pass
    except OSError as error:
        raise SensorError(f"sockets cannot be listed (sock_diag: {error.strerror or error})") from error


def _parse_unix(reply: bytes, sockets: dict[int, UnixSocket]) -> bool:
    offset = 0
    while offset + _HEADER.size + _UNIX_MESSAGE.size <= len(reply):
        length, kind, *_ = _HEADER.unpack_from(reply, offset)
        if kind != _BY_FAMILY or length < _HEADER.size + _UNIX_MESSAGE.size:
            return True
        _, _, inode = _UNIX_MESSAGE.unpack_from(reply, offset + _HEADER.size)
        at, values = offset + _HEADER.size + _UNIX_MESSAGE.size, {}
        while at < offset + length:
            size, attribute = _ATTRIBUTE.unpack_from(reply, at)
            values[attribute] = reply[at + _ATTRIBUTE.size : at + size]
            at += max(_ATTRIBUTE.size, (size + 3) & ~3)
        peers = struct.iter_unpack("=I", values.get(_UNIX_PEER, b"") + values.get(_UNIX_WAITING, b""))
        sockets[inode] = UnixSocket(
            os.fsdecode(values.get(_UNIX_NAME, b"").rstrip(b"\0")),
            int.from_bytes(values.get(_UNIX_FILE, b"")[:4], sys.byteorder),
            tuple(peer for (peer,) in peers if peer),
            not values.get(_UNIX_SHUTDOWN, b"\0")[0] & 1,
        )
        offset += (length + 3) & ~3
    return not 0 < offset == len(reply)


def subscribe_to_closes() -> socket.socket:
    """It never blocks, and gives a datagram for each TCP socket that is destroyed, which by then has no owner."""
    kernel = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, _NETLINK_SOCK_DIAG)
    try:
        kernel.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        kernel.bind((0, _CLOSES))
    except OSError:
        kernel.close()
        raise
    return kernel


def parse(reply: bytes, sockets: dict[int, Socket]) -> bool:
    """Add one datagram's sockets, and say whether it ends the dump."""
    if not reply:
        raise SensorError(_MALFORMED)
    offset, size = 0, len(reply)
    info_at: dict[int, int | None] = {}  # by a message's length: those of one length have the same attributes
    try:
        while offset < size:
            length, kind = _LENGTH_AND_KIND.unpack_from(reply, offset)
            if kind in (_DONE, _ERROR):
                _raise_if_refused(kind, reply[offset + _HEADER.size : offset + length])
                return True
            fields = _MESSAGE.unpack_from(reply, offset)
            if not _MESSAGE.size <= length <= size - offset or fields[0] not in _FAMILIES:
                raise SensorError(_MALFORMED)
            if length not in info_at:
                info_at[length] = _find_tcp_info(reply[offset : offset + length])
            at = info_at[length]
            each = Socket(*fields) if at is None else Socket._make(fields + _TCP_INFO.unpack_from(reply, offset + at))
            sockets[each.inode] = each
            offset += (length + 3) & ~3
    except struct.error:
        raise SensorError(_MALFORMED) from None
    return False


def _raise_if_refused(kind: int, body: bytes) -> None:
    code = int.from_bytes(body[:4], sys.byteorder, signed=True)
    if code < 0 or kind == _ERROR:
        raise SensorError(f"sockets cannot be listed (sock_diag: {os.strerror(abs(code) % 4096)})")


def _find_tcp_info(message: bytes) -> int | None:
    offset, end = _MESSAGE.size, len(message)
    while offset + _ATTRIBUTE.size <= end:
        length, kind = _ATTRIBUTE.unpack_from(message, offset)
        if length < _ATTRIBUTE.size or offset + length > end:
            raise SensorError(_MALFORMED)
        if kind == _INFO and length >= _ATTRIBUTE.size + _TCP_INFO.size:
            return offset + _ATTRIBUTE.size
        offset += (length + 3) & ~3
    return None
