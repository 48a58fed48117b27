"""Read a transcript's header and its last events, each within a fixed budget of bytes."""

import re
from typing import NamedTuple

from nervous.reflex.sensors.work.transcripts.events import BOUNDARIES, Event, EventKind, mapping, string, text_of
from nervous.reflex.sensors.work.transcripts.formats import claude_code, interpret, time_of
from nervous.reflex.sensors.work.transcripts.lines import WHOLE_LINE_BYTES, Source, parse, read_record

# Past the usual budget we go on only while the turn is still in doubt, and never past the limits.
USUAL_BYTES = 1024 * 1024
LIMIT_BYTES = 128 * 1024 * 1024
LIMIT_PARSED_BYTES = 16 * 1024 * 1024
LIMIT_LINES = 20_000
_HEAD_BYTES = 128 * 1024
_HEAD_LINES = 16
_MOST_PARALLEL_CALLS = 128
_MAY_BE_REPLY = re.compile(rb'"(?:assistant|task_complete|turn_aborted|\w+_call)"')


class Head(NamedTuple):
    format: str | None = None
    began_at: float | None = None
    cwd: str = ""
    subagent: bool = False
    after_clear: bool = False  # Claude Code began this file on /clear


class Scan(NamedTuple):
    events: list[Event]  # oldest first
    format: str | None
    offset: int  # where the next scan starts: before a half-written last line
    complete: bool  # it covers everything from where it was asked to start
    settled: bool  # the events decide the turn, whatever came before them
    has_lines: bool
    headless: bool | None  # Claude Code ran with no prompts on its terminal; None where no record says


def read_head(source: Source) -> Head:
    head = Head()
    for line in source.read(source.start, source.start + _HEAD_BYTES).split(b"\n", _HEAD_LINES)[:_HEAD_LINES]:
        record = parse(line) or {}
        name, event = interpret(record, head.format, subagent=True)
        about = mapping(record.get("payload")) if record.get("type") == "session_meta" else record
        text = text_of(mapping(record.get("message")).get("content"))
        head = Head(
            format=head.format or name,
            began_at=head.began_at or time_of(record),
            cwd=head.cwd or string(about.get("cwd"), 4096),
            subagent=head.subagent or record.get("isSidechain") is True or "subagent" in mapping(about.get("source")),
            after_clear=head.after_clear or text.startswith("<command-name>/clear<"),
        )
        if event:
            break
    return head


def scan(source: Source, first: int, head: Head, *, least_events: int = 0) -> Scan:
    """Read back from the end towards `first`, until the turn is settled and there are `least_events`."""
    trail = _Trail()
    name, headless, offset, reached = None, None, source.size, source.size + 1
    has_lines, parsed_bytes = False, 0
    for count, (start, end) in enumerate(source.lines_backwards(first, LIMIT_BYTES)):
        reached = start
        record = read_record(source, start, end) if end > start else None
        event = None
        if record is not None:
            has_lines = True
            recognised, event = interpret(record, head.format, subagent=head.subagent)
            name = name or recognised
            if headless is None and recognised == claude_code.NAME and "entrypoint" in record:
                headless = string(record["entrypoint"]).startswith("sdk")
        elif end == source.size:
            offset = start
            # A record that is still being written begins with a brace. Anything else is not JSON lines.
            has_lines = source.read(start, start + 64).lstrip(b"\0 \t\r")[:1] not in (b"", b"{")
        elif opening := source.read(start, min(end, start + 4096)).strip():
            has_lines, event = True, _damaged(opening)
        parsed_bytes += min(end - start, WHOLE_LINE_BYTES)
        enough = trail.add(event) and len(trail.events) >= least_events
        spent = parsed_bytes > USUAL_BYTES or _far(source, start)
        if enough or (trail.settled and spent) or parsed_bytes > LIMIT_PARSED_BYTES or count >= LIMIT_LINES:
            break
    return Scan(trail.events[::-1], name, offset, reached <= first, trail.settled, has_lines, headless)


class _Trail:
    """Events as they are met, newest first, and whether they yet decide the turn."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.settled = self._model_spoke = False
        self._results = 0

    def add(self, event: Event | None) -> bool:
        """True at a turn's boundary."""
        if event is None:
            return False
        self.events.append(event)
        self._results += event.kind is EventKind.RESULT
        # The model is called only once every tool has answered, so an earlier round holds no open call.
        earlier_round = self._model_spoke and event.kind is EventKind.RESULT
        self._model_spoke |= event.kind in (EventKind.CALL, EventKind.PARTIAL, EventKind.TEXT)
        self.settled |= event.kind in BOUNDARIES or earlier_round or self._results > _MOST_PARALLEL_CALLS
        return event.kind in BOUNDARIES


def _damaged(opening: bytes) -> Event | None:
    return Event(EventKind.DAMAGED) if opening.startswith(b"{") and _MAY_BE_REPLY.search(opening) else None


def _far(source: Source, position: int) -> bool:
    return source.size - position > 8 * USUAL_BYTES
