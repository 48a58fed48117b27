"""Change one value in YAML text, and leave every other character as it is.

The parser says where the value stands, and only that place is rewritten. A round trip through ruamel.yaml would
re-indent the file, and drop the comments that follow a deleted key or come before `---`.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import yaml

Place = Sequence[str | int]  # keys, and positions in lists, from the top of the document
Lines = Callable[[int], list[str]]  # an entry's lines, given how far the file indents each level

_LINE = re.compile("[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029]|$)")  # as YAML counts them
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def inline(value: Any) -> str:
    """A value as YAML on one line."""
    plain = not isinstance(value, str) or value.isprintable()
    text = yaml.safe_dump(
        value,
        default_flow_style=True,
        default_style=None if plain else '"',
        allow_unicode=plain,
        width=2**30,
        sort_keys=False,
    )
    return text.removesuffix("\n...\n").removesuffix("\n")


def put(text: str, place: Place, value: Any, lines: Lines | None = None) -> str:
    """Set a key, or add an item after a list's last. `lines` spells out a new entry, if it is to have comments."""
    source = _Source(text)
    above, parent = source.find(place[:-1])
    last = place[-1]
    if not isinstance(parent, yaml.CollectionNode) or not (parent.value or source.is_in_brackets(place[:-1])):
        if len(place) == 1:
            return source.insert(len(source.lines), 0, (lines or _block(last, value))(2))
        whole = [value] if isinstance(last, int) else {last: value}
        return put(text, place[:-1], whole, lines and _below(place[-2], lines))
    if isinstance(last, int) and isinstance(parent, yaml.MappingNode):
        return put(source.as_list(above, parent), place, value, lines)
    key, old = source.find(place)
    if key is not None and old is not None:
        return source.replace(key, old, value, lines or _block(last, value), in_brackets=bool(parent.flow_style))
    if parent.flow_style:
        return source.insert_in_brackets(parent, last, value)
    margin = source.margin_of_items(parent)
    step = margin - above.start_mark.column if above is not None else 0
    end = source.line_for_a_top_key(last) if above is None else source.end_line(above, parent)
    return source.insert(end, margin, (lines or _block(last, value))(step or 2))


def delete(text: str, place: Place) -> str:
    """Remove a key or an item, with the comments that are indented below it."""
    source = _Source(text)
    (_, parent), (key, value) = source.find(place[:-1]), source.find(place)
    if parent is None or value is None:
        return text
    if not parent.flow_style:
        first = (key or value).start_mark.line
        return "".join(source.lines[:first] + source.lines[source.end_line(key, value) :])
    before, after = text[: source.at((key or value).start_mark)], text[source.at(value.end_mark) :]
    if comma := re.match(r"\s*,\s*", after):
        return before + after[comma.end() :]
    return re.sub(r",?\s*\Z", "", before) + after


def _block(key: str | int, value: Any) -> Lines:
    def lines(step: int) -> list[str]:
        if isinstance(key, int):
            first, *rest = (line for pair in value.items() for line in _block(*pair)(step))
            return [f"- {first}", *(f"  {line}" for line in rest)]
        if not _is_nested(value):
            return [f"{inline(key)}: {inline(value)}"]
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return _below(key, lambda step: [line for pair in pairs for line in _block(*pair)(step)])(step)

    return lines


def _below(key: str | int, lines: Lines) -> Lines:
    return lambda step: [f"{inline(key)}:", *(" " * step + line for line in lines(step))]


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def _is_block(node: yaml.Node) -> bool:
    return not node.flow_style if isinstance(node, yaml.CollectionNode) else getattr(node, "style", "") in ("|", ">")


