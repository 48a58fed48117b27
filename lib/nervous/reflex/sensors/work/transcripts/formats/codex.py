"""Codex: ~/.codex/sessions/YEAR/MONTH/DAY/rollout-*.jsonl. Markers enclose each turn, except in early versions."""

from nervous.reflex.sensors.work.transcripts.events import Event, EventKind, Record, mapping, string, text_of, tokens_of
from nervous.reflex.sensors.work.transcripts.formats.openai import tool_item

NAME = "codex"

_OWN_TYPES = ("session_meta", "event_msg", "response_item", "turn_context", "compacted", "world_state")


def recognises(record: Record) -> bool:
    # The first versions wrote a header, and then bare items that `openai` reads.
    early_header = record.keys() >= {"id", "timestamp", "instructions"} or record.get("record_type") == "state"
    return early_header or (record.get("type") in _OWN_TYPES and "payload" in record)


def event(record: Record) -> Event | None:
    payload = mapping(record.get("payload"))
    match record.get("type"), payload.get("type"):
        case "event_msg", "task_started" | "turn_started":
            return Event(EventKind.BEGIN)
        case "turn_context", _:
            return Event(EventKind.REQUEST)
        case "event_msg", "task_complete" | "turn_complete":
            error = payload.get("error")
            said = string(error) or string(mapping(error).get("message")) or "API error"
            return Event(EventKind.FINISH, error=said if error else "")
        case "event_msg", "token_count" if info := mapping(payload.get("info")):
            # The record is repeated when only the rate limits change, and then the running total is the same.
            total = tokens_of(info.get("total_token_usage"))
            return Event(EventKind.USAGE, tokens=tokens_of(info.get("last_token_usage")), message=str(total))
        case "event_msg", "turn_aborted":
            return Event(EventKind.FINISH, string(payload.get("reason")))
        case "event_msg", "error":
            return Event(EventKind.END, error=string(payload.get("message")) or "API error")
        case "event_msg", "user_message":
            return Event(EventKind.INPUT, string(payload.get("message")))
        case "event_msg", "item_completed" if (item := mapping(payload.get("item"))).get("type") == "UserMessage":
            return Event(EventKind.INPUT, text_of(item.get("content")))
        case "response_item", "message" if payload.get("role") == "assistant":
            kind = EventKind.PARTIAL if payload.get("phase") == "commentary" else EventKind.TEXT
            return Event(kind, text_of(payload.get("content")))
        case "response_item", _:
            # A user's message here is not a prompt: instructions and notices are written the same way.
            return tool_item(payload)
    return None
