"""The likely cause of a hang, in a sentence, and a fingerprint by which the same hang is known next time."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from nervous.common.times import format_duration
from nervous.reflex.snapshot.model import Capture, Connection, Frame, Process, Stack, Thread

_LIBRARY = re.compile(r"/(?:site|dist)-packages/|/lib(?:64)?/python\d|^<frozen")
_STANDARD = re.compile(r"/lib(?:64)?/python[\d.]+/(?!site-packages|dist-packages)|^<frozen")
_CLIENTS = r"httpcore\d*|httpx\d*|urllib3|requests|aiohttp|websockets?|redis|grpc|anyio|openai|anthropic"
_CLIENT = re.compile(rf"/(?:{_CLIENTS})/")
_NETWORK_WAIT = re.compile(rf"/(?:socket|ssl|http/client)\.py$|/(?:{_CLIENTS})/")
_EVENT_LOOP = re.compile(r"/asyncio/|/uvloop/|/trio/")
_INTERPRETER = re.compile(r"(?:python[\d.]*|node|nodejs|bun|deno|ruby|perl|(?:ba|da|z)?sh)$")


class Cause(NamedTuple):
    kind: str
    sentence: str
    process: Process | None = None
    stack: Stack | None = None

    @property
    def fingerprint(self) -> str:
        """No pid, port or line number: those change while the hang stays the same."""
        frames = _own_frames(self.stack)[:3] if self.stack else []
        places = [f"{os.path.basename(frame.file)}:{frame.function}" for frame in frames]
        kind = "socket" if self.kind == "call" else self.kind  # so that a lesson still fits once `model` is set
        parts = [kind, program_of(self.process) if self.process else "", *places]
        return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:12]


def diagnose(capture: Capture, call: tuple[str, int, int | None] | None = None) -> Cause:
    """The first explanation that fits, from the most certain to the least.

    `call` is a model call that is known to be hung: its description, and the process and thread that wait on it.
    """
    living = [process for process in capture.processes if process.state not in "ZX" or len(process.threads) > 1]
    if not living:
        return Cause("gone", "its process is gone")
    explanations: tuple[Callable[[list[Process], list[Connection]], Cause | None], ...] = (
        _stopped,
        _in_the_kernel,
        lambda processes, _: call and _hung_call(processes, *call),
        _blocked_on_a_socket,
        _blocked_on_a_pipe,
        _deadlocked,
        _busy,
        _request_in_flight,
        _closed_by_peer,
        _waiting_for_a_child,
    )
    for explain in explanations:
        if cause := explain(living, capture.sockets):
            return cause
    stack = _main_stack(living[0])
    if "sockets" in capture.missing:
        what = "asleep, and may be waiting on a request, since its sockets could not be read"
    else:
        what = "asleep with no request in flight"
    return Cause("asleep", f"{what}{_place(stack)}", living[0], stack)


def program_of(process: Process) -> str:
    words = [os.path.basename(word) for word in process.command.split() if not word.startswith("-")]
    if len(words) > 1 and _INTERPRETER.match(words[0]):
        return words[1]
    return words[0] if words else process.name


def _stopped(processes: list[Process], _: list[Connection]) -> Cause | None:
    for process in processes:
        if process.state in "Tt":
            stack = _main_stack(process)
            by = "a signal" if process.state == "T" else "a debugger"
            # The stack is left out of the fingerprint, since a signal can stop a process anywhere.
            return Cause("stopped", f"{_who(process, processes)}stopped by {by}{_place(stack)}", process)
    return None


def _in_the_kernel(processes: list[Process], _: list[Connection]) -> Cause | None:
    for process, thread in _threads(processes):
        if thread.state == "D":
            stack = _stack_of(process, thread)
            what = f"stuck in the kernel ({thread.waiting_on or thread.waiting_in or 'disk or network file system'})"
            return Cause("kernel", f"{_who(process, processes)}{what}{_place(stack)}", process, stack)
    return None


def _hung_call(processes: list[Process], description: str, pid: int, tid: int | None) -> Cause:
    process = next((each for each in processes if each.pid == pid), processes[0])
    stack = next((each for each in process.stacks if tid is not None and each.tid == tid), None)
    if stack is None and (tid is not None or not pid):
        stack = _only_network_wait(process)
    place = _place(stack) or (", in an event loop, whose waiting task cannot be seen" if pid and tid is None else "")
    return Cause("call", f"{_who(process, processes)}{description}{place}", process, stack)


def _only_network_wait(process: Process) -> Stack | None:
    """py-spy may not know a thread's id. The place is still certain if all that wait in a client wait there."""
    waiting = [each for each in process.stacks if each.frames and _NETWORK_WAIT.search(each.frames[0].file)]
    waiting = [each for each in waiting if any(_CLIENT.search(frame.file) for frame in each.frames)] or waiting
    return waiting[0] if len({_place(each) for each in waiting}) == 1 else None


