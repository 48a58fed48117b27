"""Ollama's own API. It has no keep-alive: its clients take every line for a message."""

import re

from nervous.reflex.relay.formats import base
from nervous.reflex.relay.formats.base import Event, Format, Json, Request


class Ollama(Format):
    PATH = re.compile(r"/api/(chat|generate)$")
    LINES = True

    @staticmethod
    def request(path: str, body: Json) -> Request:
        messages = body.get("messages") or []
        latest = base.since_the_model(messages, lambda each: each["role"] == "assistant")
        asked = messages[-len(latest) - 1].get("tool_calls") if len(latest) < len(messages) else None
        # A result need not name its tool, so any result stands for all that were asked for.
        answered = any(each["role"] == "tool" for each in latest)
        return Request(
            base.name(body["model"]),
            streams=body.get("stream") is not False,
            repeatable=not base.has_effects(body),
            thinks=None if body.get("think") is None else bool(body["think"]),
            results=tuple(call["function"]["name"] for call in asked or () if answered),
            ends_in_results=bool(latest) and latest[-1]["role"] == "tool",
            opening=base.first_from_user(messages),
        )

    def event(self, data: Json) -> Event:
        if data.get("error"):
            return self.fail(data["error"])
        if data.get("done"):
            self.complete = self.closed = True
            self.count(data.get("prompt_eval_count"), data.get("eval_count"))
        message = data.get("message") or {}
        for call in message.get("tool_calls") or ():
            self.ask_for(call["function"]["name"], None)
        if message.get("content") or message.get("tool_calls") or data.get("response"):
            return self.token()
        return self.token(thinking=True) if message.get("thinking") or data.get("thinking") else Event.PING
