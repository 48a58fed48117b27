"""How a command from fleet.yaml is run: in the foreground, and with its environment."""

import os
import re
import shlex
from collections.abc import Mapping

from nervous.common import commands, shell
from nervous.common.home import Home
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.env_file import read_env_file
from nervous.reflex.sensors.process import launches

_NOT_A_PROGRAM = re.compile(r"exec|exit|cd|eval|source|trap|set|[:.!{]|\w+=.*", re.DOTALL)


def foreground(command: str) -> str:
    """Put `exec` before a simple command, so that the process we launch is the daemon and not a shell above it."""
    simple = shell.single(command)
    if simple is None or _NOT_A_PROGRAM.fullmatch(simple.words[0].written):
        return command
    return f"{command[: simple.words[0].start]}exec {command[simple.words[0].start :]}"


def exports(variables: Mapping[str, str]) -> list[str]:
    """Lines of shell that set these variables, except those whose names a shell cannot hold."""
    named = [name for name in variables if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]
    return [f"export {name}={shlex.quote(variables[name])}" for name in named]


def inherited() -> dict[str, str]:
    """Our own environment, without the variables that describe this process."""
    ours = (commands.MARK, "INVOCATION_ID", "JOURNAL_STREAM", "NOTIFY_SOCKET")
    return {name: value for name, value in os.environ.items() if name not in ours}


def manager_environment(home: Home, daemon: Daemon) -> dict[str, str]:
    """Without the daemon's name: a client may start its manager, which would pass the name on to every daemon."""
    variables = inherited() | own_variables(home, daemon)
    del variables[launches.DAEMON_VARIABLE]
    return variables


def own_variables(home: Home, daemon: Daemon) -> dict[str, str]:
    """The variables of its `env_file`, and the two that say which daemon it is."""
    variables = read_env_file(daemon.env_file) if daemon.env_file else {}
    return variables | {"NERVOUS_HOME": str(home.root), launches.DAEMON_VARIABLE: daemon.name}
