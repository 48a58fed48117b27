"""The real docker client, before a stand-in engine that answers as the Engine API documents. No real engine is run."""

import json
import os
import re
import shutil
import socketserver
import tempfile
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest

from nervous.reflex.managers import docker
from nervous.reflex.sensors.errors import SensorError
from tests.support.fleet import Bot
from tests.support.steps import hang_and_recover, reason, untouched, watch_armed
from tests.support.tools import wait_for


def shown(name, status, pid=0, policy="no", **state):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")
    flags = {"Running": pid > 0, "Paused": status == "paused", "Restarting": status == "restarting", "Dead": False}
    ended = {"OOMKilled": False, "ExitCode": 0, "Error": "", "FinishedAt": "0001-01-01T00:00:00Z"}
    return {
        "Id": ("db" + name.encode().hex()).ljust(64, "0"),
        "Name": f"/{name}",
        "State": {"Status": status, "Pid": pid, "StartedAt": now} | flags | ended | state,
        "HostConfig": {"RestartPolicy": {"Name": policy, "MaximumRetryCount": 0}},
    }


class Engine(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, fleet, path):
        super().__init__(path, _Handler)
        self.fleet, self.containers, self.running, self.requests = fleet, {}, {}, []
        self.events = {}  # by container id
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def run(self, name, **entry):
        bot = self.fleet.add(name, launch=False, pidfile=None, start=None, container=name, **entry)
        self.start(bot)
        return bot

    def start(self, bot):
        self.running[bot.name] = bot, self.fleet.spawn(bot.words)
        self.containers[bot.name] = shown(bot.name, "running", self.running[bot.name][1].pid)

    def stop(self, name, status="exited", **state):
        self.containers[name] = shown(name, status, **state)
        self.running[name][1].kill()
        self.running[name][1].wait()

    def handle_error(self, *_):
        """A client that has given up is no news here."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self._answer(200)

    def do_GET(self):
        self.server.requests.append("inspect")
        self.server.answering.wait()
        if "/events?" in self.path:
            self._events()
            return
        name, known = re.search("/containers/([^/]+)/json", self.path)[1], self.server.containers
        found = known.get(name) or next((each for each in known.values() if each["Id"].startswith(name)), None)
        self._answer(200 if found else 404, found or {"message": f"No such container: {name}"})

    def _events(self):
        wanted = json.loads(parse_qs(urlsplit(self.path).query)["filters"][0])["container"]
        self._answer(200)
        for container in wanted:
            for action, _, number in (event.partition(" ") for event in self.server.events.get(container, ())):
                actor = {"ID": container, "Attributes": {"signal": number} if number else {}}
                self.wfile.write(json.dumps({"Type": "container", "Action": action, "Actor": actor}).encode() + b"\n")

    def do_POST(self):
        name = re.search("/containers/([^/]+)/restart", self.path)[1]
        self.server.requests.append(f"restart {name}")
        self.server.stop(name, "restarting")
        self.server.start(self.server.running[name][0])
        self._answer(204)

    def _answer(self, status, body=None):
        self.send_response(status)
        self.send_header("Api-Version", "1.47")
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def engine(fleet):
    if shutil.which("docker") is None:
        pytest.skip("the docker client is not installed")
    with tempfile.TemporaryDirectory() as folder, Engine(fleet, f"{folder}/socket") as made:
        fleet.environment = {name: value for name, value in fleet.environment.items() if "DOCKER" not in name}
        fleet.environment |= {"DOCKER_HOST": f"unix://{folder}/socket", "DOCKER_CONFIG": folder}
        yield made
        made.answering.set()
        made.shutdown()


def test_a_hung_container_is_restarted_once_by_docker_which_is_otherwise_left_alone(fleet, engine):
    bot, neighbour = engine.run("bot"), engine.run("neighbour")
    watch_armed(fleet, bot, neighbour)
    fleet.cycles(6)
    engine.requests.clear()
    fleet.cycles(6)
    fleet.stop_watching()
    fleet.run("tick")
    assert engine.requests == [], "while its process lives, neither `watch` nor `tick` asks"

    fleet.watch()
    hang_and_recover(fleet, bot)
    assert [each for each in engine.requests if each != "inspect"] == ["restart bot"] and untouched(fleet, neighbour)


def test_a_crash_is_restarted_and_what_a_person_stopped_or_paused_is_not(fleet, engine):
    crashed, stopped, paused = (engine.run(name, manager_grace="0s") for name in ("crashed", "stopped", "paused"))
    watch_armed(fleet, crashed, stopped, paused)
    engine.containers["paused"] = shown("paused", "paused", paused.pid)
    paused.hang()
    engine.stop("stopped", ExitCode=137)
    engine.stop("crashed", ExitCode=1)
    fleet.until_logged("crashed", "verified")
    fleet.until_state("paused", "UNKNOWN")
    fleet.cycles(8)
    assert [each for each in engine.requests if each != "inspect"] == ["restart crashed"]
    assert "is paused" in reason(fleet, "paused") and "was stopped" in reason(fleet, "stopped")


def test_each_documented_state(fleet, engine):
    cases = {
        "created": (shown("created", "created"), "stopped"),
        "finished": (shown("finished", "exited"), "stopped"),
        "always": (shown("always", "exited", policy="always", ExitCode=1), "stopped"),
        "starved": (shown("starved", "exited", ExitCode=137, OOMKilled=True), "gone"),
        "child-starved": (shown("child-starved", "exited", ExitCode=143, OOMKilled=True), "stopped"),
        "slow-to-stop": (shown("slow-to-stop", "exited", ExitCode=137, OOMKilled=True), "stopped"),
        "forgotten": (shown("forgotten", "exited", ExitCode=137, OOMKilled=True), "stopped"),
        "fails-on-term": (shown("fails-on-term", "exited", ExitCode=1), "stopped"),
        "reloaded": (shown("reloaded", "exited", ExitCode=1), "gone"),
        "restarting": (shown("restarting", "restarting", ExitCode=1), "gone"),
        "removing": (shown("removing", "removing"), "unsure"),
        "remote": (
            shown("remote", "running", fleet.spawn(["sleep", "600"]).pid, StartedAt="2020-01-01T00:00:00Z"),
            "unsure",
        ),
        "typo": (None, "unsure"),
        "db": (None, "unsure"),  # though every id here begins so
    }
    for name, (container, _) in cases.items():
        fleet.edit(name, container=name)
        engine.containers |= {name: container} if container else {}
    events = {
        "starved": ["start", "oom", "die"],
        "slow-to-stop": ["start", "oom", "kill 15", "kill 9", "die", "stop"],
        "fails-on-term": ["start", "kill 15", "die", "stop"],
        "reloaded": ["start", "kill 1", "die"],
    }
    engine.events = {engine.containers[name]["Id"]: each for name, each in events.items()}
    fleet.run("tick")
    engine.events = {}  # the engine keeps only its last few
    fleet.run("tick")
    assert {each.name: each.memory.reading.presence for each in fleet.status().daemons} == {
        name: presence for name, (_, presence) in cases.items()
    }
    assert "no container typo" in reason(fleet, "typo")


def test_a_hung_engine_gives_unknown_and_the_rest_of_the_fleet_is_watched_meanwhile(fleet, engine):
    engine.answering.clear()
    for name in "abcdefgh":
        engine.run(name)
    plain = fleet.add("plain")
    assert plain.pid
    fleet.watch()
    for name in "ah":
        fleet.until_state(name, "UNKNOWN")
    assert "docker did not finish within 5s" in reason(fleet, "h")
    assert fleet.readings("plain")[0].at < fleet.readings("a")[0].at, "the first cycle did not wait for the timeout"
    engine.answering.set()
    fleet.until_state("h", "IDLE")


def test_add_knows_a_container_by_its_cgroup(fleet, engine, monkeypatch):
    from nervous.operate.add import drafting
    from nervous.operate.add.process import LiveProcess
    from nervous.reflex.sensors.process.table import ProcessTable

    bot = Bot(fleet, "bot", ())
    engine.start(bot)
    wait_for(lambda: bot.starts)
    cgroup = f"0::/system.slice/docker-{engine.containers['bot']['Id']}.scope\n".encode()
    monkeypatch.setattr(docker, "read_proc", lambda path, _: cgroup if path == f"{bot.pid}/cgroup" else b"0::/\n")
    monkeypatch.setattr(os, "environ", fleet.environment)
    draft = drafting.draft_entry(LiveProcess.find(bot.pid), ProcessTable.scan(), {}, save_env=False)
    assert (draft.manager, draft.name, draft.entry) == ("docker", "bot", {"container": "bot", "channels": "auto"})


@pytest.mark.parametrize("output", [b"", b"[]", b"[{}]", b"null", b'[{"State": {"Status": "running", "Pid": "x"}}]'])
def test_anything_else_is_a_failed_sensor(output):
    with pytest.raises(SensorError):
        docker.parse(output)
