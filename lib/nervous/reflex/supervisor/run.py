"""Running the supervisor: for ever, or once for a timer."""

import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from nervous.common import console, threads
from nervous.common.errors import NervousError
from nervous.common.files import locked
from nervous.common.home import Home
from nervous.common.host import require_linux
from nervous.reflex.supervisor import heap
from nervous.reflex.supervisor.supervisor import Supervisor

WAKE_FILE = ".wake"
DESCRIPTORS = 16384
PAGER_WAIT_AT_EXIT_S = 2


class AlreadyRunning(NervousError):
    pass


@contextmanager
def only_supervisor(home: Home) -> Iterator[None]:
    require_linux()
    with ExitStack() as stack:
        try:
            # The home itself, since a lock on it needs nothing written and cannot be deleted from under us.
            stack.enter_context(locked(home.root, wait=False))
        except BlockingIOError:
            raise AlreadyRunning(f"Another `nervous watch` or `tick` is already running for {home.root}.") from None
        yield


@contextmanager
def ticking(home: Home, timer_period_s: float | None) -> Iterator[Callable[[], None]]:
    """Gives a function that runs one cycle, and whatever snapshots and restarts it leads to."""
    with only_supervisor(home):
        supervisor = Supervisor(home, "tick", timer_period_s)
        try:
            yield lambda: _tick(supervisor)
        finally:
            supervisor.close()
    supervisor.delivery.finish()
    supervisor.heartbeat.finish()
    _Refresher(home).run_if_due(supervisor)
    if trouble := supervisor.recorder.trouble:
        raise NervousError(f"This cycle could not be recorded: {trouble.rstrip('.')}. Run `nervous doctor`.")


def watch(home: Home, *, echo: bool = True) -> None:
    """Cycle until TERM, INT or HUP, and then finish any restart that is under way."""
    with only_supervisor(home):
        # Import these now and not during an incident. `launch` must also see the descriptor limit before we raise it.
        from nervous.reflex.actions import cut, launch, restart  # noqa: F401
        from nervous.reflex.snapshot import capture  # noqa: F401

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, DESCRIPTORS)), hard))
        heap.configure()
        supervisor = Supervisor(home, "watch", echo=echo)
        refresher, ending = _Refresher(home), _end_on_signal(supervisor)
        if echo:
            count = len(supervisor.settings.fleet.daemons)
            console.tell(f"Watching {count} daemon{'' if count == 1 else 's'} from {home.fleet}.")
        try:
            with _waking_on_edits(supervisor):
                due_s = time.monotonic()
                while not ending:
                    supervisor.wake.clear()
                    on_time = time.monotonic() >= due_s
                    busy = supervisor.workers.busy
                    supervisor.cycle(between=not on_time)
                    if busy and not supervisor.workers.busy:
                        heap.trim()
                    refresher.run_if_due(supervisor)
                    now_s, period_s = time.monotonic(), supervisor.period_s
                    due_s = min(max(due_s + period_s * on_time, now_s + on_time * period_s / 10), now_s + period_s)
                    if not ending:
                        supervisor.wake.wait(due_s - now_s)
            while supervisor.workers.restarting:
                _next(supervisor)
            supervisor.heartbeat.sign_off()
        finally:
            supervisor.close()
    supervisor.delivery.finish(PAGER_WAIT_AT_EXIT_S)


def wake(home: Home) -> None:
    """Ask a running `watch` for a cycle now."""
    with suppress(OSError):
        (home.root / WAKE_FILE).write_bytes(b"")


def _tick(supervisor: Supervisor) -> None:
    supervisor.cycle()
    while supervisor.workers.busy or supervisor.wake.is_set():
        _next(supervisor)


def _next(supervisor: Supervisor) -> None:
    woken = supervisor.wake.wait(supervisor.period_s)
    supervisor.wake.clear()
    supervisor.cycle(between=woken)


def _end_on_signal(supervisor: Supervisor) -> list[int]:
    """A list that stays empty until we are told to end."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        # From a thread: the handler may have interrupted this one while it holds the event's lock.
        threads.start(supervisor.wake.set)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # under nohup
            signal.signal(number, handle)
    return received


def _waking_on_edits(supervisor: Supervisor) -> AbstractContextManager[object]:
    from nervous.common.file_events import FolderWatch

    home = supervisor.home
    paths = {str(path) for path in (home.fleet, home.rulebook, home.root / WAKE_FILE)}
    return FolderWatch(home.root, lambda path: supervisor.wake.set() if path in paths else None, only_saves=True)


class _Refresher:
    """Runs `nervous refresh` after a remedy or a rulebook edit. Its own process keeps its faults from us."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._child: subprocess.Popen[bytes] | None = None

    def run_if_due(self, supervisor: Supervisor) -> None:
        running = self._child is not None and self._child.poll() is None
        if running or not (supervisor.restarted or supervisor.settings.rulebook_edited):
            return
        supervisor.restarted = supervisor.settings.rulebook_edited = False
        with suppress(OSError):
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "nervous", "refresh"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
