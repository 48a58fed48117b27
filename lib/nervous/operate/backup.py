"""Take a consistent copy of the home while everything keeps running."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.sqlite import connect_to_read
from nervous.corpus import layout
from nervous.corpus.ledgers import ledger

_DATABASES = ("nervous.db", "pod.db")
# Not backed up: these describe running processes, or can be built again from the rest.
_LEFT_OUT = {"run", "logs", "site", "heartbeat"}


def back_up(home: Home, folder: Path) -> None:
    """Built aside and renamed, so that a folder with this name is always a finished backup."""
    folder = folder.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise NervousError(f"{folder} already holds something. Give a new folder.")
    if folder.is_relative_to(home.root.resolve()):
        raise NervousError("A backup inside the home is lost with it. Give a folder elsewhere.")
    draft = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700, parents=True)
    try:
        # Copy each log's last hash before the log. An older hash still verifies; a newer one looks like a cut log.
        together = {home.corpus, layout.seal_folder(home)}
        for path in sorted({*home.root.iterdir()} - together, key=lambda path: path.name in _DATABASES):
            _copy(path, draft / path.name)
        # A ledger that is more than one entry past its head fails the inheritance audit.
        with ledger.held_still(home):
            for path in together:
                _copy(path, draft / path.name)
        draft.replace(folder)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise


def _copy(source: Path, target: Path) -> None:
    if source.name in _DATABASES:
        target.touch(0o600)
        with (
            closing(connect_to_read(source, 30)) as live,
            closing(sqlite3.connect(target)) as copy,
        ):
            live.backup(copy)
    elif source.name in _LEFT_OUT or source.name.startswith((".", *(f"{name}-" for name in _DATABASES))):
        return
    elif source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns(".*.tmp"))
    elif source.is_file():
        shutil.copy2(source, target)
