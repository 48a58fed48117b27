"""What every manager can do: give the commands that stop, start and restart a daemon, and that show its output."""

import os
import re
import shlex
import shutil
from enum import StrEnum
from typing import NamedTuple, Protocol, Self, runtime_checkable

from nervous.common import commands
from nervous.common.home import Home
from nervous.common.host import environment_of
from nervous.common.shell import Command, parse
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.managers import shell
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process import launches, programs

ASK_TIMEOUT_S = 20.0
ASK_BYTES = 32 * 1024 * 1024


class Verb(StrEnum):
    START = "start"
    STOP = "stop"
    RESTART = "restart"


class Recognised(NamedTuple):
    """What `nervous add` learns from the manager of a live process."""

    manager: str
    name: str  # what the manager calls it
    keys: dict[str, str | bool]  # for its entry in fleet.yaml
    notes: list[str]  # for the operator


class Manager:
    """Commands are lines for /bin/sh, to be run in the daemon's `cwd` with the variables of its `env_file`."""

    name: str
    clients: frozenset[str]  # the names of its command-line client

    def __init__(self, home: Home, daemon: Daemon, client: str, target: str) -> None:
        """`client` is the shell text that reaches the manager, and `target` is the manager's name for the daemon."""
        self.home, self.daemon, self.client, self.target = home, daemon, client, target

    @classmethod
    def called_by(cls, home: Home, daemon: Daemon, restart: str | None) -> Self | None:
        """This manager, if `restart` is a single call of its client. We never guess at a longer script."""
        line = restart or ""
        *before, call = parse(line) or [Command((), False, "")]
        only_cd = not before or (len(before) == 1 and before[0].texts[:1] == ["cd"] and before[0].then == "&&")
        verb = next((place for place, word in enumerate(call.texts) if word in ("restart", "reload")), 0)
        targets = [word for word in call.words[verb + 1 :] if not word.text.startswith("-")]
        is_its_client = not cls.clients.isdisjoint(map(os.path.basename, call.texts[:verb]))
        if (
            not (only_cd and is_its_client and len(targets) == 1)
            or call.then
            or re.search(r"[$~`]", targets[0].written)
        ):
            return None
        return cls(home, daemon, line[: call.words[verb].start].strip(), targets[0].text)

    def command(self, verb: Verb) -> str | None:
        """None if the manager has no such command, and we signal or launch the daemon ourselves."""
        return self._call(verb, self.target)

    def output_command(self, lines: int, *, follow: bool) -> str:
        """The command that prints the last lines of the daemon's output, and with `follow` goes on printing."""
        raise NotImplementedError

    def run(self, command: str, timeout_s: float) -> commands.Result:
        # On standard input, since `ps` would show the secrets of an `env_file` on a command line.
        variables = shell.own_variables(self.home, self.daemon)
        del variables[launches.DAEMON_VARIABLE]
        script = os.fsencode("\n".join([*shell.exports(variables), f"{{ {command}\n}} < /dev/null"]))
        folder = self.daemon.cwd or self.daemon.folder
        return commands.run(["/bin/sh"], timeout_s, cwd=folder, given=script, limit_bytes=ASK_BYTES)

    def environment(self) -> dict[str, str]:
        return shell.manager_environment(self.home, self.daemon)

    def _call(self, *arguments: str) -> str:
        return f"{self.client} {shlex.join(arguments)}"


class Supervising(Manager):
    """A manager that does not name the daemon's process, but can say why it is gone."""

    def why_stopped(self) -> str | None:
        """How we know that a person stopped the daemon; None if it crashed, or if the manager is not running."""
        raise NotImplementedError

    def _ask(self, *arguments: str) -> commands.Result:
        """Raises SensorError if the manager does not answer in time."""
        result = self.run(self._call(*arguments), ASK_TIMEOUT_S)
        if result.failure and result.status not in range(256):
            raise SensorError(f"{self.name} {result.failure}")
        return result


@runtime_checkable
class HasManager(Protocol):
    """A locator that finds the daemon through its manager."""

    def manager(self) -> Manager | None: ...


def find_client(program: str, manager_pid: int) -> str | None:
    """A running manager's client: beside the manager, on its PATH, or on ours."""
    beside = [os.path.dirname(word) for word in programs.arguments(manager_pid)[:2] if os.path.isabs(word)]
    path = os.pathsep.join(filter(None, [*beside, environment_of(manager_pid).get("PATH"), os.environ.get("PATH")]))
    found = shutil.which(program, path=path)
    return found and os.path.abspath(found)
