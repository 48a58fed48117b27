"""The recently written files under a glob, listed as seldom as is safe."""

import errno
import fnmatch
import heapq
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nervous.common.file_events import FolderWatch

# Events can be lost, and some file systems send none.
RELIST_S = 10.0
MOST_EARLIER = 3


class Folder:
    def __init__(self, root: str, parts: list[str], *, resident: bool) -> None:
        self._root, self._parts, self._resident = root, parts, resident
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
        if self._resident and (self._events is None or not self._events.active) and clock >= self._watch_at:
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


LIMIT_ENTRIES = 50_000
_MAGIC = re.compile(r"[*?[]")


def split_pattern(pattern: str) -> tuple[str, list[str]]:
    """The fixed start of a pattern and the parts after it, of which a plain file has none. A folder means its JSONL."""
    root, parts = "/", [part for part in os.path.abspath(pattern).split("/") if part]
    # A name that exists as written is not a glob, whatever brackets it has.
    while parts and (not _MAGIC.search(parts[0]) or ("*" not in parts[0] and os.path.lexists(f"{root}/{parts[0]}"))):
        root = os.path.join(root, parts.pop(0))
    if not parts and os.path.isdir(root):
        return root, ["*.jsonl"]
    return root, [*parts, "*"] if parts[-1:] == ["**"] else parts


def list_files(root: str, parts: list[str]) -> dict[str, float]:
    """Each matching file, with when it was last written. Unlike `glob`, it has a limit, and reports errors."""
    entries_left = LIMIT_ENTRIES

    def entries(folder: str) -> Iterator[os.DirEntry[str]]:
        nonlocal entries_left
        try:
            with os.scandir(folder) as listing:
                for entry in listing:
                    if (entries_left := entries_left - 1) < 0:
                        raise OSError(errno.E2BIG, f"there are over {LIMIT_ENTRIES:,} names to look through", root)
                    yield entry
        except (FileNotFoundError, NotADirectoryError):
            return

    files: dict[str, float] = {}
    seen: set[tuple[int, int]] = set()
    pending = [(root, 0)]
    while pending:
        path, depth = pending.pop()
        if depth == len(parts):
            try:
                status = os.stat(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            # A `latest.jsonl` link is not a second transcript.
            if stat.S_ISREG(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                files[path] = status.st_mtime
        elif (part := parts[depth]) == "**":
            pending.append((path, depth + 1))
            pending += [(entry.path, depth) for entry in entries(path) if entry.is_dir(follow_symlinks=False)]
        elif _MAGIC.search(part):
            matches = re.compile(("" if part[0] == "." else r"(?!\.)") + fnmatch.translate(part)).match
            found = [entry for entry in entries(path) if matches(entry.name)]
            pending += [(entry.path, depth + 1) for entry in sorted(found, key=lambda entry: not entry.is_symlink())]
        else:
            pending.append((os.path.join(path, part), depth + 1))
    return files
