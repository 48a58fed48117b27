"""Follow one transcript: the offset that has been read, and the turn's state at that offset."""

import os
import zlib
from typing import Any, NamedTuple

from nervous.reflex.core.reading import Turn, Work
from nervous.reflex.sensors.work.transcripts.events import REPLIES, Call, Event, EventKind
from nervous.reflex.sensors.work.transcripts.lines import Source, opened
from nervous.reflex.sensors.work.transcripts.results import Ended, Totals, count
from nervous.reflex.sensors.work.transcripts.scan import LIMIT_LINES, Head, Scan, read_head, scan
from nervous.reflex.sensors.work.transcripts.turns import Recent, TurnState, advance, is_repeat


class Cursor(NamedTuple):
    version: tuple[int, ...]  # see `version_of`
    offset: int
    checksum: int  # of the bytes just before the offset, to notice a file rewritten in place
    written_at: float
    headless: bool
    head: Head
    state: TurnState
    totals: Totals

    @property
    def inode(self) -> int:
        return self.version[0]

    def to_json(self) -> list[object]:
        state = self.state
        calls = [list(call) for call in state.calls]
        turn = [str(state.phase), calls, state.retry_at, state.at, state.error, str(state.marker), state.bare]
        turn += [state.request_within_s, [list(pair) for pair in state.recent.finished], state.recent.repeated]
        place = [list(self.version), self.offset, self.checksum, self.written_at]
        return [*place, self.headless, list(self.head), turn, [*self.totals[:-1], list(self.totals.returned)]]

    @classmethod
    def from_json(cls, saved: Any) -> "Cursor":
        """Raises TypeError or ValueError for what `to_json` did not give."""
        version, offset, checksum, written_at, headless, head, turn, (*counts, returned) = saved
        phase, calls, retry_at, at, error, marker, bare, request_within_s, finished, repeated = turn
        retry_at = None if retry_at is None else float(retry_at)
        state = TurnState(Turn(phase), tuple(Call(*call) for call in calls), retry_at, float(at), error, marker, bare)
        recent = Recent(tuple((call, result) for call, result in finished), repeated)
        state = state._replace(request_within_s=float(request_within_s), recent=recent)
        totals = Totals(*counts)._replace(returned=tuple(returned))
        return cls(tuple(version), int(offset), checksum, float(written_at), headless, Head(*head), state, totals)


class Progress(NamedTuple):
    """What was written since the last look."""

    replied_at: float | None = None
    advanced: bool = False  # some reply was more than a repeat of an earlier tool call
    ended: tuple[Ended, ...] = ()


def version_of(status: os.stat_result) -> tuple[int, ...]:
    # The change time also moves when we lose the right to read the file.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def follow(path: str, cursor: Cursor | None = None, not_before: float = 0.0) -> tuple[Cursor, Progress]:
    """Catch up with a file. Records added to `cursor`'s are known to date from `not_before` or later."""
    if cursor and cursor.version == version_of(os.stat(path)):
        return cursor, Progress()
    with opened(path) as source:
        if cursor and not _continues(source, cursor):
            cursor = None
        written_at = source.status.st_mtime
        head = cursor.head if cursor and cursor.state.at else read_head(source)
        first = max(source.start, cursor.offset if cursor else 0)
        found = scan(source, first, head, least_events=LIMIT_LINES if cursor else 2)
        head = head._replace(format=head.format or found.format, began_at=min(head.began_at or written_at, written_at))
        state = _resumed(cursor, complete=found.complete)
        timed = [(event, _time_of(event, written_at, not_before if cursor else None)) for event in found.events]
        state, totals, progress = _play(timed, state, cursor.totals if cursor else Totals())
        if _is_unknown(head, found, state, cursor):
            state = TurnState(Turn.UNKNOWN, at=written_at if head.format else 0.0)
        headless = bool(cursor and cursor.headless) if found.headless is None else found.headless
        checksum = _checksum(source, found.offset)
        version = version_of(source.status)
        return Cursor(version, found.offset, checksum, written_at, headless, head, state, totals), progress


def _is_unknown(head: Head, found: Scan, state: TurnState, before: Cursor | None) -> bool:
    """Whether the file is in no format that we know, or we could not read back far enough to settle the turn."""
    was_unknown = before is not None and before.state.phase is Turn.UNKNOWN
    unrecognised = not head.format and (found.has_lines or was_unknown)
    return unrecognised or not (found.complete or found.settled or state.calls)


def _resumed(cursor: Cursor | None, *, complete: bool) -> TurnState:
    if cursor and not complete:
        return TurnState(recent=cursor.state.recent)  # a loop may write more than we read in one look
    return cursor.state if cursor and cursor.head.format else TurnState()


def _time_of(event: Event, written_at: float, not_before: float | None) -> float:
    """`not_before` is given for a record that we have seen arrive."""
    at = min(written_at, written_at if event.at is None else event.at)
    if not_before is None:
        return at
    # Timestamps go backwards. A back-off is timed so as never to end early.
    return written_at if event.kind is EventKind.RETRY else max(at, not_before)


def _play(events: list[tuple[Event, float]], state: TurnState, totals: Totals) -> tuple[TurnState, Totals, Progress]:
    replied_at, advanced = None, False
    ended: list[Ended] = []
    for event, at in events:
        before, state = state, advance(state, event, at)
        if event.kind is EventKind.RESUME and ended and ended[-1].result.error:  # the agent has retried by itself
            ended[-1] = ended[-1]._replace(result=ended[-1].result._replace(work=Work.CALL))
        if event.kind in REPLIES:
            replied_at, advanced = at, advanced or not is_repeat(event, state.recent)
        totals, results = count(totals, before, state, event, at)
        ended += [Ended(at, result) for result in results]
    return state, totals, Progress(replied_at, advanced, tuple(ended))


def _continues(source: Source, cursor: Cursor) -> bool:
    """Whether this is the file that we read, with more added. One that is saved whole each time has a new inode."""
    return 0 <= cursor.offset <= source.size and cursor.checksum == _checksum(source, cursor.offset)


def _checksum(source: Source, offset: int) -> int:
    return zlib.crc32(source.read(max(0, offset - 4096), offset))
