"""Anthropic's Messages API."""

import re
from collections.abc import Mapping

from nervous.reflex.relay.formats import base
from nervous.reflex.relay.formats.base import Event, Format, Json, Request

_CLIENT_TOOL = re.compile(r"custom$|(bash|computer|memory|text_editor)_\d")
_INPUTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Messages(Format):
    PATH = re.compile(r"/v1/messages$")

    @staticmethod
    def request(path: str, body: Json) -> Request:
        latest = base.since_the_model(body["messages"], lambda each: each["role"] == "assistant")
        blocks = [block for each in latest for block in _blocks(each["content"])]
        own_tools = all(_CLIENT_TOOL.match(tool.get("type") or "custom") for tool in body.get("tools") or ())
        return Request(
            base.name(body.get("model")),
            streams=bool(body.get("stream")),
            repeatable=own_tools and not base.has_effects(body),
            thinks=(body.get("thinking") or {}).get("type", "disabled") != "disabled",
            results=tuple(block["tool_use_id"] for block in blocks if block["type"] == "tool_result"),
            ends_in_results=bool(blocks) and blocks[-1]["type"] == "tool_result",
            opening=base.first_from_user(body["messages"]),
        )

    @staticmethod
    def keep_alive(request_headers: Mapping[str, str]) -> bytes:
        return b'event: ping\ndata: {"type": "ping"}\n\n'

    def event(self, data: Json) -> Event:
        match data["type"]:
            case "content_block_delta":
                return self.token(thinking=data["delta"].get("type") in ("thinking_delta", "signature_delta"))
            case "ping":
                return Event.PING
            case "content_block_start":
                self._block(data["content_block"])
            case "message_start":
                self._usage(data["message"].get("usage") or {})
            case "message_delta":
                self.complete = bool(data["delta"].get("stop_reason"))
                self._usage(data.get("usage") or {})
            case "message_stop":
                self.complete = self.closed = True
            case "error":
                self.fail(data.get("error"))
        return Event.STEP

    def whole(self, body: Json) -> None:
        self._usage(body.get("usage") or {})
        for block in body["content"]:
            self._block(block)

    def _block(self, block: Json) -> None:
        if block["type"] in ("thinking", "redacted_thinking"):
            self.token(thinking=True)
        elif block["type"] == "tool_use":
            self.ask_for(block["name"], block["id"])

    def _usage(self, usage: Json) -> None:
        """`message_start` has the input, and `message_delta` the output, with or without the input again."""
        fresh, read, written = (usage.get(key) for key in _INPUTS)
        if fresh is not None and (fresh or read or written) and (read is not None or not self.usage.input_tokens):
            self.count(fresh + (read or 0) + (written or 0), usage.get("output_tokens"), read, written)
        elif usage:
            self.count(self.usage.input_tokens, usage.get("output_tokens"), *self.usage[2:])


def _blocks(content: list[Json] | str) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text"}]
