"""Hangs that the signs of life do not cover: in a launch that has not shown itself, and in a job's other runs."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from nervous.common.host import TICKS_PER_S, read_stat
from nervous.reflex.core.policy import Thresholds
from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import descend


class Stillness(NamedTuple):
    """How long some processes have gone without using CPU."""

    looked_ticks: int  # all three times are clock ticks since boot
    cpu_ticks: int
    busy_ticks: int  # when they last used CPU

    @classmethod
    def since(cls, start_ticks: int) -> "Stillness":
        return cls(start_ticks, 0, start_ticks)

    @property
    def still_s(self) -> float:
        return (self.looked_ticks - self.busy_ticks) / TICKS_PER_S

    def after_look(self, pids: Iterable[int], now_ticks: int, cpu_percent: float) -> "Stillness":
        span_ticks = now_ticks - self.looked_ticks
        if span_ticks < TICKS_PER_S:  # over less, one tick of CPU would look like work
            return self
        cpu_ticks = sum(stat.own_ticks + stat.reaped_ticks for pid in pids if (stat := read_stat(pid)))
        busy = 100 * (cpu_ticks - self.cpu_ticks) >= cpu_percent * span_ticks
        return Stillness(now_ticks, cpu_ticks, now_ticks if busy else self.busy_ticks)


class Runs:
    """The runs of a job, when they overlap. One is shown at a time, so that each is judged, and ended, by itself."""

    def __init__(self, limits: Thresholds, saved: Any) -> None:
        self.limits = limits
        self.stillness = {Instance(*run): Stillness(*still) for run, still in saved or ()}

    def save(self) -> list[tuple[Instance, Stillness]]:
        return list(self.stillness.items())

    def choose(self, table: ProcessTable, runs: Collection[Instance], shown: Instance | None) -> Instance:
        """The run that was shown last, or else the oldest. A busy run gives way to one that may be hung."""
        self.stillness = {run: self.stillness.get(run) or Stillness.since(run.start_ticks) for run in runs}
        current = shown if shown is not None and shown in runs else min(runs, key=lambda run: run.start_ticks)
        if len(runs) == 1:
            return current
        for run, last in self.stillness.items():
            self.stillness[run] = last.after_look(descend(table, [run]), table.now_ticks, self.limits.cpu_percent)
        stillest = max(runs, key=lambda run: self.stillness[run].still_s)
        gives_way = (
            not self.stillness[current].still_s and self.stillness[stillest].still_s >= self.limits.freeze_after_s
        )
        return stillest if gives_way else current
