"""A real relay process in a home of its own, with the test in the place of the keeper and of the daemons."""

import http.client
import json
import os
import select
import socket
import subprocess
import sys
from contextlib import suppress
from itertools import count
from typing import NamedTuple
from urllib.parse import urlsplit

from nervous.common.home import Home
from nervous.common.host import read_stat
from nervous.reflex.actions import relay
from nervous.reflex.config import arming
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.relay import link
from nervous.reflex.sensors.relay.sensor import RelaySensor
from nervous.reflex.store import audit, calls, codec, controls
from nervous.reflex.store.database import Store
from tests.support.calls import Listener
from tests.support.tools import wait_for

KEY = "sk-a-key-that-only-the-provider-may-see"
SHELL = {"name": "shell", "parameters": {"type": "object"}}
QUICK, LONG = "0.5s", "100s"
APIS = ("anthropic", "chat", "responses", "gemini", "ollama")
_numbers = count()


def request_for(api, text, *, stream=True, **more):
    """A path and a body."""
    said = [{"role": "user", "content": text}]
    if api == "gemini":
        verb = "streamGenerateContent?alt=sse" if stream else "generateContent"
        body = {"contents": [{"role": "user", "parts": [{"text": text}]}], "tools": [{"functionDeclarations": [SHELL]}]}
        return f"/v1beta/models/m:{verb}", body | more
    path, body = {
        "anthropic": ("/v1/messages", {"messages": said, "tools": [SHELL]}),
        "chat": ("/v1/chat/completions", {"messages": said, "tools": [{"type": "function", "function": SHELL}]}),
        "responses": ("/v1/responses", {"input": said, "tools": [{"type": "function", **SHELL}]}),
        "ollama": ("/api/chat", {"messages": said, "tools": [{"type": "function", "function": SHELL}]}),
    }[api]
    return path, {"model": "m", "stream": stream, **body, **more}


class Got(NamedTuple):
    status: int | None
    headers: dict
    body: bytes
    whole: bool  # as far as HTTP can tell

    @property
    def text(self):
        return self.body.decode()


def receive(connection):
    status, headers, body = None, {}, bytearray()
    try:
        response = connection.getresponse()
        status, headers = response.status, dict(response.getheaders())
        while piece := response.read1():
            body += piece
        return Got(status, headers, bytes(body), whole=not response.length)
    except (http.client.HTTPException, ConnectionError):
        return Got(status, headers, bytes(body), whole=False)
    finally:
        connection.close()


class Caller:
    """A daemon's entry, and calls made in its name."""

    def __init__(self, rig, name, environment):
        self.rig, self.name, self.environment = rig, name, environment
        self.base = urlsplit(environment["OPENAI_BASE_URL"])
        self.sensor = RelaySensor(rig.home, name)

    def send(self, path, body, headers=None, method="POST"):
        connection = http.client.HTTPConnection(self.base.netloc, timeout=120)
        usual = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, self.base.path + path, body, usual | (headers or {}))
        return connection

    def begin(self, text, api="chat", headers=None, **more):
        return self.send(*request_for(api, getattr(text, "text", text), **more), headers)

    def ask(self, *arguments, **more):
        return receive(self.begin(*arguments, **more))

    def calls(self, count=0):
        def stored():
            with Store.read(self.rig.home) as store:
                found = list(calls.read(store, self.name))
            return len(found) >= count and [found]

        return wait_for(stored, f"{count} calls of {self.name}")[0]

    def log(self, kind):
        with Store.read(self.rig.home) as store:
            return [entry.as_json() for entry in audit.entries(store, daemon=self.name, kinds=[kind])]

    def read(self):
        return self.sensor.read(self.rig.instance, object())

    def until_in_flight(self, condition=lambda _: True):
        return wait_for(lambda: next(filter(condition, self.read().relayed), None), f"a call of {self.name}")


class Rig:
    def __init__(self, root):
        self.home, self.entries = Home(root / "home"), {}
        self.home.create()
        self.home.fleet.write_text("daemons:\n")
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.port, self.said = self.listener.getsockname()[1], root / "relay.out"
        self.instance = Instance(os.getpid(), read_stat(os.getpid()).start_ticks)
        self.processes = []
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        self.listener.close()
        assert not self.said.read_text()

    def start(self, *before):
        words = [sys.executable, *before, "-m", "nervous.reflex.relay", str(self.listener.fileno())]
        environment = {"NERVOUS_HOME": str(self.home.root)}
        with self.said.open("a") as said:
            self.process = subprocess.Popen(words, env=environment, pass_fds=[self.listener.fileno()], stderr=said)
        self.processes.append(self.process)

    def health(self):
        answers = wait_for(lambda: link.ask(self.home, ask="health"), "the relay")
        return codec.load(link.Health, list(answers.values())[-1])

    def add(self, url, *, armed=True, environment=None, **entry):
        name = f"bot-{next(_numbers)}"
        fleet = self.write(name, {"start": "true", "model": [url], "relay": True, "hedge_after": LONG} | entry)
        if armed:
            self.order(controls.arm, name, arming.digest(fleet, name), {})
        given = {"OPENAI_BASE_URL": url, **(environment or {})}
        caller = Caller(self, name, relay.point(self.home, fleet.daemons[name], given, self.port))
        self.until_heard(caller, armed)
        return caller

    def write(self, name, entry):
        self.entries[name], draft = entry, self.home.root / ".fleet.yaml"
        draft.write_text(json.dumps({"daemons": self.entries}))
        draft.replace(self.home.fleet)
        return load_fleet(self.home)

    def order(self, give, *arguments, **more):
        with Store.open(self.home) as store:
            give(store, *arguments, **more)

    def until_heard(self, caller, armed):
        """Until the relay has read the orders that make this daemon armed, or not."""

        def heard():
            answers = link.ask(self.home, ask="mode", daemon=caller.name)
            return answers and list(answers.values())[-1] == ("armed" if armed else "shadow")

        wait_for(heard, f"the relay's orders for {caller.name}")


class Wire(Listener):
    """A socket that answers with exact bytes, which no HTTP server would send. `answer` is a generator of them."""

    def __init__(self, answer):
        self.answer = answer
        super().__init__(socket.create_server(("127.0.0.1", 0)))
        self.url = f"http://127.0.0.1:{self.server.getsockname()[1]}"

    def _serve(self, connection):
        with suppress(OSError), connection, connection.makefile("rb") as file:
            line, headers = file.readline(), http.client.parse_headers(file)
            self.requests.append((line, headers, self._body(file, headers)))
            self.connection = connection
            for piece in self.answer(len(self.requests)):
                if piece is None:  # it hangs
                    select.select([connection], [], [])
                    return
                connection.sendall(piece)

    @staticmethod
    def _body(file, headers):
        if headers.get("Transfer-Encoding") != "chunked":
            return file.read(int(headers.get("Content-Length", 0)))
        body = bytearray()
        while size := int(file.readline() or b"0", 16):
            body += file.read(size + 2)[:-2]
        file.readline()
        return bytes(body)


def head(status=200, content_type="text/event-stream", **more):
    headers = {"Content-Type": content_type, "Transfer-Encoding": "chunked", "Connection": "close"}
    headers |= {name.replace("_", "-"): value for name, value in more.items()}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value is not None)
    return f"HTTP/1.1 {status} Whatever\r\n{lines}\r\n".encode()


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def token(text, finish=None):
    return b"data: %b\n\n" % json.dumps({"choices": [{"delta": {"content": text}, "finish_reason": finish}]}).encode()


END = chunk(b"")
WHOLE = token("All ") + token("done", "stop") + b"data: [DONE]\n\n"
