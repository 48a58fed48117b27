"""Run a subprocess, such as a probe, a pager or py-spy, with a timeout and a cap on its output."""

import os
import re
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nervous.common.redact import redact
from nervous.common.text import one_line
from nervous.common.threads import SPARE
from nervous.common.times import format_duration

# Set to our pid in each subprocess's environment, so that `match` never takes one for a daemon.
MARK = "NERVOUS_ERRAND"
LIMIT_BYTES = 1024 * 1024
_POLL_S = 0.05
_CANNOT_FORK = re.compile(r"Cannot fork|fork: (?:retry: )?Resource temporarily unavailable")  # from dash and bash


class Result(NamedTuple):
    output: bytes
    failure: str | None  # a phrase that can follow the command's name
    errors: bytes = b""
    status: int | None = None
    started: bool = True


def run(
    command: str | Sequence[str],
    timeout_s: float,
    *,
    cwd: Path | None = None,
    given: bytes = b"",
    limit_bytes: int = LIMIT_BYTES,
) -> Result:
    """Run a shell command, or a program with its arguments, with `given` on its standard input."""
    try:
        child = subprocess.Popen(
            ["/bin/sh", "-c", command] if isinstance(command, str) else command,
            cwd=cwd,
            env={**os.environ, MARK: str(os.getpid())},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
    except OSError as error:
        if isinstance(error, BlockingIOError) and SPARE.release():  # at the limit on processes
            return run(command, timeout_s, cwd=cwd, given=given, limit_bytes=limit_bytes)
        return Result(b"", f"could not be run: {error.strerror}", started=False)
    output, errors = bytearray(), bytearray()
    try:
        failure = _communicate(child, given, output, errors, timeout_s, limit_bytes)
    except OSError as error:
        failure = f"could not be read: {error.strerror}"
    finally:
        if child.poll() is None:
            end_group(child)
        for pipe in (child.stdin, child.stdout, child.stderr):
            if pipe is not None:
                pipe.close()
    if failure is None and child.returncode:
        said = errors.decode(errors="replace").strip().rpartition("\n")[2]
        failure = f"exited with status {child.returncode}" + (f": {one_line(redact(said[:4000]))}" if said else "")
        if _CANNOT_FORK.search(said):
            SPARE.release()  # for the next try
    return Result(bytes(output), failure, bytes(errors), child.returncode)


def find_program(name: str) -> str | None:
    """Find an executable, looking in our own scripts folder before PATH, which lacks it under cron and `uv tool`."""
    import shutil

    folders = (os.path.dirname(sys.executable), os.path.dirname(sys.argv[0]), os.environ.get("PATH", os.defpath))
    return shutil.which(name, path=os.pathsep.join(filter(None, folders)))


def end_group(child: subprocess.Popen[bytes]) -> None:
    """Kill a command that we started in a session of its own, with whatever it started."""
    with suppress(OSError, subprocess.TimeoutExpired):
        os.killpg(child.pid, signal.SIGKILL)
        child.wait(_POLL_S)


def _communicate(
    child: subprocess.Popen[bytes], given: bytes, output: bytearray, errors: bytearray, timeout_s: float, limit: int
) -> str | None:
    assert child.stdin and child.stdout and child.stderr
    deadline = time.monotonic() + timeout_s
    too_slow = f"did not finish within {format_duration(timeout_s)}"
    os.set_blocking(child.stdin.fileno(), False)
    with selectors.PollSelector() as selector:
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ, output)
        selector.register(child.stderr, selectors.EVENT_READ, errors)
        while selector.get_map():
            if (left_s := deadline - time.monotonic()) <= 0:
                return None if child.poll() is not None else too_slow
            exited = child.poll() is not None
            ready = selector.select(0 if exited else min(left_s, _POLL_S))
            if exited and not ready:
                return None  # something that it left behind holds the pipes
            for key, _ in ready:
                if key.data is None:
                    try:
                        given = given[os.write(key.fd, given[:4096]) :]
                    except BrokenPipeError:
                        given = b""
                    if not given:
                        selector.unregister(child.stdin)
                        child.stdin.close()
                elif chunk := os.read(key.fd, 65536):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            if len(output) + len(errors) > limit:
                return f"printed more than the limit of {limit:,} bytes"
    try:
        child.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return too_slow
    return None
