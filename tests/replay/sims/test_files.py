"""Sims as people write them, right and wrong."""

import json
import random
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.reflex.config.document import parse
from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook
from nervous.replay.sims import flows, suite
from nervous.replay.sims.check import first_miss, spell_time
from nervous.replay.sims.reader import read_scenario
from tests.support.tools import NERVOUS

RULEBOOK = load_rulebook(DEFAULT_RULEBOOK)
HANG = """\
about: A café's bot hangs.
settings: {freeze_after: 1m}
timeline:
  - {at: 0s, pending: 1, expect: WAITING}
  - {at: 1m, expect: FROZEN, actions: [snapshot, restart, page]}
"""


@pytest.fixture
def failure(tmp_path):
    def failure(content):
        path = tmp_path / "my sim.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return suite.run(path, RULEBOOK).failure

    return failure


def nervous(*words):
    return subprocess.run([NERVOUS, "sim", *map(str, words)], capture_output=True, text=True)


@pytest.mark.parametrize(
    "saved",
    [
        HANG.encode("utf-8-sig"),
        HANG.encode("utf-16"),
        HANG.replace("\n", "\r\n\r\n"),
        HANG.upper(),
        HANG.replace("1m", "60 seconds"),
        f"---\n{HANG}...\n",
    ],
    ids=["BOM", "UTF-16", "CRLF", "capitals", "words", "markers"],
)
def test_a_file_as_people_save_it_works_like_a_clean_one(failure, saved):
    assert failure(saved) is None


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("at: 1m,", "at: 55s,", ":5: at 55s, expected FROZEN, but bot is WAITING (1 pending, silent for 55s of 1m)"),
        ("at: 1m,", "at: 2m,", ":4: at 1m, expected WAITING, but bot is FROZEN"),
        ("restart, ", "", ":5: at 1m, no line expects `restart`, but the actions for bot were [snapshot, restart"),
        ("page", "page, verified", ":5: at 1m, expected `verified`"),
        ("page", "page, page", ":5: at 1m, expected `page`"),
        ("WAITING", "not WAITING", ":4: at 0s, expected not WAITING"),
    ],
)
def test_a_wrong_expectation_fails_and_says_what_happened(failure, before, after, message):
    assert message in failure(HANG.replace(before, after))


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("pending", "pendng", ":4: timeline[0].pendng: unknown key. Did you mean `pending`?"),
        ("FROZEN", "FROZN", "Did you mean `FROZEN`?"),
        ("at: 1m", "at: 60", ":5: timeline[1].at: `60` has no unit"),
        ("at: 0s", "at: 5m", "Put the lines in order of time"),
        ("pending: 1", "pending: 1, pending: 2", "duplicate key"),
        ("pending: 1", "cpu: lots", "Write it like 30%"),
        ("pending: 1", "daemon: other", "`other` is not valid here"),
        ("  - {at: 1m", "\t- {at: 1m", "indented with a tab"),
        ("about", "version: 2\nabout", "Upgrade nervous"),
        ("about", "source: recorded\nabout", "has no `readings`"),
        ("about", "readings: {elapsed_ms: 0 5000x3}\nabout", "later than the last of the `readings`"),
        ("about", "readings: {elapsed_ms: 0 5000x12, cpu_ms: 0}\nabout", "Make them equal"),
        ("about", "readings: {elapsed_ms: 1x999999999}\nabout", "limit of 200,000 readings"),
        ("at: 1m", "at: 400w", "limit of 200,000 readings"),
        ("pending: 1", f"cpu: [{'1%, ' * 11}]", "limit of 10 amounts"),
        ("pending: 1", "reading: {tol: none}", "Did you mean `tool`?"),
        ("pending: 1", "reading: {tool: {name: shell}}", ":4: timeline[0].reading.tool: `id` is missing"),
        ("pending: 1", "once: {results: [{work: cal}]}", "Did you mean `call`?"),
        ("pending: 1", "once: {tokens: many}", "takes a whole number"),
        ("pending: 1", "hedge: stalls", "Add `settings: {relay: true}`"),
        ("about", "#" * (1 << 20) + "\nabout", "larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named(failure, before, after, message):
    assert message in failure(HANG.replace(before, after))


def test_a_sim_that_checks_nothing_is_refused(failure):
    assert "checks nothing" in failure("about: x\ntimeline: [{at: 1m, pending: 1}]")
    assert "checks nothing" in failure("about: x\nignore_actions: true\ntimeline: [{at: 1m, actions: page}]")


def test_an_expectation_that_no_cycle_would_check_is_refused(failure):
    lines = "[{at: 1s, expect: DEAD}, {at: 2s, expect: IDLE}]"
    assert "no cycle" in failure(f"about: x\ntimeline: {lines}")


def test_the_command_reports_each_sim_and_goes_on_past_a_bad_one(tmp_path):
    (tmp_path / "a.yaml").write_text("timeline: [")
    (tmp_path / "b.yml").write_text(HANG.replace("A café's", '"\\e[2J A').replace("hangs.", 'hangs."'))
    done = nervous(tmp_path)
    assert (done.returncode, "\x1b" in done.stdout) == (1, False)
    assert "1 of 2 sims pass" in done.stdout
    assert "a.yaml:" in done.stderr
    found = json.loads(nervous(tmp_path, "--json").stdout)
    assert [(each["name"], each["passed"]) for each in found["sims"]] == [("a", False), ("b", True)]


def test_it_runs_the_homes_own_sims_under_the_homes_rulebook():
    home = Home.find()
    home.sims.mkdir(parents=True)
    (home.sims / "mine.yaml").write_text(HANG)
    home.rulebook.write_text(DEFAULT_RULEBOOK.read_text().replace("freeze_after: 7m", "freeze_after: 3m"))
    done = nervous()
    assert done.returncode == 1
    assert re.search(r"^pass  mine ", done.stdout, re.MULTILINE)
    assert re.search(r"^FAIL  spare-long-thinking ", done.stdout, re.MULTILINE)
    assert nervous("spare-long-thinking", "--rulebook", DEFAULT_RULEBOOK).returncode == 0


@given(st.lists(st.none() | st.integers(0, 3) | st.integers(0, 10**14)))
def test_a_series_reads_back(series):
    assert list(flows.read_series(flows.write_series(series))) == series


@given(st.integers(0, 10**11))
def test_a_time_reads_back(at_ms):
    assert flows.milliseconds(spell_time(at_ms)) == at_ms


_TOKEN = re.compile(r"[\w.%/]+|\s+|.")
_ODD = ["", "0", "-1", "1e9", "999999999", "0.0000001s", "1ms", "9w", "nan", "~", "[]", "{}", "*a", "&a ", "!!", "\0"]
_ODD += ["\t", "\n", ": ", "<<", '"', "\ud7ff", "٣", "every", "0x0", "_", "999999999999%", "9" * 40 + "s", "0/1s"]


def test_fuzzed_sims_get_an_answer_or_a_clear_error(monkeypatch):
    monkeypatch.setattr(flows, "MAX_READINGS", 1500)  # keeps each play short
    rng = random.Random(8)
    sims = [_TOKEN.findall(path.read_text()) for path in suite.files_at(suite.SHIPPED)]
    words = sorted({word for sim in sims for word in sim if word[0].isalnum()})
    lines = sorted({line for sim in sims for line in "".join(sim).splitlines(keepends=True)})
    outcomes = {"refused": 0, "passed": 0, "failed": 0}
    for _ in range(2000):
        tokens = list(rng.choice(sims))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(tokens))
            alike = [
                word for word in words if (word[0].isdigit(), word[-1]) == (tokens[at][:1].isdigit(), tokens[at][-1:])
            ]
            pool = [f"\n{rng.choice(lines)}"] if "\n" in tokens[at] else rng.choice((_ODD, words, alike or _ODD))
            tokens[at] = rng.choice(pool)
        try:
            scenario = read_scenario(parse("".join(tokens), "fuzz.yaml"), RULEBOOK)
        except NervousError as error:
            assert re.match(r"fuzz\.yaml:\d+: ", str(error))
            outcomes["refused"] += 1
        else:
            outcomes["failed" if first_miss(scenario) else "passed"] += 1
    assert min(outcomes.values()) > 10, outcomes