def _blocked_on_a_socket(processes: list[Process], sockets: list[Connection]) -> Cause | None:
    for process in processes:
        socket = _suspect([each for each in sockets if each.pid == process.pid])
        reading = {thread.tid for thread in process.threads if (thread.waiting_on or "").endswith(" a socket")}
        stacks = [
            stack
            for stack in process.stacks
            if stack.frames
            and stack.frames[0].function != "accept"
            and (_NETWORK_WAIT.search(stack.frames[0].file) or stack.tid in reading)
            and not any(frame.file.endswith("/socketserver.py") for frame in stack.frames[:6])
        ]
        if socket and stacks:
            stack = max(stacks, key=lambda each: any(_CLIENT.search(frame.file) for frame in each.frames))
            return Cause("socket", f"{_who(process, processes)}{_waiting(socket)}{_place(stack)}", process, stack)
    return None


def _blocked_on_a_pipe(processes: list[Process], sockets: list[Connection]) -> Cause | None:
    # A tool server waits on its standard input for ever, and is not at fault while a request is in flight.
    asked = _suspect([each for each in sockets if _unanswered(each) and each.state != "CLOSE-WAIT"]) is not None
    parents = {process.parent for process in processes}
    for process in reversed(processes):
        thread = process.threads[0] if process.threads else None
        on = thread and (thread.waiting_on or ("on a pipe" if "pipe" in (thread.waiting_in or "") else None))
        if not thread or not on or on.endswith(" a socket"):
            continue
        if not on.startswith(("writing", "locking")) and (asked or process.pid in parents):
            continue
        caller = process if process.stacks and process is processes[0] else processes[0]
        stack = _main_stack(caller)
        called = _place(stack, ", in" if caller is process else ", called from")
        return Cause("pipe", f"{_who(process, processes)}blocked {on}{called}", process, stack)
    return None


def _deadlocked(processes: list[Process], _: list[Connection]) -> Cause | None:
    for process in processes:
        if process.threads and all("futex" in (thread.waiting_in or "") for thread in process.threads):
            # The main thread often only joins the ones that are stuck.
            inner = [each for each in process.stacks if each.frames and not _STANDARD.search(each.frames[0].file)]
            stack = min(inner, key=lambda each: _place(each), default=_main_stack(process))
            what = "every thread is waiting on a lock, which looks like a deadlock"
            return Cause("deadlock", f"{_who(process, processes, ': ')}{what}{_place(stack)}", process, stack)
    return None


def _busy(processes: list[Process], sockets: list[Connection]) -> Cause | None:
    for process, thread in _threads(processes):
        stack = _stack_of(process, thread)
        # A ticking event loop is sometimes caught running. Its socket is the more likely cause.
        ticking = stack is None or any(_EVENT_LOOP.search(frame.file) for frame in stack.frames)
        if thread.state == "R" and not (ticking and _suspect(sockets)):
            return Cause("busy", f"{_who(process, processes)}running{_place(stack)}", process, stack)
    return None


