"""Memory notes: Markdown files that anyone may change, indexed by title."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from hashlib import sha256
from itertools import islice
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import decode, read_bytes
from nervous.common.home import Home
from nervous.common.markdown import FRONT_MATTER
from nervous.corpus import layout

MOST_NOTES = 5000
_SUFFIXES = (".md", ".markdown", ".txt")
_TITLE_WITHIN_CHARACTERS = 4000
_NAMED = re.compile(r"^(?:title|name):(.*)", re.MULTILINE | re.IGNORECASE)
_HEADING = re.compile(r"^ {0,3}#{1,6}[ \t]+(\S.*)|^(\S.*)\n(?:===+|---+)[ \t]*$", re.MULTILINE)


class Change(StrEnum):
    UNCHANGED = "unchanged"
    CHANGED = "changed"
    NEW = "new"
    REMOVED = "removed"


@dataclass(frozen=True)
class Note:
    name: str  # Its path under memory/.
    title: str
    sha256: str
    change: Change


def read(home: Home, sealed: Mapping[str, str]) -> tuple[Note, ...]:
    """Every note. Sealed ones come first, so that a flood of new ones cannot hide them."""
    folder = layout.memory_folder(home)
    added = islice((name for name in _names(folder) if name not in sealed), MOST_NOTES)
    return tuple(_note(folder, name, sealed.get(name)) for name in [*sorted(sealed), *sorted(added)])


def _names(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(parent, name).relative_to(folder).as_posix()


def _note(folder: Path, name: str, sealed_sha256: str | None) -> Note:
    path = folder / name
    if not os.path.lexists(path):
        return Note(name, path.stem, "", Change.REMOVED)
    raw = b""
    try:
        # A symlink could point at a secret, whose first line would be shown as a title.
        if path.is_file() and not path.is_symlink():
            raw = read_bytes(path, layout.DOCUMENT_LIMIT_BYTES)
        title = _title(decode(raw, path)[:_TITLE_WITHIN_CHARACTERS])
    except (NervousError, OSError):
        title = ""
    digest = sha256(raw).hexdigest()
    change = Change.NEW if sealed_sha256 is None else Change.UNCHANGED if digest == sealed_sha256 else Change.CHANGED
    return Note(name, title or path.stem, digest, change)


def _title(text: str) -> str:
    if front_matter := FRONT_MATTER.match(text):
        if named := _NAMED.search(front_matter[1]):
            return named[1].strip(" \t\"'")
        text = text[front_matter.end() :]
    if heading := _HEADING.search(text):
        return (heading[1] or heading[2]).removesuffix(" #").strip()
    return text.strip().partition("\n")[0]
