"""A real hang becomes a sim and a lesson, which the next agent reads and the next page quotes."""

import json
import os
import shlex
import signal
from pathlib import Path

import psutil
import pytest

from nervous.corpus import layout
from nervous.corpus.ledgers import ledger
from tests.corpus.support import edit_lines, section
from tests.support.tools import NERVOUS


def watched(fleet, *, gated=True, **entry):
    """An armed bot. When gated, its `start` begins with `nervous boot`."""
    fleet.run("init")
    bot = fleet.add("bot", **entry)
    if gated:
        fleet.edit("bot", start=f"{shlex.quote(NERVOUS)} boot -- {bot.command}", start_within="1m")
    fleet.arm(bot)
    fleet.watch()
    return bot


def brief_given_to(bot):
    return Path(psutil.Process(bot.pid).environ()["NERVOUS_BRIEF"]).read_text()


def lessons(fleet, *options):
    return json.loads(fleet.run("lesson", "list", "--json", *options).stdout)


def hang_until_restarted(fleet, bot):
    count = len(fleet.log("bot", "verified")) + 1
    message = bot.hang()
    fleet.until_logged("bot", "verified", count)
    fleet.until(lambda: bot.answered(message), "the successor's answer")
    return message


def test_a_hang_is_drafted_once_told_to_its_successor_and_quoted_when_it_comes_again(fleet):
    bot = watched(fleet)
    message = hang_until_restarted(fleet, bot)

    snapshot = fleet.log("bot", "snapshot")[0]["snapshot"]
    [draft] = lessons(fleet)
    assert (draft["draft"], draft["incident"], draft["pattern"]) == (True, "1", "silent-connection")
    assert (draft["cause"], draft["fingerprint"]) == (snapshot["cause"], snapshot["fingerprint"])
    assert fleet.model.address in draft["text"]
    fleet.run("sim", "run", fleet.home.root / draft["sim"])

    # This brief was written as the first act of `start`, before the restart could be verified.
    told = section(brief_given_to(bot), "You were restarted")
    assert "The reflex restarted bot" in told
    assert "because it hung" in told
    assert f"[cause] {snapshot['cause']}" in told
    assert f"[in the middle of] the message {message}" in told
    assert f"[lesson 1 from this hang, draft until a person accepts it] {draft['text']}" in told
    assert "You were restarted" not in fleet.run("boot", "--daemon", "another").stdout
    assert "Lesson" not in fleet.pages("frozen")[0]["body"]

    second = hang_until_restarted(fleet, bot)
    assert f"This hang is known. Lesson 1: (draft) {draft['text']}" in fleet.until_paged("frozen", 2)["body"]
    assert f"the message {second}" in section(brief_given_to(bot), "You were restarted")
    fleet.run("refresh")
    assert lessons(fleet, "--all") == [draft]

    fleet.run("lesson", "accept", 1, "Pass timeout=60 to urlopen.")
    hang_until_restarted(fleet, bot)
    assert "Lesson 2: Pass timeout=60 to urlopen." in fleet.until_paged("frozen", 3)["body"]
    assert "[lesson 2 from this hang] Pass timeout=60 to urlopen." in brief_given_to(bot)
    assert [(one["sim"], one["fingerprint"]) for one in lessons(fleet)] == [(draft["sim"], draft["fingerprint"])]


def test_with_no_gate_the_supervisor_has_it_drafted_and_another_hang_gets_its_own(fleet):
    bot = watched(fleet, gated=False)
    hang_until_restarted(fleet, bot)
    index = layout.hot_index_path(fleet.home)
    fleet.until(lambda: index.exists() and "[1, draft] silent-connection" in index.read_text(), "the hot index")
    assert "[incident 1, FROZEN, restarted, its work: not known, lesson 1]" in fleet.run("boot").stdout

    fleet.run("lesson", "reject", 1, "--why", "Known.")
    os.kill(bot.pid, signal.SIGSTOP)
    bot.send("ok")
    fleet.until_logged("bot", "verified", 2)
    fleet.run("refresh")
    assert [(one["pattern"], one["incident"]) for one in lessons(fleet)] == [("stopped-process", "2")]


