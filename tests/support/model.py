"""A stand-in model provider on loopback, which speaks enough of the OpenAI and Anthropic APIs for their SDKs.

The prompt's first word says what it does. With `once` anywhere in the prompt, a repeat of it is answered at once.

    ok      answers                           hang    sends nothing until it is released
    stall   streams a token, then nothing     pings   streams a token, then only keep-alive pings
    slow    streams two tokens a second until it is released

GET /download sends 20 KB a second, and GET /poll is answered at once and closed.
"""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PING_EVERY_S = 1.5


class Model(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.address = f"{host}:{self.server_port}"
        self.url = f"http://{self.address}"
        self.prompts = []
        self._releases = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def released(self, prompt):
        return self._releases.setdefault(prompt, threading.Event())

    def release(self, prompt):
        self.released(prompt).set()

    def __exit__(self, *_):
        for release in list(self._releases.values()):
            release.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A daemon that is killed drops its connection, which is no news here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._begin("application/octet-stream")
        while self.path == "/download" and not self.server.released(self.path).wait(0.1):
            self.wfile.write(b"x" * 2000)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        act = "ok" if "once" in prompt and prompt in self.server.prompts else prompt.split()[0]
        self.server.prompts.append(prompt)
        released, api = self.server.released(prompt), _Anthropic if self.path.endswith("/messages") else _OpenAI
        if act == "hang":
            released.wait()
        with suppress(OSError):
            if request.get("stream"):
                self._stream(api, act, released)
            else:
                self._begin("application/json")
                self.wfile.write(json.dumps(api.whole).encode())

    def _stream(self, api, act, released):
        self._begin("text/event-stream")
        self.wfile.write(api.opening + api.token)
        if act == "stall":
            released.wait()
        while act == "pings" and not released.wait(PING_EVERY_S):
            self.wfile.write(api.ping)
        while act == "slow" and not released.wait(0.5):
            self.wfile.write(api.token)
        self.wfile.write(api.closing)

    def _begin(self, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Connection", "close")
        self.end_headers()


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


class _OpenAI:
    head = {"id": "chatcmpl-1", "created": 0, "model": "stand-in"}
    choice = {"index": 0, "message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}
    whole = head | {"object": "chat.completion", "choices": [choice]}
    opening = b""
    token = _event(head | {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": {"content": "Done."}}]})
    ping = b": keep-alive\n\n"
    closing = b"data: [DONE]\n\n"


class _Anthropic:
    usage = {"input_tokens": 1, "output_tokens": 1}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "stand-in", "usage": usage}
    whole = head | {"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}
    opening = _event({"type": "message_start", "message": head | {"content": []}}) + _event(
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    )
    token = _event({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Done."}})
    ping = _event({"type": "ping"})
    closing = _event({"type": "content_block_stop", "index": 0}) + _event({"type": "message_stop"})
