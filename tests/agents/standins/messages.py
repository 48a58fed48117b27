"""A user's message, whose text tells the stand-in provider how to behave."""

import re
from enum import StrEnum
from typing import NamedTuple


class Act(StrEnum):
    ANSWER = "answer"  # at once
    SILENT = "silent"  # not even headers
    HEADERS = "headers"  # headers, then nothing
    STALL = "stall"  # a few tokens, then nothing
    TOOL_STALL = "tool_stall"  # half of a tool's arguments, then nothing
    RESET = "reset"  # a few tokens, then a TCP reset
    ERROR = "error"  # a few tokens, then an error event
    PINGS = "pings"  # a few tokens, then only pings
    SLOW = "slow"  # two tokens a second, until it is released
    THINK = "think"  # only pings until it is released, then the answer
    TOOL = "tool"  # a call of the agent's shell tool, and the answer once that has run
    DENIED = "denied"  # 401


HANGS = (Act.SILENT, Act.STALL, Act.PINGS)
FAULTS = (Act.SILENT, Act.HEADERS, Act.STALL, Act.TOOL_STALL, Act.RESET, Act.ERROR, Act.PINGS)
FALSE_START = ("One ", "moment ", "please ")  # what a failing attempt says first


class Message(NamedTuple):
    id: str  # NAME-NUMBER
    act: Act
    once: bool = True  # a second attempt is answered at once
    needs_tools: bool = False  # a request with no tools is a side request, such as for a title, and is just answered

    @property
    def text(self):
        return f"please {self.act}:{self.id}:{'once' if self.once else 'always'}{':tools' * self.needs_tools}"

    @property
    def answer(self):
        return f"Answered {self.id} in full"

    @classmethod
    def newest_in(cls, conversation):
        """None once it has been answered. It is found by its number, since an agent may quote older ones after it."""
        found = re.findall(r"please (\w+):([\w-]+)-(\d+):(once|always)(:tools)?", conversation)
        if not found:
            return None
        act, name, number, repeat, tools = max(found, key=lambda parts: int(parts[2]))
        message = cls(f"{name}-{number}", Act(act), repeat == "once", bool(tools))
        return None if message.answer in conversation else message
