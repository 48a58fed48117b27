"""rulebook.yaml: the states, their thresholds and their responses."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nervous.common.text import one_line, suggest
from nervous.common.times import parse_duration
from nervous.reflex.config import values
from nervous.reflex.config.document import Node
from nervous.reflex.core.policy import (
    HEALTHY,
    RESTARTABLE,
    TIMED_FACTS,
    Branch,
    Facts,
    Response,
    State,
    Thresholds,
    Unit,
)

VERSION = 1
_PARSERS: dict[Unit, Callable[[str], Any]] = {
    Unit.DEADLINE: values.positive_duration,
    Unit.DELAY: parse_duration,
    Unit.BUDGET: values.budget,
    Unit.TOKEN_BUDGET: values.token_budget,
    Unit.PERCENT: values.percent,
    Unit.BYTES: values.size_bytes,
    Unit.BYTES_PER_S: values.bytes_per_s,
}
# Each threshold's key, with its field of Thresholds and its parser.
THRESHOLDS = {
    annotation.__metadata__[0]: (field, _PARSERS[annotation.__metadata__[1]])
    for field, annotation in Thresholds.__annotations__.items()
}
_DEADLINES = ("freeze_after", "overdue_after", "unknown_after")


class Rule(NamedTuple):
    """A branch whose named thresholds are still to be filled in, daemon by daemon."""

    branch: Branch
    after_name: str


class Rulebook(NamedTuple):
    thresholds: Thresholds
    rules: tuple[Rule, ...]
    outage_quorum: int
    outage_hold_s: float

    def branches(self, thresholds: Thresholds) -> tuple[Branch, ...]:
        """A branch on a threshold that is not set, such as `memory_limit`, is left out."""

        def value(name: str, literal: float) -> Any:
            return getattr(thresholds, THRESHOLDS[name][0]) if name else literal

        return tuple(
            branch._replace(
                threshold=value(branch.threshold_name, branch.threshold), after_s=value(after_name, branch.after_s)
            )
            for branch, after_name in self.rules
            if value(branch.threshold_name, branch.threshold) is not None
        )


def read_thresholds(fields: Mapping[str, Node]) -> dict[str, Any]:
    """Those of the fields that are thresholds, as arguments for Thresholds."""
    return {THRESHOLDS[key][0]: node.parsed(THRESHOLDS[key][1]) for key, node in fields.items() if key in THRESHOLDS}


def check_version(fields: Mapping[str, Node]) -> None:
    if "version" in fields and fields["version"].parsed(values.count) > VERSION:
        fields["version"].fail(f"this release reads version {VERSION}. Upgrade nervous.")


def read_rulebook(document: Node) -> Rulebook:
    fields = document.fields(("version", "thresholds", "outage", "states"), ("thresholds", "outage", "states"))
    check_version(fields)
    thresholds = Thresholds(**read_thresholds(fields["thresholds"].fields(THRESHOLDS)))
    outage = fields["outage"].fields(("quorum", "hold"), ("quorum", "hold"))
    quorum = outage["quorum"].parsed(values.count)
    if quorum < 1:
        outage["quorum"].fail("this must be 1 or more.")
    rules = tuple(_rule(node) for node in fields["states"].items())
    if not rules:
        fields["states"].fail("there are no branches. Copy them from the default rulebook.")
    return Rulebook(thresholds, rules, quorum, outage["hold"].parsed(parse_duration))


def _rule(node: Node) -> Rule:
    fields = node.fields(("state", "when", "do", "after"), ("state", "when"))
    state = State(fields["state"].choice(list(State)))
    when = fields["when"].fields(("reading", "at_least", "at_most"), ("reading",))
    if ("at_least" in when) == ("at_most" in when):
        fields["when"].fail("give exactly one of `at_least` and `at_most`.")
    fact = when["reading"].choice(Facts._fields)
    limit = when.get("at_least") or when["at_most"]
    if fact == "memory":
        name, threshold = limit.choice(("memory_limit",)), 0.0
    else:
        name, threshold = _deadline(limit) if fact in TIMED_FACTS else ("", limit.parsed(values.count))
    after_name, after_s = _deadline(fields["after"]) if "after" in fields else ("", 0.0)

    listed = fields["do"].items() if "do" in fields else []
    responses = tuple(Response(item.choice(list(Response))) for item in listed)
    if responses and state in HEALTHY:
        fields["do"].fail(f"{state} is healthy, and takes no action. Remove `do`.")
    if Response.RESTART in responses and state not in RESTARTABLE:
        fields["do"].fail("the first law forbids restarting what cannot be measured. Remove `restart`.")
    if Response.CUT in responses and (state is not State.FROZEN or fact != "silence"):
        fields["do"].fail(
            "only a call that has gone silent is cut. Put `cut` in the FROZEN branch that tests `silence`."
        )
    return Rule(Branch(state, fact, "at_least" in when, threshold, name, responses, after_s), after_name)


def _deadline(node: Node) -> tuple[str, float]:
    """A threshold's name, or else a literal duration."""
    text = node.text().lower()
    if text in _DEADLINES:
        return text, 0
    if text[0].isalpha():
        node.fail(f"`{one_line(text, 60)}` is neither a deadline nor a duration. {suggest(text, _DEADLINES)}")
    return "", node.parsed(parse_duration)
