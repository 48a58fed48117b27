"""The recently written files under a glob, listed as seldom as is safe."""

import heapq
import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from nervous.reflex.sensors.work.transcripts.listing import list_files

if TYPE_CHECKING:
    from nervous.common.file_events import FolderWatch

# Events can be lost, and some file systems send none.
RELIST_S = 10.0
MOST_EARLIER = 3


class Folder:
    def __init__(self, root: str, parts: list[str], *, follow: bool) -> None:
        self._root, self._parts, self._follow = root, parts, follow
        self._events: FolderWatch | None = None
        self._watch_at = self._relist_at = 0.0
        self._files: dict[str, float] = {}
        self._polled: frozenset[str] = frozenset()
        self._since = 0.0
        self._stale = True
        self.earlier: list[str] = []  # the newest of the files that `written_since` left out

    def written_since(self, since: float, polled: frozenset[str]) -> dict[str, float]:
        """Each file last written at `since` or later, with when. Those in `polled` are checked whatever events say."""
        clock = time.monotonic()
        if self._follow and (self._events is None or not self._events.active) and clock >= self._watch_at:
            self._watch(clock)
        self._polled = polled
        watched = self._events is not None and self._events.active
        if watched and not self._stale and since == self._since and clock < self._relist_at:
            with suppress(FileNotFoundError):
                self._files |= {path: os.stat(path).st_mtime for path in polled & self._files.keys()}
                return dict(self._files)
        self._stale, self._relist_at = False, 0.0
        listed = list_files(self._root, self._parts)
        self._files = {path: at for path, at in listed.items() if at >= since}
        self.earlier = heapq.nlargest(MOST_EARLIER, listed.keys() - self._files.keys(), key=listed.__getitem__)
        self._since, self._relist_at = since, clock + RELIST_S
        return dict(self._files)

    def close(self) -> None:
        if self._events:
            self._events.close()
            self._events = None

    def _watch(self, clock: float) -> None:
        self.close()
        self._stale = True
        if os.path.isdir(self._root):
            from nervous.common.file_events import FolderWatch

            self._watch_at = clock + 6 * RELIST_S
            self._events = FolderWatch(self._root, self._changed, recursive=len(self._parts) > 1)

    def _changed(self, path: str) -> None:
        if path not in self._polled:
            self._stale = True
