"""Compare what a scenario did with what its timeline expects."""

from collections.abc import Set
from typing import NamedTuple

from nervous.reflex.core.describe import evidence
from nervous.reflex.core.policy import State
from nervous.replay.sims.play import Frame, play
from nervous.replay.sims.scenario import Line, Occurrence, Scenario


class Miss(NamedTuple):
    line: int
    what: str


def first_miss(scenario: Scenario) -> Miss | None:
    """Only the first is reported, since later ones mostly follow from it."""
    standing: dict[str, Line] = {}
    latest, unchecked = scenario.lines[0], scenario.unchecked
    for frame in play(scenario):
        fresh: dict[str, Line] = {}
        for latest in frame.lines:
            for name in latest.daemons if latest.expect else ():
                # At one moment, a line about one daemon may refine a line about all.
                if (lost := fresh.get(name)) and lost.at_ms != latest.at_ms:
                    why = f"no cycle falls between this line and line {latest.number}, so its `expect` is never checked"
                    return Miss(lost.number, f"{why}. Shorten `interval`, or move one of them.")
                fresh[name] = latest
        standing |= fresh
        for name, line in standing.items():
            memory = frame.verdicts[name]
            if line.expect and memory.state not in line.expect:
                found = f"{name} is {memory.state} ({evidence(scenario.rules.policies[name], memory)})"
                return Miss(line.number, f"at {spell_time(frame.at_ms)}, expected {_spell(line.expect)}, but {found}")
        for occurrence in frame.occurrences:
            if occurrence.name in scenario.never:
                happened = _what_happened(frame, occurrence)
                what = f"at {spell_time(frame.at_ms)}, expected never `{occurrence.name}`, but {happened}"
                return Miss(scenario.never[occurrence.name], what)
        checked = scenario.checks_actions and (frame.occurrences or frame.lines)
        if checked and (miss := _missed_action(frame, latest, unchecked)):
            return miss
    return None


def spell_time(at_ms: int) -> str:
    """Exactly, in a form that `at` reads."""
    hours, minutes, seconds = at_ms // 3_600_000, at_ms // 60_000 % 60, at_ms % 60_000 / 1000
    return "".join(f"{n:.10g}{unit}" for n, unit in ((hours, "h"), (minutes, "m"), (seconds, "s")) if n) or "0s"


def _spell(states: tuple[State, ...]) -> str:
    others = [state for state in State if state not in states]
    return f"not {others[0]}" if len(others) == 1 else " or ".join(states)


def _missed_action(frame: Frame, latest: Line, unchecked: Set[str]) -> Miss | None:
    when, left = spell_time(frame.at_ms), [each for each in frame.occurrences if each.name not in unchecked]
    for line in frame.lines:
        for wanted in (each for each in line.occurrences if each.name not in unchecked):
            found = next(
                (occurrence for occurrence in left if wanted in (occurrence, occurrence._replace(detail=""))), None
            )
            if found is None:
                return Miss(line.number, f"at {when}, expected `{wanted}`, but {_what_happened(frame, wanted)}")
            left.remove(found)
    if left:
        return Miss(latest.number, f"at {when}, no line expects `{left[0]}`, but {_what_happened(frame, left[0])}")
    return None


def _what_happened(frame: Frame, about: Occurrence) -> str:
    done = ", ".join(str(occurrence) for occurrence in frame.occurrences if occurrence.daemon == about.daemon)
    return f"the actions for {about.daemon or 'the fleet'} were [{done}]"
