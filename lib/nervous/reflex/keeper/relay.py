"""The keeper's care of the relay: it holds the listening socket, so calls wait their turn while a new relay starts."""

import errno
import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from nervous.common import kernel
from nervous.common.home import Home
from nervous.common.host import boot_id, read_stat
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import records

# Below the range that the kernel gives to outgoing connections, so that it is still free after a reboot.
_PORTS = range(20000, 32768)
_SETTLED_S = 3.0
_LONGEST_WAIT_S = 10.0
_LOG_LIMIT_BYTES = 1024 * 1024


class KeptRelay:
    def __init__(self, home: Home, build: str, handed_down: socket.socket | None) -> None:
        """Take the home's port, and adopt the relay that an earlier keeper left running."""
        self.home, self.build = home, build
        last = records.load_relay(home)
        self.socket = handed_down or _claim(last and last.port, is_ours=bool(last and last.is_current(home)))
        self.record = records.Relay(self.socket.getsockname()[1], str(home.root), boot_id())
        self.early_deaths = 0
        self.due_s: float | None = 0.0  # when to start one; None while one runs
        self.pidfd: int | None = None
        self._started_s = -_SETTLED_S
        old = last and last.running(home)
        if last and old and (last.port, last.build) == (self.record.port, build):
            self._follow(old)
            return
        records.save_relay(home, self.record)
        self.tend()
        if old:
            with suppress(ProcessLookupError):
                os.kill(old.pid, signal.SIGTERM)  # it finishes its calls first

    def reservation(self) -> socket.socket:
        """While any process holds this, no other user can take the port."""
        return _bind(self.record.port, shared=True)

    def tend(self) -> None:
        now_s = time.monotonic()
        if self.due_s is None and not self.record.running(self.home):
            if self.pidfd is not None:
                os.close(self.pidfd)
            self.early_deaths = self.early_deaths + 1 if now_s - self._started_s < _SETTLED_S else 0
            self.pidfd, self.due_s = None, now_s + self._wait_s()
        if self.due_s is not None and now_s >= self.due_s:
            try:
                self._start()
            except OSError:
                self.early_deaths += 1
                self.due_s = now_s + max(self._wait_s(), 0.1)

    @property
    def is_failing(self) -> bool:
        return self.early_deaths >= 5 and (self.due_s is not None or time.monotonic() - self._started_s < _SETTLED_S)

    def _wait_s(self) -> float:
        return 0 if self.early_deaths < 4 else min(0.1 * 2 ** min(self.early_deaths - 4, 10), _LONGEST_WAIT_S)

    def _start(self) -> None:
        self.socket.listen(socket.SOMAXCONN)
        log = self._open_log()
        try:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "nervous.reflex.relay", str(self.socket.fileno())],
                stdout=log,
                stderr=log,
                pass_fds=[self.socket.fileno()],
                start_new_session=True,
                preexec_fn=kernel.pass_on_no_capabilities,
            )
        finally:
            os.close(log)
        child.returncode = 0  # or subprocess would reap it behind the keeper's back
        stat = read_stat(child.pid)
        self._started_s = time.monotonic()
        self._follow(Instance(child.pid, stat.start_ticks if stat else 0))

    def _follow(self, process: Instance) -> None:
        self.record, self.due_s = self.record._replace(process=process, build=self.build), None
        with suppress(OSError):
            self.pidfd = kernel.open_process(process.pid)  # an adopted relay is not our child, and sends no SIGCHLD
        with suppress(OSError):
            records.save_relay(self.home, self.record)

    def _open_log(self) -> int:
        try:
            self.home.logs.mkdir(mode=0o700, exist_ok=True)
            log = os.open(self.home.logs / records.RELAY_LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        except OSError:
            return os.open(os.devnull, os.O_WRONLY)
        if os.fstat(log).st_size > _LOG_LIMIT_BYTES:
            os.ftruncate(log, 0)
        return log


def _claim(last_port: int | None, *, is_ours: bool) -> socket.socket:
    """The port that the home had, if that can be had. Our subreapers and relay may still hold it."""
    for port in [*filter(None, [last_port]), *random.sample(_PORTS, 100)]:
        try:
            return _bind(port, shared=is_ours and port == last_port)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise OSError(errno.EADDRINUSE, "no free port was found for the relay")


def _bind(port: int, *, shared: bool) -> socket.socket:
    """SO_REUSEPORT shares a port only within one user. A new port is bound without it, or two homes could share it."""
    bound = socket.socket()
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        bound.bind(("127.0.0.1", port))
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)
    except OSError:
        bound.close()
        raise
    return bound
