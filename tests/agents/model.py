"""A stand-in for the Anthropic Messages and OpenAI Responses APIs, rich enough for the real command lines.

    python model.py PORT LOG

The last `act:WORD` in the conversation says what it does. It logs each word that it acts on, one a line.

    ok      answers at once            hang    sends nothing
    stall   one sentence, then pings   slow    streams two tokens a second until LOG.release exists
    tool    calls the shell tool, with a command that lasts until LOG.release exists
    ask     asks the person a question
    risky   calls the shell tool with a command that needs the person's approval
    busy40  429, to be retried in 40s  denied  400, as for a spent quota
"""

import json
import re
import shlex
import sys
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

QUESTION = {
    "question": "Which one?",
    "header": "Choice",
    "options": [{"label": "Left", "description": "Go left."}, {"label": "Right", "description": "Go right."}],
    "multiSelect": False,
}


def act_of(request):
    """What to do: `ok` for side requests, such as a title, and once the tool has answered."""
    history = json.dumps(request.get("messages") or request.get("input"))
    acts = list(re.finditer(r"act:([a-z0-9]+)", history))
    has_tools = request.get("tools") or '"additional_tools"' in history
    if not acts or not has_tools or re.search(r'"tool_result"|_call_output"', history[acts[-1].end() :]):
        return "ok"
    return acts[-1][1]


def command_for(act):
    if act == "risky":
        return "touch approved.txt"
    # A blocked read, not a polling loop: the tool must show no CPU of its own.
    return f"cat {shlex.quote(f'{LOG}.pipe')}"


def words_for(act):
    if act == "slow":
        while not Path(f"{LOG}.release").exists():
            yield "word "
            time.sleep(0.5)
    yield "Finished."


def anthropic_events(act, model):
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    yield "message_start", {"message": message | {"content": [], "stop_reason": None, "usage": usage}}
    if act == "stall":
        yield "content_block_start", {"index": 0, "content_block": {"type": "text", "text": ""}}
        yield "content_block_delta", {"index": 0, "delta": {"type": "text_delta", "text": "One moment."}}
        yield "content_block_stop", {"index": 0}
        yield from pings("ping")
    if calls := act in ("tool", "risky", "ask"):
        name, arguments = "Bash", {"command": command_for(act), "timeout": 600_000}
        if act == "ask":
            name, arguments = "AskUserQuestion", {"questions": [QUESTION]}
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]
    else:
        block, deltas = {"type": "text", "text": ""}, ({"type": "text_delta", "text": word} for word in words_for(act))
    yield "content_block_start", {"index": 0, "content_block": block}
    for delta in deltas:
        yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": "tool_use" if calls else "end_turn"}, "usage": usage}
    yield "message_stop", {}


def openai_events(act, _model):
    response, item_id = {"id": f"resp_{uuid.uuid4().hex}"}, uuid.uuid4().hex
    yield "response.created", {"response": response}
    if act == "stall":
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "One moment."}]}
        yield "response.output_item.done", {"output_index": 0, "item": said}
        yield from pings("keepalive")
    if act in ("tool", "risky"):
        arguments = {"cmd": command_for(act), "yield_time_ms": 300_000}
        if act == "risky":
            arguments |= {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        item = {"type": "function_call", "call_id": item_id, "name": "exec_command", "arguments": json.dumps(arguments)}
    else:
        item = {"type": "message", "id": f"msg_{item_id}", "role": "assistant", "content": []}
        yield "response.output_item.added", {"output_index": 0, "item": item}
        text = ""
        for word in words_for(act):
            text += word
            yield "response.output_text.delta", {"item_id": item["id"], "output_index": 0, "delta": word}
        item = item | {"content": [{"type": "output_text", "text": text}]}
    yield "response.output_item.done", {"output_index": 0, "item": item}
    usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
    yield "response.completed", {"response": response | {"usage": usage}}


def pings(name):
    while True:
        yield name, {}
        time.sleep(3)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.refuse(404, "not_found_error")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        if not path.endswith(("/messages", "/responses")):
            return self.refuse(404, "not_found_error")
        act = act_of(request)
        with open(LOG, "a") as log:
            print(act, file=log)
        if act == "hang":
            return self.rfile.read()
        if act.startswith("busy"):
            return self.refuse(429, "rate_limit_error", {"Retry-After": act.removeprefix("busy")})
        if act == "denied":
            return self.refuse(400, "invalid_request_error")
        events = anthropic_events if path.endswith("/messages") else openai_events
        with suppress(ConnectionError):
            self.stream(events(act, request.get("model")))
        return None

    def refuse(self, status, kind, headers=None):
        body = json.dumps({"type": "error", "error": {"type": kind, "message": "The stand-in declines."}}).encode()
        self.send_response(status)
        for name, content in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **(headers or {}),
        }.items():
            self.send_header(name, content)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for name, fields in events:
            frame = f"event: {name}\ndata: {json.dumps({'type': name} | fields)}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(frame), frame))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    LOG = Path(sys.argv[2])
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    LOG.touch()
    server.serve_forever()
