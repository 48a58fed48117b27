"""Any field of a reading, as a sim spells it. It goes by the field's type, so a new field needs no code here."""

import json
from collections.abc import Callable
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from nervous.common.errors import NervousError
from nervous.reflex.config import values
from nervous.reflex.config.document import Node
from nervous.reflex.core.reading import Reading
from nervous.reflex.core.signs import MEASURES
from nervous.reflex.store import codec

MAX_ITEMS = 1000
# These have keys of their own, since the sim's cuts and restarts act on them, or since they flow over time.
_OWN_KEYS = {"presence", "instance", "pending", "reply", "turn", "may_be_prompt", "failures", "calls", "may_cut"}
_OWN_KEYS |= {"memory_bytes", "lost_channels", *(each.field for each in MEASURES.values())}
FIELDS = tuple(name for name in Reading._fields if name not in _OWN_KEYS)


def read(node: Node) -> dict[str, Any]:
    """`none` gives a field its default."""
    return {
        name: Reading._field_defaults[name] if each.value == "none" else _value(Reading.__annotations__[name], each)
        for name, each in node.fields(FIELDS).items()
    }


def _value(kind: Any, node: Node) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _value(next(each for each in arguments if each is not NoneType), node)
    if origin is tuple:
        if len(node.items()) > MAX_ITEMS:
            node.fail(f"this holds more than the limit of {MAX_ITEMS:,} items.")
        return tuple(_value(arguments[0], item) for item in node.items())
    if hasattr(kind, "_fields"):
        given = node.fields(kind._fields, [name for name in kind._fields if name not in kind._field_defaults])
        return kind(**{name: _value(kind.__annotations__[name], each) for name, each in given.items()})
    if issubclass(kind, Enum):
        return kind(node.choice([member.value for member in kind]))
    return node.parsed(_SCALARS[kind])


def _number(text: str) -> float:
    if len(text) > 20 or not text.replace(".", "", 1).isdecimal():
        raise NervousError("this takes a number, like 12 or 0.5.")
    return float(text)


def _whole_number(text: str) -> int:
    if len(text) > 20 or not text.isdecimal():
        raise NervousError("this takes a whole number, like 12.")
    return int(text)


_SCALARS: dict[type, Callable[[str], Any]] = {bool: values.boolean, int: _whole_number, float: _number, str: str}


def spell(name: str, value: Any) -> str:
    """In the form that `read` takes. JSON is YAML."""
    return "none" if value == Reading._field_defaults[name] else json.dumps(codec.dump(value))
