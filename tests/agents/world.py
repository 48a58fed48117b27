"""What an agent finds around it in a sandbox: a model provider over TLS, Telegram, and Redis."""

import itertools
import json
import sys
from functools import cached_property

from tests.agents.standins import addresses
from tests.agents.standins.control import Control, json_lines
from tests.agents.standins.provider import PING_EVERY_S
from tests.support.tools import ROOT, tool, wait_for

TOOLS = ROOT / ".tools"
REDIS_PORT = 6379


def installed(path):
    """A program under .tools. Its absence skips the test, or fails it in CI."""
    return tool(str(TOOLS / path))


class World(Control):
    def __init__(self, sandbox, ping_every_s=PING_EVERY_S):
        super().__init__(sandbox.folder / "world")
        self.sandbox = sandbox
        self.folder.mkdir()
        self.ca, self.numbers = self.folder / "ca.pem", itertools.count(1)
        self.url = addresses.PROVIDER_URL  # what agents are given; a benchmark may put a gateway here
        hosts = self.folder / "hosts"
        hosts.write_text(f"127.0.0.1 localhost\n{addresses.PROVIDER_ADDRESS} {addresses.PROVIDER_HOST}\n")
        sandbox.run("mount", "--bind", hosts, "/etc/hosts")  # in the sandbox's own mount namespace
        serve = [sys.executable, "-P", ROOT / "tests/agents/standins/__main__.py", self.folder]  # named like no agent
        sandbox.start("env", f"PYTHONPATH={ROOT}", *serve, str(ping_every_s), log="world/standins.out")
        wait_for(lambda: self.listens(addresses.PROVIDER_PORT), (self.folder / "standins.out").read_text)

    @cached_property
    def redis_url(self):
        """Redis is started when it is first asked for."""
        libraries = ":".join(map(str, TOOLS.glob("usr/lib/*-linux-*")))
        server = [tool("redis-server"), "--port", str(REDIS_PORT), "--save", ""]
        self.sandbox.start("env", f"LD_LIBRARY_PATH={libraries}", *server, log="world/redis.out")
        wait_for(lambda: self.listens(REDIS_PORT), (self.folder / "redis.out").read_text)
        return f"redis://127.0.0.1:{REDIS_PORT}"

    def listens(self, port):
        return bool(self.sandbox.run(tool("ss"), "-Hltn", f"sport = {port}"))

    def tell_bot(self, token, chat, text):
        fields = json.dumps({"chat": chat, "text": text})
        self.sandbox.run(tool("curl"), "-sSf", "--json", fields, f"{addresses.TELEGRAM_URL}/user/{token}")

    def bot_requests(self, token):
        return [request for request in json_lines(self.folder / "telegram.jsonl") if request["token"] == token]
