"""`nervous boot`: run the audit, and only if it passes give the brief or start the agent."""

import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.common.text import printable
from nervous.corpus import alarm, layout, recent, usage, verification
from nervous.corpus.brief import brief, hot_index
from nervous.corpus.learning import drafts
from nervous.corpus.ledgers import lessons
from nervous.corpus.problems import AuditFailed
from nervous.reflex.store.database import STORE_ERRORS

# How long a brief outlives its process. An agent that daemonizes has a new pid, and may still need the file.
_KEEP_BRIEF_S = 86400
# How long to wait for the ledger's lock. After that, boot without drafting the lesson.
_DRAFT_WAIT_S = 3


def boot(home: Home, daemon: str | None, max_chars: int | None = None) -> str:
    """The brief. A failed audit is logged, paged and raised."""
    usage.mark_booted(home)
    try:
        corpus = verification.verify(home)
    except AuditFailed as failure:
        alarm.boot_refused(home, failure, daemon)
        raise
    alarm.all_clear(home)
    events = recent.read(home, daemon)
    # A restarted agent gets here before the scheduled job does, and needs the lesson most.
    candidates = [*events.incidents, *([events.restart.incident] if events.restart else [])]
    with suppress(*STORE_ERRORS):
        if drafts.draft_missing(home, candidates, corpus.lessons, _DRAFT_WAIT_S):
            corpus = replace(corpus, lessons=lessons.fold(verification.entries(home, lessons.LEDGER)))
            drafts.publish(home, corpus.lessons)
    text = brief.render(corpus, events, time.time(), max_chars)
    if max_chars and not hot_index.names_every_pattern(text, corpus.lessons):
        warning = f"{max_chars:,} characters cannot hold every failure pattern's name, so some are cut or left out."
        print(f"nervous: {warning}", file=sys.stderr)
    return text


def exec_agent(home: Home, command: Sequence[str], text: str, daemon: str | None) -> NoReturn:
    """Replace this process with the agent, so that whatever watches our pid watches it."""
    environment = {**os.environ, "NERVOUS_BRIEF": str(_save(home, text))} | (
        {"NERVOUS_DAEMON": daemon} if daemon else {}
    )
    sys.stdout.flush()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), environment)
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", error)
        print(printable(f"nervous: the audit passed, but `{command[0]}` cannot be run: {why}."), file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)


def _save(home: Home, text: str) -> Path:
    """Write the brief to a new read-only file, so that a later boot cannot change it."""
    folder = layout.briefs_folder(home)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_old_briefs(folder)
        path = folder / f"{os.getpid()}.{os.urandom(4).hex()}.md"
        write_atomically(path, text, durable=False, mode=0o400)
    except OSError:  # An agent may well be given a home that it can only read.
        import tempfile

        with tempfile.NamedTemporaryFile(prefix="nervous-brief-", suffix=".md", delete=False) as file:
            file.write(text.encode())
        return Path(file.name)
    return path


def _remove_old_briefs(folder: Path) -> None:
    for path in folder.glob("[0-9]*.md"):
        with suppress(OSError, ValueError, OverflowError):
            if time.time() - path.stat().st_mtime > _KEEP_BRIEF_S:
                try:
                    os.kill(int(path.name.partition(".")[0]), 0)
                except ProcessLookupError:
                    path.unlink()
