"""Sorting the processes that fit a `match` into the daemon, those that may be, and those that are not."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.process import copies, invocation, profile, programs
from nervous.reflex.sensors.process.remains import Origin, Remains


class Candidates(NamedTuple):
    accepted: list[int]
    doubtful: list[int]  # another program, which may have replaced the daemon or may be a stranger
    leftovers: set[Instance]


class _Fit(Enum):
    ACCEPTED = auto()
    UNPROVEN = auto()  # it has the pattern only in its arguments, and the daemon has never been seen
    DOUBTFUL = auto()
    LEFTOVER = auto()
    NOT_IT = auto()


def sort(remains: Remains, pattern: re.Pattern[str], pids: Sequence[int], known: Instance | None) -> Candidates:
    """`known` is the daemon's process, if that still runs."""
    table = remains.table
    by_fit: dict[_Fit, list[int]] = {fit: [] for fit in _Fit}
    for pid in filter(table.processes.__contains__, pids):
        by_fit[_fit_of(remains, pattern, pid, known)].append(pid)
    accepted = by_fit[_Fit.ACCEPTED]
    parents = {elder for pid in accepted for elder in table.lineage(pid)}
    starts_it = any(each.script and pattern.search(each.script) for each in copies.start_invocations(remains.daemon))
    nothing_better = not accepted and not starts_it
    accepted += [
        pid for pid in by_fit[_Fit.UNPROVEN] if nothing_better or pid in parents or remains.of(pid) is Origin.LAUNCH
    ]
    family = {*accepted, *parents}
    strangers = [
        pid for pid in by_fit[_Fit.DOUBTFUL] if pid not in family and set(accepted).isdisjoint(table.lineage(pid))
    ]
    leftovers = {Instance(pid, table.processes[pid].start_ticks) for pid in by_fit[_Fit.LEFTOVER]}
    return Candidates(accepted, strangers, leftovers)


def _fit_of(remains: Remains, pattern: re.Pattern[str], pid: int, known: Instance | None) -> _Fit:
    is_job, words, running = remains.daemon.job, programs.arguments(pid), invocation.of_process(pid)
    origin = Origin.ELSEWHERE if is_job else remains.of(pid)  # what a job's run leaves behind is judged as a run
    if known and known.pid in (pid, *remains.table.lineage(pid)):
        return _Fit.ACCEPTED
    if origin is Origin.LEFTOVER:
        return _Fit.LEFTOVER
    if is_job and running.is_inline_shell and profile.loop_bodies(pid):
        return _Fit.NOT_IT  # it is the job's scheduler
    if any(map(running.is_same_program, copies.known_invocations(remains))):
        return _Fit.ACCEPTED
    if programs.is_viewer(words, pattern) or not words[0]:
        return _Fit.NOT_IT
    runs_it = programs.runs_what_fits(words, pattern)
    if not (remains.profile and remains.profile.invocations) or origin is not Origin.ELSEWHERE:
        return _Fit.ACCEPTED if runs_it else _Fit.UNPROVEN
    is_bystander = any((known, is_job, running.is_inline_shell, _was_there_before(remains, pid)))
    return _Fit.DOUBTFUL if runs_it or not is_bystander else _Fit.NOT_IT


def _was_there_before(remains: Remains, pid: int) -> bool:
    return remains.table.processes[pid].start_ticks < remains.seen_ticks
