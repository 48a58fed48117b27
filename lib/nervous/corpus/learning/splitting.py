"""Decide where one lesson ends and the next begins in a Markdown file.

A bullet that can stand alone is a lesson. Anything that would lose its meaning if it were split is kept together: an
entry with fields, numbered steps, a list with the sentence that introduces it, and code with the text before it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from nervous.common.markdown import Block, BlockKind, Section

# The usual parts of one entry in a log of lessons, as sub-headings or as labels.
_FIELD = (
    r"summary|details?|description|(?:suggested )?(?:action|fix)|metadata|context|problem|issue|error|mistake|symptom"
    r"|(?:root )?cause|solution|resolution|correction|prevention|impact|outcome|result|rule|lesson(?: learned)?"
    r"|takeaway|reason|rationale|why(?: it matters)?|what (?:happened|went wrong|to do(?: instead)?)|how to apply"
    r"|trigger|pattern|examples?|wrong|right|correct|bad|good|date|tags|status|priority|source"
)
_FIELD_HEADING = re.compile(rf"\W*(?:the )?(?:{_FIELD})\W*", re.IGNORECASE)
_FIELD_LABEL = re.compile(rf"\W*({_FIELD})[*_]*:", re.IGNORECASE)
_BOLD_LABEL = re.compile(r"\*\*([^*\n]{1,40}?)(?:\*\*[:\uff1a]|[:\uff1a]\*\*)")
_NEGATION = (
    r"\b(?:never|not|none|don['\u2019]?ts?|avoid\w*|forbidden|prohibited|banned|disallowed|deprecated|off.limits|no.nos?|mustn.t|shouldn.t"
    r"|anti.?patterns?|bad|wrong|nunca|jamais|niemals|никогда|нельзя)\b|禁止|不要|금지|[\u274c\u26d4\U0001f6ab]"
)
# Words that change what every item under them means.
_DIRECTIVE = re.compile(rf"{_NEGATION}|\b(?:always|must|only|ask)\b|^\W*(?:do|when|before|after|if)\b", re.IGNORECASE)
_INTRODUCES = re.compile(r"[:\uff1a][*_]*\Z|\A(\*\*|__)[^\n]+\1\Z")
_POINTS_AHEAD = re.compile(r"\b(?:following|these|below)\b", re.IGNORECASE)
_COLLECTION = re.compile(r"lesson|learn|rules|gotcha|pitfall|mistakes|tips|principles|guidelines", re.IGNORECASE)
_SEQUENCE = re.compile(r"step|order|sequence|procedure|^\W*(?:first|then|next|finally)\b", re.IGNORECASE)
_GENERIC_TITLE = re.compile(r"\b(?:lessons|learnings|errors)\b|\.md\b", re.IGNORECASE)
_BOILERPLATE = re.compile(r"This file provides guidance to [^\n]*\Z")
_PATTERN_KEY = re.compile(r"^\W*pattern.key[*:]+ *`?([^\s`]+)", re.IGNORECASE | re.MULTILINE)
_SHORT_LEAD_IN_CHARACTERS = 80


@dataclass(frozen=True, order=True)
class Found:
    line: int
    text: str
    pattern: str


class Splitter:
    def __init__(self, document: Section) -> None:
        self.found: list[Found] = []
        self.left_out_lines: list[int] = []  # Prose that introduces the file, and is no lesson.
        top = document.children
        # A lone first-level heading names the file, and not a kind of failure.
        self._title = top[0] if len(top) == 1 and top[0].depth == 1 else None
        # Sub-headings that several sections share are an entry's fields, in any language.
        self._layouts = Counter(_layout(section) for section in document.walk() if len(section.children) > 1)
        self._split(document, ())
        self.found.sort()

    def _split(self, section: Section, outer: Sequence[Section]) -> None:
        # "Never" applies to every section under it, and a field such as "Example" means nothing without its parent.
        parent = outer[-1] if _is_field(section) and outer[-1] is not self._title else None
        context = "".join(_as_lead_in(one.heading) for one in outer if one is parent or _is_directive(one.heading))
        category = next((one.heading for one in reversed(outer) if one is not self._title), "")
        if section.depth and self._has_field_sections(section):
            self._add_with_fields(section, context, category)
            return
        blocks = self._without_preamble(section)
        if section.depth and _is_one_lesson(section.heading, blocks, bool(context)):
            for number, entry in enumerate(_entries(blocks)):
                texts = [context + section.heading, *(block.text for block in entry)]
                self._add_whole(entry[0].line if number else section.line, texts, category)
        else:
            self._split_blocks(section, blocks, context, category)
        for child in section.children:
            self._split(child, (*outer, section))

    def _add_with_fields(self, section: Section, context: str, category: str) -> None:
        texts = [block.text for block in section.blocks]
        for part in list(section.walk())[1:]:
            texts += [f"{'#' * part.depth} {part.heading}", *(block.text for block in part.blocks)]
        if any(part.blocks for part in section.walk()):
            self._add_whole(section.line, [context + section.heading, *texts], category)

    def _has_field_sections(self, section: Section) -> bool:
        fields = sum(map(_is_field, section.children))
        has_prose = any(block.kind is BlockKind.PROSE for child in section.children for block in child.blocks)
        return fields * 2 > len(section.children) or (has_prose and self._layouts[_layout(section)] > 1)

    def _without_preamble(self, section: Section) -> list[Block]:
        """Leave out what only describes the file. A rule is kept wherever it stands."""
        is_generic_title = section is self._title and _GENERIC_TITLE.search(section.heading)
        has_body = section.children or any(block.items for block in section.blocks)
        may_be_preamble = not section.depth or (is_generic_title and has_body)
        kept: list[Block] = []
        for block, following in zip(section.blocks, [*section.blocks[1:], None], strict=False):
            introduces = following is not None and following.kind is not BlockKind.PROSE and _is_lead_in(block)
            describes = block.kind is BlockKind.PROSE and not (kept or introduces or _DIRECTIVE.search(block.text))
            if _BOILERPLATE.match(block.text) or (may_be_preamble and describes):
                self.left_out_lines.append(block.line)
            else:
                kept.append(block)
        return kept

    def _add_whole(self, line: int, texts: Sequence[str], category: str) -> None:
        text = "\n\n".join(texts)
        key = _PATTERN_KEY.search(text)
        self.found.append(Found(line, text, key[1] if key else category))

    def _split_blocks(self, section: Section, blocks: Sequence[Block], context: str, category: str) -> None:
        pattern = "" if section is self._title else section.heading
        item_context = context + (_as_lead_in(section.heading) if _is_directive(section.heading) else "")
        prose: list[str] = []
        lead_in, after_item = "", False
        for block, following in zip(blocks, [*blocks[1:], None], strict=False):
            if block.items and _items_stand_alone(block, lead_in, section.heading):
                opening = item_context + _as_lead_in(lead_in)
                self.found += [Found(item.line, _join(opening, item.text), pattern) for item in block.items]
                after_item = True
            elif block.items:
                self.found.append(Found(block.line, f"{item_context}{lead_in}\n{block.text}".strip(), pattern))
                after_item = True
            elif following and following.items and _is_lead_in(block):
                lead_in = block.text
            elif after_item and (block.kind is BlockKind.CODE or (following and following.kind is BlockKind.CODE)):
                last = self.found[-1]
                self.found[-1] = Found(last.line, f"{last.text}\n\n{block.text}", last.pattern)
            else:
                prose.append(block.text)
                lead_in, after_item = "", False
        if prose:
            self._add_whole(section.line, [context + section.heading, *prose], category)


def _entries(blocks: Sequence[Block]) -> list[list[Block]]:
    """Several entries may share a heading. Each begins with the same label, such as "Mistake:"."""
    labels = [found[1] if (found := _FIELD_LABEL.match(block.text)) else None for block in blocks]
    starts = [index for index, label in enumerate(labels) if index == 0 or (label and label == labels[0])]
    return [list(blocks[start:end]) for start, end in pairwise([*starts, len(blocks)])]


def _layout(section: Section) -> tuple[str, ...]:
    return tuple(child.heading.casefold() for child in section.children)


def _is_field(section: Section) -> bool:
    return _FIELD_HEADING.fullmatch(section.heading) is not None


def _is_directive(heading: str) -> bool:
    return bool(_DIRECTIVE.search(heading)) or heading.endswith(":")


def _is_lead_in(block: Block) -> bool:
    """Whether a paragraph, if a list follows it, says how to read that list."""
    short_directive = len(block.text.split()) <= 5 and not block.text.endswith(".") and _DIRECTIVE.search(block.text)
    points_ahead = _POINTS_AHEAD.search(block.text) and _DIRECTIVE.search(block.text)
    return block.kind is BlockKind.PROSE and bool(_INTRODUCES.search(block.text) or short_directive or points_ahead)


def _as_lead_in(text: str) -> str:
    return text and (f"{text} " if text.rstrip("*_").endswith((":", "\uff1a", ".")) else f"{text}: ")


def _join(opening: str, text: str) -> str:
    """A fence must begin its line."""
    return f"{opening.rstrip()}\n{text}".lstrip() if text.startswith(("```", "~~~")) else opening + text


def _is_one_lesson(heading: str, blocks: Sequence[Block], is_governed: bool) -> bool:
    """Whether a section's own blocks are an entry with labelled fields, a procedure, or a list of mere names."""
    items = [item.text for block in blocks for item in block.items]
    if _has_labels(blocks, items) or any(_is_steps(block, heading) for block in blocks):
        return True
    introduced = is_governed or _is_directive(heading) or _COLLECTION.search(heading) or any(map(_is_lead_in, blocks))
    return not introduced and _are_fragments(items)


