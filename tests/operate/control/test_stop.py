"""`nervous stop`, and a `nervous restart` that is interrupted."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest

from nervous.reflex.store import controls
from nervous.reflex.store.database import FORMAT, Store
from tests.support.fleet import alive
from tests.support.managers import Pm2, Supervisord
from tests.support.systemd import Systemd
from tests.support.terminals import SHELL
from tests.support.tools import ROOT


def test_it_stays_down_with_no_page_until_it_is_started_by_name(fleet):
    bot = fleet.add("bot")
    first = bot.pid
    fleet.arm(bot)
    fleet.watch()
    assert json.loads(fleet.run("stop", "bot", "--json").stdout) == {"stopped": [{"name": "bot", "pids": [first]}]}
    fleet.until_state("bot", "DEAD")
    fleet.run("pause", "bot", "--for", "0.1s")
    for command in (["resume", "bot"], ["start"], ["restart", "bot"]):
        done = fleet.run(*command, check=False)
        assert "nervous start bot" in done.stdout + done.stderr
    fleet.cycles(3)
    shown = fleet.run("status")
    assert "armed, stopped" in shown.stdout and not shown.stderr
    assert not alive(first) and bot.starts == [first] and [page["topic"] for page in fleet.pages()] == ["test"]

    fleet.run("start", "bot")
    os.kill(fleet.until_state("bot", "IDLE").pid, signal.SIGKILL)
    fleet.until_logged("bot", "verified")


def test_a_stopped_daemon_that_is_started_by_hand_is_watched_again(fleet):
    bot = fleet.add("bot", freeze_after="1s")
    assert bot.pid
    fleet.watch()
    fleet.run("stop", "bot")
    bot.launch()
    assert "something else" in fleet.until_logged("bot", "started")["reason"]
    bot.hang()
    fleet.until_paged("frozen")


def test_a_mistaken_stop_ends_nothing(fleet):
    bot = fleet.add("bot")
    first = bot.pid
    for words, said in [([], "nervous-stop"), (["off"], "nervous-stop off"), (["bot", "bto"], "Did you mean `bot`")]:
        done = fleet.run("stop", *words, check=False)
        assert done.returncode and said in done.stderr
    assert not fleet.home.stop.exists()
    fleet.home.stop.touch()
    assert "kill switch" in fleet.run("stop", "bot", check=False).stderr
    fleet.run("tick")
    assert alive(first) and not fleet.daemon("bot").stopped


@pytest.mark.parametrize("kind", [Pm2, Supervisord])
def test_a_manager_stops_it_starts_it_and_shows_its_output(fleet, kind):
    with kind(fleet) as manager:
        bot = fleet.add("bot", launch=False, start=None, **manager.entry("bot"))
        (script := fleet.root / "bot.sh").write_text(f"echo hello from bot; exec {bot.command}\n")
        bot.words, bot.command = ["/bin/sh", str(script)], f"/bin/sh {script}"
        manager.run(bot)
        first = bot.pid
        assert "hello from bot" in fleet.run("logs", "bot").stdout
        fleet.run("stop", "bot")
        assert not alive(first) and manager.pid("bot") == 0
        fleet.run("start", "bot")
        assert alive(manager.pid("bot"))


def test_a_database_of_release_1_is_read_as_it_is_and_upgraded_by_the_first_stop(fleet):
    shutil.copy(next((ROOT / "tests/fixtures/release-1").rglob("nervous.db")), fleet.home.database)
    with Store.read(fleet.home) as reader:
        before = controls.read(reader)
        assert reader.value("PRAGMA user_version") == 1 and before
        fleet.edit("new", start="sleep 999")
        fleet.run("stop", "new")
        after = controls.read(reader)
    assert after.pop("new").stopped_at and after == before
    with closing(sqlite3.connect(fleet.home.database)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (FORMAT,)


def test_an_order_to_restart_ends_with_its_command(fleet):
    bot = fleet.add("bot")
    first = bot.pid
    watch = fleet.watch()
    fleet.until_state("bot", "IDLE")
    with Store.open(fleet.home) as store, store.transaction():  # so that it is not stopped while it holds the lock
        watch.send_signal(signal.SIGSTOP)
    order = fleet.spawn([*fleet.program, "restart", "bot"])
    fleet.until_logged("bot", "restart_requested")
    order.kill()
    order.wait()
    watch.send_signal(signal.SIGCONT)
    fleet.cycles(4)
    assert alive(first) and "incident" not in fleet.kinds("bot")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_order_that_is_interrupted_during_the_snapshot_kills_nothing_later(fleet, number):
    bot = fleet.add("bot")
    first, spy = bot.pid, fleet.root / "py-spy"
    spy.write_text(f"#!/bin/sh\n[ -e {spy}.ran ] || kill -{number:d} $PPID\ntouch {spy}.ran\nsleep 60\n")
    spy.chmod(0o755)
    order = fleet.spawn([*fleet.program, "restart", "bot"], env=fleet.environment | {"NERVOUS_PY_SPY": str(spy)})
    assert order.wait() != 0
    fleet.tick_until(lambda: not fleet.daemon("bot").memory.case.requested, "the order to be dropped")
    fleet.run("tick")
    assert alive(first) and "kill" not in fleet.kinds("bot") and not fleet.pages()


def test_ctrl_c_after_the_kill_does_not_leave_the_daemon_down(fleet):
    fleet.edit(
        "bot", start="trap 'touch told' TERM; touch ready; while [ ! -e go ]; do sleep 0.1; done; rm go", grace="2m"
    )
    fleet.run("start", "bot")
    fleet.until((fleet.home.root / "ready").exists, "its trap")
    order = fleet.spawn([*fleet.program, "restart", "bot"])
    fleet.until((fleet.home.root / "told").exists, "the TERM")
    order.send_signal(signal.SIGINT)
    (fleet.home.root / "go").touch()
    assert order.wait() != 0
    assert alive(fleet.log("bot", "restart")[0]["pid"])


def test_systemd_stops_and_starts_a_unit(tmp_path):
    with Systemd(tmp_path / "host") as host, host.fleet(tmp_path) as fleet:
        host.add_unit("bot.service", "[Service]\nExecStart=/bin/sleep 999\nRestart=always\n")
        host.systemctl("start", "bot.service")
        fleet.edit("bot", unit="user/bot.service")
        fleet.run("stop", "bot")
        assert host.show("bot.service", "ActiveState") == "inactive"
        fleet.run("start", "bot")
        assert host.show("bot.service", "ActiveState") == "active"


def test_a_pane_survives_a_stop_and_gets_its_command_back(fleet, tmux):
    pane = tmux.open("new-session", "-s", "agents", *SHELL)
    bot = tmux.bot("bot", "agents")
    tmux.type(pane, bot.command)
    first = bot.pid
    fleet.tick_until(lambda: fleet.daemon("bot").pid == first, "the pane's process")
    fleet.run("stop", "bot")
    assert not alive(first) and tmux.panes() == [pane]
    fleet.run("start", "bot")
    fleet.until(lambda: bot.starts[1:], "its second start")
