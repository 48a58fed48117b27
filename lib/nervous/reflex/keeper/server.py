"""The keeper's process. It sleeps until an order comes, a child ends, or the relay needs starting."""

import errno
import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import nervous
from nervous.common import kernel
from nervous.common.home import Home
from nervous.common.waits import waits
from nervous.reflex.keeper import family, inspector, records, wire
from nervous.reflex.keeper.relay import KeptRelay
from nervous.reflex.keeper.scope import own_scope

Order = Mapping[str, Any]

IDLE_S = 60.0
_HANDED_DOWN = "NERVOUS_KEEPER_DESCRIPTORS"


class Refused(Exception):
    pass


class Keeper:
    def __init__(self, home: Home, held: dict[str, int]) -> None:
        """`held` has the descriptors that last through an upgrade, and the inspector's pid."""
        self.home, self.held, self.build = home, held, _build()
        self.listener = socket.socket(fileno=held["listener"])
        self.listener.listen(socket.SOMAXCONN)  # again, since a client is told the pid of whoever last did this
        self.inode = os.stat(home.run / wire.SOCKET).st_ino
        self.inspector: inspector.Inspector | None = None
        self.relay: KeptRelay | None = None
        self.has_children = False
        self.next_step: Callable[[], None] | None = None  # to take once the reply has gone
        if "inspector" in held:
            self.inspector = inspector.Inspector(held.pop("inspector_pid"), socket.socket(fileno=held.pop("inspector")))
        handed_down = socket.socket(fileno=held.pop("relay")) if "relay" in held else None
        if (last := records.load_relay(home)) and last.is_current(home):
            self.relay = KeptRelay(home, self.build, handed_down)

    def serve(self) -> None:
        signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while self._has_a_home():
            self._reap()
            watched = [self.listener.fileno(), signals]
            timeout_s = None if self.has_children else IDLE_S
            if self.relay:
                self.relay.tend()
                watched += [] if self.relay.pidfd is None else [self.relay.pidfd]
                timeout_s = None if self.relay.due_s is None else max(self.relay.due_s - time.monotonic(), 0)
            ready = select.select(watched, [], [], timeout_s)[0]
            if not ready and not self.relay:
                return  # it keeps nothing, and the next order will start another
            if signals in ready:
                os.read(signals, 4096)
            if self.listener.fileno() in ready:
                with suppress(OSError), self.listener.accept()[0] as connection:
                    self._answer(connection)
            if self.next_step:
                self.next_step()

    def _answer(self, connection: socket.socket) -> None:
        connection.settimeout(5)
        try:
            with wire.received(connection) as (order, descriptors):
                self._admit(connection, order["do"])
                reply = _ORDERS[order["do"]](self, order, descriptors)
        except Refused as refusal:
            reply = {"error": str(refusal)}
        except OSError as error:
            reply = {"error": error.strerror or str(error), "errno": error.errno}
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError, subprocess.SubprocessError):
            reply = {"error": "the order was not understood"}
        wire.send(connection, reply)

    def _admit(self, connection: socket.socket, verb: str) -> None:
        pid, uid = wire.peer(connection)
        if uid != os.geteuid():
            raise Refused("only the home's owner may give it an order")
        if verb in ("ping", "hello", "relay"):
            return
        # One that has exited since it connected has no ancestors left to check.
        if any(each.is_of(self.home) for each in family.above(pid)) or not os.path.exists(f"/proc/{pid}"):
            raise Refused("a daemon may not give it an order")
        if verb in ("start", "cut") and os.path.lexists(self.home.stop):
            raise Refused("the kill switch (STOP) is on")

    def hello(self, order: Order, _: Sequence[int]) -> Order:
        """After an upgrade in place it runs the new code as the same process, and so stays the daemons' ancestor."""
        build = _build()
        if build and build != self.build:
            self.next_step = self._run_new_code
        elif not build or order["version"] != nervous.__version__:
            self.next_step = sys.exit
        relay_fails = self.relay is not None and self.relay.is_failing
        return {"pid": os.getpid(), "leaving": bool(self.next_step), "relay_fails": relay_fails}

    def keep_relay(self, _: Order, __: Sequence[int]) -> Order:
        self.relay = self.relay or KeptRelay(self.home, self.build, None)
        return {"port": self.relay.record.port}

    def start(self, order: Order, descriptors: Sequence[int]) -> Order:
        """Start a subreaper. What it is to run, secrets and all, goes to it over `channel` and never through us."""
        channel, log = descriptors
        if family.ptrace_scope() == 1:
            self.inspector = self.inspector or inspector.start()
        with ExitStack() as stack:
            complaints, errors = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
            stack.callback(os.close, complaints)
            stack.callback(os.close, errors)
            port = [stack.enter_context(self.relay.reservation()).fileno()] if self.relay and order["relayed"] else []
            child = subprocess.Popen(
                [*own_scope(), *family.subreaper_command(self.home, order["name"], complaints)],
                stdin=channel,
                stdout=log,
                stderr=errors,
                pass_fds=[complaints, *port],
                start_new_session=True,
                preexec_fn=kernel.become_subreaper,
            )
        child.returncode = 0  # or subprocess would reap it behind our back
        return {"subreaper": child.pid, "inspector": self.inspector and self.inspector.pid}

    def cut(self, order: Order, _: Sequence[int]) -> Order:
        """The socket is never handed out: whoever held it could read and write the daemon's traffic."""
        with socket.socket(fileno=kernel.copy_socket(order["pid"], order["descriptor"], order["inode"])) as taken:
            taken.shutdown(socket.SHUT_RDWR)
        return {}

    def waits(self, order: Order, _: Sequence[int]) -> Order:
        return {"waits": list(waits(int(order["pid"])))}

    def stacks(self, order: Order, descriptors: Sequence[int]) -> Order:
        if self.inspector is None or len(descriptors) != 2:
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
        asked = {"pid": int(order["pid"]), "pause": bool(order["pause"]), "within_s": int(order["within_s"]) % 3600}
        wire.send(self.inspector.orders, asked, descriptors)
        return {}

    def _reap(self) -> None:
        """A child's end is noted before it is reaped, so that its status can be read at every moment."""
        try:
            while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if self.inspector and ended.si_pid == self.inspector.pid:
                    self.inspector.orders.close()
                    self.inspector = None
                else:
                    self._note(ended.si_pid, ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status)
                os.waitpid(ended.si_pid, 0)
            self.has_children = True
        except ChildProcessError:
            self.has_children = False

    def _note(self, pid: int, code: int) -> None:
        """A daemon whose subreaper has been killed is our own child."""
        for path in self.home.run.glob("*.launch"):
            with suppress(OSError):
                launch = records.last_launch(self.home, path.stem)
                if launch and launch.current.pid == pid and launch.code is None:
                    records.change(self.home, path.stem, lambda it: it.ended(code) if it.current.pid == pid else it)
                    records.wake_supervisor(self.home)

    def _has_a_home(self) -> bool:
        with suppress(OSError):
            return os.stat(self.home.run / wire.SOCKET).st_ino == self.inode
        return False

    def _run_new_code(self) -> None:
        held = self.held | ({"relay": self.relay.socket.fileno()} if self.relay else {})
        held |= {"inspector": self.inspector.orders.fileno()} if self.inspector else {}
        for descriptor in held.values():
            os.set_inheritable(descriptor, True)
        held |= {"inspector_pid": self.inspector.pid} if self.inspector else {}
        os.execve(sys.executable, family.keeper_command(self.home), os.environ | {_HANDED_DOWN: json.dumps(held)})


