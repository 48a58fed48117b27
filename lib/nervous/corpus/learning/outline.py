"""Parse Markdown into a tree of sections. Each block keeps its source text, so fences and numbering survive."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from nervous.corpus.memory import COMMENT, FRONT_MATTER

_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])(?:[ \t]+\[[ xX]\](?=\s))?")
# As they come from a web page or a word processor.
_PASTED_BULLET = re.compile("^\t?[\u2022\u25e6\u25aa][ \t]", re.MULTILINE)
_NO_BREAK_SPACE = re.compile("[\xa0\u2007\u202f]")


class Kind(Enum):
    PROSE = auto()
    CODE = auto()
    BULLETS = auto()
    NUMBERED = auto()


_KINDS = {
    "paragraph": Kind.PROSE,
    "blockquote": Kind.PROSE,
    "html_block": Kind.PROSE,
    "fence": Kind.CODE,
    "code_block": Kind.CODE,
    "bullet_list": Kind.BULLETS,
    "ordered_list": Kind.NUMBERED,
}


@dataclass(frozen=True)
class Item:
    line: int
    text: str  # Without its bullet or number, and with whatever is nested in it.


@dataclass(frozen=True)
class Block:
    kind: Kind
    line: int
    text: str
    items: tuple[Item, ...] = ()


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


def parse(markdown: str) -> Section:
    """The whole file, as a section with no heading."""
    markdown = FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), _NO_BREAK_SPACE.sub(" ", markdown))
    markdown = _PASTED_BULLET.sub("- ", markdown)
    lines = markdown.split("\n")
    tokens = MarkdownIt("commonmark").disable(["inline", "text_join", "reference"]).parse(markdown)
    open_sections = [Section("", 0, 1)]
    for node in SyntaxTreeNode(tokens).children:
        line, text = _source(node, lines)
        if node.type == "heading":
            section = Section(node.children[0].content, int(node.tag[1]), line)
            open_sections = [outer for outer in open_sections if outer.depth < section.depth]
            open_sections[-1].children.append(section)
            open_sections.append(section)
        elif node.type in _KINDS and (COMMENT.sub("", text) if node.type == "html_block" else text).strip():
            items = (_item(*_source(child, lines)) for child in node.children if child.type == "list_item")
            open_sections[-1].blocks.append(Block(_KINDS[node.type], line, text, tuple(i for i in items if i.text)))
    return open_sections[0]


def _source(node: SyntaxTreeNode, lines: list[str]) -> tuple[int, str]:
    start, end = node.map or (0, 0)
    return start + 1, "\n".join(lines[start:end]).rstrip()


def _item(line: int, source: str) -> Item:
    first, _, rest = source.partition("\n")
    return Item(line, f"{_MARKER.sub('', first, count=1).strip()}\n{textwrap.dedent(rest)}".strip("\ufeff \t\n"))
