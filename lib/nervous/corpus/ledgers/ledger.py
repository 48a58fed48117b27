"""Read and append to a ledger. An append writes, syncs, and then moves the head.

Readers take no lock. Bytes before a head never change, so reading the seal, the head and the file in that order
always gives a consistent view, and a stopped writer cannot hold up a boot.
"""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import locked, write_atomically
from nervous.common.home import Home
from nervous.common.times import format_time
from nervous.corpus import layout
from nervous.corpus.layout import LEDGER_LIMIT_BYTES
from nervous.corpus.ledgers import chain, heads, inputs, manifest
from nervous.corpus.ledgers.chain import Entry, Fields
from nervous.corpus.ledgers.heads import Head
from nervous.corpus.ledgers.manifest import Manifest, SealedLedger
from nervous.corpus.problems import RESTORE_LEDGER, damage, read_required

LOCK_WAIT_S = 60
_TAIL_LINES = 16


@dataclass(frozen=True)
class Ledger:
    head: Head
    entries: list[Entry]
    # Bytes past the head, left by an append that crashed before it returned.
    tail: bytes


def read(home: Home, name: str, seal: Manifest | None) -> Ledger:
    """A ledger that agrees with its chain, its head and the seal."""
    path = layout.ledger_path(home, name)
    head = heads.read(home, name)
    raw = read_required(path, LEDGER_LIMIT_BYTES, RESTORE_LEDGER)
    entries = _verify(path, raw, head, seal.ledgers[name] if seal else None, signed=bool(seal and seal.signature))
    tail = raw[head.size_bytes :]
    if tail and heads.read(home, name) == head:  # Otherwise the tail is only what writers have added since.
        _refuse_foreign_tail(path, tail, head)
    return Ledger(head, entries, tail)


def head_of(content: bytes, entries: Sequence[Entry]) -> Head:
    if not entries:
        return Head()
    return Head(len(entries), len(content), entries[-1].id, entries[-1].fields["hash"], sha256(content).hexdigest())


def _verify(path: Path, raw: bytes, head: Head, sealed: SealedLedger | None, *, signed: bool) -> list[Entry]:
    lines = raw.split(b"\n", min(head.entries, len(raw)))[:-1]
    entries = chain.walk(lines, path, sealed.head.entries if sealed and signed else None)
    as_sealed = not sealed or _begins_with(raw, sealed.head)
    if sealed and not as_sealed:
        for entry, mark in zip(entries, sealed.mark_list(), strict=False):
            if not entry.fields["hash"].startswith(mark):
                what = f"line {entry.line} is not the one that was sealed: the ledger was rewritten or replaced"
                raise damage(path, entry.line, what)
    expected = max(head.entries, sealed.head.entries if sealed else 0)
    if len(entries) < expected:
        line = len(entries) + 1
        raise damage(path, line, f"the ledger was cut short at line {line}: {expected} entries are on record")
    last_hash, last_id = (entries[-1].fields["hash"], entries[-1].id) if entries else (chain.GENESIS, 0)
    ends_at_head = last_hash == head.hash and last_id <= head.last_id
    ends_at_head &= sum(map(len, lines)) + len(lines) == head.size_bytes and _begins_with(raw, head)
    if not (ends_at_head and as_sealed):
        line = min((sealed.head.entries if sealed else 0) + 1, max(len(entries), 1))
        what = f"the ledger was rewritten or replaced, at line {line} or later: it does not end at its recorded head"
        raise damage(path, line, what)
    return entries


def _begins_with(raw: bytes, head: Head) -> bool:
    return len(raw) >= head.size_bytes and sha256(memoryview(raw)[: head.size_bytes]).hexdigest() == head.sha256


def _refuse_foreign_tail(path: Path, tail: bytes, head: Head) -> None:
    """A crash leaves at most one entry, or part of one, past the head. Anything else there is damage."""
    if head.batch_open:
        return
    lines = tail.split(b"\n", _TAIL_LINES)[:_TAIL_LINES]
    if len(chain.intact(lines, path)) > 1:
        line = head.entries + 1
        what = f"entries from line {line} on were not appended in this home, or its recorded head is out of date"
        raise damage(path, line, what, "Run `nervous corpus repair` to take them in, or remove them.")
    for number, whole in enumerate(lines[: tail.count(b"\n")], head.entries + 1):
        if chain.is_object(whole) and [entry.get("prev") for entry in chain.intact([whole], path)] != [head.hash]:
            what = f"line {number} was added by hand: no command or crash leaves such a line"
            raise damage(path, number, what, "Remove the line, or run `nervous corpus repair`.")


def set_aside_path(home: Home, name: str) -> Path:
    """A new path in set-aside/, for a file that is being removed from the corpus."""
    folder = layout.set_aside_folder(home)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / f"{name[:60]}.{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.{os.urandom(4).hex()}"


def set_aside(home: Home, name: str, content: bytes) -> Path:
    path = set_aside_path(home, name)
    write_atomically(path, content)
    return path


