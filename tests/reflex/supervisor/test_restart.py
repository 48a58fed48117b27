"""The main job, on real processes: see a hang, capture why, restart it."""

import json
import os
import signal
import sys

import pytest

from tests.support.fleet import DAEMONS, alive


def line_of(code):
    return next(n for n, line in enumerate((DAEMONS / "bot.py").read_text().splitlines(), 1) if code in line)


def test_a_hang_is_caught_in_shadow_and_restarted_once_armed(fleet):
    fleet.run("init")
    bot = fleet.add("bot", "openai")
    first = bot.pid
    fleet.watch()
    message = bot.hang()

    page = fleet.until_paged("frozen")
    place = f"in `call_model`, bot.py:{line_of('answer = CLIENT.chat.completions.create')}"
    assert fleet.model.address in page["cause"] and place in page["body"]
    assert "nervous review 1" in page["next"]
    fleet.cycles(4)
    assert fleet.kinds("bot") == ["state", "incident", "snapshot", "would_restart", "page"]
    (shown,) = json.loads(fleet.run("status", "--json").stdout)["daemons"]
    assert (shown["name"], shown["state"], shown["mode"], shown["pid"]) == ("bot", "FROZEN", "shadow", first)
    assert alive(first)

    fleet.run("review", 1, "right")
    fleet.arm(bot)
    fleet.until_logged("bot", "verified")
    story = [json.loads(line) for line in fleet.run("log", "--json").stdout.splitlines()]
    acts = [entry["kind"] for entry in story if entry["kind"] in ("armed", "snapshot", "kill", "restart", "verified")]
    assert acts == ["snapshot", "armed", "snapshot", "kill", "restart", "verified"]
    assert [entry["seq"] for entry in story] == list(range(1, len(story) + 1))
    assert bot.answered(message) and not alive(first) and bot.starts == [first, bot.pid]
    assert place in fleet.run("incident", "show", 1).stdout
    fleet.run("audit", "verify")

    assert fleet.stop_watching() == 0
    assert alive(bot.pid)
    assert "kill  ending pid" in (fleet.root / "watch.out").read_text()


def test_the_snapshot_and_the_kill_are_in_the_log_before_the_first_signal(fleet):
    witness = f"""
import json, os, signal, subprocess, sys, time
def tell(*_):
    log = subprocess.run([{fleet.program[0]!r}, "log", "--json"], capture_output=True, text=True).stdout
    open("seen.json", "w").write(json.dumps([json.loads(line)["kind"] for line in log.splitlines()]))
    os._exit(0)
signal.signal(signal.SIGTERM, tell)
open("ready", "w").close()
time.sleep(86400)
"""
    (fleet.home.root / "witness.py").write_text(witness)
    fleet.edit("bot", start=f"{sys.executable} witness.py", pending_command="test -e ready && echo 1 || echo 0")
    fleet.edit("bot", freeze_after="1s", grace="2m", budget="1/1h")
    fleet.run("arm", "bot", "--yes")
    fleet.run("start", "bot")
    fleet.watch()
    fleet.until_logged("bot", "restart")
    seen = json.loads((fleet.home.root / "seen.json").read_text())
    assert seen.index("snapshot") < seen.index("kill") and "restart" not in seen


@pytest.mark.parametrize("found_by", ["pidfile", "match", "launch", "daemonized"])
def test_each_way_of_naming_a_process_survives_a_hang_and_a_crash(fleet, found_by):
    bot = fleet.add("bot", launch=False)
    entries = {
        "pidfile": {},
        "match": {"pidfile": None, "match": rf"bot\.py {bot.folder} "},
        "launch": {"pidfile": None},
        "daemonized": {"start": f"setsid {bot.command} &"},
    }
    fleet.edit("bot", **entries[found_by])
    fleet.run("start", "bot")
    assert f"already running, as pid {bot.pid}" in fleet.run("start", "bot").stdout
    fleet.arm(bot)
    fleet.watch()
    message = bot.hang()
    fleet.until_logged("bot", "verified")
    assert bot.answered(message)
    os.kill(bot.pid, signal.SIGKILL)
    fleet.until_logged("bot", "verified", 2)
    fleet.until(lambda: len(bot.starts) == 3, "the third copy")
    assert [alive(pid) for pid in bot.starts] == [False, False, True]
    fleet.until_paged("dead")
    fleet.run("refresh")  # this home has no corpus, and that is no news
    assert [page["topic"] for page in fleet.pages()] == ["test", "frozen", "dead"]


def test_the_whole_tree_ends_though_it_ignores_term_is_stopped_or_was_reparented(fleet):
    bot = fleet.add("bot", "ignore-term", "orphan")
    first = bot.pid
    orphan = int(fleet.until(lambda: (path := bot.folder / "orphan").exists() and path.read_text(), "the orphan"))
    fleet.arm(bot)
    fleet.watch()
    fleet.cycles(2)
    (bot.folder / "leave").touch()
    os.kill(first, signal.SIGSTOP)
    message = bot.send("ok")
    fleet.until_logged("bot", "verified")
    assert not alive(first) and not alive(orphan) and bot.answered(message)


