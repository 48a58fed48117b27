"""The parts of a snapshot that a page shows, bounded in size. Transcripts and output only with --transcripts."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import groupby
from typing import Any, NamedTuple

from nervous.common.redact import redact
from nervous.common.text import one_line
from nervous.reflex.core.describe import Test
from nervous.site.views.figures import weight

_MOST_FRAMES = 80
_FEWEST_FOLDED = 3
_LIBRARY = re.compile(r"/(?:site|dist)-packages/|/lib(?:64)?/python\d|^<frozen")
_MOST_ROWS = 100
_MOST_TAIL_LINES = 30
_PROCESSES_BYTES = 350_000
_STATES = {"R": "running", "S": "sleeping", "D": "stuck in the kernel", "T": "stopped", "t": "traced", "Z": "zombie"}
_TAILS = {"transcript_tail": "The transcript's tail", "log_tail": "Its last output"}


class Frame(NamedTuple):
    function: str
    place: str
    own: bool  # the daemon's code, and not a library's


class Stack(NamedTuple):
    thread: str
    frames: list[Frame]  # innermost first
    frames_left_out: int
    others_like_it: int

    def runs(self) -> list[tuple[bool, list[Frame]]]:
        """The frames in runs, each with whether it is folded away. The innermost frame never is."""
        found = [(False, self.frames[:1])]
        for own, run in groupby(self.frames[1:], key=lambda frame: frame.own):
            frames = list(run)
            found.append((not own and len(frames) >= _FEWEST_FOLDED, frames))
        return found


class ProcessView(NamedTuple):
    pid: str
    name: str
    state: str
    command: str
    threads: list[tuple[str, int]]  # what they wait in, and how many do
    stacks: list[Stack]


class Socket(NamedTuple):
    pid: str
    local: str
    remote: str
    state: str
    recv_queue: str
    send_queue: str
    bytes_received: str
    last_received_s: float | None


class SnapshotView(NamedTuple):
    cause: str
    evidence: str
    tests: list[Test]
    processes: list[ProcessView]
    sockets: list[Socket]
    waiting: list[str]
    tails: list[tuple[str, str]]
    tails_withheld: bool
    missing: list[tuple[str, str]]
    cut_short: bool


def view(snapshot: Mapping[str, Any], *, with_tails: bool) -> SnapshotView:
    processes, room = [], _PROCESSES_BYTES
    for taken in _list(snapshot, "processes"):
        process = _process(taken)
        room -= weight(process) + 500
        for stack in map(_stack, _list(taken, "stacks")):
            room -= weight(stack) + 300 + 70 * len(stack.frames)
            if room > 0:
                process.stacks.append(stack)
        processes.append(process)
        if room <= 0:
            break
    sockets, waiting = _list(snapshot, "sockets"), _list(snapshot, "waiting")
    missing = list((snapshot.get("missing") or {}).items())
    tails = [(title, _tail(snapshot[key])) for key, title in _TAILS.items() if snapshot.get(key)]
    return SnapshotView(
        _text(snapshot.get("cause"), 2000),
        _text(snapshot.get("reason"), 1000),
        [Test(*(test[field] for field in Test._fields)) for test in _list(snapshot, "tests")],
        processes,
        [_socket(socket) for socket in sockets[:_MOST_ROWS]],
        [_text(message) for message in waiting[:_MOST_ROWS]],
        tails if with_tails else [],
        bool(tails) and not with_tails,
        [(_text(part), redact(_text(why, 500))) for part, why in missing[:_MOST_ROWS]],
        room <= 0 or max(map(len, (sockets, waiting, missing))) > _MOST_ROWS,
    )


def _process(taken: Mapping[str, Any]) -> ProcessView:
    command = taken.get("command") or ""
    command = " ".join(map(str, command)) if isinstance(command, list) else str(command)
    waits = Counter(map(_wait, _list(taken, "threads")))
    pid, name, state = (_text(taken.get(key)) for key in ("pid", "name", "state"))
    return ProcessView(
        pid, name, _STATES.get(state, state), one_line(redact(command), 2000), waits.most_common(_MOST_ROWS), []
    )


def _wait(thread: Mapping[str, Any]) -> str:
    state, function = _text(thread.get("state")), thread.get("waiting_in")
    return _text(thread.get("waiting_on") or (f"in {function}" if function else _STATES.get(state, state)))


def _stack(taken: Mapping[str, Any]) -> Stack:
    frames = _list(taken, "frames")
    return Stack(
        _text(taken.get("name") or f"thread {taken.get('tid')}"),
        [_frame(frame) for frame in frames[:_MOST_FRAMES]],
        max(0, len(frames) - _MOST_FRAMES),
        int(taken.get("threads") or 1) - 1,
    )


def _frame(taken: Mapping[str, Any]) -> Frame:
    file = _text(taken.get("file"), 300)
    return Frame(_text(taken.get("function")), f"{file}:{_text(taken.get('line'))}", not _LIBRARY.search(file))


def _socket(taken: Mapping[str, Any]) -> Socket:
    pid, local, remote, state, unread, unsent, received = (_text(taken.get(key), 80) for key in Socket._fields[:-1])
    return Socket(pid, local, remote, state, unread, unsent, received, taken.get("last_received_s"))


def _tail(tail: object) -> str:
    lines = tail if isinstance(tail, list) else str(tail).splitlines()
    return "\n".join(redact(str(line))[:600] for line in lines[-_MOST_TAIL_LINES:])


def _list(taken: Mapping[str, Any], key: str) -> list[Any]:
    return list(taken.get(key) or ())


def _text(value: object, limit: int = 200) -> str:
    return "" if value is None else one_line(str(value), limit)
