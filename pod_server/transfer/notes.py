"""What another program's memory becomes in a pod, and how a second import follows the edits on both sides."""

import os
import re
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from pod_server import limits
from pod_server.memory import changes, events, links
from pod_server.memory.changes import EventDraft
from pod_server.memory.learning import HELD_TRUE
from pod_server.memory.model import Json, Link, Ref, Relationship, SignalType
from pod_server.memory.pod import Pod
from pod_server.storage.keys import digest

STANDARD_INPUT = "-"
_KEY_WORDS = 5


@dataclass(frozen=True)
class Note:
    draft: EventDraft
    key_without_name: str  # What it is stored under if it was imported before notes had their file's name in them.


@dataclass
class Notes:
    """`notes` are by their file's whole path and a digest of their text."""

    project: str = ""
    folder: str | None = None
    files: list[str] = field(default_factory=list)
    notes: dict[tuple[str, str], Note] = field(default_factory=dict)
    links: list[tuple[Ref, Relationship, Ref, str]] = field(default_factory=list)
    had_secrets: bool = False

    def add(
        self, key: str, signal_type: SignalType, gloss: str, meta: Json, without_name: tuple[str, str] | None = None
    ) -> Ref:
        """Add a note of the latest file. A text past the limit of a gloss goes on in further events.

        `without_name` is the key and the gloss that it would have without its file's name.
        """
        plain_key, text = without_name or (key, gloss)
        for number, start in enumerate(range(0, len(gloss) or 1, limits.TEXT_CHARS), 1):
            part = f"-part-{number}" if start else ""
            draft = EventDraft(
                key + part, signal_type, HELD_TRUE, gloss=gloss[start : start + limits.TEXT_CHARS], meta=meta
            )
            self.notes[self.files[-1], _digest(text + part)] = Note(draft, plain_key + part)
        return Ref(key, signal_type, self.project)

    def steps(self, pod: Pod, outcome: "Outcome") -> list[Callable[[Pod], object]]:
        """Small steps that bring the pod into line with the files, and count what they do in `outcome`."""
        earlier = pod.run("SELECT * FROM imports WHERE pod = ? AND project = ?", self.project).fetchall()
        followed = {*self.files, *filter(self._was_deleted, {row["file"] for row in earlier})} - {STANDARD_INPUT}
        gone = [
            row for row in earlier if row["file"] in followed and (row["file"], row["note_digest"]) not in self.notes
        ]
        return [
            *(partial(_save, self.project, *place, note, outcome) for place, note in self.notes.items()),
            *(partial(_forget, row, outcome) for row in gone),
            *(partial(_link, *each) for each in self.links),
        ]

    def _was_deleted(self, file: str) -> bool:
        return self.folder is not None and file.startswith(os.path.join(self.folder, "")) and not os.path.lexists(file)


@dataclass
class Outcome:
    added: int = 0
    removed: int = 0
    left_deleted: int = 0


def key_for(title: str, text: str) -> str:
    """The title's first words and a digest of the text, so that importing the same note again adds nothing."""
    named = "-".join(re.findall(r"[^\W_]+", title.lower())[:_KEY_WORDS])[:80]
    return f"{named or 'note'}-{digest(text)[:8]}"


def _digest(text: str) -> str:
    return digest(text)[:16]


def _save(project: str, file: str, note_digest: str, note: Note, outcome: Outcome, pod: Pod) -> None:
    """What the pod has learned of a note stays, and so does its deletion."""
    statement = "SELECT key FROM imports WHERE pod = ? AND file = ? AND note_digest = ? AND project = ?"
    if known := pod.run(statement, file, note_digest, project).fetchone():
        outcome.left_deleted += known["key"] is None
        return
    gloss_digest = _digest(note.draft.gloss or "")
    statement = "SELECT 1 FROM imports WHERE pod = ? AND key IS NULL AND gloss_digest = ? AND project = ?"
    if pod.run(statement, gloss_digest, project).fetchone():  # Its file has been moved since.
        key = None
        outcome.left_deleted += 1
    else:
        key = _store(replace(pod, project=project), note, outcome)
    row = {"file": file, "note_digest": note_digest, "gloss_digest": gloss_digest, "project": project}
    pod.insert("imports", row | {"key": key, "signal_type": note.draft.signal_type})


def _store(pod: Pod, note: Note, outcome: Outcome) -> str:
    """Returns the key of the event that holds the note."""
    draft, kind, project = note.draft, str(note.draft.signal_type), pod.project or ""
    if events.get(pod, Ref(draft.key, kind, project)):
        return draft.key
    unnamed = events.get(pod, Ref(note.key_without_name, kind, project))
    is_followed = (
        unnamed and pod.run(f"SELECT 1 FROM imports WHERE pod = ? AND {events.OF_EVENT}", *unnamed.ref).fetchone()
    )
    if not unnamed or is_followed or unnamed.meta.get("imported_from") != (draft.meta or {}).get("imported_from"):
        changes.save(pod, draft)
        outcome.added += 1
        return draft.key
    if (draft.gloss or "").endswith(unnamed.gloss):
        changes.save(pod, EventDraft(unnamed.key, unnamed.signal_type, certainty=unnamed.certainty, gloss=draft.gloss))
    return unnamed.key


def _forget(row: sqlite3.Row, outcome: Outcome, pod: Pod) -> None:
    """Delete the event of a note that has left its file, unless it was reworded here or another file has it too."""
    pod.run("DELETE FROM imports WHERE pod = ? AND id = ?", row["id"])
    event = events.get(pod, Ref.in_row(dict(row)))
    if not event or _digest(event.gloss) != row["gloss_digest"]:
        return
    if not pod.run(f"SELECT 1 FROM imports WHERE pod = ? AND {events.OF_EVENT}", *event.ref).fetchone():
        changes.delete(pod, event)
        outcome.removed += 1


def _link(source: Ref, relationship: Relationship, target: Ref, note: str, pod: Pod) -> None:
    if source != target and events.get(pod, source) and events.get(pod, target):
        links.add(pod, Link(source, relationship, target, note, pod.now))