def _has_labels(blocks: Sequence[Block], items: Sequence[str]) -> bool:
    paragraphs = [block for block in blocks if block.kind is BlockKind.PROSE]
    labels = [label[1].casefold() for text in items if (label := _FIELD_LABEL.match(text))]
    return (
        any(_FIELD_LABEL.match(block.text) for block in paragraphs)
        or sum(bool(_BOLD_LABEL.match(block.text)) for block in paragraphs if not _is_lead_in(block)) > 1
        or (len(set(labels)) > 1 and len(labels) * 2 >= len(items))
    )


def _is_steps(block: Block, heading: str) -> bool:
    """A numbered list is a procedure, unless its heading says that it collects lessons or prohibitions."""
    if block.kind is not BlockKind.NUMBERED or (len(block.items) == 1 and block.text.lstrip().startswith("1")):
        return False
    in_sequence = any(map(_SEQUENCE.search, [heading, *(item.text[:8] for item in block.items)]))
    return in_sequence or not (not heading or _COLLECTION.search(heading) or re.search(_NEGATION, heading, re.I))


def _are_fragments(items: Sequence[str], fewest_words: int = 3) -> bool:
    """Such as a list of names or files. Text in Chinese or Japanese has no spaces, so it is judged by its length."""
    words = [len(text.split()) if text.isascii() else max(len(text.split()), len(text) // 4) for text in items]
    return len(items) > 1 and median(words) < fewest_words and not any(text.endswith((".", "\u3002")) for text in items)


def _items_stand_alone(block: Block, lead_in: str, heading: str) -> bool:
    """Whether each item of a list, after a copy of its lead-in, is a lesson."""
    if not lead_in:
        return not _is_steps(block, heading)
    if len(lead_in) > _SHORT_LEAD_IN_CHARACTERS or _is_steps(block, lead_in):
        return False
    return bool(_DIRECTIVE.search(lead_in)) or not _are_fragments([item.text for item in block.items], 5)