class _Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self.lines: list[str] = [line for line in _LINE.findall(text) if line]
        self.ending = found[0] if (found := re.search("\r\n|\r|\n", text)) else "\n"
        self.root: Any = yaml.compose(text, Loader=_LOADER)

    def find(self, place: Place) -> tuple[Any, Any]:
        """The nodes of the key and the value at a place. A list's item has no key."""
        key, node = None, self.root
        for step in place:
            if isinstance(node, yaml.MappingNode) and isinstance(step, str):
                key, node = next((pair for pair in node.value if pair[0].value == step), (None, None))
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                key, node = None, node.value[step]
            else:
                return None, None
        return key, node

    def is_in_brackets(self, place: Place) -> bool:
        return bool(self.find(place[:-1])[1].flow_style)

    def at(self, mark: Any) -> int:
        return sum(map(len, self.lines[: mark.line])) + int(mark.column)  # libyaml's own index counts bytes

    def margin_of_items(self, parent: Any) -> int:
        first = parent.value[0]
        return int(first[0].start_mark.column) if isinstance(first, tuple) else self._dash(first)

    def end_line(self, key: Any, value: Any) -> int:
        """The line after an entry. A comment that is not indented below it belongs to the next one."""
        margin = self._dash(value) if key is None else key.start_mark.column
        end = max((key or value).start_mark.line, 0 if _is_block(value) else value.end_mark.line) + 1
        own_items = ("- ",) if key is not None and isinstance(value, yaml.SequenceNode) else ()
        for number in range(end, len(self.lines)):
            body = self.lines[number].lstrip(" ")
            if body.strip() and (len(self.lines[number]) - len(body) > margin or body.startswith(own_items)):
                end = number + 1
            elif body.strip() and not body.startswith("#"):
                break
        return int(end)

    def line_for_a_top_key(self, key: str | int) -> int:
        """Above `daemons` and its comment, so that an entry can still be typed at the end of the file."""
        found = next((each for each, _ in self.root.value if each.value.lower() == "daemons" != key), None)
        if found is None:
            return int(self.root.end_mark.line + bool(self.root.end_mark.column))
        line = int(found.start_mark.line)
        while line > self.root.start_mark.line and self.lines[line - 1].startswith("#"):
            line -= 1
        return line

    def insert(self, line: int, margin: int, new: list[str], end: int | None = None) -> str:
        head = "".join(self.lines[:line])
        head += self.ending if head and not head.endswith(("\r", "\n")) else ""
        return head + "".join(" " * margin + each + self.ending for each in new) + "".join(self.lines[end or line :])

    def insert_in_brackets(self, parent: Any, key: str | int, value: Any) -> str:
        """As JSON, which is valid YAML too, since a file in braces may be JSON."""
        if isinstance(key, int):
            at = self.at(parent.value[-1].end_mark) if parent.value else self.at(parent.end_mark) - 1
            return self.text[:at] + ", " * bool(parent.value) + _json(value) + self.text[at:]
        at = self.text.index("{", self.at(parent.start_mark)) + 1
        return self.text[:at] + _json({key: value})[1:-1] + ", " * bool(parent.value) + self.text[at:]

    def replace(self, key: Any, old: Any, value: Any, lines: Lines, *, in_brackets: bool) -> str:
        start, end, after_key = self.at(old.start_mark), self.at(old.end_mark), self.at(key.end_mark)
        line, margin = key.start_mark.line, key.start_mark.column
        if start < after_key:  # an alias, whose marks are those of its anchor
            alias = re.compile(r"\*[\w-]+").search(self.text, after_key)
            start, end = alias.span() if alias else (start, end)
        elif _is_block(old):
            return self.insert(line, margin, lines(2), self.end_line(key, old))
        head, tail = self.text[:start].rstrip(" "), self.text[end:]
        if in_brackets or not _is_nested(value):
            return f"{head} {_json(value) if in_brackets else inline(value)}{tail}"
        emptied = _Source(head + tail)
        return emptied.insert(emptied.end_line(key, key), margin, lines(2)[1:])

    def as_list(self, key: Any, only: Any) -> str:
        """Put a mapping that stands alone into a list."""
        start, end = self.at(only.start_mark), self.at(only.end_mark)
        if only.flow_style:
            return f"{self.text[:start]}[{self.text[start:end]}]{self.text[end:]}"
        first, last = only.start_mark.line + 1, self.end_line(key, only)
        rest = [f"  {line}" if line.strip() else line for line in self.lines[first:last]]
        return f"{self.text[:start]}- {self.lines[first - 1][only.start_mark.column :]}" + "".join(
            rest + self.lines[last:]
        )

    def _dash(self, item: Any) -> int:
        line = self.lines[item.start_mark.line]
        return len(line) - len(line.lstrip(" "))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
