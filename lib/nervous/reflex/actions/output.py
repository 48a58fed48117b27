"""The last lines that a daemon printed, for a page about its crashes."""

import os
from contextlib import suppress
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import is_running
from nervous.common.redact import redact
from nervous.common.text import one_line
from nervous.reflex.actions import logs
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.managers.lookup import manager_of
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process import profile

LINES = 10
_WAIT_S = 5.0


def last_output(home: Home, daemon: Daemon) -> str:
    """From its manager, or else from the files that it writes to. Redacted, and empty if none can be read."""
    with suppress(NervousError, SensorError, OSError):
        if manager := manager_of(home, daemon):
            result = manager.run(manager.output_command(LINES, follow=False), _WAIT_S)
            return shown(result.output, result.errors) if result.failure is None else ""
        last = profile.load(home, daemon)
        # Between two lives it has no files open, but the shell loop that runs it does.
        running = [each for each in (last.instance, last.loop) if each and is_running(*each)] if last else []
        files = files_of(running[0].pid) if running else []
        return shown(*map(logs.tail, files or [logs.log_path(home, daemon.name)]))
    return ""


def shown(*streams: bytes) -> str:
    """The end of each stream. The last one, which has the errors, gets the most room."""
    texts = [redact(each.decode(errors="replace")).strip().splitlines() for each in streams if each.strip()]
    lines = [line for text in texts[:-1] for line in text[-LINES // 2 :]] + (texts[-1][-LINES:] if texts else [])
    return "\n".join(one_line(line, 500) for line in lines)


def files_of(pid: int) -> list[Path]:
    """The files to which a process's standard output and standard error are redirected."""
    links = [f"/proc/{pid}/fd/{number}" for number in (1, 2)]
    paths = [Path(os.path.realpath(link)) for link in links if os.path.isfile(link)]
    return [path for path in dict.fromkeys(paths) if os.access(path, os.R_OK)]
