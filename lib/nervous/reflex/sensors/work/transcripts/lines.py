"""Read a file's lines from the end, and parse each as a JSON record, in bounded memory however long it is."""

import errno
import json
import os
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from nervous.common.files import encoding_of
from nervous.reflex.sensors.work.transcripts.events import Record

CHUNK_BYTES = 64 * 1024


class Source:
    """An open transcript, as far as it had been written when we opened it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.status = os.fstat(descriptor)
        if not stat.S_ISREG(self.status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        mark, self._encoding = encoding_of(os.pread(descriptor, 3, 0))
        self._unit_bytes = len("\n".encode(self._encoding))
        # Offsets count code units: bytes in UTF-8, and pairs of bytes in UTF-16.
        self.start, self.size = len(mark) // self._unit_bytes, self.status.st_size // self._unit_bytes

    def read(self, start: int, end: int) -> bytes:
        if self._unit_bytes == 1:
            return os.pread(self._descriptor, end - start, start)
        # One byte for each code unit keeps offsets simple, and all that decides a turn is ASCII.
        text = os.pread(self._descriptor, 2 * (end - start), 2 * start).decode(self._encoding, "replace")
        return re.sub("[\U00010000-\U0010ffff]", "??", text).encode("ascii", "replace")

    def lines_backwards(self, first: int, limit_bytes: int) -> Iterator[tuple[int, int]]:
        """The start and end of each line from `first` on, last first, until `limit_bytes` have been searched.

        The first one given is what follows the last newline: empty, as a rule.
        """
        line_end = position = self.size
        while position > first:
            if self.size - position >= limit_bytes:
                return
            chunk_start = max(first, position - CHUNK_BYTES)
            chunk = self.read(chunk_start, position)
            found = len(chunk)
            while (found := chunk.rfind(b"\n", 0, found)) >= 0:
                yield chunk_start + found + 1, line_end
                line_end = chunk_start + found
            position = chunk_start
        yield first, line_end


@contextmanager
def opened(path: str) -> Iterator[Source]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        yield Source(descriptor)
    finally:
        os.close(descriptor)


WHOLE_LINE_BYTES = 256 * 1024
_LONGEST_STRING_BYTES = 400
_LONGEST_OUTLINE_BYTES = 48 * 1024
_LONGEST_PASS_BYTES = 32 * 1024 * 1024
_ENDING_BYTES = 2048
_DECODER = json.JSONDecoder(strict=False)


def parse(line: bytes) -> Record | None:
    try:
        # A crash can leave a run of NULs before the next record.
        value = _DECODER.decode(line.lstrip(b"\0").decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def read_record(source: Source, start: int, end: int) -> Record | None:
    """The record on this line, or None if it is not one. In a long line, long strings are cut short."""
    if end - start <= WHOLE_LINE_BYTES:
        return parse(source.read(start, end))
    ending = source.read(end - _ENDING_BYTES, end)
    if not ending.rstrip().endswith(b"}"):
        return None
    outline, whole = _outline(source, start, end)
    if whole:
        return parse(outline)
    # Too long to scan. The fields that give a record's type are at its two ends, so read only those.
    beginning = None if end == source.size else parse(_closed(outline))
    return beginning and beginning | _last_members(ending)


def _outline(source: Source, start: int, end: int) -> tuple[bytes, bool]:
    """The line with each long string cut short, and whether that reached the line's end.

    A string that is cut ends in the checksum of the whole, so that two tool results that differ late still differ.
    """
    outline, text, checksum, in_string, carried = bytearray(), b"", 0, False, b""
    for position in range(start, end, CHUNK_BYTES):
        if len(outline) > _LONGEST_OUTLINE_BYTES or position - start >= _LONGEST_PASS_BYTES:
            return bytes(outline), False
        chunk = carried + source.read(position, min(end, position + CHUNK_BYTES))
        # An odd run of backslashes at the end escapes the next chunk's first byte.
        carried = b"\\" * ((len(chunk) - len(chunk.rstrip(b"\\"))) % 2)
        chunk = chunk.removesuffix(carried)
        if len(text) >= _LONGEST_STRING_BYTES and _inside_string(chunk):
            checksum = zlib.crc32(chunk, checksum)
            continue
        # With escaped backslashes and quotes out of the way, each quote begins or ends a string.
        pieces = chunk.replace(b"\\\\", b"//").replace(b'\\"', b"''").split(b'"')
        offset = 0
        for index, piece in enumerate(pieces):
            if index:
                if in_string:
                    outline += b'"%b"' % _shortened(text, checksum)
                in_string, text, checksum = not in_string, b"", 0
            if in_string:
                checksum = zlib.crc32(chunk[offset : offset + len(piece)], checksum)
                text += piece[: _LONGEST_STRING_BYTES - len(text)]
            else:
                outline += piece
            offset += len(piece) + 1
    return bytes(outline), not in_string


# A quote that no backslash precedes, or that two or more do: either may end a string.
_MAYBE_CLOSING = re.compile(rb'"(?<![^\\]\\")')


def _inside_string(chunk: bytes) -> bool:
    return b'"' not in chunk or not _MAYBE_CLOSING.search(chunk)


def _shortened(text: bytes, checksum: int) -> bytes:
    if len(text) < _LONGEST_STRING_BYTES:
        return text
    cut_escape = text.find(b"\\", -6)
    return b"%b %08x" % (text if cut_escape < 0 else text[:cut_escape], checksum)


def _closed(outline: bytes) -> bytes:
    """The start of a JSON text, cut after its last whole value and with its brackets closed."""
    closers, cut, closing = bytearray(), 0, b""
    for token in re.finditer(rb'"[^"]*"|[][{},]', outline):
        mark = token[0]
        if mark in b"[{":
            if len(closers) > 200:
                break
            closers += b"]" if mark == b"[" else b"}"
        elif mark in b"]}":
            del closers[-1:]
        elif mark == b",":
            cut, closing = token.start(), bytes(closers)
    return outline[:cut] + closing[::-1]


def _last_members(ending: bytes) -> Record:
    """The members of the outermost object that lie wholly in the line's last bytes."""
    tries = (parse(b"{" + ending[comma.start() + 1 :]) for comma in re.finditer(rb',\s*"', ending))
    return next(filter(None, tries), {})
