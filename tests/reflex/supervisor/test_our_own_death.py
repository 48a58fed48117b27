"""Killed at any step of a restart: never two copies, never a daemon down in silence, never a budget forgotten."""

import itertools
import signal
import sys

import pytest

from nervous.reflex.sensors import exits
from tests.support.fleet import Fleet, alive
from tests.support.tools import ROOT


@pytest.mark.parametrize("found_by", ["pidfile", "launch"])
def test_at_every_step(tmp_path, model, found_by):
    for step in itertools.count(1):
        with Fleet(tmp_path / str(step), model, interval="0.1s") as fleet:
            if not died_and_recovered(fleet, step, found_by):
                break
    assert (
        step > 14
    )  # the snapshot, the kill, two signals, the journal, the launch and its entry: before and after each


def died_and_recovered(fleet, step, found_by):
    name = f"bot{step}"
    bot = fleet.add(name, launch=False, freeze_after="1s", stay_up="0s")
    if found_by == "launch":
        fleet.edit(name, pidfile=None)
    fleet.run("start", name)
    fleet.arm(bot)
    message = bot.hang()
    doomed = fleet.spawn([sys.executable, ROOT / "tests/support/rigged.py", "die-at", str(step), "watch"], "watch.out")
    fleet.until(lambda: doomed.poll() is not None or "verified" in fleet.kinds(name), "its death, or a restart")
    if doomed.poll() is None:
        return False
    assert doomed.returncode == -signal.SIGKILL
    spent = fleet.daemon(name).restarts
    assert spent == 1 or (alive(bot.starts[0]) and "kill" not in fleet.kinds(name))

    fleet.tick_until(lambda: "verified" in fleet.kinds(name) and bot.answered(message), "the restart to be finished")
    kinds = fleet.kinds(name)
    assert [alive(pid) for pid in bot.starts] == [False, True], kinds
    assert kinds.index("snapshot") < kinds.index("kill") and kinds.count("restart") == 1
    assert max(spent, 1) <= fleet.daemon(name).restarts <= 2
    assert fleet.pages("frozen")
    fleet.run("audit", "verify")
    return True


def test_a_result_is_counted_once_though_the_supervisor_is_killed_just_after_it(fleet):
    fleet.edit("job", match="no process is called this", job=True)
    fleet.watch()
    exits.path_of(fleet.home, "job").write_text("1\n")

    def results():
        return [result.error for record in fleet.readings("job") for result in record.reading.results]

    fleet.until(results, "the run's result")
    fleet.stop_watching(signal.SIGKILL)
    fleet.watch()
    fleet.cycles(2)
    assert results() == ["exit status 1"]
