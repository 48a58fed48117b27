"""The record of a real supervisor watching real daemons, replayed."""

import json
import os
import signal

from nervous.reflex.core.policy import State


def backtest(fleet, *flags):
    return json.loads(fleet.run("backtest", "--json", *flags).stdout)


def assert_exact(fleet, *flags):
    result = backtest(fleet, *flags)
    for daemon in result["daemons"]:
        assert (daemon["changed"], daemon["changes"]) == (0, [])
        assert daemon["readings"] == len(fleet.readings(daemon["name"])) > 0
    return {daemon["name"]: daemon["restarts"] for daemon in result["daemons"]}


def logged_changes(fleet, name):
    return [entry["state"] for entry in fleet.log(name, "state")]


def stored_changes(fleet, name):
    """The same, worked out from the readings, so that the replay is held to more than its own store."""
    states, unwell = [each.state for each in fleet.readings(name)], {"DEAD", "UNKNOWN", "FROZEN", "OVERDUE"}
    return [
        now for before, now in zip([None, *states], states, strict=False) if before != now and {before, now} & unwell
    ]


def test_a_watch_replays_exactly_across_its_own_death_and_an_edit(fleet):
    armed, shadow, slow = fleet.add("armed"), fleet.add("shadow"), fleet.add("slow", freeze_after="1m")
    fleet.arm(armed)
    fleet.watch()
    slow.send("slow")
    shadow.hang()
    fleet.until_logged("shadow", "would_restart")
    armed.hang()
    fleet.until_state("armed", State.WAITING, State.FROZEN)
    fleet.stop_watching(signal.SIGKILL)
    fleet.watch()
    fleet.until_logged("armed", "verified")
    fleet.until_state("slow", State.WORKING)
    os.kill(slow.pid, signal.SIGKILL)
    fleet.until_logged("slow", "would_restart")
    fleet.stop_watching()
    restarts = assert_exact(fleet)
    assert all(each["live"] == each["replay"] >= 1 for each in restarts.values())

    fleet.watch()
    fleet.edit("shadow", freeze_after="1h", signs="tcp")
    fleet.until_logged("shadow", "closed")
    fleet.stop_watching()
    assert_exact(fleet, "--as-recorded")
    for name in restarts:
        assert stored_changes(fleet, name) == logged_changes(fleet, name)
    (change,) = backtest(fleet, "shadow")["daemons"][0]["changes"]
    assert (change["live"]["state"], change["replay"]) == ("FROZEN", None)
    assert change["incident"] == fleet.log("shadow", "would_restart")[0]["incident"]

    for incident in fleet.log(None, "incident"):
        said = fleet.run("sim", "add", incident["incident"]).stdout
        assert "It passes" in said
    assert "3 recorded" in fleet.run("sim", fleet.home.sims).stdout


def test_ticks_replay_exactly_and_a_false_alarm_blocks_arming_until_it_is_tuned_out(fleet):
    bot = fleet.add("bot")
    message = bot.hang()
    fleet.tick_until(lambda: fleet.log("bot", "would_restart"), "a false alarm")
    fleet.model.release(fleet.model.prompts[-1])
    fleet.tick_until(lambda: bot.answered(message) and fleet.log("bot", "closed"), "the slow answer")
    assert assert_exact(fleet) == {"bot": {"live": 1, "replay": 1}}
    assert stored_changes(fleet, "bot") == logged_changes(fleet, "bot")

    fleet.run("review", 1, "wrong")
    assert fleet.run("arm", "bot", "--yes", check=False).returncode != 0
    (found,) = json.loads(fleet.run("calibrate", "bot", "--json").stdout)["daemons"]
    fleet.edit("bot", **dict(change.split("=") for change in found["command"].split()[3:]))
    fleet.run("tick")
    assert_exact(fleet, "--as-recorded")
    assert backtest(fleet)["daemons"][0]["restarts"] == {"live": 1, "replay": 0}
    assert "It passes" in fleet.run("sim", "add", 1).stdout
    fleet.arm(bot)
