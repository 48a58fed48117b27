"""How a snapshot, cut or restart that an earlier step asked for has ended."""

from enum import StrEnum
from typing import NamedTuple

from nervous.reflex.core.reading import Instance


class Outcome(StrEnum):
    SNAPSHOT_STORED = "snapshot_stored"
    SNAPSHOT_FAILED = "snapshot_failed"
    CUT_RAN = "cut_ran"
    CUT_RETRIED = "cut_retried"  # and the daemon sent a request, a retry or not, straight afterwards
    CUT_HANDED_BACK = "cut_handed_back"  # and we sent its task again
    CUT_FAILED = "cut_failed"
    RESTART_RAN = "restart_ran"
    RESTART_FAILED = "restart_failed"
    RESTART_NEVER_RAN = "restart_never_ran"  # for a fault of ours, with nothing signalled or launched
    RESTART_ABANDONED = "restart_abandoned"
    SPARED = "spared"  # the last look before a cut or a kill found a reason not to, and nothing was touched


SNAPSHOT_OUTCOMES = frozenset({Outcome.SNAPSHOT_STORED, Outcome.SNAPSHOT_FAILED})
CUT_OUTCOMES = frozenset({Outcome.CUT_RAN, Outcome.CUT_RETRIED, Outcome.CUT_HANDED_BACK})


class Report(NamedTuple):
    outcome: Outcome
    instance: Instance | None = None  # of a snapshot: the process captured
    detail: str = ""  # what went wrong; with a stored snapshot, why this tree must not be signalled
    work_lost: str = ""  # of a cut or restart that ran: the work that will not be done again, in a phrase
    work_kept: bool = False  # of a restart that ran: its turn was resumed, or its tasks will be delivered again
    spared: tuple[int, ...] = ()  # of a cut that ran: the calls that the last look left alone
