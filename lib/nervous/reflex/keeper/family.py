"""The command lines of the keeper and its subreapers. They are also how either is recognised, with no file to trust."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nervous.common import kernel
from nervous.common.home import Home
from nervous.common.host import ancestors, read_proc

_KEEPER = "nervous.reflex.keeper"
_STAGES = "nervous.reflex.actions.subreaper"
_SUBREAPER = "nervous-subreaper"
# A shell waits for the daemon in a fortieth of the memory that Python would. Python does the work before and after.
# A subreaper outlives upgrades, so `reap` must always accept these arguments.
_SCRIPT = (
    f'p=$1; shift; trap t=term TERM HUP; t=none; (exec "$p" -P -m {_STAGES} launch "$@" 2>&1); '
    f'exec "$p" -P -m {_STAGES} reap $? $t "$@" 2>&1'
)


class Member(NamedTuple):
    pid: int
    home: str
    daemon: str | None  # None for the keeper

    def is_of(self, home: Home) -> bool:
        return self.home == os.path.realpath(home.root)


def keeper_command(home: Home) -> list[str]:
    return [sys.executable, "-P", "-m", _KEEPER, os.path.realpath(home.root)]


def subreaper_command(home: Home, name: str, complaints: int) -> list[str]:
    """`complaints` is a descriptor from which the shell's own standard error can be read."""
    return ["/bin/sh", "-c", _SCRIPT, _SUBREAPER, sys.executable, str(complaints), str(home.root), name]


def member(pid: int) -> Member | None:
    """None unless it is a keeper or a subreaper of this user's. Each leads a session, unlike its forks."""
    with suppress(OSError):
        if os.getsid(pid) != pid or os.stat(f"/proc/{pid}").st_uid != os.geteuid():
            return None
        words = os.fsdecode(read_proc(f"{pid}/cmdline", 65536)).split("\0")[:-1]
        if words[3:4] == [_KEEPER]:
            return Member(pid, words[-1], None)
        if words[3:4] == [_SUBREAPER] or words[3:5] == [_STAGES, "reap"]:
            return Member(pid, words[-2], words[-1])
    return None


def above(pid: int) -> Iterator[Member]:
    """The subreapers and keepers that a process descends from, nearest first."""
    return filter(None, (member(stat.pid) for stat in ancestors(pid)[1:]))


def ptrace_scope() -> int:
    """Yama's setting: at 1 a process may be read only by its ancestors, and above that only with a capability."""
    try:
        return int(read_proc("sys/kernel/yama/ptrace_scope"))
    except FileNotFoundError:
        return 0


def yama_forbids(pid: int) -> bool:
    """Worked out, and not tried: each refusal would write the process's command line to the kernel's log."""
    scope = ptrace_scope()
    if scope == 0 or (scope < 3 and kernel.may_trace_any()):
        return False
    return scope > 1 or os.getpid() not in (stat.pid for stat in ancestors(pid))


def keeper_with_reach(pid: int) -> Home | None:
    """The home whose keeper may read this process under Yama, being its ancestor."""
    keepers = (each for each in above(pid) if each.daemon is None and ptrace_scope() == 1)
    return next((Home(Path(each.home)) for each in keepers), None)


def ptrace_remedy() -> str:
    scope = ptrace_scope()
    if scope == 1 and not kernel.may_trace_any():
        return (
            "Yama lets only a process's ancestors reach it. Give it a `start` and run `nervous restart`, so that"
            " nervous is one; or set `sysctl kernel.yama.ptrace_scope=0`"
        )
    if scope > 1:
        return (
            f"Yama's ptrace_scope is {scope}. Set kernel.yama.ptrace_scope = 1 in /etc/sysctl.d"
            f"{' and reboot' * (scope > 2)}, and nervous can reach the daemons that it starts"
        )
    return "run nervous as the daemon's user, and in a container give it `--cap-add SYS_PTRACE`"
