"""Arming several daemons, reviewing a cut, and armings that release 1 stored."""

import json

from click.testing import CliRunner

from nervous.cli.commands import arm
from nervous.reflex.config import arming
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.sensors.sockets import borrow
from nervous.reflex.store import controls
from nervous.reflex.store.database import Store
from tests.support.tools import ROOT


def test_several_daemons_are_armed_together_with_one_test_page_or_not_at_all(fleet):
    for name in ("one", "two"):
        fleet.edit(name, start="sleep 999")
    fleet.edit("unready", match="^no-such-program$")
    refused = fleet.run("arm", "one", "two", "unready", "--yes", check=False).stderr
    assert "unready cannot be armed" in refused and "`nervous arm one two`" in refused and not fleet.log(None, "armed")
    fleet.run("arm", "one", "two", "one", "--yes")
    assert [entry["daemon"] for entry in fleet.log(None, "armed")] == ["one", "two"] and len(fleet.pages()) == 1


def test_a_cut_that_shadow_held_back_waits_for_its_review_even_after_a_restart_by_hand(fleet):
    bot = fleet.add("bot", model=[fleet.model.url], freeze_after="1s")
    assert bot.pid
    fleet.watch()
    bot.hang()
    number = fleet.until_logged("bot", "would_cut")["incident"]
    (shown,) = json.loads(fleet.run("status", "--json").stdout)["daemons"]
    assert [(call["peer"], call["waiting_for"]) for call in shown["calls"]] == [(fleet.model.address, "first_byte")]
    assert "would_cut" in fleet.run("review").stdout
    fleet.run("restart", "bot")
    assert f"nervous review {number}" in fleet.run("arm", "bot", "--yes", check=False).stderr
    fleet.run("review", number, "right")
    assert "cuts in 1h and" in fleet.run("arm", "bot", "--yes").stdout


def test_an_arming_of_release_1_is_quietly_stored_under_today_s_digest(fleet):
    fleet.home.rulebook.write_bytes(next((ROOT / "tests/fixtures/release-1").rglob("rulebook.yaml")).read_bytes())
    fleet.save(fleet_budget="10/1h")
    fleet.edit("bot", match="^no-such-program$", job=True)
    settings = load_fleet(fleet.home)
    old, new = arming._release_1_digest(settings, "bot"), arming.digest(settings, "bot")
    assert old not in (None, new)
    with Store.open(fleet.home) as store:
        controls.arm(store, "bot", old, {})
        fleet.run("tick")
        assert controls.of(store, "bot").armed_digest == new
    assert fleet.kinds() == ["armed"] and fleet.daemon("bot").mode == "armed"


def test_arm_promises_no_cut_that_it_lacks_the_permission_for(fleet, monkeypatch):
    assert fleet.add("bot", model=[fleet.model.url]).pid
    fleet.run("tick")
    monkeypatch.setenv("NERVOUS_HOME", str(fleet.home.root))
    monkeypatch.setattr(borrow, "obstacle", lambda _: "Yama forbids it")
    said = CliRunner().invoke(arm.command, ["bot"]).output
    assert "may make up to 3 restarts in 1h\n" in said and "cannot be cut: Yama forbids it" in said
