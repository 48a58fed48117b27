"""The OpenAI Agents SDK with an MCP server. It reads questions from the named pipe that it is given."""

import asyncio
import sys
from pathlib import Path

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStdio


async def main():
    set_tracing_disabled(True)
    command = {"command": sys.executable, "args": [str(Path(__file__).with_name("orders_mcp.py"))]}
    async with MCPServerStdio(command, client_session_timeout_seconds=None) as orders:
        agent = Agent(name="Helper", model="stand-in", mcp_servers=[orders])
        print("ready", flush=True)
        while True:
            question = await asyncio.to_thread(Path(sys.argv[1]).read_text)
            print((await Runner.run(agent, question)).final_output, flush=True)


asyncio.run(main())
