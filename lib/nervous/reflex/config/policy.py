"""Work out one daemon's policy from the rulebook and its own entry."""

import functools

from nervous.reflex.config.rulebook import Rulebook
from nervous.reflex.core.policy import HEALTHY, Branch, Policy, Remedy, Rerun, Response, Signal, State, Thresholds
from nervous.reflex.core.signs import Sign

_CALL_THRESHOLDS = ("pings_after_s", "ping_bytes", "cut_budget", "cut_grace_s")
_RELAY_THRESHOLDS = ("hedge_after_s", "hedge_budget", "hold_for_s")


@functools.lru_cache(maxsize=64)  # most of a fleet shares one policy
def make_policy(
    rulebook: Rulebook,
    overrides: tuple[tuple[str, object], ...],
    signs: tuple[Sign, ...],
    remedy: Remedy,
    sees_work: bool,
    watches_calls: bool = False,
    relayed: bool = False,
    rerun: Rerun = Rerun.ALWAYS,
    muted: tuple[Signal, ...] = (),
) -> Policy:
    """Rules that cannot apply to this daemon are left out, so that editing them does not disarm it."""
    own = dict(overrides)
    if "freeze_after_s" in own:
        own.setdefault("pings_after_s", None)
    if not watches_calls:
        own |= {name: Thresholds._field_defaults[name] for name in _CALL_THRESHOLDS}
    if not relayed:
        own |= {name: Thresholds._field_defaults[name] for name in _RELAY_THRESHOLDS}
    thresholds = rulebook.thresholds._replace(**own)  # type: ignore[arg-type]
    branches = rulebook.branches(thresholds)
    if not watches_calls:
        branches = tuple(
            branch._replace(responses=tuple(each for each in branch.responses if each is not Response.CUT))
            for branch in branches
        )
    branches = _with_memory_limit(branches, thresholds)
    return Policy(branches, thresholds, signs, remedy, sees_work, watches_calls, relayed, rerun, muted)


def _with_memory_limit(branches: tuple[Branch, ...], thresholds: Thresholds) -> tuple[Branch, ...]:
    """A rulebook with no branch of its own on `memory` gets one, ahead of the first healthy state."""
    if thresholds.memory_limit_bytes is None or any(branch.fact == "memory" for branch in branches):
        return branches
    responses = (Response.RESTART, Response.PAGE)
    added = Branch(State.OVERDUE, "memory", True, thresholds.memory_limit_bytes, "memory_limit", responses)
    at = next((index for index, branch in enumerate(branches) if branch.state in HEALTHY), len(branches))
    return (*branches[:at], added, *branches[at:])
