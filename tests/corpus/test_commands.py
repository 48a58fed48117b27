"""Lessons, decisions, beliefs, predictions and hypotheses, as a person uses them."""

import re
import shlex

import pytest

from nervous.corpus.ledgers import ledger
from tests.corpus.support import as_json, ok, refused, section
from tests.support.tools import ROOT


def test_the_manuals_examples_run_in_order(home):
    examples = re.findall(r"^nervous (.*)", (ROOT / "docs/corpus.md").read_text(), re.MULTILINE)
    for example in examples:
        ok(*shlex.split(example))
    assert {example.split()[0] for example in examples} == {"lesson", "decision", "belief", "prediction", "hypothesis"}


def test_brier_score_and_calibration_agree_with_a_worked_example(home):
    # ada: .01 + .81 + .04 + .09 + .49 = 1.44 over 5.   bob: 0 + .0625 + 1 = 1.0625 over 3.   Together: 2.5025 over 8.
    forecasts = [("ada", "0.9", "yes"), ("ada", "90%", "no"), ("ada", "0,2", "false"), ("ada", ".7", "TRUE")]
    forecasts += [("ada", "0.3", "true"), ("bob", "1", "true"), ("bob", "0.25", "false"), ("bob", "0", "true")]
    for number, (author, probability, outcome) in enumerate(forecasts, 1):
        added = as_json("prediction", "add", f"Forecast {number}", "-p", probability, "--due", "7d", "--author", author)
        ok("prediction", "grade", added["id"], outcome, "--author", "grader")
    ok("prediction", "add", "Still open", "0.5", "--due", "tomorrow", "--author", "bob")
    voided = as_json("prediction", "add", "Overtaken", "0.99", "--due", "2030-01-01T09:00Z", "--author", "bob")
    ok("prediction", "grade", voided["id"], "void", "--note", "The service was retired.")

    score = as_json("prediction", "score")
    assert (score["brier"], score["graded"], score["open"], score["void"]) == (pytest.approx(0.3128125), 8, 1, 1)
    assert {one["author"]: one["brier"] for one in score["authors"]} == pytest.approx(
        {"ada": 0.288, "bob": 0.354166667}
    )
    assert [tuple(one.values()) for one in score["calibration"]] == [
        (0.0, 0.1, 1, 0.0, 1.0),
        (0.2, 0.3, 2, 0.225, 0.0),
        (0.3, 0.4, 1, 0.3, 1.0),
        (0.7, 0.8, 1, 0.7, 1.0),
        (0.9, 1.0, 3, pytest.approx(2.8 / 3), pytest.approx(2 / 3)),
    ]
    assert "0.2880" in ok("prediction", "score", "--author", "ada")


def test_a_probability_and_a_kill_criterion_cannot_be_changed_even_by_a_well_chained_entry(home):
    ok("prediction", "add", "It ships.", "0.2", "--due", "2020-01-01")
    ok("hypothesis", "add", "It is DNS.", "--kill", "No failed look-up in five hangs.")
    refused("prediction", "grade", 1, "true", "--probability", "0.9")
    refused("prediction", "add", "It ships.", "0.9", "--due", "7d", "--supersedes", 1)
    refused("hypothesis", "close", 1, "survived", "--evidence", "x", "--kill", "Never.")
    assert "fixed" in refused("hypothesis", "add", "it is DNS", "--kill", "Never.")
    with ledger.writing(home, "predictions") as writer:
        writer.append(
            "prediction", "bot", {"supersedes": 1, "text": "It ships.", "probability": 0.9, "due": "2020-01-01"}
        )
        writer.append("grade", "bot", {"of": 1, "outcome": "true", "probability": 0.9})
    with ledger.writing(home, "hypotheses") as writer:
        writer.append("result", "bot", {"of": 1, "status": "survived", "kill_criterion": "Never."})
    assert as_json("prediction", "show", 1)["probability"] == 0.2
    assert as_json("prediction", "score")["brier"] == pytest.approx(0.64)
    assert as_json("hypothesis", "show", 1)["kill_criterion"] == "No failed look-up in five hangs."


