"""The digest of a daemon's settings. Arming stores it, and a daemon whose digest changes goes back to shadow mode."""

import hashlib
import json
from typing import Any

from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.endpoints import Endpoint
from nervous.reflex.config.fleet import FLEET_KILL_BUDGET, Fleet
from nervous.reflex.core.policy import TIMED_FACTS, Policy, Remedy, Thresholds
from nervous.reflex.core.signs import Sign

_ONLY_PAGE = ("expect_every_s", "failing_after_s", "deaf_after_s", "stuck_tool_after_s", "runaway_after_s")
# Release 1 hashed these fields by position. The lists are frozen.
_RELEASE_1_DAEMON = (
    "name folder found_by target policy job inbox probes transcript helpers start restart restart_timeout_s cwd"
    " env_file grace_s tmux_socket"
)
_RELEASE_1_FIELDS = {
    "Branch": "state fact at_least threshold threshold_name responses after_s",
    "Budget": "restarts window_s",
    "Policy": "branches thresholds signs remedy sees_work",
    "Probe": "text database every_s timeout_s gives",
    "Rules": "fleet_budget outage_quorum outage_hold_s",
    "Thresholds": (
        "freeze_after_s overdue_after_s unknown_after_s budget cpu_percent tcp_bytes_per_s burst_gap_s"
        " large_cpu_burst_s large_tcp_burst_bytes manager_grace_s start_within_s stay_up_s"
    ),
}


class _NotInRelease1(Exception):
    """A setting is in use that release 1 did not have, so no arming of release 1 can cover it."""


def digest(fleet: Fleet, name: str) -> str:
    """Covers all that decides whether and how this daemon is killed. A setting at its default adds nothing."""
    daemon, rules = _powers_of(fleet.daemons[name]), fleet.rules._replace(policies={})
    if not daemon.policy.sees_work:  # it is never silent, so never part of an outage
        rules = rules._replace(outage_quorum=0, outage_hold_s=0)
    return _hash([_named(daemon._replace(policy=_relevant(daemon.policy))), _named(rules)], sort_keys=True)


def covers(armed_digest: str, fleet: Fleet, name: str) -> bool:
    """Whether the daemon's settings are still those that it was armed with, in this release or an earlier one."""
    return armed_digest == digest(fleet, name) or armed_digest == _release_1_digest(fleet, name)


def _powers_of(daemon: Daemon) -> Daemon:
    """Without the settings that only page, or that only take power away."""
    thresholds = daemon.policy.thresholds._replace(**{name: Thresholds._field_defaults[name] for name in _ONLY_PAGE})
    return daemon._replace(
        policy=daemon.policy._replace(thresholds=thresholds, muted=()),
        model=tuple(Endpoint(*each[:2]) for each in daemon.model),
        channels=tuple(Endpoint(*each[:2]) for each in daemon.channels),
        channels_auto=False,
    )


def _relevant(policy: Policy) -> Policy:
    """Without the rules that cannot apply to this daemon, so that a rulebook edit disarms only those it affects."""
    signs = set(policy.signs) if policy.sees_work else set()
    applies = {
        ("remind_after_s",): False,  # it decides only when to page again
        ("manager_grace_s",): policy.remedy is Remedy.MANAGER,
        ("backoff_s", "resume_after_s", "stay_up_s"): policy.remedy in (Remedy.START, Remedy.MANAGER),
        ("freeze_after_s", "overdue_after_s", "burst_gap_s"): policy.sees_work,
        ("cpu_percent", "large_cpu_burst_s"): not signs.isdisjoint({Sign.CPU, Sign.HELPERS}),
        ("tcp_bytes_per_s", "large_tcp_burst_bytes"): Sign.TCP in signs or policy.watches_calls,
    }
    unused = {name: Thresholds._field_defaults[name] for names, used in applies.items() if not used for name in names}
    branches = tuple(
        each
        for each in policy.branches
        if policy.sees_work or not (each.fact in TIMED_FACTS and each.at_least and each.threshold > 0)
    )
    return policy._replace(branches=branches, thresholds=policy.thresholds._replace(**unused))


def _named(value: Any) -> Any:
    if hasattr(value, "_fields"):
        return {name: _named(item) for name, item in _changed_fields(value).items()}
    if isinstance(value, tuple):
        return [_named(item) for item in value]
    return float(value) if type(value) is int else value


def _release_1_digest(fleet: Fleet, name: str) -> str | None:
    settings = _changed_fields(_powers_of(fleet.daemons[name]))
    if not settings.keys() <= set(_RELEASE_1_DAEMON.split()):
        return None
    rules = fleet.rules
    if rules.fleet_budget is None and rules.fleet_kill_budget == FLEET_KILL_BUDGET:
        rules = rules._replace(fleet_budget=FLEET_KILL_BUDGET, fleet_kill_budget=None)  # release 1's default
    try:
        ordered = {key: _positional(settings[key]) for key in _RELEASE_1_DAEMON.split() if key in settings}
        return _hash([ordered, _positional(rules)], sort_keys=False)
    except _NotInRelease1:
        return None


def _positional(value: Any) -> Any:
    if hasattr(value, "_fields"):
        names = _RELEASE_1_FIELDS.get(type(value).__name__, "").split()
        if not _changed_fields(value).keys() <= {*names, "policies"}:
            raise _NotInRelease1
        return [_positional(getattr(value, name)) for name in names]
    return [_positional(item) for item in value] if isinstance(value, tuple) else value


def _changed_fields(value: Any) -> dict[str, Any]:
    return {name: item for name, item in value._asdict().items() if item != value._field_defaults.get(name, ...)}


def _hash(settings: Any, *, sort_keys: bool) -> str:
    return hashlib.sha256(json.dumps(settings, default=str, sort_keys=sort_keys).encode()).hexdigest()[:16]
