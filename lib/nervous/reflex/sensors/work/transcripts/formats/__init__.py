"""The four formats. Each module has NAME, `recognises(record)` and `event(record)`, which is None for bookkeeping."""

from nervous.reflex.sensors.work.transcripts.events import (
    REPLIES,
    Event,
    EventKind,
    Record,
    epoch_s,
    mapping,
    string,
    tokens_of,
)
from nervous.reflex.sensors.work.transcripts.formats import claude_code, codex, openai, pi

_FORMATS = (codex, pi, claude_code, openai)
_TIME_KEYS = ("timestamp", "ts", "time", "created_at", "created")


def time_of(record: Record) -> float | None:
    return next((epoch_s(record[key]) for key in _TIME_KEYS if key in record), None)


def interpret(record: Record, known: str | None, *, subagent: bool) -> tuple[str | None, Event | None]:
    """The record's format and meaning, in a file whose format may be `known` and which may be a subagent's own."""
    # Claude Code's and pi's bookkeeping can hold copies of messages, which would pass for OpenAI-style lines.
    for module in _FORMATS[:-1] if known in (claude_code.NAME, pi.NAME) else _FORMATS:
        if module.recognises(record):
            event: Event | None = module.event(record)
            if event and record.get("isSidechain") is True and not subagent:
                event = Event(EventKind.ASIDE, event.text) if event.kind in REPLIES else None
            if event and event.kind in REPLIES:
                message = mapping(record.get("message"))
                usage = record.get("usage") or message.get("usage")
                event = event._replace(tokens=tokens_of(usage), message=string(message.get("id"), 64))
            return module.NAME, event and event._replace(at=time_of(record))
    return None, None
