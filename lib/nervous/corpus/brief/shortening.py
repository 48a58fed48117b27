"""Fit the brief into a number of characters, for a hook whose output is capped."""

from collections.abc import Mapping

_CLIPPED_LINE_CHARACTERS = 160
_LEFT_OUT = "({} more lines: run `nervous boot`.)"


def length(text: str) -> int:
    """In UTF-16 code units, as JavaScript programs such as Claude Code count: an emoji is two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def share(room: int, wanted: Mapping[str, int], weights: Mapping[str, int]) -> dict[str, int]:
    """Divide the room by weight. What one section does not need goes to the others."""
    given: dict[str, int] = {}
    weight_left = sum(weights[name] for name in wanted)
    for name in sorted(wanted, key=lambda name: wanted[name] / weights[name]):
        given[name] = min(wanted[name], max(room, 0) * weights[name] // weight_left)
        room, weight_left = room - given[name], weight_left - weights[name]
    return given


def first_lines(body: str, room: int, *, clip: bool) -> str:
    """As many lines as fit, then a count of the rest. Empty if not even the count fits."""
    if length(body) <= room:
        return body
    lines = [_clipped(line) if clip else line for line in body.strip().split("\n")]
    if length("\n".join(lines)) <= room:
        return "\n".join(lines)
    room -= length(_LEFT_OUT.format(len(lines))) + 1
    kept: list[str] = []
    while room >= 0 and (room_after := room - length(lines[len(kept)]) - 1) >= 0:
        kept.append(lines[len(kept)])
        room = room_after
    return "\n".join([*kept, "", _LEFT_OUT.format(len(lines) - len(kept))]).lstrip("\n") if room >= 0 else ""


def _clipped(line: str) -> str:
    return line if len(line) <= _CLIPPED_LINE_CHARACTERS else line[: _CLIPPED_LINE_CHARACTERS - 1].rstrip(" \\") + "…"
