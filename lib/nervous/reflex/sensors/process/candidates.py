"""Sorting the processes that fit a `match` into the daemon, those that may be, and those that are not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.process import copies, invocation, profile, programs
from nervous.reflex.sensors.process.remains import Origin, Remains


class Candidates(NamedTuple):
    accepted: list[int]
    doubtful: list[int]  # another program, which may have replaced the daemon or may be a stranger
    leftovers: set[Instance]


def sort(remains: Remains, pattern: re.Pattern[str], pids: Sequence[int], known: Instance | None) -> Candidates:
    """`known` is the daemon's process, if that still runs."""
    table, daemon = remains.table, remains.daemon
    usual, found, unproven = copies.known_invocations(remains), Candidates([], [], set()), list[int]()
    seen_before = remains.profile is not None and bool(remains.profile.invocations)
    for pid in filter(table.processes.__contains__, pids):
        words, running = programs.arguments(pid), invocation.of_process(pid)
        # What a job's run leaves behind is judged as a run.
        origin = Origin.ELSEWHERE if daemon.job else remains.of(pid)
        runs_it = programs.runs_what_fits(words, pattern)
        if known and known.pid in (pid, *table.lineage(pid)):
            found.accepted.append(pid)
        elif origin is Origin.LEFTOVER:
            found.leftovers.add(Instance(pid, table.processes[pid].start_ticks))
        elif daemon.job and running.is_inline_shell and profile.loop_bodies(pid):
            continue  # it is the job's scheduler
        elif any(running.is_same_program(each) for each in usual):
            found.accepted.append(pid)
        elif programs.is_viewer(words, pattern) or not words[0]:
            continue
        elif not seen_before or origin is not Origin.ELSEWHERE:
            (found.accepted if runs_it else unproven).append(pid)
        elif runs_it or not (known or daemon.job or running.is_inline_shell or _was_there_before(remains, pid)):
            found.doubtful.append(pid)

    # At first sight, a process that has the pattern only in its arguments is taken if there is nothing better.
    parents = {elder for pid in found.accepted for elder in table.lineage(pid)}
    starts_it = any(each.script and pattern.search(each.script) for each in copies.start_invocations(daemon))
    nothing_better = not found.accepted and not starts_it
    found.accepted.extend(
        pid for pid in unproven if nothing_better or pid in parents or remains.of(pid) is Origin.LAUNCH
    )
    family = {*found.accepted, *parents}
    strangers = [
        pid for pid in found.doubtful if pid not in family and set(found.accepted).isdisjoint(table.lineage(pid))
    ]
    return found._replace(doubtful=strangers)


def _was_there_before(remains: Remains, pid: int) -> bool:
    return remains.table.processes[pid].start_ticks < remains.seen_ticks
