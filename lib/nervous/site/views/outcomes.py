"""Relayed calls as charts: outcomes and cost over time, and one call's attempts. Positions are percentages."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nervous.common.times import format_duration
from nervous.operate.report import tally, words
from nervous.reflex.store.calls import Attempt, Call, Ending, Outcome, Totals
from nervous.site.views import clock
from nervous.site.views.charts import Mark, Span

_TONES = {Outcome.ANSWERED: "good", Outcome.RECOVERED: "info", Outcome.FAILED: "warn", Outcome.LOST: "bad"}
_ENDINGS = {
    Ending.WON: ("good", "answered"),
    Ending.STALLED: ("bad", "still stalled"),
    Ending.RESET: ("bad", "broke off"),
    Ending.ERROR: ("warn", "ended in an error"),
    Ending.DROPPED: ("plain", "still going"),
}
_LOWEST_BAR = 6  # so that one call among thousands still shows


class Bar(NamedTuple):
    x: float
    width: float
    height: float | None  # None if it is not known
    label: str


class Series(NamedTuple):
    title: str
    tone: str
    peak: str
    bars: list[Bar]


class Bars(NamedTuple):
    series: list[Series]
    ticks: list[Mark]


class Stretch(NamedTuple):
    """One attempt, with the part of it in which tokens came."""

    tone: str
    words: str
    start: float
    end: float
    tokens: tuple[float, float] | None


def by_period(hours: Mapping[int, Totals], bounds: Sequence[float]) -> list[Totals | None]:
    """The totals between each two bounds. None where no call was recorded."""
    periods: list[list[Totals]] = [[] for _ in bounds[1:]]
    for hour, totals in hours.items():
        if bounds[0] <= hour < bounds[-1]:
            periods[bisect_right(bounds, hour) - 1].append(totals)
    return list(map(tally.added_up, periods))


def chart(hours: Mapping[int, Totals], bounds: Sequence[float], time_format: str) -> Bars | None:
    """Each outcome has its own scale, since the few that matter would be lost beside the answered."""
    span = Span(bounds[0], bounds[-1], len(bounds) - 1)
    periods = [each for each in zip(bounds, bounds[1:], by_period(hours, bounds), strict=False) if each[2]]

    def series(
        title: str, tone: str, measure: Callable[[Totals], float | None], show: Callable[[float], str]
    ) -> Series:
        values = [(start, end, measure(totals)) for start, end, totals in periods if totals]
        peak = max((value for *_, value in values if value is not None), default=None)
        bars = [
            Bar(
                span.x(start),
                round(0.8 * (span.x(end) - span.x(start)), 2),
                value and peak and round(max(_LOWEST_BAR, 100 * value / peak), 1),
                f"{clock.local(start, time_format)}: {'not known' if value is None else show(value)}",
            )
            for start, end, value in values
            if value != 0
        ]
        return Series(title, tone, "not known" if peak is None else f"peak {show(peak)}" if peak else "none", bars)

    def of_outcome(outcome: Outcome) -> Series:
        return series(outcome.capitalize(), _TONES[outcome], lambda totals: totals.outcomes[outcome], "{:,}".format)

    cost = series("Cost", "plain", tally.cost_of, words.dollars)
    return Bars([*map(of_outcome, _TONES), cost], span.ticks()) if periods else None


def attempts(call: Call) -> list[Stretch]:
    length_s = max(call.duration_s, *(each.ended_s for each in call.attempts), 0.001)

    def x(at_s: float) -> float:
        return round(100 * at_s / length_s, 2)

    return [
        Stretch(
            _ENDINGS[each.ending][0],
            _story(each),
            x(each.sent_s),
            x(each.ended_s),
            None if each.first_token_s is None else (x(each.first_token_s), x(each.last_token_s or each.first_token_s)),
        )
        for each in call.attempts
    ]


def _story(attempt: Attempt) -> str:
    first, last = attempt.first_token_s, attempt.last_token_s
    tokens = (
        "no token" if first is None else f"tokens from {format_duration(first)} to {format_duration(last or first)}"
    )
    ending = _ENDINGS[attempt.ending][1]
    return f"sent at {format_duration(attempt.sent_s)}; {tokens}; {ending} at {format_duration(attempt.ended_s)}"
