"""Real hangs are FROZEN in time, and daemons that only look like them never are. One fleet holds them all."""

import os
import time

import pytest

from tests.support.fleet import Fleet, alive
from tests.support.model import Model
from tests.support.scenes import HANGS, HEALTHY, stage

FREEZE_AFTER_S = 4


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    with Model() as model, Fleet(tmp_path_factory.mktemp("night"), model, interval="0.5s") as fleet:
        busy = fleet.add("busy-loop", freeze_after=f"{FREEZE_AFTER_S}s", overdue_after="6s")
        assert busy.pid
        with stage(fleet, FREEZE_AFTER_S) as fleet.bots:
            busy.send("spin")
            yield fleet


def observed_s(record):
    return min(record.elapsed_s, 2 * record.period_s)


def cause(fleet, name):
    """All of these daemons are captured at once, so on a busy host a part may be late. It is then captured again."""
    stored = fleet.until_logged(name, "snapshot")["snapshot"]
    return (fleet.whole_snapshot(stored["pid"]) if stored["missing"] else stored)["cause"]


def worked(record):
    """By the raw reading, with no help from the core: more than a timer's tick or a ping."""
    return (record.reading.cpu_ms or 0) >= 30 or (record.reading.tcp_bytes or 0) >= 100


@pytest.mark.parametrize("name", HANGS)
def test_a_hang_is_frozen_within_its_deadline_and_three_cycles(night, name):
    assert HANGS[name][2].format(model=night.model.address) in cause(night, name)
    records = [record for record in night.readings(name) if record.reading.pending]
    frozen = next(index for index, record in enumerate(records) if record.state == "FROZEN")
    began = max((index for index in range(frozen) if worked(records[index])), default=0)
    assert sum(map(observed_s, records[began + 1 : frozen - 2])) < FREEZE_AFTER_S
    assert sum(map(observed_s, records[1 : frozen + 1])) >= FREEZE_AFTER_S - 0.01
    assert len(night.bots[name].starts) == 1 and alive(night.bots[name].pid)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_daemon_is_never_frozen(night, name):
    def watched_s():
        return sum(observed_s(each) for each in night.readings(name) if each.reading.pending or name == "idle")

    night.until(lambda: watched_s() > 3 * FREEZE_AFTER_S, "three deadlines to pass")
    assert {record.state for record in night.readings(name)} <= {"IDLE", "WORKING", "WAITING"}
    assert night.log(name) == []


def test_a_busy_loop_is_overdue_and_not_frozen(night):
    assert cause(night, "busy-loop").startswith("running, in `compute`")
    assert {record.state for record in night.readings("busy-loop")} <= {"IDLE", "WORKING", "WAITING", "OVERDUE"}
    assert "would_restart" not in night.kinds("busy-loop")


def test_a_long_quiet_spell_and_an_old_file_add_no_silence(fleet):
    bot = fleet.add("bot", freeze_after="6s")
    assert bot.pid
    fleet.watch()
    fleet.until(lambda: sum(map(observed_s, fleet.readings("bot"))) > 6, "a quiet night")
    old = bot.folder / "old.txt"
    old.write_text("hang for a while")
    os.utime(old, (time.time() - 86400,) * 2)
    old.replace(bot.inbox / old.name)
    fleet.until(lambda: fleet.daemon("bot").memory.vitals.silence_s >= 2, "a silent call, shorter than the deadline")
    fleet.model.release("hang for a while")
    fleet.until_state("bot", "IDLE")
    assert bot.answered("old.txt")
    assert fleet.log("bot") == []


def test_tick_reaches_the_same_verdict(fleet):
    bot, idle = fleet.add("bot"), fleet.add("idle")
    first = bot.pid
    fleet.arm(bot, idle)
    message = bot.hang()
    fleet.tick_until(lambda: "verified" in fleet.kinds("bot"), "the restart to be verified")
    assert bot.answered(message)
    assert bot.starts == [first, bot.pid]
    assert fleet.kinds("idle") == ["page", "armed"]
