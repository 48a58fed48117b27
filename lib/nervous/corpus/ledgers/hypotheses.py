"""Hypotheses. A claim and its kill criterion cannot be changed once recorded, and get one result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.corpus.ledgers import inputs, ledger
from nervous.corpus.ledgers.chain import Entry

LEDGER = "hypotheses"


class Status(StrEnum):
    TESTING = "testing"
    KILLED = "killed"
    SURVIVED = "survived"
    ABANDONED = "abandoned"


_RESULTS = {
    **dict.fromkeys(("killed", "kill", "falsified", "refuted", "rejected", "false"), Status.KILLED),
    **dict.fromkeys(("survived", "survive", "supported", "confirmed", "adopted", "true"), Status.SURVIVED),
    **dict.fromkeys(("abandoned", "abandon", "inconclusive"), Status.ABANDONED),
}


@dataclass(frozen=True)
class Hypothesis:
    id: int
    time: str
    author: str
    text: str
    question: str
    kill_criterion: str
    unsealed: bool
    status: Status = Status.TESTING
    evidence: str = ""
    closed_by: str = ""
    closed_at: str = ""
    result_unsealed: bool = False


def fold(entries: Sequence[Entry]) -> tuple[Hypothesis, ...]:
    stated: dict[int | None, Hypothesis] = {}
    for entry in entries:
        if entry.text("kind") == "hypothesis":
            texts = map(entry.text, ("time", "author", "text", "question", "kill_criterion"))
            time, author, text, question, kill_criterion = texts
            stated[entry.id] = Hypothesis(entry.id, time, author, text, question, kill_criterion, entry.unsealed)
        elif entry.text("kind") == "result" and (tested := stated.get(entry.reference("of"))):
            if entry.text("status") not in tuple(Status):
                raise entry.malformed("status")
            if tested.status is Status.TESTING:
                stated[tested.id] = replace(
                    tested,
                    status=Status(entry.text("status")),
                    evidence=entry.text("evidence"),
                    closed_by=entry.text("author"),
                    closed_at=entry.text("time"),
                    result_unsealed=entry.unsealed,
                )
    return tuple(stated.values())


def parse_result(written: str) -> Status:
    if status := _RESULTS.get(written.strip().lower()):
        return status
    raise NervousError(f"`{one_line(written, 40)}` is not a result. Use killed, survived or abandoned.")


def add(home: Home, claim: str, *, kill_criterion: str, question: str | None, author: str) -> int:
    """A claim with no question is its own question."""
    claim, question = inputs.prose(claim, "claim"), inputs.optional_text(question, "question")
    fields = {"text": claim, "question": question, "kill_criterion": inputs.prose(kill_criterion, "kill criterion")}
    with ledger.writing(home, LEDGER) as writer:
        for other in fold(writer.entries()):
            clash = _key(other.text) == _key(claim) or _key(other.question or other.text) == _key(question or claim)
            if clash and other.status is Status.TESTING:
                raise NervousError(
                    f"Hypothesis {other.id} is still under test for this question, and its kill criterion is fixed. "
                    f"Close it first: `nervous hypothesis close {other.id} killed|survived|abandoned --evidence TEXT`."
                )
        return writer.append("hypothesis", author, fields)


def close(home: Home, hypothesis_id: int, status: Status, *, evidence: str, author: str) -> Hypothesis:
    fields = {"of": hypothesis_id, "status": status.value, "evidence": inputs.prose(evidence, "evidence")}
    with ledger.writing(home, LEDGER) as writer:
        tested = inputs.find(fold(writer.entries()), hypothesis_id, "hypothesis")
        if tested.status is not Status.TESTING:
            raise NervousError(f"Hypothesis {tested.id} is closed ({tested.status}). To test again, add a new one.")
        writer.append("result", author, fields)
    return tested


def _key(question: str) -> str:
    return inputs.same(question).rstrip("?.! \uff1f\u3002")
