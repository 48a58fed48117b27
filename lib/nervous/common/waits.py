"""What each thread of a process is waiting on. It imports little, since the keeper runs it too."""

import os
import struct
from collections.abc import Iterator

from nervous.common.host import read_proc

MAX_THREADS = 2000
# The system calls that wait, by what their arguments are: a descriptor, an array of `pollfd`, or an `fd_set`. Last is
# restart_syscall, as which a wait goes on after the process was stopped, with the same arguments.
_ON_ONE, _POLL, _SELECT, _RESUMED = {
    "x86_64": ({0, 1, 19, 20, 44, 45, 46, 47}, {7, 271}, {23, 270}, 219),
    "aarch64": ({63, 64, 65, 66, 206, 207, 211, 212}, {73}, {72}, 128),
}.get(os.uname().machine, (set(), set(), set(), None))
_MOST_POLLED = 4096
_RESUMABLE_SLEEPS = (b"futex", b"nanosleep")  # with poll, the only calls that go on as restart_syscall
READ_OR_WRITE = 0x1 | 0x4


def thread_ids(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")[:MAX_THREADS]]
    except (FileNotFoundError, ProcessLookupError):
        return []


def waits(pid: int) -> Iterator[tuple[int, list[int]]]:
    """Each thread that is in a system call which waits on descriptors, with those descriptors.

    Raises PermissionError without ptrace permission, or where the kernel does not tell.
    """
    if not _ON_ONE or not os.path.exists("/proc/self/syscall"):
        raise PermissionError("this kernel does not show system calls")
    for thread in thread_ids(pid):
        try:
            fields = read_proc(f"{pid}/task/{thread}/syscall").split()
            if len(fields) < 4:  # running, or in no system call
                continue
            number, first, second = int(fields[0]), int(fields[1], 16), int(fields[2], 16)
            if number in _ON_ONE:
                yield thread, [first]
            elif _is_poll(pid, thread, number) and 0 < second <= _MOST_POLLED:
                entries = struct.iter_unpack("=ihh", _read_memory(pid, first, 8 * second))
                yield thread, [descriptor for descriptor, events, _ in entries if events & READ_OR_WRITE]
            elif number in _SELECT and second and 0 < first <= _MOST_POLLED:
                bits = int.from_bytes(_read_memory(pid, second, (first + 7) // 8), "little")
                yield thread, [descriptor for descriptor in range(first) if bits >> descriptor & 1]
        except PermissionError:
            raise
        except (OSError, struct.error):  # it has left that call, or ended
            continue


def _is_poll(pid: int, thread: int, number: int) -> bool:
    if number == _RESUMED:
        place = wait_channel(pid, thread)
        return not any(name in place for name in _RESUMABLE_SLEEPS)
    return number in _POLL


def wait_channel(pid: int, thread: int) -> bytes:
    """The kernel function in which a thread sleeps. Yama leaves this readable."""
    try:
        return read_proc(f"{pid}/task/{thread}/wchan")
    except OSError:
        return b""


def _read_memory(pid: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address)
    finally:
        os.close(memory)
