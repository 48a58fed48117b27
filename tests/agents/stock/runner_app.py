"""The OpenAI Agents SDK, behind FastAPI."""

from agents import Agent, Runner, function_tool
from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from shell_tool import shell

app, agent = FastAPI(), Agent(name="Helper", model="stand-in", tools=[function_tool(shell)])


@app.post("/")
async def chat(request: Request):
    run = Runner.run_streamed(agent, (await request.body()).decode())
    async for _ in run.stream_events():
        pass
    return PlainTextResponse(run.final_output)
