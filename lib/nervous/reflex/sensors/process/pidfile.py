"""The process that a pidfile names, unless it may be a stranger."""

import os
import re
import time
from pathlib import Path
from typing import Any

from nervous.common.errors import NervousError
from nervous.common.files import read_text
from nervous.common.home import Home
from nervous.common.host import read_proc, read_stat, started_at
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.sensors.process.locator import Located, Locator, gone, unsure
from nervous.reflex.sensors.process.stillness import Runs
from nervous.reflex.sensors.process.table import ProcessTable

# Some file systems keep whole seconds, or pairs of them.
CLOCK_SLACK_S = 2
# A file that has been empty for less than this may be in the middle of being written.
WRITING_S = 1


class PidfileLocator(Locator):
    def __init__(self, home: Home, daemon: Daemon, saved: Any = None) -> None:
        super().__init__(home, daemon, saved)
        self.path = daemon.target
        self._vouched_ns: int | None = saved.get("vouched_ns") if saved else None  # its mtime when it named `known`
        self._changed_ns: int = saved.get("changed_ns", 0) if saved else 0  # its ctime then, or else 0
        self._up = Located(Presence.UP, self.known)

    def save(self) -> dict[str, Any]:
        return super().save() | {"vouched_ns": self._vouched_ns, "changed_ns": self._changed_ns}

    def find(self, table: ProcessTable) -> Located:
        try:
            file = os.stat(self.path)
        except FileNotFoundError:
            return self._without_file(table)
        except OSError as error:
            return unsure(f"the pidfile {self.path} cannot be read: {error.strerror}")
        if file.st_ctime_ns == self._changed_ns and self.known and table.is_running(self.known):
            return self._up
        self._up, self._changed_ns = self._read(file, table), 0
        if self._up.instance:
            self._vouched_ns, self._changed_ns = file.st_mtime_ns, file.st_ctime_ns
        return self._up

    def _without_file(self, table: ProcessTable) -> Located:
        if self.known is not None and table.is_running(self.known):
            return unsure(f"the pidfile {self.path} is missing, but pid {self.known.pid} still runs")
        if self.known is None and not os.path.isdir(os.path.dirname(self.path)):
            return unsure(f"there is no folder {os.path.dirname(self.path)} to hold its pidfile")
        return gone(f"there is no pidfile {self.path}")

    def _read(self, file: os.stat_result, table: ProcessTable) -> Located:
        try:
            lines = read_text(Path(self.path), 4096).split()
        except NervousError as error:
            return unsure(str(error).rstrip("."))
        exited = self.known is not None and not table.is_running(self.known)
        if not lines and exited and time.time() - file.st_mtime > WRITING_S:
            return gone("it has exited, and its pidfile is empty")
        if not lines or not re.fullmatch(r"[1-9][0-9]{0,8}", lines[0]):
            return unsure(f"the pidfile {self.path} does not hold a pid")
        return self._judge(int(lines[0]), file, table)

    def _judge(self, pid: int, file: os.stat_result, table: ProcessTable) -> Located:
        stat = read_stat(pid)
        if stat is None and _exists(pid):
            return unsure(f"pid {pid} is hidden from this user")
        if stat is None or stat.ended:
            if self.known is not None and self.known.pid != pid and table.is_running(self.known):
                return unsure(f"its pidfile names pid {pid}, which is gone, but pid {self.known.pid} still runs")
            self._adopt_suspect(pid, file, table)
            return gone(f"pid {pid} is gone" if stat is None else f"pid {pid} is a zombie")
        instance = Instance(pid, stat.start_ticks)
        if instance == self.known:  # whatever the clock has done since
            return Located(Presence.UP, instance)
        if self.known is not None and self.known.pid == pid and file.st_mtime_ns == self._vouched_ns:
            return gone(f"it has exited, and pid {pid} is now another process ({stat.name})")
        if started_at(stat.start_ticks) > file.st_mtime + CLOCK_SLACK_S or not _is_own_process(pid):
            return unsure(
                f"pid {pid} ({stat.name}) may be a stranger: it is not the process that wrote {self.path}."
                " Remove the file if it is stale"
            )
        return Located(Presence.UP, instance)

    def _adopt_suspect(self, pid: int, file: os.stat_result, table: ProcessTable) -> None:
        from nervous.reflex.sensors.process import suspects

        suspect = next((each for each in self._its_absence().suspects if each.pid == pid), None)
        if suspect and self.known != (instance := Instance(pid, suspect.start_ticks)):
            workers = suspects.adopt(self.remains(table), suspect, file.st_mtime)
            if workers is not None:
                self.known, self._seen_ticks, self._family = instance, table.now_ticks, workers


class JobPidfileLocator(PidfileLocator):
    """Each run of a job writes over the pidfile, so the earlier runs that still live are remembered."""

    def __init__(self, home: Home, daemon: Daemon, saved: Any = None) -> None:
        super().__init__(home, daemon, saved)
        self._runs = Runs(daemon.policy.thresholds, saved and not self.rebooted and saved.get("runs"))

    def save(self) -> dict[str, Any]:
        return super().save() | {"runs": self._runs.save()}

    def find(self, table: ProcessTable) -> Located:
        self._changed_ns = 0  # `known` may be an earlier run than the one in the file
        located = super().find(table)
        runs = {run for run in (*self._runs.stillness, self.known, located.instance) if run and table.is_running(run)}
        return Located(Presence.UP, self._runs.choose(table, runs, self.known)) if runs else located


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except PermissionError:
        return True
    except ProcessLookupError:
        pass
    return False


def _is_own_process(pid: int) -> bool:
    """False for the id of a thread: threads share the range of pids, and /proc answers for them too."""
    return f"\nTgid:\t{pid}\n".encode() in read_proc(f"{pid}/status")
