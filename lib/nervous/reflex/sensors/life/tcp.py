"""Bytes that a set of processes has received since the last look, over TCP and from local servers' Unix sockets."""

from collections.abc import Collection, Iterable
from typing import Any

from nervous.reflex.config.daemon import Daemon
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.look import Look
from nervous.reflex.sensors.sockets import netlink
from nervous.reflex.sensors.sockets.closed_sockets import ClosedSockets
from nervous.reflex.sensors.sockets.descriptors import HeldSockets, foreign_namespace
from nervous.reflex.sensors.sockets.table import SocketTable
from nervous.reflex.sensors.sockets.unix import MESSAGE_BYTES, UnixReader
from nervous.reflex.sensors.sockets.waiters import waiters

# The IP and TCP headers. Ethernet's is left out: loopback has none, and taking off too much would hide a slow stream.
_HEADER_BYTES = 52
# A closed connection whose final count is unknown is taken to have brought a small reply, at most this often.
_GUESSED_REPLY_BYTES, _GUESSED_CALL_S = 500, 2.5
# The kernel reports a close only once the far end has acknowledged it, which may be some looks later.
_CLOSES_AWAITED = 64


def sensor(_: Daemon, saved: Any) -> "TcpSensor":
    return TcpSensor(saved)


class TcpSensor:
    def __init__(self, saved: Any = None) -> None:
        saved, unix = (saved["tcp"], saved["unix"]) if isinstance(saved, dict) else (saved, ())
        self._last: dict[int | str, int] | None = None if saved is None else {each[0]: each[1] for each in saved}
        self._ends: dict[int | str, bytes] = {each[0]: bytes.fromhex(each[2]) for each in saved or () if each[2:]}
        self._closing: dict[bytes, int] = {}  # by both ends, the bytes already counted
        self._held = HeldSockets()
        # The sockets that are not TCP, by inode. Only a connection to a Unix listener has a reader.
        self._others: dict[int, UnixReader | None] = {each[1]: UnixReader(*each) for each in unix}

    def save(self) -> Any:
        if self._last is None:
            return None
        tcp = [(key, total, self._ends.get(key, b"").hex()) for key, total in self._last.items()]
        return {"tcp": tcp, "unix": [(each.pid, each.inode, each.save()) for each in self._others.values() if each]}

    def reset(self) -> None:
        self._last, self._others = None, {}
        self._closing.clear()

    def glimpsed(self, connections: Iterable[bytes]) -> None:
        """Count these too when they close. The close watch saw them open, and a cycle may never see them."""
        self._closing = dict.fromkeys(connections, 0) | self._closing

    def listen_for_messages(self) -> None:
        """From now until the next look, note whether anything arrives on its Unix sockets."""
        for reader in filter(None, self._others.values()):
            reader.listen(waiters(reader.pid))

    def measure(self, look: Look) -> int | None:
        return self.read(look.members, look.sockets, look.span_s)

    def read(self, pids: Collection[int], table: SocketTable, span_s: float = 0) -> int | None:
        """Bytes, or None on the first look."""
        now, ends, others = self._totals(pids, table)
        unix_bytes = self._unix_bytes(others, table) if others or self._others else 0
        last, last_ends, self._last, self._ends = self._last, self._ends, now, ends
        if table.closed_sockets and (ends or self._closing or last_ends):
            table.closed_sockets.want()
        if last is None:
            return None
        for both in ends.values():
            self._closing.pop(both, None)  # glimpsed, and still open
        unseen = 0
        if self._closing or last_ends != ends:
            closed = {both: last[key] for key, both in last_ends.items() if key not in now}
            opened = [table.by_inode()[key] for key in now if isinstance(key, int) and key not in last]
            unseen = self._last_bytes(closed, opened, table.closed_sockets, span_s)
        # A new socket's bytes are all new. A namespace's total is from before we looked.
        seen = sum(max(0, total - last.get(key, total if isinstance(key, str) else 0)) for key, total in now.items())
        return seen + unseen + unix_bytes

    def _totals(
        self, pids: Collection[int], table: SocketTable
    ) -> tuple[dict[int | str, int], dict[int | str, bytes], dict[int, int]]:
        """The bytes read so far, by inode or foreign namespace; each socket's ends; and who holds those not TCP."""
        totals: dict[int | str, int] = {}
        ends: dict[int | str, bytes] = {}
        others: dict[int, int] = {}
        self._held.keep_only(pids)
        for pid in pids:
            inodes, namespace = self._sockets_or_namespace(pid, table)
            if namespace and namespace not in totals:
                totals[namespace] = _namespace_bytes(pid)
            for inode in inodes:
                if (found := table.by_inode().get(inode)) is None:
                    others.setdefault(inode, pid)
                elif found.bytes_received is None:
                    raise SensorError("this kernel does not count a socket's bytes (it needs Linux 4.6)")
                else:
                    totals[inode], ends[inode] = found.bytes_read, found.ends
        return totals, ends, others

    def _sockets_or_namespace(self, pid: int, table: SocketTable) -> tuple[list[int], str | None]:
        try:
            inodes = self._held.of(pid)
        except SensorError:
            if namespace := foreign_namespace(pid):  # anyone may read the counters of root's container
                return [], namespace
            raise
        maybe_foreign = self._was_foreign() or any(inode not in table.by_inode() for inode in inodes)
        namespace = foreign_namespace(pid) if maybe_foreign else None
        return ([], namespace) if namespace else (inodes, None)

    def _unix_bytes(self, holders: dict[int, int], table: SocketTable) -> int:
        known, self._others = self._others, {}
        for inode, pid in holders.items():
            if inode in known:
                self._others[inode] = known[inode]
            elif (own := table.unix().get(inode)) is None or own.name or not own.can_read:
                self._others[inode] = None
            elif own.peers:  # until it is accepted, we cannot tell
                server = table.unix().get(own.peers[0])
                self._others[inode] = UnixReader(pid, inode) if server and server.name else None
        readers = [each for each in self._others.values() if each]
        waiting = {pid: waiters(pid) for pid in {each.pid for each in readers}}
        return MESSAGE_BYTES * sum(each.messages(waiting[each.pid], or_upper_bound=False) for each in readers)

    def _last_bytes(
        self,
        closed: dict[bytes, int],
        opened: list[netlink.Socket],
        closed_sockets: ClosedSockets | None,
        span_s: float,
    ) -> int:
        """What the connections that have closed brought after our last look at them."""
        final = closed_sockets.final_bytes if closed_sockets else {}
        closing = self._closing | closed
        total = sum(max(0, final[ends] - counted) for ends, counted in closing.items() if ends in final)
        if closed_sockets and closed_sockets.complete:
            self._closing = dict([each for each in closing.items() if each[0] not in final][-_CLOSES_AWAITED:])
            return total
        # A `tick` misses the kernel's reports of closes. Counting zero would kill a daemon that makes short calls.
        self._closing = {}
        callees = {netlink.far_end(ends) for ends in closed if ends not in final}
        ages_s = [(each.last_sent_ms or 0) / 1000 for each in opened if netlink.far_end(each.ends) in callees]
        if ages_s:
            # The next call is on average half done, which tells how many there have been.
            total += int(_GUESSED_REPLY_BYTES * max(1, span_s / max(2 * min(ages_s), _GUESSED_CALL_S)))
        return total

    def _was_foreign(self) -> bool:
        return any(isinstance(key, str) for key in self._last or ())


def _namespace_bytes(pid: int) -> int:
    """Payload received on all of a namespace's interfaces, as nearly as their counters tell."""
    total = 0
    with open(f"/proc/{pid}/net/dev", "rb") as interfaces:
        for line in interfaces:
            if counters := line.partition(b":")[2].split():
                total += int(counters[0]) - _HEADER_BYTES * int(counters[1])
    return total
