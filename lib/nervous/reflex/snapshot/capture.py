"""Taking a snapshot. Each part has a thread, since even reading /proc can block on a process that is stuck."""

import copy
import functools
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nervous.common import redact_values, threads
from nervous.common.host import environment_of, read_stat, read_words
from nervous.common.redact import redact, redact_command, scrub
from nervous.common.text import one_line
from nervous.common.times import format_duration, format_time
from nervous.reflex.core import describe
from nervous.reflex.core.calls import Call
from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.sockets.waiters import waiters
from nervous.reflex.snapshot import stacks
from nervous.reflex.snapshot.cause import Cause, diagnose
from nervous.reflex.snapshot.model import Capture, Process
from nervous.reflex.snapshot.sockets import read_sockets, to_the_relay
from nervous.reflex.snapshot.threads import read_threads

# A snapshot must take at most 1.2 s. The time after gathering is for putting it together on a busy host.
GATHER_S = 0.85
WAITER_S = 0.2
PY_SPY_S = 0.75
MAX_PROCESSES = 64
MAX_PYTHONS = 8
MAX_STACKS = 100  # a process, after threads with the same stack are folded into one
TAIL_LINES = 20


def take(
    members: Sequence[Instance],
    *,
    transcript: str | None = None,
    log: Path | None = None,
    gone: Cause | None = None,
    call: Call | None = None,
    began: float | None = None,
) -> dict[str, Any]:
    """The snapshot of a tree, root first, as JSON. `gone` is the cause to give when the root is known to be dead,
    and `call` the model call that is known to be hung.
    """
    began = began or time.monotonic()
    capture = _with_processes(members)
    pids = [process.pid for process in capture.processes]
    waiter: list[tuple[int, int | None]] = []
    if call is not None:  # first, since py-spy may pause a thread out of its wait
        find = {"the call's waiter": lambda: waiter.extend(_waiting_on(call, pids))}
        capture.missing |= _gather(find, began + WAITER_S)
    spies = threading.Semaphore(MAX_PYTHONS)
    # The sockets first: they explain most hangs, and on a loaded host the last part to start is the one that is lost.
    parts: dict[str, Callable[[], None]] = {"sockets": lambda: read_sockets(pids, capture.sockets)}
    for process in capture.processes:
        parts[f"stacks of pid {process.pid}"] = functools.partial(_inspect, process, spies, began + PY_SPY_S)
    if transcript is not None:
        parts["transcript"] = lambda: capture.transcript_tail.extend(_transcript_tail(transcript))
    if log is not None and log.exists():
        parts["log"] = lambda: capture.log_tail.extend(_log_tail(log))
    missing = capture.missing | _gather(parts, began + GATHER_S)

    # Copies, because a part that has overrun may still be writing.
    settled = Capture(
        [_settle(process) for process in capture.processes],
        list(capture.sockets),
        [redact(line)[:400] for line in list(capture.transcript_tail)],
        [redact(line)[:400] for line in list(capture.log_tail)],
        missing,
    )
    cause = gone or diagnose(settled, call and (describe.call(call), *next(iter(waiter), (0, None))))
    snapshot = {
        "pid": None if gone or not members else members[0].pid,
        "time": format_time(time.time()),
        "cause": cause.sentence,
        "kind": cause.kind,
        "fingerprint": cause.fingerprint,
        "processes": [_as_json(process) for process in settled.processes],
        "sockets": [asdict(socket) for socket in settled.sockets],
        "transcript_tail": settled.transcript_tail,
        "log_tail": settled.log_tail,
        "missing": missing,
    }
    return scrub(snapshot) | {"took_s": round(time.monotonic() - began, 3)}


def _with_processes(members: Sequence[Instance]) -> Capture:
    capture = Capture()
    for pid, ticks in members[:MAX_PROCESSES]:
        if (stat := read_stat(pid)) and stat.start_ticks == ticks:
            capture.processes.append(Process(pid, stat.parent, stat.name, stat.state))
    if len(members) > MAX_PROCESSES:
        capture.missing["processes"] = f"only the first {MAX_PROCESSES} of {len(members)} are shown"
    return capture


def _waiting_on(call: Call, pids: Sequence[int]) -> list[tuple[int, int | None]]:
    """The pids that wait on this call's socket, each with its thread unless that is an event loop."""
    found = [(pid, waiters(pid)) for pid in pids]
    return [
        (pid, each.blocked.get(inode))
        for inode in (to_the_relay(pids, call.id) if call.relayed else [call.id])
        for pid, each in found
        if inode in each.blocked or inode in each.polled
    ]


def _gather(parts: Mapping[str, Callable[[], None]], deadline: float) -> dict[str, str]:
    """Run the parts side by side, and say why each that is missing is."""
    outcomes = dict.fromkeys(parts, f"it did not answer within {format_duration(GATHER_S)}")

    def run(name: str) -> None:
        try:
            parts[name]()
            outcomes[name] = ""
        except Exception as error:  # whatever goes wrong with one part, the others are still worth having
            outcomes[name] = one_line(str(error) if isinstance(error, SensorError | OSError) else repr(error))

    started = []
    for name in parts:
        if time.monotonic() < deadline:
            started.append(threads.start(functools.partial(run, name)))
            if started[-1] is None:
                outcomes[name] = threads.AT_THE_LIMIT
    for thread in filter(None, started):
        thread.join(max(0, deadline - time.monotonic()))
    return {name: why for name, why in outcomes.items() if why}


def _inspect(process: Process, spies: threading.Semaphore, deadline: float) -> None:
    read_threads(process.pid, process.threads)  # before py-spy, which may pause them
    redact_values.learn_environment(environment_of(process.pid))
    process.command = redact_command([word[:4000] for word in read_words(process.pid, "cmdline")[:100]])
    if process.state not in "ZX" and stacks.is_python(process.pid, process.name):
        if not spies.acquire(blocking=False):
            raise SensorError(f"only {MAX_PYTHONS} Python processes are dumped")
        process.stacks = stacks.read_stacks(process.pid, process.state in "Tt", deadline)


def _settle(process: Process) -> Process:
    settled = copy.copy(process)
    settled.command = redact(process.command)[:1000]
    settled.threads = list(process.threads)
    return settled


def _as_json(process: Process) -> dict[str, Any]:
    alike: dict[tuple[object, ...], dict[str, Any]] = {}
    for stack in sorted(process.stacks, key=lambda each: each.tid != process.pid and each.name != "MainThread"):
        key = tuple(stack.frames)
        if key not in alike:
            alike[key] = {"tid": stack.tid, "name": stack.name, "threads": 0, "frames": list(map(vars, stack.frames))}
        alike[key]["threads"] += 1
    return vars(process) | {"threads": list(map(vars, process.threads)), "stacks": list(alike.values())[:MAX_STACKS]}


def _transcript_tail(path: str) -> list[str]:
    from nervous.reflex.sensors.work.transcripts.tail import tail

    return tail(path)


def _log_tail(path: Path) -> list[str]:
    with path.open("rb") as log:
        size = log.seek(0, os.SEEK_END)
        log.seek(max(0, size - 8192))
        lines = log.read(8192).decode(errors="replace").splitlines()
    return lines[size > 8192 :][-TAIL_LINES:]
