"""`make soak`: real armed daemons under `nervous watch`. Arguments: [MINUTES [SEED [DAEMONS]]]

Each daemon meets hangs, slow calls, crashes and restarts by hand, at random. Half of the copies started by hand crash
as soon as they have written their pidfile. A third of those daemons fork workers, and a quarter have `model`. Two in
five are instead chat bots under the keeper, most of them relayed, which retry a failed call or drop its message.

Now and then the whole fleet dies at once, or loses a database that it needs in order to start; and the keeper, a
subreaper or the supervisor is killed. What nervous says of each hang is held against the provider's own log.
"""

import itertools
import random
import shlex
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress

import psutil

from nervous.common.times import format_time
from nervous.reflex.keeper import client, records
from nervous.reflex.store import account, audit, checkpoint, incidents
from nervous.reflex.store.database import Store
from tests.agents.judge import Claim, counts
from tests.bench.measure import Targets
from tests.support.chats import add_chat
from tests.support.fleet import DAEMONS, Fleet, alive, relay_pid
from tests.support.model import Model
from tests.support.tools import wait_for

FREEZE_AFTER_S = 12
LIMITS = {"freeze_after": f"{FREEZE_AFTER_S}s", "budget": "1000/1h", "backoff": "1s", "well_after": "5s"}
HANGS = ("hang", "stall", "pings")
WEIGHTS = {"ok": 40, "slow": 8, "silent": 8, "crash": 2, "by hand": 2, **dict.fromkeys(HANGS, 2)}
CHAT_WEIGHTS = {"ok": 12, "slow": 2, "silent": 2, "crash": 1, **dict.fromkeys(HANGS, 3)}
DISASTER_EVERY_S = 100
DATABASE_DOWN_S = 15
OWN_DEATH_EVERY_S = 15


class Actor:
    """Gives one bot one thing after another to do, and keeps the truth of which copies deserved a cut or a kill."""

    def __init__(self, bot, chance, weights):
        self.bot, self.chance, self.weights = bot, chance, weights
        self.hangs, self.began, self.seen_pid, self.unexplained = [], "", None, []  # a hang is its prompt and times
        self.message = self.prompt = self.act = self.ended_pid = None
        self.due_s, self.crashes_when_up = 0, False
        self.hung, self.done = Counter(), Counter()  # the first by pid

    @property
    def is_up(self):
        return self.bot.pid != self.ended_pid and alive(self.bot.pid)

    def step(self, *, more):
        fleet, now_s = self.bot.fleet, time.monotonic()
        self._note_death()
        if self.crashes_when_up and self.is_up:
            self.crashes_when_up = False
            self.crash()
            self.done["crash after a start by hand"] += 1
        elif self.message is None:
            if more and now_s >= self.due_s and self.is_up:
                self._begin(now_s)
        elif self.bot.answered(self.message):
            self.done[self.act] += 1
            if self.act in HANGS:
                self.hangs.append((self.prompt, self.began, format_time(time.time())))
            self.message, self.due_s = None, now_s + self.chance.uniform(1, 15)
        elif self.act in ("slow", "silent") and now_s >= self.due_s:
            fleet.model.release(self.prompt)

    def _note_death(self):
        if self.seen_pid and not alive(self.seen_pid) and self.seen_pid not in (self.ended_pid, *self.hung):
            self.unexplained.append(self.seen_pid)
        self.seen_pid = self.bot.pid if self.is_up else None

    def crash(self):
        """A hung one is left to the reflex, so that every hang must be caught. A chat bot would forget its message."""
        if self.is_up and not (self.message and (self.act in HANGS or self.weights is CHAT_WEIGHTS)):
            self.ended_pid = self.bot.pid
            psutil.Process(self.ended_pid).kill()

    def _restart_by_hand(self):
        bot, fleet = self.bot, self.bot.fleet
        for child in psutil.Process(bot.pid).children():
            child.kill()
        self.crash()
        wait_for(lambda: not alive(self.ended_pid), f"{bot.name} to end")
        fleet.spawn(bot.words, log=f"{bot.name}.out", env=fleet.environment | {"SLOW_START": "2"})
        self.crashes_when_up = self.chance.random() < 0.5

    def _begin(self, now_s):
        (self.act,) = self.chance.choices(list(self.weights), list(self.weights.values()))
        if self.act == "crash":
            self.crash()
        elif self.act == "by hand":
            self._restart_by_hand()
        elif self.act in HANGS:
            self.hung[self.bot.pid] += 1
        word = {"silent": "hang", "crash": "ok", "by hand": "ok"}.get(self.act, self.act)
        self.prompt = f"{word} once {self.bot.name} {self.done.total()}"
        self.due_s = now_s + FREEZE_AFTER_S * self.chance.uniform(*((0.2, 0.7) if self.act == "silent" else (1, 3)))
        self.began = format_time(time.time())
        self.message = self.bot.send(self.prompt)


