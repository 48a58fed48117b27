"""OpenAI-style lines: one chat message or Responses item a line, as a home-made agent logs them."""

import re

from nervous.reflex.sensors.work.transcripts.events import (
    Call,
    Event,
    EventKind,
    Record,
    block_results,
    blocks,
    call,
    http_status,
    mapping,
    result,
    string,
    text_of,
    unpacked,
)

NAME = "openai"

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_ASKING_TOOLS = frozenset({"request_user_input", "request_permissions"})
# The provider runs these itself, within one model call: no output follows.
_HOSTED = ("reasoning", "web_search_call", "image_generation_call", "file_search_call", "code_interpreter_call")
# In a result's header, and in the JSON that a script prints in Codex's code mode.
_TIMING = re.compile(
    r'^(?:Chunk ID: \w+|Wall time:? [\d.]+ seconds)$|"chunk_id": ?"\w+"|"wall_time_seconds": ?[\d.e-]+', re.MULTILINE
)


def recognises(record: Record) -> bool:
    return _message(record).get("role") in _ROLES or tool_item(record) is not None


def event(record: Record) -> Event | None:
    message = _message(record)
    content = message.get("content")
    text = text_of(content)
    match message.get("role"):
        case "user" if results := block_results(content):
            return Event(EventKind.RESULT, text, results)
        case "user":
            return (
                None
                if text.startswith(("<environment_context>", "<user_instructions>"))
                else Event(EventKind.PROMPT, text)
            )
        case "tool" | "function":
            return Event(EventKind.RESULT, text, (result(message.get("tool_call_id"), content, message.get("name")),))
        case "assistant" if error := record.get("error") or message.get("error"):
            details = mapping(error)
            said = ": ".join(filter(None, (string(details.get("type")), string(details.get("message")))))
            status = http_status(record.get("status") or message.get("status") or details.get("status"))
            return Event(EventKind.END, error=string(error) or said or "API error", status=status)
        case "assistant":
            calls = _calls(message)
            return Event(EventKind.CALL, text, calls) if calls else Event(EventKind.ANSWER, text)
    return tool_item(record)


def tool_item(item: Record) -> Event | None:
    """A Responses item that is not a message."""
    kind = string(item.get("type"))
    if kind in _HOSTED or (kind.startswith("tool_search_") and item.get("execution") == "server"):
        return Event(EventKind.PARTIAL, kind)
    if kind.endswith("_call") and "call_id" in item:
        detail = string(item.get("arguments")) or string(item.get("input"))
        opened = call(item["call_id"], item.get("name") or kind, _arguments(item), _ASKING_TOOLS)
        return Event(EventKind.CALL, detail, (opened,))
    if kind.endswith("_call_output") or kind == "tool_search_output":
        output = item.get("output")
        return Event(EventKind.RESULT, text_of(output), (result(item.get("call_id"), _without_timing(output)),))
    return None


def _arguments(use: Record) -> object:
    return next((use[key] for key in ("arguments", "input", "action") if key in use), None)


def _without_timing(output: object) -> object:
    """A tool's output without what Codex adds to it that differs on every run."""
    match unpacked(output):
        case {"output": text, "metadata": {"duration_seconds": _, "exit_code": status}}:
            return text, status
        case str(text):
            return _TIMING.sub("", text)
        case list(parts):
            return [_TIMING.sub("", part["text"]) if string(mapping(part).get("text")) else part for part in parts]
    return output


def _message(record: Record) -> Record:
    if "role" in record:
        return record
    # Under any other type, a message is a copy that some bookkeeping record carries.
    return mapping(record.get("message")) if record.get("type") is None else {}


def _calls(message: Record) -> tuple[Call, ...]:
    listed = message.get("tool_calls")
    uses = [*map(mapping, listed)] if isinstance(listed, list) else [{}] * bool(listed)
    uses += blocks(message.get("content"), "tool_use")
    if message.get("function_call"):
        uses.append(mapping(message["function_call"]))
    functions = ((use.get("id"), mapping(use.get("function", use))) for use in uses)
    return tuple(call(call_id, function.get("name"), _arguments(function)) for call_id, function in functions)
