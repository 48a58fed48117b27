"""Check a daemon's `start` or `restart` command without running it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from nervous.common import commands, shell
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.reflex.actions import launch
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.managers.shell import own_variables
from nervous.reflex.managers.tmux import panes
from nervous.reflex.sensors.process import programs

Obstacle = tuple[str, str]  # what is wrong, and the fix

_TIMEOUT_S = 10
_PREFIXES = frozenset({"exec", "env", "nohup", "setsid", "nice", "command"})
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_EXPANDED = re.compile(r"[$`*?\[{]")
_SCRIPT = re.compile(r".+\.(?:py|[cm]?js|ts|sh|rb|pl|php)")


def obstacles(home: Home, daemon: Daemon, search_path: str | None) -> Iterator[Obstacle]:
    """`search_path` is the scheduled job's PATH, if there is one."""
    folder = daemon.cwd or daemon.folder
    if not folder.is_dir():
        yield f"Its `cwd`, {folder}, is not a folder", "Make the folder, or correct `cwd`."
        return
    try:
        variables = {"PATH": search_path or os.environ.get("PATH", os.defpath)} | own_variables(home, daemon)
    except NervousError as error:
        yield f"Its `env_file` cannot be used: {error}", "Correct the file, or `env_file`."
        return
    if launch.in_pane(daemon):  # there it runs with the pane's own shell, folder and PATH
        try:
            panes.check(home, daemon)
        except NervousError as error:
            why, _, fix = str(error).rpartition(": ")
            yield f"It cannot be started again in its pane: {why or fix}", fix.capitalize() if why else "Add `start`."
        return
    key, command = ("start", daemon.start) if daemon.start else ("restart", daemon.restart)
    if command and (found := _of_command(command, folder, variables)):
        yield f"Its `{key}` cannot run: {found[0]}", found[1]


def _of_command(command: str, folder: Path, variables: Mapping[str, str]) -> Obstacle | None:
    if (parsed := commands.run(["/bin/sh", "-n", "-c", command], _TIMEOUT_S)).failure:
        said = one_line(parsed.errors.decode(errors="replace"))
        return f"/bin/sh cannot parse it ({said})", "Correct its quoting, or put it in a script."
    for words in _leading_commands(command):
        while words and (words[0] in _PREFIXES or _ASSIGNMENT.match(words[0])):
            if words.pop(0).startswith("PATH="):
                return None
        # An option or a shell expansion cannot be checked without running the command.
        if not words or words[0].startswith("-") or any(map(_EXPANDED.search, words[:2])):
            return None
        words = [os.path.expanduser(word) for word in words]
        if words[0] != "cd" or len(words) != 2:
            return _of_program(words, folder, variables["PATH"])
        if not (folder := folder / words[1]).is_dir():
            return f"there is no folder {folder}", "Correct its `cd`."
    return None


def _leading_commands(command: str) -> Iterator[list[str]]:
    """The words of each command, for as long as they are simply run one after another."""
    for each in shell.parse(command):
        yield each.texts
        if each.then not in ("&&", ";"):
            return


def _of_program(words: list[str], folder: Path, search_path: str) -> Obstacle | None:
    name = words[0]
    if "/" in name:
        program = folder / name
    elif found := shutil.which(name, path=search_path):
        program = Path(found)
    elif commands.run(["/bin/sh", "-c", 'PATH=/dev/null; command -v -- "$0"', name], _TIMEOUT_S).failure is None:
        return None  # a shell builtin
    elif (folder / name).is_file():
        return f"`{name}` is not on PATH", f"Write ./{name} for the one in {folder}."
    elif shutil.which(name):
        fix = "Give its full path, or install the schedule again from this shell."
        return f"`{name}` is on this shell's PATH, but not on the one that it would run with", fix
    else:
        return f"`{name}` is not on PATH", "Install it, or give its full path."
    if not program.is_file():
        return f"there is no file {program}", f"Correct the path. A relative one is taken from {folder}."
    if not os.access(program, os.X_OK):
        return f"{program} is not executable", f"Run `chmod +x {shlex.quote(str(program))}`."
    script = programs.script(words)
    if script and _SCRIPT.fullmatch(script) and words[1] == script and not (folder / script).exists():
        return f"there is no file {folder / script}", "Correct the path, or set `cwd`."
    return _of_first_line(program, search_path)


def _of_first_line(program: Path, search_path: str) -> Obstacle | None:
    line = b""
    with suppress(OSError), program.open("rb") as file:
        line = file.readline(256)
    if not line.startswith(b"#!") or not (words := os.fsdecode(line[2:]).split()):
        return None
    if line.endswith(b"\r\n"):
        return f"{program} has Windows line endings", f"Run `sed -i 's/\\r$//' {shlex.quote(str(program))}`."
    through_env = words[0].endswith("/env") and len(words) == 2 and not words[1].startswith("-")
    interpreter = words[1] if through_env else words[0]
    if shutil.which(interpreter, path=search_path) is None:
        return f"{program} wants {interpreter}, which is not there", "Install that, or correct the script's first line."
    return None