class Disasters:
    """A mass death and a database's outage, in turn."""

    def __init__(self, fleet, actors):
        self.actors, self.database_down = actors, fleet.root / "database-down"
        self.kinds, self.done = itertools.cycle(("mass death", "database outage")), Counter()
        self.last_s = time.monotonic() - DISASTER_EVERY_S * 0.7

    def step(self, *, more):
        since_s = time.monotonic() - self.last_s
        if since_s >= DATABASE_DOWN_S:
            self.database_down.unlink(missing_ok=True)
        if more and since_s >= DISASTER_EVERY_S:
            self.last_s, kind = time.monotonic(), next(self.kinds)
            self.done[kind] += 1
            if kind == "database outage":
                self.database_down.touch()
            for actor in self.actors:
                actor.crash()


class OwnDeaths:
    """`kill -9` of each part of nervous in turn. The last supervisor is left to run, so that its growth can be seen."""

    def __init__(self, fleet, actors, chance, supervisor_spared_after_s):
        self.fleet, self.names, self.chance = fleet, [actor.bot.name for actor in actors], chance
        self.kinds, self.done = itertools.cycle(("supervisor", "keeper", "subreaper")), Counter()
        self.due_s, self.spared_from_s = time.monotonic(), time.monotonic() + supervisor_spared_after_s

    def step(self, *, more):
        if more and time.monotonic() >= self.due_s:
            self.due_s, kind = time.monotonic() + self.chance.uniform(0.5, 1.5) * OWN_DEATH_EVERY_S, next(self.kinds)
            with suppress(psutil.NoSuchProcess):
                self.done[f"{kind} killed"] += getattr(self, f"_kill_{kind}")()

    def _kill_supervisor(self):
        if time.monotonic() >= self.spared_from_s:
            return False
        self.fleet.stop_watching(signal.SIGKILL)
        return bool(self.fleet.watch())

    def _kill_keeper(self):
        psutil.Process(client.ensure(self.fleet.home).pid).kill()
        return True

    def _kill_subreaper(self):
        launches = (records.last_launch(self.fleet.home, name) for name in self.names)
        ours = {each.pid: each for each in self.fleet.processes()}
        living = [
            ours[each.subreaper.pid] for each in launches if each and each.subreaper and each.subreaper.pid in ours
        ]
        if living:
            self.chance.choice(living).kill()
        return bool(living)


def add_actor(fleet, number, seed):
    chance = random.Random(f"{seed} {number}")
    if number % 5 < 3:
        return Actor(add_bot(fleet, number), chance, WEIGHTS)
    turn = number // 5
    on_error, relayed = ("retries", "drops")[number % 5 - 3], turn % 3 != 2
    entry = LIMITS | {"cut_budget": "1000/1h"}
    if relayed:
        entry |= {"hedge_after": "4s", "hedge_budget": "1000/1h", "hold_for": ("0s", "60s")[turn % 3]}
    return Actor(add_chat(fleet, f"chat{number}", on_error, relay=relayed, **entry), chance, CHAT_WEIGHTS)


def add_bot(fleet, number):
    bot = fleet.add(f"bot{number}", "fork" if number % 3 == 0 else "child", launch=False)
    bot.words[1] = str(DAEMONS / "dependent.py")
    entry = LIMITS | ({"model": fleet.model.url, "cut_budget": "1000/1h"} if number % 4 == 0 else {})
    fleet.edit(bot.name, start=shlex.join(bot.words), **entry)
    return bot.launch()


def main(minutes=30, seed=1, daemons=20):
    with (
        tempfile.TemporaryDirectory() as folder,
        Model() as model,
        Fleet(folder, model, interval="0.5s", fleet_kill_budget="10000/1h") as fleet,
    ):
        fleet.run("init")
        actors = [add_actor(fleet, number, seed) for number in range(int(daemons))]
        fleet.run("arm", *(actor.bot.name for actor in actors), "--yes")
        fleet.watch()
        own_deaths = OwnDeaths(fleet, actors, random.Random(seed), float(minutes) * 60 * 0.4)
        players, samples = [*actors, Disasters(fleet, actors), own_deaths], []
        for tenth in range(10):
            until_s = time.monotonic() + float(minutes) * 6
            while time.monotonic() < until_s:
                for player in players:
                    player.step(more=True)
                time.sleep(0.1)
            watch = psutil.Process(fleet.supervisor.pid)
            samples.append((watch.memory_info().rss / 1e6, watch.num_fds(), watch.num_threads()))
            restarts, (megabytes, descriptors, _) = len(fleet.log(None, "restart")), samples[-1]
            print(f"{tenth + 1}0%: {restarts} restarts, {megabytes:.1f} MB, {descriptors} descriptors", flush=True)
        for _ in range(1200):
            for player in players:
                player.step(more=False)
            settled = all(actor.is_up and not actor.message for actor in actors)
            if settled and all(
                each.state == "IDLE" and not each.memory.case.incident for each in fleet.status().daemons
            ):
                break
            time.sleep(0.1)
        fleet.cycles(10)
        fleet.until(lambda: not pages_to_come(fleet), "the last pages, which are gathered for a while, to go")
        print("Acts:", dict(sum((player.done for player in players), Counter())))
        print("Pages:", dict(Counter(page["topic"] for page in fleet.pages())))
        judge(fleet, actors, watch, samples)


