"""How good the forecasts were."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from nervous.corpus.ledgers.predictions import Outcome, Prediction

BINS = 10


@dataclass(frozen=True)
class Bin:
    """Forecasts from `low` up to, and not including, `high`. The last bin includes 1."""

    low: float
    high: float
    count: int
    mean_probability: float
    observed_frequency: float


@dataclass(frozen=True)
class Score:
    author: str | None  # None for everyone together.
    graded: int
    open: int
    void: int
    brier: float | None  # The mean of (probability - outcome) squared. None until something is graded.
    calibration: tuple[Bin, ...]


def score(predictions: Sequence[Prediction], author: str | None = None) -> Score:
    outcomes = [prediction.outcome for prediction in predictions]
    pairs = [
        (prediction.probability, float(prediction.outcome is Outcome.TRUE))
        for prediction in predictions
        if prediction.outcome in (Outcome.TRUE, Outcome.FALSE)
    ]
    binned = defaultdict(list)
    for probability, happened in pairs:
        binned[min(int(round(probability * BINS, 9)), BINS - 1)].append((probability, happened))
    bins = tuple(
        Bin(
            index / BINS,
            (index + 1) / BINS,
            len(members),
            round(fmean(probability for probability, _ in members), 12),
            round(fmean(happened for _, happened in members), 12),
        )
        for index, members in sorted(binned.items())
    )
    brier = round(fmean((probability - happened) ** 2 for probability, happened in pairs), 12) if pairs else None
    return Score(author, len(pairs), outcomes.count(None), outcomes.count(Outcome.VOID), brier, bins)


def by_author(predictions: Sequence[Prediction]) -> tuple[Score, ...]:
    grouped = defaultdict(list)
    for prediction in predictions:
        grouped[prediction.author].append(prediction)
    return tuple(score(own, author) for author, own in sorted(grouped.items()))
