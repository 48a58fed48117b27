"""Daemons under a real `systemd --user`."""

import pytest

from nervous.reflex.core.reading import Result, Work
from tests.support.steps import hang_and_recover, reason, untouched, watch_armed
from tests.support.systemd import Systemd
from tests.support.tools import wait_for


@pytest.fixture
def host(tmp_path):
    with Systemd(tmp_path / "host") as made:
        yield made


@pytest.fixture
def fleet(host, tmp_path):
    with host.fleet(tmp_path) as made:
        yield made


def service(fleet, name, *options, settings="", **entry):
    bot = fleet.add(name, *options, launch=False, pidfile=None, start=None, **({"unit": name} | entry))
    fleet.host.add_unit(f"{name}.service", f"[Service]\nExecStart={bot.command}\n{settings}\n")
    fleet.host.systemctl("start", name)
    return bot


def held(fleet, name):
    return fleet.until(lambda: (it := fleet.daemon(name).memory).state == "DEAD" and it.case.hold, f"{name} to be held")


def test_a_hung_unit_is_restarted_once_by_systemd_and_its_neighbour_is_untouched(fleet, host):
    bot, neighbour = service(fleet, "bot", settings="Restart=always"), service(fleet, "neighbour")
    watch_armed(fleet, bot, neighbour)
    hang_and_recover(fleet, bot)
    fleet.cycles(4)
    assert host.show("bot", "MainPID") == str(bot.pid) and not host.alive(bot.starts[0]) and len(bot.starts) == 2
    assert host.show("bot", "NRestarts") == "0", "systemd saw an order, not a crash"
    assert untouched(fleet, neighbour) and host.alive(neighbour.pid)


def test_under_crons_bare_environment(fleet, host):
    bot = service(fleet, "bot", unit="bot.service")
    fleet.environment = {name: fleet.environment[name] for name in ("HOME", "NERVOUS_HOME")} | {"PATH": "/usr/bin:/bin"}
    assert bot.pid
    fleet.run("tick")
    fleet.arm(bot)
    message = bot.hang()
    fleet.tick_until(lambda: fleet.log("bot", "verified"), "the restart")
    assert bot.answered(message) and len(bot.starts) == 2 and host.show("bot", "MainPID") == str(bot.pid)


def test_a_unit_that_a_person_stopped_stays_stopped_however_badly_it_went(fleet, host):
    clean = service(fleet, "clean", manager_grace="0s")
    # Still frozen while systemd waits for it, and then `failed`, as one that crashed is.
    deaf = service(fleet, "deaf", "ignore-term", settings="TimeoutStopSec=6", manager_grace="0s")
    watch_armed(fleet, clean, deaf)
    host.systemctl("stop", "--no-block", "deaf")
    deaf.send("hang")
    host.systemctl("stop", "clean", "deaf")
    assert host.show("deaf", "ActiveState") == "failed"
    for bot in (clean, deaf):
        assert held(fleet, bot.name).name == "STOPPED_CLEANLY"
    fleet.cycles(8)
    assert untouched(fleet, clean) and untouched(fleet, deaf)

    assert "Started clean" in fleet.run("start", "clean").stdout
    fleet.until_state("clean", "IDLE")


def test_after_a_crash_systemd_goes_first_and_we_act_only_where_it_will_not(fleet, host):
    prompt = service(fleet, "prompt", settings="Restart=on-failure\nRestartSec=1")
    patient = service(fleet, "patient", settings="Restart=on-failure\nRestartSec=5", manager_grace="1s")
    alone = service(fleet, "alone", manager_grace="1s")
    watch_armed(fleet, prompt, patient, alone)
    host.run("/bin/sh", "-c", f"kill -9 {prompt.pid} {patient.pid} {alone.pid}")
    fleet.until_logged("alone", "verified")
    for bot in (prompt, patient):
        wait_for(lambda: len(bot.starts) == 2)  # noqa: B023
        fleet.until_state(bot.name, "IDLE")
        assert host.show(bot.name, "NRestarts") == "1" and not fleet.log(bot.name, "kill", "restart")
    assert len(alone.starts) == 2


def test_a_timers_run_is_a_job(fleet, host):
    bot = fleet.add("nightly", launch=False, pidfile=None, start=None, inbox=None, unit="nightly", job=True)
    host.add_unit("nightly.service", f"[Service]\nType=oneshot\nExecStart={bot.command}\n")
    fleet.watch()
    fleet.until_state("nightly", "IDLE")
    fleet.arm(bot)
    bot.send("hang")
    host.systemctl("start", "--no-block", "nightly")
    fleet.until_logged("nightly", "verified")
    fleet.until_state("nightly", "IDLE")
    assert len(bot.starts) == 1 and not host.alive(bot.pid)


def test_a_name_that_systemd_does_not_know_is_unknown_not_dead(fleet, host):
    fleet.edit("typo", unit="suport-bot")
    fleet.edit("spent", unit="user/spent")
    host.add_unit("spent.service", "[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n")
    host.systemctl("start", "spent")
    fleet.run("tick")
    assert {daemon.memory.state for daemon in fleet.status().daemons} == {"UNKNOWN"}
    assert "no unit suport-bot" in reason(fleet, "typo") and "no main process" in reason(fleet, "spent")


def test_systemds_own_restarts_are_counted_and_a_short_runs_status_is_read(fleet, host):
    bot = service(fleet, "bot", settings="Restart=always\nRestartSec=0")
    fleet.edit("nightly", unit="nightly", job=True)
    host.add_unit("nightly.service", "[Service]\nType=oneshot\nExecStart=/bin/sh -c 'exit 3'\n")

    def tick_with(starts):
        wait_for(lambda: bot.starts[starts - 1 :] == [bot.pid])
        fleet.run("tick")
        return fleet.daemon("bot").memory.reading.restarts, fleet.daemon("nightly").memory.reading.results

    assert tick_with(1) == (0, ())
    host.run("/bin/sh", "-c", f"kill -9 {bot.pid}")
    host.systemctl("start", "nightly", check=False)
    assert tick_with(2) == (1, (Result(Work.RUN, "exit status 3"),))
    host.systemctl("restart", "bot")
    assert tick_with(3) == (0, ())
