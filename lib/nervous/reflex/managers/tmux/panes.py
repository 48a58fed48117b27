"""Keeping a daemon's tmux pane while it is ended, and starting it there again."""

import json
import os
import shutil
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

from nervous.common import commands
from nervous.common.errors import NervousError
from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.common.host import environment_of
from nervous.common.shell import parse
from nervous.common.text import one_line
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.keeper.scope import own_scope
from nervous.reflex.managers import shell
from nervous.reflex.managers.tmux import last_pane, pane_commands, server
from nervous.reflex.managers.tmux.locator import Scene, TmuxLocator
from nervous.reflex.managers.tmux.pane_commands import quote
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process import launches, programs
from nervous.reflex.sensors.process.locator import Locator

TMUX_WAIT_S = 30
SETTLE_S = 5
_POLL_S = 0.05
# tmux and the shell set these afresh for whatever they start.
_PER_PANE = frozenset({"TMUX", "TMUX_PANE", "PWD", "OLDPWD", "SHLVL", "_", "COLUMNS", "LINES"})
_TMUX_STARTS = ("new", "send", "respawn", "split")
# Its standard input is the daemon's lock. If we die it holds that until the pane's shell has taken up the script,
# so whoever takes over finds the daemon started, or finds no script left to start it twice.
_TMUX_CALL = """
script=$1 commands=$2 path=$3; shift 3
PATH=$path "$@" < /dev/null; status=$? tries=0
while [ $status = 0 ] && [ -e "$script" ] && [ $((tries += 1)) -le 200 ]; do sleep 0.1; done
[ $status = 0 ] && [ -e "$script" ] && { echo 'its shell did not take up the command'; status=1; }
rm -f -- "$script" "$commands"
exit $status
"""

Pointer = Callable[[dict[str, str]], dict[str, str]]  # points an environment at the relay


class Gate(Protocol):
    """The part of actions.gate.Gate that is used here. Managers are a lower layer, and cannot import it."""

    def check(self) -> None: ...

    def spawn(
        self, words: Sequence[str], *, cwd: Path, environment: Mapping[str, str], output: IO[bytes], stdin: int
    ) -> subprocess.Popen[bytes]: ...


def check(home: Home, daemon: Daemon) -> None:
    """Raise NervousError if we could not start the daemon in its pane."""
    last = last_pane.load(home, daemon)
    if last is not None and last.uid != os.getuid():
        raise NervousError("its tmux server is another user's: run nervous as that user, or use `restart`")
    if daemon.start is None:
        if last is None:
            raise NervousError("it has not been seen running, so its command is not known: add `start`")
        check_repeatable(last, str(daemon.cwd or last.cwd))
    elif _goes_through_tmux(daemon.start):
        raise NervousError("`start` is run inside its pane, so it must not call tmux: give the daemon's own command")


def _goes_through_tmux(start: str) -> bool:
    """Whether its last command has tmux run the daemon. Inside the pane, that would fail or start it elsewhere."""
    program, *arguments = next((each.program for each in parse(start)[-1:] if each.program), [""])
    return os.path.basename(program) == "tmux" and any(word.startswith(_TMUX_STARTS) for word in arguments)


def check_repeatable(last: last_pane.LastPane, cwd: str) -> None:
    if last.start_command:
        return
    if programs.is_retitled(last.words):
        raise NervousError("it has written over its own command line, so that cannot be typed again: add `start`")
    if None in last.outputs:
        raise NervousError("it is part of a pipeline, which cannot be typed again: add `start`")
    program = os.path.join(cwd, last.words[0]) if os.sep in last.words[0] else last.words[0]
    if not os.path.isdir(cwd) or not shutil.which(program, path=last.path or None):
        raise NervousError(f"`{one_line(last.words[0], 80)}` can no longer be run in {cwd}: add `start`")


def hold(
    home: Home, daemon: Daemon, gate: Gate, root: Instance | None, targets: Sequence[Instance], locator: Locator
) -> tuple[Instance, ...]:
    """Keep the pane open when its daemon ends. Returns the daemon's pipeline, which must end with it."""
    scene = _look(locator)
    if scene.located.instance != root:
        raise NervousError(f"on a second look, {scene.located.note or 'it is another process'}")
    if scene.pane is None:
        return ()
    if scene.pane.pid in {target.pid for target in (*targets, root) if target}:
        words = [*server.client(scene.socket), "set-option", "-p", "-t", scene.pane.id, "remain-on-exit", "on"]
        _run(home, gate, words, os.environ)
    elif root is not None:
        gate.check()
        _discard_input(scene.pane.terminal)
    if daemon.start is None and root is not None:
        variables = {name: value for name, value in environment_of(root.pid).items() if name not in _PER_PANE}
        write_atomically(_file(home, daemon, "environment"), json.dumps(variables), durable=False)
    in_front = tuple(each.instance for each in scene.inside.foreground)
    return in_front if root in in_front else ()


