"""Keep the home from growing: rotate the daemons' logs, and forget old readings off the cycle's path."""

import threading
import time
from contextlib import suppress

from nervous.common import threads
from nervous.common.home import Home
from nervous.reflex.actions import logs
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.store import recording
from nervous.reflex.store.database import STORE_ERRORS, Store

ROTATE_LOGS_EVERY_S = 10
_BLOCKS_A_TRANSACTION = 100
_PAUSE_S = 0.02  # between transactions, so that a cycle that wants the lock gets it


class Housekeeper:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._thread: threading.Thread | None = None
        self._rotated_at_s: float | None = None

    def after_cycle(self, fleet: Fleet, *, segment_began: bool) -> None:
        if self._rotated_at_s is None or time.monotonic() - self._rotated_at_s >= ROTATE_LOGS_EVERY_S:
            self._rotated_at_s = time.monotonic()
            logs.rotate(self.home, fleet.daemons)
        if segment_began and not threads.is_running(self._thread):
            self._thread = threads.start(lambda: self._prune(fleet))

    def finish(self, patience_s: float) -> None:
        """What is not done by then is done after the next segment."""
        if self._thread is not None:
            self._thread.join(patience_s)

    def _prune(self, fleet: Fleet) -> None:
        from nervous.reflex.store import calls

        keep_s = max(fleet.keep_readings_s, 2 * fleet.soak_s)
        deadline_s = max((each.thresholds.longest_deadline_s for each in fleet.rules.policies.values()), default=0)
        with suppress(*STORE_ERRORS), Store.open(self.home) as store:  # the cycle itself reports a store that fails
            before = recording.settled_time(store) - keep_s
            expired = recording.expired_blocks(store, before, deadline_s)
            for at in range(0, len(expired), _BLOCKS_A_TRANSACTION):
                recording.delete_blocks(store, expired[at : at + _BLOCKS_A_TRANSACTION])
                time.sleep(_PAUSE_S)
            recording.delete_empty_segments(store, before)
            while calls.prune(store, before):
                time.sleep(_PAUSE_S)
