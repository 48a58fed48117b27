"""The shipped sims pass, and between them they pin down every line of the default rulebook."""

import re
from functools import cache

import pytest

from nervous.common.home import Home
from nervous.reflex.config.document import parse
from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook
from nervous.reflex.core.policy import Budget, Thresholds
from nervous.reflex.core.response import TABLE
from nervous.replay.sims import suite
from nervous.replay.sims.check import first_miss
from nervous.replay.sims.diagram import mermaid, response_mermaid
from nervous.replay.sims.reader import read_scenario
from tests.support.tools import ROOT

RULEBOOK = load_rulebook(DEFAULT_RULEBOOK)
# What a mutant takes them to be before it scales them.
UNSET = {"resume_after_s": 120, "memory_limit_bytes": 1e9, "expect_every_s": 600, "token_budget": Budget(1000, 3600)}
UNSET |= {"failing_after_s": 420, "deaf_after_s": 420, "stuck_tool_after_s": 1800, "runaway_after_s": 5400}
FILES = suite.files_at(suite.SHIPPED)


@cache
def document(path):
    return parse(path.read_text(), path.name)


@cache
def shortest_first():
    def readings(scenario):
        return scenario.lines[-1].at_ms / scenario.interval_ms * len(scenario.rules.policies)

    return sorted(
        ((path, read_scenario(document(path), RULEBOOK)) for path in FILES), key=lambda each: readings(each[1])
    )


def test_every_one_passes():
    assert [result.failure for path in FILES if not (result := suite.run(path, RULEBOOK)).passed] == []
    assert len(FILES) > 41


def test_each_is_marked_and_is_a_different_situation():
    scenarios = [read_scenario(document(path), RULEBOOK) for path in FILES]
    for path, scenario in zip(FILES, scenarios, strict=True):
        marked = document(path).entries()["source"].text()
        assert marked == ("recorded" if scenario.recording else "written"), path.name
        assert not re.search(r"(?<![\w.])/(tmp|home|root|usr|opt|var|work)\b", path.read_text()), path.name
    assert {scenario.source for scenario in scenarios} == {"recorded", "written"}
    assert len({scenario.about for scenario in scenarios}) == len(FILES)
    situations = {
        repr((each.interval_ms, each.rules, each.armed, [(line.at_ms, line.change) for line in each.lines]))
        + repr(each.recording)
        for each in scenarios
    }
    assert len(situations) == len(FILES)


def _scaled(name, factor):
    value = getattr(RULEBOOK.thresholds, name) or UNSET[name]
    if isinstance(value, Budget):
        yield f"{name}'s count", Budget(int(value.restarts * factor), value.window_s)
        yield f"{name}'s window", Budget(value.restarts, value.window_s * factor)
    else:
        yield name, value * factor


def _mutants():
    for factor in (2, 0.5):
        for name in Thresholds._fields:
            for what, value in _scaled(name, factor):
                yield f"{what} x{factor}", {"thresholds": RULEBOOK.thresholds._replace(**{name: value})}
        yield f"quorum x{factor}", {"outage_quorum": int(RULEBOOK.outage_quorum * factor)}
        yield f"hold x{factor}", {"outage_hold_s": RULEBOOK.outage_hold_s * factor}
    for index, rule in enumerate(RULEBOOK.rules):
        branch = rule.branch

        def with_rules(*rules, index=index):
            return {"rules": (*RULEBOOK.rules[:index], *rules, *RULEBOOK.rules[index + 1 :])}

        yield f"no {branch.state}", with_rules()
        for response in branch.responses:
            fewer = branch._replace(responses=tuple(each for each in branch.responses if each is not response))
            yield f"{branch.state} without {response}", with_rules(rule._replace(branch=fewer))
        if not branch.threshold_name:  # a count of 0 or 1, whose neighbours stand for its double and half
            for count in {branch.threshold + 1, max(0, branch.threshold - 1)} - {branch.threshold}:
                # Only pending work gets as far as the last branch, so a lower count there changes nothing.
                if count or rule is not RULEBOOK.rules[-1]:
                    yield (
                        f"{branch.state} at {count}",
                        with_rules(rule._replace(branch=branch._replace(threshold=count))),
                    )


MUTANTS = dict(_mutants())


@pytest.mark.parametrize("mutant", MUTANTS)
def test_any_one_change_to_the_rulebook_fails_a_sim(mutant):
    rulebook = RULEBOOK._replace(**MUTANTS[mutant])
    mutated = ((usual, read_scenario(document(path), rulebook)) for path, usual in shortest_first())
    differing = ((usual, scenario) for usual, scenario in mutated if scenario.rules != usual.rules)
    assert any(first_miss(scenario) and not first_miss(usual) for usual, scenario in differing)


def test_a_rulebook_of_release_1_passes_the_sims_that_it_is_held_to():
    rulebook = load_rulebook(ROOT / "tests/fixtures/release-1/reflex/home/rulebook.yaml")
    files = suite.default_files(Home.find(), rulebook)
    assert 85 < len(files) < len(FILES)
    assert [path.name for path in files if first_miss(read_scenario(document(path), rulebook))] == []


def test_the_response_diagram_has_every_transition():
    arrows = re.findall(r"(\w+) --> (\w+): (.*)", response_mermaid())
    drawn = {(phase, trigger, to) for phase, to, triggers in arrows for trigger in triggers.split("<br>")}
    assert drawn == {
        (phase, row.event.__name__.replace("_", " "), row.phase) for phase in TABLE for row in TABLE[phase]
    }


def test_the_manuals_diagram_and_defaults_are_the_rulebooks():
    page = "".join(each.read_text() for each in (ROOT / "docs").glob("*.md"))
    for diagram in (mermaid(RULEBOOK), response_mermaid()):
        assert f"```mermaid\n{diagram}\n```" in page, "paste from `python -m nervous.replay.sims.diagram`"
    sections = parse(DEFAULT_RULEBOOK.read_text(), "rulebook.yaml").entries()
    for key, node in (sections["thresholds"].entries() | sections["outage"].entries()).items():
        assert f"| `{key}` | `{node.text()}` |" in page


def test_the_manuals_sims_are_real(tmp_path):
    page = (ROOT / "docs/sims.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert examples
    for example in examples:
        assert first_miss(read_scenario(parse(example, "docs/sims.md"), RULEBOOK)) is None
    named = set(
        re.findall(r"`((?:call|cut|hedge|hang|spare|dead|unknown|overdue|mode|budget|outage|recorded)-[a-z-]+)`", page)
    )
    assert named and named <= {path.stem for path in FILES}
