"""Read Markdown notes. Each paragraph, list item or table row becomes a claim that makes sense alone."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from textwrap import dedent

from nervous.common import markdown
from nervous.common.markdown import Block, BlockKind, Section
from nervous.common.search import words
from nervous.common.text import one_line
from pod_server.memory.model import SignalType
from pod_server.memory.statements import AFTER_LABEL
from pod_server.transfer.notes import Notes, key_for

_DESCRIPTION = re.compile(r"^(?:description|summary): *(\S.*)", re.MULTILINE)
_GENERIC_NAMES = ("agents", "claude", "gemini", "index", "memories", "memory", "note", "notes", "readme")


def read(notes: Notes, text: str, source: PurePath) -> None:
    """`source` is the file's path within what is imported. It often says whom or what the notes are about."""
    meta = {"imported_from": one_line(str(source), 256)}
    if front := markdown.front_matter(text):
        meta["front_matter"] = front[:2000]
    described = [("", found[1].strip()) for found in _DESCRIPTION.finditer(front)]
    names = [*source.parent.parts, *([] if source.stem.lower() in _GENERIC_NAMES else [source.stem])]
    for headings, body in (*described, *_passages(markdown.parse(text), ())):
        in_headings = set(words.split(headings))
        unsaid = [one_line(name, 100) for name in names if not in_headings.issuperset(words.split(name))]
        gloss, plain = (_labelled(label, body) for label in ([*unsaid, headings], [headings]))
        notes.add(key_for(body, gloss), SignalType.CLAIM, gloss, meta, (key_for(body, plain), plain))


def _labelled(label: Sequence[str], body: str) -> str:
    return AFTER_LABEL.join(filter(None, (" > ".join(filter(None, label)), body)))


def _passages(section: Section, above: Sequence[str]) -> Iterator[tuple[str, str]]:
    """(headings, text). The headings stay with the text, since one such as "Never" is part of its meaning."""
    path, bodies = [*above, section.heading], list(_bodies(section.blocks))
    if not (bodies or section.children):  # A heading with nothing under it is the note.
        bodies = [path.pop()]
    yield from ((" > ".join(filter(None, path)), body) for body in bodies if body)
    for child in section.children:
        yield from _passages(child, path)


def _bodies(blocks: Sequence[Block]) -> Iterator[str]:
    """Code and numbered steps stay with the text before them. A line ending in a colon leads each of its bullets."""
    held = ""
    for block in blocks:
        leads = held.rstrip("*_ ").endswith(":") or (held.startswith("**") and held.endswith("**"))
        splits = block.kind is BlockKind.BULLETS or block.rows
        if block.kind in (BlockKind.CODE, BlockKind.NUMBERED) or (leads and not splits):
            held = f"{held}\n{dedent(block.text).strip()}".strip()
            continue
        if held and not leads:
            yield held
        yield from (f"{held} {part}" if leads else part for part in _parts(block))
        held = "" if splits else dedent(block.text).strip()
    if held:
        yield held


def _parts(block: Block) -> Iterator[str]:
    yield from (f"{item.box} {item.text}".lstrip() for item in block.items)
    for row in block.rows[1:]:
        yield "; ".join(f"{name}: {cell}" for name, cell in zip(block.rows[0], row, strict=False) if cell)