def start(home: Home, daemon: Daemon, gate: Gate, lock: int, locator: Locator, point: Pointer) -> Instance:
    check(home, daemon)
    scene = _vacated(locator)
    if scene.located.instance is None:
        _start(home, daemon, gate, lock, scene, point)
        scene = _look(locator)
        deadline = time.monotonic() + SETTLE_S
        while scene.located.presence is Presence.UNSURE and time.monotonic() < deadline:
            time.sleep(_POLL_S)
            scene = _look(locator)
    _file(home, daemon, "environment").unlink(missing_ok=True)
    if scene.located.instance is None:
        raise NervousError(f"it was started in tmux, but {scene.located.note}")
    return scene.located.instance


def _vacated(locator: Locator) -> Scene:
    """Wait until the pane is free: tmux and the shell each take a moment to notice that the daemon has gone."""
    deadline = time.monotonic() + SETTLE_S
    while True:
        scene = _look(locator)
        closing = scene.pane is not None and not scene.pane.dead and scene.inside.shell is None
        if scene.located.instance or not (closing or scene.located.presence is Presence.UNSURE):
            return scene
        if time.monotonic() > deadline:
            raise NervousError(f"its pane is not free: {scene.located.note}")
        time.sleep(_POLL_S)


def _start(home: Home, daemon: Daemon, gate: Gate, lock: int, scene: Scene, point: Pointer) -> None:
    last, pane = scene.last_pane, scene.pane
    typed = pane is not None and scene.inside.shell is not None
    variables: dict[str, str] = {}
    if daemon.start is not None:
        command, cwd = shell.foreground(daemon.start), str(daemon.cwd or daemon.folder)
    else:
        assert last is not None
        command, cwd = pane_commands.replay(last), str(daemon.cwd or last.cwd)
        with suppress(FileNotFoundError, ValueError):
            variables = json.loads(_file(home, daemon, "environment").read_bytes())
    variables |= shell.own_variables(home, daemon) | {launches.PANE_VARIABLE: str(last_pane.path_of(home, daemon.name))}
    variables = point(variables)
    own_command = last.start_command if last and daemon.start is None else ""
    script, command_file = _file(home, daemon, "sh"), _file(home, daemon, "tmux")
    script.unlink(missing_ok=True)

    if pane is None:
        quoted = own_command or quote("/bin/sh", "-c", command)
        lines = pane_commands.create(scene, daemon.target, quoted, cwd, variables)
    elif typed:
        write_atomically(script, os.fsencode(pane_commands.script(command, cwd, variables)), durable=False)
        lines = pane_commands.type_into(pane, script)
    elif own_command:
        lines = pane_commands.respawn(pane, "", cwd if daemon.cwd else None, variables)
    else:
        lines = pane_commands.respawn(pane, quote("/bin/sh", "-c", command), cwd, variables)
    write_atomically(command_file, os.fsencode(" ; ".join(lines) + "\n"), durable=False)

    # A new pane gets its PATH from the client, and ours may be cron's.
    path = variables.get("PATH") or (last and last.path) or os.environ.get("PATH", os.defpath)
    _have_tmux_run(home, gate, lock, scene, script, command_file, path)


def _have_tmux_run(
    home: Home, gate: Gate, lock: int, scene: Scene, script: Path, command_file: Path, path: str
) -> None:
    tmux = [*server.client(scene.socket), "start-server", ";", "source-file", _unglobbed(command_file)]
    tmux_call = ["/bin/sh", "-c", _TMUX_CALL, "nervous-launch", str(script), str(command_file), path, *tmux]
    try:
        if not scene.panes and scene.socket and os.sep in scene.socket:  # a reboot empties /tmp
            Path(scene.socket).parent.mkdir(mode=0o700, exist_ok=True)
        # Without TMUX_PANE, so that tmux does not treat this client as running inside one of its panes.
        ours = {name: value for name, value in shell.inherited().items() if name != "TMUX_PANE"}
        _run(home, gate, tmux_call if scene.panes else [*own_scope(), *tmux_call], ours, lock)
    finally:
        script.unlink(missing_ok=True)
        command_file.unlink(missing_ok=True)


def _run(
    home: Home, gate: Gate, words: Sequence[str], variables: Mapping[str, str], stdin: int = subprocess.DEVNULL
) -> None:
    with tempfile.TemporaryFile(dir=home.run) as output:
        child = gate.spawn(words, cwd=Path("/"), environment=variables, output=output, stdin=stdin)
        try:
            if child.wait(TMUX_WAIT_S):
                output.seek(0)
                raise NervousError(f"tmux failed: {one_line(output.read(1000).decode(errors='replace'))}")
        except subprocess.TimeoutExpired:
            commands.end_group(child)
            raise NervousError(f"tmux did not answer within {TMUX_WAIT_S}s") from None


def _look(locator: Locator) -> Scene:
    assert isinstance(locator, TmuxLocator)
    try:
        return locator.look()
    except SensorError as error:
        raise NervousError(str(error)) from None


def _discard_input(terminal: str) -> None:
    """Drop unread keystrokes, or the shell would run what a person typed to the hung agent."""
    with suppress(OSError, termios.error):
        descriptor = os.open(terminal, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            termios.tcflush(descriptor, termios.TCIFLUSH)
        finally:
            os.close(descriptor)


def _file(home: Home, daemon: Daemon, kind: str) -> Path:
    return home.run / f"{daemon.name}.pane-{kind}"


def _unglobbed(path: Path) -> str:
    return "".join(f"\\{character}" if character in "\\*?[" else character for character in str(path))
