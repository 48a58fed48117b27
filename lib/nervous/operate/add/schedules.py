"""The jobs that cron and systemd's timers start on this host, whether or not one is running."""

import getpass
import glob
import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from nervous.common import shell
from nervous.common.errors import NervousError
from nervous.operate.schedule import cron
from nervous.reflex.managers import query, systemd
from nervous.reflex.sensors.errors import SensorError

AT_BOOT = "@reboot"
_NICKNAMES = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}
_SETTING = re.compile(r"\s*(\w+)\s*=\s*(.*?)\s*")
_CRON_LINE = re.compile(r"\s*(@\w+|[\d*~]\S*(?:\s+\S+){4})\s+(\S.*?)\s*")
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_SECONDS |= {"month": 2629800, "y": 31557600}
# Enough to meet the longest gap of any schedule but one that is both dense and seasonal.
_MOST_STARTS, _HORIZON = 20_000, timedelta(days=800)


class Scheduled(NamedTuple):
    manager: str  # cron or systemd
    when: str  # as its owner wrote it
    gap_s: float | None  # the longest time between two starts; None if it does not repeat, or cannot be read
    command: str
    variables: Mapping[str, str]
    folder: str
    unit: str = ""  # the service that a timer starts, as in fleet.yaml
    timer: str = ""
    line: bytes = b""  # in the user's own crontab, where it can be changed
    packaged: bool = False  # it came with the system


def expect_every_s(gap_s: float) -> float:
    """The gap, and some time for a run that is slower than the last, or for a change of the clocks."""
    return math.ceil((gap_s + min(max(gap_s / 2, 300), 7200)) / 60) * 60


def cron_jobs() -> list[Scheduled]:
    """From the user's crontab, and then from the system's, for this user or, as root, for any."""
    found: list[Scheduled] = []
    with suppress(NervousError):  # cron may not be installed
        found += in_crontab(cron.lines(), system=False)
    for path in ["/etc/crontab", *sorted(glob.glob("/etc/cron.d/*"))]:
        with suppress(OSError):
            found += in_crontab(Path(path).read_bytes().splitlines(), system=True)
    return [each for each in found if "managed by nervous schedule" not in each.command]


def in_crontab(lines: Iterable[bytes], *, system: bool) -> Iterator[Scheduled]:
    variables: dict[str, str] = {}
    for line in lines:
        text = os.fsdecode(line)
        if setting := _SETTING.fullmatch(text):
            variables[setting[1]] = setting[2].strip("\"'")
        elif job := _CRON_LINE.fullmatch(text):
            when, command, user = " ".join(job[1].split()), job[2], getpass.getuser()
            if system:
                user, command = [*command.split(None, 1), ""][:2]
            if user == getpass.getuser() or os.getuid() == 0:
                own = {"HOME": os.path.expanduser(f"~{user}"), "PATH": "/usr/bin:/bin"} | variables
                command = re.split(r"(?<!\\)%", command)[0].replace("\\%", "%")  # the rest is its input
                editable = b"" if system else line
                yield Scheduled(
                    "cron", when, _cron_gap_s(when), command, own, own["HOME"], line=editable, packaged=system
                )


def _cron_gap_s(when: str) -> float | None:
    from cronsim import CronSim, CronSimError

    try:
        return _longest_gap_s(CronSim(_NICKNAMES.get(when.lower(), when), datetime.now(UTC)))
    except CronSimError:
        return None


def with_prefix(line: bytes, code: str) -> bytes:
    """The crontab line, with this shell code before its command."""
    text = os.fsdecode(line)
    found = _CRON_LINE.fullmatch(text)
    assert found is not None
    escaped = code.replace("%", "\\%")
    return os.fsencode(f"{text[: found.start(2)]}{escaped} {text[found.start(2) :]}")


