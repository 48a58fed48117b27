"""Choose a process's transcript among the files written since it started. Pure: the sensor gathers the evidence."""

import os
from typing import NamedTuple

from nervous.reflex.core.reading import Turn
from nervous.reflex.sensors.work.transcripts.claude_sessions import Session
from nervous.reflex.sensors.work.transcripts.cursor import Cursor

# A finished file that ran alongside ours stops being a candidate after this long.
QUIET_S = 600.0
# On meeting a process with two fresh files, how long we wait to see whether the earlier is still in use.
FIRST_LOOK_S = 20.0


class AmbiguousError(Exception):
    """Two files could each be the daemon's. The arguments are their paths."""


class History(NamedTuple):
    followed: str | None  # the file last tied to this process
    started_at: float
    first_look_at: float
    now: float


def without_rotated(cursors: dict[str, Cursor], first_names: dict[int, str]) -> dict[str, Cursor]:
    """Leave out rotated files. A turn left open in one goes on in the newer file that took its name."""

    def rotated(path: str, cursor: Cursor) -> bool:
        name = first_names.get(cursor.inode, path)
        return name != path and name in cursors and cursors[name].written_at >= cursor.written_at

    return {path: cursor for path, cursor in cursors.items() if not rotated(path, cursor)}


def by_session(cursors: dict[str, Cursor], own: Session, strangers: list[Session]) -> str | None:
    """The file that Claude Code names, or the one that took its place on /clear, which some versions fail to name."""
    named = next((path for path in cursors if os.path.basename(path) == own.file_name), None)
    successors = _successors(cursors, named, own)
    if not successors:
        return named
    newest = max(successors, key=lambda path: cursors[path].written_at)
    if any(stranger.cwd == own.cwd for stranger in strangers):
        if own.status == "idle":
            return named
        raise AmbiguousError(newest, named or own.file_name)
    return newest


def _successors(cursors: dict[str, Cursor], named: str | None, own: Session) -> list[str]:
    last_written_at, cwd = (cursors[named].written_at, cursors[named].head.cwd) if named else (own.started_at, own.cwd)
    # It says that it is busy, but the file that it names has no open turn.
    elsewhere = own.status == "busy" and named is not None and _finished(cursors[named], own.started_at)
    return [
        path
        for path, cursor in cursors.items()
        if path != named
        and (cursor.head.after_clear or (elsewhere and not cursor.head.subagent))
        and cursor.head.cwd == cwd
        # /clear writes its last bookkeeping to the old file just after it begins the new one.
        and (cursor.head.began_at or 0) >= last_written_at - 2
        and cursor.written_at >= last_written_at
    ]


def by_open_turn(cursors: dict[str, Cursor], started_at: float) -> str | None:
    """Among files that are all the process's own, the one with work in it, or else the newest."""
    paths = sorted(cursors, key=lambda path: cursors[path].written_at, reverse=True)
    unfinished = [path for path in paths if not _finished(cursors[path], started_at)]
    if len(unfinished) > 1:
        raise AmbiguousError(*unfinished[:2])
    return next(iter(unfinished or paths), None)


def by_succession(cursors: dict[str, Cursor], history: History) -> str | None:
    """The newest file, provided that each of the others is finished and out of use."""
    if not cursors:
        return None
    newest = max(cursors, key=lambda path: (cursors[path].written_at, cursors[path].head.began_at or 0, path))
    chosen = cursors[newest]
    for path, rival in cursors.items():
        quiet_s = history.now - rival.written_at
        known = history.followed is not None or max(quiet_s, history.now - history.first_look_at) >= FIRST_LOOK_S
        replaced = known and rival.written_at <= (chosen.head.began_at or 0)
        left = quiet_s >= QUIET_S and (newest == history.followed or _finished(chosen, history.started_at))
        if path != newest and not (_finished(rival, history.started_at) and (replaced or left)):
            raise AmbiguousError(newest, path)
    return newest


def _finished(cursor: Cursor, started_at: float) -> bool:
    return cursor.state.turn() is Turn.DONE or cursor.state.at < started_at