class Writer:
    """Appends to a ledger that it has verified. Get one from `writing`, which holds the lock."""

    def __init__(self, home: Home, name: str) -> None:
        self._home, self._name, self._path = home, name, layout.ledger_path(home, name)
        self._seal = manifest.read(home)
        self._head = head = heads.read(home, name)
        content = read_required(self._path, LEDGER_LIMIT_BYTES, RESTORE_LEDGER)
        raw = memoryview(content)
        self._verified = raw[: head.size_bytes]
        sealed = self._seal.ledgers[name].head
        self._digest = sha256(raw[: sealed.size_bytes])
        whole = self._digest.hexdigest() == sealed.sha256
        self._digest.update(raw[sealed.size_bytes : head.size_bytes])
        if not (whole and self._digest.hexdigest() == head.sha256 and self._ends_at_head(content)):
            self.entries()  # The full check is slower, but its error names the line.
            raise damage(self._path, 1, "the ledger changed while it was being read")
        self._tail = bytes(raw[head.size_bytes :])
        _refuse_foreign_tail(self._path, self._tail, head)

    def _ends_at_head(self, content: bytes) -> bool:
        head = self._head
        if head.size_bytes > len(content) or content.count(b"\n", 0, head.size_bytes) != head.entries:
            return False
        if not head.entries:
            return head.size_bytes == 0 and head.hash == chain.GENESIS
        end = head.size_bytes - 1
        last = chain.decode(content[content.rfind(b"\n", 0, end) + 1 : end], self._path, head.entries)
        return bool(last["hash"] == head.hash and last["id"] <= head.last_id)

    def entries(self) -> list[Entry]:
        return read(self._home, self._name, self._seal).entries

    def lines(self) -> list[str]:
        """The lines as they were when the lock was taken. Searching them is much quicker than parsing `entries`."""
        return str(self._verified, "utf-8").split("\n")[:-1]

    def parse(self, lines: Sequence[str], indexes: Iterable[int]) -> list[Entry]:
        """Some of `lines` as entries, in the ledger's order."""
        sealed = self._seal.ledgers[self._name].head.entries if self._seal.signature else len(lines)
        decoded = ((index, chain.decode(lines[index].encode(), self._path, index + 1)) for index in sorted(indexes))
        return [Entry(self._path, index + 1, fields["id"], index >= sealed, fields) for index, fields in decoded]

    @property
    def is_signed(self) -> bool:
        return bool(self._seal.signature)

    def append(self, kind: str, author: str, fields: Fields) -> int:
        """Append and sync one entry, and return its id."""
        return self.append_all(kind, author, [fields])[0]

    def append_all(self, kind: str, author: str, batch: Sequence[Fields]) -> range:
        """Append the entries atomically: after a crash, all of them are there or none."""
        head, now = self._head, format_time(time.time())
        ids = range(head.last_id + 1, head.last_id + 1 + len(batch))
        if not batch:
            return ids
        lines, last_hash = [], head.hash
        for entry_id, fields in zip(ids, batch, strict=True):
            given = {name: value for name, value in fields.items() if value not in (None, "")}
            common = {"format": layout.FORMAT, "id": entry_id, "time": now, "author": author, "kind": kind}
            common |= {"by_agent": True} if isinstance(author, inputs.Agent) else {}
            line, last_hash = chain.encode(common | given, last_hash)
            lines.append(line)
        added = b"".join(lines)
        if head.size_bytes + len(added) > LEDGER_LIMIT_BYTES:
            raise NervousError(f"{self._path} would pass the limit of {LEDGER_LIMIT_BYTES:,} bytes. Nothing was added.")
        if self._tail:
            set_aside(self._home, f"{self._path.name}.tail", self._tail)
        if len(batch) > 1:
            heads.write(self._home, self._name, replace(head, batch_open=True))
        with open(self._path, "r+b") as file:
            file.truncate(head.size_bytes)
            file.seek(head.size_bytes)
            file.write(added)
            file.flush()
            os.fsync(file.fileno())
        self._digest.update(added)
        size_bytes = head.size_bytes + len(added)
        self._head = Head(head.entries + len(batch), size_bytes, ids[-1], last_hash, self._digest.hexdigest())
        self._tail = b""
        heads.write(self._home, self._name, self._head)
        return ids


@contextmanager
def writing(home: Home, name: str, wait_s: float = LOCK_WAIT_S) -> Iterator[Writer]:
    with _locked(home, name, wait_s):
        for abandoned in layout.seal_folder(home).glob(f".{name}.head.*.tmp"):
            abandoned.unlink(missing_ok=True)
        yield Writer(home, name)


@contextmanager
def held_still(home: Home) -> Iterator[None]:
    """Lock every ledger, so that the ledgers and their seal can be copied or rewritten together."""
    with ExitStack() as locks:
        for name in ("seal", *layout.LEDGERS):
            locks.enter_context(_locked(home, name, LOCK_WAIT_S))
        yield


@contextmanager
def _locked(home: Home, name: str, wait_s: float) -> Iterator[None]:
    """Take the lock with a timeout, so that a suspended writer cannot block every other one for ever."""
    path, deadline = layout.lock_path(home, name), time.monotonic() + wait_s
    with ExitStack() as lock:
        while True:
            try:
                lock.enter_context(locked(path, wait=False))
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise NervousError(
                        f"Another process has held {path} for {wait_s:g} seconds, so nothing was written."
                        " Find it with `lslocks`, then resume or end it."
                    ) from None
                time.sleep(0.002)
        yield
