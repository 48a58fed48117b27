"""Stopping a daemon for a person, and leaving it down."""

from collections.abc import Iterable, Mapping

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.reflex.actions import launch, terminate
from nervous.reflex.actions.gate import Gate
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.keeper import records
from nervous.reflex.managers.base import Verb
from nervous.reflex.managers.tmux import panes
from nervous.reflex.sensors.process.locator import Locator
from nervous.reflex.sensors.process.table import ProcessTable


def stop(
    home: Home,
    daemon: Daemon,
    gate: Gate,
    locator: Locator,
    seen: Iterable[Instance],
    others: Mapping[Instance, str],
) -> tuple[Instance, ...]:
    """Stop the daemon through its manager, or else end its tree. Returns the processes that were running.

    The caller holds `launch.launch_lock`. `seen` is its tree at the last cycle, and `others` are the rest of the
    fleet's processes. Raises NervousError with the reason if it cannot be done, and Closed if the gate is closed.
    """
    locator.doubt()
    table = ProcessTable.scan()
    located = locator.locate(table)
    root = located.instance
    leftovers = locator.remains(table).leftovers() if root is None else []
    targets = terminate.tree_to_end(home, daemon, table, root, (*seen, *leftovers), everything=True)
    if daemon.policy.remedy is Remedy.MANAGER:
        if located.presence is not Presence.STOPPED:  # even when it is dead, or its manager might bring it back
            launch.run_manager(home, daemon, gate, locator, Verb.STOP)
        return targets
    # A launch that has yet to show itself is UNSURE, but its processes are certainly ours.
    if located.presence is Presence.UNSURE and not (targets and locator.remains(table).is_launch_pending()):
        raise NervousError(f"it is not certain which process it is: {located.note}")
    if why := terminate.refusal(table, targets, others):
        raise NervousError(why)
    if launch.in_pane(daemon) and root is not None:
        pipeline = panes.hold(home, daemon, gate, root, targets, locator)
        targets = terminate.tree_to_end(home, daemon, table, root, (*targets, *pipeline))
        if why := terminate.refusal(table, targets, others):
            raise NervousError(why)
    if survivors := terminate.end_tree(home, gate, daemon, root, targets):
        raise NervousError(f"pid {survivors[0].pid} survived KILL")
    records.change(home, daemon.name, lambda it: it._replace(wanted=False))
    return targets
