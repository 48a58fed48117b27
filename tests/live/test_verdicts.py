"""Real hangs are FROZEN in time, and daemons that only look like them never are. One fleet holds them all."""

import os
import threading
import time

import pytest

from tests.support.fleet import Fleet
from tests.support.model import Model

FREEZE_AFTER_S = 4
# name: the bot's client, its prompt, and what its snapshot must say
HANGS = {
    "no-response": ("openai", "hang openai", "waiting on a socket to {model}, silent for"),
    "no-response-anthropic": ("anthropic", "hang anthropic", "in `call_model`, bot.py:"),
    "no-response-node": ("node", "hang node", "waiting on a socket to {model}"),
    "stream-stalls": ("openai", "stall openai", "waiting on a socket to {model}"),
    "stream-stalls-with-pings": ("anthropic", "pings anthropic", "waiting on a socket to {model}"),
    "stream-stalls-with-pings-node": ("node", "pings node", "waiting on a socket to {model}"),
    "event-loop-ticks": ("openai-async", "hang async", "waiting on a socket to {model}"),
    "deadlock": ("plain", "deadlock", "looks like a deadlock, in `Acts.deadlock.<locals>.take`"),
    "dead-poller": ("plain", "lose_poller", "has closed its connection and nothing has noticed"),
    "child-on-stdin": ("plain", "child_on_stdin", "is blocked reading standard input"),
    "child-on-pipe": ("plain", "child_on_pipe", "is blocked writing standard output"),
    "child-never-ends": ("plain", "child_for_ever", "its child `sleep`"),
    "stopped": ("plain", "stop", "stopped by a signal"),
    "after-heavy-cpu": ("plain", "compute_then_hang", "waiting on a socket to {model}"),
}
HEALTHY = {
    "slow-stream": ("openai", "slow openai"),
    "slow-stream-anthropic": ("anthropic", "slow anthropic"),
    "slow-stream-node": ("node", "slow node"),
    "child-computes": ("plain", "child_computes"),
    "child-downloads": ("plain", "child_downloads"),
    "short-lived-children": ("plain", "short_children"),
    "moving-queue": ("plain", "nap"),
    "idle": ("plain", None),
}


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    with Model() as model, Fleet(tmp_path_factory.mktemp("night"), model, interval="0.5s") as fleet:
        deadline = {"freeze_after": f"{FREEZE_AFTER_S}s"}
        scenes = HANGS | HEALTHY
        fleet.bots = {name: fleet.add(name, scene[0], **deadline) for name, scene in scenes.items()}
        fleet.bots["busy-loop"] = fleet.add("busy-loop", overdue_after="6s", **deadline)
        fleet.pids = {name: bot.pid for name, bot in fleet.bots.items()}
        fleet.watch()
        for name, (_, prompt, *_) in scenes.items():
            for _ in range(2000 if name == "moving-queue" else bool(prompt)):
                fleet.bots[name].send(prompt)
        fleet.bots["busy-loop"].send("spin")
        over = threading.Event()
        arrivals = threading.Thread(target=_keep_sending, args=(fleet.bots["dead-poller"], over))
        arrivals.start()
        yield fleet
        over.set()
        arrivals.join()


def _keep_sending(bot, over):
    while not over.wait(0.7):
        bot.send("ok")


def observed_s(record):
    return min(record.elapsed_s, 2 * record.period_s)


def worked(record):
    """By the raw reading, with no help from the core: more than a timer's tick or a ping."""
    return (record.reading.cpu_ms or 0) >= 30 or (record.reading.tcp_bytes or 0) >= 100


@pytest.mark.parametrize("name", HANGS)
def test_a_hang_is_frozen_within_its_deadline_and_three_cycles(night, name):
    snapshot = night.until_logged(name, "snapshot")["snapshot"]
    records = [record for record in night.readings(name) if record.reading.pending]
    frozen = next(index for index, record in enumerate(records) if record.state == "FROZEN")
    began = max((index for index in range(frozen) if worked(records[index])), default=0)
    assert sum(map(observed_s, records[began + 1 : frozen - 2])) < FREEZE_AFTER_S
    assert sum(map(observed_s, records[1 : frozen + 1])) >= FREEZE_AFTER_S - 0.01
    assert HANGS[name][2].format(model=night.model.address) in snapshot["cause"]
    assert night.bots[name].starts == [night.pids[name]]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_daemon_is_never_frozen(night, name):
    def watched_s():
        return sum(observed_s(each) for each in night.readings(name) if each.reading.pending or name == "idle")

    night.until(lambda: watched_s() > 3 * FREEZE_AFTER_S, "three deadlines to pass")
    assert {record.state for record in night.readings(name)} <= {"IDLE", "WORKING", "WAITING"}
    assert night.log(name) == []


def test_a_busy_loop_is_overdue_and_not_frozen(night):
    assert night.until_logged("busy-loop", "snapshot")["snapshot"]["cause"].startswith("running, in `compute`")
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
