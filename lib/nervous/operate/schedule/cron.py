"""Our lines in the user's crontab, found by their trailing comment. Every other line is kept byte for byte."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nervous.common import commands
from nervous.common.errors import NervousError
from nervous.common.files import locked
from nervous.operate.schedule.job import Installed, Job, installed_from

COMMAND_LIMIT_BYTES = 990  # Vixie cron and its descendants take about a thousand
_TIMEOUT_S = 30
_DAEMONS = frozenset({"cron", "crond", "fcron", "cronie"})
_SYSTEM_FOLDERS = frozenset({"/usr/local/bin", "/usr/bin", "/bin"})


def line_for(job: Job) -> tuple[str, list[str]]:
    """Returns the crontab's lines, and the folders of PATH that had to be left out to fit cron's length limit."""
    minutes, rest = divmod(job.period_s, 60)
    if rest or 60 % minutes:
        raise NervousError(
            "cron's period must be a number of minutes that divides an hour, such as 1m or 5m. For less than a minute,"
            " use `nervous schedule systemd` or `nervous watch`."
        )
    folders = job.environment["PATH"].split(os.pathsep)
    left_out: list[str] = []
    while len((command := _command(job, folders, job.arguments())).encode()) > COMMAND_LIMIT_BYTES:
        spare = [folder for folder in folders if folder not in _SYSTEM_FOLDERS]
        if not spare:
            raise NervousError("These paths are too long for a crontab line. Use `nervous schedule systemd`.")
        folders.remove(spare[-1])
        left_out.insert(0, spare[-1])
    text = f"{ {1: '*', 60: '0'}.get(minutes, f'*/{minutes}') } * * * * {command}"
    if job.report_at is not None:
        text += f"\n{job.report_at.minute} {job.report_at.hour} * * * {_command(job, folders, ['report'])}"
    return text, left_out


def install(name: str, text: str) -> bool:
    """Add or update our lines. Returns whether the crontab changed."""
    with _crontab_lock():
        old = lines()
        place = next((index for index, each in enumerate(old) if _is_ours(each, name)), len(old))
        others = [each for each in old if not _is_ours(each, name)]
        return _write(old, [*others[:place], *text.encode().split(b"\n"), *others[place:]])


def uninstall(name: str) -> bool:
    with _crontab_lock():
        old = lines()
        return _write(old, [each for each in old if not _is_ours(each, name)])


def replace(old: bytes, new: bytes) -> bool:
    """Change one of the user's own lines, if it is still there."""
    with _crontab_lock():
        before = lines()
        return _write(before, [new if each == old else each for each in before])


def is_usable() -> bool:
    """Whether this user may have a crontab, and cron is there to run it."""
    with suppress(NervousError):
        lines()
        return _is_cron_running()
    return False


def installed(name: str) -> Installed | None:
    for line in lines() if shutil.which("crontab") else []:
        if _is_ours(line, name) and not line.lstrip().startswith(b"#") and b" --period " in line:
            with suppress(ValueError):  # someone has edited its quotes away
                found = installed_from("cron", shlex.split(os.fsdecode(line)))
                if found is not None and not _is_cron_running():
                    fix = "Start it: `sudo systemctl enable --now cron` (crond on Fedora and Alpine)."
                    return found._replace(trouble="cron itself is not running", fix=fix)
                return found
    return None


def _command(job: Job, folders: list[str], arguments: list[str]) -> str:
    variables = [f"{name}={value}" for name, value in {**job.environment, "PATH": os.pathsep.join(folders)}.items()]
    # With env, it runs under any SHELL that the crontab sets.
    words = ["exec", "/usr/bin/env", *variables, "bash", str(job.script), *arguments]
    return f"{' '.join(map(_quote, words))} # {job.name}: managed by nervous schedule"


def _quote(word: str) -> str:
    r"""A bare % ends a command, and crons differ on \% and \\. Outside quotes, \% is % whoever takes the backslash."""
    parts = re.split(r"([%\\])", word)
    return "".join({"%": r"\%", "\\": "'\\'"}.get(part) or shlex.quote(part) for part in parts if part)


def _is_ours(line: bytes, name: str) -> bool:
    return line.rstrip().endswith(f" # {name}: managed by nervous schedule".encode())


def lines() -> list[bytes]:
    result = _crontab("-l")
    if result.failure is None:
        return result.output.removesuffix(b"\n").split(b"\n") if result.output else []
    # Any other failure is not an empty crontab, and writing one back would wipe the user's.
    if re.search(rb"no crontab for|can't open '[^']*': No such file", result.errors):
        return []
    raise NervousError(f"The crontab cannot be read, so it was left alone: `crontab -l` {result.failure}.")


def _write(old: list[bytes], new: list[bytes]) -> bool:
    if new != old and (failure := _crontab("-", b"".join(line + b"\n" for line in new)).failure):
        raise NervousError(f"The crontab was not changed: `crontab -` {failure}.")
    return new != old


def _crontab(argument: str, given: bytes = b"") -> commands.Result:
    if shutil.which("crontab") is None:
        raise NervousError("There is no `crontab` on PATH. Install cron, or use `nervous schedule systemd`.")
    return commands.run(["env", "LC_ALL=C", "crontab", argument], _TIMEOUT_S, given=given)


@contextmanager
def _crontab_lock() -> Iterator[None]:
    """Lock the crontab, so that two homes that are installed at once do not overwrite each other's line."""
    with ExitStack() as stack:
        with suppress(OSError, RuntimeError):
            stack.enter_context(locked(Path.home() / ".cache" / "nervous-crontab.lock"))
        yield


def _is_cron_running() -> bool:
    import psutil

    names = {process.info["pid"]: process.info["name"] for process in psutil.process_iter(["pid", "name"])}
    return 1 not in names or not _DAEMONS.isdisjoint(names.values())  # with hidepid, root's processes cannot be seen
