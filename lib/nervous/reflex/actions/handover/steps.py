"""The steps that a restart takes for a daemon's unfinished work, in order: record, release, requeue, start."""

import os
import shlex
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nervous.common.errors import NervousError
from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.common.host import environment_of, is_running
from nervous.common.redact import redact, secrets_in
from nervous.common.shell import single
from nervous.common.text import one_line
from nervous.reflex.actions.gate import Gate, is_stopped
from nervous.reflex.actions.handover import session, workers
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.env_file import env_file_text, kept_variables
from nervous.reflex.config.products import CELERY, RQ, Product
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Instance
from nervous.reflex.core.report import CUT_OUTCOMES, Outcome, Report
from nervous.reflex.keeper import records
from nervous.reflex.managers import shell
from nervous.reflex.managers.tmux import last_pane, pane_commands
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import daemon_product, is_one_shot, only_launches, product_of
from nervous.reflex.store import codec

_RERUNS_KEPT = 100
_NAMED_TASKS = 5
_TURN = "the turn that was under way"


class Held(NamedTuple):
    """What is known of the work. It is saved, so that whoever finishes the restart can hand it over."""

    token: str  # of the restart
    lost: str = ""  # what will not be done again, whatever happens next. A certain loss comes first.
    start: str | None = None  # the command that resumes its session
    cwd: str | None = None
    retries_turn: bool = False
    worker: workers.Worker | None = None
    tasks: tuple[workers.Task, ...] = ()
    cold_shutdown: Instance | None = None  # a Celery worker's main process
    killed: bool = False  # before it could give its unacknowledged tasks back
    reruns: tuple[str, ...] = ()  # the ids of the tasks that earlier restarts sent again


