"""systemd: finding, stopping, starting and recognising a unit."""

import os
import re
import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.common.host import Stat, is_running, read_proc
from nervous.common.times import format_duration
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Exit, Presence
from nervous.reflex.core.signals.words import exited
from nervous.reflex.managers import query
from nervous.reflex.managers.asking import CountingLocator, running
from nervous.reflex.managers.base import Manager, Recognised, Verb
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process.locator import Located, gone, unsure

SCOPES = ("user", "system")
_TIMES = ("ExecMainStart", "ActiveExit", "ExecMainExit")
_PROPERTIES = ("Id", "LoadState", "ActiveState", "SubState", "Result", "MainPID", "Job", "Type")
_OUTCOME = ("NRestarts", "ExecMainCode", "ExecMainStatus")
_SPANS = ("RestartUSec", "TimeoutStopUSec")
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400, "w": 604800}


class Unit(NamedTuple):
    scope: str
    name: str
    loaded: bool
    state: str
    substate: str
    result: str
    pid: int
    has_job: bool
    restart_after_s: float
    stop_within_s: float
    oneshot: bool
    told_to_stop: bool
    restarts: int  # those that systemd made by itself
    exit: Exit | None  # of its main process, while there is none
    exited_at: int


def systemctl(scope: str) -> list[str]:
    words = [query.program("systemctl"), f"--{scope}", "--no-ask-password"]
    if scope == "user" and not os.environ.get("XDG_RUNTIME_DIR"):  # as under cron
        return [query.program("env"), f"XDG_RUNTIME_DIR=/run/user/{os.getuid()}", *words]
    return words


def find(target: str) -> list[Unit]:
    """The units that `[user/|system/]NAME` may mean. A manager that is not running has none."""
    scope, _, name = target.rpartition("/")
    wanted = ",".join([*_PROPERTIES, *_OUTCOME, *_SPANS, *(f"{time}TimestampMonotonic" for time in _TIMES)])
    units, refusals = [], []
    for each in [scope] if scope else SCOPES:
        result = query.ask(f"systemctl --{each}", systemctl(each), ["show", f"--property={wanted}", "--", name])
        if result.failure:
            refusals.append(f"systemctl --{each} {result.failure}")
        elif (unit := parse(each, result.output.decode(errors="replace"))).loaded or unit.pid:
            units.append(unit)
    if not units and len(refusals) == (1 if scope else len(SCOPES)):
        raise SensorError("; ".join(refusals))
    return units


def parse(scope: str, shown: str) -> Unit:
    field = dict(line.partition("=")[::2] for line in shown.splitlines())
    if "ActiveState" not in field:
        raise SensorError("systemctl did not give the unit's state")
    started, left_active, exited_at = (int(field.get(f"{time}TimestampMonotonic") or 0) for time in _TIMES)
    restart_after_s, stop_within_s = (_seconds(field.get(span, "")) for span in _SPANS)
    return Unit(
        scope,
        field.get("Id", ""),
        field.get("LoadState") != "not-found",
        field["ActiveState"],
        field.get("SubState", ""),
        field.get("Result", ""),
        int(field.get("MainPID") or 0),
        field.get("Job", "") not in ("", "0"),
        restart_after_s,
        stop_within_s,
        field.get("Type") == "oneshot",
        # A stop leaves `active` first and ends the process second. A crash is the other way round.
        0 < started <= left_active < exited_at and field.get("Result") not in ("watchdog", "oom-kill"),
        int(field.get("NRestarts") or 0),
        _exit(int(field.get("ExecMainCode") or 0), int(field.get("ExecMainStatus") or 0)),
        exited_at,
    )


def _exit(code: int, status: int) -> Exit | None:
    """`code` is waitid's."""
    if not code:
        return None
    return Exit(status=status) if code == os.CLD_EXITED else Exit(signal=status)


def _seconds(span: str) -> float:
    """From `1min 30s`. Infinity gives zero: there is no end to wait for."""
    parts = re.findall(r"([0-9.]+)([a-z]+)", span)
    return sum(float(number) * _SECONDS.get(unit, _SECONDS["w"]) for number, unit in parts)


