"""`serve --lean`: the same tools in fewer tokens. Whatever is left out of a schema is still accepted."""

import re
import time
from datetime import datetime

from pod_server.arguments import REQUIRED, Parameter
from pod_server.memory.model import Json, shorten
from pod_server.replies import excerpt
from pod_server.tools.toolbox import Tool

_LEFT_OUT = frozenset(("user_id", "created_at", "updated_at", "time", "score", "age_days", "reasons", "priority"))
# Their content is the user's own.
_OPAQUE = frozenset(("meta", "data", "metadata", "status_data", "signal_data", "resource", "sources"))
_RESULT_GLOSS_CHARS = 400
_RELATED_TOKENS = 150
_UNITS_S = (("years", 31_557_600), ("months", 2_629_800), ("days", 86400), ("hours", 3600), ("minutes", 60))


def description(tool: Tool) -> str:
    """The first sentence, without the order in which a list comes."""
    return re.split(r"\.(?: |$)|, (?:newest|best match) first", tool.description)[0].replace("`", "")


def input_schema(tool: Tool) -> Json:
    shown = [parameter for parameter in tool.parameters if parameter.default is REQUIRED or not parameter.arg.rare]
    schema: Json = {"type": "object", "properties": {parameter.name: _schema(parameter) for parameter in shown}}
    required = [parameter.name for parameter in shown if parameter.default is REQUIRED]
    return schema | ({"required": required} if required else {})


def reply(result: Json) -> Json:
    lean: Json = {name: value if name in _OPAQUE else _value(value) for name, value in result.items()}
    for found in lean.get("results", ()):
        found["gloss"] = shorten(found.get("gloss", ""), _RESULT_GLOSS_CHARS)
    if "related" in lean:
        lean["related"] = [
            excerpt(
                {name: value for name, value in each.items() if name not in _LEFT_OUT} | _age(each), _RELATED_TOKENS
            )
            for each in lean["related"]
        ]
    return lean


def _schema(parameter: Parameter) -> Json:
    full = parameter.schema()
    kept = ("type", "enum", "items", *["maximum"] * (full.get("maximum") == 1))
    return {name: full[name] for name in kept if name in full}


def _value(value: object) -> object:
    if isinstance(value, list):
        return [_value(each) for each in value]
    if not isinstance(value, dict):
        return value
    is_event = "key" in value and ("certainty" in value or "gloss" in value)
    lean = {}
    for name, inner in value.items():
        if is_event and name == "meta":
            inner = {field: said for field, said in inner.items() if (field, said) != ("project", value.get("project"))}
        unsaid = inner in (None, {}) or (name, inner) == ("validation_type", "logic")
        if not unsaid and not (is_event and name in _LEFT_OUT):
            lean[name] = (
                inner if name in _OPAQUE else round(inner, 2) if is_event and type(inner) is float else _value(inner)
            )
    return lean | _age(value) if is_event else lean


def _age(item: Json) -> Json:
    """The time since it was last saved, in words: a model need not know today's date to read that."""
    if not (moment := item.get("updated_at") or item.get("created_at") or item.get("time")):
        return {}
    age_s = max(0.0, time.time() - datetime.fromisoformat(moment).timestamp())
    unit, unit_s = next(((unit, unit_s) for unit, unit_s in _UNITS_S if age_s >= 2 * unit_s), ("seconds", 1))
    return {"age": f"{age_s / unit_s:.0f} {unit}"}
