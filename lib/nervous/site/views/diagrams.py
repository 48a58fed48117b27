"""The layout of a Mermaid flowchart or state diagram, narrow enough for a phone.

The boxes stand in one column. Under each are the ways out of it, and each of those joins a line that runs down the
margin to the box that it leads to.
"""

import re
import textwrap
from collections import defaultdict
from typing import NamedTuple

WIDTH = 320
BOX_HEIGHT = 30
LINE_HEIGHT = 17
_LANE_WIDTH = 10
_CHARACTER_WIDTH = 6.2
_KINDS = ("flowchart", "graph", "stateDiagram")
_NODE = r"(\[\*\]|\w+)(?:[\[({]+\"?(.*?)\"?[\])}]+)?"
_ARROW = re.compile(rf"{_NODE} *(?:-- (.+?) )?-->(?:\|(.+?)\|)? *{_NODE}(?: *: *(.+))?")


class Exit(NamedTuple):
    y: int
    lines: list[str]  # why it is taken
    target: str  # the label of the box that it leads to
    path: str


class Box(NamedTuple):
    y: int
    label: str
    exits: list[Exit]


class Diagram(NamedTuple):
    left: int
    height: int
    boxes: list[Box]


def of_mermaid(source: str) -> Diagram | None:
    """None unless every line is an arrow between two boxes, since a drawing must leave nothing out."""
    kind, *lines = filter(None, map(str.strip, source.splitlines()))
    arrows = [found for line in lines if (found := _ARROW.fullmatch(line))]
    if not kind.startswith(_KINDS) or not arrows or len(arrows) < len(lines):
        return None
    labels: dict[str, str] = {}
    ways: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for arrow in arrows:
        start, start_label, between, piped, end, end_label, after = arrow.groups()
        start, end = start.replace("[*]", "start"), end.replace("[*]", "end")
        labels[start] = start_label or labels.get(start, start)
        labels[end] = end_label or labels.get(end, end)
        ways[start].append((end, between or piped or after or ""))
    return _lay_out(labels, ways)


def _lay_out(labels: dict[str, str], ways: dict[str, list[tuple[str, str]]]) -> Diagram:
    targets = [name for name in labels if any(end == name for out in ways.values() for end, _ in out)]
    left = _LANE_WIDTH * (len(targets) + 2)
    columns = max(16, int((WIDTH - left - 12) / _CHARACTER_WIDTH))
    tops, rows, y = {}, defaultdict(list), 1
    for name in labels:
        tops[name], y = y, y + BOX_HEIGHT + LINE_HEIGHT
        for end, why in ways[name]:
            lines = [line for reason in why.split("<br>") for line in textwrap.wrap(reason, columns)]
            rows[name].append((y, lines, end))
            y += LINE_HEIGHT * (len(lines) + 1) + 4

    def exit_of(y: int, lines: list[str], end: str) -> Exit:
        lane = _LANE_WIDTH * (targets.index(end) + 1)
        return Exit(y, lines, labels[end], f"M{left + 6} {y - 4}H{lane}V{tops[end] + BOX_HEIGHT // 2}H{left - 1}")

    return Diagram(left, y, [Box(tops[name], labels[name], [exit_of(*row) for row in rows[name]]) for name in labels])
