"""The tool reference, from the tools themselves: `python -m pod_server.reference > docs/pod-tools.md`."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping

from nervous.common.search.query import MOST_WORDS
from pod_server import limits, prompt
from pod_server.arguments import REQUIRED, Parameter
from pod_server.memory.model import SignalType
from pod_server.tools import TOOLBOXES
from pod_server.tools.toolbox import Effect, Scope, Tool

_INTRODUCTION = f"""\
# Pod tools

<!-- Generated: python -m pod_server.reference > docs/pod-tools.md -->

Every tool returns structured content, and the same as compact JSON text. A wrong argument gets a tool error that names
it and what is valid, and changes nothing. An optional argument is left out if it is null, an empty string or, for a
choice, `any`. An unknown argument is ignored and listed in `ignored_arguments`, unless it is a near miss of a real one.
A reply that is paged has `next_cursor`, which is null on the last page. Tools marked *core* are those that `--tools core`
serves. [The pod](pod.md) explains the rest.

The prompt `{prompt.NAME}` takes an optional `user_id`. Its text is also the server's `instructions`.

## Limits

| What | Limit | Past it |
| --- | --- | --- |
| A request | {limits.REQUEST_BYTES:,} bytes | 413, or a JSON-RPC error on stdio |
| Nesting in a request | {limits.REQUEST_DEPTH} levels | 400, or a JSON-RPC error on stdio |
| HTTP requests for each key | {limits.REQUESTS_PER_MINUTE:,} a minute (`--rate-limit`); a minute's worth may come at once | 429 |
| Open SSE streams for each key | {limits.SSE_STREAMS_PER_KEY} | 429 |
| A *name* | {limits.NAME_CHARS} characters, on one line | Tool error |
| A *text* | {limits.TEXT_CHARS:,} characters | Tool error |
| An *object* | {limits.OBJECT_BYTES:,} bytes, {limits.OBJECT_DEPTH} levels | Tool error |
| A reply | {limits.SSE_REPLY_BYTES:,} bytes on SSE, {limits.STDIO_REPLY_BYTES:,} on stdio, {limits.HTTP_REPLY_BYTES:,} on HTTP | Tool error; use `nervous pod export` |
| A page | `limit` items, or about {limits.PAGE_TOKENS:,} tokens. A large `limit` raises that to {limits.TOKENS_PER_ITEM} an item, up to {limits.LARGEST_PAGE_TOKENS:,}. | `next_cursor` |
| Any other reply but an export | About {limits.REPLY_TOKENS:,} tokens. One item is never cut, except under `--lean`. | `truncated` |
| A file to import | {limits.IMPORT_BYTES:,} bytes, or {limits.NOTES_BYTES:,} of Markdown. What `pod export` wrote has no limit. | Refused |
| Words of a query | {MOST_WORDS} | The rarest are used |
| Events in a walk or a diagram | {limits.WALK_EVENTS} | `truncated` |
| Events compared by their wording | {limits.COMPARED_EVENTS:,} | The latest are compared |
| Statuses kept for a service | {limits.SERVICE_HISTORY} | The oldest is dropped |
"""  # noqa: E501
_FEWEST_TO_BE_COMMON = 5
_TYPES = ", ".join(SignalType)


def render() -> str:
    common = _common_arguments()
    lines = [_INTRODUCTION, "## Common arguments", "", f"A *type* is one of {_TYPES}.", ""]
    lines += [*map(_argument, common.values()), ""]
    for box in TOOLBOXES:
        lines += [f"## {box.title}", ""]
        if all(tool.scope is Scope.FLEET for tool in box.tools):
            lines += ["These are refused to a key that is held to a pod.", ""]
        for tool in box.tools:
            lines += _tool(tool, common)
        if box.resources:
            lines += ["### Resources", ""]
            lines += [*(f"- `{each.uri}` ({each.mime_type}): {each.description}" for each in box.resources), ""]
    return "\n".join(lines)


def _common_arguments() -> dict[str, Parameter]:
    """The usual form of each argument that many tools take."""
    every = [each for box in TOOLBOXES for tool in box.tools for each in tool.parameters]
    forms = [_argument(each) for each in every]
    counts = Counter(forms)
    ranked = sorted(zip(forms, every, strict=True), key=lambda pair: (pair[1].name, counts[pair[0]]))
    return {each.name: each for form, each in ranked if counts[form] >= _FEWEST_TO_BE_COMMON}


def _tool(tool: Tool, common: Mapping[str, Parameter]) -> Iterator[str]:
    traits = ", ".join(["reads" if tool.effect is Effect.READS else "writes", *["core"] * tool.core])
    names, own = [], []
    for each in tool.parameters:
        usual = common.get(each.name)
        if usual and _argument(each) == _argument(usual):
            names.append(f"`{each.name}`")
        else:
            own.append(_argument(each, usual))
    shared = ", ".join(names)
    yield from (f"### `{tool.name}`", "", f"{tool.description} *({traits})*{shared and f' Common: {shared}.'}", "")
    if own:
        yield from (*own, "")


def _argument(parameter: Parameter, usual: Parameter | None = None) -> str:
    """A meaning that the argument's `usual` form has already given is left out."""
    name, default, arg = parameter.name, parameter.default, parameter.arg
    short = {str: "text" if arg.prose else "name", dict: "object", list: "list of strings", bool: "boolean"}
    takes = short.get(parameter.kind) or parameter.valid().removeprefix("a ").removeprefix("one of: ")
    takes = takes.replace(_TYPES, "type").replace("whole number from", "integer").replace("number from ", "")
    shown = "; required" if default is REQUIRED else "" if default is None else f"; default {json.dumps(default)}"
    meaning = "" if usual and usual.arg.description == arg.description else arg.description
    said = f"{meaning} Also `{'`, `'.join(arg.aliases)}`." if arg.aliases else meaning
    return f"- `{name}` ({takes}{shown}){said and ': '}{said.strip()}"


if __name__ == "__main__":
    print(render(), end="")