class Handover:
    def __init__(self, home: Home, daemon: Daemon, token: str, transcript: str | None) -> None:
        self.home, self.daemon, self.transcript = home, daemon, transcript
        self._path, self._env_path = home.run / f"{daemon.name}.work", home.run / f"{daemon.name}.work-env"
        self._resumed = self._had_tasks = False
        self.held = Held(token)
        with suppress(OSError, ValueError, TypeError, KeyError):
            saved = codec.loads(Held, self._path.read_text())
            self.held = saved if saved.token == token else Held(token, reruns=saved.reruns)

    @property
    def work_lost(self) -> str:
        """A clause that says which work will not be done again, or an empty string."""
        if self.held.retries_turn and not self._resumed:
            return f"{_TURN} is lost: the agent had already been started again"
        return self.held.lost

    @property
    def work_kept(self) -> bool:
        """Whether its open turn was resumed, or its tasks will all be delivered again."""
        return not self.work_lost and (self.held.retries_turn or self._had_tasks)

    def record(self, root: Instance | None, last_seen: Instance | None, targets: Sequence[Instance]) -> None:
        """Before any signal, note what it is working on. `root` is None if it has died. This may take seconds."""
        pids = [target.pid for target in targets]
        is_a_run = self.daemon.policy.remedy is Remedy.END  # nothing of ours starts the next
        main, product = _main_program(targets) if root and not is_a_run else (None, None)
        if root and main and (self.daemon.resume or self.daemon.keep_env or product in (CELERY, RQ)):
            source = main if product in (CELERY, RQ) else root
            self._save(self._env_path, env_file_text(kept_variables(environment_of(source.pid))))
        elif not self.daemon.keep_env:
            launch = records.last_launch(self.home, self.daemon.name)
            if launch is None or launch.current != last_seen:  # a person has since started it, with other variables
                self._env_path.unlink(missing_ok=True)
        if main and product and product in (CELERY, RQ):
            self._record_tasks(main, product, pids)
            self._plan_shutdown(main, product)
        elif self.transcript and (root or self.daemon.resume):
            self._record_session(self.transcript, root, pids)
        if self.held != self._after_restart():
            self._save(self._path, codec.dumps(self.held))

    def release(self, gate: Gate) -> None:
        """Have a Celery worker give its tasks back. TERM to its pool would fail them, and TERM to it would wait."""
        if (main := self.held.cold_shutdown) is None:
            return
        try:
            gate.signal(main, signal.SIGQUIT)
        except PermissionError:
            if unreturned := [task for task in self.held.tasks if task.redelivered]:
                self.held = self.held._replace(lost=f"{_named(unreturned)} may not be delivered again")
            return
        deadline = time.monotonic() + self.daemon.grace_s
        while is_running(*main) and time.monotonic() < deadline:
            time.sleep(0.05)
            gate.check()
        if is_running(*main):  # its shutdown can deadlock. Once killed, it cannot acknowledge a task as failed.
            gate.signal(main, signal.SIGKILL)
            self.held = self.held._replace(killed=True)

    def requeue(self, *, after_cut: bool = False) -> bool:
        """Once the old process has gone, or the call is cut, send the unfinished tasks again. True if any was."""
        held, self._had_tasks = self.held, bool(self.held.tasks)
        unreturned = [task for task in held.tasks if held.killed or not task.redelivered]
        tasks = [task for task in held.tasks if task.hung] if after_cut else unreturned
        if held.worker is None or not tasks:
            return False
        allowed = [task for task in tasks if task.id not in held.reruns and self._may_rerun(task)]
        # Saved first, so that if we die here the tasks are reported as lost, and are not sent twice.
        reruns = (*held.reruns, *(task.id for task in allowed if after_cut or not task.redelivered))[-_RERUNS_KEPT:]
        self._save(self._path, codec.dumps(Held(held.token, lost=f"{_named(tasks)} may not run again", reruns=reruns)))
        try:
            sent, *left = workers.send_again(held.worker, self._variables(), tasks, allowed, after_cut=after_cut)
            ends = ("was interrupted, and was not sent again", "may have failed, and was not sent again")
            lost = "; ".join(f"{_named(some)} {end}" for some, end in zip(left, ends, strict=True) if some)
        except NervousError as error:
            sent, lost = [], f"{_named(tasks)} could not be sent again: {self._shown(error)}"
        self.held = Held(held.token, lost="; ".join(filter(None, [lost, held.lost])), reruns=reruns)
        self._save(self._path, codec.dumps(self.held))
        return bool(sent)

    def around_cut(self, members: Sequence[Instance], cut: Callable[[], Report]) -> Report:
        """A cut in mid-stream raises in the task that made the call, so a worker's failed task is sent again."""
        main, product = _main_program(members)
        if not (self.daemon.resume and main and product and product in (CELERY, RQ)):
            return cut()
        try:
            self._save(self._env_path, env_file_text(kept_variables(environment_of(main.pid))))
            self._record_tasks(main, product, [member.pid for member in members])
            report = cut()
            if report.outcome not in CUT_OUTCOMES or not any(task.hung for task in self.held.tasks):
                return report
            was_sent = self.requeue(after_cut=True)
            if was_sent and not self.held.lost:
                return Report(Outcome.CUT_HANDED_BACK)
            return report._replace(work_lost=self.held.lost)
        finally:
            self.close()

    def daemon_to_start(self) -> Daemon:
        """The daemon's entry, changed to resume its session and to have its last process's environment."""
        daemon = self.daemon
        if self.held.start is not None:
            self._resumed = True
            daemon = daemon._replace(start=self.held.start, cwd=Path(self.held.cwd or daemon.cwd or daemon.folder))
        replayed = daemon.resume and self.daemon.start is None
        if (daemon.keep_env or replayed) and self._env_path.exists():
            # Its own env_file comes last, and so wins.
            merged = env_file_text(self._variables() | self._variables(daemon))
            if self._save(self._env_path, merged):
                daemon = daemon._replace(env_file=self._env_path)
        return daemon

    def close(self) -> None:
        """Delete what no later restart needs: tasks' arguments and an environment can hold secrets."""
        if self._path.exists():
            self._save(self._path, codec.dumps(self._after_restart()))
        if not (self.daemon.resume or self.daemon.keep_env):
            with suppress(OSError):
                self._env_path.unlink()

    def _after_restart(self) -> Held:
        return Held(self.held.token, reruns=self.held.reruns)

    def _record_tasks(self, main: Instance, product: Product, pids: Sequence[int]) -> None:
        try:
            worker = workers.worker_of(main.pid, product.name)
            limits, tasks = self.daemon.policy.thresholds, workers.running_tasks(worker, self._variables(), pids)
            deadline_s = min(limits.freeze_after_s, limits.pings_deadline_s)
            tasks = tuple(task._replace(hung=task.age_s >= deadline_s) for task in tasks)
            self.held = self.held._replace(worker=worker, tasks=tasks)
        except NervousError as error:
            lost = f"any task that the {product.title} worker was running may be lost: {self._shown(error)}"
            self.held = self.held._replace(lost=lost)

    def _plan_shutdown(self, main: Instance, product: Product) -> None:
        if product is not CELERY:
            return
        if self.daemon.policy.remedy is Remedy.MANAGER and not any(task.hung for task in self.held.tasks):
            self.held = self.held._replace(tasks=())  # its manager lets healthy tasks finish
        elif self.held.tasks or self.held.lost:
            self.held = self.held._replace(cold_shutdown=main)

    def _may_rerun(self, task: workers.Task) -> bool:
        """RQ records whether a job finished. Celery need not, and a healthy task may have, just before the kill."""
        is_rq = self.held.worker is not None and self.held.worker.product == RQ.name
        return self.daemon.resume and (is_rq or task.hung) and not is_stopped(self.home.stop)

    def _record_session(self, transcript: str, root: Instance | None, pids: Sequence[int]) -> None:
        interrupted = session.interrupted(transcript, root, pids, secrets_in(self._variables()))
        if interrupted is None:
            return
        if not (self.daemon.resume and interrupted.id):
            still_queued = self.daemon.inbox or self.daemon.probes
            self.held = self.held._replace(lost=f"{_TURN} is lost" if interrupted.is_open and not still_queued else "")
            return
        self._plan_resumption(interrupted)

    def _plan_resumption(self, interrupted: session.Interrupted) -> None:
        last = last_pane.load(self.home, self.daemon) if self.daemon.start is None else None
        words = last.words if last else _plain_words(self.daemon.start)
        product = product_of(words) if words and not (is_one_shot(words) or programs.is_retitled(words)) else None
        # A pane's own command may set variables, which a process that has died can no longer tell us.
        lacks_variables = last and last.start_command and not self._env_path.exists()
        if self.daemon.policy.remedy is not Remedy.START or lacks_variables or not (product and product.sessions):
            lost = f"{_TURN} is lost: its command cannot be changed to resume session {interrupted.id}"
            self.held = self.held._replace(lost=lost if interrupted.is_open else "")
            return
        words = session.resume_command(words, product.sessions, interrupted)
        why = interrupted.why_not_retried if interrupted.is_open else ""
        self.held = self.held._replace(
            start=pane_commands.replay(last._replace(words=words)) if last else shlex.join(words),
            cwd=last.cwd if last and self.daemon.cwd is None else None,
            retries_turn=interrupted.is_open and not why,
            lost=why and f"{_TURN} is lost: the session was resumed, but {why}",
        )

    def _variables(self, daemon: Daemon | None = None) -> dict[str, str]:
        """Those that we kept from its last process, or those of this daemon's `env_file`."""
        with suppress(NervousError):
            read = shell.own_variables(self.home, daemon or self.daemon._replace(env_file=self._env_path))
            return kept_variables(read)
        return {}

    def _shown(self, error: NervousError) -> str:
        return one_line(redact(str(error), secrets_in(self._variables())))

    def _save(self, path: Path, text: str) -> bool:
        """A full disk must not stop the restart."""
        with suppress(OSError):
            write_atomically(path, os.fsencode(text).decode(errors="replace"), durable=False)
            return True
        return False


def _main_program(members: Sequence[Instance]) -> tuple[Instance | None, Product | None]:
    """The first process of a tree that is not a shell or a launcher, and which product it is."""
    for member in members:
        if not only_launches(words := programs.arguments(member.pid)):
            return member, daemon_product(words)
    return (members[0] if members else None), None


def _plain_words(command: str | None) -> list[str]:
    """The words of a command in which a shell would expand or redirect nothing, or else none."""
    simple = single(command or "")
    if simple is None or simple.redirects or simple.program != simple.texts:
        return []
    return [] if any(word.expands for word in simple.words) else simple.texts


def _named(tasks: Sequence[workers.Task]) -> str:
    more = f" and {len(tasks) - _NAMED_TASKS} more" if tasks[_NAMED_TASKS:] else ""
    names = ", ".join(one_line(str(task), 120) for task in tasks[:_NAMED_TASKS])
    return names and f"the task{'s' * (len(tasks) > 1)} {names}{more}"
