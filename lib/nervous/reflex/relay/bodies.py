"""The limits on what the relay keeps in memory, and the unpacking of a body within them."""

import json
from collections.abc import Mapping
from typing import Any

from aiohttp.compression_utils import BrotliDecompressor, ZLibDecompressor, ZSTDDecompressor

MIB = 1024 * 1024
REQUEST_LIMIT_BYTES = 32 * MIB
REPLY_LIMIT_BYTES = 16 * MIB
TOTAL_LIMIT_BYTES = 256 * MIB
_MOST_VALUES = 1_000_000  # parsed, a value of three bytes takes sixty
_decode = json.JSONDecoder(strict=False).decode


class Unreadable(ValueError):
    """It is passed on as it is."""


class Memory:
    """The bytes of requests and replies that all calls are keeping."""

    def __init__(self) -> None:
        self.used_bytes = 0


class Share:
    """One body's part of that memory."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._bytes = memory, 0

    def resize(self, size_bytes: int) -> bool:
        """False, with nothing changed, if there is no room."""
        more = size_bytes - self._bytes
        if more > 0 and self._memory.used_bytes + more > TOTAL_LIMIT_BYTES:
            return False
        self._memory.used_bytes += more
        self._bytes = size_bytes
        return True


class Decoder:
    """Undoes a Content-Encoding, piece by piece."""

    def __init__(self, headers: Mapping[str, str], limit_bytes: int) -> None:
        self._limit_bytes = limit_bytes
        self._codec: BrotliDecompressor | ZLibDecompressor | ZSTDDecompressor | None = None
        self._known = True
        match encoding := headers.get("Content-Encoding", "").strip().lower():
            case "gzip" | "deflate":
                self._codec = ZLibDecompressor(encoding)
            case "br":
                self._codec = BrotliDecompressor()
            case "zstd":
                self._codec = ZSTDDecompressor()
            case _:
                self._known = encoding in ("", "identity")

    def decode(self, data: bytes) -> bytes:
        if not self._known:
            raise Unreadable
        if self._codec is None:
            return data
        try:
            plain = self._codec.decompress_sync(data, self._limit_bytes)
        except Exception as error:  # each codec has errors of its own
            raise Unreadable from error
        if len(plain) >= self._limit_bytes:
            raise Unreadable
        return plain


def parse(text: bytes | bytearray) -> Any:
    """Raises ValueError or RecursionError."""
    if len(text) > _MOST_VALUES and sum(map(text.count, (b",", b"[", b"{"))) > _MOST_VALUES:
        raise Unreadable
    return _decode(text.decode("utf-8", "replace").removeprefix("\ufeff"))
