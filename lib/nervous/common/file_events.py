"""File events, which only shorten a wait: they can be lost, and some file systems send none. Import this late."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch

# Each watch takes one of the user's inotify instances, usually 128, which the agents need too.
MOST_WATCHES = 32
_SAVES: list[type[events.FileSystemEvent]] = [events.FileClosedEvent, events.FileMovedEvent]
_CHANGES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent, events.FileDeletedEvent),
    *(events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
]


class FolderWatch(events.FileSystemEventHandler):
    """Calls back, on another thread, with each path that changes in a folder. One observer serves the process."""

    _lock = threading.Lock()
    _observer: BaseObserver | None = None
    _watches: dict["FolderWatch", ObservedWatch] = {}  # noqa: RUF012

    def __init__(
        self,
        folder: str | os.PathLike[str],
        changed: Callable[[str], None],
        *,
        recursive: bool = False,
        only_saves: bool = False,
    ) -> None:
        """With `only_saves`, a file is reported once it has been closed or moved into place."""
        self._folder, self._changed = os.fspath(folder), changed
        self.active = False  # it stays so if there is no watch or thread to spare, and becomes so if the folder goes
        with self._lock, suppress(OSError, RuntimeError):
            if len(self._watches) < MOST_WATCHES:
                observer = FolderWatch._observer or Observer()
                if observer is not FolderWatch._observer:
                    observer.start()
                    FolderWatch._observer = observer
                kinds = _SAVES if only_saves else _CHANGES
                self._watches[self] = observer.schedule(self, self._folder, recursive=recursive, event_filter=kinds)
                self.active = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if event.src_path == self._folder and event.event_type in ("deleted", "moved"):
            self.active = False
        self._changed(os.fsdecode(event.dest_path or event.src_path))

    def close(self) -> None:
        with self._lock, suppress(KeyError):
            watch, observer = self._watches.pop(self, None), FolderWatch._observer
            if observer and not self._watches:
                FolderWatch._observer = None
                observer.stop()
            elif observer and watch and watch in self._watches.values():
                observer.remove_handler_for_watch(self, watch)
            elif observer and watch:
                observer.unschedule(watch)
