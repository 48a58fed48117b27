"""The settings, and who may be acted on. The relay reads these itself, so that it never waits for a cycle."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.reflex.actions.gate import Gate
from nervous.reflex.config import arming, secrets
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.config.settings import load_running
from nervous.reflex.relay.store_thread import StoreThread
from nervous.reflex.store import controls
from nervous.reflex.store.database import STORE_ERRORS, Store

T = TypeVar("T")

_FRESH_S = 0.25
_HALTED = (
    "SELECT name FROM daemons WHERE json_extract(memory, '$.spending.halted')"
    " OR (SELECT json_extract(memory, '$.spending.halted') FROM supervisor)"
)


class Orders:
    """If the settings or the store cannot be read, the last orders stand."""

    PATIENCE_S = 1.0  # the longest that a call waits for the store

    def __init__(self, home: Home) -> None:
        self._home = home
        self._thread = StoreThread(home, Store.read)
        self._fleet: Fleet | None = None
        self._files: object = None
        self._covers: dict[tuple[str, str], bool] = {}
        self._armed: Mapping[str, controls.Control] = {}
        self._reading: asyncio.Future[None] | None = None
        self._read_at = -math.inf

    def entry(self, name: str) -> Daemon | None:
        return self._fleet.daemons.get(name) if self._fleet else None

    def gate(self, name: str) -> Gate:
        def objection() -> str | None:
            control = self._armed.get(name)
            return "it is not armed" if control is None else "it is paused" if control.paused(time.time()) else None

        return Gate(self._home.stop, objection)

    async def refresh(self, patience_s: float = PATIENCE_S) -> None:
        now = time.monotonic()
        if self._reading is None or (self._reading.done() and now - self._read_at > _FRESH_S):
            self._read_at = now
            self._reading = self._thread.run(self._refresh)
        if not self._reading.done() and (left_s := self._read_at + patience_s - now) > 0:
            await asyncio.wait([self._reading], timeout=left_s)

    async def read(self, query: Callable[[Store], T]) -> T | None:
        return await self._thread.run(lambda: self._read(query))

    def _read(self, query: Callable[[Store], T]) -> T | None:
        with suppress(*STORE_ERRORS, ValueError, TypeError):
            return query(self._thread.store())
        return None

    def _refresh(self) -> None:
        # Who is armed is read first, so that the settings are never older than the ones that were armed.
        found = self._read(lambda store: (controls.read(store), {name for (name,) in store.execute(_HALTED)}))
        asked, halted = found or (self._armed, set())
        with suppress(NervousError, OSError):
            self._load_settings()
        self._armed = {name: each for name, each in asked.items() if name not in halted and self._binds(name, each)}

    def _load_settings(self) -> None:
        stats = [path.stat() for path in (self._home.fleet, self._home.rulebook) if path.exists()]
        files = [(each.st_ino, each.st_mtime_ns, each.st_size) for each in stats]
        if files != self._files:
            self._fleet, self._covers, self._files = load_running(self._home).fleet, {}, files
            secrets.learn(self._home, self._fleet)

    def _binds(self, name: str, control: controls.Control) -> bool:
        entry, digest = self.entry(name), control.armed_digest
        if self._fleet is None or entry is None or digest is None or not entry.policy.relayed:
            return False
        if (name, digest) not in self._covers:
            self._covers[name, digest] = arming.covers(digest, self._fleet, name)
        return self._covers[name, digest]
