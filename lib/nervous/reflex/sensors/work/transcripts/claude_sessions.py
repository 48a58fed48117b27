"""Claude Code's own word on each running process: CONFIG/sessions/PID.json, beside CONFIG/projects/."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from nervous.common.host import environment_of
from nervous.reflex.sensors.work.transcripts.events import epoch_s, mapping, string
from nervous.reflex.sensors.work.transcripts.lines import WHOLE_LINE_BYTES, opened, parse
from nervous.reflex.sensors.work.transcripts.processes import start_ticks

RETRY_VARIABLE = "CLAUDE_CODE_RETRY_WATCHDOG"


class Session(NamedTuple):
    pid: int
    file_name: str
    cwd: str
    status: str  # busy, idle, waiting, or empty in versions that do not say
    started_at: float
    folder: str


def sessions_folder(transcript: str) -> str | None:
    config, found, _ = transcript.rpartition("/projects/")
    return f"{config}/sessions" if found else None


def own_session(folder: str, pids: Iterable[int], started_at: float) -> Session | None:
    """The session of the process nearest the tree's root: one further down was started by a tool."""
    sessions = (_read(folder, pid) for pid in pids)
    # The file outlives a killed process, whose pid may come round again.
    return next((session for session in sessions if session and session.started_at >= started_at - 1), None)


def other_sessions(folder: str, pids: Collection[int]) -> list[Session]:
    """The sessions of live processes outside the tree."""
    with suppress(OSError):
        stems = (name.removesuffix(".json") for name in os.listdir(folder)[:1000])
        strangers = {int(stem) for stem in stems if stem.isascii() and stem.isdigit()} - set(pids)
        return [session for pid in sorted(strangers) if (session := _read(folder, pid))]
    return []


def retries_without_end(session: Session) -> bool:
    """Whether it is set to wait out a usage limit, which can take hours and which it does not record."""
    values = [environment_of(session.pid).get(RETRY_VARIABLE)]
    project = f"{session.cwd}/.claude/settings"
    for path in (f"{os.path.dirname(session.folder)}/settings.json", f"{project}.json", f"{project}.local.json"):
        with suppress(OSError, ValueError), opened(path) as source:
            settings = parse(source.read(source.start, min(source.size, WHOLE_LINE_BYTES))) or {}
            values.append(mapping(settings.get("env")).get(RETRY_VARIABLE))
    return any(str(value).strip().lower() in ("1", "true", "yes", "on") for value in values)


def _read(folder: str, pid: int) -> Session | None:
    try:
        with opened(f"{folder}/{pid}.json") as source:
            record, written_at = parse(source.read(source.start, 65536)) or {}, source.status.st_mtime
    except OSError:
        return None
    ticks, claimed_ticks = start_ticks(pid), string(record.get("procStart"))
    if ticks is None or (claimed_ticks.isdigit() and claimed_ticks != ticks) or not string(record.get("sessionId")):
        return None
    return Session(
        pid=pid,
        file_name=f"{string(record['sessionId'])}.jsonl",
        cwd=string(record.get("cwd"), 4096),
        status=string(record.get("status")),
        started_at=epoch_s(record.get("startedAt")) or written_at,
        folder=folder,
    )
