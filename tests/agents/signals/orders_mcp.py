"""An MCP server on the official SDK. Its one tool takes as long as it is told to."""

import asyncio

from mcp.server.mcpserver import MCPServer

server = MCPServer("orders")


@server.tool()
async def look_up_order(seconds: float) -> str:
    await asyncio.sleep(seconds)
    return "shipped"


server.run()
