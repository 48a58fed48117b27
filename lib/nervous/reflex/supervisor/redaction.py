"""The door between the sensors and the core. Whatever passes it may be stored, paged and shown."""

from nervous.common import redact_values
from nervous.common.home import Home
from nervous.common.host import environment_of
from nervous.common.redact import scrub
from nervous.reflex.config import secrets
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.core.cycle import Cycle
from nervous.reflex.core.reading import Instance, Reading


class Redactor:
    def __init__(self, home: Home, fleet: Fleet) -> None:
        self.home, self._fleet = home, fleet
        secrets.learn(home, fleet)
        self._instances: dict[str, Instance | None] = {}
        self._redacted: dict[str, tuple[Reading, Reading]] = {}  # by daemon: the last with text, before and after

    def redacted(self, fleet: Fleet, cycle: Cycle) -> Cycle:
        """The cycle with no secret in its readings or reports. An unchanged reading stays the same object."""
        if fleet is not self._fleet:
            secrets.learn(self.home, fleet)
            self._fleet = fleet
        changed = {}
        for name, reading in cycle.readings.items():
            if reading.instance != self._instances.get(name):
                self._learn_from_new_process(fleet, name, reading.instance)
            if reading.failures or reading.note or reading.results or reading.tool or reading.open_turn:
                if name not in self._redacted or self._redacted[name][0] is not reading:
                    self._redacted[name] = reading, scrub(reading)
                changed[name] = self._redacted[name][1]
        reports = {name: scrub(report) for name, report in cycle.reports.items()}
        return cycle._replace(readings={**cycle.readings, **changed} if changed else cycle.readings, reports=reports)

    def _learn_from_new_process(self, fleet: Fleet, name: str, instance: Instance | None) -> None:
        """At once, since its environment is gone by the time that its last words are read."""
        if instance is not None:
            redact_values.learn_environment(environment_of(instance.pid))
        if name in self._instances:  # it may have been started again for the sake of a new key
            redact_values.learn_later(name, lambda: secrets.learn_env_file(fleet.daemons[name]))
        self._instances[name] = instance
