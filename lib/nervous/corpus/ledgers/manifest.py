"""The seal's manifest: what the corpus held when the operator last sealed it."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from hashlib import sha256
from typing import Any

from nervous.common.home import Home
from nervous.corpus import layout
from nervous.corpus.ledgers.chain import Entry
from nervous.corpus.ledgers.heads import Head, versioned_json
from nervous.corpus.problems import AuditFailed, NewerFormat, damage, read_required

MARK_LENGTH = 16
_FIX = "Restore the home from a backup; or check the corpus yourself, then run `nervous corpus seal`."


@dataclass(frozen=True)
class SealedFile:
    sha256: str
    # A copy of the file, used to name the line that changed and to restore it.
    content: bytes

    @classmethod
    def of(cls, content: bytes) -> "SealedFile":
        return cls(sha256(content).hexdigest(), content)


@dataclass(frozen=True)
class SealedLedger:
    head: Head
    # The start of every entry's hash, run together, to name the first line of a rewritten chain.
    marks: str

    @classmethod
    def of(cls, head: Head, entries: Sequence[Entry]) -> "SealedLedger":
        return cls(head, "".join(entry.fields["hash"][:MARK_LENGTH] for entry in entries))

    def mark_list(self) -> list[str]:
        return [self.marks[start : start + MARK_LENGTH] for start in range(0, len(self.marks), MARK_LENGTH)]


@dataclass(frozen=True)
class Manifest:
    time: str
    files: Mapping[str, SealedFile]
    ledgers: Mapping[str, SealedLedger]
    notes: Mapping[str, str]
    signed_bytes: bytes = b""
    signature: bytes = b""

    def encode(self) -> bytes:
        fields = {
            "format": layout.FORMAT,
            "time": self.time,
            "files": {
                name: {"sha256": file.sha256, "content": file.content.decode(errors="surrogateescape")}
                for name, file in self.files.items()
            },
            "ledgers": {name: {**asdict(sealed.head), "marks": sealed.marks} for name, sealed in self.ledgers.items()},
            "notes": self.notes,
        }
        return json.dumps(fields, indent=1).encode() + b"\n"


def read(home: Home) -> Manifest:
    """Read the manifest. `seal.check` checks its signature."""
    path = layout.manifest_path(home)
    if not os.path.lexists(home.corpus) and not os.path.lexists(path.parent):
        raise damage(home.corpus, 1, "there is no corpus", "Run `nervous init`; or if it had one, restore a backup.")
    body, signature = layout.split_signature(read_required(path, layout.MANIFEST_LIMIT_BYTES, _FIX))
    try:
        fields = versioned_json(body, path)
        files = {
            _inside_home(name): SealedFile(_text(file["sha256"]), file["content"].encode(errors="surrogateescape"))
            for name, file in fields["files"].items()
        }
        ledgers = {
            name: SealedLedger(Head.from_json(fields["ledgers"][name]), _text(fields["ledgers"][name]["marks"]))
            for name in layout.LEDGERS
        }
        notes = {name: _text(digest) for name, digest in fields["notes"].items()}
        if layout.CONSTITUTION not in files:
            raise KeyError
        return Manifest(_text(fields["time"]), files, ledgers, notes, body, signature)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise damage(path, getattr(error, "lineno", 1), "the seal is damaged", _FIX) from None


def read_if_usable(home: Home) -> Manifest | None:
    """The manifest, or None if it is missing or damaged. One from a newer release still raises."""
    try:
        return read(home)
    except NewerFormat:
        raise
    except AuditFailed:
        return None


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _inside_home(name: str) -> str:
    if name != layout.RULEBOOK and (not name.startswith("corpus/") or ".." in name.split("/") or "\0" in name):
        raise ValueError
    os.fsencode(name)
    return name
