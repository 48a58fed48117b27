"""Waiting until a home has changed in a way that its site would show."""

import os
import threading
import time
from collections.abc import Generator
from contextlib import suppress

from nervous.common.file_events import FolderWatch
from nervous.common.home import Home
from nervous.corpus import layout
from nervous.reflex.core.policy import HEALTHY
from nervous.reflex.store import audit, status
from nervous.reflex.store.database import Store
from nervous.site.sources import Options
from nervous.site.sources.home import DAMAGE

LOOK_EVERY_S = 2.0
SETTLE_S = 0.3
# Every cycle brings new readings, so those alone trigger a build only this often.
READINGS_EVERY_S = 60.0


def changes(home: Home, options: Options) -> Generator[None, None, None]:
    """Yield at once, and then after each change. File events only shorten the wait; `stat` decides what changed."""
    hint = threading.Event()

    def notice(path: str) -> None:
        if ".db" not in path[-7:]:  # every cycle writes to the database
            hint.set()

    with FolderWatch(home.root, notice), FolderWatch(layout.seal_folder(home), notice):
        while True:
            seen, due_s = _stamp(home, options), time.monotonic() + READINGS_EVERY_S
            yield
            while _stamp(home, options) == seen and time.monotonic() < due_s:
                hint.wait(LOOK_EVERY_S)
                time.sleep(SETTLE_S)
                hint.clear()


def _stamp(home: Home, options: Options) -> list[object]:
    files = [home.fleet, home.rulebook, home.stop, home.audit_head, layout.allowed_signers_path(home)]
    if options.pod:
        files += [home.pod_database, home.pod_database.with_name(f"{home.pod_database.name}-wal")]
    for root in (home.corpus, layout.seal_folder(home), home.sims):
        for parent, folders, names in os.walk(root):
            folders[:] = sorted(name for name in folders if name != ".git")
            files += [root / parent / name for name in sorted(names)]
    stamp: list[object] = []
    for file in files:
        with suppress(OSError):
            found = file.stat()
            if found.st_size or not file.name.endswith("-wal"):  # reading the database creates an empty one
                stamp.append((file, found.st_mtime_ns, found.st_size))
    with suppress(*DAMAGE), Store.read(home) as store:
        fleet = status.read(store)
        stamp += [audit.last_seq(store), fleet.stopped is None, fleet.undelivered_pages]
        stamp += [(each.name, each.state in HEALTHY, each.mode, each.paused) for each in fleet.daemons]
    return stamp
