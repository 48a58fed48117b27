"""run/NAME.launch, which says what was last started for a daemon and how it ended; and run/relay.json.

Several processes change them, each under a lock. They are written in place, so that a full disk cannot stop that.
"""

import fcntl
import json
import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.common.host import TICKS_PER_S, boot_id, is_running, parse_stat
from nervous.reflex.core.reading import Exit, Instance

RELAY_LOG = ".relay.log"  # in logs/, where no daemon's name begins with a dot
_SIZE = 4096
_MOST_EXITS = 16


class Launch(NamedTuple):
    """An exit code is a status, or a signal's number negated, as in subprocess."""

    token: str
    instance: Instance  # the first process
    boot: str
    subreaper: Instance | None = None  # None in a tmux pane, and from release 2
    runs: Sequence[Any] = ()  # the invocations by which a successor is recognised
    successor: Instance | None = None  # the latest
    handed_over_with: int = 0  # the exit code of the process before it
    code: int | None = None  # of the last of that line, once it has ended
    ended_ticks: int = 0
    left_orphans: bool = False
    orphan_codes: Mapping[str, int] = {}  # by pid: a daemon that `start` put in the background is one of them
    told_to_end: bool = False  # by nervous
    shut_down: bool = False  # its subreaper got TERM too, as when the machine goes down
    wanted: bool = False  # it is to come back after a reboot

    @property
    def current(self) -> Instance:
        return self.successor or self.instance

    @property
    def is_of_this_boot(self) -> bool:
        return self.boot == boot_id()

    def exit(self, code: int) -> Exit:
        """A daemon that exits with 0 because it was told to has not finished its work."""
        if code == 0 and (self.told_to_end or self.shut_down):
            return Exit(signal=signal.SIGTERM.value)
        return exit_of(code)

    def code_of(self, process: Instance) -> int | None:
        """How one of its processes ended, if that was noted."""
        if process == self.current:
            return self.code
        return self.orphan_codes.get(str(process.pid)) if process.start_ticks >= self.instance.start_ticks else None

    def ended(self, code: int) -> "Launch":
        return self._replace(code=code, ended_ticks=int(time.clock_gettime(time.CLOCK_BOOTTIME) * TICKS_PER_S))

    def with_orphan(self, pid: int, code: int) -> "Launch":
        return self._replace(orphan_codes=dict([*self.orphan_codes.items(), (str(pid), code)][-_MOST_EXITS:]))


class Relay(NamedTuple):
    port: int
    home: str  # with `boot`, it tells our own port and process from those of a home that this was copied from
    boot: str
    process: Instance | None = None
    build: str = ""

    def is_current(self, home: Home) -> bool:
        return (self.home, self.boot) == (os.path.realpath(home.root), boot_id())

    def running(self, home: Home) -> Instance | None:
        return self.process if self.is_current(home) and self.process and is_running(*self.process) else None


def exit_of(code: int) -> Exit:
    return Exit(status=code) if code >= 0 else Exit(signal=-code)


def launch_path(home: Home, name: str) -> Path:
    return home.run / f"{name}.launch"


def load(home: Home, name: str) -> Launch | None:
    """The last launch, in this boot or an earlier one."""
    return _launch(_read(launch_path(home, name)))


def last_launch(home: Home, name: str) -> Launch | None:
    """The last launch since this boot."""
    launch = load(home, name)
    return launch if launch and launch.is_of_this_boot else None


def make_room(home: Home, name: str) -> None:
    """Take the record's space on the disk, or raise OSError."""
    home.run.mkdir(mode=0o700, exist_ok=True)
    with _locked(launch_path(home, name), os.O_RDWR | os.O_CREAT) as file:
        os.write(file, b"\n" * (_SIZE - os.lseek(file, 0, os.SEEK_END)))


def save(home: Home, name: str, launch: Launch) -> None:
    with _locked(launch_path(home, name), os.O_RDWR | os.O_CREAT) as file:
        _write(file, launch._asdict())


def change(home: Home, name: str, changed: Callable[[Launch], Launch]) -> None:
    """Nothing happens if there is no record, or it cannot be written. What was not noted then reads as not known."""
    with suppress(OSError), _locked(launch_path(home, name), os.O_RDWR) as file:
        if (launch := _launch(os.read(file, 1 << 24))) and (new := changed(launch)) != launch:
            _write(file, new._asdict())


def load_relay(home: Home) -> Relay | None:
    try:
        relay = Relay(**json.loads(_read(home.run / "relay.json")))
    except (ValueError, TypeError):
        return None
    return relay._replace(process=relay.process and Instance(*relay.process))


def save_relay(home: Home, relay: Relay) -> None:
    with _locked(home.run / "relay.json", os.O_RDWR | os.O_CREAT) as file:
        _write(file, relay._asdict())


def wake_supervisor(home: Home) -> None:
    """A running `watch` then cycles at once."""
    with suppress(OSError):
        (home.root / ".wake").write_bytes(b"")


def _launch(raw: bytes) -> Launch | None:
    line = raw.partition(b"\n")[0]
    try:
        if not line.startswith(b"{"):  # release 2's: the token, the boot, and the process's /proc/PID/stat
            token, boot, stat = line.split(b" ", 2)
            return Launch(token.decode(), Instance(*parse_stat(stat)[:2]), boot.decode())
        stored = {key: value for key, value in json.loads(line).items() if key in Launch._fields}
        for key in filter(stored.get, ("instance", "subreaper", "successor")):
            stored[key] = Instance(*stored[key])
        return Launch(**stored)
    except (ValueError, IndexError, TypeError):
        return None


def _read(path: Path) -> bytes:
    try:
        with _locked(path, os.O_RDONLY) as file:
            return os.read(file, 1 << 24).partition(b"\n")[0]
    except FileNotFoundError:
        return b""


def _write(file: int, fields: Mapping[str, Any]) -> None:
    os.pwrite(file, f"{json.dumps(fields)}\n".encode().ljust(_SIZE, b"\n"), 0)
    os.fdatasync(file)  # it is read after a power cut, to know what comes back


@contextmanager
def _locked(path: Path, flags: int) -> Iterator[int]:
    file = os.open(path, flags, 0o600)
    try:
        fcntl.flock(file, fcntl.LOCK_SH if flags == os.O_RDONLY else fcntl.LOCK_EX)
        yield file
    finally:
        os.close(file)