def timers() -> list[Scheduled]:
    found = []
    for scope in systemd.SCOPES:
        with suppress(SensorError):  # there may be no such manager
            listed = _systemctl(scope, "list-unit-files", "--type=timer", "--no-legend", "--plain")
            listed += _systemctl(scope, "list-units", "--type=timer", "--all", "--no-legend", "--plain")
            names = sorted(set(re.findall(r"(?m)^\S*[^@\s]\.timer\b", listed)))
            found += [_timer(scope, each) for each in _show(scope, names) if each.get("Unit")]
    return [each for each in found if not re.search(r"\bnervous(-tick)?\b", each.command)]


def _timer(scope: str, timer: Mapping[str, str]) -> Scheduled:
    (service,) = _show(scope, [timer["Unit"]])
    calendars = re.findall(r"OnCalendar=(.*?) ;", timer.get("TimersCalendar", ""))
    repeats = re.findall(r"OnUnit(?:Active|Inactive)USec=(.*?) ;", timer.get("TimersMonotonic", ""))
    gaps_s = [each for each in (_calendar_gap_s(calendars), *map(_span_s, repeats)) if each]
    late_s = sum(_span_s(timer.get(name, "")) for name in ("RandomizedDelayUSec", "AccuracyUSec"))
    home = os.path.expanduser(f"~{service.get('User', '')}")
    assigned = (word.partition("=") for each in shell.parse(service.get("Environment", "")) for word in each.texts)
    folder = service.get("WorkingDirectory", "").lstrip("!-") or (home if scope == "user" else "/")
    return Scheduled(
        "systemd",
        ", ".join([*calendars, *(f"every {each}" for each in repeats)]) or "once",
        min(gaps_s) + late_s if gaps_s else None,
        "; ".join(re.findall(r"argv\[\]=(.*?) ; ignore_errors", service.get("ExecStart", ""))),
        {"HOME": home, **{name: value for name, _, value in assigned}, **_environment_files(service)},
        home if folder == "~" else folder,
        unit=f"{scope}/{timer['Unit']}",
        timer=timer["Id"],
        packaged=timer.get("FragmentPath", "").startswith(("/usr/", "/lib/")),
    )


def _environment_files(service: Mapping[str, str]) -> dict[str, str]:
    from nervous.reflex.sensors.discovery.program import Program

    paths = re.findall(r"(?m)^(/.*) \(ignore_errors", service.get("EnvironmentFiles", ""))
    return {name: value for path in paths for name, value in Program([""], {}, Path("/")).dotenv(Path(path)).items()}


def _show(scope: str, units: list[str]) -> list[dict[str, str]]:
    """The properties of each unit. One that is given several times has a line for each."""
    found = []
    for block in _systemctl(scope, "show", "--", *units).strip().split("\n\n") if units else ():
        properties: dict[str, str] = {}
        for name, _, value in (line.partition("=") for line in block.splitlines()):
            properties[name] = f"{properties[name]}\n{value}" if name in properties else value
        found.append(properties)
    return found


def _systemctl(scope: str, *words: str) -> str:
    result = query.ask(f"systemctl --{scope}", systemd.systemctl(scope), words)
    return result.output.decode(errors="replace")


def _calendar_gap_s(expressions: list[str]) -> float | None:
    from oncalendar import OnCalendar, OnCalendarError

    try:
        return _longest_gap_s(OnCalendar("\n".join(expressions), datetime.now(UTC))) if expressions else None
    except OnCalendarError:
        return None


def _longest_gap_s(starts: Iterable[datetime]) -> float | None:
    gaps_s, end = [], datetime.now(UTC) + _HORIZON
    for earlier, later in itertools.islice(itertools.pairwise(starts), _MOST_STARTS):
        gaps_s.append((later - earlier).total_seconds())
        if later > end:
            break
    return max(gaps_s, default=None)


def _span_s(span: str) -> float:
    return sum(float(number) * _SECONDS.get(unit, 0) for number, unit in re.findall(r"([0-9.]+)([a-z]+)", span))
