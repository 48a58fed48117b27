"""How others know that our own cycles are running: the heartbeat file, and `heartbeat_url`."""

import os
import sys
import threading
import time
from contextlib import suppress

from nervous import errands
from nervous.home import Home
from nervous.store.checkpoint import Pulse
from nervous.store.status import stale_after_s

PING_EVERY_S = 30
PING_TIMEOUT_S = 15
_PING = "import sys, urllib.request; urllib.request.urlopen(sys.stdin.read(), timeout=10).close()"


class Heartbeat:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._ping: threading.Thread | None = None
        self._pinged_at_s: float | None = None

    def beat(self, pulse: Pulse) -> None:
        """Write the time, the seconds after which it is stale, the uptime and the boot, for `nervous-deadman`."""
        uptime_s = time.clock_gettime(time.CLOCK_BOOTTIME)
        line = f"{pulse.at:.0f} {stale_after_s(pulse):.0f} {uptime_s:.0f} {pulse.boot}".ljust(79) + "\n"
        # In place and at one length, so that it works on a full disk.
        with suppress(OSError):
            descriptor = os.open(self.home.heartbeat, os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(descriptor, line.encode())
            finally:
                os.close(descriptor)

    def ping(self, url: str, period_s: float) -> None:
        every_s = min(PING_EVERY_S, 6 * period_s)
        due = self._pinged_at_s is None or time.monotonic() - self._pinged_at_s >= every_s
        if due and not (self._ping and self._ping.is_alive()):
            self._pinged_at_s = time.monotonic()
            # In a process of its own, so that a TLS library does not stay in the supervisor's memory.
            self._ping = threading.Thread(
                target=lambda: errands.run([sys.executable, "-I", "-c", _PING], PING_TIMEOUT_S, given=url.encode()),
                daemon=True,
            )
            self._ping.start()

    def finish(self) -> None:
        if self._ping is not None:
            self._ping.join()
