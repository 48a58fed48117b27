"""The events that all four formats are translated to, and helpers that read a record's fields safely."""

import json
import math
import zlib
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

Record = dict[str, Any]


class EventKind(StrEnum):
    PROMPT = "prompt"  # opens a turn
    BEGIN = "turn begins"  # opens a turn that only FINISH closes
    INPUT = "input"  # a prompt, unless a turn is open already
    REQUEST = "model called"  # within a turn that BEGIN opened
    PARTIAL = "partial reply"  # the model has more to send
    TEXT = "reply"  # ends the turn, unless something says that more is due
    CALL = "tool call"
    RESULT = "tool result"
    ANSWER = "final reply"
    END = "turn ends"  # with no word from the model: an interrupt, an error, a marker
    FINISH = "turn finishes"  # as END, and late records do not reopen it
    RETRY = "back-off"
    RESUME = "retry"  # reopens a turn that has just ended in an error
    ASIDE = "subagent reply"  # life, but not this conversation's turn
    USAGE = "usage"  # the tokens of a call, where they have a record of their own
    DAMAGED = "damaged record"


REPLIES = frozenset(
    {EventKind.PARTIAL, EventKind.TEXT, EventKind.CALL, EventKind.RESULT, EventKind.ANSWER, EventKind.ASIDE}
)
# After one of these, nothing earlier in the file matters.
BOUNDARIES = frozenset({EventKind.PROMPT, EventKind.BEGIN, EventKind.ANSWER, EventKind.END, EventKind.FINISH})
_TOKEN_KEYS = (
    *("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens"),
    *("cache_creation_input_tokens", "cache_read_input_tokens"),
)


class Call(NamedTuple):
    id: str  # empty when the record gives none
    name: str = ""
    asks_human: bool = False
    checksum: int = 0  # of the name and arguments in a CALL, of the output in a RESULT; 0 when they are not recorded


class Event(NamedTuple):
    kind: EventKind
    text: str = ""
    calls: tuple[Call, ...] = ()  # opened by a CALL, closed by a RESULT
    error: str = ""  # the API error that ended the turn
    retry_in_s: float = 0.0
    at: float | None = None
    request_within_s: float = 0.0  # see TurnState
    status: int | None = None  # of HTTP, with an error or a back-off
    tokens: int = 0  # in and out
    message: str = ""  # the id of the model's message, where several records repeat its tokens


# Records are other programs' output, so any field may be missing or of any type.


def string(value: object, limit: int = 400) -> str:
    return value[:limit] if isinstance(value, str) else ""


def mapping(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float) or abs(value) > 1e20 or math.isnan(value):
        return None
    return float(value)


def http_status(value: object) -> int | None:
    status = number(value) or 0
    return int(status) if 100 <= status < 600 else None


def tokens_of(usage: object) -> int:
    """In and out, with those read from a cache, under each provider's names."""
    fields = mapping(usage)
    total = number(fields.get("total_tokens", fields.get("totalTokens")))
    return max(0, int(total or sum(number(fields.get(key)) or 0 for key in _TOKEN_KEYS)))


def call(identifier: object, name: object, arguments: object, asking: frozenset[str] = frozenset()) -> Call:
    checksum = 0 if arguments is None else _checksum([name, unpacked(arguments)])
    return Call(_call_id(identifier), string(name, 64), string(name) in asking, checksum)


def result(identifier: object, output: object, name: object = "") -> Call:
    return Call(_call_id(identifier), string(name, 64), checksum=_checksum(output))


def unpacked(value: object) -> object:
    """The object in a string that holds one as JSON; any other value as it is."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _call_id(identifier: object) -> str:
    # A long id differs from the others at its end.
    return str(identifier)[-64:] if isinstance(identifier, str | int) else ""


def _checksum(value: object) -> int:
    try:
        return zlib.crc32(json.dumps(value, sort_keys=True).encode())
    except RecursionError:
        return 0


def block_results(content: object) -> tuple[Call, ...]:
    """The results in a message of Anthropic's format."""
    return tuple(result(block.get("tool_use_id"), block.get("content")) for block in blocks(content, "tool_result"))


def blocks(content: object, *types: str) -> list[Record]:
    """The blocks of a message's content that have one of these types."""
    return [block for block in content if mapping(block).get("type") in types] if isinstance(content, list) else []


def text_of(content: object) -> str:
    """The start of a message's text."""
    texts = (string(block.get("text")) for block in blocks(content, "text", "input_text", "output_text"))
    return (string(content) or next(filter(None, texts), "")).lstrip()


def epoch_s(value: object) -> float | None:
    """The latest moment that a timestamp can mean: ISO 8601, or seconds or milliseconds since 1970."""
    moment = number(value)
    if moment is None:
        try:
            moment = datetime.fromisoformat(string(value, 64)).timestamp()
        except (ValueError, OverflowError, OSError):
            return None
    elif moment > 1e11:
        return moment / 1000
    return moment + 0.999 if moment.is_integer() else moment
