"""Daemons whose work shows only in a transcript, under a real armed supervisor: as `watch`, and as `tick`."""

import os
import shlex
import time
from pathlib import Path

import pytest

from tests.reflex.sensors.transcripts.records import append, user
from tests.support.fleet import Bot, alive
from tests.support.tools import wait_for

FREEZE_AFTER_S = 1.5


class Night:
    def __init__(self, fleet, runner):
        self.fleet, self.runner = fleet, runner
        fleet.run("init")

    def add(self, name, *options):
        bot = Bot(self.fleet, name, options)
        bot.words[1] = str(Path(__file__).with_name("scribe.py"))
        bot.sessions = bot.folder / "sessions"
        self.fleet.edit(
            name,
            pidfile=str(bot.pidfile),
            transcript=str(bot.sessions / ("only.jsonl" if "one-file" in options else "*.jsonl")),
            start=shlex.join(bot.words),
            freeze_after=f"{FREEZE_AFTER_S}s",
            unknown_after="1s",
            stay_up="0.5s",
        )
        return bot

    def begin(self, *bots):
        for bot in bots:
            assert bot.launch().pid
        self.fleet.arm(*bots)
        if self.runner == "watch":
            self.fleet.watch()
        self.until(lambda: all(self.memory(bot).state == "IDLE" for bot in bots), "every daemon to be IDLE")

    def memory(self, bot):
        return self.fleet.daemon(bot.name).memory

    def until(self, condition, what):
        if self.runner == "watch":
            return self.fleet.until(condition, what)
        return self.fleet.tick_until(lambda: condition() or time.sleep(0.4), what)

    def until_turn(self, bot, turn):
        self.until(lambda: self.memory(bot).reading.turn == turn, f"{bot.name} to be {turn}")

    def outlast_the_deadline(self):
        """By the supervisor's own count, which is slower than the clock when cycles are late."""
        counted_s, last = 0, self.fleet.status().last_cycle
        while counted_s < 2 * FREEZE_AFTER_S:
            last_cycle = self.until(lambda: (now := self.fleet.status().last_cycle) != last and now, "a cycle")  # noqa: B023
            counted_s, last = (
                counted_s + min(last_cycle.monotonic_s - last.monotonic_s, last_cycle.period_s),
                last_cycle,
            )

    def untouched(self, bot):
        return len(bot.starts) == 1 and alive(bot.pid) and "kill" not in self.fleet.kinds(bot.name)


@pytest.fixture(params=["watch", "tick"])
def night(fleet, request):
    return Night(fleet, request.param)


@pytest.mark.parametrize("layout", ["one-file", "a file a run"])
def test_an_unanswered_turn_is_restarted_once_and_reported_lost(night, fleet, layout):
    night.begin(bot := night.add("bot", layout))
    first, secret = bot.pid, "sk-live-0123456789abcdef"
    bot.send(f"hang with the key {secret} please")
    night.until(lambda: fleet.pages("frozen") and fleet.pages("work_lost"), "the restart and its loss")

    assert not alive(first)
    assert "turn that was under way is lost" in fleet.pages("work_lost")[0]["body"]
    assert fleet.log("bot", "work_lost")[0]["work"] == "lost" and not fleet.log("bot", "verified")
    snapshot = fleet.log("bot", "snapshot")[0]["snapshot"]
    assert snapshot["transcript_tail"][-1].endswith("prompt: hang with the key [redacted] please")
    assert fleet.model.address in snapshot["cause"]
    assert secret not in fleet.run("log", "--json").stdout + str(fleet.pages())

    # The unanswered prompt is still the transcript's last line, but it was not this process's.
    night.outlast_the_deadline()
    assert (night.memory(bot).state, len(bot.starts), len(fleet.pages("frozen"))) == ("IDLE", 2, 1)
    bot.send("hang again")
    night.until(lambda: len(bot.starts) == 3, "the new process's own hang to be caught")


