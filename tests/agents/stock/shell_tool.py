"""The one tool of the stock Python programs, and the usual loop round it on each of the two SDKs."""

import subprocess

from pydantic import BaseModel


def shell(command: str) -> str:
    """Run a shell command."""
    return subprocess.getoutput(command)


class Arguments(BaseModel):
    command: str


SCHEMA = Arguments.model_json_schema()
FOR_ANTHROPIC = {"model": "stand-in", "max_tokens": 1024, "tools": [{"name": "shell", "input_schema": SCHEMA}]}
FOR_OPENAI = {"model": "stand-in", "tools": [{"type": "function", "function": {"name": "shell", "parameters": SCHEMA}}]}


def anthropic_results(reply):
    """The messages that follow a reply which asks for tools."""
    calls = [block for block in reply.content if block.type == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": shell(**call.input)} for call in calls]
    return calls and [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def openai_results(reply):
    results = []
    for call in reply.tool_calls or ():
        output = shell(Arguments.model_validate_json(call.function.arguments).command)
        results.append({"role": "tool", "tool_call_id": call.id, "content": output})
    return results and [reply.to_dict(), *results]
