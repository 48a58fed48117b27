"""Look harder before a kill: closely as the deadline nears, and once more just before the first signal."""

import json
import time
from collections.abc import Iterable
from contextlib import closing

from nervous.reflex.core import last_look
from nervous.reflex.core.memory import FleetMemory, Memory
from nervous.reflex.core.policy import Rules
from nervous.reflex.core.signs import Sign
from nervous.reflex.readings.daemon import DaemonSensor
from nervous.reflex.sensors.errors import NotYet
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.sockets.table import SocketTable
from nervous.reflex.store.codec import encode

# A silent daemon is watched closely for the second half of its deadline, but for no longer than this before it.
LONGEST_CLOSE_WATCH_S = 120


def near_deadline(rules: Rules, fleet: FleetMemory, names: Iterable[str], ahead_s: float = 0) -> list[str]:
    """Those of the daemons whose own silence, `ahead_s` from now, is close to making them FROZEN."""
    near = []
    for name in names:
        memory, policy = fleet.daemons.get(name), rules.policies.get(name)
        if memory and policy and memory.reading.pending and Sign.TCP in policy.signs:
            deadline_s, vitals = policy.thresholds.freeze_after_s, memory.vitals
            silence_s = vitals.silence_s if vitals.process_silence_s is None else vitals.process_silence_s
            if silence_s + ahead_s >= deadline_s - min(deadline_s / 2, LONGEST_CLOSE_WATCH_S):
                near.append(name)
    return near


class LastLook:
    """Made in the cycle that decides, and called from the restart's thread. It reads with a copy of the sensors."""

    def __init__(self, sensor: DaemonSensor, memory: Memory) -> None:
        self.sensor, self.memory = sensor, memory
        self.spared = False
        self._saved = encode(sensor.save())
        self._decided_at_s = time.monotonic()

    def __call__(self) -> str | None:
        """Why it must not be killed after all, or None."""
        live = self.sensor
        copy = DaemonSensor(live.home, live.daemon, json.loads(self._saved), resident=False, addresses=live.addresses)
        # The probes are shared, so that they keep to their periods. No cycle reads them during a restart.
        copy.queues[: len(live.probes)] = live.probes
        with closing(copy):
            for probe in live.probes:
                probe.refresh()
            span_s = time.monotonic() - self._decided_at_s
            try:
                reading = copy.read(ProcessTable.scan(), SocketTable(), span_s)
            except NotYet:
                why: str | None = "at the last look its sensors had no answer"
            else:
                live.unreported_reply = reading.reply
                why = last_look.reason_to_spare(live.daemon.policy, self.memory, reading, span_s)
        self.spared = why is not None
        return why
