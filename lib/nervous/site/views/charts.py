"""The geometry of charts over time. Positions are percentages, so that a chart fits any width."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from nervous.common.times import format_duration
from nervous.reflex.core.policy import Policy, State
from nervous.reflex.core.replay import Recorded
from nervous.reflex.core.signs import Sign
from nervous.site.views import bands, clock
from nervous.site.views.bands import Band
from nervous.site.views.figures import byte_rate, exact, exact_duration

Points = Iterable[tuple[float, float | None]]
UNMEASURED = (State.UNKNOWN, State.DEAD)  # their stored silence is a zero that no sensor gave
_MOST_STEPS = 200
_LABEL_GAP = 14  # marks nearer than this share a label
_TICK_MARGIN = 4  # a label nearer to an edge than this would be cut off


class Lane(NamedTuple):
    """One reading against its threshold."""

    title: str
    line: str
    area: str
    peak: str
    threshold_y: float | None
    threshold: str
    main: bool


class Mark(NamedTuple):
    x: float
    label: str


class Chart(NamedTuple):
    start: float
    end: float
    band: Band | None
    lanes: list[Lane]
    ticks: list[Mark]
    marks: list[Mark]


class Span(NamedTuple):
    start: float
    end: float
    steps: int

    def x(self, at: float) -> float:
        return round(100 * (at - self.start) / (self.end - self.start), 2)

    def ticks(self) -> list[Mark]:
        found = (Mark(self.x(at), label) for at, label in clock.ticks(self.start, self.end))
        return [tick for tick in found if _TICK_MARGIN <= tick.x <= 100 - _TICK_MARGIN]

    def lane(
        self,
        title: str,
        points: Points,
        show: Callable[[float], str],
        threshold: float | None = None,
        threshold_label: str = "",
        *,
        main: bool = False,
    ) -> Lane:
        """Each step of the line is the highest value in its time. Time that was not measured is a gap, not a zero."""
        highest: list[float | None] = [None] * self.steps
        per_s, last = self.steps / (self.end - self.start), self.steps - 1
        for at, value in points:
            if value is not None:
                step = max(0, min(int((at - self.start) * per_s), last))
                if (known := highest[step]) is None or value > known:
                    highest[step] = value
        peak = max((value for value in highest if value is not None), default=None)
        top = max(peak or 0, threshold or 0) or 1
        if main and threshold:
            top = min(top, 2 * threshold)  # so that one long hang does not flatten the rest

        def y(value: float) -> int:
            # Rates span decades: on a square-root scale, chatter and its threshold stay visible beside real work.
            share = min(value / top, 1)
            return round(98 - 88 * (share if main or threshold is None else math.sqrt(max(share, 0))))

        line, area = self._outline([None if value is None else y(value) for value in highest])
        shown = "not measured" if peak is None else f"peak {show(peak)}"
        return Lane(title, line, area, shown, y(threshold) if threshold else None, threshold_label, main)

    def deadline_lane(self, title: str, points: Points, deadline_s: float, key: str) -> Lane:
        return self.lane(title, points, format_duration, deadline_s, f"{key} {exact_duration(deadline_s)}", main=True)

    def _outline(self, heights: Sequence[int | None]) -> tuple[str, str]:
        line, area, position = "", "", 0
        for measured, stretch in groupby(heights, key=lambda height: height is not None):
            first, moves = position, []
            for height, run in groupby(stretch):
                position += len(list(run))
                moves.append(f"{height}H{100 * position / self.steps:.4g}")
            if measured:
                outline = f"M{100 * first / self.steps:.4g} {'V'.join(moves)}"
                line += outline
                area += f"{outline}V100H{100 * first / self.steps:.4g}"
        return line, area


def of_readings(
    records: Sequence[Recorded],
    policy: Policy,
    moments: Sequence[tuple[float, str]] = (),
    latencies: Points | None = None,
) -> Chart | None:
    """The states, and each reading that the verdict rests on."""
    if not records:
        return None
    times = [record.at for record in records]
    period_s = max(record.period_s for record in records)
    start, end = min(times), max(*times, *(at for at, _ in moments), 0) + period_s
    # A step of more than a period always holds a reading, so a gap in the chart is a gap in the record.
    span = Span(start, end, max(1, min(_MOST_STEPS, int((end - start) / (1.2 * period_s)))))
    lanes = list(_verdict_lanes(span, records, policy, latencies))
    if any(record.reading.pending for record in records):  # signs of life are read only while work is pending
        lanes += _sign_lanes(span, records, policy)
    cells = min(span.steps, bands.CELLS_A_DAY)
    band = bands.band(((record.at, record.state) for record in records), start, (end - start) / cells, cells)
    return Chart(start, end, band, lanes, span.ticks(), _marks(span, moments))


def _verdict_lanes(span: Span, records: Sequence[Recorded], policy: Policy, latencies: Points | None) -> Iterator[Lane]:
    limits, measured = policy.thresholds, [record for record in records if record.state not in UNMEASURED]
    if latencies is not None:
        times = {record.at for record in measured}
        points = (point for point in latencies if point[0] in times)
        yield span.deadline_lane("Reply latency", points, limits.overdue_after_s, "overdue_after")
    silences = ((record.at, record.silence_s) for record in measured)
    yield span.deadline_lane("Silence", silences, limits.freeze_after_s, "freeze_after")
    if policy.watches_calls:
        calls = ((record.at, len(record.reading.calls) + len(record.reading.relayed)) for record in measured)
        yield span.lane("Model calls", calls, exact)
    if any(record.reading.pending for record in records) or not policy.watches_calls:
        yield span.lane("Pending", ((record.at, record.reading.pending) for record in records), exact)


def _sign_lanes(span: Span, records: Sequence[Recorded], policy: Policy) -> Iterator[Lane]:
    def rates(field: str, scale: float) -> Points:
        amounts = ((record, getattr(record.reading, field)) for record in records)
        return (
            (record.at, amount * scale / record.elapsed_s)
            for record, amount in amounts
            if amount is not None and record.elapsed_s > 0
        )

    limits = policy.thresholds
    cpu_rate, tcp_rate = f"cpu_rate {exact(limits.cpu_percent)}%", f"tcp_rate {exact(limits.tcp_bytes_per_s)} B/s"
    for sign, title, points, show, threshold, name in (
        (Sign.CPU, "CPU", rates("cpu_ms", 0.1), _percent, limits.cpu_percent, cpu_rate),
        (Sign.TCP, "Bytes received", rates("tcp_bytes", 1), byte_rate, limits.tcp_bytes_per_s, tcp_rate),
        (Sign.HELPERS, "Helpers' CPU", rates("helper_cpu_ms", 0.1), _percent, limits.cpu_percent, cpu_rate),
    ):
        if sign in policy.signs:
            yield span.lane(title, points, show, threshold, name)


def _marks(span: Span, moments: Sequence[tuple[float, str]]) -> list[Mark]:
    """A line for each moment. After the first, moments that are close together share one label."""
    marks: list[Mark] = []
    labelled = 0
    for at, label in moments:
        x = span.x(max(at, span.start))
        if len(marks) > 1 and x - marks[labelled].x < _LABEL_GAP:
            labels = dict.fromkeys([*marks[labelled].label.split(", "), label])
            marks[labelled] = marks[labelled]._replace(label=", ".join(labels))
            label = ""
        else:
            labelled = len(marks)
        marks.append(Mark(x, label))
    return marks


def _percent(value: float) -> str:
    return f"{round(value, 1):g}%"
