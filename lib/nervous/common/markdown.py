"""Parse Markdown into a tree of sections. Each block keeps its source text, so fences and numbering survive."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

FRONT_MATTER = re.compile(r"\A\ufeff?---[ \t]*\n((?:[\w-]+:.*\n)(?:(?!---).*\n)*)---[ \t]*(?:\n|\Z)")
COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])(?:[ \t]+(\[[ xX]\])(?=\s))?")
# As they come from a web page or a word processor.
_PASTED_BULLET = re.compile("^\t?[\u2022\u25e6\u25aa][ \t]", re.MULTILINE)
_NO_BREAK_SPACE = re.compile("[\xa0\u2007\u202f]")


class BlockKind(Enum):
    PROSE = auto()
    CODE = auto()
    BULLETS = auto()
    NUMBERED = auto()


_KINDS = {
    "paragraph": BlockKind.PROSE,
    "blockquote": BlockKind.PROSE,
    "table": BlockKind.PROSE,
    "html_block": BlockKind.PROSE,
    "fence": BlockKind.CODE,
    "code_block": BlockKind.CODE,
    "bullet_list": BlockKind.BULLETS,
    "ordered_list": BlockKind.NUMBERED,
}


@dataclass(frozen=True)
class Item:
    line: int
    text: str  # Without its bullet or number, and with whatever is nested in it.
    box: str = ""  # A task's `[ ]` or `[x]`, which `text` leaves out too.


@dataclass(frozen=True)
class Block:
    kind: BlockKind
    line: int
    text: str
    items: tuple[Item, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()  # Of a table, with the names of its columns first.


@dataclass
class Section:
    heading: str
    depth: int
    line: int
    blocks: list[Block] = field(default_factory=list)
    children: list["Section"] = field(default_factory=list)

    def walk(self) -> Iterator["Section"]:
        yield self
        for child in self.children:
            yield from child.walk()


def front_matter(markdown: str) -> str:
    found = FRONT_MATTER.match(_NO_BREAK_SPACE.sub(" ", markdown))
    return found[1] if found else ""


def parse(markdown: str) -> Section:
    """The whole file less its front matter, as a section with no heading."""
    from markdown_it import MarkdownIt  # Not at the top: each boot needs the patterns, and only an import needs this.
    from markdown_it.tree import SyntaxTreeNode

    markdown = FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), _NO_BREAK_SPACE.sub(" ", markdown))
    markdown = _PASTED_BULLET.sub("- ", markdown)
    lines = markdown.split("\n")
    tokens = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join", "reference"]).parse(markdown)
    open_sections = [Section("", 0, 1)]
    for node in SyntaxTreeNode(tokens).children:
        line, text = _source(node, lines)
        if node.type == "heading":
            section = Section(node.children[0].content, int(node.tag[1]), line)
            open_sections = [outer for outer in open_sections if outer.depth < section.depth]
            open_sections[-1].children.append(section)
            open_sections.append(section)
        elif node.type in _KINDS and (COMMENT.sub("", text) if node.type == "html_block" else text).strip():
            open_sections[-1].blocks.append(Block(_KINDS[node.type], line, text, _items(node, lines), _rows(node)))
    return open_sections[0]


def _items(node: "SyntaxTreeNode", lines: list[str]) -> tuple[Item, ...]:
    items = (_item(*_source(child, lines)) for child in node.children if child.type == "list_item")
    return tuple(item for item in items if item.text)


def _rows(node: "SyntaxTreeNode") -> tuple[tuple[str, ...], ...]:
    parts = node.children if node.type == "table" else []
    return tuple(tuple(cell.children[0].content for cell in row.children) for part in parts for row in part.children)


def _source(node: "SyntaxTreeNode", lines: list[str]) -> tuple[int, str]:
    start, end = node.map or (0, 0)
    return start + 1, "\n".join(lines[start:end]).rstrip()


def _item(line: int, source: str) -> Item:
    first, _, rest = source.partition("\n")
    marker = _MARKER.match(first)
    text = f"{first[marker.end() if marker else 0 :].strip()}\n{textwrap.dedent(rest)}".strip("\ufeff \t\n")
    return Item(line, text, (marker and marker[1]) or "")
