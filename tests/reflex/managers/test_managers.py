"""Daemons that have a manager of their own, and the settings for starting one that has none."""

import os
import re
import signal
import subprocess

import psutil
import pytest

from nervous.reflex.actions.output import last_output
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core.reading import Exit
from nervous.reflex.managers.base import Verb
from nervous.reflex.managers.lookup import locator_for, manager_of
from nervous.reflex.sensors.process.table import ProcessTable
from tests.support.fleet import alive
from tests.support.managers import Pm2, Supervisord
from tests.support.steps import hang_and_recover, outlast_deadline, reason, untouched, watch_armed
from tests.support.tools import wait_for


@pytest.mark.parametrize("kind", [Pm2, Supervisord])
def test_a_hang_is_restarted_once_by_its_manager_and_a_crash_is_left_to_it(fleet, kind):
    with kind(fleet) as manager:
        bot, neighbour = (fleet.add(name, launch=False, start=None, **manager.entry(name)) for name in ("bot", "bot-2"))
        manager.run(bot, neighbour)
        watch_armed(fleet, bot, neighbour)
        hang_and_recover(fleet, bot)
        assert manager.pid("bot") == bot.pid and not alive(bot.starts[0])

        os.kill(bot.pid, signal.SIGKILL)
        fleet.until(lambda: fleet.daemon("bot").memory.instance.pid in bot.starts[2:], "its manager's own restart")
        fleet.cycles(4)
        assert len(bot.starts) == 3 and len(fleet.log("bot", "restart")) == 1
        assert untouched(fleet, neighbour) and manager.pid("bot-2") == neighbour.pid


@pytest.mark.parametrize(
    ("command", "said"), [("echo no such program; exit 3", "status 3"), ("sleep 600", "within 1s")]
)
def test_a_restart_command_that_fails_or_hangs_is_paged_and_we_send_no_signal(fleet, command, said):
    bot = fleet.add("bot", start=None, restart=command, restart_timeout="1s", budget="1/1h")
    watch_armed(fleet, bot)
    bot.hang()
    assert said in fleet.until_logged("bot", "restart_failed")["reason"]
    fleet.until_paged("restart_failed")
    assert alive(bot.pid) and len(bot.starts) == 1


def test_start_gets_its_cwd_and_env_file_and_a_bad_file_stops_the_kill(fleet):
    variables = fleet.root / "bot.env"
    variables.write_text("PLAIN=1\nthis is not a setting\n")
    bot = fleet.add("bot", cwd="../bot", env_file="../bot.env")
    watch_armed(fleet, bot)
    bot.hang()
    assert "bot.env:2: this is not NAME=value" in fleet.until_logged("bot", "held")["reason"]
    assert untouched(fleet, bot) and alive(bot.pid)

    variables.write_bytes("\ufeff# keys\r\nexport PLAIN=1\r\n\r\nQUOTED='a $b # é'\r\nEMPTY=\r\n".encode())
    fleet.until_logged("bot", "verified")
    process = psutil.Process(bot.pid)
    assert process.cwd() == str(bot.folder)
    assert process.environ().items() >= {"PLAIN": "1", "QUOTED": "a $b # é", "EMPTY": ""}.items()


def test_signs_decide_whether_a_spinner_is_life(fleet):
    counted, discounted = fleet.add("counted"), fleet.add("discounted", signs=["reply", "tcp"], start=None)
    fleet.watch()
    for bot in (counted, discounted):
        bot.send("spin")
    fleet.until_state("discounted", "FROZEN")
    outlast_deadline(fleet, "counted")
    assert not fleet.log("counted", "state")


@pytest.mark.parametrize("found_by", ["match", "pidfile"])
def test_a_job_is_idle_between_runs_and_a_hung_run_is_ended_not_started(fleet, found_by):
    keys = {"match": re.escape(f"bot.py {fleet.root}/nightly "), "pidfile": None} if found_by == "match" else {}
    bot = fleet.add("nightly", launch=False, job=True, start=None, inbox=None, **keys)
    fleet.watch()
    fleet.until_state("nightly", "IDLE")
    fleet.arm(bot)

    bot.send("slow")
    bot.send("child_for_ever")
    fleet.spawn(["/bin/sh", "-c", f"{bot.command} >> /dev/null; echo $? > {bot.folder}/status"])  # as cron runs it
    outlast_deadline(fleet, "nightly")
    assert untouched(fleet, bot)
    fleet.model.release("slow")
    (child,) = wait_for(psutil.Process(bot.pid).children)
    fleet.until_logged("nightly", "verified")
    fleet.until_state("nightly", "IDLE")
    fleet.cycles(4)
    assert len(bot.starts) == 1 and not alive(bot.pid) and not alive(child.pid)
    assert (bot.folder / "status").read_text() == "143\n"
    assert "DEAD" not in [entry["state"] for entry in fleet.log("nightly", "state")]


