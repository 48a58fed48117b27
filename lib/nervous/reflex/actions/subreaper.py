"""The two ends of a subreaper's life. In between it is a shell that only waits: see keeper/family.py.

`launch` runs in the shell's child, and becomes the daemon. `reap` replaces the shell once that process has ended.
"""

import itertools
import json
import os
import resource
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nervous.common import kernel
from nervous.common.home import Home
from nervous.common.host import Stat, age_s, boot_id, read_stat
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import records
from nervous.reflex.keeper.records import Launch

# A process that fails is taken to have handed over only if it had started its own command again this recently.
_HANDOVER_S = 3.0


def launch(home: Home, name: str) -> None:
    """Take the order on standard input, put this process on record, and run the command in it.

    The order brings the daemon's lock, held until the exec, so whoever takes over from a sender that dies finds the
    lock or the record. It also brings a pipe, which gets the reason for a failure, or else just closes.
    """
    with socket.socket(fileno=os.dup(0)) as channel:
        _, descriptors, _, _ = socket.recv_fds(channel, 1, 2)
        raw = channel.makefile("rb").read()
    if not raw.endswith(b"}"):
        sys.exit(125)  # the sender has died
    order, reply = json.loads(raw), descriptors[0]
    try:
        os.setsid()
        os.chdir(order["cwd"])
        _take_settings(order)
        me, subreaper = _instance(os.getpid()), _instance(os.getppid())
        records.save(
            home, name, Launch(order["token"], me, boot_id(), subreaper, order["runs"], wanted=order["wanted"])
        )
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for descriptor in map(int, os.listdir("/proc/self/fd")):
            with suppress(OSError):
                os.set_inheritable(descriptor, descriptor <= 2)
        kernel.pass_on_no_capabilities()
        os.execve("/bin/sh", ["/bin/sh", "-c", order["command"]], order["environment"])
    except (OSError, ValueError) as error:
        os.write(reply, str(error).encode(errors="replace"))
        sys.exit(126)


def _take_settings(order: dict[str, Any]) -> None:
    """What the daemon would have inherited from whoever asked for it, in place of what the keeper has."""
    os.umask(order["umask"])
    for limit, soft, hard in order["limits"]:
        with suppress(ValueError, OSError):  # above the keeper's own hard limit
            resource.setrlimit(limit, (soft, hard))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these
        signal.signal(number, signal.SIG_DFL)
    if order["inspector"]:
        kernel.allow_tracing_by(order["inspector"])


class Reaper:
    """Notes how the daemon ended, or which process has taken over, and waits until none of its processes is left."""

    def __init__(self, home: Home, name: str, *, shut_down: bool) -> None:
        self.home, self.name, self.shut_down = home, name, shut_down
        self.me = _instance(os.getpid())
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._note_shutdown)

    def run(self, first_code: int) -> None:
        self._note(None, first_code)
        with suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                self._note(pid, os.waitstatus_to_exitcode(status))

    def _note_shutdown(self, *_: object) -> None:
        self.shut_down = True

    def _note(self, pid: int | None, code: int) -> None:
        """`pid` is None for the first process, which the shell has reaped."""
        launch = records.last_launch(self.home, self.name)
        if launch is None or launch.subreaper != self.me:
            return  # a later launch has the record
        is_the_daemon = launch.code is None and pid in (None, launch.current.pid)
        left_orphans = _has_children()
        may_hand_over = is_the_daemon and left_orphans and not (launch.told_to_end or self.shut_down)
        heir = _successor(launch, code) if may_hand_over else None

        def noted(now: Launch) -> Launch:
            if now.subreaper != self.me:
                return now
            now = now._replace(shut_down=self.shut_down)
            if not is_the_daemon:
                return now.with_orphan(pid or 0, code)
            if heir:
                return now._replace(successor=heir, handed_over_with=code)
            return now.ended(code)._replace(left_orphans=left_orphans)

        records.change(self.home, self.name, noted)
        if is_the_daemon:
            records.wake_supervisor(self.home)


def _successor(launch: Launch, code: int) -> Instance | None:
    """The orphan that the daemon has handed over to, by starting itself again or by daemonizing."""
    stats = filter(None, (read_stat(int(name)) for name in os.listdir("/proc") if name.isdigit()))
    heirs = [
        each for each in stats if each.parent == os.getpid() and not each.ended and _may_succeed(each, launch, code)
    ]
    if not heirs or (code and len(heirs) > 1):  # several with its very command line are a pool of workers
        return None
    youngest = max(heirs, key=lambda each: (each.start_ticks, each.pid))
    return Instance(youngest.pid, youngest.start_ticks)


def _may_succeed(orphan: Stat, launch: Launch, code: int) -> bool:
    """It runs the daemon's program, and is not a worker: one that was only forked, and stayed in its session."""
    from nervous.reflex.sensors.process import invocation  # only now, since most daemons leave no orphan

    running = invocation.of_process(orphan.pid)
    pairs = list(itertools.product(invocation.with_launched(running), map(invocation.from_json, launch.runs)))
    if code == 0:
        is_worker = orphan.forked and not running.is_inline_shell and orphan.session == launch.current.pid
        return not is_worker and any(each.may_be_copy_of(daemon, loosely=True) for each, daemon in pairs)
    # Otherwise it was told to go by its successor, or gave up just after starting one.
    meant_to = code == -signal.SIGTERM or (code > 0 and age_s(orphan.start_ticks) < _HANDOVER_S)
    return meant_to and not orphan.forked and any(each.is_same_command(daemon) for each, daemon in pairs)


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _instance(pid: int) -> Instance:
    stat = read_stat(pid)
    return Instance(pid, stat.start_ticks if stat else 0)


def _exit_code(shell_status: int, complaints: int) -> int:
    """A shell gives 128 + N for signal N, as a program may too. For a signal it also complains, but for two."""
    complained = False
    with suppress(OSError):
        complained = bool(os.read(complaints, 4096))
    number = shell_status % 128  # ksh adds 256
    is_signal = shell_status > 128 and (complained or number in (signal.SIGINT, signal.SIGPIPE))
    return -number if is_signal else shell_status


def main(arguments: Sequence[str]) -> None:
    *stage, complaints, home, name = arguments
    if stage == ["launch"]:
        launch(Home(Path(home)), name)
    else:
        reaper = Reaper(Home(Path(home)), name, shut_down=stage[2] == "term")
        reaper.run(_exit_code(int(stage[1]), int(complaints)))


if __name__ == "__main__":
    main(sys.argv[1:])
