"""A daemon that pm2 or supervisord runs. When its process is gone, we ask them whether a person stopped it."""

import itertools
import time
from contextlib import suppress
from typing import Any

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import ancestors
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Exit, Instance, Presence
from nervous.reflex.managers import pm2, supervisord
from nervous.reflex.managers.asking import RECHECK_S, Question
from nervous.reflex.managers.base import Supervising
from nervous.reflex.managers.deaths import DeathLog
from nervous.reflex.sensors.errors import NotYet, SensorError
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.locator import Located, gone, unsure


class StopCheck:
    """Tells a stop from a crash."""

    def __init__(self, home: Home, daemon: Daemon, saved: Any) -> None:
        self.home, self.daemon = home, daemon
        kept = saved if isinstance(saved, dict) else {"learned": saved, "log": None}  # release 2 saved only the first
        # A command that reaches its manager, for a `restart` that hides it in a script.
        self._learned: str | None = kept["learned"]
        self._log = kept["log"] and DeathLog(*kept["log"])
        self._question = Question(self._ask)
        self._answer: Located | None = None
        self._recheck_at_s = 0.0

    def save(self) -> dict[str, Any]:
        return {"learned": self._learned, "log": self._log}

    def deaths(self) -> list[Exit] | None:
        if self._log:
            with suppress(OSError):
                self._log, found = self._log.read()
                return list(found)
        return None

    def learn(self, instance: Instance) -> None:
        """The daemon is up: forget the last answer, and see from its parent which manager runs it."""
        self._question, self._answer, self._recheck_at_s = Question(self._ask), None, 0.0
        with suppress(OSError):
            line = ancestors(instance.pid)
            wrappers = itertools.takewhile(lambda stat: _is_wrapper(programs.arguments(stat.pid)), line[1:])
            if not (chain := [*line[:1], *wrappers]):
                return
            log = pm2.death_log(chain[-1]) or supervisord.death_log(chain[-1])
            if log and not (self._log and self._log[:3] == log[:3]):
                self._log = log
            if self._called_by(self.daemon.restart) is None:
                found = pm2.recognise(chain) or supervisord.recognise(chain)
                self._learned = str(found.keys["restart"]) if found and "restart" in found.keys else None

    def judge(self, missing: Located, *, hurried: bool, afresh: bool) -> Located:
        """`missing` as it is, unless the manager says that it was stopped, or does not answer."""
        if self._manager() is None:
            return missing
        if afresh:
            self._recheck_at_s = 0.0
        if time.monotonic() >= self._recheck_at_s and (answer := self._question.poll() if hurried else self._ask()):
            self._answer, self._recheck_at_s = answer, time.monotonic() + RECHECK_S
        if self._answer is None:
            raise NotYet
        return missing if self._answer.presence is Presence.GONE else self._answer

    def _manager(self) -> Supervising | None:
        return self._called_by(self.daemon.restart) or self._called_by(self._learned)

    def _called_by(self, restart: str | None) -> Supervising | None:
        called = (kind.called_by(self.home, self.daemon, restart) for kind in (pm2.Pm2, supervisord.Supervisord))
        return next(filter(None, called), None)

    def _ask(self) -> Located:
        try:
            manager = self._manager()
            why = manager and manager.why_stopped()
        except (SensorError, NervousError, OSError) as error:
            return unsure(f"it is gone, and its manager cannot say whether it was stopped: {error}")
        return Located(Presence.STOPPED, None, why) if why else gone("")


def _is_wrapper(words: list[str]) -> bool:
    return programs.is_shell(words) or programs.name_of(words) in programs.LAUNCHERS
