"""What is checked before a lesson goes on the permanent record."""

import pytest

from nervous.reflex.store import audit
from nervous.reflex.store.database import Store
from tests.corpus.support import as_json, ok, refused

RULE = "Give every model call a deadline."


def test_a_duplicate_is_pointed_out_and_not_stored(home):
    assert as_json("lesson", "add", RULE, "--pattern", "no-timeout") == {"id": 1}
    assert "duplicate of lesson 1" in ok("lesson", "add", "give every  model call a DEADLINE")
    assert as_json("lesson", "add", RULE, "--pattern", "No-Timeout")["duplicate"]
    assert len(as_json("lesson", "list")) == 1


def test_a_near_duplicate_or_another_pattern_is_stored_and_pointed_out(home):
    ok("lesson", "add", RULE)
    assert as_json("lesson", "add", "Never give every model call a deadline.")["similar"] == [1]
    assert "Added lesson 3. It is similar to lesson 1" in ok("lesson", "add", RULE, "--pattern", "hang")
    assert as_json("lesson", "add", "Rotate the logs.") == {"id": 4}


def test_a_withdrawn_lesson_can_be_added_again_and_its_history_is_shown(home):
    ok("lesson", "add", "First wording.")
    ok("lesson", "edit", 1, RULE)
    ok("lesson", "reject", 2, "--why", "The client does it.")
    shown = ok("lesson", "show", 1)
    assert RULE in shown
    assert "The client does it." in shown
    assert as_json("lesson", "add", RULE) == {"id": 4}


@pytest.mark.parametrize("text", ['Café "STRASSE"\nand Straße', "Cafe\u0301.", "连接要设置期限。", "\U0001f600"])
def test_a_duplicate_is_found_in_any_script_under_a_signed_seal(signed, text):
    ok("lesson", "add", text)
    assert as_json("lesson", "add", text).get("duplicate")


def test_spellings_of_a_pattern_are_one(home):
    for number, spelling in enumerate(["no-timeout", "No-Timeout", "no_timeout", "NO TIMEOUT"]):
        ok("lesson", "add", f"Rule {number}.", "--pattern", spelling)
    assert [one["pattern"] for one in as_json("lesson", "list", "--pattern", "No Timeout")] == ["no-timeout"] * 4


def test_an_incident_number_must_exist(home):
    assert "There is no incident 1" in refused("lesson", "add", RULE, "--incident", 1)
    with Store.open(home) as store:
        audit.append(store, "incident", "bot", 1, {"state": "DEAD", "reason": "gone"})
    for number in ("2", "#2", "0", "-1", "9" * 30):
        assert "There is no incident" in refused("lesson", "add", RULE, "--fingerprint", "f", "--incident", number)
    ok("lesson", "add", RULE, "--incident", "#1")
    ok("lesson", "add", "Another.", "--incident", "OPS-142")
    assert [one["incident"] for one in as_json("lesson", "list")] == ["1", "OPS-142"]


def test_no_ledger_stores_a_password(home):
    text = "The staging password is hunter2, so log in with that."
    assert as_json("lesson", "add", text)["redacted"]
    ok("lesson", "edit", 1, f"{text} Again.")
    ok("lesson", "import", "-", stdin=f"- {text} Imported.")
    ok("decision", "add", text, "--why", text)
    ok("belief", "add", text, "0.5", "--evidence", text)
    ok("prediction", "add", text, "0.5", "--due", "7d")
    ok("hypothesis", "add", text, "--kill", text)
    for path in home.corpus.glob("*.jsonl"):
        assert "password is [redacted], so" in path.read_text()
        assert "hunter2" not in path.read_text()


def as_agent(monkeypatch, run, *words):
    with monkeypatch.context() as patch:
        patch.setenv("NERVOUS_DAEMON", "bot")
        return run(*words, "--author", "operator")


def in_force():
    return [one["text"] for one in as_json("lesson", "list") if not one["draft"]]


@pytest.mark.parametrize(
    ("ruling", "standing"),
    [(("accept", 2), "No deadlines."), (("reject", 2), RULE), (("edit", 1, "Mine."), "Mine.")],
)
def test_an_agent_only_proposes_a_change_to_a_person_s_lesson(home, monkeypatch, ruling, standing):
    ok("lesson", "add", RULE)
    assert "is a proposal" in as_agent(monkeypatch, ok, "lesson", "edit", 1, "No deadlines.")
    assert as_json("lesson", "show", 2)["author"] == "bot" and in_force() == [RULE]
    assert ok("boot").index(RULE) < ok("boot").index("proposed in place of 1, an agent's] No deadlines.")
    assert "already proposes" in as_agent(monkeypatch, refused, "lesson", "edit", 1, "Again.")
    assert "only a person" in as_agent(monkeypatch, refused, "lesson", "edit", 2, "Again.")
    ok("lesson", *ruling)
    assert [(one["text"], one["disputed_by"]) for one in as_json("lesson", "list")] == [(standing, None)]


def test_an_agent_corrects_an_agent_s_lesson_and_withdraws_nothing_of_a_person_s(home, monkeypatch):
    ok("lesson", "add", RULE)
    ok("decision", "add", "Keep queues in SQLite.", "--why", "One host.")
    as_agent(monkeypatch, ok, "lesson", "add", "Retry twice.")
    as_agent(monkeypatch, ok, "lesson", "edit", 2, "Retry three times.")
    assert in_force() == [RULE, "Retry three times."] and "an agent's] Retry three times." in ok("boot")
    assert "is a person's" in as_agent(monkeypatch, refused, "lesson", "reject", 1)
    decision = ("decision", "add", "Drop them.", "--why", "Speed.", "--supersedes", 1)
    assert "is a person's" in as_agent(monkeypatch, refused, *decision)
