"""A ledger's lines. Each is a JSON object that ends with its own hash, and names the hash of the line before."""

import json
import re
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from nervous.corpus.layout import FORMAT
from nervous.corpus.problems import AuditFailed, NewerFormat, damage, newer_format

GENESIS = "0" * 64
_HASH_KEY = b',"hash":"'
_HASH_SUFFIX_BYTES = len(_HASH_KEY) + 64 + len(b'"}')
# JSON allows these unescaped, but editors, terminals and some line readers act on them.
_RISKY = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_DECODER = json.JSONDecoder()

Fields = Mapping[str, object]


class Entry(NamedTuple):
    """One verified line. `unsealed` means that it was appended after the operator's signature."""

    path: Path
    line: int
    id: int
    unsealed: bool
    fields: dict[str, Any]

    def text(self, name: str) -> str:
        value = self.fields.get(name, "")
        if not isinstance(value, str):
            raise self.malformed(name)
        return value

    def reference(self, name: str) -> int | None:
        value = self.fields.get(name)
        if value is not None and type(value) is not int:
            raise self.malformed(name)
        return value

    def probability(self) -> float:
        value = self.fields.get("probability")
        if not isinstance(value, int | float) or not 0 <= value <= 1:
            raise self.malformed("probability")
        return float(value)

    def malformed(self, name: str) -> AuditFailed:
        return damage(self.path, self.line, f"line {self.line} has a `{name}` that no command writes")


def encode(fields: Fields, previous_hash: str) -> tuple[bytes, str]:
    """A line, and its hash: the SHA-256 of all that comes before `,"hash":`."""
    written = json.dumps({**fields, "prev": previous_hash}, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    body = _RISKY.sub(lambda found: f"\\u{ord(found[0]):04x}", written[:-1]).encode()
    own_hash = sha256(body).hexdigest()
    return body + _HASH_KEY + own_hash.encode() + b'"}\n', own_hash


def is_object(line: bytes) -> bool:
    """Whether a line is a whole JSON object. One that a crash cut short is not."""
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False


def decode(line: bytes, path: Path, number: int) -> dict[str, Any]:
    """The fields of a line that matches its own hash."""
    try:
        fields = _DECODER.raw_decode(line.decode())[0]
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise damage(path, number, f"line {number} is not a ledger entry")
    version = fields.get("format")
    if type(version) is int and version > FORMAT:
        raise newer_format(path, number, version)
    if sha256(line[:-_HASH_SUFFIX_BYTES]).hexdigest() != fields.get("hash") or not line.endswith(b'"}'):
        what = "now ends in CRLF" if line.endswith(b"\r") else "was edited: it does not match its hash"
        raise damage(path, number, f"line {number} {what}")
    if version != FORMAT or type(fields.get("id")) is not int:
        raise damage(path, number, f"line {number} is not a ledger entry")
    return fields


def walk(lines: list[bytes], path: Path, signed_entries: int | None = None) -> list[Entry]:
    """The entries of an unbroken chain."""
    entries = []
    previous_hash, previous_id = GENESIS, 0
    for number, line in enumerate(lines, 1):
        fields = decode(line, path, number)
        if fields.get("prev") != previous_hash or fields["id"] <= previous_id:
            what = f"line {number} does not follow the one before: a line was removed, added or moved here"
            raise damage(path, number, what)
        previous_hash, previous_id = fields["hash"], fields["id"]
        unsealed = signed_entries is not None and number > signed_entries
        entries.append(Entry(path, number, previous_id, unsealed, fields))
    return entries


def intact(lines: list[bytes], path: Path) -> list[dict[str, Any]]:
    """The fields of each line whose own hash is right, without checking the chain between lines."""
    found = []
    for number, line in enumerate(lines, 1):
        try:
            found.append(decode(line.strip().removeprefix(b"\xef\xbb\xbf"), path, number))
        except NewerFormat:
            raise
        except AuditFailed:
            continue
    return found
