"""Which process a daemon is: one module for each way of saying so."""

import importlib
from typing import Any

from nervous.config.daemon import Daemon, FoundBy
from nervous.home import Home
from nervous.sensors.locate.base import Locator

# Imported on first use: a `tick` should not pay for the ways that its fleet does not use.
_LOCATORS = {
    FoundBy.START: ("launched", "LaunchedLocator"),
    FoundBy.PIDFILE: ("pidfile", "PidfileLocator"),
    FoundBy.MATCH: ("match", "MatchLocator"),
    FoundBy.UNIT: ("unit", "UnitLocator"),
    FoundBy.TMUX: ("tmux", "TmuxLocator"),
    FoundBy.CONTAINER: ("container", "ContainerLocator"),
}


def locator_for(home: Home, daemon: Daemon, saved: Any = None) -> Locator:
    module, name = _LOCATORS[daemon.found_by]
    locator: Locator = getattr(importlib.import_module(f"{__name__}.{module}"), name)(home, daemon, saved)
    return locator
