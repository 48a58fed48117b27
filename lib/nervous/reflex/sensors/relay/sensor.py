"""Turn what the relay knows of a daemon into the fields of a reading."""

import functools
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.common.host import age_s
from nervous.reflex.core.reading import Failure, Instance, OpenTurn, RelayedCall, Result, Sensor, Tool
from nervous.reflex.sensors.relay import link, routes_folder
from nervous.reflex.sensors.relay.link import Known
from nervous.reflex.store import codec

# The keeper starts a relay again at once, and new calls wait for it. Only a longer absence is a failure.
_RESTART_S = 10


class Relayed(NamedTuple):
    relayed: tuple[RelayedCall, ...] = ()
    results: tuple[Result, ...] = ()
    tokens: int = 0
    tool: Tool | None = None
    open_turn: OpenTurn | None = None
    hedge_budget_spent: bool = False
    failures: tuple[Failure, ...] = ()


class RelaySensor:
    def __init__(self, home: Home, name: str, saved: Any = None) -> None:
        self.home, self.name = home, name
        saved = saved or {}
        self._read: dict[str, list[int]] = saved.get("read", {})  # by relay, the results and tokens already reported
        self._missed_at: float | None = saved.get("missed_at")
        self.has_seen_a_call: bool = saved.get("seen", False)

    def save(self) -> dict[str, Any]:
        return {"read": self._read, "missed_at": self._missed_at, "seen": self.has_seen_a_call}

    def read(self, instance: Instance | None, cycle: object) -> Relayed:
        """`cycle` is any object that is new in each cycle: the relay is asked once for the whole fleet."""
        answers = _ask(self.home, cycle)
        if isinstance(answers, OSError):
            return Relayed(failures=(Failure(Sensor.RELAY, f"the relay does not answer: {answers}"),))
        if not answers:
            return self._without_a_relay()
        known = {relay: codec.load(Known, each[self.name]) for relay, each in answers.items() if self.name in each}
        self._missed_at = None
        if not known:
            return Relayed()
        results, tokens = self._take(known)
        # What an earlier process asked for is not this one's to finish.
        up_s = age_s(instance.start_ticks) if instance else 0
        newest = list(known.values())[-1]
        return Relayed(
            tuple(call for each in known.values() for call in each.relayed) if instance else (),
            results,
            tokens,
            next((each.tool for each in newest.tools if each.age_s < up_s), None),
            next((each.turn for each in newest.turns if each.age_s < up_s), None),
            newest.hedge_budget_spent,
        )

    def _take(self, known: dict[str, Known]) -> tuple[tuple[Result, ...], int]:
        """The results and tokens since the last reading."""
        results: list[Result] = []
        tokens, read = 0, {}
        for relay, each in known.items():
            results_read, tokens_read = self._read.get(relay, (0, 0))
            results += _after(each.ended, results_read)
            tokens += each.tokens - tokens_read
            read[relay] = [each.ended[-1].upto if each.ended else 0, each.tokens]
        self._read = read
        self.has_seen_a_call |= any(each.ended or each.relayed for each in known.values())
        return tuple(results), tokens

    def _without_a_relay(self) -> Relayed:
        if not routes_folder(self.home, self.name).exists():
            return Relayed()
        self._missed_at = self._missed_at or time.time()
        if time.time() - self._missed_at < _RESTART_S:
            return Relayed()
        return Relayed(failures=(Failure(Sensor.RELAY, "the relay is not running: see `nervous doctor`"),))


def _after(runs: tuple[link.Ended, ...], read: int) -> Iterator[Result]:
    for result, upto in runs:
        if upto > read:
            yield result._replace(times=min(result.times, upto - read))


@functools.lru_cache(maxsize=1)
def _ask(home: Home, _cycle: object) -> dict[str, Any] | OSError:
    try:
        return link.ask(home, ask="daemons")
    except OSError as error:
        return error
