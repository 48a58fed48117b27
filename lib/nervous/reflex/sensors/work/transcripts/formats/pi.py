"""pi, and OpenClaw, which is built on it: ~/.pi/agent/sessions/FOLDER/*.jsonl."""

import re

from nervous.reflex.sensors.work.transcripts.events import (
    Event,
    EventKind,
    Record,
    blocks,
    call,
    mapping,
    result,
    string,
    text_of,
)

NAME = "pi"

_OWN_TYPES = ("model_change", "thinking_level_change", "compaction", "branch_summary", "custom_message", "context_edit")
# How soon the next request follows a record, if the turn goes on. By default pi retries after 2, 4 and 8 seconds, and
# however many retries it is set to make, it waits a minute at most.
_AFTER_RESULT_S, _FIRST_RETRY_S, _AFTER_ERROR_S, _AFTER_RETRY_S = 5.0, 2.0, 10.0, 65.0
# The errors that older versions retry without recording that they will.
_TRANSIENT = re.compile(
    r"overloaded|rate.?limit|too many requests|\b(?:429|5\d\d)\b|unavailable|(?:server|internal|network).?error"
    r"|connection|socket|fetch failed|timed? ?out|terminated",
    re.IGNORECASE,
)


def recognises(record: Record) -> bool:
    kind = record.get("type")
    return (
        kind in _OWN_TYPES
        or (kind == "session" and "id" in record)
        or (kind == "message" and "role" in mapping(record.get("message")))
    )


def event(record: Record) -> Event | None:
    if record.get("type") == "context_edit" and record.get("replacement") is None:
        # Before a retry, pi takes the failed reply out of the model's context.
        return Event(EventKind.RESUME, retry_in_s=_FIRST_RETRY_S, request_within_s=_AFTER_RETRY_S)
    message = mapping(record.get("message"))
    text = text_of(message.get("content"))
    match message.get("role"), message.get("stopReason"):
        case "user", _:
            return Event(EventKind.PROMPT, text)
        case "toolResult", _:
            closed = result(message.get("toolCallId"), message.get("content"), message.get("toolName"))
            return Event(EventKind.RESULT, text, (closed,), request_within_s=_AFTER_RESULT_S)
        case "assistant", "error":
            error = string(message.get("errorMessage")) or "API error"
            return Event(
                EventKind.END, error=error, request_within_s=_AFTER_ERROR_S if _TRANSIENT.search(error) else 0.0
            )
        case "assistant", "aborted":
            return Event(EventKind.END, "interrupted")
        case "assistant", stop:
            uses = blocks(message.get("content"), "toolCall")
            calls = tuple(call(use.get("id"), use.get("name"), use.get("arguments")) for use in uses)
            if stop == "toolUse" or (calls and stop != "length"):
                return Event(EventKind.CALL, text, calls or (call(None, None, None),))
            return Event(EventKind.ANSWER, text)
    return None
