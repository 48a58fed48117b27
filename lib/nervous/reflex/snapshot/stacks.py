"""Python stacks, from py-spy. No other runtime is asked for one: Node dies of the signal that would ask."""

import json
import math
import os
import shutil
import socket
import time
from contextlib import suppress

from nervous.common import commands, kernel
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.reflex.keeper import client, family, records
from nervous.reflex.keeper.inspector import dump_arguments, find_py_spy
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.snapshot.model import Frame, Stack

MAX_FRAMES = 60
_LIMIT_BYTES = 32 << 20
FORBIDDEN = "py-spy is forbidden to read it (ptrace): `nervous doctor` gives the remedy"


def yama_holds_back() -> bool:
    """Whether py-spy, run by us, is forbidden. It is not if we or its file have CAP_SYS_PTRACE."""
    scope = family.ptrace_scope()
    if scope in (0, 3):
        return bool(scope)
    with suppress(OSError):
        # The second word of a file's capabilities holds the first 32 that it is permitted.
        permitted = os.getxattr(shutil.which(find_py_spy() or "py-spy") or "", "security.capability")[4:8]
        if int.from_bytes(permitted, "little") >> kernel.CAP_SYS_PTRACE & 1:
            return False
    return not kernel.may_trace_any()


def obstacle(pid: int) -> str | None:
    """Why Yama will not let py-spy read this process, with the remedy. None if it will, or if there is no Yama."""
    if not yama_holds_back() or _keeper_for(pid):
        return None
    if family.keeper_with_reach(pid):
        return (
            "Yama lets py-spy read only the process that `start` runs, and not one under it. Have `start` run Python"
            " itself or `exec` it; or set `sysctl kernel.yama.ptrace_scope=0`"
        )
    return family.ptrace_remedy()


def _keeper_for(pid: int) -> Home | None:
    """The home whose inspector this process has allowed to read it, as the first process of each launch does."""
    home, nearest = family.keeper_with_reach(pid), next(family.above(pid), None)
    launch = home and nearest and nearest.daemon and records.last_launch(home, nearest.daemon)
    return home if launch and launch.instance.pid == pid else None


def is_python(pid: int, name: str) -> bool:
    try:
        if "python" in os.path.basename(os.readlink(f"/proc/{pid}/exe")):
            return True
        with open(f"/proc/{pid}/maps", "rb") as maps:
            return b"/libpython" in maps.read(1024 * 1024)
    except OSError:
        return "python" in name


def read_stacks(pid: int, stopped: bool, deadline: float) -> list[Stack]:
    program = find_py_spy()
    if program is None:
        raise SensorError("py-spy is not installed")
    if obstacle(pid):
        raise SensorError(FORBIDDEN)
    keeper = _keeper_for(pid) if yama_holds_back() else None
    # Without pausing first: that is all that works on a stopped process, but it can fail on a busy one.
    failure = "there was no time left for py-spy"
    for pause in (False, not stopped):
        if (left_s := deadline - time.monotonic()) <= 0:
            break
        if keeper:
            result = _through_keeper(keeper, pid, pause, left_s)
        else:
            result = commands.run([program, *dump_arguments(pid, pause=pause)], left_s, limit_bytes=_LIMIT_BYTES)
        said = result.errors.decode(errors="replace")
        if result.failure is None:
            try:
                return [_stack(thread) for thread in json.loads(result.output)]
            except (ValueError, KeyError, TypeError):
                failure = "py-spy's output could not be read"
        elif "permission denied" in said.lower() or "not permitted" in said.lower():
            raise SensorError(FORBIDDEN)
        else:
            failure = f"py-spy: {said.splitlines()[0][:200]}" if said.strip() else f"py-spy {result.failure}"
    raise SensorError(failure)


def _through_keeper(home: Home, pid: int, pause: bool, within_s: float) -> commands.Result:
    (output, its_output), (errors, its_errors) = socket.socketpair(), socket.socketpair()
    with output, errors:
        output.settimeout(within_s)
        errors.settimeout(within_s)
        try:
            with its_output, its_errors:
                streams = [its_output.fileno(), its_errors.fileno()]
                client.ask(home, "stacks", streams, within_s, pid=pid, pause=pause, within_s=math.ceil(within_s))
            with output.makefile("rb") as printed, errors.makefile("rb") as complaints:
                dump, said = printed.read(_LIMIT_BYTES), complaints.read(4096)
        except (NervousError, OSError) as error:
            return commands.Result(b"", "could not be run by the keeper", str(error).encode())
    return commands.Result(dump, None if dump else "printed nothing", said)


def _stack(thread: dict) -> Stack:  # type: ignore[type-arg]
    frames = [Frame(frame["name"], frame["filename"], frame["line"]) for frame in thread["frames"][:MAX_FRAMES]]
    return Stack(thread.get("os_thread_id"), thread.get("thread_name"), frames)
