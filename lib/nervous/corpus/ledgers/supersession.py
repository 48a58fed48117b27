"""Which entries have been corrected. An unsealed entry never displaces a sealed one."""

from collections.abc import Sequence

from nervous.common.errors import NervousError
from nervous.corpus.ledgers.chain import Entry


def successors(entries: Sequence[Entry]) -> tuple[dict[int, int], dict[int, int]]:
    """From an entry's id to its correction's: those in force, and those that wait for the operator's signature."""
    in_force: dict[int, int] = {}
    proposed: dict[int, int] = {}
    sealed_ids = {entry.id for entry in entries if not entry.unsealed}
    for entry in entries:
        old_id = entry.reference("supersedes")
        if old_id is not None and old_id < entry.id:
            (proposed if entry.unsealed and old_id in sealed_ids else in_force)[old_id] = entry.id
    return in_force, proposed


def require_latest(noun: str, old_id: int, successor_id: int | None) -> None:
    if successor_id is not None:
        raise NervousError(f"Entry {successor_id} has already superseded {noun} {old_id}. Correct that one instead.")