CALLS = """\
about: One of two calls hangs.
settings: {model: true, freeze_after: 1m}
timeline:
  - {at: 0s, call: [a, b], request: once, expect: healthy}
  - {at: 0s, call: b, tokens: every 1s}
  - {at: 1m, expect: FROZEN, actions: [snapshot, cut a]}
"""


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("cut a", "cut b", "expected `cut b`, but the actions for bot were [snapshot, cut a]"),
        ("cut a", "cut c", "`cut c` is not valid here"),
        ("model: true, ", "", "Add `settings: {model: true}`"),
        (", tokens: every 1s", "", "name a call and say what it does"),
        ("every 1s", "often", "Write it like once, every 2s, 170 B every 2s or never"),
    ],
)
def test_a_mistake_about_a_call_is_named(failure, before, after, message):
    assert failure(CALLS) is None and failure(CALLS.upper()) is None
    assert message in failure(CALLS.replace(before, after))


def test_reminders_are_checked_only_in_a_sim_that_expects_one(failure):
    down = """\
about: It stays down.
interval: 1m
settings: {remedy: none}
timeline:
  - {at: 0s, process: gone, expect: DEAD, actions: [snapshot, held, page]}
  - {at: 1h}
  - {at: 2h}
"""
    assert failure(down) is None
    assert "at 2h, no line expects `reminder`" in failure(down.replace("1h}", "1h, actions: reminder}"))


def test_with_no_fleet_budget_a_sim_has_release_1s(failure):
    text = (suite.SHIPPED / "dead-all-at-once.yaml").read_text()
    assert "halted" in failure(text.replace("fleet_kill_budget: 10/1h\n", ""))
