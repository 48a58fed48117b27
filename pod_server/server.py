"""The service as an MCP server. The SDK's low-level class leaves schemas and argument checks to us."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from anyio.to_thread import run_sync
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError

from nervous import __version__
from nervous.common.errors import NervousError
from nervous.common.text import one_line, suggest
from pod_server import lean, prompt
from pod_server.memory.model import Json, compact_json
from pod_server.service import Service
from pod_server.storage.keys import Caller
from pod_server.tools.toolbox import Effect, Tool

Context = ServerRequestContext[Any]

_RESOURCE_NOT_FOUND = -32002
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Channel:
    """Who is calling, and the largest reply that will reach them."""

    caller: Caller
    reply_bytes: int


def call_tool(service: Service, channel: Channel, name: str, arguments: Json) -> Json:
    """A `tools/call` result, as it goes on the wire."""
    try:
        result = service.call(name, arguments, channel.caller)
        text = compact_json(result)
        # The result travels twice, and escaping may double the copy that is text.
        if 12 * len(text) > channel.reply_bytes:
            _check_size(name, len(text.encode()) + len(compact_json(text).encode()), channel.reply_bytes)
        return {"content": [{"type": "text", "text": text}], "structuredContent": result, "isError": False}
    except NervousError as error:
        message = str(error)
    except Exception:
        _log.exception("%s failed", name)
        message = f"{name} failed through a fault in the server, whose log has the details."
    return {"content": [{"type": "text", "text": message}], "isError": True}


def build(service: Service, channel_of: Callable[[Context], Channel]) -> Server[Any]:
    """`channel_of` tells who sent a request."""
    describe, user_id = _describe_briefly if service.lean else _describe, service.user_id

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[describe(tool) for tool in service.tools_for(channel_of(context).caller)])

    async def on_call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        result = await run_sync(call_tool, service, channel_of(context), params.name, params.arguments or {})
        return types.CallToolResult.model_validate(result)

    async def list_resources(context: Context, _: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(
            resources=[
                types.Resource(uri=each.uri, name=each.name, description=each.description, mime_type=each.mime_type)
                for each in service.resources_for(channel_of(context).caller)
            ]
        )

    async def list_templates(context: Context, _: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read_resource(context: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        known = {each.uri: each for each in service.resources_for(channel_of(context).caller)}
        if not (resource := known.get(params.uri)):
            message = f"No resource `{one_line(params.uri, 80)}` is open to this caller. {suggest(params.uri, known)}"
            raise MCPError(_RESOURCE_NOT_FOUND, message)
        try:
            text = await run_sync(resource.function, service.home)
        except NervousError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        contents = types.TextResourceContents(uri=resource.uri, mime_type=resource.mime_type, text=text)
        return types.ReadResourceResult(contents=[contents])

    async def list_prompts(context: Context, _: object) -> types.ListPromptsResult:
        whose = types.PromptArgument(name="user_id", description="Whose pod the agent is to keep.", required=False)
        return types.ListPromptsResult(
            prompts=[types.Prompt(name=prompt.NAME, description=prompt.DESCRIPTION, arguments=[whose])]
        )

    async def get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name != prompt.NAME:
            raise MCPError(types.INVALID_PARAMS, f"The only prompt is `{prompt.NAME}`.")
        text = prompt.instructions(user_id or (params.arguments or {}).get("user_id"), service.project)
        message = types.PromptMessage(role="user", content=types.TextContent(type="text", text=text))
        return types.GetPromptResult(description=prompt.DESCRIPTION, messages=[message])

    server: Server[Any] = Server(
        "nervous-pod",
        version=__version__,
        instructions=prompt.instructions(user_id, service.project),
        get_tool_input_schema=lambda name: service.tools[name].input_schema() if name in service.tools else None,
        on_list_tools=list_tools,
        on_call_tool=on_call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )
    server.middleware.clear()  # Tracing, which nothing here collects.
    return server


def _check_size(name: str, size_bytes: int, limit_bytes: int) -> None:
    if size_bytes > limit_bytes:
        fix = "Run `nervous pod export USER_ID` in a shell." if name == "export_pod" else "Ask for less at a time."
        raise NervousError(
            f"The reply would be {size_bytes:,} bytes, and this transport carries {limit_bytes:,} at most. {fix}"
        )


def _describe_briefly(tool: Tool) -> types.Tool:
    """Only the hints that decide whether a client asks first. One that is left out is taken at its worst."""
    hints = {
        Effect.READS: types.ToolAnnotations(read_only_hint=True),
        Effect.WRITES: types.ToolAnnotations(destructive_hint=False, open_world_hint=False),
    }.get(tool.effect)
    return types.Tool(
        name=tool.name, description=lean.description(tool), input_schema=lean.input_schema(tool), annotations=hints
    )


def _describe(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.effect is Effect.READS,
        destructive_hint=tool.deletes,
        open_world_hint=False,
    )
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.input_schema(), annotations=hints)
