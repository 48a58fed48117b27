"""FastAPI with pydantic-ai, on OpenAI's Responses API."""

from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from pydantic_ai import Agent
from shell_tool import shell

app, agent = FastAPI(), Agent("openai-responses:stand-in", tools=[shell])


@app.post("/")
async def chat(request: Request):
    async with agent.run_stream((await request.body()).decode()) as run:
        return PlainTextResponse(await run.get_output())