_ORDERS: dict[str, Callable[[Keeper, Order, Sequence[int]], Order]] = {
    "ping": lambda *_: {"pid": os.getpid()},
    "hello": Keeper.hello,
    "relay": Keeper.keep_relay,
    "start": Keeper.start,
    "cut": Keeper.cut,
    "waits": Keeper.waits,
    "stacks": Keeper.stacks,
}


def main() -> None:
    """Whoever ran this sees it exit once a keeper is listening, or fail with the reason on standard error."""
    home = Home(Path(sys.argv[1]))
    if handed_down := os.environ.pop(_HANDED_DOWN, None):
        Keeper(home, json.loads(handed_down)).serve()
        return
    try:
        if any(each.is_of(home) for each in family.above(os.getpid())):
            sys.exit("a daemon may not start it")
        held = _take_over(home)
    except BlockingIOError:
        return  # another keeper has the lock
    except OSError as error:
        sys.exit(f"{error.strerror} (in {home.run})")
    if os.fork():
        os._exit(0)
    os.setsid()
    kernel.become_subreaper()
    # Its children would inherit what was ignored or blocked for whoever happened to start it, as under nohup.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for descriptor in (1, 2):
        os.dup2(0, descriptor)  # /dev/null
    Keeper(home, held).serve()


def _take_over(home: Home) -> dict[str, int]:
    home.run.mkdir(mode=0o700, exist_ok=True)
    lock = os.open(home.run / ".keeper.lock", os.O_RDONLY | os.O_CREAT, 0o600)
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    (home.run / wire.SOCKET).unlink(missing_ok=True)
    listener = wire.new_socket()
    os.umask(0o077)
    with wire.address(home) as address:
        listener.bind(address)
    listener.listen(socket.SOMAXCONN)
    return {"lock": lock, "listener": listener.detach()}


def _build() -> str:
    """What tells one installation's code from the next. Empty if it has been uninstalled."""
    try:
        os.stat(sys.executable)
        stat = os.stat(nervous.__file__)
    except OSError:
        return ""
    return f"{nervous.__file__} {stat.st_ino} {stat.st_mtime_ns}"
