"""The manual's Mermaid diagrams. `python -m nervous.replay.sims.diagram` prints both."""

from nervous.common.times import format_duration
from nervous.reflex.config.rulebook import Rulebook
from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook
from nervous.reflex.core.policy import TIMED_FACTS, Branch, State
from nervous.reflex.core.response import TABLE


def mermaid(rulebook: Rulebook) -> str:
    lines = ["flowchart TD", "  reading([a reading]) --> test1"]
    branches = rulebook.branches(rulebook.thresholds)
    for number, branch in enumerate(branches, 1):
        otherwise = f"test{number + 1}" if number < len(branches) else f'none["{State.UNKNOWN}"]'
        lines += [
            f'  test{number}{{{{"{_test(branch)}"}}}} -- yes --> state{number}["{_verdict(branch)}"]',
            f"  test{number} -- no --> {otherwise}",
        ]
    return "\n".join(lines)


def response_mermaid() -> str:
    """The phases of the response as a state diagram. Events that lead the same way share one arrow."""
    lines = ["stateDiagram-v2", f"  [*] --> {next(iter(TABLE))}"]
    for phase, rows in TABLE.items():
        arrows: dict[str, list[str]] = {}
        for row in rows:
            arrows.setdefault(row.phase, []).append(row.event.__name__.replace("_", " "))
        lines += [f"  {phase} --> {next_phase}: {'<br>'.join(events)}" for next_phase, events in arrows.items()]
    return "\n".join(lines)


def _test(branch: Branch) -> str:
    limit = format_duration(branch.threshold) if branch.fact in TIMED_FACTS else f"{branch.threshold:g}"
    named = f"{branch.threshold_name} ({limit})" if branch.threshold_name else limit
    return f"{branch.fact} {'≥' if branch.at_least else '≤'} {named}"


def _verdict(branch: Branch) -> str:
    if not branch.responses:
        return branch.state
    after = f" after {format_duration(branch.after_s)}" if branch.after_s else ""
    return f"{branch.state}: {', '.join(branch.responses)}{after}"


if __name__ == "__main__":
    print(mermaid(load_rulebook(DEFAULT_RULEBOOK)), response_mermaid(), sep="\n\n")
