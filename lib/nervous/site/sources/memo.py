"""A cache of results from one build to the next. If it is missing or damaged, they are computed again."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from nervous.common.errors import NervousError
from nervous.common.files import read_bytes, write_atomically


def digest(content: bytes | str) -> str:
    raw = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    return hashlib.sha256(raw).hexdigest()[:32]


class Memo:
    def __init__(self, file: Path, edition: str) -> None:
        """A cache that was written under another `edition` of the code is ignored."""
        self._file, self._edition = file, edition
        self._last: dict[str, Any] = {}
        self._used: dict[str, Any] = {}
        with suppress(NervousError, ValueError):
            checksum, _, body = read_bytes(file, 256 << 20).partition(b"\n")
            if checksum == self._checksum(body):
                self._last = json.loads(body)

    def get(self, inputs: object, compute: Callable[[], Any]) -> Any:
        """The value must survive a trip through JSON, and depend on nothing but `inputs`."""
        key = digest(repr(inputs))
        if key not in self._used:
            self._used[key] = self._last[key] if key in self._last else compute()
        return self._used[key]

    def save(self) -> None:
        if self._used.keys() != self._last.keys():
            body = json.dumps(self._used, separators=(",", ":")).encode()
            with suppress(OSError):
                write_atomically(self._file, self._checksum(body) + b"\n" + body, durable=False)

    def _checksum(self, body: bytes) -> bytes:
        return digest(self._edition.encode() + body).encode()
