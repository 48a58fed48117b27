"""`nervous logs`: a daemon's own output, from its manager or from the files that it writes to."""

import difflib
import os
import shlex
import subprocess
import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from nervous.common import commands
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.operate.control import starting
from nervous.reflex.actions.logs import first_byte, log_path
from nervous.reflex.actions.output import files_of
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.managers.base import Manager
from nervous.reflex.managers.lookup import manager_of
from nervous.reflex.managers.tmux.locator import Tmux
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.store.database import Store

Lines = Generator[str, None, None]
_LINE_LIMIT_BYTES = 1024 * 1024  # a longer line comes in pieces
_SCREEN_POLL_S = 0.5
_SCREEN_LINES = 1000


def read(home: Home, fleet: Fleet, name: str, count: int, *, follow: bool) -> Lines:
    """The last `count` lines, and with `follow` every later one. A removed daemon's log can still be read."""
    log = log_path(home, name)
    if name not in fleet.daemons and log.parent == home.logs and os.path.isfile(log):
        return _from_files(log, [], count, follow=follow)
    daemon = fleet.daemon(name)
    with Store.read(home) as store:
        locator = starting.locator_of(home, store, daemon)
    root = locator.locate(ProcessTable.scan()).instance
    try:
        manager = manager_of(home, daemon, locator)
    except SensorError as error:
        raise NervousError(f"The output of {name} cannot be read: {error}.") from None
    if isinstance(manager, Tmux) and follow:
        return _follow_screen(manager, count)
    if manager is not None:
        return _from_manager(manager, count, follow=follow)
    others = [path for path in files_of(root.pid) if path != log.resolve()] if root else []
    if not others and not log.exists() and not (follow and daemon.start):
        why = "it does not write to a file that we can read" if root else "it is not running"
        raise NervousError(
            f"No output of {name} is kept: {why}, and nervous did not start it. Whenever nervous does, its output goes"
            f" to {log}."
        )
    return _from_files(log, others, count, follow=follow)


def _from_files(log: Path, others: Sequence[Path], count: int, *, follow: bool) -> Lines:
    """`others` are the files of a process that we did not start. After a restart by us, `log` takes over."""
    if follow:
        files = [*others, *([log] if not (others and log.exists()) else [])]
        command = f"exec tail -q -n {count} -F {shlex.join(map(str, files))} 2> /dev/null"
        if log not in files:
            command = f"tail -n 0 -F {shlex.quote(str(log))} 2> /dev/null & {command}"
    else:
        files = list(others) or [path for path in (Path(f"{log}.1"), log) if path.exists()]
        command = f"tail -q -n {count} {shlex.join(map(str, files))}"
        if not others:
            command = f"{{ {'; '.join(_tail_of(path, count) for path in files)}; }} | tail -n {count}"
    return _lines_of(command, "tail", log.parent.parent, os.environ)


def _tail_of(path: Path, count: int) -> str:
    """Past the hole that rotation may have left. With one line more, since a line may be split between two files."""
    with path.open("rb") as file:
        start = first_byte(file.fileno())
    source = shlex.quote(str(path))
    return f"tail -c +{start + 1} {source} | tail -n {count + 1}" if start else f"tail -n {count + 1} {source}"


def _from_manager(manager: Manager, count: int, *, follow: bool) -> Lines:
    daemon = manager.daemon
    try:
        command = manager.output_command(count, follow=follow)
    except SensorError as error:
        raise NervousError(f"The output of {daemon.name} cannot be read: {error}.") from None
    return _lines_of(command, manager.name, daemon.cwd or daemon.folder, manager.environment())


def _follow_screen(pane: Manager, count: int) -> Lines:
    """A pane is a screen and not a stream, so we give the lines that are new or have changed."""
    before = list(_from_manager(pane, max(count, _SCREEN_LINES), follow=False))
    yield from before[max(0, len(before) - count) :]
    while True:
        time.sleep(_SCREEN_POLL_S)
        now = list(_from_manager(pane, _SCREEN_LINES, follow=False))
        for change, _, _, start, end in difflib.SequenceMatcher(None, before, now).get_opcodes():
            if change in ("insert", "replace"):
                yield from now[start:end]
        before = now


def _lines_of(command: str, program: str, folder: Path, environment: Mapping[str, str]) -> Lines:
    with subprocess.Popen(
        ["/bin/sh", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        process_group=0,
    ) as child:
        assert child.stdout is not None
        try:
            while line := child.stdout.readline(_LINE_LIMIT_BYTES):
                if text := line.lstrip(b"\0"):
                    yield text.decode(errors="replace").rstrip("\r\n")
            status = child.wait()
        finally:
            with suppress(OSError):
                commands.end_group(child)
    if status:
        raise NervousError(f"The output could not be read: {program} exited with status {status}.")
