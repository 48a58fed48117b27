"""Real servers, and the plainest clients for them, for the pod's tests and benchmarks."""

import http.client
import json
import os
import subprocess
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from urllib.parse import urlsplit

from nervous.common.home import Home
from pod_server.service import Service
from tests.support.tools import NERVOUS, TOOL_PATH, wait_for

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def environment(home):
    return os.environ | {"NERVOUS_HOME": str(home), "PATH": TOOL_PATH}


def pod_command(home, *arguments, stdin=b""):
    done = subprocess.run(
        [NERVOUS, "pod", *map(str, arguments)], env=environment(home), input=stdin, capture_output=True
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr, done.stderr
    return done


class LocalPod:
    """One pod's tools as methods, without a transport: `pod.get_events(limit=5)`."""

    def __init__(self, home, user_id="ana", **options):
        self.service, self.user_id = Service(Home(home), **options), user_id

    def __getattr__(self, tool):
        return lambda **arguments: json.loads(
            json.dumps(self.service.call(tool, {"user_id": self.user_id} | arguments))
        )

    def call(self, tool, /, **arguments):
        return getattr(self, tool)(**arguments)

    def save(self, key, gloss=None, **fields):
        return self.save_event(**{"key": key, "gloss": gloss, "signal_type": "claim", "value": 0.8} | fields)["event"]

    def learn(self, key, direction, magnitude, **fields):
        return self.apply_learning(key=key, error_direction=direction, error_magnitude=magnitude, **fields)["event"]

    def link(self, source, relationship, target, **fields):
        return self.link_events(source_key=source, relationship=relationship, target_key=target, **fields)

    def find(self, query, **fields):
        return keys_of(self.get_relevant_context(query=query, **fields)["results"])

    def close(self):
        self.service.database.close()


def keys_of(events):
    return [event["key"] for event in events]


class StdioClient:
    def __init__(self, command, env):
        self.process = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.greeting = self.request("initialize", HELLO)["result"]
        self.send(b'{"jsonrpc":"2.0","method":"notifications/initialized"}')

    @classmethod
    def for_pod(cls, home, *options):
        return cls([NERVOUS, "pod", "serve", *options], environment(home))

    def send(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        if not (line := self.process.stdout.readline()).endswith(b"\n"):
            raise EOFError("the server has gone")
        return json.loads(line)

    def request(self, method, params):
        self.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode())
        return self.receive()

    def call(self, tool, /, **arguments):
        result = self.request("tools/call", {"name": tool, "arguments": arguments})["result"]
        assert not result.get("isError"), result
        return result["structuredContent"]

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        with suppress(BrokenPipeError):
            self.process.stdin.close()


class HttpServer:
    def __init__(self, home, url):
        self.home, self.url = home, url

    def key(self, *options, name=None):
        added = pod_command(self.home, "key", "add", name or os.urandom(4).hex(), *options)
        assert added.returncode == 0, added.stderr
        return added.stdout.removesuffix("\n")

    def connect(self):
        return closing(http.client.HTTPConnection(urlsplit(self.url).netloc))

    def post(self, key, body, headers=(), path="/mcp"):
        """The status and the JSON of the reply."""
        sent = {"Content-Type": "application/json", **dict(headers)} | (
            {"Authorization": f"Bearer {key}"} if key else {}
        )
        with self.connect() as connection:
            connection.request("POST", path, json.dumps(body) if isinstance(body, dict) else body, sent)
            response = connection.getresponse()
            text = response.read()
        return response.status, json.loads(text) if text.startswith(b"{") else text

    def call(self, key, tool, /, **arguments):
        status, reply = self.post(key, {"method": "tools/call", "params": {"name": tool, "arguments": arguments}})
        assert status == 200, reply
        return reply["result"]


@contextmanager
def http_server(home, *options):
    """A server on a free port, and a key that reaches everything as `admin`."""
    admin = HttpServer(home, None).key()
    command = [NERVOUS, "pod", "serve", "--http", "--port", "0", *options]
    log = home / "server.log"
    with log.open("w") as errors, subprocess.Popen(command, env=environment(home), stderr=errors) as process:
        try:
            wait_for(lambda: "\n" in log.read_text() or process.poll() is not None, "the server's address")
            server = HttpServer(home, log.read_text().split()[3])
            server.admin = admin
            yield server
        finally:
            process.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()


@asynccontextmanager
async def sdk_client(transport, server, key=None, mode="auto"):
    """The Python SDK's client on `stdio`, `http` or `sse`."""
    from mcp import Client, StdioServerParameters
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared._httpx_utils import create_mcp_http_client

    headers = {"Authorization": f"Bearer {key or server.admin}"}
    async with create_mcp_http_client(headers) as web:
        if transport == "stdio":
            target = StdioServerParameters(command=NERVOUS, args=["pod", "serve"], env=environment(server.home))
        else:
            target = (
                sse_client(server.url, headers)
                if transport == "sse"
                else streamable_http_client(server.url, http_client=web)
            )
        async with Client(target, mode=mode) as client:
            yield client
