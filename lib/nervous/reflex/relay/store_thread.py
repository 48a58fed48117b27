"""Use the store from the event loop without ever blocking that."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from nervous.common.home import Home
from nervous.reflex.store.database import Store

T = TypeVar("T")

# Opening costs more than a call does. But the file is not held for long, since an operator may want to restore it.
_KEEP_OPEN_S = 5


class StoreThread:
    def __init__(self, home: Home, open_store: Callable[[Home], Store]) -> None:
        self._home, self._open = home, open_store
        self._thread = ThreadPoolExecutor(1, "store")
        self._store: Store | None = None
        self._inode: int | None = None
        self._closing: asyncio.TimerHandle | None = None

    def run(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        """`work` runs in the thread, where it may call `store`."""
        loop = asyncio.get_running_loop()
        self._closing = self._closing or loop.call_later(_KEEP_OPEN_S, self._close_soon)
        return loop.run_in_executor(self._thread, work)

    def store(self) -> Store:
        inode = self._home.database.stat().st_ino if self._home.database.exists() else None
        if self._store is None or inode is None or inode != self._inode:
            self._close()
            self._store, self._inode = self._open(self._home), inode
        return self._store

    def _close_soon(self) -> None:
        self._closing = None
        self._thread.submit(self._close)

    def _close(self) -> None:
        store, self._store = self._store, None
        if store is not None:
            store.close()
