"""Finding a process by asking its manager. The manager is not asked again while that process lives."""

import threading
import time
from collections.abc import Callable
from typing import Any

from nervous.common import threads
from nervous.common.home import Home
from nervous.common.host import age_s, read_stat
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Instance, Presence, Result, Work
from nervous.reflex.sensors.errors import NotYet, SensorError
from nervous.reflex.sensors.process.locator import Located, Locator, gone, unsure
from nervous.reflex.sensors.process.table import ProcessTable

PATIENCE_S = 0.2
# A process this young may be about to exec, or to hand over to the one that it has forked.
SETTLING_S = 1.0
# How often the manager is asked about a daemon that is down, while no new process appears.
RECHECK_S = 30.0


class Question:
    """A slow question, asked in a thread so that the cycle goes on. A later cycle collects the answer."""

    _no_waiting_until_s = 0.0  # shared: a hung manager costs a cycle one wait, however many daemons it has

    def __init__(self, ask: Callable[[], Located]) -> None:
        self._ask = ask
        self._answer: Located | None = None
        self._thread: threading.Thread | None = None
        self._slow = False

    @property
    def is_open(self) -> bool:
        return self._thread is not None

    def poll(self) -> Located | None:
        """Ask, unless the question is already open. None until the answer has come."""
        if self._thread is None:
            self._answer = None
            self._thread = threads.start(self._run)
            if self._thread is None:
                return unsure(f"its manager cannot be asked: {threads.AT_THE_LIMIT}")
            if not self._slow and time.monotonic() >= Question._no_waiting_until_s:
                self._thread.join(PATIENCE_S)
                if self._thread.is_alive():
                    Question._no_waiting_until_s = time.monotonic() + 5 * PATIENCE_S
        if self._thread.is_alive():
            return None
        self._thread = None
        return self._answer

    def _run(self) -> None:
        began_s = time.monotonic()
        try:
            self._answer = self._ask()
        except Exception as error:  # or the daemon would go unread, in silence
            self._answer = unsure(f"a sensor broke ({type(error).__name__}: {error}); please report this")
        self._slow = time.monotonic() - began_s > PATIENCE_S


class AskingLocator(Locator):
    """A subclass implements `ask`, which may be slow. Under `watch` it runs in a thread."""

    def __init__(self, home: Home, daemon: Daemon, saved: Any = None) -> None:
        super().__init__(home, daemon, saved)
        self._settled: bool = bool(saved and saved.get("settled"))
        self._last = Located(Presence.UP, self.known) if self.known and self._settled else None
        self._question = Question(self._ask_safely)
        self._answered_at_s = 0.0
        self._lasting = False  # whether the last answer can be trusted until something changes

    def ask(self) -> Located:
        raise NotImplementedError

    def save(self) -> dict[str, Any]:
        return super().save() | {"settled": self._settled}

    def doubt(self) -> None:
        super().doubt()
        self._settled = False

    def find(self, table: ProcessTable) -> Located:
        last = self._last
        if last is not None and last.instance is not None:
            if not table.is_running(last.instance):
                last, self._last, self._settled = None, None, False
            elif self._settled:
                return last
        elif last and self.hurried and not (table.young or self._question.is_open or self._recheck_due()):
            return last
        answer = self._question.poll() if self.hurried else self._ask_safely()
        if answer is not None and answer.instance is not None and not table.is_running(answer.instance):
            answer = None if self.hurried else gone(f"pid {answer.instance.pid} has exited")
        if answer is not None:
            last, self._last, self._answered_at_s = answer, answer, time.monotonic()
            self._settled = self._lasting
        if last is None:
            raise NotYet
        return last

    def _recheck_due(self) -> bool:
        return not self._settled or time.monotonic() - self._answered_at_s > RECHECK_S

    def _ask_safely(self) -> Located:
        try:
            answer = self.ask()
        except SensorError as error:
            answer = unsure(str(error))
        except OSError as error:
            answer = unsure(f"its process cannot be read: {error.strerror}")
        young = answer.instance is not None and age_s(answer.instance.start_ticks) < SETTLING_S
        self._lasting = answer.presence is not Presence.UNSURE and not young
        return answer


class CountingLocator(AskingLocator):
    """For a manager that counts its own restarts, and keeps how the last run ended. `ask` passes both to `note`."""

    def __init__(self, home: Home, daemon: Daemon, saved: Any = None) -> None:
        super().__init__(home, daemon, saved)
        kept = saved if saved and not self.rebooted else {}
        self._said: tuple[int, str, str] | None = None  # the arguments of `note`
        self._told: tuple[int, str] | None = kept.get("told")  # the first two, as of the last reading

    def save(self) -> dict[str, Any]:
        return super().save() | {"told": self._told}

    def note(self, restarts: int, run: str, failure: str) -> None:
        """`run` differs for each run that has ended, and is empty while one is under way."""
        self._said = restarts, run, failure

    def locate(self, table: ProcessTable) -> Located:
        located = super().locate(table)
        if self._said is None:
            return located
        count, run, failure = self._said
        # At the first look, a run that succeeded may be long past, and so says nothing.
        told_count, told_run = self._told or (count, "" if failure else run)
        self._told = count, run or told_run
        results = (Result(Work.RUN, failure),) if self.daemon.job and run not in ("", told_run) else ()
        # A person's restart sets the count back to 0.
        return located._replace(restarts=count - told_count if count >= told_count else count, results=results)


def running(pid: int, manager: str) -> Located:
    """The process with the pid that a manager has just given."""
    stat = read_stat(pid)
    if stat is None or stat.ended:
        return unsure(f"{manager} says that it is pid {pid}, which has just exited or is hidden from this user")
    return Located(Presence.UP, Instance(pid, stat.start_ticks))
