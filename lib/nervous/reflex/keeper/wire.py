"""The keeper's socket, run/keeper.sock. An order and its reply are each one JSON object, on a connection of its own."""

import json
import os
import socket
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from nervous.common.home import Home

SOCKET = "keeper.sock"
_LIMIT_BYTES = 128 * 1024
_MOST_DESCRIPTORS = 4


@contextmanager
def short_path(path: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, and a home's may be longer, so it is reached through its folder."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def address(home: Home) -> AbstractContextManager[str]:
    return short_path(home.run / SOCKET)


def new_socket() -> socket.socket:
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def peer(connection: socket.socket) -> tuple[int, int]:
    """The pid and user at the other end, as the kernel knows them."""
    pid, uid, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return pid, uid


def send(connection: socket.socket, message: Mapping[str, Any], descriptors: Sequence[int] = ()) -> None:
    socket.send_fds(connection, [json.dumps(message).encode()], descriptors)


@contextmanager
def received(connection: socket.socket) -> Iterator[tuple[dict[str, Any], list[int]]]:
    """A message and its descriptors, which are closed afterwards."""
    raw, descriptors, _, _ = socket.recv_fds(connection, _LIMIT_BYTES, _MOST_DESCRIPTORS)
    try:
        if not raw:
            raise ConnectionResetError("the other end has gone")
        yield dict(json.loads(raw)), descriptors
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
