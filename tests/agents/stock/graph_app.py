"""LangGraph's agent on LangChain's OpenAI client, behind FastAPI."""

from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from shell_tool import shell

app, graph = FastAPI(), create_agent(ChatOpenAI(model="stand-in", streaming=True), [shell])


@app.post("/")
async def chat(request: Request):
    state = await graph.ainvoke({"messages": [("user", (await request.body()).decode())]})
    return PlainTextResponse(state["messages"][-1].text)
