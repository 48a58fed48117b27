"""OpenAI's Chat Completions API, which most gateways and local servers speak too."""

import re
from collections.abc import Mapping

from nervous.reflex.core.hedge import Phase
from nervous.reflex.relay.formats import base
from nervous.reflex.relay.formats.base import Event, Format, Json, Request

COMMENT = b": keep-alive\n\n"
# Models that search the web or run code of their own accord.
_AGENT_MODEL = re.compile(r":online|-search|deep-research|(^|/)(sonar|compound)")
_THOUGHTS = ("reasoning", "reasoning_content", "reasoning_details", "thinking")


class ChatCompletions(Format):
    PATH = re.compile(r"/chat/completions$")

    def __init__(self, phase: Phase) -> None:
        super().__init__(phase)
        self._finished: dict[int, bool] = {}  # by choice

    @staticmethod
    def request(path: str, body: Json) -> Request:
        latest = base.since_the_model(body["messages"], lambda each: each["role"] == "assistant")
        own_tools = all(tool.get("type", "function") in ("function", "custom") for tool in body.get("tools") or ())
        searches = _AGENT_MODEL.search(body.get("model") or "")
        return Request(
            base.name(body.get("model")),
            streams=bool(body.get("stream")),
            repeatable=own_tools and not searches and not base.has_effects(body),
            thinks=_thinks(body),
            results=tuple(each.get("tool_call_id", "") for each in latest if each["role"] == "tool"),
            ends_in_results=bool(latest) and latest[-1]["role"] == "tool",
            opening=base.first_from_user(body["messages"]),
        )

    @staticmethod
    def keep_alive(request_headers: Mapping[str, str]) -> bytes:
        return COMMENT

    def event(self, data: Json) -> Event:
        if data.get("error"):
            return self.fail(data["error"])
        event = Event.PING
        for choice in data.get("choices") or ():
            if reason := choice.get("finish_reason"):
                event = self.fail(choice.get("error")) if reason == "error" else Event.STEP
            if (index := int(choice.get("index") or 0) % 128) not in self._finished or reason:
                self._finished[index] = bool(reason)
                self.complete = all(self._finished.values())
            event = self._delta(choice.get("delta") or choice.get("message") or {}) or event
        if usage := data.get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
            thinking = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
            self.count(usage.get("prompt_tokens"), usage.get("completion_tokens"), cached, thinking=thinking)
        return event

    def _delta(self, delta: Json) -> Event | None:
        for call in delta.get("tool_calls") or ():
            self.ask_for((call.get("function") or call.get("custom") or {}).get("name"), call.get("id"))
        if delta.get("content"):
            return self.token()
        said = [key for key, value in delta.items() if value and key != "role"]
        return self.token(thinking=said[0] in _THOUGHTS) if said else None


def _thinks(body: Json) -> bool | None:
    if effort := body.get("reasoning_effort"):
        return bool(effort != "none")
    return True if body.get("reasoning") or body.get("thinking") or body.get("enable_thinking") else None
