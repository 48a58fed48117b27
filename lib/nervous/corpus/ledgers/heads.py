"""A head records where a ledger ends. It is kept outside the corpus, to detect a truncated or replaced ledger."""

import json
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.corpus import layout
from nervous.corpus.ledgers.chain import GENESIS
from nervous.corpus.problems import damage, newer_format, read_required

_FIX = "Restore the whole home from a backup, or run `nervous corpus repair`."


@dataclass(frozen=True)
class Head:
    entries: int = 0
    size_bytes: int = 0
    last_id: int = 0
    hash: str = GENESIS
    # The hash of the whole file, so that an append can check the ledger without parsing it.
    sha256: str = sha256().hexdigest()
    # Several entries are being appended at once, so a crash may leave more than one past the head.
    batch_open: bool = False

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Head":
        """Raises KeyError, TypeError or ValueError for anything else."""
        empty = asdict(cls())
        head = cls(**{name: fields[name] for name in empty})
        if any(type(fields[name]) is not type(value) for name, value in empty.items()):
            raise TypeError
        if min(head.entries, head.size_bytes, head.last_id) < 0:
            raise ValueError
        return head


def versioned_json(raw: bytes, path: Path) -> dict[str, Any]:
    """Raises KeyError, TypeError, ValueError or RecursionError for what is not an object in our format."""
    fields: dict[str, Any] = json.loads(raw)
    if fields["format"] > layout.FORMAT:
        raise newer_format(path, 1, fields["format"])
    return fields


def read(home: Home, ledger: str) -> Head:
    path = layout.head_path(home, ledger)
    try:
        return Head.from_json(versioned_json(read_required(path, 4096, _FIX), path))
    except (KeyError, TypeError, ValueError, RecursionError):
        raise damage(path, 1, f"the recorded head of {ledger}.jsonl is damaged", _FIX) from None


def write(home: Home, ledger: str, head: Head) -> None:
    write_atomically(layout.head_path(home, ledger), json.dumps({"format": layout.FORMAT, **asdict(head)}) + "\n")
