"""Write each cycle to the store. When that fails, send the pages directly and keep the entries for later."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from nervous.common import console
from nervous.common.home import Home
from nervous.common.times import format_time, parse_time
from nervous.reflex.paging import page
from nervous.reflex.paging.delivery import Delivery
from nervous.reflex.paging.page import Page
from nervous.reflex.store import audit, format_entry
from nervous.reflex.store.database import STORE_ERRORS, Store
from nervous.reflex.supervisor.announcements import Note

# After a mass death, our own snapshots queue for the lock. This outlasts them, and ends before the heartbeat is stale.
FIRST_LOCK_WAIT_S = 4.0
# Once a write has failed, a cycle does not wait long: the daemons matter more than the record of them.
LOCK_WAIT_S = 1.0
BACKLOG = 2000
COMPLAIN_EVERY_S = 3600
_PAGES_LOOKED_BACK = 100


class Recorder:
    def __init__(self, home: Home, delivery: Delivery, *, echo: bool) -> None:
        self.home, self.delivery, self.echo = home, delivery, echo
        self.store: Store | None = None
        self.trouble: str | None = None  # why the last write failed
        self.backlog: deque[tuple[float, Note | dict[str, Any]]] = deque(maxlen=BACKLOG)
        self._inode = 0
        self._complained_at = 0.0
        self._printed_seq: int | None = None

    def connect(self) -> Store:
        """The store, opened anew if its file has been removed or replaced."""
        try:
            inode = self.home.database.stat().st_ino
        except FileNotFoundError:
            inode = 0
        if self.store is None or inode != self._inode:
            self.close()
            self.store = Store.open(self.home, wait_s=LOCK_WAIT_S if self.trouble else FIRST_LOCK_WAIT_S)
            self.store.execute("PRAGMA cache_size = -1000")
            self._inode = self.home.database.stat().st_ino
            if self._printed_seq is None:
                self._printed_seq = audit.last_seq(self.store)
        return self.store

    def commit(self, announcements: Iterable[Note | Page], write: Callable[[Store], None], *, durable: bool) -> bool:
        """One transaction. If it fails, the pages go directly and the entries wait for the next."""
        now = time.time()
        fresh = [(now, item if isinstance(item, Note) else item.as_json()) for item in announcements]
        try:
            store = self.connect()
            with store.transaction(durable=durable or bool(fresh or self.backlog)):
                for entries, unsent in ((self.backlog, False), (fresh, self.delivery.has_pagers)):
                    for at, item in entries:
                        if isinstance(item, Note):
                            audit.append(store, *item, at=at)
                        else:
                            page.log(store, item, queue=unsent)
                write(store)
        except STORE_ERRORS as error:
            if self.trouble is None and self._is_time_to_complain(now):
                fresh.append((now, self._complain(error)))
            self.trouble = str(error)
            for _, item in fresh:
                if self.echo:
                    _print_unstored(now, item)
                if not isinstance(item, Note):
                    self.delivery.send_directly(item)
            self.backlog.extend(fresh)
            self.close()
            return False
        if self.trouble is not None:
            store.execute(f"PRAGMA busy_timeout = {FIRST_LOCK_WAIT_S * 1000:.0f}")
        self.trouble = None
        self.backlog.clear()
        if self.echo:
            with suppress(*STORE_ERRORS):
                self._print_new_entries(store)
        return True

    def close(self) -> None:
        if self.store is not None:
            self.store.close()
            self.store = None

    def _print_new_entries(self, store: Store) -> None:
        """From the log itself, since workers and people write to it too."""
        if (last := audit.last_seq(store)) != self._printed_seq:
            for entry in audit.entries(store, after_seq=self._printed_seq or 0, before_seq=last + 1):
                console.tell(format_entry.line(entry.time, entry.daemon, entry.kind, entry.data))
            self._printed_seq = last

    def _is_time_to_complain(self, now: float) -> bool:
        """On a full disk some writes succeed, so the trouble comes and goes. The log has an earlier tick's page."""
        with suppress(*STORE_ERRORS), Store.read(self.home) as store:
            latest = audit.entries(store, kinds=["page"], newest_first=True, limit=_PAGES_LOOKED_BACK)
            times = [parse_time(each.time) for each in latest if each.data.get("topic") == "store"]
            self._complained_at = max([self._complained_at, *times])
        if 0 <= now - self._complained_at < COMPLAIN_EVERY_S:
            return False
        self._complained_at = now
        return True

    def _complain(self, error: Exception) -> dict[str, Any]:
        text = (
            f"{self.home.database} cannot be written: {str(error).rstrip('.')}. The daemons are still read and paged"
            " about, but a restart waits until its snapshot can be stored, and spends no budget meanwhile."
        )
        console.tell(f"nervous: {text}", console.ERRORS)
        return Page("store", "The supervisor cannot write its records", text, "nervous doctor").as_json()


def _print_unstored(now: float, item: Note | dict[str, Any]) -> None:
    if isinstance(item, Note):
        line = format_entry.line(format_time(now), item.daemon, item.kind, item.data)
    else:
        line = format_entry.line(format_time(now), item["daemon"], "page", item)
    console.tell(line)
