"""Read a file in any of the formats that can be imported, and write it to a pod without holding up other writers."""

import json
import os
import re
import secrets
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from nervous.common.errors import NervousError
from nervous.common.files import decode
from nervous.common.redact import redact_keys
from pod_server import limits
from pod_server.memory.index import entries
from pod_server.memory.model import Json
from pod_server.memory.pod import Pod, hidden_name
from pod_server.pods import Pods
from pod_server.transfer import exports, markdown, memory_server
from pod_server.transfer.notes import STANDARD_INPUT, Notes, Outcome

Report = Callable[[int, int], None]
Steps = Sequence[Callable[[Pod], object]]

_MARKDOWN = (".md", ".markdown", ".mdc", ".txt")
_OWN_EXPORT = re.compile(rb'\{\s*"format":\s*"nervous-pod"')
_CHUNK_BYTES = 1024 * 1024
_DELETED_ROWS = 1000
_TABLES = ("postings", "entries", "changes", "events", "links", "observations", "resources", "contexts", "imports")


def read(name: str, project: str = "") -> Json | Notes:
    """A checked export, or notes for a project. `name` is a file, a folder of Markdown files, or `-`."""
    path, notes = Path(name), Notes(project)
    if path.is_dir():
        _read_folder(notes, path)
    elif export := _read_file(notes, name):
        return export
    if not notes.notes:
        raise NervousError(f"{name} holds no notes to import.")
    return notes


def _read_folder(notes: Notes, folder: Path) -> None:
    notes.folder = _whole_path(folder)
    for file in sorted(folder.rglob("*")):
        relative = file.relative_to(folder)
        if file.suffix.lower() in _MARKDOWN and file.is_file() and not any(part[0] == "." for part in relative.parts):
            text = _begin_file(notes, _whole_path(folder, relative), _text(str(file), limits.NOTES_BYTES))
            markdown.read(notes, text, relative)


def _read_file(notes: Notes, name: str) -> Json | None:
    """Returns an export. Any other file is added to the notes."""
    path = Path(name)
    is_markdown = path.suffix.lower() in _MARKDOWN
    text = _text(name, limits.NOTES_BYTES if is_markdown else limits.IMPORT_BYTES)
    is_markdown |= name == STANDARD_INPUT and bool(re.match(r"\s*[#*-]", text))
    # Only a regular file can be read again, so only there does a missing note mean an edit.
    whole_path = _whole_path(path) if name != STANDARD_INPUT and path.is_file() else STANDARD_INPUT
    try:
        if memory_server.recognises(text):
            memory_server.read(notes, _begin_file(notes, whole_path, text))
        elif is_markdown and not re.match(r'\s*\{\s*"', text):
            markdown.read(notes, _begin_file(notes, whole_path, text), Path(path.name))
        else:
            return exports.check(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise NervousError(
            f"{name} is not a JSON export of a pod: {error}. "
            "A memory server's file and Markdown notes (named *.md) can also be imported."
        ) from None
    except NervousError as error:
        raise NervousError(f"{name}: {error}") from None
    return None


def _whole_path(path: Path, *inside: Path) -> str:
    return str(path.resolve().joinpath(*inside)).encode(errors="backslashreplace").decode()


def _begin_file(notes: Notes, whole_path: str, text: str) -> str:
    """Returns the text without its secrets."""
    notes.files.append(whole_path)
    redacted = redact_keys(text)
    notes.had_secrets |= redacted != text
    return redacted


def add(pods: Pods, user_id: str, notes: Notes, report: Report) -> Outcome:
    """Add notes to a pod, and remove those that have left their files. If it is interrupted, run it again."""
    outcome = Outcome()
    with pods.open(user_id, create=True) as pod:
        steps = notes.steps(pod, outcome)
    pods.in_turns(user_id, _reporting(steps, report))
    return outcome


def restore(pods: Pods, user_id: str, content: Json | Notes, report: Report, *, replace: bool) -> None:
    """All or nothing: fill a hidden pod, and then give it the name."""
    draft = hidden_name(user_id, secrets.token_hex(4))
    with pods.open(user_id, write=True) as existing:
        _refuse_to_replace(existing, replace)
        abandoned = existing.sql.execute("SELECT user_id FROM pods WHERE user_id GLOB ?", (hidden_name(user_id, "*"),))
        to_discard = [draft, *(row[0] for row in abandoned)]
        Pod.open(existing.sql, draft, create=True).rename(user_id, None)
    try:
        if isinstance(content, Notes):
            add(pods, draft, content, report)
        else:
            pods.in_turns(draft, exports.restoring_steps(content))
            with pods.open(draft) as pod:
                indexing = entries.indexing_steps(pod)
            pods.in_turns(draft, _reporting(indexing, report))
        with pods.open(user_id, write=True) as existing:
            _refuse_to_replace(existing, replace)
            to_discard.append(f"{draft}-replaced")
            existing.move(to_discard[-1])
            if not (filled := Pod.open(existing.sql, draft)).exists:
                raise NervousError(f"`{user_id}` was deleted, or imported again, by another program meanwhile.")
            filled.move(user_id)
    finally:
        for name in to_discard:
            _discard(pods, name)


def _refuse_to_replace(existing: Pod, replace: bool) -> None:
    if existing.exists and not replace:
        raise NervousError(
            f"The pod `{existing.user_id}` exists. Add --replace, or import under another name with --pod."
        )


def _discard(pods: Pods, name: str) -> None:
    with pods.open(name) as pod:
        if not pod.exists:
            return
        batches = [table for table in _TABLES for _ in range(pod.count(table) // _DELETED_ROWS)]
    pods.in_turns(name, [*(partial(_delete_some, table) for table in batches), Pod.delete])


def _delete_some(table: str, pod: Pod) -> None:
    identity = "pod, term, block" if table == "postings" else "rowid"
    some = f"SELECT {identity} FROM {table} WHERE pod = ? LIMIT {_DELETED_ROWS}"
    pod.run(f"DELETE FROM {table} WHERE ({identity}) IN ({some})")


def _reporting(steps: Steps, report: Report) -> Iterator[Callable[[Pod], object]]:
    for done, step in enumerate(steps):
        report(done, len(steps))
        yield step


def _text(name: str, limit_bytes: int) -> str:
    try:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as source:
            return decode(_within_limit(source, name, limit_bytes), name)
    except OSError as error:
        raise NervousError(f"Cannot read {name}: {error.strerror}.") from None


def _within_limit(source: BinaryIO, name: str, limit_bytes: int) -> bytes:
    """A file is refused by its size, before it is read. What `pod export` wrote has no limit."""
    too_large = NervousError(f"{name} is larger than the limit of {limit_bytes:,} bytes.")
    chunks = [source.read(_CHUNK_BYTES)]
    is_export, status = bool(_OWN_EXPORT.match(chunks[0])), os.fstat(source.fileno())
    is_past_limit = stat.S_ISREG(status.st_mode) and status.st_size > limit_bytes
    if is_past_limit and not (is_export and os.pread(source.fileno(), 8, status.st_size - 8).rstrip().endswith(b"}")):
        raise too_large
    while chunks[-1]:
        chunks.append(source.read(_CHUNK_BYTES))
        if not is_export and (len(chunks) - 2) * _CHUNK_BYTES + len(chunks[-1]) > limit_bytes:
            raise too_large
    return b"".join(chunks)
