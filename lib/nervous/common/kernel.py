"""The system calls that Python does not wrap, or not in every build: conda's has no os.pidfd_open."""

import ctypes
import errno
import os
from contextlib import suppress

# The numbers are the same on every architecture but Alpha and MIPS.
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN, _PIDFD_GETFD = 424, 434, 438
_PR_SET_CHILD_SUBREAPER, _PR_SET_PTRACER = 36, 0x59616D61
_DROP_MODES = (0x08, 0x02 | 0x01)  # FALLOC_FL_COLLAPSE_RANGE; PUNCH_HOLE and KEEP_SIZE
_CAPABILITY_VERSION_3 = 0x20080522
CAP_SYS_PTRACE = 19
_libc = ctypes.CDLL(None, use_errno=True)


def open_process(pid: int) -> int:
    """A pidfd: a descriptor that stands for this one process, whatever becomes of its pid."""
    return _checked(_libc.syscall(_PIDFD_OPEN, pid, 0))


def send_signal(process: int, number: int) -> None:
    _checked(_libc.syscall(_PIDFD_SEND_SIGNAL, process, number, None, 0))


def copy_descriptor(pid: int, descriptor: int) -> int:
    """It needs ptrace permission, and Linux 5.6."""
    process = open_process(pid)
    try:
        return _checked(_libc.syscall(_PIDFD_GETFD, process, descriptor, 0))
    finally:
        os.close(process)


def copy_socket(pid: int, descriptor: int, inode: int) -> int:
    """This very socket, or FileNotFoundError if the descriptor has meanwhile been given to another."""
    copy = copy_descriptor(pid, descriptor)
    if os.readlink(f"/proc/self/fd/{copy}") != f"socket:[{inode}]":
        os.close(copy)
        raise FileNotFoundError(errno.ENOENT, "the connection has been closed")
    return copy


def drop_start(file: int, length: int) -> bool:
    """Take a file's first blocks away, with no loss to a process that is appending. False if that cannot be done.

    ext4 and XFS close the gap. Most other file systems can leave a hole, which takes no space and reads as NULs.
    """
    return any(_libc.fallocate(file, mode, ctypes.c_int64(0), ctypes.c_int64(length)) == 0 for mode in _DROP_MODES)


def become_subreaper() -> None:
    """From now on, and across exec, an orphan among our descendants becomes our child and not init's."""
    _checked(_libc.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0))


def allow_tracing_by(pid: int) -> None:
    """Under Yama, let that process and its descendants read this one. It lasts across exec, but not into a fork."""
    with suppress(OSError):  # that process has gone
        _checked(_libc.prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0))


def may_trace_any() -> bool:
    return bool(_capabilities()[1][0] >> CAP_SYS_PTRACE & 1)


def pass_on_no_capabilities() -> None:
    """Programs that this thread runs from now on inherit none. Emptying the inheritable set empties the ambient."""
    header, sets = _capabilities()
    if sets[2] or sets[5]:
        sets[2] = sets[5] = 0
        _checked(_libc.capset(header, sets))


def _capabilities() -> "tuple[ctypes.Array[ctypes.c_uint32], ctypes.Array[ctypes.c_uint32]]":
    """The sets are effective, permitted and inheritable: their low words, and then their high words."""
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    _checked(_libc.capget(header, sets))
    return header, sets


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
