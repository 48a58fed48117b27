"""What the relay needs to know of a request, and of a reply as it arrives."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

from nervous.common.redact import redact
from nervous.reflex.core.hedge import Phase
from nervous.reflex.core.reading import Tool
from nervous.reflex.store.calls import Usage

Json = dict[str, Any]
# A format indexes JSON as its provider documents it. Any other shape raises one of these, which the caller expects.
ODD_SHAPE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)
_NAME = re.compile(r"[\w.:/@+-]{1,100}", re.ASCII)
_MOST_TOOLS = 64
# With a field of such a name the provider keeps state, or does work of its own, which a second attempt could repeat.
_EFFECT = re.compile(
    r"agent|background|cached_?content|callback|chat_?id|connector|container|conversation|data_?source|mcp|plugin"
    r"|previous|search|session|thread|webhook|_token$",
    re.IGNORECASE,
)
# Errors in the request itself, which another attempt would meet again.
_LASTING_ERROR = re.compile(
    r"invalid|auth|permission|not_found|too_large|context_length|quota|billing|policy|filter|^40\d$", re.IGNORECASE
)


class Request(NamedTuple):
    model: str | None = None
    streams: bool = False
    repeatable: bool = False
    thinks: bool | None = None  # None if that is left to the model
    results: tuple[str, ...] = ()  # of tools, since the model last spoke: their ids, or else their names
    ends_in_results: bool = False  # and not in a new message from its user
    opening: object = None  # its first user message, which tells one conversation from another


class Event(Enum):
    PING = auto()
    STEP = auto()  # the reply has moved on, but with no content
    TOKEN = auto()


class Format(ABC):
    """An instance follows one reply."""

    PATH: ClassVar[re.Pattern[str]]
    LINES: ClassVar[bool] = False  # a stream is one JSON object a line, and not server-sent events

    def __init__(self, phase: Phase) -> None:
        self.phase = phase
        self.usage = Usage()
        self.tools: list[Tool] = []
        self.error = ""
        self.thought = False
        self.complete = False  # if the stream ends now, the reply is whole
        self.closed = False  # its last event has come

    @staticmethod
    @abstractmethod
    def request(path: str, body: Json) -> Request: ...

    @staticmethod
    def keep_alive(request_headers: Mapping[str, str]) -> bytes:
        """What this client can be sent while its stream is held. Nothing, unless the format has such a thing."""
        return b""

    @abstractmethod
    def event(self, data: Json) -> Event: ...

    def whole(self, body: Json) -> None:
        """Read a reply that was not streamed."""
        self.event(body)

    @property
    def may_recur(self) -> bool:
        return bool(_LASTING_ERROR.search(self.error))

    def token(self, *, thinking: bool = False) -> Event:
        self.phase = Phase.THINKING if thinking else Phase.STREAMING
        self.thought |= thinking
        return Event.TOKEN

    def fail(self, error: Any) -> Event:
        self.error, self.closed = error_kind(error), True
        return Event.STEP

    def ask_for(self, tool: Any, key: Any) -> None:
        if (named := name(tool)) and len(self.tools) < _MOST_TOOLS:
            self.tools.append(Tool(named, name(key) or named))

    def count(self, *tokens: Any, thinking: Any = None) -> None:
        """The counts in the order of `Usage`."""
        self.usage = Usage(*(each if type(each) is int and 0 <= each < 2**40 else None for each in tokens))
        self.thought |= bool(thinking)


def name(value: Any) -> str | None:
    """The value if it is short and plain enough to be a name. Nothing else is kept from a request or a reply."""
    return value if isinstance(value, str) and _NAME.fullmatch(value) else None


def error_kind(error: Any) -> str:
    """Its code or type, and never its message, which can quote a key or a prompt."""
    fields = [error.get(key) for key in ("code", "type", "status")] if isinstance(error, dict) else []
    words = [each for each in map(name, fields) if each and each != "error"]
    numbers = [str(each) for each in fields if type(each) is int and 0 < each < 100_000]
    return redact(next(iter(words + numbers), "error"))


def has_effects(body: Json) -> bool:
    """A new thread is stored under its reply's own id, as any response is, so a second one disturbs nothing."""
    return any(
        _EFFECT.search(field)
        and value not in (None, False, [], "")
        and (field, value) != ("thread", {"type": "create"})
        for field, value in body.items()
    )


def since_the_model(messages: Sequence[Json], is_models: Callable[[Json], bool]) -> Sequence[Json]:
    last = next((at for at in range(len(messages) - 1, -1, -1) if is_models(messages[at])), -1)
    return messages[last + 1 :]


def first_from_user(messages: Iterable[Json]) -> Json | None:
    return next((each for each in messages if each.get("role") == "user"), None)
