"""Arguments: one annotation gives the schema that clients see, the check, and the words of the refusal.

Pydantic would put `anyOf` and `$ref` in the schemas, which Cursor and Gemini reject, and take `true` for a number.
"""

import difflib
import json
import math
import re
import typing
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Annotated, Any

from nervous.common.errors import NervousError
from nervous.common.redact import redact_keys
from nervous.common.text import one_line
from pod_server import limits
from pod_server.memory.model import Json, compact_json

REQUIRED: Any = object()
_JSON_TYPES = {str: "string", float: "number", int: "integer", bool: "boolean", dict: "object", list: "array"}
ANY = "any"
# What n8n and Gemini CLI add to every call. They are never a model's misspelling of a real argument.
_ADDED_BY_CLIENTS = ("action", "chatInput", "sessionId", "toolCallId", "wait_for_previous")
_CONTROL = re.compile("[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class Arg:
    """Use as `Annotated[int, Arg("How many.", minimum=1)]`, on str, float, int, bool, dict, list[str] or an Enum."""

    description: str = ""
    minimum: float = 0
    maximum: float = 1_000_000
    prose: bool = False  # Long text that may be empty. Otherwise a string is a name: short, one line, not blank.
    aliases: tuple[str, ...] = ()
    rare: bool = False  # Left out of the schema under `serve --lean`, if it is optional.


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Any
    arg: Arg
    default: Any = REQUIRED

    @classmethod
    def annotated(cls, name: str, hint: Any, default: Any = REQUIRED) -> "Parameter":
        arg = Arg()
        while (origin := typing.get_origin(hint)) not in (None, dict, list):
            hint, *extras = typing.get_args(hint)  # `Annotated[T, arg]` or `T | None`
            arg = extras[-1] if origin is Annotated else arg
        return cls(name, typing.get_origin(hint) or hint, arg, default)

    @cached_property
    def choices(self) -> dict[str, Enum]:
        return {_folded(member.value): member for member in self.kind} if issubclass(self.kind, Enum) else {}

    def schema(self) -> Json:
        schema: Json = {"type": "string" if self.choices else _JSON_TYPES[self.kind]}
        if self.choices:
            schema["enum"] = [member.value for member in self.kind]
            # A client in OpenAI's strict mode must fill every argument, and Gemini refuses null or "" in a choice.
            schema["enum"] += [ANY] * (self.default is None)
        elif self.kind in (int, float):
            schema |= {"minimum": self.arg.minimum, "maximum": self.arg.maximum}
        elif self.kind is list:
            schema["items"] = {"type": "string"}
        if self.default is not REQUIRED and self.default is not None:
            schema["default"] = self.default
        return schema | ({"description": self.arg.description} if self.arg.description else {})

    def valid(self) -> str:
        if self.choices:
            return f"one of: {', '.join(member.value for member in self.kind)}"
        if self.kind in (int, float):
            return f"a {'whole ' * (self.kind is int)}number from {self.arg.minimum:,} to {self.arg.maximum:,}"
        if self.kind is str and self.arg.prose:
            return f"a string of at most {limits.TEXT_CHARS:,} characters"
        return {
            str: f"a non-empty string of at most {limits.NAME_CHARS} characters, on one line",
            bool: "true or false",
            list: f"a list of strings, of at most {limits.OBJECT_BYTES:,} bytes",
            dict: f"a JSON object of at most {limits.OBJECT_BYTES:,} bytes, nested at most {limits.OBJECT_DEPTH} deep",
        }[self.kind]

    def is_left_out(self, given: object) -> bool:
        """Whether an optional argument has one of the values with which clients fill a blank."""
        if self.choices and isinstance(given, str):
            return _folded(given) in ("", ANY, "all", "none", "null")
        return given is None or given == ""

    def check(self, given: object) -> Any:
        try:
            return self._convert(given)
        except (ValueError, KeyError, OverflowError, RecursionError):
            raise NervousError(f"`{self.name}` must be {self.valid()}. It was {_shown(given)}.") from None

    def _convert(self, given: object) -> Any:
        if self.choices:
            return self.choices[_folded(given) if isinstance(given, str) else ""]
        if self.kind is str:
            return self._string(given)
        # Command lines and some models send every value as a string.
        value: Any = json.loads(given) if isinstance(given, str) else given
        if self.kind in (int, float) and type(value) in (int, float):
            if math.isfinite(value) and self.arg.minimum <= value <= self.arg.maximum and self.kind(value) == value:
                return self.kind(value)
        elif type(value) is self.kind:
            fits = (
                not nests_past(value, limits.OBJECT_DEPTH) and len(compact_json(value).encode()) <= limits.OBJECT_BYTES
            )
            if fits and (self.kind is not list or all(isinstance(item, str) for item in value)):
                return value
        raise ValueError

    def _string(self, given: object) -> str:
        if not isinstance(given, str) or len(given) > (limits.TEXT_CHARS if self.arg.prose else limits.NAME_CHARS):
            raise ValueError
        if not self.arg.prose and (not given.strip() or _CONTROL.search(given)):
            raise ValueError
        given.encode()  # Refuses half a surrogate pair.
        return given


def check_all(owner: str, parameters: Sequence[Parameter], given: Mapping[str, object]) -> Json:
    """The arguments, checked and with their defaults. An unknown one is refused."""
    waiting, checked = dict(given), {}
    faults = []
    for parameter in parameters:
        value = waiting.pop(parameter.name, None)
        for alias in parameter.arg.aliases:
            aliased = waiting.pop(alias, None)
            value = aliased if value is None else value
        if parameter.default is not REQUIRED and parameter.is_left_out(value):
            checked[parameter.name] = parameter.default
        elif value is None:
            faults.append(f"{owner} needs `{parameter.name}`: {parameter.valid()}.")
        else:
            try:
                checked[parameter.name] = parameter.check(value)
            except NervousError as fault:
                faults.append(str(fault))
    if waiting:
        names, unknown = [parameter.name for parameter in parameters], next(iter(waiting))
        meant = _near_miss(unknown, names)
        takes = f"{f'Did you mean `{meant}`? ' if meant else ''}It takes: {', '.join(names) or 'nothing'}."
        faults.insert(0, f"{owner} does not take `{one_line(unknown, 60)}`. {takes}")
    if faults:
        raise NervousError(" ".join(faults))
    return checked


def set_aside_unknown(
    parameters: Sequence[Parameter], given: Mapping[str, object], never: Collection[str] = ()
) -> tuple[Json, list[str]]:
    """The arguments to check, and the names of those to ignore. A likely misspelling stays, to be refused."""
    known = {name for parameter in parameters for name in (parameter.name, *parameter.arg.aliases)}
    not_given = [parameter.name for parameter in parameters if parameter.name not in given]
    ignored = [
        name
        for name in given
        if name not in known and (name in _ADDED_BY_CLIENTS or not (name in never or _near_miss(name, not_given)))
    ]
    return {name: given[name] for name in sorted(given.keys() - ignored)}, [one_line(name, 60) for name in ignored[:20]]


def _near_miss(unknown: str, names: Sequence[str]) -> str | None:
    """The name that was probably meant: `certainity`, `signalType`, or `magnitude` for `error_magnitude`."""
    spelled = _folded(re.sub("(?<=[a-z])(?=[A-Z])", "_", unknown[:100]))
    close = difflib.get_close_matches(spelled, names, n=1, cutoff=0.75)
    return next(iter(close or (name for name in names if len(spelled) > 2 and name.endswith(f"_{spelled}"))), None)


def without_keys(value: Any) -> Any:
    """A checked argument with each API key, private key and password in an address redacted."""
    if isinstance(value, dict):
        return {redact_keys(name): without_keys(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(without_keys, value))
    return redact_keys(value) if type(value) is str else value


def nests_past(value: object, depth: int) -> bool:
    level = [value]
    for _ in range(depth + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return False
        level = [inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)]
    return True


def _folded(choice: str) -> str:
    return choice.strip().lower().replace("-", "_").replace(" ", "_")


def _shown(given: object) -> str:
    if isinstance(given, dict | list):
        return "an object outside those bounds" if isinstance(given, dict) else "a list"
    if isinstance(given, str) and len(given) > 60:
        return f"{len(given):,} characters, beginning `{one_line(given, 30)}`"
    return one_line(json.dumps(given, ensure_ascii=False), 70)
