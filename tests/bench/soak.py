"""`make soak`: 20 armed daemons, with random hangs, slow calls and crashes. Arguments: [MINUTES [SEED]]"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter

import psutil

from tests.bench.measure import Targets
from tests.support.fleet import Fleet, alive
from tests.support.model import Model

DAEMONS = 20
FREEZE_AFTER_S = 8
HANGS = ("hang", "stall", "pings")
WEIGHTS = {"ok": 40, "slow": 8, "silent": 8, "crash": 2, **dict.fromkeys(HANGS, 2)}


class Actor:
    """Gives one bot one thing after another to do, and keeps the truth of which copies deserved to be ended."""

    def __init__(self, bot, chance):
        self.bot, self.chance = bot, chance
        self.message = self.prompt = self.act = None
        self.due_s = 0
        self.hung, self.crashed, self.done = Counter(), Counter(), Counter()  # the first two by pid, which can recur

    def step(self, *, more):
        fleet, now_s = self.bot.fleet, time.monotonic()
        if self.message is None:
            if more and now_s >= self.due_s and alive(self.bot.pid):
                self._begin(now_s)
        elif self.bot.answered(self.message):
            self.done[self.act] += 1
            self.message, self.due_s = None, now_s + self.chance.uniform(1, 15)
        elif self.act in ("slow", "silent") and now_s >= self.due_s:
            fleet.model.release(self.prompt)

    def _begin(self, now_s):
        (self.act,) = self.chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
        if self.act == "crash":
            self.crashed[self.bot.pid] += 1
            os.kill(self.bot.pid, signal.SIGKILL)
        elif self.act in HANGS:
            self.hung[self.bot.pid] += 1
        word = {"silent": "hang", "crash": "ok"}.get(self.act, self.act)
        self.prompt = f"{word} once {self.bot.name} {self.done.total()}"
        self.due_s = now_s + FREEZE_AFTER_S * self.chance.uniform(*((0.2, 0.7) if self.act == "silent" else (1, 3)))
        self.message = self.bot.send(self.prompt)


def main(minutes=30, seed=1):
    with (
        tempfile.TemporaryDirectory() as folder,
        Model() as model,
        Fleet(folder, model, interval="0.5s", fleet_budget="10000/1h") as fleet,
    ):
        fleet.run("init")
        entry = {"freeze_after": f"{FREEZE_AFTER_S}s", "budget": "1000/1h"}
        bots = [fleet.add(f"bot{number}", "child", **entry) for number in range(DAEMONS)]
        fleet.arm(*bots)
        actors = [Actor(bot, random.Random(f"{seed} {bot.name}")) for bot in bots]
        watch, samples = psutil.Process(fleet.watch().pid), []
        for tenth in range(10):
            until_s = time.monotonic() + float(minutes) * 6
            while time.monotonic() < until_s:
                for actor in actors:
                    actor.step(more=True)
                time.sleep(0.1)
            samples.append((watch.memory_info().rss / 1e6, watch.num_fds(), watch.num_threads()))
            print(f"{tenth + 1}0%: {len(fleet.log(None, 'restart'))} restarts, {samples[-1][0]:.1f} MB", flush=True)
        for _ in range(1200):
            for actor in actors:
                actor.step(more=False)
            if not any(actor.message for actor in actors) and {d.state for d in fleet.status().daemons} == {"IDLE"}:
                break
            time.sleep(0.1)
        fleet.cycles(10)
        judge(fleet, actors, watch, samples)


def judge(fleet, actors, watch, samples):
    hangs = missed = false_kills = miscounted = 0
    for actor in actors:
        name = actor.bot.name
        # A snapshot has no pid when its daemon is already dead, and what is then ended is only what it left behind.
        roots = {entry["incident"]: entry["snapshot"]["pid"] for entry in fleet.log(name, "snapshot")}
        killed = Counter(filter(None, (roots[entry["incident"]] for entry in fleet.log(name, "kill"))))
        hangs, missed = hangs + actor.hung.total(), missed + (actor.hung - killed).total()
        false_kills += (killed - actor.hung).total()
        miscounted += abs(len(actor.bot.starts) - 1 - actor.hung.total() - actor.crashed.total())
        for entry in fleet.log(name, "snapshot"):
            if entry["snapshot"]["pid"] in killed - actor.hung:
                print(fleet.run("incident", "show", entry["incident"]).stdout)
    living = {actor.bot.pid for actor in actors}
    fleet.run("refresh")
    fleet.run("audit", "verify")
    ours = {each.pid for pid in living for each in (psutil.Process(pid), *psutil.Process(pid).children())}
    ours |= {watch.pid, *(each.pid for each in watch.children() if "refresh" in each.cmdline())}
    print(dict(sum((actor.done for actor in actors), Counter())))
    targets = Targets()
    targets.check(f"Of {hangs} hangs, missed", missed, 0)
    targets.check("False kills", false_kills, 0)
    targets.check("Messages never answered", sum(actor.message is not None for actor in actors), 0)
    targets.check("Copies too many or too few", miscounted, 0)
    targets.check("Orphans", sum(each.pid not in ours for each in fleet.processes()), 0)
    targets.check("Zombies", sum(each.status() == psutil.STATUS_ZOMBIE for each in watch.children()), 0)
    targets.check("MB gained in the second half", samples[-1][0] - samples[4][0], 2)
    targets.check("Descriptors gained", watch.num_fds() - samples[0][1], 5)
    targets.check("Threads gained", watch.num_threads() - samples[0][2], 1)
    targets.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
