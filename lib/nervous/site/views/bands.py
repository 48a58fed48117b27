"""A stretch of time as a row of cells, each with the shape of its state."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from nervous.reflex.core.policy import HEALTHY, State

CELL_S = 900
CELLS_A_DAY = 96
UNREAD = -1
# Mildest first: a cell shows the last of these that was seen in it. Each has a shape of its own, as spans of a
# cell's 24 units of height, so that colour is never the only difference.
_SHAPES = {
    State.IDLE: ((21, 24),),
    State.WAITING: ((16, 24),),
    State.WORKING: ((11, 24),),
    State.UNKNOWN: ((0, 5), (9.5, 14.5), (19, 24)),
    State.OVERDUE: ((0, 16), (19, 24)),
    State.FROZEN: ((0, 24),),
    State.DEAD: ((0, 12),),
}
_MILDEST_FIRST = list(_SHAPES)
SEVERITY = {state: rank for rank, state in enumerate(_MILDEST_FIRST)}


class Band(NamedTuple):
    cells: int
    shapes: list[tuple[State, float, str]]  # SVG paths, each with its stroke's width; dashes make the cells
    description: str


def band(seen: Iterable[tuple[float, State]], start: float, cell_s: float, cells: int) -> Band:
    return draw(ranks(seen, start, cell_s, cells))


def ranks(seen: Iterable[tuple[float, State]], start: float, cell_s: float, cells: int) -> list[int]:
    """The severity of the worst state in each cell."""
    worst = [UNREAD] * cells
    for at, state in seen:
        cell = int((at - start) // cell_s)
        if 0 <= cell < cells and SEVERITY[state] > worst[cell]:
            worst[cell] = SEVERITY[state]
    return worst


def draw(cells: Sequence[int]) -> Band:
    runs: dict[State, list[tuple[int, int]]] = defaultdict(list)
    position = 0
    for rank, run in groupby(cells):
        length = len(list(run))
        if rank != UNREAD:
            runs[_MILDEST_FIRST[rank]].append((position, length))
        position += length
    shapes = [
        (state, bottom - top, "".join(f"M{x} {(top + bottom) / 2:g}h{width}" for x, width in spans))
        for state, spans in runs.items()
        for top, bottom in _SHAPES[state]
    ]
    unwell = [f"{state} {_times(len(spans))}" for state, spans in runs.items() if state not in HEALTHY]
    return Band(len(cells), shapes, ", ".join(unwell) or ("healthy whenever read" if runs else "no readings"))


def _times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number} times")


LEGEND = [(state, draw([SEVERITY[state]] * 3)) for state in _MILDEST_FIRST]
