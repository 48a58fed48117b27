"""Reaching another process's sockets, which takes ptrace permission. Under Yama only its ancestors have that."""

import errno
import os
import socket
from contextlib import suppress

from nervous.common import kernel
from nervous.common import waits as direct
from nervous.common.errors import NervousError
from nervous.reflex.keeper import client, family

_NO_DESCRIPTOR = 2**31 - 1


def borrow(pid: int, descriptor: int, inode: int) -> socket.socket:
    """A copy of this very socket, or FileNotFoundError if the descriptor has meanwhile been given to another."""
    if family.yama_forbids(pid):
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
    return socket.socket(fileno=kernel.copy_socket(pid, descriptor, inode))


def waits(pid: int) -> list[tuple[int, list[int]]]:
    """Each thread that waits on descriptors, with them. PermissionError if the keeper cannot see either."""
    if not family.yama_forbids(pid):
        return list(direct.waits(pid))
    if home := family.keeper_with_reach(pid):
        with suppress(NervousError, ConnectionError):
            return [(thread, waited_on) for thread, waited_on in client.ask(home, "waits", wait_s=1, pid=pid)["waits"]]
    raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))


def obstacle(pid: int) -> str | None:
    """Why this process's calls cannot be cut, with the remedy. None if they can. It touches none of its sockets."""
    try:
        if family.yama_forbids(pid):
            return None if family.keeper_with_reach(pid) else explain(PermissionError())
        os.close(kernel.copy_descriptor(pid, _NO_DESCRIPTOR))
    except OSError as error:
        return None if error.errno in (errno.EBADF, errno.ESRCH) else explain(error)
    return None


def explain(error: OSError) -> str:
    if error.errno == errno.ENOSYS:
        return "this kernel has no pidfd_getfd: it needs Linux 5.6 or later"
    if isinstance(error, PermissionError):
        return f"we lack ptrace permission over it: {family.ptrace_remedy()}"
    return error.strerror or str(error)
