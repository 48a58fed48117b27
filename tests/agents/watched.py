"""A real agent under a real supervisor, set up as a user would: `nervous add` or `nervous run`, and `nervous arm`."""

import json
import re
import time
from datetime import datetime

from tests.agents import judge
from tests.agents.standins.addresses import PROVIDER_HOST, PROVIDER_PORT
from tests.support.tools import tool, wait_for

# Short, and still long enough for a loaded host: the stand-in sends a token or a ping twice a second.
FREEZE_AFTER_S = 10
PINGS_AFTER_S = 25
PROVIDER = f"{PROVIDER_HOST}:{PROVIDER_PORT}"
KILLS = ("kill", "restart")


def time_of(entry):
    return datetime.fromisoformat(entry["time"]).timestamp()


class Watched:
    def __init__(self, fleet, agent, freeze_after_s=FREEZE_AFTER_S, pings_after_s=PINGS_AFTER_S, options=()):
        self.fleet, self.agent, self.name, self.world = fleet, agent, agent.name, agent.world
        deadlines = ["--freeze-after", f"{freeze_after_s}s", "--pings-after", f"{pings_after_s}s"]
        self.enrol(*options, *(deadlines if freeze_after_s else []))
        self.first = self.until(lambda: self.status and self.status.memory.reading.instance, "its first reading")

    def enrol(self, *options):
        self.fleet.run("add", "--pid", self.agent.pid, "--name", self.name, *options)

    @property
    def status(self):
        return self.fleet.daemon(self.name)

    def arm(self):
        self.fleet.run("arm", self.name, "--yes")
        self.until(lambda: self.status.mode == "armed", "it to be armed")
        return self

    def log(self, *kinds):
        return self.fleet.log(self.name, *kinds)

    def pages(self, incident=None):
        """Those that name it, but for the test page of `arm`."""
        pages = (page for page in self.fleet.pages() if page["topic"] != "test")
        named = (page for page in pages if self.name in (page["daemon"], *page.get("daemons", ())))
        return [
            page for page in named if incident in (None, page["incident"]) or f"(incident {incident})" in page["body"]
        ]

    def claim(self, message, incident):
        """What nervous has said of a message whose call it cut, once that incident has ended."""
        self.until(lambda: incident in (entry["incident"] for entry in self.log("closed")), "the incident's end")
        self.until(lambda: self.pages(incident), "its page")
        told = json.loads(self.fleet.run("incident", "show", incident, "--json").stdout)
        return judge.Claim(judge.was_answered(self.world, message), told["work"], bool(self.pages(incident)))

    def story(self):
        calls = (self.world.folder / "calls.jsonl").read_text().splitlines()
        sockets = self.agent.sandbox.run(tool("ss"), "-HtinpO", f"dport = {PROVIDER_PORT}")
        parts = {
            "explain": self.fleet.run("explain", self.name, check=False).stdout,
            "log": self.fleet.run("log", "--daemon", self.name, "--last", 20, check=False).stdout,
            "pages": "\n".join(json.dumps([page["title"], page["body"]]) for page in self.pages()),
            "provider": "\n".join([line for line in calls if f'"{self.name}' in line][-8:]),
            "sockets": re.sub(r" (?!bytes_|data_|last|users)[a-z_]+[: ]\S+", "", sockets),
            "output": self.agent.story(),
        }
        return "".join(f"\n--- {title}\n{text}" for title, text in parts.items())

    def until(self, condition, what):
        def paced():  # a dozen of these wait at once
            return condition() or time.sleep(0.25)

        return wait_for(paced, lambda: f"{self.name}: {what}{self.story()}")

    def check(self, condition, what):
        assert condition, f"{self.name}: {what}{self.story()}"

    def outlast(self, seconds):
        """Wait until the supervisor has run a cycle this much later. Returns the states that it saw meanwhile."""
        began = time.time()
        time.sleep(seconds)
        self.until(lambda: self.fleet.status().last_cycle.at > began + seconds, "another cycle")
        return {record.state for record in self.fleet.readings(self.name, began)}

    def until_answered(self, message):
        self.until(lambda: self.agent.answered(message), f"the answer to {message}")

    def until_idle(self):
        self.until(lambda: self.status.state == "IDLE" and not self.status.as_json()["incident"], "IDLE")

    def check_same_process(self):
        self.check(not self.log(*KILLS), "it was killed")
        self.check(self.status.memory.reading.instance == self.first, "it is another process")
        self.check(self.agent.sandbox.running([self.first.pid]), "its first process has ended")


class Kept(Watched):
    """An agent that `nervous run` starts."""

    def enrol(self, *options):
        self.agent.run_under(self.fleet, *options).wait_ready()

    @property
    def relayed(self):
        return "relay" in self.agent.entry

    def calls(self, since):
        printed = self.fleet.run("calls", self.name, "--json").stdout.splitlines()
        return [call for call in map(json.loads, printed) if time_of(call) >= since]
