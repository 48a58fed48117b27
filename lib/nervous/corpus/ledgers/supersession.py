"""Which entries have been corrected. An unsealed entry never displaces a sealed one, nor an agent's a person's."""

from collections.abc import Sequence

from nervous.common.errors import NervousError
from nervous.corpus.ledgers import inputs
from nervous.corpus.ledgers.chain import Entry
from nervous.corpus.ledgers.ledger import Writer


def successors(entries: Sequence[Entry]) -> tuple[dict[int, int], dict[int, int]]:
    """From an entry's id to its correction's: those in force, and those that wait for a person.

    A correction waits if it is unsealed and the entry is sealed, or if it is a draft: an agent's proposal.
    """
    in_force: dict[int, int] = {}
    proposed: dict[int, int] = {}
    proposals: dict[int, int] = {}  # from a proposal's id to that of the entry that it would replace
    sealed_ids = {entry.id for entry in entries if not entry.unsealed}
    for entry in entries:
        old_id = entry.reference("supersedes")
        if old_id is None or old_id >= entry.id:
            continue
        if entry.text("kind") == "draft":
            proposed[old_id], proposals[entry.id] = entry.id, old_id
            continue
        replaced = [old_id]
        if old_id in proposals:  # A person has accepted or rejected it.
            proposed.pop(proposals[old_id], None)
            replaced += [proposals[old_id]] * (entry.text("kind") != "retraction")
        elif proposed.get(old_id) in proposals:  # A person has changed the entry, and the proposal lapses.
            replaced.append(proposed.pop(old_id))
        for each in replaced:
            (proposed if entry.unsealed and each in sealed_ids else in_force)[each] = entry.id
    return in_force, proposed


def is_by_agent(entry: Entry) -> bool:
    """Earlier releases recorded only the name."""
    return entry.fields.get("by_agent") is True or entry.fields.get("author") == "agent"


def needs_a_person(writer: Writer, old_id: int, author: str) -> bool:
    """Whether this is an agent changing what a person wrote, with no signed seal to hold the change back."""
    old = inputs.find(writer.entries(), old_id, "entry")
    return isinstance(author, inputs.Agent) and not is_by_agent(old) and (old.unsealed or not writer.is_signed)


def require_latest(noun: str, old_id: int, successor_id: int | None) -> None:
    if successor_id is not None:
        raise NervousError(f"Entry {successor_id} has already superseded {noun} {old_id}. Correct that one instead.")
