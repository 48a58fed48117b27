"""One reply in each of five APIs. Events have the real ones' fields, because their size matters to the sensor."""

import itertools
import json
import time
import uuid

INPUT_TOKENS, OUTPUT_TOKENS = 10, 5
OVERLOADED = "Overloaded"


def compact(fields):
    return json.dumps(fields, separators=(",", ":"))


def frame(fields, name=None):
    return (f"event: {name}\n" if name else "") + f"data: {compact(fields)}\n\n"


class Reply:
    """Text, or one call of a tool. Each method gives the next part of the stream, and `whole` what has been said."""

    content_type = "text/event-stream"

    def __init__(self, model, tool=None, stop=None):
        self.model, self.tool, self.stop, self.said = model, tool, stop, ""
        self.id = uuid.uuid4().hex

    def token(self, text):
        """More of the text, or of the tool's arguments."""
        self.said += text
        return self.arguments(text) if self.tool else self.text(text)

    def arguments(self, _text):
        return ""  # where an API sends a call only whole


class Anthropic(Reply):
    @property
    def message(self):
        usage = {"input_tokens": INPUT_TOKENS, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
        head = {"id": f"msg_{self.id[:24]}", "type": "message", "role": "assistant", "model": self.model}
        return head | {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage | {"output_tokens": 1}}

    @property
    def stop_reason(self):
        return self.stop or ("tool_use" if self.tool else "end_turn")

    def event(self, name, **fields):
        return frame({"type": name} | fields, name)

    def block(self, said):
        if self.tool:
            return {"type": "tool_use", "id": f"toolu_{self.id}", "name": self.tool, "input": json.loads(said or "{}")}
        return {"type": "text", "text": said}

    def opening(self):
        block = self.event("content_block_start", index=0, content_block=self.block(""))
        return self.event("message_start", message=self.message) + block

    def text(self, text):
        return self.event("content_block_delta", index=0, delta={"type": "text_delta", "text": text})

    def arguments(self, text):
        return self.event("content_block_delta", index=0, delta={"type": "input_json_delta", "partial_json": text})

    def ping(self):
        return 'event: ping\ndata: {"type": "ping"}\n\n'

    def error(self):
        return self.event("error", error={"type": "overloaded_error", "message": OVERLOADED})

    def closing(self):
        end = self.event(
            "message_delta", delta={"stop_reason": self.stop_reason}, usage={"output_tokens": OUTPUT_TOKENS}
        )
        return self.event("content_block_stop", index=0) + end + self.event("message_stop")

    def whole(self):
        usage = self.message["usage"] | {"output_tokens": OUTPUT_TOKENS}
        return self.message | {"content": [self.block(self.said)], "stop_reason": self.stop_reason, "usage": usage}


class Chat(Reply):
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage |= {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}

    @property
    def head(self):
        head = {"id": f"chatcmpl-{self.id[:29]}", "created": int(time.time()), "model": self.model}
        return head | {"service_tier": "default", "system_fingerprint": "fp_0123456789"}

    @property
    def finish_reason(self):
        return "tool_calls" if self.tool else "stop"

    def chunk(self, delta, finish_reason=None, **fields):
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return frame(self.head | {"object": "chat.completion.chunk", "choices": [choice]} | fields)

    def message(self, said):
        if not self.tool:
            return {"role": "assistant", "content": said}
        call = {"index": 0, "id": f"call_{self.id[:24]}", "type": "function"}
        call["function"] = {"name": self.tool, "arguments": said}
        return {"role": "assistant", "content": None, "tool_calls": [call]}

    def opening(self):
        return self.chunk(self.message(""))

    def text(self, text):
        return self.chunk({"content": text})

    def arguments(self, text):
        return self.chunk({"tool_calls": [{"index": 0, "function": {"arguments": text}}]})

    def ping(self):
        return ": OPENROUTER PROCESSING\n\n"

    def error(self):
        return frame({"error": {"type": "server_error", "code": None, "param": None, "message": OVERLOADED}})

    def closing(self):
        return self.chunk({}, self.finish_reason, usage=self.usage) + "data: [DONE]\n\n"

    def whole(self):
        choice = {"index": 0, "message": self.message(self.said), "finish_reason": self.finish_reason}
        return self.head | {"object": "chat.completion", "choices": [choice], "usage": self.usage}


class Responses(Reply):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.numbers = itertools.count()
        self.response = {"id": f"resp_{self.id}", "object": "response", "created_at": int(time.time())}
        self.response |= {"model": self.model, "status": "in_progress", "output": [], "tools": []}
        self.response |= {"tool_choice": "auto", "parallel_tool_calls": True}
        self.place = {"item_id": f"{'fc' if self.tool else 'msg'}_{self.id}", "output_index": 0}

    def event(self, name, **fields):
        return frame({"type": name, "sequence_number": next(self.numbers)} | fields, name)

    def part(self):
        return {"type": "output_text", "text": self.said, "annotations": []}

    def item(self, status):
        item = {"id": self.place["item_id"], "status": status}
        if self.tool:
            call = {"call_id": f"call_{self.id[:24]}", "name": self.tool, "arguments": self.said}
            if "." in self.tool:  # Codex keeps each MCP server's tools in a namespace
                call["namespace"], call["name"] = self.tool.split(".", 1)
            return item | {"type": "function_call"} | call
        return item | {"type": "message", "role": "assistant", "content": [self.part()] * (status == "completed")}

    def opening(self):
        events = self.event("response.created", response=self.response)
        events += self.event("response.output_item.added", output_index=0, item=self.item("in_progress"))
        if not self.tool:
            events += self.event("response.content_part.added", **self.place, content_index=0, part=self.part())
        return events

    def text(self, text):
        return self.event("response.output_text.delta", **self.place, content_index=0, delta=text, logprobs=[])

    def arguments(self, text):
        return self.event("response.function_call_arguments.delta", **self.place, delta=text)

    def ping(self):
        return self.event("keepalive")

    def error(self):
        failed = {"status": "failed", "error": {"code": "server_error", "message": OVERLOADED}}
        return self.event("response.failed", response=self.response | failed)

    def closing(self):
        if self.tool:
            done = self.event("response.function_call_arguments.done", **self.place, arguments=self.said)
        else:
            done = self.event("response.output_text.done", **self.place, content_index=0, text=self.said, logprobs=[])
        done += self.event("response.output_item.done", output_index=0, item=self.item("completed"))
        return done + self.event("response.completed", response=self.whole())

    def whole(self):
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage |= {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
        usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        return self.response | {"status": "completed", "output": [self.item("completed")], "usage": usage}


class Gemini(Reply):
    def chunk(self, said, **end):
        call = self.tool and end
        part = {"functionCall": {"name": self.tool, "args": json.loads(self.said)}} if call else {"text": said}
        usage = {"promptTokenCount": INPUT_TOKENS, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS * bool(end)}
        return {
            "candidates": [{"content": {"parts": [part], "role": "model"}, "index": 0} | end],
            "usageMetadata": usage | ({"candidatesTokenCount": OUTPUT_TOKENS} if end else {}),
            "modelVersion": self.model,
            "responseId": self.id[:22],
        }

    def event(self, fields):
        return f"data: {compact(fields)}\r\n\r\n"

    def opening(self):
        return ""

    def text(self, text):
        return self.event(self.chunk(text))

    def ping(self):
        return "\r\n\r\n"  # the API has none, but a proxy may send blank lines

    def error(self):
        return self.event({"error": {"code": 503, "message": OVERLOADED, "status": "UNAVAILABLE"}})

    def closing(self):
        return self.event(self.chunk("", finishReason="STOP"))

    def whole(self):
        return self.chunk(self.said, finishReason="STOP")


class Ollama(Reply):
    content_type = "application/x-ndjson"

    def line(self, said, done=False):
        message = {"role": "assistant", "content": "" if self.tool else said}
        if self.tool and done:
            message["tool_calls"] = [{"function": {"name": self.tool, "arguments": json.loads(self.said)}}]
        end = {"done_reason": "stop", "prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS} if done else {}
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        return {"model": self.model, "created_at": now, "message": message, "done": done} | end

    def opening(self):
        return ""

    def text(self, text):
        return compact(self.line(text)) + "\n"

    def ping(self):
        return self.text("")

    def error(self):
        return compact({"error": OVERLOADED}) + "\n"

    def closing(self):
        return compact(self.line("", done=True)) + "\n"

    def whole(self):
        return self.line(self.said, done=True)


class Unstreamed:
    """Any of them as one JSON body. It pings with white space, as OpenRouter does."""

    content_type = "application/json"

    def __init__(self, reply):
        self.reply = reply

    def opening(self):
        return ""

    def token(self, text):
        self.reply.said += text
        return " "

    def ping(self):
        return "\n         \n"

    def error(self):
        return compact({"error": {"type": "server_error", "message": OVERLOADED}})

    def closing(self):
        return compact(self.reply.whole())


BY_ENDING = {
    "/messages": Anthropic,
    "/chat/completions": Chat,
    "/responses": Responses,
    ":generateContent": Gemini,
    ":streamGenerateContent": Gemini,
    "/api/chat": Ollama,
}
ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 403: "permission_error"}
ERROR_TYPES |= {404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}


def for_path(path):
    return next((api for ending, api in BY_ENDING.items() if path.endswith(ending)), None)


def is_streamed(path, request):
    return path.endswith(":streamGenerateContent") or bool(request.get("stream", path.endswith("/api/chat")))


def refusal(status):
    message = OVERLOADED if status == 529 else "The stand-in declines."
    return compact({"type": "error", "error": {"type": ERROR_TYPES.get(status, "api_error"), "message": message}})
