"""The hot index: a summary of all the lessons within a budget. The same ledger always gives the same index."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, zip_longest

from nervous.corpus.brief.quoting import marks, quoted
from nervous.corpus.brief.shortening import length
from nervous.corpus.brief.tokens import clip, estimate
from nervous.corpus.ledgers.lessons import Lesson, by_pattern, current, gist
from nervous.corpus.seal.seal import Level
from nervous.corpus.verification import Corpus

NO_PATTERN = "no pattern"
SMALLEST_CHARACTERS = 260  # Room for the footer and the heading of the unsealed part, with no lesson.
# Tokens for one lesson's text: the roomy width if every lesson fits at it, or else the widest crowded one that fits.
_ROOMY_WIDTH = 1500
_CROWDED_WIDTHS = range(10, 301)
_NAME_WIDTHS = (400, 60, 48, 40, 36, 32, 28, 24, 20)
# Under a signed seal, this share is always kept for later entries, so that they never push out a sealed line.
_UNSEALED_SHARE = 0.2
_UNSEALED_HEADING = "Unsealed, so an agent's words and not the operator's:"
_FOOTER = (
    "Shown: {} of {} lessons. Left out: {} lessons, {} pattern names. "
    "Search them all with `nervous lesson search WORDS`; read one whole with `nervous lesson show ID`."
)
# Room is kept for this, so that the number of unsealed lessons has no effect on the sealed part.
_LONGEST_FOOTER = (_FOOTER.format(*[9_999_999] * 4), "")
_Size = Callable[[str], int]  # A line's cost, in tokens or in characters.
# Finding the width that fits asks for the same texts many times.
_quoted = lru_cache(maxsize=1024)(quoted)


@dataclass(frozen=True)
class _Pattern:
    name: str
    lessons: list[Lesson]  # In the order in which they get a line.


@dataclass(frozen=True)
class _Part:
    lines: list[str]
    lessons_shown: int
    names_left_out: int


def of(corpus: Corpus, budget_tokens: int | None = None) -> str:
    return render(corpus.lessons, budget_tokens or corpus.index_tokens, signed=corpus.seal.level is Level.SIGNED)


def render(lessons: Sequence[Lesson], budget_tokens: int, *, signed: bool) -> str:
    sealed, unsealed = _patterns(lessons, unsealed=False), _patterns(lessons, unsealed=True)
    room = budget_tokens - _cost(_LONGEST_FOOTER, estimate)
    reserved = max(int(room * _UNSEALED_SHARE), _cost([_UNSEALED_HEADING], estimate)) if signed else 0
    return _render(sealed, unsealed, room, reserved, estimate)


def within_characters(lessons: Sequence[Lesson], most: int) -> str:
    """The index by length and not by tokens. From `least_characters` up, it names every pattern in full."""
    sealed, unsealed = _patterns(lessons, unsealed=False), _patterns(lessons, unsealed=True)
    room = most - _cost(_LONGEST_FOOTER, length)
    wanted = max(int(room * _UNSEALED_SHARE), _names_length(unsealed)) if unsealed else 0
    reserved = max(min(wanted, room - _names_length(sealed)), _cost([_UNSEALED_HEADING], length) if unsealed else 0)
    return _render(sealed, unsealed, room, reserved, length)


def least_characters(lessons: Sequence[Lesson]) -> int:
    """The length that the index needs to name every pattern."""
    names = sum(_names_length(_patterns(lessons, unsealed=unsealed)) for unsealed in (False, True))
    return _cost(_LONGEST_FOOTER, length) + names


def names_every_pattern(index: str, lessons: Sequence[Lesson]) -> bool:
    return all(one.name in index for unsealed in (False, True) for one in _patterns(lessons, unsealed=unsealed))


def _names_length(patterns: list[_Pattern]) -> int:
    if not patterns:
        return 0
    heading = [_UNSEALED_HEADING] if patterns[0].lessons[0].unsealed else []
    return _cost([*heading, _names_opening(patterns), *(f" {pattern.name}" for pattern in patterns)], length)


def _render(sealed: list[_Pattern], unsealed: list[_Pattern], room: int, reserved: int, size: _Size) -> str:
    total = sum(len(pattern.lessons) for pattern in sealed + unsealed)
    if not total:
        return "There are no lessons yet. Record one with `nervous lesson add TEXT --pattern NAME`.\n"
    parts = [_fit(sealed, room - reserved, size)]
    lines = list(parts[0].lines)
    if unsealed:
        lines.append(_UNSEALED_HEADING)
        parts.append(_fit(unsealed, room - _cost(lines, size), size))
        lines += parts[1].lines
    shown = sum(part.lessons_shown for part in parts)
    footer = _FOOTER.format(shown, total, total - shown, sum(part.names_left_out for part in parts))
    return "\n".join([*lines, "", footer]) + "\n"


def _patterns(lessons: Sequence[Lesson], *, unsealed: bool) -> list[_Pattern]:
    """The commonest pattern first."""
    grouped = by_pattern(lesson for lesson in current(lessons) if lesson.unsealed is unsealed)
    return [
        _Pattern(quoted(members[0].pattern) or NO_PATTERN, sorted(members, key=_rank))
        for _, members in sorted(grouped.items(), key=lambda item: (-len(item[1]), item[0]))
    ]


def _rank(lesson: Lesson) -> tuple[bool, bool, int]:
    """Accepted lessons come before drafts, a person's before an agent's, and newer before older."""
    return lesson.draft, lesson.by_agent, -lesson.id


def _names_opening(patterns: list[_Pattern]) -> str:
    return "- [names only, unsealed] " if patterns[0].lessons[0].unsealed else "- [names only] "


def _fit(patterns: list[_Pattern], room: int, size: _Size) -> _Part:
    if not patterns:
        return _Part([], 0, 0)

    def too_wide(width: int) -> bool:
        return not _fits((_first_line(pattern, width) for pattern in patterns), room, size)

    if not too_wide(_ROOMY_WIDTH):
        part = _with_further_lines(patterns, _ROOMY_WIDTH, room, size)
        if part.lessons_shown == sum(len(pattern.lessons) for pattern in patterns):
            return part
    # Bisection ends next to a width that it has tried, so the one that we take is known to fit.
    fitting = bisect_left(_CROWDED_WIDTHS, True, key=too_wide)
    if not fitting:
        return _names_only(patterns, room, size)
    return _with_further_lines(patterns, _CROWDED_WIDTHS[fitting - 1], room, size)


def _with_further_lines(patterns: list[_Pattern], width: int, room: int, size: _Size) -> _Part:
    """Each pattern's second lesson, then each one's third, while there is room."""
    blocks = [[_first_line(pattern, width)] for pattern in patterns]
    room -= _cost([block[0] for block in blocks], size)
    rounds = zip_longest(*(pattern.lessons[1:] for pattern in patterns))
    for block, lesson in chain.from_iterable(zip(blocks, lessons, strict=True) for lessons in rounds):
        if lesson is not None:
            line = f"  - {_marks(lesson)} {_text(lesson, width)}"
            room -= _cost([line], size)
            if room < 0:
                break
            block.append(line)
    lines = list(chain.from_iterable(blocks))
    return _Part(lines, len(lines), 0)


def _names_only(patterns: list[_Pattern], room: int, size: _Size) -> _Part:
    """Every name, shortened if need be, and a line for the commonest patterns with what room is left."""
    opening = _names_opening(patterns)
    room -= _cost([opening], size)
    width = next(
        (width for width in _NAME_WIDTHS if _fits((_name(pattern, width) for pattern in patterns), room, size)),
        _NAME_WIDTHS[0],  # If even the shortest do not all fit, show fewer names, whole.
    )
    names = []
    for pattern in patterns:
        name = _name(pattern, width)
        if _cost([name], size) > room:
            break
        room -= _cost([name], size)
        names.append(name)
    left_out = len(patterns) - len(names)
    lines = []
    for pattern, name in zip(patterns, names if not left_out else [], strict=False):
        line = _first_line(pattern, 30)
        room -= _cost([line], size) - _cost([name], size)
        if room < 0:
            break
        lines.append(line)
    # Each name's cost included a newline, which pays for its semicolon.
    rest = [opening + ";".join(names[len(lines) :]).lstrip()] if names[len(lines) :] else []
    return _Part(lines + rest, len(lines), left_out)


def _name(pattern: _Pattern, width: int) -> str:
    whole = f" {pattern.name}"
    if estimate(whole) <= width:
        return whole
    # Names in a family tend to differ at the end.
    ending = clip(whole[::-1], width // 3).removesuffix("…")[::-1].lstrip("#<")
    return clip(whole, width - estimate(ending)) + ending


def _marks(lesson: Lesson) -> str:
    draft = lesson.draft and (f"proposed in place of {lesson.supersedes}" if lesson.supersedes else "draft")
    whose = "unsealed" if lesson.unsealed else lesson.by_agent and "an agent's"
    return marks(lesson.id, draft, whose, lesson.disputed_by and f"disputed by {lesson.disputed_by}")


def _first_line(pattern: _Pattern, width: int) -> str:
    lesson = pattern.lessons[0]
    count = f" ({len(pattern.lessons)})" if len(pattern.lessons) > 1 else ""
    return f"- {_marks(lesson)} {pattern.name}{count}: {_text(lesson, width)}"


def _text(lesson: Lesson, width: int) -> str:
    return clip(_quoted(gist(lesson.text), max(width, _CROWDED_WIDTHS[-1]) * 12), width)


def _cost(lines: Sequence[str], size: _Size) -> int:
    return sum(size(line) + 1 for line in lines)


def _fits(lines: Iterator[str], room: int, size: _Size) -> bool:
    """Stops at the first line too many, so that the work depends on the budget and not on the archive."""
    for line in lines:
        room -= _cost([line], size)
        if room < 0:
            return False
    return True
