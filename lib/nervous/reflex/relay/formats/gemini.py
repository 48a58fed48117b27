"""Google's Gemini API. It has no keep-alive: a comment crashes the Python SDK."""

import re
from typing import Any

from nervous.reflex.relay.formats import base
from nervous.reflex.relay.formats.base import Event, Format, Json, Request


class Gemini(Format):
    PATH = re.compile(r"/models/([^/]+):(generateContent|streamGenerateContent)$")

    @staticmethod
    def request(path: str, body: Json) -> Request:
        ((model, verb),) = Gemini.PATH.findall(path)
        contents, tools = _listed(body["contents"]), _listed(body.get("tools"))
        latest = base.since_the_model(contents, lambda each: each.get("role") == "model")
        results = [_field(part, "functionResponse") for each in latest for part in _listed(each.get("parts"))]
        thinking = _field(_field(body, "generationConfig") or {}, "thinkingConfig")
        kinds = {kind for tool in tools for kind, value in tool.items() if value is not None}
        return Request(
            base.name(model),
            streams=verb == "streamGenerateContent",
            repeatable=kinds <= {"functionDeclarations", "function_declarations"} and not base.has_effects(body),
            thinks=_field(thinking, "thinkingBudget") != 0 if thinking else None,
            results=tuple(each["name"] for each in results if each),
            ends_in_results=bool(results and results[-1]),
            opening=contents[:1],
        )

    def event(self, data: Json) -> Event:
        if data.get("error"):
            return self.fail(data["error"])
        if usage := data.get("usageMetadata"):
            thinking, output = usage.get("thoughtsTokenCount"), usage.get("candidatesTokenCount")
            output = (output or 0) + thinking if thinking else output
            self.count(usage.get("promptTokenCount"), output, usage.get("cachedContentTokenCount"), thinking=thinking)
        event = Event.PING
        self.complete |= bool((data.get("promptFeedback") or {}).get("blockReason"))
        for candidate in data.get("candidates") or ():
            self.complete |= bool(candidate.get("finishReason"))
            for part in (candidate.get("content") or {}).get("parts") or ():
                event = self._part(part) or event
        return event

    def _part(self, part: Json) -> Event | None:
        if call := part.get("functionCall"):
            self.ask_for(call.get("name"), None)  # clients make up ids of their own, so a result is known by its name
        return self.token(thinking=bool(part.get("thought"))) if any(part.values()) else None


def _listed(value: Any) -> list[Json]:
    return value if isinstance(value, list) else [value] if value else []


def _field(value: Json, name: str) -> Any:
    """A request may spell its fields in either case."""
    return value.get(name, value.get(re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name)))
