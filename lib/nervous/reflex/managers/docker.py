"""docker: finding, stopping, starting and recognising a container."""

import json
import os
import re
import shlex
import signal
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.common.host import Stat, read_proc, started_at
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Exit, Instance, Presence
from nervous.reflex.managers import query
from nervous.reflex.managers.asking import CountingLocator, running
from nervous.reflex.managers.base import Manager, Recognised
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process.locator import Located, gone, unsure
from nervous.reflex.sensors.sockets.descriptors import foreign_namespace

CLOCK_SLACK_S = 30
_KILLED = 128 + signal.SIGKILL
_STOP_EVENTS = frozenset({"stop", f"kill {signal.SIGKILL:d}", f"kill {signal.SIGTERM:d}"})
# The exit statuses that `docker stop`, `docker kill` and Ctrl-C leave behind.
_STOP_CODES = frozenset({0, 128 + signal.SIGINT, _KILLED, 128 + signal.SIGTERM})
_NEVER_GIVES_UP = ("always", "unless-stopped")
_SHORT_ID = 12
_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])")


class Container(NamedTuple):
    id: str
    name: str
    status: str
    pid: int
    exit_code: int
    out_of_memory: bool
    started_at: float | None
    restart_policy: str
    restarts: int  # those that docker made by itself


def inspect(target: str) -> Container | None:
    """None if there is no such container."""
    result = query.ask("docker", [query.program("docker")], ["inspect", "--type", "container", target])
    if result.failure:
        if re.search(rb"no such (?:container|object)", result.errors, re.IGNORECASE):
            return None
        raise SensorError(f"docker {result.failure}")
    container = parse(result.output)
    # With no container named `db`, docker answers for any whose id begins with those two hex digits.
    by_chance = container.name != target and container.id.startswith(target) and len(target) < _SHORT_ID
    return None if by_chance else container


def parse(output: bytes) -> Container:
    try:
        (shown,) = json.loads(output)
        state = shown["State"]
        return Container(
            shown.get("Id", ""),
            shown.get("Name", "").removeprefix("/"),
            state["Status"],
            int(state["Pid"]),
            int(state.get("ExitCode", 0)),
            bool(state.get("OOMKilled")),
            datetime.fromisoformat(state["StartedAt"]).timestamp() if "StartedAt" in state else None,
            ((shown.get("HostConfig") or {}).get("RestartPolicy") or {}).get("Name") or "no",
            int(shown.get("RestartCount", 0)),
        )
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
        raise SensorError("docker inspect did not print a container's state") from None


def events_of(container: Container) -> list[str] | None:
    """The events of its last run, such as "die" or "kill 15", among the engine's last 256. None if it refuses."""
    span = [f"--since={container.started_at or 0:.6f}", f"--until={time.time():.6f}"]
    question = ["events", *span, f"--filter=container={container.id}", "--format={{json .}}"]
    result = query.ask("docker", [query.program("docker")], question)
    if result.failure:
        return None
    try:
        events = [json.loads(line) for line in result.output.splitlines()]
        return [f"{each['Action']} {each['Actor']['Attributes'].get('signal', '')}".strip() for each in events]
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


def container_of(pid: int) -> str | None:
    """The id of the container that a process is in, from its cgroup."""
    try:
        found = _ID.findall(read_proc(f"{pid}/cgroup", 16384).decode(errors="replace"))
    except OSError:
        return None
    return found[-1] if found else None


class ContainerLocator(CountingLocator):
    """Finds the first process of a container."""

    def __init__(self, home: Home, daemon: Daemon, saved: Any = None) -> None:
        super().__init__(home, daemon, saved)
        # The start time of the last run whose end docker's events explained, and whether a person stopped it.
        # It is kept because the engine soon forgets its events.
        self._explained: tuple[float | None, bool] | None = saved.get("explained") if saved else None

    def save(self) -> dict[str, Any]:
        return super().save() | {"explained": self._explained}

    def manager(self) -> Manager:
        return Docker(self.home, self.daemon, shlex.quote(query.program("docker")), self.daemon.target)

    def ask(self) -> Located:
        name = self.daemon.target
        container = inspect(name)
        if container is None:
            if self.known is None and not self.daemon.job:
                return unsure(f"docker has no container {name}")
            return Located(Presence.STOPPED, None, f"the container {name} has been removed")
        exit = Exit(status=container.exit_code)
        run = str(container.started_at) if container.status in ("exited", "dead") else ""
        self.note(container.restarts, run, f"exit status {exit.status}" if exit.status else "")
        if container.status == "running":
            located = running(container.pid, "docker")
            if located.instance is not None and not _is_its_process(container, located.instance):
                return unsure(f"pid {container.pid} here is not the container's: run nervous where docker's engine is")
            return located
        if container.status == "created":
            return Located(Presence.STOPPED, None, f"the container {name} has never been started")
        if container.status == "restarting":
            return gone(f"docker is itself restarting the container {name}", exit)
        if container.status not in ("exited", "dead"):
            return unsure(f"the container {name} is {container.status}")
        if self._was_stopped(container):
            return Located(Presence.STOPPED, None, f"the container {name} was stopped (status {container.exit_code})")
        if container.out_of_memory and container.exit_code == _KILLED:
            return gone(f"the container {name} ran out of memory", exit)
        return gone(f"the container {name} exited with status {container.exit_code}", exit)

    def _was_stopped(self, container: Container) -> bool:
        # OOMKilled stays set after the kernel has killed any child, so it does not say how the container ended.
        maybe_starved = container.out_of_memory and container.exit_code == _KILLED
        if container.restart_policy in _NEVER_GIVES_UP or (container.exit_code in _STOP_CODES and not maybe_starved):
            return True
        if self._explained is None or self._explained[0] != container.started_at:
            events = events_of(container)
            if events is None:
                return False
            if "die" not in events:  # forgotten: in doubt, it stays down and a person is paged
                return maybe_starved
            self._explained = container.started_at, not _STOP_EVENTS.isdisjoint(events)
        return self._explained[1]


def _is_its_process(container: Container, process: Instance) -> bool:
    """An engine on another host or in a virtual machine gives pids that mean nothing here."""
    found = container_of(process.pid)
    if found == container.id or container.started_at is None:
        return True
    if abs(started_at(process.start_ticks) - container.started_at) < CLOCK_SLACK_S:
        return True
    return found is None and foreign_namespace(process.pid) is not None


class Docker(Manager):
    name = "docker"
    clients = frozenset({"docker", "docker-compose", "podman"})

    def output_command(self, lines: int, *, follow: bool) -> str:
        return self._call("logs", f"--tail={lines}", *["--follow"] * follow, self.target)


def recognise(chain: Sequence[Stat]) -> Recognised | None:
    """The container that a process is in. `chain` is the process, and then the launchers that it runs under.

    If docker cannot name the container, the result has no keys, and the caller must find the process another way.
    """
    container_id = container_of(chain[0].pid)
    if container_id is None or container_id == container_of(os.getpid()):
        return None
    try:
        container, why = inspect(container_id), "docker does not know it"
    except SensorError as error:
        container, why = None, str(error)
    if container is None:
        note = f"It is in a container, but {why}. Give the command that restarts it with --restart."
        return Recognised("container", "", {}, [note])
    shared = container.pid not in {each.pid for each in chain}
    notes = ["It is not its container's main process, and the whole container is watched and restarted."] * shared
    return Recognised(Docker.name, container.name, {"container": container.name}, notes)
