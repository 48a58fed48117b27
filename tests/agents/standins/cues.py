"""How a test tells the stand-in provider what to do with a request. The first of these that applies decides.

1. A file `refuse` in its folder holds a status, which every request gets.
2. A file `script` there has a step for each request that offers tools, and each takes the first line off it.
3. The conversation has a user's `Message` (messages.py).
4. The newest prompt begins with a step, or has `act:STEP` in it. With `once` in the prompt, a repeat is answered.

A step is one of these, or `ok` or `hang` for `answer` or `silent`:

    an Act        a status, such as 529        busyN, for 429 with Retry-After: N
    max_tokens    call TOOL ARGUMENTS          a name in the file `steps.json`, which gives its meaning
"""

import json
import re
from collections import Counter
from typing import NamedTuple

from tests.agents.standins.messages import Act, Message

SYNONYMS = {"ok": Act.ANSWER, "hang": Act.SILENT}
# Each agent's shell tool, with the argument that takes the command.
SHELL_TOOLS = {"Bash": "command", "exec_command": "cmd", "run_shell_command": "command", "terminal": "command"}
SHELL_TOOLS |= {"exec": "command", "shell": "command"}
_TOOL_RESULT = r'"tool_result"|_call_output"|"functionResponse"|"role": "tool"'


class Plan(NamedTuple):
    id: str  # in the log, and for `release`
    act: Act = Act.ANSWER
    answer: str = "Finished."
    tool: str | None = None  # `answer` is then its arguments
    status: int = 200
    retry_after: str | None = None
    stop: str | None = None


def newest_prompt(request):
    said = request.get("messages") or request.get("input") or request.get("contents") or ""
    return said if isinstance(said, str) else str(said[-1].get("content"))


class Cues:
    def __init__(self, folder):
        self.folder, self.attempts = folder, Counter()

    def plan(self, request):
        conversation = json.dumps(request.get("messages") or request.get("input") or request.get("contents"))
        has_tools = bool(request.get("tools")) or '"additional_tools"' in conversation
        if has_tools and (step := self._next_in_script()):
            plan = self._from_step(step, step)
        elif re.search(r"please \w+:[\w-]+-\d+:", conversation):
            plan = self._from_message(request, conversation, has_tools)
        else:
            plan = self._from_prompt(newest_prompt(request), conversation, has_tools)
        self.attempts[plan.id] += 1
        return plan._replace(status=int(status)) if (status := self._read("refuse")) else plan

    def _read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def _next_in_script(self):
        step, _, rest = self._read("script").partition("\n")
        if step:
            (self.folder / "script").write_text(rest)
        return step

    def _from_step(self, name, step):
        step = json.loads(self._read("steps.json") or "{}").get(step, step)
        if step.startswith("call "):
            _, tool, arguments = step.split(" ", 2)
            return Plan(name, answer=arguments, tool=tool)
        if step.isdigit():
            return Plan(name, status=int(step))
        if re.fullmatch(r"busy\d+", step):
            return Plan(name, status=429, retry_after=step.removeprefix("busy"))
        act = SYNONYMS.get(step) or next((each for each in Act if each == step), Act.ANSWER)
        return Plan(name, act, status=401 if act is Act.DENIED else 200, stop=step if step == "max_tokens" else None)

    def _from_prompt(self, prompt, conversation, has_tools):
        if steps := list(re.finditer(r"act:(\w+)", conversation)):
            aside = not has_tools or re.search(_TOOL_RESULT, conversation[steps[-1].end() :])
            return Plan("ok") if aside else self._from_step(steps[-1][1], steps[-1][1])
        repeat = "once" in prompt and self.attempts[prompt]
        return self._from_step(prompt, "ok" if repeat else prompt.partition(" ")[0])

    def _from_message(self, request, conversation, has_tools):
        message = Message.newest_in(conversation)
        if message is None or (message.needs_tools and not has_tools):
            return Plan("aside")
        act = Act.ANSWER if message.once and self.attempts[message.id] else message.act
        if message.act not in (Act.TOOL, Act.TOOL_STALL):
            return Plan(message.id, act, message.answer, status=401 if act is Act.DENIED else 200)
        if f"ran-{message.id}." in conversation:
            return Plan(f"{message.id}-result", answer=message.answer)
        offered = json.dumps(request)
        tool = next(name for name in SHELL_TOOLS if f'"name": "{name}"' in offered)
        # Each run of the tool leaves a file of its own.
        arguments = {SHELL_TOOLS[tool]: f"mktemp {self.folder}/ran-{message.id}.XXXXXX"}
        return Plan(message.id, act, json.dumps(arguments), tool)
