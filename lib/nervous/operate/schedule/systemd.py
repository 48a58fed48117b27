"""Units for the user's systemd. Each part of the job has its own timer, so that a slow one delays no other."""

import os
import pwd
import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from nervous.common import commands
from nervous.common.errors import NervousError
from nervous.common.files import write_atomically
from nervous.operate.schedule.job import Installed, Job, installed_from

DEADMAN_EVERY_S = 60
REFRESH_EVERY_S = 300
RUN_LIMIT_S = 1200  # a backstop: the script has a shorter limit of its own
_TIMEOUT_S = 150
_LINGER = "Run `sudo loginctl enable-linger {user}`."
_PARTS = {"tick": "one cycle", "deadman": "the dead-man check", "refresh": "the hot index and the site"}
_HEADER = "# `nervous schedule systemd` overwrites this file. To change it, use `systemctl --user edit`."
_TIMED_SERVICE = """{header}
[Unit]
Description=nervous: {purpose}
StartLimitIntervalSec=0

[Service]
Type=oneshot
{environment}
ExecStart={command}
# A oneshot has no time limit of its own.
TimeoutStartSec={timeout_s}s
# A daemon that was started from here must outlive this service, also where systemd-run cannot give it a scope.
KillMode=process
# Keep what the job says, but not systemd's two lines for each run.
SyslogIdentifier=nervous
SyslogLevel=warning
LogLevelMax=notice
"""
_TIMER = """{header}
[Unit]
Description=nervous: {purpose}, every {period_s}s

[Timer]
OnActiveSec=1s
OnUnitActiveSec={period_s}s
AccuracySec=100ms

[Install]
WantedBy=timers.target
"""
_DAILY_TIMER = """{header}
[Unit]
Description=nervous: {purpose}, at {at:%H:%M}

[Timer]
OnCalendar=*-*-* {at:%H:%M}
# If the machine was off at that time, it is sent once the machine is up.
Persistent=true

[Install]
WantedBy=timers.target
"""
_WATCH_SERVICE = """{header}
[Unit]
Description=nervous: the supervisor
StartLimitIntervalSec=0

[Service]
{environment}
ExecStart={command}
Restart=always
RestartSec=3s
# It finishes a restart that is under way, and the daemons that it has started stay.
TimeoutStopSec=2min
KillMode=process
SyslogIdentifier=nervous

[Install]
WantedBy=default.target
"""


def units_for(job: Job, *, watch: bool) -> dict[str, str]:
    """Each unit's text, by its file name."""
    environment = "\n".join(f"Environment={_quote(f'{name}={value}')}" for name, value in job.environment.items())
    periods_s = {"tick": job.period_s, "deadman": min(job.period_s, DEADMAN_EVERY_S), "refresh": REFRESH_EVERY_S}
    units = {}
    for part, purpose in _PARTS.items():
        command = _command("bash", str(job.script), *job.arguments(), part)
        facts = {"header": _HEADER, "purpose": purpose, "environment": environment, "command": command}
        units[f"{job.name}-{part}.service"] = _TIMED_SERVICE.format(**facts, timeout_s=RUN_LIMIT_S + job.period_s)
        units[f"{job.name}-{part}.timer"] = _TIMER.format(**facts, period_s=periods_s[part])
    if job.report_at is not None:
        command = _command("bash", str(job.script), "report")
        facts = {"header": _HEADER, "purpose": "the daily report", "environment": environment, "command": command}
        units[f"{job.name}-report.service"] = _TIMED_SERVICE.format(**facts, timeout_s=RUN_LIMIT_S)
        units[f"{job.name}-report.timer"] = _DAILY_TIMER.format(**facts, at=job.report_at)
    if watch:
        command = _command("bash", str(job.script), "watch")
        units[f"{job.name}-watch.service"] = _WATCH_SERVICE.format(
            header=_HEADER, environment=environment, command=command
        )
    return units


def folder() -> Path:
    base = os.environ.get("XDG_CONFIG_HOME", "")
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.config"), "systemd", "user")


