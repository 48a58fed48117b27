"""pm2: asking why an app is gone, stopping, starting and recognising it."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nervous.common.host import Stat, environment_of, read_stat
from nervous.reflex.managers import deaths
from nervous.reflex.managers.base import Recognised, Supervising, find_client
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.table import ProcessTable

_LOG_TAIL_BYTES = 1024 * 1024


class Pm2(Supervising):
    name = "pm2"
    clients = frozenset({"pm2"})

    def output_command(self, lines: int, *, follow: bool) -> str:
        return self._call("logs", self.target, "--raw", "--lines", str(lines), *["--nostream"] * (not follow))

    def why_stopped(self) -> str | None:
        folder = self._folder()
        if folder is not None and not _is_running(folder):
            return None  # any question would start a new pm2
        result = self._ask("jlist")
        try:
            # Notices, such as one about an old version, may come before the list.
            listed = [app["pm2_env"] for app in json.loads(result.output.strip().rpartition(b"\n")[2])]
            apps = [app for app in listed if self.target in (app["name"], str(app["pm_id"]), app.get("namespace"))]
        except (ValueError, TypeError, KeyError):
            return None
        if not apps:  # the target may also be a file of apps, a script or a pattern
            is_name = re.fullmatch(r"[\w-]+", self.target) and self.target != "all"
            return f"pm2 no longer has an app {self.target}" if is_name else None
        return f"it was stopped in pm2 ({self.target})" if any(_was_stopped(app, folder) for app in apps) else None

    def _folder(self) -> Path | None:
        """pm2's home. None if it cannot be told, as when the client runs through sudo."""
        words, variables = shlex.split(self.client), self.environment()
        variables |= dict(word.partition("=")[::2] for word in words[:-1])
        folder = variables.get("PM2_HOME") or os.path.join(variables.get("HOME", ""), ".pm2")
        plain = all("=" in word for word in words[:-1]) and os.path.isabs(folder) and "$" not in folder
        return Path(folder) if plain else None


def _is_running(folder: Path) -> bool:
    try:
        stat = read_stat(int((folder / "pm2.pid").read_text()))
    except (FileNotFoundError, ValueError):
        return False
    return stat is not None and not stat.ended


def _was_stopped(app: dict[str, Any], folder: Path | None) -> bool:
    if app.get("status") not in ("stopped", "stopping"):
        return False
    if app.get("autorestart") not in (False, "false") or folder is None:
        return True
    # Without autorestart a crash also leaves the app "stopped". Only pm2's own log tells the two apart.
    with suppress(OSError), (folder / "pm2.log").open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        tail, name, number = log.read().decode(errors="replace"), app["name"], app["pm_id"]
        return tail.rfind(f"Stopping app:{name} id:{number}\n") >= tail.rfind(f"App [{name}:{number}] starting")
    return True


def recognise(chain: Sequence[Stat]) -> Recognised | None:
    """The pm2 app that a process is. `chain` is the process, and then the launchers that it runs under.

    The `pidfile` key holds the app's id, which may change when pm2 is resurrected: prefer a `match` that fits.
    """
    top = chain[-1]
    title = programs.arguments(top.parent)
    if programs.name_of(title).lower() != "pm2":
        return None
    app = _settings(top.pid)
    name, client = app.get("name", ""), find_client("pm2", top.parent)
    found = Recognised(Pm2.name, name, {"pidfile": app["pm_pid_path"]} if "pm_pid_path" in app else {}, [])
    if not name or client is None:
        found.notes.append("pm2 runs it, but the command to restart it was not found. Use --restart.")
        return found
    siblings = [each for each in ProcessTable.scan().processes.values() if each.parent == top.parent]
    has_namesakes = any(each.pid != top.pid and _settings(each.pid).get("name") == name for each in siblings)
    folder = app.get("PM2_HOME") or " ".join(title).rstrip().partition("(")[2].removesuffix(")")
    node = os.path.dirname(os.readlink(f"/proc/{top.parent}/exe"))  # under cron, nvm's node is not on PATH
    restart = shlex.join([client, "restart", app["pm_id"] if has_namesakes else name])
    found.keys["restart"] = f'PATH={shlex.quote(node)}:"$PATH" PM2_HOME={shlex.quote(folder)} {restart}'
    return found


def death_log(process: Stat) -> deaths.DeathLog | None:
    """`process` may be a child of pm2's."""
    app = _settings(process.pid)
    is_its_app = programs.name_of(programs.arguments(process.parent)).lower() == "pm2"
    if is_its_app and app.keys() >= {"PM2_HOME", "name", "pm_id"}:
        return deaths.of_pm2(app["PM2_HOME"], app["name"], app["pm_id"])
    return None


def _settings(pid: int) -> dict[str, str]:
    """pm2 hands an app its settings as variables, or in cluster mode as one variable that holds JSON."""
    variables = environment_of(pid)
    with suppress(KeyError, ValueError, AttributeError):
        return {key: str(value) for key, value in json.loads(variables["pm2_env"]).items()}
    return variables