def shown_output(fleet, name):
    daemon = load_fleet(fleet.home).daemons[name]
    manager = manager_of(fleet.home, daemon)
    command, variables = manager.output_command(5, follow=False), fleet.environment | manager.environment()
    return subprocess.run(command, shell=True, env=variables, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("kind", [Pm2, Supervisord])
def test_what_a_person_stopped_stays_stopped_and_a_crash_that_the_manager_leaves_does_not(fleet, kind):
    with kind(fleet) as manager:
        names = ("stopped", "crashed")
        stopped, crashed = (
            fleet.add(name, "greet", launch=False, start=None, manager_grace="0s", **manager.entry(name))
            for name in names
        )
        wrapped = fleet.add("wrapped", launch=False, start=None, manager_grace="0s", restart="./restart.sh")
        manager.run(stopped, crashed, wrapped, autorestart=False)
        assert wrapped.pid
        watch_armed(fleet, stopped, crashed)
        assert "hello from stopped" in shown_output(fleet, "stopped")
        manager("stop", "stopped", "wrapped")
        os.kill(crashed.pid, signal.SIGKILL)
        fleet.until_logged("crashed", "verified")
        fleet.until_logged("stopped", "held")
        assert f"it was stopped in {kind.__name__.lower()}" in reason(fleet, "stopped")
        assert untouched(fleet, stopped)
        fleet.until(lambda: fleet.daemon("wrapped").memory.reading.presence == "stopped", "the stop to be seen")


@pytest.mark.parametrize(
    ("restart", "stop"),
    [
        ("pm2 restart bot --update-env", "pm2 stop bot"),
        ("PATH=/n:\"$PATH\" '/a b/pm2' restart 'my bot' >/dev/null 2>&1", "PATH=/n:\"$PATH\" '/a b/pm2' stop 'my bot'"),
        ("cd /srv && supervisorctl -c a.conf restart web:bot", "cd /srv && supervisorctl -c a.conf stop web:bot"),
        ("sudo -n systemctl restart bot.service", "sudo -n systemctl stop -- bot.service"),
        ("systemctl restart --user bot", "systemctl --user stop -- bot"),
        ("docker compose restart bot", "docker compose stop bot"),
        ("git pull; pm2 restart bot", None),
        ("rm lock && pm2 restart bot", None),
        ("pm2 restart $APP", None),
        ("pm2 restart a b", None),
        ("./restart.sh", None),
    ],
)
def test_only_a_single_call_of_a_client_is_taken_apart(fleet, restart, stop):
    fleet.edit("bot", pidfile="pid", restart=restart)
    manager = manager_of(fleet.home, load_fleet(fleet.home).daemons["bot"])
    assert (manager and manager.command(Verb.STOP)) == stop


@pytest.mark.parametrize("kind", [Pm2, Supervisord])
def test_crashes_between_two_looks_are_counted_and_a_persons_restart_is_not(fleet, kind, monkeypatch):
    with kind(fleet) as manager:
        bot = fleet.add("bot", "greet", launch=False, start=None, **manager.entry("bot"))
        manager.run(bot)
        daemon = load_fleet(fleet.home).daemons["bot"]
        locator = locator_for(fleet.home, daemon)

        def look(starts):
            wait_for(lambda: bot.starts[starts - 1 :] == [bot.pid])
            return locator.locate(ProcessTable.scan())

        assert look(1).instance
        manager("restart", "bot")
        assert look(2).restarts == 0
        for starts in (3, 4):
            os.kill(bot.pid, signal.SIGKILL)
            wait_for(lambda: bot.starts[starts - 1 :] == [bot.pid])  # noqa: B023
        located = look(4)
        assert (located.restarts, located.exit) == (2, Exit(signal=9))
        for name, value in fleet.environment.items():
            monkeypatch.setenv(name, value)
        wait_for(lambda: "hello from bot" in last_output(fleet.home, daemon))