class UnitLocator(CountingLocator):
    """Finds the main process of a unit, the user's or the system's."""

    def __init__(self, home: Home, daemon: Daemon, saved: Any = None) -> None:
        super().__init__(home, daemon, saved)
        self.name = daemon.target.rpartition("/")[2]
        self.scope: str | None = saved.get("scope") if saved else None  # where it was last found

    def save(self) -> dict[str, Any]:
        return super().save() | {"scope": self.scope}

    def manager(self) -> Manager:
        if self.scope is None:
            self.ask()
        if self.scope is None:
            raise SensorError(f"systemd has no unit {self.name}")
        return Systemd(self.home, self.daemon, shlex.join(systemctl(self.scope)), self.name)

    def ask(self) -> Located:
        units = find(self.daemon.target)
        if len(units) > 1:
            units = [unit for unit in units if unit.scope == self.scope] or units
        if len(units) > 1:
            return unsure(f"the user and the system both have a unit {self.name}: write `unit: user/{self.name}`")
        if units:
            self.scope, self.stop_within_s = units[0].scope, units[0].stop_within_s
            located = self._judge(units[0])
            self._note_outcome(units[0])
        elif self.known is None:
            return unsure(f"systemd has no unit {self.name}")
        else:
            located = Located(Presence.STOPPED, None, f"systemd no longer has a unit {self.name}")
        if located.presence in (Presence.GONE, Presence.STOPPED) and self.known and is_running(*self.known):
            return unsure(f"{located.note}, but pid {self.known.pid} still runs")
        return located

    def _note_outcome(self, unit: Unit) -> None:
        is_over = unit.exited_at and not unit.pid and unit.state in ("inactive", "failed", "active")
        failure = "" if unit.result == "success" else f"systemd's result `{unit.result}`"
        if unit.exit and unit.exit != Exit(status=0) and unit.result in ("exit-code", "signal", "core-dump"):
            failure = f"exit status {unit.exit.status}" if unit.exit.status else f"signal {unit.exit.signal}"
        self.note(unit.restarts, str(unit.exited_at) if is_over else "", failure)

    def _judge(self, unit: Unit) -> Located:
        if unit.state == "deactivating":
            return unsure(f"systemd is stopping {unit.name}")
        if unit.pid:
            return running(unit.pid, "systemd")
        if unit.substate.startswith("auto-restart"):
            note = f"systemd will itself start {unit.name} again, {format_duration(unit.restart_after_s)} after it died"
            # DEAD for longer than the manager's grace would have us cut systemd's own wait short.
            in_time = unit.restart_after_s < self.daemon.policy.thresholds.manager_grace_s
            return gone(note, unit.exit) if in_time or self.daemon.job else unsure(note)
        if unit.state == "activating" or unit.has_job:
            return unsure(f"systemd is starting {unit.name}")
        if unit.state == "inactive" or (unit.state == "failed" and unit.told_to_stop):
            return Located(Presence.STOPPED, None, f"{unit.name} was stopped")
        if unit.state == "failed" or (self.daemon.job and unit.substate == "exited"):
            how = f": it {exited(unit.exit)}" if unit.exit else ""
            return gone(f"{unit.name} has {unit.substate} ({unit.result}){how}", unit.exit)
        return unsure(
            f"{unit.name} is {unit.state} ({unit.substate}) with no main process: use `pidfile` or `match`,"
            " and `restart`"
        )


class Systemd(Manager):
    name = "systemd"
    clients = frozenset({"systemctl"})

    def command(self, verb: Verb) -> str:
        # In this mode a stop that a person has just ordered wins. By default our job would replace it.
        mode = [] if verb is Verb.STOP else ["--job-mode=fail"]
        return self._call(*mode, verb, "--", self.target)

    def output_command(self, lines: int, *, follow: bool) -> str:
        unit = "--user-unit" if self.is_users else "--unit"
        options = [f"{unit}={self.target}", f"--lines={lines}", "--output=cat", "--no-pager", *["--follow"] * follow]
        return shlex.join([query.program("journalctl"), *options])

    def _call(self, *arguments: str) -> str:
        return super()._call(*["--user"] * (self.is_users and "--user" not in self.client.split()), *arguments)

    @property
    def is_users(self) -> bool:
        """`--user` may also come after the verb of a `restart` command."""
        return "--user" in f"{self.client} {self.daemon.restart or ''}".split()


def recognise(chain: Sequence[Stat]) -> Recognised | None:
    """The unit whose main process is in `chain`: a process, and then the launchers that it runs under."""
    groups = read_proc(f"{chain[0].pid}/cgroup", 16384).decode(errors="replace").splitlines()
    paths = [group.split(":", 2)[2] for group in groups if group.startswith("0::") or ":name=systemd:" in group]
    services = [part for path in paths for part in path.split("/") if part.endswith(".service")]
    try:
        units = find(services[-1]) if services else []
    except SensorError:
        return None
    unit = next((each for each in units if each.pid in {link.pid for link in chain}), None)
    if unit is None:
        return None
    target = unit.name if len(units) == 1 else f"{unit.scope}/{unit.name}"
    found = Recognised(Systemd.name, unit.name.removesuffix(".service"), {"unit": target}, [])
    if unit.oneshot:
        found.keys["job"] = True
    elif unit.scope == "system" and os.getuid():
        found.notes.append(f"Restarting it may need: --restart 'sudo -n systemctl restart {unit.name}'")
    return found
