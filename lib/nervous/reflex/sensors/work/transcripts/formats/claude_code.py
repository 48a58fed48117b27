"""Claude Code: ~/.claude/projects/FOLDER/SESSION.jsonl. Each block of a model's message is a record of its own."""

import re

from nervous.reflex.sensors.work.transcripts.events import (
    Event,
    EventKind,
    Record,
    block_results,
    blocks,
    call,
    http_status,
    mapping,
    number,
    string,
    text_of,
)

NAME = "claude-code"
SUBAGENT_TOOLS = ("Agent", "Task")

_ASKING_TOOLS = frozenset({"AskUserQuestion", "ExitPlanMode"})
_OWN_TYPES = ("file-history-snapshot", "permission-mode", "queue-operation", "last-prompt", "ai-title", "attachment")
_FINAL_STOPS = ("end_turn", "stop_sequence", "refusal")
# After `max_tokens` it asks the model to go on, in a hidden message. When it gives up, it records an API error.
_CONTINUED_STOPS = ("tool_use", "pause_turn", "max_tokens")
# Local slash commands, `!` shell lines and `#` notes. A slash command that does call the model, such as a skill,
# begins with <command-message> instead.
_LOCAL = ("<command-name>", "<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>", "<user-memory-input>")
# Some versions write these as if a person had said them, and no reply follows.
_UNANSWERED = re.compile(r"Unknown (?:skill|slash command|command): |/compact(?:\s|$)")
_SUMMARY = "This session is being continued from a previous conversation"
# Hidden (isMeta) messages are context for a turn, except these, which the model must answer.
_HIDDEN_PROMPTS = ("<channel ", "Stop hook feedback:", "Output token limit hit", "Your response was cut off")


def recognises(record: Record) -> bool:
    kind = record.get("type")
    return (
        kind in _OWN_TYPES
        or (kind in ("user", "assistant") and "message" in record)
        or (kind in ("system", "result") and "subtype" in record)
        or (kind == "summary" and "leafUuid" in record)
        or ("role" not in record and ("parentUuid" in record or ("sessionId" in record and kind is not None)))
    )


def event(record: Record) -> Event | None:
    message = mapping(record.get("message"))
    match record.get("type") or message.get("role"):
        case "user":
            return _user(record, message.get("content", record.get("message")))
        case "assistant":
            return _assistant(record, message)
        case "system":
            return _system(record)
        case "attachment" if (kind := mapping(record.get("attachment")).get("type")) in (
            "hook_stopped_continuation",
            "max_turns_reached",
        ):
            return Event(EventKind.END, kind)
        case "result":  # the last line of --output-format stream-json
            return Event(EventKind.END, "result")
    return None


def _user(record: Record, content: object) -> Event | None:
    text = text_of(content)
    if any(text_of([block]).startswith("[Request interrupted by user") for block in blocks(content, "text")):
        return Event(EventKind.END, "interrupted")
    if results := blocks(content, "tool_result"):
        return Event(EventKind.RESULT, text_of(results[0].get("content")), block_results(content))
    if text.startswith("[Request interrupted by user"):
        return Event(EventKind.END, "interrupted")
    if record.get("isCompactSummary") or record.get("isVisibleInTranscriptOnly") or text.startswith(_SUMMARY):
        return None
    if record.get("turnPromptId") and (record.get("isMeta") or text.startswith(_LOCAL)):
        # Recent versions mark whatever starts a turn: a scheduled task, say, or a `!` line's output.
        return Event(EventKind.INPUT, text)
    if record.get("isMeta"):
        return Event(EventKind.INPUT, text) if text.startswith(_HIDDEN_PROMPTS) else None
    return None if text.startswith(_LOCAL) or _UNANSWERED.match(text) else Event(EventKind.PROMPT, text)


def _assistant(record: Record, message: Record) -> Event:
    content, stop = message.get("content"), message.get("stop_reason")
    text = text_of(content)
    if record.get("isApiErrorMessage"):
        error = text or string(record.get("error")) or "API error"
        if kind := string(record.get("apiErrorType"), 64):
            error = f"{kind}: {string(mapping(record.get('apiErrorParams')).get('server_message')) or error}"
        return Event(EventKind.END, error=error, status=http_status(record.get("apiErrorStatus")))
    if uses := blocks(content, "tool_use"):
        calls = tuple(call(use.get("id"), use.get("name"), use.get("input"), _ASKING_TOOLS) for use in uses)
        return Event(EventKind.CALL, text, calls)
    if message.get("model") == "<synthetic>":
        return Event(EventKind.END, text)
    if stop in _FINAL_STOPS:
        return Event(EventKind.ANSWER, text)
    only_thinking = not text and blocks(content, "thinking", "redacted_thinking")
    return Event(EventKind.PARTIAL if stop in _CONTINUED_STOPS or only_thinking else EventKind.TEXT, text)


def _system(record: Record) -> Event | None:
    match record.get("subtype"):
        case "turn_duration":
            return Event(EventKind.END)
        case "stop_hook_summary" if record.get("preventedContinuation") or not record.get("hookErrors"):
            return Event(EventKind.END)
        case "compact_boundary" if mapping(record.get("compactMetadata")).get("trigger") == "manual":
            return Event(EventKind.END, "compacted")
        case "api_error" if (retry_in_ms := number(record.get("retryInMs"))) is not None:
            error = mapping(record.get("error"))
            status = http_status(error.get("status"))
            said = f"HTTP {status} {string(error.get('type'), 64)}".strip() if status else ""
            return Event(
                EventKind.RETRY, string(error.get("message")) or said, retry_in_s=retry_in_ms / 1000, status=status
            )
    return None
