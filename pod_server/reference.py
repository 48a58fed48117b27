"""The tool reference, from the tools themselves: `python -m pod_server.reference > docs/pod-tools.md`."""

import json
from collections import Counter
from collections.abc import Collection, Iterator

from nervous.common.search.query import MOST_WORDS
from pod_server import limits, prompt
from pod_server.arguments import REQUIRED, Parameter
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
_HEAD = ("| Argument | Takes | Default | Meaning |", "| --- | --- | --- | --- |")
_FEWEST_TO_BE_COMMON = 5


def render() -> str:
    common = _common_rows()
    lines = [_INTRODUCTION, "## Common arguments", "", "A tool's *common* ones are these.", "", *_HEAD, *common, ""]
    for box in TOOLBOXES:
        lines += [f"## {box.title}", ""]
        for tool in box.tools:
            lines += _tool(tool, common)
        if box.resources:
            lines += ["### Resources", "", "| URI | Type | Content |", "| --- | --- | --- |"]
            lines += [*(f"| `{each.uri}` | {each.mime_type} | {each.description} |" for each in box.resources), ""]
    return "\n".join(lines)


def _common_rows() -> list[str]:
    """The usual form of each argument that many tools take."""
    counts = Counter(
        (each.name, _parameter(each)) for box in TOOLBOXES for tool in box.tools for each in tool.parameters
    )
    usual = {name: row for (name, row), count in reversed(counts.most_common()) if count >= _FEWEST_TO_BE_COMMON}
    return sorted(usual.values())


def _tool(tool: Tool, common: Collection[str]) -> Iterator[str]:
    traits = ["reads" if tool.effect is Effect.READS else "writes", *["core"] * tool.core]
    traits += ["refused to a key held to a pod"] * (tool.scope is Scope.FLEET)
    rows = {each.name: _parameter(each) for each in tool.parameters}
    shared = ", ".join(f"`{name}`" for name, row in rows.items() if row in common)
    said = f"{tool.description} *({', '.join(traits)})*{shared and f' Common: {shared}.'}"
    yield from (f"### `{tool.name}`", "", said, "")
    if own := [row for row in rows.values() if row not in common]:
        yield from (*_HEAD, *own, "")


def _parameter(parameter: Parameter) -> str:
    short = {str: "text" if parameter.arg.prose else "name", dict: "object", list: "list of strings"}
    takes = short.get(parameter.kind) or parameter.valid().removeprefix("a ").removeprefix("one of: ")
    default = parameter.default
    shown = "required" if default is REQUIRED else "" if default is None else json.dumps(default)
    also = "".join(f" Also `{alias}`." for alias in parameter.arg.aliases)
    return f"| `{parameter.name}` | {takes} | {shown} | {(parameter.arg.description + also).strip()} |"


if __name__ == "__main__":
    print(render(), end="")
