"""OpenAI's Responses API."""

import re
from collections.abc import Mapping

from nervous.reflex.relay.formats import base
from nervous.reflex.relay.formats.base import Event, Format, Json, Request
from nervous.reflex.relay.formats.chat import COMMENT

_CLIENT_TOOLS = ("function", "custom", "local_shell", "apply_patch", "computer", "computer_use_preview")
_PINGS = ("keepalive", "ping", "response.in_progress", "response.queued")


class Responses(Format):
    PATH = re.compile(r"/responses$")

    @staticmethod
    def request(path: str, body: Json) -> Request:
        given = body.get("input") or []
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        latest = base.since_the_model(items, _is_models)
        effort = (body.get("reasoning") or {}).get("effort")
        # A stored prompt can bring hosted tools with it.
        stored = body.get("prompt") or base.has_effects(body)
        return Request(
            base.name(body.get("model")),
            streams=bool(body.get("stream")),
            repeatable=not stored and all(map(_is_clients, body.get("tools") or ())),
            thinks=effort != "none" if body.get("reasoning") else None,
            results=tuple(each.get("call_id", "") for each in latest if _is_result(each)),
            ends_in_results=bool(latest) and _is_result(latest[-1]),
            opening=base.first_from_user(items),
        )

    @staticmethod
    def keep_alive(request_headers: Mapping[str, str]) -> bytes:
        # Codex ignores comments. OpenAI's SDKs count any byte, and their `stream()` fails on an event that comes first.
        if "X-Stainless-Lang" in request_headers:
            return COMMENT
        return b'event: keepalive\ndata: {"type": "keepalive", "sequence_number": 0}\n\n'

    def event(self, data: Json) -> Event:
        kind = data.get("type") or ("error" if data.get("error") else "")
        if kind.endswith(".delta"):
            return self.token(thinking="reasoning" in kind)
        if kind == "response.output_item.added" and data["item"]["type"] == "reasoning":
            self.token(thinking=True)
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            self.complete = self.closed = True
            self.error = "error" if kind == "response.failed" else ""
            self.whole(data["response"])
        elif kind == "response.output_item.done":
            self._item(data["item"])
        elif kind == "error":
            self.fail(data.get("error") or data)
        return Event.PING if kind in _PINGS else Event.STEP

    def whole(self, body: Json) -> None:
        if body.get("error"):
            self.fail(body["error"])
        if usage := body.get("usage"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            thinking = (usage.get("output_tokens_details") or {}).get("reasoning_tokens")
            self.count(usage.get("input_tokens"), usage.get("output_tokens"), cached, thinking=thinking)
        for item in () if self.tools else body.get("output") or ():
            self._item(item)

    def _item(self, item: Json) -> None:
        if "call_id" in item:
            self.ask_for(item.get("name") or item["type"], item["call_id"])


def _is_clients(tool: Json) -> bool:
    if tool["type"] == "namespace":
        return all(map(_is_clients, tool["tools"]))
    runs_here = (tool.get("environment") or {}) == {"type": "local"} or tool.get("execution") == "client"
    return tool["type"] in _CLIENT_TOOLS or runs_here


def _is_result(item: Json) -> bool:
    return bool((item.get("type") or "").endswith("_output"))


def _is_models(item: Json) -> bool:
    return item.get("role") in (None, "assistant") and not _is_result(item)
