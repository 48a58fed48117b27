"""Predictions. Once recorded, one cannot be changed, only graded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.corpus.ledgers import inputs, ledger
from nervous.corpus.ledgers.chain import Entry

LEDGER = "predictions"


class Outcome(StrEnum):
    TRUE = "true"
    FALSE = "false"
    VOID = "void"  # It can no longer be decided. Counted, and left out of the score.


_SPELLINGS = {
    **dict.fromkeys(("true", "yes", "y", "1", "happened", "right", "correct"), Outcome.TRUE),
    **dict.fromkeys(("false", "no", "n", "0", "wrong", "incorrect"), Outcome.FALSE),
    "void": Outcome.VOID,
}


@dataclass(frozen=True)
class Grade:
    time: str
    author: str
    outcome: Outcome
    note: str


@dataclass(frozen=True)
class Prediction:
    id: int
    time: str
    author: str
    text: str
    probability: float
    due: str
    unsealed: bool
    outcome: Outcome | None = None
    graded_by: str = ""
    graded_at: str = ""
    note: str = ""
    grade_unsealed: bool = False
    grades: tuple[Grade, ...] = ()  # Oldest first. More than one means that it was regraded.

    def is_due(self, now_s: float) -> bool:
        return datetime.fromisoformat(self.due).timestamp() <= now_s


def fold(entries: Sequence[Entry]) -> tuple[Prediction, ...]:
    made: dict[int | None, Prediction] = {}
    for entry in entries:
        if entry.text("kind") == "prediction":
            made[entry.id] = _prediction(entry)
        elif entry.text("kind") == "grade" and (graded := made.get(entry.reference("of"))):
            if entry.text("outcome") not in tuple(Outcome):
                raise entry.malformed("outcome")
            if entry.unsealed and graded.outcome and not graded.grade_unsealed:
                continue  # The sealed grade stands until the operator signs its correction.
            latest = Grade(entry.text("time"), entry.text("author"), Outcome(entry.text("outcome")), entry.text("note"))
            made[graded.id] = replace(
                graded,
                outcome=latest.outcome,
                graded_by=latest.author,
                graded_at=latest.time,
                note=latest.note,
                grades=(*graded.grades, latest),
                grade_unsealed=entry.unsealed,
            )
    return tuple(made.values())


def _prediction(entry: Entry) -> Prediction:
    try:
        datetime.fromisoformat(entry.text("due")).timestamp()
    except (ValueError, OverflowError):
        raise entry.malformed("due") from None
    return Prediction(
        entry.id,
        entry.text("time"),
        entry.text("author"),
        entry.text("text"),
        entry.probability(),
        entry.text("due"),
        entry.unsealed,
    )


def parse_outcome(written: str) -> Outcome:
    if outcome := _SPELLINGS.get(written.strip().lower()):
        return outcome
    raise NervousError(f"`{one_line(written, 40)}` is not an outcome. Use true, false or void.")


def add(home: Home, text: str, probability: str | float, due: str, *, author: str) -> int:
    fields = {
        "text": inputs.prose(text, "prediction"),
        "probability": inputs.probability(probability),
        "due": inputs.due(due),
    }
    with ledger.writing(home, LEDGER) as writer:
        return writer.append("prediction", author, fields)


def grade(
    home: Home, prediction_id: int, outcome: Outcome, *, author: str, note: str | None = None, regrade: bool = False
) -> None:
    note = inputs.optional_text(note, "note")
    if not note and (regrade or outcome is Outcome.VOID):
        raise NervousError("Voiding or regrading changes a score, so it needs a note that says why.")
    with ledger.writing(home, LEDGER) as writer:
        prediction = inputs.find(fold(writer.entries()), prediction_id, "prediction")
        if prediction.outcome and not regrade:
            raise NervousError(
                f"Prediction {prediction_id} is already graded {prediction.outcome}. "
                "If that was a mistake, use `nervous prediction grade` with --regrade and --note."
            )
        writer.append("grade", author, {"of": prediction_id, "outcome": outcome.value, "note": note})
