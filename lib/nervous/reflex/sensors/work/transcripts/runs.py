"""The results of a job's runs. A run may begin and end between two cycles, so its files are not tied to a process."""

import heapq
from contextlib import suppress
from typing import Any

from nervous.reflex.sensors.work.transcripts.cursor import Cursor, follow
from nervous.reflex.sensors.work.transcripts.folder import list_files
from nervous.reflex.sensors.work.transcripts.formats import claude_code
from nervous.reflex.sensors.work.transcripts.results import Ended

MOST_FILES = 16


class Runs:
    def __init__(self, root: str, parts: list[str], saved: Any = None) -> None:
        self._root, self._parts = root, parts
        seen_at, cursors = saved or (None, {})
        self._seen_at: float | None = seen_at  # the latest write that has been read
        self._cursors = {path: Cursor.from_json(cursor) for path, cursor in cursors.items()}

    def save(self) -> object:
        return [self._seen_at, {path: cursor.to_json() for path, cursor in self._cursors.items()}]

    def read(self, now: float) -> list[Ended]:
        """What has ended since the last read, oldest first."""
        since = self._seen_at = min(self._seen_at or now, now)
        ended: list[Ended] = []
        with suppress(OSError):  # the sensor meets the same failure when a run is next seen, and reports it
            files = {path: at for path, at in list_files(self._root, self._parts).items() if at >= since}
            for path in reversed(heapq.nlargest(MOST_FILES, files, key=files.__getitem__)):
                known = self._cursors.pop(path, None)
                cursor, progress = follow(path, known)
                self._cursors[path], self._seen_at = cursor, files[path]
                # A person may work with Claude Code in the job's folder.
                attended = cursor.head.format == claude_code.NAME and not cursor.headless
                if not (attended or cursor.head.subagent):
                    ended += [each for each in progress.ended if known or each.at >= since]
        self._cursors = dict(list(self._cursors.items())[-2 * MOST_FILES :])
        return sorted(ended, key=lambda each: each.at)
