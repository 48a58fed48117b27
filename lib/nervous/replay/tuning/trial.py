"""The settings that a backtest tries: the home's, with another file or single values in their place."""

from collections.abc import Sequence
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import read_text
from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.reflex.config.daemon import read_signs
from nervous.reflex.config.document import LIMIT_BYTES, Node, parse
from nervous.reflex.config.fleet import Fleet, read_fleet
from nervous.reflex.config.policy import make_policy
from nervous.reflex.config.rulebook import THRESHOLDS, Rulebook, read_thresholds
from nervous.reflex.config.settings import load_fleet, load_rulebook, rulebook_path
from nervous.reflex.core.policy import Policy
from nervous.reflex.core.signs import SPELLINGS

_FLAG = "--set"


def trial_fleet(home: Home, fleet: Path | None, rulebook: Path | None) -> Fleet:
    if fleet is None and rulebook is None:
        return load_fleet(home)
    path = fleet or home.fleet
    document = parse(read_text(path, LIMIT_BYTES), str(path))
    return read_fleet(document, path.absolute().parent, load_rulebook(rulebook or rulebook_path(home)))


def with_own_pings_after(path: Path) -> set[str]:
    """The daemons whose entries set `pings_after`. In any other, setting `freeze_after` sets that too."""
    daemons = _lowered(parse(read_text(path, LIMIT_BYTES), str(path))).get("daemons")
    return {name for name, entry in (daemons.entries() if daemons else {}).items() if "pings_after" in _lowered(entry)}


def _lowered(node: Node) -> dict[str, Node]:
    return {key.lower().replace("-", "_"): value for key, value in node.entries().items()}


def with_values(policy: Policy, rulebook: Rulebook, assignments: Sequence[str], *, own_pings_after: bool) -> Policy:
    """The policy, with each `KEY=VALUE` read as that key would be in the daemon's entry."""
    given: dict[str, Node] = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise NervousError(f"{_FLAG} {one_line(assignment, 60)}: write it like {_FLAG} freeze_after=10m.")
        given[key] = Node(_FLAG, 0, key, value.strip("[]") or "reply" if value else None)
    try:
        fields = Node(_FLAG, 0, "", given).fields((*THRESHOLDS, "signs"))
        thresholds = policy.thresholds._asdict()
        if "freeze_after" in fields and not own_pings_after:
            thresholds["pings_after_s"] = None
        thresholds |= read_thresholds(fields)
        helpers = tuple(sign for sign in policy.signs if sign not in SPELLINGS.values())
        signs = read_signs(fields["signs"]) + helpers if "signs" in fields and fields["signs"].text() else policy.signs
    except NervousError as error:
        raise NervousError(str(error).replace(f"{_FLAG}:0:", _FLAG, 1)) from None  # a flag has no line
    return make_policy(
        rulebook,
        tuple(thresholds.items()),
        signs,
        policy.remedy,
        policy.sees_work,
        policy.watches_calls,
        policy.relayed,
        policy.rerun,
        policy.muted,
    )
