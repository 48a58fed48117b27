"""Store calls and log entries off the calls' path. A store that fails costs records, and never a call."""

import asyncio
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.reflex.relay.store_thread import StoreThread
from nervous.reflex.store import audit, calls
from nervous.reflex.store.database import STORE_ERRORS, Store

MOST_WAITING = 10_000
_GATHER_S = 0.1
_RETRY_S = 2
_A_TRANSACTION = 500
_PRICE_EVERY_S = 120


class _Entry(NamedTuple):
    kind: str
    daemon: str
    data: dict[str, Any]
    at: float


class Journal:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.trouble = ""  # why the last write failed
        self.dropped = 0
        self._waiting: deque[calls.Call | _Entry] = deque()
        self._thread = StoreThread(home, partial(Store.open, wait_s=_RETRY_S))
        self._more, self._to_price, self._idle = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._idle.set()
        self._tasks = asyncio.create_task(self._write_for_ever()), asyncio.create_task(self._price_for_ever())

    def record(self, call: calls.Call) -> None:
        self._add(call)

    def log(self, kind: str, daemon: str, data: dict[str, Any]) -> None:
        self._add(_Entry(kind, daemon, data, time.time()))

    async def close(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), 2 * _RETRY_S)
        for task in self._tasks:
            task.cancel()

    def _add(self, item: calls.Call | _Entry) -> None:
        if len(self._waiting) >= MOST_WAITING:
            self.dropped += 1
            return
        self._waiting.append(item)
        self._idle.clear()
        self._more.set()

    async def _write_for_ever(self) -> None:
        while await self._more.wait():
            await asyncio.sleep(_RETRY_S if self.trouble else _GATHER_S)
            batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), _A_TRANSACTION))]
            try:
                await self._thread.run(partial(self._write, batch))
            except STORE_ERRORS as error:
                self.trouble = str(error)
                self._waiting.extendleft(reversed(batch))
                continue
            self.trouble = ""
            if any(isinstance(each, calls.Call) and calls.can_be_priced(each) for each in batch):
                self._to_price.set()
            if not self._waiting:
                self._more.clear()
                self._idle.set()

    def _write(self, batch: list[calls.Call | _Entry]) -> None:
        if not self._home.root.exists():  # opening the store would make the home again
            return
        entries = [each for each in batch if isinstance(each, _Entry)]
        store = self._thread.store()
        with store.transaction(durable=bool(entries)):
            calls.add(store, (each for each in batch if isinstance(each, calls.Call)))
            for kind, daemon, data, at in entries:
                audit.append(store, kind, daemon, data=data, at=at)

    async def _price_for_ever(self) -> None:
        """The price list would add half to the relay's memory, so another process holds it, briefly."""
        while await self._to_price.wait():
            self._to_price.clear()
            words = [sys.executable, "-P", "-m", __name__, str(self._home.root)]
            with suppress(OSError):
                await (await asyncio.create_subprocess_exec(*words, stdin=subprocess.DEVNULL)).wait()
            await asyncio.sleep(_PRICE_EVERY_S)


if __name__ == "__main__":
    import os
    from pathlib import Path

    os.nice(10)
    if (priced := Home(Path(sys.argv[1]))).database.exists():
        with suppress(*STORE_ERRORS), Store.open(priced) as opened:
            calls.price(opened)
