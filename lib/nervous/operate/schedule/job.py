"""The scheduled job, described in the same way for cron and for systemd."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from datetime import time
from pathlib import Path
from typing import NamedTuple

from nervous.common import commands
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line

SCRIPT = "nervous-cron"
# A scheduler's environment is bare, and with these missing a sensor or a restart would behave unlike in the shell.
_CARRIED_PATHS = ("NERVOUS_ALLOWED_SIGNERS", "NERVOUS_PY_SPY", "TMUX_TMPDIR", "PM2_HOME")
_CARRIED = ("DOCKER_HOST", "DOCKER_CONTEXT", "LANG")
_CONTROL = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")


class Job(NamedTuple):
    name: str  # identifies the home, in the crontab and in the units' names
    script: Path
    period_s: int
    metrics: Path | None
    environment: Mapping[str, str]
    report_at: time | None = None  # each day, in local time

    def arguments(self) -> list[str]:
        return ["--period", str(self.period_s), *(["--metrics", str(self.metrics)] if self.metrics else [])]


class Installed(NamedTuple):
    """A job that was found in a crontab or in systemd."""

    scheduler: str
    script: Path
    path: str | None  # its PATH
    trouble: str | None = None  # why it is not being run
    fix: str = ""


def name_of(home: Home) -> str:
    """A job name that is unique to this home, and the same through any symbolic link to it."""
    root = os.path.realpath(home.root)
    if root == os.path.realpath(os.path.expanduser("~/.nervous")):
        return "nervous"
    return f"nervous-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"


def plan(home: Home, period_s: float, metrics: Path | None, report_at: time | None = None) -> Job:
    if period_s != int(period_s) or not 1 <= period_s <= 3600:
        raise NervousError("--period must be a whole number of seconds, from 1s to 1h. For less, use `nervous watch`.")
    script = commands.find_program(SCRIPT)
    if script is None:
        raise NervousError(f"The scheduled job's script, `{SCRIPT}`, is not installed. Install nervous again.")
    environment = {"NERVOUS_HOME": str(home.root), "PATH": _search_path()}
    for name in (*_CARRIED_PATHS, *_CARRIED):
        if value := os.environ.get(name):
            is_path = name in _CARRIED_PATHS and (name != "NERVOUS_PY_SPY" or "/" in value)
            environment[name] = os.path.abspath(os.path.expanduser(value)) if is_path else value
    metrics = metrics and metrics.absolute()
    job = Job(name_of(home), Path(script).absolute(), int(period_s), metrics, environment, report_at)
    for value in (str(job.script), *job.arguments(), *environment.values()):
        if _CONTROL.search(value):
            raise NervousError(
                f"{one_line(ascii(value))} holds a control character, or is not UTF-8, and no scheduler can carry"
                " that. Rename it, or reach it through a symbolic link."
            )
    return job


def installed_from(scheduler: str, words: Sequence[str]) -> Installed | None:
    """Read an installed job back from its variables and command line."""
    script = next((word for word in words if word.endswith(f"/{SCRIPT}")), None)
    path = next((word.removeprefix("PATH=") for word in words if word.startswith("PATH=")), None)
    return Installed(scheduler, Path(script), path) if script else None


def _search_path() -> str:
    """This shell's PATH, in which the daemons' commands were tried, and then the folders that the job itself needs."""
    folders = [*os.environ.get("PATH", "").split(os.pathsep), "/usr/local/bin", "/usr/bin", "/bin"]
    usable = (each for each in folders if os.path.isabs(each) and os.path.isdir(each) and not _CONTROL.search(each))
    return os.pathsep.join(dict.fromkeys(usable))
