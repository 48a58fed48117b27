"""Sets of positions, held as the bits of an integer, and a score for every position at once."""

from collections.abc import Iterable, Iterator


def bitset(members: Iterable[int]) -> int:
    raw = bytearray()
    for position in members:
        if (missing := (position >> 3) + 1 - len(raw)) > 0:
            raw += bytes(missing)
        raw[position >> 3] |= 1 << (position & 7)
    return int.from_bytes(raw, "little")


def positions(members: int) -> Iterator[int]:
    """The highest first."""
    while members:
        position = members.bit_length() - 1
        yield position
        members ^= 1 << position


def without(members: int, others: int) -> int:
    """Faster than `members & ~others`, which makes a negative integer."""
    return members ^ (members & others)


class Tally:
    """A whole-number score for every text (a bit-sliced index): plane n holds bit n of each score."""

    def __init__(self) -> None:
        self._planes: list[int] = []

    def add_first(self, offers: Iterable[tuple[int, int]]) -> int:
        """Give each text the points of the first (set, points) that it is in. Returns the texts that got any."""
        addend: list[int] = []
        taken = 0
        for members, points in offers:
            if members and (fresh := members ^ (members & taken)):
                taken |= fresh
                addend += [0] * (points.bit_length() - len(addend))
                for number in range(points.bit_length()):
                    if points >> number & 1:
                        addend[number] = addend[number] | fresh if addend[number] else fresh
        self._add(addend)
        return taken

    def _add(self, addend: list[int]) -> None:
        """Long addition, a plane at a time."""
        planes, carry = self._planes, 0
        planes += [0] * (len(addend) - len(planes))
        for number, plane in enumerate(planes):
            digit = addend[number] if number < len(addend) else 0
            if digit and carry:
                half = plane ^ digit
                planes[number], carry = half ^ carry, (plane & digit) | (half & carry)
            elif one := digit or carry:
                planes[number], carry = plane ^ one, plane & one
        if carry:
            planes.append(carry)

    def best(self, among: int) -> Iterator[tuple[int, int]]:
        """The texts in a set as (position, points), the highest score first. Of equals, the later comes first."""
        waiting = [(among, len(self._planes), 0)]
        while waiting:
            members, number, points = waiting.pop()
            while number:
                number -= 1
                if higher := members & self._planes[number]:
                    if higher != members:
                        waiting.append((members ^ higher, number, points))
                    members, points = higher, points | 1 << number
            for position in positions(members):
                yield position, points
