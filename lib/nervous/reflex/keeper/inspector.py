"""The process that runs py-spy under Yama.

A daemon may name one process that is allowed to read it, and that covers all of its descendants. Naming the keeper
would open each daemon to every other, so they name this child of the keeper's, whose only descendants are py-spy.
"""

import os
import signal
import socket
import subprocess
from contextlib import suppress
from typing import NamedTuple

from nervous.common import commands
from nervous.reflex.keeper import wire


class Inspector(NamedTuple):
    pid: int
    orders: socket.socket


def find_py_spy() -> str | None:
    return os.environ.get("NERVOUS_PY_SPY") or commands.find_program("py-spy")


def dump_arguments(pid: int, *, pause: bool) -> list[str]:
    return ["dump", "--json", "--pid", str(pid), *([] if pause else ["--nonblocking"])]


def start() -> Inspector:
    """Fork it. It ends with the keeper."""
    ours, its = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if pid := os.fork():
        its.close()
        return Inspector(pid, ours)
    try:
        os.closerange(3, its.fileno())
        os.closerange(its.fileno() + 1, 65536)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while True:
            with wire.received(its) as (order, (output, errors)), suppress(OSError):
                _dump(order["pid"], order["pause"], order["within_s"], output, errors)
    finally:
        os._exit(0)


def _dump(pid: int, pause: bool, within_s: int, output: int, errors: int) -> None:
    def limit() -> None:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.alarm(within_s)  # it lasts across exec, and a py-spy that hung could leave the daemon paused

    words = [find_py_spy() or "py-spy", *dump_arguments(pid, pause=pause)]
    subprocess.Popen(words, stdout=output, stderr=errors, preexec_fn=limit).returncode = 0
