"""A daemon's connections to anything but its model: its channels, and requests that it waits on elsewhere."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.endpoints import Endpoint
from nervous.reflex.core.reading import ChannelReading, Last, Unanswered, Waiter
from nervous.reflex.sensors.calls.connection import last_bytes
from nervous.reflex.sensors.calls.targets import Targets
from nervous.reflex.sensors.sockets.closed_sockets import ClosedSockets
from nervous.reflex.sensors.sockets.netlink import ESTABLISHED, Socket

# One or two are ordinary packet loss.
_RETRANSMITS = 3
# A crawler has hundreds of connections, and its oldest are the ones that may be channels.
_MOST_ADDRESSES = 16


class Channels:
    """Those named in the entry, and with `channels: auto` every other address. The core learns which have a rhythm."""

    def __init__(self, daemon: Daemon, saved: Any = None) -> None:
        self._given = tuple(map(str, daemon.channels))
        self._auto = daemon.channels_auto
        # By inode: the channel's name, both ends, and the bytes read so far.
        self._followed = {inode: (name, bytes.fromhex(ends), read) for inode, name, ends, read in saved or ()}
        self.reconnects = False
        self.far_ends: set[bytes] = set()  # of those that are followed

    def __bool__(self) -> bool:
        return bool(self._given or self._followed)

    def save(self) -> Any:
        return [(inode, name, ends.hex(), read) for inode, (name, ends, read) in self._followed.items()]

    def follow(self, held: Iterable[Socket], made: Iterable[Socket], given: Mapping[bytes, str]) -> None:
        """`held` is all of the daemon's connections, and `made` those that it opened, but for the model's."""
        found = [(each, given[each.far_end]) for each in held if each.far_end in given]
        found += [(each, _address(each)) for each in made if self._auto and each.far_end not in given]
        names = {name for name, _, _ in self._followed.values()}
        for each, name in sorted(found, key=lambda pair: pair[0].inode):
            room = name in names or name in self._given or len(names) < _MOST_ADDRESSES
            if room and each.state == ESTABLISHED:
                names.add(name)
                self._followed.setdefault(each.inode, (name, each.ends, 0))
        self.far_ends = {each.far_end for each, name in found if name in names}

    @property
    def inodes(self) -> Collection[int]:
        return self._followed.keys()

    def has_lost_one(self, listed: Mapping[int, Socket]) -> bool:
        return any(inode not in listed or listed[inode].state != ESTABLISHED for inode in self._followed)

    def read(self, listed: Mapping[int, Socket], closed: ClosedSockets | None) -> tuple[ChannelReading, ...]:
        found = {name: ChannelReading(name, connected=False) for name in self._given}
        for inode, (name, ends, before) in list(self._followed.items()):
            socket = listed.get(inode)
            # A poll's reply and its close often fall between two looks. The kernel counts the FIN as a byte.
            read = socket.bytes_read if socket else (closed.final_bytes.get(ends, 0) if closed else 0) - 1
            heard = max(0, read - before)
            live = socket if socket and socket.state == ESTABLISHED else None
            if live:
                self._followed[inode] = name, ends, before + heard
            else:
                del self._followed[inode]
                self.reconnects = True
            if live or heard:
                found[name] = self._joined(found.get(name), name, live, heard)
        if self.reconnects and closed:
            closed.want()
        return tuple(found.values())

    def _joined(self, other: ChannelReading | None, name: str, live: Socket | None, heard: int) -> ChannelReading:
        """With the channel's other connections. It is retransmitting only if all of them are."""
        other = other or ChannelReading(name, connected=False, given=False)
        other = other._replace(heard_bytes=other.heard_bytes + heard)
        if live is None:
            return other
        # A peer that takes no more bytes is probed too, and answers each probe: only a dead one lets the count grow.
        retransmitting = live.retransmits >= _RETRANSMITS and (other.retransmitting or not other.connected)
        return other._replace(connected=True, retransmitting=retransmitting)


def unanswered(made: Iterable[Socket], targets: Targets, waiter: Callable[[int], Waiter]) -> dict[int, Unanswered]:
    """By inode, the requests that it waits on at addresses that we were never given."""
    found: dict[int, Unanswered] = {}
    for each in made:
        if each.state != ESTABLISHED or not each.bytes_written or each.far_end in targets.channels:
            continue
        # TLS session tickets follow a new connection's request so closely that they are no sign of a reply.
        asked = not each.bytes_received or last_bytes(each, is_new=True) is not Last.RECEIVED
        if asked and len(found) < _MOST_ADDRESSES and waiter(each.inode) is not Waiter.NONE:
            found[each.inode] = Unanswered(_address(each), _mark(each), each.remote[1] in targets.ports)
    return found


def still_unanswered(before: Mapping[int, Unanswered], listed: Mapping[int, Socket]) -> dict[int, Unanswered]:
    return {inode: each for inode, each in before.items() if inode in listed and _mark(listed[inode]) == each.id}


def made_by_it(held: Iterable[Socket], listeners: Collection[Socket]) -> list[Socket]:
    """Without the connections that it has accepted."""
    served = {each.local[1] for each in listeners}
    return [each for each in held if each.local[1] not in served]


def _address(socket: Socket) -> str:
    return str(Endpoint(*socket.remote))


def _mark(socket: Socket) -> str:
    return f"{socket.inode}:{socket.bytes_written + (socket.bytes_received or 0)}"
