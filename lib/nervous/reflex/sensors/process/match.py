"""The process whose command line matches a pattern.

A pattern also fits an editor that has the script open, and the workers that a crash leaves behind. So it only gives the
candidates. The daemon is the one that runs the daemon's program, and that is not left over from its last process.
"""

import os
import re
from collections.abc import Iterable
from typing import Any

from nervous.common.home import Home
from nervous.common.host import read_stat, read_words
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.keeper import records
from nervous.reflex.sensors.process import launches, programs
from nervous.reflex.sensors.process.locator import Located, Locator, gone, unsure
from nervous.reflex.sensors.process.stillness import Runs
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import descend

_INLINE_SHELL = re.compile(r"(?:\S*/)?-?(?:ba|da|z|k)?sh (?:-\S+ )*-\w*c ")


class MatchLocator(Locator):
    def __init__(self, home: Home, daemon: Daemon, saved: Any = None) -> None:
        super().__init__(home, daemon, saved)
        self.pattern = re.compile(daemon.target)
        self._runs = Runs(daemon.policy.thresholds, saved and not self.rebooted and saved.get("runs"))
        # Kept past the next start: workers that no one has ended are not a second daemon.
        self._leftovers = (
            {Instance(*each) for each in saved.get("leftovers", ())} if saved and not self.rebooted else set()
        )
        self._cycle = -1
        self._up: Located | None = None

    def save(self) -> dict[str, Any]:
        return super().save() | {"runs": self._runs.save(), "leftovers": list(self._leftovers)}

    def find(self, table: ProcessTable) -> Located:
        in_step, self._cycle = self._cycle == table.cycle - 1, table.cycle
        known = self.known if self.known and table.is_running(self.known) else None
        if self._up and known and in_step and not self._has_rival(table, known):
            return self._up
        if known is None:  # how it ended tells a successor from a leftover
            self._endings.settled(hurried=self.hurried)
        table.reread_commands()
        self._up = None
        pids, doubts = self._search(table, known)
        roots = [Instance(stat.pid, stat.start_ticks) for pid in _roots(pids, table) if (stat := read_stat(pid))]
        if not roots:
            return self._missing(table, doubts)
        if known and known.pid in table.lineage(roots[0].pid):
            launch = records.last_launch(self.home, self.daemon.name)
            if launch and launch.instance == known:
                roots[0] = known  # our own `start`: to change now would read as the new process dying
        if len(roots) + len(doubts) > 1 and not self.daemon.job:
            listed = ", ".join(map(str, sorted([*(root.pid for root in roots), *doubts])[:10]))
            return unsure(
                f"`match` fits {len(roots) + len(doubts)} processes (pids {listed}): make the pattern fit one"
            )
        located = Located(Presence.UP, self._runs.choose(table, roots, known) if self.daemon.job else roots[0])
        self._up = located if len(roots) == 1 else None
        return located

    def _has_rival(self, table: ProcessTable, known: Instance) -> bool:
        rivals = _fitting(self.pattern, table, table.young) if table.young else []
        # A shell that fitted before it had run the daemon gives way as soon as the daemon is there.
        if rivals and _INLINE_SHELL.match(table.command(known.pid)):
            return True
        return any(known.pid not in (pid, *table.lineage(pid)) for pid in rivals)

    def _search(self, table: ProcessTable, known: Instance | None) -> tuple[list[int], list[int]]:
        """The processes that are the daemon's, and those that may be."""
        self._leftovers = set(filter(table.is_running, self._leftovers))
        left, doubts = descend(table, self._leftovers), list[int]()
        pids = [pid for pid in _fitting(self.pattern, table, table.processes) if pid not in left]
        if any(known is None or known.pid not in (pid, *table.lineage(pid)) for pid in pids):
            from nervous.reflex.sensors.process import candidates

            found = candidates.sort(self.remains(table), self.pattern, pids, known)
            # A shell's child has the shell's command line until it execs, which it may have done while we looked.
            pids, doubts = (
                [pid for pid in each if self.pattern.search(" ".join(read_words(pid, "cmdline")))]
                for each in (found.accepted, found.doubtful)
            )
            self._leftovers |= found.leftovers
        if known and known.pid not in pids:
            pids.append(known.pid)  # it has changed its title, and is the same daemon still
        return pids, doubts

    def _missing(self, table: ProcessTable, doubts: list[int]) -> Located:
        from nervous.reflex.sensors.process import profile

        if doubts:
            name = programs.name_of(programs.arguments(doubts[0]))
            return unsure(
                f"`match` fits pid {doubts[0]} ({name}), which is not the program that the daemon was."
                f" If it is the daemon now, run `nervous start --adopt {self.daemon.name}`"
            )
        if table.is_partial:
            last = profile.load(self.home, self.daemon)
            if last is None or last.uid != os.getuid():
                return unsure(
                    "no process that this user can see fits its `match`, but /proc hides other users' (hidepid)."
                    " Run nervous as the daemon's user and start the daemon once by hand, or use `pidfile`"
                )
        return gone("no process fits its `match`")


def matching(pattern: re.Pattern[str], table: ProcessTable, pids: Iterable[int]) -> list[int]:
    """The running processes that fit, leaving out nervous, multiplexers, and those that only look at a file."""
    return [pid for pid in _fitting(pattern, table, pids) if not programs.is_viewer(programs.arguments(pid), pattern)]


def _fitting(pattern: re.Pattern[str], table: ProcessTable, pids: Iterable[int]) -> list[int]:
    return [pid for pid in pids if pattern.search(table.command(pid)) and launches.may_be_daemon(table, pid)]


def _roots(pids: list[int], table: ProcessTable) -> list[int]:
    """One pid for each family that fits: workers share their parent's command line."""
    above_us = set(table.lineage(os.getpid()))
    wrappers = {pid for pid in pids if _INLINE_SHELL.match(table.command(pid))}
    pids = [pid for pid in pids if pid not in above_us] or [pid for pid in pids if pid not in wrappers]
    # `sh -c 'python bot.py'` fits too, but is not the daemon, and may have started other things.
    elders = {elder for pid in pids for elder in table.lineage(pid)}
    family = {pid for pid in pids if not (pid in wrappers and pid in elders)}
    return [pid for pid in family if family.isdisjoint(table.lineage(pid))]