def test_a_prediction_is_in_the_brief_from_its_due_date_until_it_is_graded_once(home):
    ok("prediction", "add", "Overdue.", "0.5", "--due", "2020-01-01")
    ok("prediction", "add", "Later.", "0.5", "--due", "in 3 weeks")
    assert [one["text"] for one in as_json("prediction", "list", "--due")] == ["Overdue."]
    due = section(ok("boot"), "Predictions due")
    assert ("Overdue." in due, "Later." in due) == (True, False)
    ok("prediction", "grade", 1, "true")
    assert "Overdue." not in ok("boot")
    assert "already graded true" in refused("prediction", "grade", 1, "false")
    assert "needs a note" in refused("prediction", "grade", 1, "false", "--regrade")
    ok("prediction", "grade", 1, "false", "--regrade", "--note", "I misread the log.")
    assert as_json("prediction", "show", 1)["outcome"] == "false"


def test_a_question_has_one_hypothesis_under_test(home):
    ok("hypothesis", "add", "It is DNS.", "--kill", "No failed look-up.", "--question", "Why does it hang?")
    second = ("hypothesis", "add", "No timeout.", "--kill", "It hangs with one.", "--question", "why does  it hang")
    assert "Hypothesis 1 is still under test" in refused(*second)
    ok("hypothesis", "add", "Big prompts.", "--kill", "Small ones too.", "--question", "Why is it slow?")
    ok("hypothesis", "close", 1, "falsified", "--evidence", "0 of 5.")
    assert "is closed (killed)" in refused("hypothesis", "close", 1, "survived", "--evidence", "On reflection.")
    ok(*second)
    assert [one["status"] for one in as_json("hypothesis", "list")] == ["killed", "testing", "testing"]


def test_a_belief_is_revised_by_evidence_and_keeps_its_history(home):
    ok("belief", "add", "The proxy drops idle streams.", "--probability", "0.2")
    refused("belief", "revise", 1, "0.9")
    assert "0.5" in ok("belief", "revise", 1, "--likelihood-ratio", 4, "--evidence", "Both hangs were idle.")
    ok("belief", "revise", 1, "95%", "--evidence", "Reproduced.")
    assert [one["probability"] for one in as_json("belief", "show", 1)["history"]] == [0.2, 0.5, 0.95]
    assert "[1, probability 0.95] The proxy" in ok("boot")
    assert "belief 1" in refused("belief", "add", "the proxy drops idle streams.", "0.5")


def test_a_correction_supersedes_and_the_old_entry_stays(home):
    ok("decision", "add", "Use Postgres.", "--why", "Habit.")
    ok("decision", "add", "Use SQLite.", "--why", "One host.", "--supersedes", 1)
    assert "Postgres" not in ok("decision", "list")
    assert "[superseded by 2] Use Postgres. Why: Habit." in ok("decision", "list", "--all")
    assert "already superseded" in refused("decision", "add", "Use files.", "--supersedes", 1)
    ok("lesson", "add", "-", "--pattern", "locks", stdin="Tpyo.\r\n")
    ok("lesson", "edit", 1, "Typo.")
    assert [(one["text"], one["pattern"]) for one in as_json("lesson", "list", "--all")] == [
        ("Tpyo.", "locks"),
        ("Typo.", "locks"),
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("lesson", "add", " "), "empty"),
        (("lesson", "add", "x" * 20_001), "limit of 20,000"),
        (("lesson", "add", "caf\udce9"), "not UTF-8"),
        (("lesson", "add", "x", "--pattern", "p" * 81), "limit of 80"),
        (("lesson", "add", "x", "--supersedes", 9), "no lesson 9"),
        (("lesson", "import", "absent.md"), "Cannot read"),
        *((("belief", "add", "x", "-p", bad), "not a probability") for bad in ("70", "nan", "-0.1", "101%", "likely")),
        *((("prediction", "add", "x", "0.5", "--due", bad), "not a due date") for bad in ("soon", "0001-01-01", "5")),
        (("prediction", "grade", 1, "maybe"), "not an outcome"),
        (("hypothesis", "add", "x", "--kill", ""), "kill criterion is empty"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_records_nothing(home, arguments, cause):
    assert cause in refused(*arguments)
    assert not any(path.stat().st_size for path in home.corpus.glob("*.jsonl"))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("why do retries hang?", [1]),
        ("retry-storm", [1]),
        ("CAFE", [2]),
        ("C++", [3]),
        ("c#", [4]),
        ("连接超时怎么办", [5]),
        ('" OR (', []),
        ("pool", [4, 3]),
    ],
)
def test_search_takes_a_persons_words(home, query, expected):
    ok("lesson", "add", "A retry with no limit is hanging the bot.", "--pattern", "retry-storm")
    for text in ("The café's network drops.", "C++ pools leak.", "C# has a pool.", "数据库连接超时要设置期限"):
        ok("lesson", "add", text)
    assert [one["id"] for one in as_json("lesson", "search", query)] == expected
