"""The layout of a pod's graph: events in one column, and links as arcs beside it. That stays readable on a phone."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

ROW = 30
LEFT = 110  # the room for arcs
_MOST_NODES = 80


class Name(NamedTuple):
    """Of an event."""

    key: str
    signal_type: str
    project: str = ""  # empty for a global one

    def __str__(self) -> str:
        return f"{self.key} ({self.project})" if self.project else self.key


class Link(NamedTuple):
    source: Name
    relationship: str
    target: Name
    note: str


class Arc(NamedTuple):
    link: Link
    path: str


class Graph(NamedTuple):
    nodes: list[tuple[Name, int]]  # each with its y
    arcs: list[Arc]
    left_out: int

    @property
    def height(self) -> int:
        return ROW * len(self.nodes)


def of_links(links: Iterable[Link]) -> Graph | None:
    """Linked events are kept near each other. Of a large graph, the part around the best-linked events is drawn."""
    distinct = list(dict.fromkeys(links))
    neighbours: dict[Name, list[Name]] = defaultdict(list)
    for link in distinct:
        neighbours[link.source].append(link.target)
        neighbours[link.target].append(link.source)
    ys: dict[Name, int] = {}
    waiting = sorted(neighbours, key=lambda name: (len(neighbours[name]), name))
    while waiting and len(ys) < _MOST_NODES:
        if (name := waiting.pop()) not in ys:
            ys[name] = ROW * len(ys) + ROW // 2
            waiting += reversed(neighbours[name])
    arcs = [
        Arc(link, _arc(ys[link.source], ys[link.target]))
        for link in distinct
        if {link.source, link.target} <= ys.keys()
    ]
    return Graph(list(ys.items()), arcs, len(neighbours) - len(ys)) if ys else None


def _arc(start: int, end: int) -> str:
    reach = LEFT - min(1.3 * (LEFT - 12), 22 + 22 * math.sqrt(abs(end - start) / ROW))
    return f"M{LEFT - 6} {start}C{reach:.0f} {start} {reach:.0f} {end} {LEFT - 7} {end}"