def pages_to_come(fleet):
    with Store.read(fleet.home) as store:
        gathered = (checkpoint.load_page_groups(store) or {}).get("waiting")
    return gathered or fleet.status().undelivered_pages


def remedies(bot):
    """The kills and the cuts of one daemon, each counted by pid. Ending what a dead one left behind is no kill."""
    roots = set(bot.starts)
    killed = Counter(pid for entry in bot.fleet.log(bot.name, "kill") for pid in entry["pids"] if pid in roots)
    return killed, Counter(entry["pid"] for entry in bot.fleet.log(bot.name, "cut"))


def _open_files(process):
    return str(dict(Counter(each.path.rpartition("/")[2] for each in process.open_files()).most_common(3)))


def claims(actor):
    """For each of its hangs: whether it was answered, what nervous said of that, and whether anyone was paged."""
    bot, fleet = actor.bot, actor.bot.fleet
    pages = [page for page in fleet.pages() if bot.name in (page["daemon"], *page["daemons"])]
    with Store.read(fleet.home) as store:
        remedies = list(audit.entries(store, daemon=bot.name, kinds=("cut", "kill")))
        for prompt, began, ended in actor.hangs:
            remedy, said = next((each for each in remedies if began <= each.time <= ended), None), None
            if remedy and remedy.kind == "cut":
                said = account.after_cut(audit.entries(store, incident=remedy.incident), remedy).fate
            elif remedy:
                said = account.of(store, incidents.get(store, remedy.incident)).fate
            paged = any(page["time"] >= began and "lost" in page["title"] + page["body"] for page in pages)
            yield Claim(bool(fleet.model.calls(prompt, "finished")), said and str(said), paged)


def tally(actor):
    bot, copies = actor.bot, []
    killed, cut = remedies(bot)
    hedged = [each["time"] for each in bot.fleet.log(bot.name, "hedge")]
    recovered = sum(any(began <= at <= ended for at in hedged) for _, began, ended in actor.hangs)
    with suppress(FileNotFoundError):
        copies = (bot.folder / "copies").read_text().split()
    faults = Counter(
        missed=max(0, (actor.hung - killed - cut).total() - recovered),
        false_kills=(killed - actor.hung).total(),
        false_cuts=(cut - actor.hung).total(),
        unexplained=len(actor.unexplained),
        copies=len(copies),
        down=not actor.is_up,
        unanswered=actor.message is not None,
        told_wrongly=sum(bool(claim.fault) for claim in claims(actor)),
    )
    if +faults:
        print(f"{bot.name}: {dict(+faults)}; hung {dict(actor.hung)}; second copies {copies}; {actor.hangs}")
        print(bot.fleet.run("log", "--daemon", bot.name, check=False).stdout)
    return faults + Counter(hangs=actor.hung.total(), kills=killed.total(), cuts=cut.total(), hedged=recovered)


def orphans_of(fleet, actors, watch):
    living = [psutil.Process(actor.bot.pid) for actor in actors if actor.is_up]
    ours = {each.pid for root in living for each in (root, *root.children(), root.parent())}
    ours |= {watch.pid, *(each.pid for each in watch.children() if "refresh" in each.cmdline())}
    ours |= {client.ensure(fleet.home).pid, relay_pid(fleet.home)}
    return [f"{each.pid} {shlex.join(each.cmdline())}" for each in fleet.processes() if each.pid not in ours]


def judge(fleet, actors, watch, samples):
    total = sum(map(tally, actors), Counter())
    print(f"Of {total['hangs']} hangs, {total['hedged']} were sent again by the relay.")
    print("What was said of them:", counts([claim for actor in actors for claim in claims(actor)]))
    fleet.run("refresh")
    fleet.run("audit", "verify")
    orphans = orphans_of(fleet, actors, watch)
    targets = Targets()
    targets.check(f"Of {total['hangs']} hangs, missed", total["missed"], 0)
    targets.check(f"Of {total['kills']} kills, false", total["false_kills"], 0)
    targets.check(f"Of {total['cuts']} cuts, false", total["false_cuts"], 0)
    targets.check("Messages left waiting", total["unanswered"], 0)
    targets.check("Hangs told wrongly, or lost with no page", total["told_wrongly"], 0)
    targets.check("Healthy daemons that were ended", total["unexplained"], 0)
    targets.check("Second copies", total["copies"], 0)
    targets.check("Daemons left down", total["down"], 0)
    unwritten = fleet.pages("store")
    targets.check("Pages that the store cannot be written", len(unwritten), 0, "; ".join(map(str, unwritten[:1])))
    targets.check("Orphans", len(orphans), 0, "; ".join(orphans))
    targets.check("Zombies", sum(each.status() == psutil.STATUS_ZOMBIE for each in watch.children()), 0)
    targets.check("MB gained in the second half", samples[-1][0] - samples[4][0], 2)
    targets.check("Descriptors gained in the second half", watch.num_fds() - samples[4][1], 5, _open_files(watch))
    targets.check("Threads gained", watch.num_threads() - samples[4][2], 1)
    targets.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