def _request_in_flight(processes: list[Process], sockets: list[Connection]) -> Cause | None:
    socket = _suspect([each for each in sockets if each.state != "CLOSE-WAIT"])
    if socket is None:
        return None
    process = next((each for each in processes if each.pid == socket.pid), processes[0])
    loop = next((s for s in process.stacks if any(_EVENT_LOOP.search(frame.file) for frame in s.frames)), None)
    if process.stacks and loop is None and not _unanswered(socket):
        return None  # no thread is reading it, so it is only a connection that is kept open
    if loop is not None:  # only what started the loop: a task that it happens to be running is not the hung one
        start = max(index for index, frame in enumerate(loop.frames) if _EVENT_LOOP.search(frame.file))
        loop = Stack(loop.tid, loop.name, loop.frames[start:])
    where = _place(loop, ", in the event loop run by") if loop else _place(_main_stack(process))
    return Cause("socket", f"{_who(process, processes)}{_waiting(socket)}{where}", process, loop)


def _closed_by_peer(processes: list[Process], sockets: list[Connection]) -> Cause | None:
    for socket in sockets:
        if socket.state == "CLOSE-WAIT" and socket.outbound:
            stack = _main_stack(processes[0])
            what = f"{socket.remote} has closed its connection and nothing has noticed, as when a poller has died"
            return Cause("closed", what + _place(stack, "; it is in"), processes[0], stack)
    return None


def _waiting_for_a_child(processes: list[Process], _: list[Connection]) -> Cause | None:
    if len(processes) < 2:
        return None
    child, stack = processes[-1], _main_stack(processes[0])
    return Cause("child", f"{_who(child, processes)}asleep{_place(stack, ', called from')}", child, stack)


def _suspect(sockets: list[Connection]) -> Connection | None:
    """The outbound connection most like a request that has hung: one that was not answered, and longest silent."""
    outbound = [each for each in sockets if each.outbound and each.state in ("ESTABLISHED", "SYN-SENT")]
    own = {each.local for each in sockets}  # Codex stays connected to a tool server inside itself

    def likeness(socket: Connection) -> tuple[bool, bool, bool, float]:
        return _unanswered(socket), socket.remote not in own, _trickling(socket), socket.last_sent_s or 0

    return max(outbound, key=likeness, default=None)


def _trickling(socket: Connection) -> bool:
    """Whether bytes still arrive long after the request, as in a stream of pings."""
    return (socket.last_received_s or 0) < (socket.last_sent_s or 0) / 2


def _unanswered(socket: Connection) -> bool:
    return not socket.bytes_received or (socket.last_sent_s or 0) < (socket.last_received_s or 0)


def _waiting(socket: Connection) -> str:
    if socket.last_received_s is None or socket.last_sent_s is None:
        return f"waiting to connect to {socket.remote}"
    silent_s = min(socket.last_received_s, socket.last_sent_s)
    if _unanswered(socket) or not _trickling(socket):
        return f"waiting on a socket to {socket.remote}, silent for {format_duration(silent_s)}"
    return (
        f"waiting on a socket to {socket.remote}, asked {format_duration(socket.last_sent_s)} ago"
        f" and last heard from {format_duration(socket.last_received_s)} ago"
    )


def _threads(processes: list[Process]) -> Iterator[tuple[Process, Thread]]:
    return ((process, thread) for process in processes for thread in process.threads)


def _who(process: Process, processes: list[Process], joint: str = " is ") -> str:
    return "" if process is processes[0] else f"its child `{program_of(process)}` (pid {process.pid}){joint}"


def _stack_of(process: Process, thread: Thread) -> Stack | None:
    found = next((stack for stack in process.stacks if stack.tid == thread.tid), None)
    return found or (_main_stack(process) if thread.tid == process.pid else None)


def _main_stack(process: Process) -> Stack | None:
    main = (stack for stack in process.stacks if stack.tid == process.pid or stack.name == "MainThread")
    return next(main, process.stacks[-1] if process.stacks else None)


def _own_frames(stack: Stack) -> list[Frame]:
    """The daemon's own code, which may itself be installed as a package."""
    own = [frame for frame in stack.frames if not _LIBRARY.search(frame.file)]
    if any(frame.function != "<module>" for frame in own):
        return own
    installed = [frame for frame in stack.frames if not (_STANDARD.search(frame.file) or _CLIENT.search(frame.file))]
    return installed or stack.frames


def _place(stack: Stack | None, lead: str = ", in") -> str:
    if stack is None or not stack.frames:
        return ""
    frame = _own_frames(stack)[0]
    return f"{lead} `{frame.function}`, {os.path.basename(frame.file)}:{frame.line}"
