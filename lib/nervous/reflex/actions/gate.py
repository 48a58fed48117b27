"""The one place from which a daemon is signalled, its call is cut, or a command that starts one is run."""

import errno
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

from nervous.common import kernel
from nervous.common.home import Home
from nervous.common.host import is_running
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import client, family
from nervous.reflex.sensors.sockets.borrow import borrow
from nervous.reflex.store import controls
from nervous.reflex.store.database import Store


class Closed(Exception):
    """The gate let nothing through. The message says why."""


class Cuttable(Protocol):
    def shutdown(self, how: int, /) -> None: ...


class _ThroughKeeper(NamedTuple):
    """A socket that Yama keeps from us, but not from the keeper."""

    home: Home
    pid: int
    descriptor: int
    inode: int

    def shutdown(self, _: int, /) -> None:
        client.ask(self.home, "cut", pid=self.pid, descriptor=self.descriptor, inode=self.inode)


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESRCH, errno.EBADF, errno.ENOTCONN):
            raise


def is_stopped(stop_file: Path) -> bool:
    """If we cannot tell whether the kill switch is on, it is."""
    try:
        os.lstat(stop_file)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return True


def objection(store: Store, name: str) -> str | None:
    """A person may disarm or pause a daemon between the decision and the act."""
    control = controls.read(store).get(name) or controls.Control()
    if control.armed_digest is None:
        return "it has been disarmed"
    return "it has been paused" if control.paused(time.time()) else None


class Gate:
    def __init__(self, stop_file: Path, objection: Callable[[], str | None] = lambda: None) -> None:
        self.stop_file, self.objection = stop_file, objection

    def check(self) -> None:
        if is_stopped(self.stop_file):
            raise Closed("the kill switch (STOP) is on")
        if why := self.objection():
            raise Closed(why)

    def signal(self, target: Instance, number: signal.Signals) -> None:
        """Signal this very process, or nothing if its pid has passed to another."""
        self.check()
        try:
            descriptor = kernel.open_process(target.pid)
        except ProcessLookupError:
            return
        except OSError:  # a kernel before 5.3, or a seccomp filter
            descriptor = None
        try:
            with suppress(ProcessLookupError):
                if not is_running(*target):
                    return
                if descriptor is None:
                    os.kill(target.pid, number)
                else:
                    kernel.send_signal(descriptor, number)
        finally:
            if descriptor is not None:
                os.close(descriptor)

    @contextmanager
    def take_socket(self, owner: Instance, descriptor: int, inode: int) -> Iterator[Cuttable | None]:
        """This very socket, for `cut`. None if it has been closed, or its process has gone."""
        self.check()
        with ExitStack() as stack:
            taken: Cuttable | None = None
            if family.yama_forbids(owner.pid) and (home := family.keeper_with_reach(owner.pid)):
                taken = _ThroughKeeper(home, owner.pid, descriptor, inode)
            else:
                with _unless_gone():
                    taken = stack.enter_context(borrow(owner.pid, descriptor, inode))
            yield taken if is_running(*owner) else None

    def cut(self, taken: Cuttable) -> None:
        """End the connection for every process that holds it. Each reads the end of the stream, and lives on."""
        self.check()
        with _unless_gone():
            taken.shutdown(socket.SHUT_RDWR)

    def start_subreaper(self, home: Home, name: str, channel: int, log: int, *, relayed: bool) -> dict[str, Any]:
        """Have the keeper start a subreaper, which takes its command from `channel`."""
        self.check()
        return client.ask(home, "start", [channel, log], name=name, relayed=relayed)

    def spawn(
        self,
        words: Sequence[str],
        *,
        cwd: Path,
        environment: Mapping[str, str],
        output: IO[bytes],
        stdin: int = subprocess.DEVNULL,
    ) -> subprocess.Popen[bytes]:
        """Run a command in a session of its own, so that no signal meant for us reaches it."""
        self.check()
        kernel.pass_on_no_capabilities()  # a manager's client may start its manager, and so the daemon
        return subprocess.Popen(
            words, cwd=cwd, env=environment, stdin=stdin, stdout=output, stderr=output, start_new_session=True
        )