def install(name: str, units: Mapping[str, str]) -> bool:
    """Write, enable and start the units. Returns whether any file changed."""
    _require_manager()
    outdated = [unit for unit in _present(name) if unit not in units]
    _remove(outdated)
    changed = [unit for unit, text in units.items() if _text(unit) != text]
    folder().mkdir(parents=True, exist_ok=True)
    for unit in changed:
        write_atomically(folder() / unit, units[unit], mode=0o644)
    _systemctl("daemon-reload")
    _systemctl("enable", *_timers_and_watch(list(units)))
    if renewed := _timers_and_watch(changed):
        _systemctl("try-restart", *renewed)
    _systemctl("start", *_timers_and_watch(list(units)))
    return bool(changed or outdated)


def uninstall(name: str) -> bool:
    if present := _present(name):
        _require_manager()
        _remove(present)
        _systemctl("daemon-reload")
    return bool(present)


def installed(name: str) -> Installed | None:
    words: list[str] = []
    for value in re.findall(r"^(?:Environment|ExecStart)=(.*)", _text(f"{name}-tick.service"), re.MULTILINE):
        with suppress(ValueError):
            words += shlex.split(value.replace("%%", "%").replace("$$", "$"))
    found = installed_from("systemd", words)
    if found is None:
        return None
    again = "Run `nervous schedule systemd --install`."
    for unit in _timers_and_watch(_present(name)):
        state = _ask("is-active", unit).output.decode(errors="replace").strip()
        if not state:
            return found._replace(trouble="this user's systemd cannot be reached", fix=_LINGER.format(user=_user()))
        if state not in ("active", "activating"):
            return found._replace(trouble=f"{unit} is {state}", fix=again)
        if _ask("is-enabled", unit).failure:
            return found._replace(trouble=f"{unit} is not enabled, so it will not start after a reboot", fix=again)
    return found


def is_usable() -> bool:
    with suppress(NervousError):
        _require_manager()
        return True
    return False


def linger_fix() -> str | None:
    """A user's systemd runs only while they are logged in, unless it has been told to linger."""
    return None if os.path.exists(f"/var/lib/systemd/linger/{_user()}") else _LINGER.format(user=_user())


def _user() -> str:
    with suppress(KeyError):
        return pwd.getpwuid(os.geteuid()).pw_name
    return str(os.geteuid())


def _quote(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return escaped if re.fullmatch(r"[\w/.:=+@-]+", escaped, re.ASCII) else f'"{escaped}"'


def _command(*words: str) -> str:
    """Through env, since systemd refuses a program whose own path has a quote or a backslash in it."""
    return " ".join(_quote(word).replace("$", "$$") for word in ("/usr/bin/env", *words))


def _present(name: str) -> list[str]:
    timed = [f"{name}-{part}.{kind}" for part in (*_PARTS, "report") for kind in ("timer", "service")]
    return [unit for unit in (*timed, f"{name}-watch.service") if (folder() / unit).exists()]


def _timers_and_watch(units: list[str]) -> list[str]:
    return [unit for unit in units if unit.endswith((".timer", "-watch.service"))]


def _text(unit: str) -> str:
    with suppress(FileNotFoundError):
        return (folder() / unit).read_bytes().decode(errors="replace")
    return ""


def _remove(units: list[str]) -> None:
    """Disable, stop and delete the units."""
    if not units:
        return
    if lasting := _timers_and_watch(units):
        _systemctl("disable", "--now", *lasting)
    # With its file gone, a running service loses KillMode=process, and its end would kill every daemon in its cgroup.
    # Stopping it now ends only the script: a tick, which may be restarting a daemon, is left to finish.
    _systemctl("stop", *units)
    _ask("reset-failed", *units)
    for unit in units:
        (folder() / unit).unlink()


def _require_manager() -> None:
    if shutil.which("systemctl") is None:
        raise NervousError("There is no `systemctl` on PATH. Use `nervous schedule cron`.")
    if failure := _ask("show", "--property=Version").failure:
        raise NervousError(
            f"This user's systemd cannot be reached, so nothing was changed: `systemctl --user` {failure}."
            f" {_LINGER.format(user=_user()).rstrip('.')}, or use `nervous schedule cron`."
        )


def _systemctl(*arguments: str) -> None:
    if failure := _ask(*arguments).failure:
        raise NervousError(f"`systemctl --user {' '.join(arguments)}` {failure}.")


def _ask(*arguments: str) -> commands.Result:
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}"  # which `su` and `sudo -u` do not set
    return commands.run(["env", f"XDG_RUNTIME_DIR={runtime}", "systemctl", "--user", *arguments], _TIMEOUT_S)
