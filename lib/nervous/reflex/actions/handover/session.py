"""Resume a Claude Code or Codex session, and retry the turn that went unanswered."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nervous.common.host import started_at
from nervous.common.redact import redact
from nervous.common.text import one_line
from nervous.reflex.config.products import RETRY_PROMPT, Sessions
from nervous.reflex.core.reading import Instance, Turn
from nervous.reflex.sensors.process.programs import program_length
from nervous.reflex.sensors.work.transcripts import claude_sessions
from nervous.reflex.sensors.work.transcripts.cursor import follow
from nervous.reflex.sensors.work.transcripts.events import EventKind
from nervous.reflex.sensors.work.transcripts.lines import opened
from nervous.reflex.sensors.work.transcripts.scan import read_head, scan
from nervous.reflex.sensors.work.transcripts.standing import turn_of

_SESSION_ID = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl$")
_QUOTED_CHARS = 380


class Interrupted(NamedTuple):
    """A session, as it stood when its process was about to be ended."""

    id: str  # empty if the transcript's name holds none
    turn: Turn
    prompt: str  # how the turn's prompt begins

    @property
    def is_open(self) -> bool:
        return self.turn not in (Turn.DONE, Turn.UNKNOWN)

    @property
    def why_not_retried(self) -> str:
        if self.prompt.startswith(RETRY_PROMPT):
            return "it had already been retried once"
        return "" if self.turn in (Turn.AWAITING_MODEL, Turn.BACKOFF) else "it was not waiting on the model"


def interrupted(transcript: str, root: Instance | None, pids: Sequence[int], secrets: set[str]) -> Interrupted | None:
    """`root` is None if the agent has already died."""
    session_id = named[1] if (named := _SESSION_ID.search(transcript)) else ""
    try:
        cursor, _ = follow(transcript)
        with opened(transcript) as source:
            events = scan(source, source.start, read_head(source)).events
    except OSError:
        return None
    folder, since = claude_sessions.sessions_folder(transcript), started_at(root.start_ticks) if root else 0
    own = claude_sessions.own_session(folder, pids, since) if folder and root else None
    if own and own.file_name != Path(transcript).name:
        return None
    turn = turn_of(cursor, own, since, time.time())
    if folder and not root and not _died_busy(folder, session_id):
        turn = Turn.DONE
    prompt = next(
        (event.text for event in events if event.kind in (EventKind.PROMPT, EventKind.INPUT) and event.text), ""
    )
    if len(prompt) > _QUOTED_CHARS:  # cut at a space, since half of a secret would not be recognised as one
        prompt = prompt[:_QUOTED_CHARS].rpartition(" ")[0] + " ..."
    return Interrupted(session_id, turn, one_line(redact(prompt, secrets), 2 * _QUOTED_CHARS))


def _died_busy(folder: str, session_id: str) -> bool:
    """A turn that a person interrupted looks unanswered too. But Claude Code's status file outlives only a crash."""
    with suppress(OSError):
        for path in sorted(Path(folder).glob("*.json"), key=lambda each: each.stat().st_mtime, reverse=True):
            if session_id in (text := path.read_text(errors="replace")):
                return re.search(r'"status":\s*"busy"', text) is not None
    return False


def resume_command(words: Sequence[str], sessions: Sessions, session: Interrupted) -> list[str]:
    """The command with its options kept, and with this session in place of whichever session and prompt it had."""
    length = program_length(words)
    kept, rest = list(words[:length]), list(words[length:])
    while rest and (word := rest.pop(0)) != "--":
        if not word.startswith("-"):
            continue
        option, equals, _ = word.partition("=")
        values: list[str] = []
        takes_a_value = not equals and option not in sessions.switches.split()
        while takes_a_value and rest and not rest[0].startswith("-"):
            values.append(rest.pop(0))
            takes_a_value = option in sessions.lists.split()
        if option not in sessions.dropped.split():
            kept += [word, *values]
    kept += [sessions.resume, session.id]
    if session.is_open and not session.why_not_retried:
        request = f" It began: {session.prompt}" if session.prompt else ""
        kept.append(f"{RETRY_PROMPT} Carry on with my last request, and do not repeat steps that are done.{request}")
    return kept
