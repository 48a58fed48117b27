"""Descriptors and threads held back, so that at a limit we can still read the daemons and page, once, about it."""

import math
import os
import time
from contextlib import suppress

from nervous.common.threads import SPARE
from nervous.reflex.paging.page import Page

HELD_DESCRIPTORS = 24
NEEDED_DESCRIPTORS = 8  # to run one command, with its pipes
# Enough for a delivery thread and a shell pager with a pipeline, beside a probe.
HELD_THREADS = 8
RETRY_S = 60


class DescriptorReserve:
    def __init__(self) -> None:
        self._held: list[int] = []
        self._told = False

    def check(self) -> list[Page]:
        """Take the reserve if there is room; give it up, with one page, if there is none."""
        wanted = NEEDED_DESCRIPTORS if self._held else 2 * HELD_DESCRIPTORS + NEEDED_DESCRIPTORS
        free = _open_some(wanted)
        enough, short = len(free) == wanted, len(free) < NEEDED_DESCRIPTORS
        if enough and not self._held:
            self._held, free, self._told = free[:HELD_DESCRIPTORS], free[HELD_DESCRIPTORS:], False
        elif short:
            self._held, free = [], free + self._held
        for descriptor in free:
            os.close(descriptor)
        if not short or self._told:
            return []
        self._told = True
        text = (
            "It is running on those that it held back. Raise its limit (`ulimit -n`, LimitNOFILE), or the host's"
            " (fs.file-max). A daemon that cannot be read meanwhile is UNKNOWN, and is not killed."
        )
        return [Page("descriptors", "The supervisor has run out of file descriptors", text, "nervous doctor")]


def _open_some(count: int) -> list[int]:
    opened: list[int] = []
    with suppress(OSError):
        opened.append(os.open("/", os.O_PATH))
        while len(opened) < count:
            opened.append(os.dup(opened[0]))
    return opened


class ProcessReserve:
    def __init__(self) -> None:
        self._holding = self._told = False
        self._retry_at_s = -math.inf

    def check(self) -> list[Page]:
        if not self._holding and time.monotonic() >= self._retry_at_s:
            self._holding, self._retry_at_s = SPARE.hold(HELD_THREADS), time.monotonic() + RETRY_S
        if not SPARE.limit_reached:
            self._told = False
            return []
        if self._holding:
            self._holding, self._retry_at_s = False, time.monotonic() + RETRY_S
        if self._told:
            return []
        self._told = True
        text = (
            "It has no room to start threads and processes. Raise the limit (`ulimit -u`, TasksMax, pids.max),"
            " or end whatever has used it up. Meanwhile restarts may fail, and a daemon whose probe cannot be run is"
            " UNKNOWN and is not killed."
        )
        return [Page("processes", "The supervisor has reached the limit on processes", text, "nervous doctor")]