def test_a_hang_cured_by_a_cut_is_drafted_with_a_sim_and_listed_in_the_brief(fleet):
    fleet.run("init")
    bot = fleet.add("bot", "openai", model=f"http://{fleet.model.address}", freeze_after="4s")
    fleet.arm(bot)
    fleet.watch()
    bot.hang()
    assert fleet.until_logged("bot", "unverified")["remedy"] == "cut"
    fleet.until(lambda: lessons(fleet), "the draft")
    [draft] = lessons(fleet)
    assert (draft["draft"], draft["incident"], draft["pattern"]) == (True, "1", "silent-connection")
    fleet.run("sim", "run", fleet.home.root / draft["sim"])
    brief = fleet.run("boot", "--daemon", "bot").stdout
    assert "call cut, its work: not known, lesson 1]" in section(brief, "Recent incidents")
    assert "You were restarted" not in brief


def test_a_successor_hears_of_the_turn_that_was_cut_short(fleet, tmp_path):
    transcript = tmp_path / "session.jsonl"
    transcript.touch()
    bot = watched(fleet, inbox=None, transcript=str(transcript))
    fleet.until_state("bot", "IDLE")
    transcript.write_text(json.dumps({"role": "user", "content": "Sort the inbox."}) + "\n")
    fleet.until(lambda: len(bot.starts) == 2 and bot.pid == bot.starts[1], "the successor")
    assert "[in the middle of] a turn that was waiting for the model" in brief_given_to(bot)


def test_a_crash_is_told_but_teaches_no_lesson(fleet):
    bot = watched(fleet)
    fleet.until_state("bot", "IDLE")
    os.kill(bot.pid, signal.SIGKILL)
    fleet.until_logged("bot", "verified")
    assert "because it had died" in section(brief_given_to(bot), "You were restarted")
    fleet.run("refresh")
    assert lessons(fleet) == []


def test_a_stopped_writer_costs_the_successor_its_lesson_and_not_its_boot(fleet):
    bot = watched(fleet)
    with ledger.writing(fleet.home, "lessons"):
        hang_until_restarted(fleet, bot)
        assert "because it hung" in brief_given_to(bot)
        assert lessons(fleet) == []
    fleet.until(lambda: lessons(fleet), "the draft")


def test_with_a_damaged_corpus_the_reflex_restarts_and_the_lesson_waits_for_the_repair(fleet):
    bot = watched(fleet, gated=False)
    fleet.run("lesson", "add", "An old lesson.")
    edit_lines(layout.ledger_path(fleet.home, "lessons"), lambda lines: [b"rubbish\n"])
    hang_until_restarted(fleet, bot)
    assert "lessons.jsonl:1" in fleet.until_paged("corpus")["body"]
    fleet.run("corpus", "repair", "--yes")
    fleet.run("refresh")
    assert [one["incident"] for one in lessons(fleet)] == ["1"]


def test_a_gated_agent_stays_down_on_a_damaged_corpus_and_a_person_hears_why(fleet):
    bot = watched(fleet)
    (fleet.home.corpus / "constitution.md").write_text("Anything goes.\n")
    bot.hang()
    fleet.until_logged("bot", "restart_failed")
    page = fleet.until_paged("corpus")
    assert (page["daemon"], "constitution.md:1" in page["body"]) == ("bot", True)
    assert len(bot.starts) == 1


def test_the_reflex_restarts_when_no_module_of_the_corpus_can_be_imported(fleet, tmp_path):
    fleet.run("init")
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['nervous.corpus'] = None\n")
    fleet.environment["PYTHONPATH"] = str(tmp_path)
    bot = fleet.add("bot")
    fleet.arm(bot)
    fleet.watch()
    hang_until_restarted(fleet, bot)
    assert fleet.until_paged("frozen")
    with pytest.raises(AssertionError, match="ModuleNotFoundError"):
        fleet.run("boot")