def test_a_poison_message_is_named_and_the_reflex_halts_until_it_is_resumed(fleet):
    bot = fleet.add("bot", budget="2/1h", freeze_after="1s")
    assert bot.pid
    fleet.arm(bot)
    fleet.watch()
    poison = bot.hang(once=False)
    halt = fleet.until_paged("halted")
    assert poison in halt["body"] and "nervous resume bot" in halt["next"]
    assert fleet.kinds("bot").count("restart_failed") == 2

    fleet.stop_watching(signal.SIGKILL)
    fleet.watch()
    fleet.cycles(4)
    assert fleet.daemon("bot").mode == "halted" and len(bot.starts) == 3
    assert "budget" in fleet.run("restart", "bot", check=False).stderr or "halted" in fleet.run("log").stdout

    (bot.inbox / poison).write_text("ok")
    fleet.run("resume", "bot")
    fleet.until_logged("bot", "verified")
    assert fleet.daemon("bot").mode == "armed" and len(bot.starts) == 4


def test_a_start_that_dies_at_once_fails_and_spends_the_budget(fleet):
    fleet.edit("bot", start="echo 'no such model' >&2; exit 1", budget="2/1h")
    fleet.run("arm", "bot", "--yes")
    fleet.watch()
    fleet.until_paged("halted")
    assert fleet.kinds("bot").count("restart") == 2 and fleet.pages("restart_failed")
    assert "no such model" in fleet.log("bot", "snapshot")[-1]["snapshot"]["log_tail"]


def test_an_outage_restarts_one_daemon_and_pages_once(fleet):
    bots = [fleet.add(f"bot{number}", freeze_after="3s", budget="1/1h") for number in range(3)]
    fleet.arm(*bots)
    for bot in bots:
        assert bot.pid
        bot.send("hang as the provider is down")
    fleet.until(lambda: len(fleet.model.prompts) == 3, "three calls")
    fleet.watch()
    fleet.until(lambda: fleet.log(None, "restart_failed"), "the one restart to fail")
    assert len(fleet.log(None, "kill")) == 1
    fleet.until_paged("outage")
    assert [page["topic"] for page in fleet.pages() if page["topic"] != "test"] == ["outage"]
    fleet.model.release("hang as the provider is down")
    for bot in bots:
        fleet.until_state(bot.name, "IDLE")


def test_an_outage_of_relayed_daemons_with_no_queue_ends_when_one_is_answered(fleet):
    fleet.environment["OPENAI_BASE_URL"] = f"{fleet.model.url}/v1"
    entry = {"inbox": None, "model": [fleet.model.url], "relay": True, "freeze_after": "3s"}
    bots = [fleet.add(name, "relayed", launch=False, **entry) for name in "abc"]
    for bot in bots:
        fleet.run("start", bot.name)
        bot.send(f"hang {bot.name}")
    fleet.until_logged(None, "would_hedge", 3)  # so the first cycle finds all three past their deadline
    fleet.watch()
    fleet.until_paged("outage")
    fleet.model.release("hang a")
    assert fleet.until_logged(None, "outage_over")["reason"] == "a replied"
    fleet.until_paged("frozen", 2)
    assert {page["daemon"] for page in fleet.pages("frozen")} == {"b", "c"}


def test_a_daemon_with_no_way_back_is_captured_and_paged_about_and_never_killed(fleet):
    bot = fleet.add("bot", start=None, freeze_after="1s")
    bot.hang()
    fleet.watch()
    assert "no `start` or `restart`" in fleet.until_paged("frozen")["body"]
    assert "no way to be brought back" in fleet.run("arm", "bot", "--yes", check=False).stderr
    assert fleet.run("restart", "bot", check=False).returncode == 1
    assert "snapshot" in fleet.kinds("bot") and "kill" not in fleet.kinds("bot") and alive(bot.pid)


@pytest.mark.parametrize("watching", [True, False])
def test_restart_rehearses_the_whole_path(fleet, watching):
    bot = fleet.add("bot")
    first = bot.pid
    if watching:
        fleet.watch()
    assert "bot was restarted, and is verified" in fleet.run("restart", "bot", "--wait", "5m").stdout
    steps = [kind for kind in fleet.kinds("bot") if kind in ("snapshot", "kill", "restart", "verified")]
    assert steps == ["snapshot", "kill", "restart", "verified"]
    assert bot.starts == [first, bot.pid] and not alive(first)
    assert fleet.daemon("bot").restarts == 0 and fleet.daemon("bot").mode == "shadow"
    assert "incident" not in fleet.kinds("bot")


def test_a_tree_that_holds_another_daemon_is_refused(fleet):
    inner = fleet.add("inner", launch=False)
    outer = fleet.add("outer", launch=False, freeze_after="1s")
    fleet.spawn(["sh", "-c", f"{inner.command} & exec {outer.command}"])
    assert inner.pid and outer.pid
    fleet.arm(outer)
    fleet.watch()
    outer.hang()
    assert "holds another daemon, inner" in fleet.until_paged("frozen")["body"]
    assert alive(inner.pid) and alive(outer.pid) and not fleet.log(None, "kill")
