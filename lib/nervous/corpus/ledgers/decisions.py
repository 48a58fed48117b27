"""Decisions: what was chosen, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.corpus.ledgers import inputs, ledger
from nervous.corpus.ledgers.chain import Entry
from nervous.corpus.ledgers.supersession import needs_a_person, require_latest, successors

LEDGER = "decisions"


@dataclass(frozen=True)
class Decision:
    id: int
    time: str
    author: str
    text: str
    why: str
    unsealed: bool
    supersedes: int | None
    superseded_by: int | None
    disputed_by: int | None


def fold(entries: Sequence[Entry]) -> tuple[Decision, ...]:
    in_force, proposed = successors(entries)
    return tuple(
        Decision(
            entry.id,
            entry.text("time"),
            entry.text("author"),
            entry.text("text"),
            entry.text("why"),
            entry.unsealed,
            entry.reference("supersedes"),
            in_force.get(entry.id),
            proposed.get(entry.id),
        )
        for entry in entries
        if entry.text("kind") == "decision"
    )


def add(home: Home, text: str, *, why: str | None, author: str, supersedes: int | None = None) -> int:
    fields = {"text": inputs.prose(text, "decision"), "why": inputs.optional_text(why, "reason")}
    with ledger.writing(home, LEDGER) as writer:
        if supersedes is not None:
            old = inputs.find(fold(writer.entries()), supersedes, "decision")
            require_latest("decision", old.id, old.superseded_by or old.disputed_by)
            if needs_a_person(writer, old.id, author):
                raise NervousError(f"Decision {old.id} is a person's, and only a person may supersede it.")
        return writer.append("decision", author, {**fields, "supersedes": supersedes})
