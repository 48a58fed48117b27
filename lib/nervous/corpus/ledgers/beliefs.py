"""Beliefs: a statement and its probability, revised by evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.corpus.ledgers import inputs, ledger
from nervous.corpus.ledgers.chain import Entry

LEDGER = "beliefs"


@dataclass(frozen=True)
class Revision:
    time: str
    author: str
    probability: float
    evidence: str
    unsealed: bool


@dataclass(frozen=True)
class Belief:
    id: int
    time: str
    author: str
    text: str
    probability: float  # The latest.
    sealed_probability: float | None  # What the operator signed, where an unsealed revision has come since.
    unsealed: bool
    history: tuple[Revision, ...]  # Oldest first, beginning with the belief as first stated.


def fold(entries: Sequence[Entry]) -> tuple[Belief, ...]:
    stated: dict[int | None, tuple[Entry, list[Revision]]] = {}
    for entry in entries:
        if entry.text("kind") == "belief":
            stated[entry.id] = (entry, [_revision(entry)])
        elif entry.text("kind") == "revision" and entry.reference("of") in stated:
            stated[entry.reference("of")][1].append(_revision(entry))
    return tuple(_belief(entry, history) for entry, history in stated.values())


def _revision(entry: Entry) -> Revision:
    return Revision(
        entry.text("time"), entry.text("author"), entry.probability(), entry.text("evidence"), entry.unsealed
    )


def _belief(entry: Entry, history: list[Revision]) -> Belief:
    sealed = [revision for revision in history if not revision.unsealed]
    return Belief(
        entry.id,
        entry.text("time"),
        entry.text("author"),
        entry.text("text"),
        history[-1].probability,
        sealed[-1].probability if sealed and history[-1].unsealed else None,
        entry.unsealed,
        tuple(history),
    )


def add(home: Home, text: str, probability: str | float, *, author: str, evidence: str | None = None) -> int:
    statement = inputs.prose(text, "belief")
    fields = {
        "text": statement,
        "probability": inputs.probability(probability),
        "evidence": inputs.optional_text(evidence, "evidence"),
    }
    with ledger.writing(home, LEDGER) as writer:
        for held in fold(writer.entries()):
            if inputs.same(held.text) == inputs.same(statement):
                raise NervousError(f"That is belief {held.id}, held at {held.probability:g}. Revise it instead.")
        return writer.append("belief", author, fields)


def revise(
    home: Home,
    belief_id: int,
    *,
    evidence: str,
    author: str,
    probability: str | float | None = None,
    likelihood_ratio: float | None = None,
) -> float:
    """The new probability: the one given, or the old one updated by Bayes' rule."""
    evidence = inputs.prose(evidence, "evidence")
    if (probability is None) == (likelihood_ratio is None):
        raise NervousError("Give either the new probability or the evidence's likelihood ratio.")
    with ledger.writing(home, LEDGER) as writer:
        prior = inputs.find(fold(writer.entries()), belief_id, "belief").probability
        revised = inputs.probability(probability) if probability is not None else _posterior(prior, likelihood_ratio)
        fields = {"of": belief_id, "probability": revised, "likelihood_ratio": likelihood_ratio, "evidence": evidence}
        writer.append("revision", author, fields)
    return revised


def _posterior(prior: float, likelihood_ratio: float | None) -> float:
    if likelihood_ratio is None or not 0 < likelihood_ratio < math.inf:
        raise NervousError("A likelihood ratio is above 0: 3 for evidence three times as likely if the belief is true.")
    if prior in (0, 1):
        raise NervousError(f"No likelihood ratio moves a probability of {prior:g}. Give the new probability instead.")
    return round(prior * likelihood_ratio / (prior * likelihood_ratio + (1 - prior)), 12)
