"""The rulebook as a diagram, and the sims' results under it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from nervous.common.text import listed
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.config.rulebook import THRESHOLDS, Rulebook
from nervous.reflex.core.policy import Budget, State, Thresholds
from nervous.site.pages.page import Page, Sheet, html, listing, sheets
from nervous.site.sources.home import RULEBOOK, SIMS, Sources
from nervous.site.sources.sims import SimResult
from nervous.site.views import addresses
from nervous.site.views.figures import exact, exact_duration, exact_size, of_fact

_MOST_NAMES = 12


class Test(NamedTuple):
    """One branch of the diagram."""

    test: str
    note: str  # the threshold's name
    state: State
    responses: str


def pages(sources: Sources) -> Iterator[Page]:
    rulebook = sources.rulebook or (sources.fleet.rulebook if sources.fleet else None)
    context = {
        "why": sources.damage.get(RULEBOOK),
        "rulebook": rulebook,
        "steps": list(steps_of(rulebook)) if rulebook else [],
        "own": list(_own_thresholds(sources.fleet)) if sources.fleet else [],
        "reseal": sources.reseal,
        "thresholds": thresholds_of(rulebook.thresholds) if rulebook else [],
    }
    yield html("rulebook.html", "rulebook.html", context.copy, context)
    results = sources.sims
    yield from listing(
        "sims.html",
        _sim_sheets(sources),
        incidents=sorted(sources.index.ids.intersection(sim.incident for sim in results)),
        total=len(results),
        passed=sum(sim.passed for sim in results),
        why=sources.damage.get(SIMS) or sources.damage.get(RULEBOOK),
    )


def sim_addresses(sources: Sources) -> dict[SimResult, str]:
    parts = _sim_sheets(sources)
    return {sim: f"{sheet.path}#{addresses.sim_anchor(sim.file, sim.own)}" for sheet in parts for sim in sheet.items}


def _sim_sheets(sources: Sources) -> list[Sheet[SimResult]]:
    return sheets("sims.html", sorted(sources.sims, key=lambda sim: (sim.passed, not sim.own)))


def thresholds_of(thresholds: Thresholds) -> list[tuple[str, str]]:
    """Each under its key in the settings, as a person would write it."""
    values = ((key, field, getattr(thresholds, field)) for key, (field, _) in THRESHOLDS.items())
    return [(key, _written(field, value)) for key, field, value in values if value is not None]


def _written(field: str, value: float | Budget) -> str:
    if isinstance(value, Budget):
        return f"{value.restarts}/{exact_duration(value.window_s)}"
    if field.endswith("_bytes_per_s"):
        return f"{exact(value)} B/s"
    if field.endswith("_s"):
        return exact_duration(value)
    return f"{exact(value)}%" if field.endswith("_percent") else exact_size(value)


def _own_thresholds(fleet: Fleet) -> Iterator[tuple[str, str]]:
    """Each threshold that differs from the rulebook's, with the daemons that have it."""
    defaults, names = thresholds_of(fleet.rulebook.thresholds), defaultdict(list)
    for name, policy in fleet.rules.policies.items():
        for setting in thresholds_of(policy.thresholds):
            if setting not in defaults:
                names[setting].append(name)
    for (key, value), holders in sorted(names.items()):
        yield f"{key} {value}", listed(holders, _MOST_NAMES)


def steps_of(rulebook: Rulebook) -> Iterator[Test]:
    """Every branch, even one whose threshold has no default: it holds for the daemons that set their own."""
    for rule in rulebook.rules:
        filled = rulebook._replace(rules=(rule,)).branches(rulebook.thresholds)
        branch = filled[0] if filled else rule.branch
        limit = of_fact(branch.fact, branch.threshold) if filled else branch.threshold_name
        responses = ", ".join(branch.responses) + (f" after {exact_duration(branch.after_s)}" if branch.after_s else "")
        test = f"{branch.fact} {'≥' if branch.at_least else '≤'} {limit}"
        note = branch.threshold_name if filled else "where a daemon sets it"
        yield Test(test, note, branch.state, responses if branch.responses else "")