def test_a_tool_call_a_question_and_a_back_off_are_not_hangs(night, fleet):
    turns = {"tool": "tool_running", "question": "awaiting_human", "backoff": "backoff"}
    night.begin(*(bots := [night.add(name) for name in turns]))
    messages = [bot.send(bot.name) for bot in bots]
    for bot in bots:
        night.until_turn(bot, turns[bot.name])
    night.outlast_the_deadline()
    for bot, message in zip(bots, messages, strict=True):
        assert night.memory(bot).vitals.silence_s == 0
        (bot.folder / "release").touch()
        night.until_turn(bot, "done")
        assert wait_for(lambda: bot.answered(message)) and night.untouched(bot)  # noqa: B023
    assert [entry for entry in fleet.log() if entry["kind"] == "incident"] == []


def test_a_question_left_too_long_is_overdue(night, fleet):
    bot = night.add("bot")
    fleet.edit("bot", overdue_after="3s")
    night.begin(bot)
    bot.send("question")
    (page,) = night.until(lambda: fleet.pages("overdue"), "the page")
    assert "asked a person a question" in page["body"]
    assert night.untouched(bot)


def test_yesterday_s_transcript_is_left_and_a_new_one_followed(night, fleet):
    bot, yesterday = night.add("bot"), time.time() - 86400
    os.utime(append(bot.sessions / "old.jsonl", user(), at=yesterday), (yesterday, yesterday))
    night.begin(bot)
    bot.send("hang for a moment")
    night.until_turn(bot, "awaiting_model")
    fleet.model.release("hang for a moment")
    night.until_turn(bot, "done")
    assert "old.jsonl" not in fleet.run("log", "--json").stdout

    bot.send("clear")
    bot.send("hang in the new file")
    night.until(lambda: fleet.log("bot", "work_lost"), "the restart")
    (line,) = fleet.log("bot", "snapshot")[-1]["snapshot"]["transcript_tail"]
    assert line.endswith("hang in the new file")


def test_two_live_transcripts_are_unknown_and_nothing_is_killed(night, fleet):
    night.begin(bot := night.add("bot"))
    bot.send("tool")
    night.until_turn(bot, "tool_running")
    append(bot.sessions / "neighbour.jsonl", user(), at=time.time())
    (page,) = night.until(lambda: fleet.pages("unknown"), "the page")
    night.outlast_the_deadline()
    assert "neighbour.jsonl" in page["body"]
    assert night.memory(bot).state == "UNKNOWN"
    assert night.untouched(bot)


def test_an_api_error_pages_once_even_across_our_own_restart(night, fleet):
    night.begin(bot := night.add("bot"))
    bot.send("error")
    (page,) = night.until(lambda: fleet.pages("api_error"), "the page")
    assert "401 bad key [redacted]" in page["body"]
    if night.runner == "watch":
        fleet.cycles(4)
        fleet.stop_watching(9)
        fleet.watch()
    night.outlast_the_deadline()
    # A page that was on its way when we died may be sent again, with the same id.
    assert {each["id"] for each in fleet.pages("api_error")} == {page["id"]}
    assert night.memory(bot).state == "OVERDUE"
    bot.send("ok")
    assert night.until(lambda: fleet.pages("resolved"), "its end")[0]["resolves"] == "api_error"
    assert night.untouched(bot)


def test_a_possible_permission_prompt_pages_and_is_left_to_a_person(night, fleet):
    night.begin(bot := night.add("bot", "terminal"))
    bot.hang()
    night.until(lambda: fleet.pages("frozen"), "the page")
    night.outlast_the_deadline()
    (page,) = fleet.pages("frozen")
    assert "not restarted: it may be waiting at a permission prompt" in page["body"]
    assert "may be waiting at a permission prompt" in fleet.run("status", check=False).stdout
    assert night.untouched(bot)

    assert "nervous restart bot" in page["next"]
    fleet.run("restart", "bot")
    assert len(bot.starts) == 2
