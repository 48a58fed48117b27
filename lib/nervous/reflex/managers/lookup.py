"""Which locator finds a daemon's process, and which manager it has."""

from typing import Any

from nervous.common.home import Home
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.managers.base import HasManager, Manager
from nervous.reflex.sensors.process.locator import LaunchedLocator, Locator
from nervous.reflex.sensors.process.match import MatchLocator
from nervous.reflex.sensors.process.pidfile import JobPidfileLocator, PidfileLocator


def locator_for(home: Home, daemon: Daemon, saved: Any = None) -> Locator:
    """A manager's module is imported only for a fleet that uses it, to keep `tick` cheap."""
    if daemon.loop:
        from nervous.reflex.managers.loop import LoopLocator

        return LoopLocator(home, daemon, saved, locator_for)
    locator = _kind(daemon)(home, daemon, saved)
    if daemon.restart and daemon.found_by in (FoundBy.PIDFILE, FoundBy.MATCH):
        from nervous.reflex.managers.supervised import StopCheck

        locator.stop_check = StopCheck(home, daemon, saved and saved.get("stop_check"))
    return locator


def _kind(daemon: Daemon) -> type[Locator]:
    match daemon.found_by:
        case FoundBy.START:
            return LaunchedLocator
        case FoundBy.PIDFILE:
            return JobPidfileLocator if daemon.job else PidfileLocator
        case FoundBy.MATCH:
            return MatchLocator
        case FoundBy.UNIT:
            from nervous.reflex.managers.systemd import UnitLocator

            return UnitLocator
        case FoundBy.CONTAINER:
            from nervous.reflex.managers.docker import ContainerLocator

            return ContainerLocator
        case FoundBy.TMUX:
            from nervous.reflex.managers.tmux.locator import TmuxLocator

            return TmuxLocator


def manager_of(home: Home, daemon: Daemon, locator: Locator | None = None) -> Manager | None:
    """The daemon's manager, if we know it: the one that its `restart` command calls, or else the one that names it."""
    from nervous.reflex.managers import docker, pm2, supervisord, systemd

    for kind in (pm2.Pm2, supervisord.Supervisord, systemd.Systemd, docker.Docker):  # `docker exec c pm2` is pm2
        if manager := kind.called_by(home, daemon, daemon.restart):
            return manager
    locator = locator or locator_for(home, daemon)
    return locator.manager() if isinstance(locator, HasManager) else None
