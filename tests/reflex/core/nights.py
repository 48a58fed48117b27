"""A seeded simulator that stands where the supervisor does, and drives the real core through a night.

A night is eight hours of one to four daemons under random settings, some relayed, with bouts of work or trouble.
A bout is one to three events within minutes of each other, and the hours between bouts are quiet.
The first ROUGH_NIGHTS seeds have 4 to 12 bouts, and the rest one or two.

Cycles come at the night's interval after each event and action. While nothing happens the interval grows fourfold: to a
minute if a deadline may be running, or else to half an hour.

To see one night step by step: python -m tests.reflex.core.nights SEED
"""

import heapq
import itertools
import random
import sys
from collections import Counter

from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook
from nervous.reflex.core import last_look
from nervous.reflex.core.cycle import Cycle, Kind
from nervous.reflex.core.memory import FleetMemory
from nervous.reflex.core.policy import Budget, Policy, Remedy, Rerun, Response, Rules, State
from nervous.reflex.core.reading import Exit, Presence, Sensor, Tool
from nervous.reflex.core.report import CUT_OUTCOMES, Outcome, Report
from nervous.reflex.core.step import step
from nervous.replay.sims.play import through_the_store
from tests.reflex.core.judge import FLEET
from tests.reflex.core.truth import TruthJudge, check_cut, check_signal
from tests.reflex.core.world import CALLS, NEVER, Daemon, Doing, Fault, OnError

RULEBOOK = load_rulebook(DEFAULT_RULEBOOK)
NIGHT_S = 8 * 3600
ROUGH_NIGHTS = 100_000
INTERVALS_S = (1, 5, 5, 5, 15, 60)
LONGEST_BUSY_INTERVAL_S, LONGEST_INTERVAL_S = 60, 1800


def random_daemon(rng, name):
    limits = RULEBOOK.thresholds._replace(
        freeze_after_s=(freeze_after_s := rng.choice((150, 150, 420))),
        pings_after_s=2 * freeze_after_s,
        budget=Budget(rng.choice((2, 3)), rng.choice((600, 3600))),
        cut_budget=Budget(rng.choice((1, 3, 20)), 3600),
        hedge_budget=Budget(rng.choice((1, 3, 20)), 3600),
        resume_after_s=rng.choice((None, None, 7200)),
    )
    has_queue, has_model = rng.choice(((True, False), (True, True), (False, True)))
    remedy = rng.choice((Remedy.START, Remedy.START, Remedy.START, Remedy.MANAGER))
    relayed, branches = has_model and rng.random() < 0.4, RULEBOOK.branches(limits)
    limits = limits._replace(expect_every_s=3600 if relayed and rng.random() < 0.3 else None)
    if has_queue and rng.random() < 0.3:  # a signal makes a daemon OVERDUE too, and must not get it restarted
        restarts = (Response.RESTART, Response.PAGE)
        branches = tuple(
            each._replace(responses=restarts) if each.state is State.OVERDUE else each for each in branches
        )
    daemon = Daemon(
        name,
        Policy(
            branches, limits, remedy=remedy, watches_calls=has_model, relayed=relayed, rerun=rng.choice(list(Rerun))
        ),
        has_queue=has_queue,
        pools=has_model and not relayed and rng.random() < 0.5,
        loops=not has_queue and rng.random() < 0.25,
        on_error=rng.choices(list(OnError), (7, 2, 2, 2))[0],
    )
    daemon.channel_is_pinged = has_model and rng.random() < 0.2
    return daemon


class Night:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.daemons = {name: random_daemon(rng, name) for name in "abcd"[: rng.choice((1, 1, 1, 2, 2, 3, 4))]}
        policies = {name: each.policy for name, each in self.daemons.items()}
        budget = Budget(rng.choice((2, 4, 10)), 3600)
        fleet_budget, kill_budget = (budget, None) if rng.random() < 0.25 else (None, budget)
        self.rules = Rules(policies, fleet_budget, 3, 1800, kill_budget)
        self.memory, self.judge = FleetMemory({}), TruthJudge(self.rules, self.daemons)
        self.now_s = self.cycled_s = self.away_until_s = self.disk_full_until_s = self.no_keeper_until_s = 0
        self.interval_s = self.period_s = rng.choice(INTERVALS_S)
        self.armed, self.paused, self.stop = {name for name in self.daemons if rng.random() < 0.85}, set(), False
        self.orders, self.ordered, self.withdrawn, self.resumed = set(), set(), set(), set()
        self.working, self.reports = {}, {}  # by daemon: the action under way, and the report of one that has ended
        self.agenda, self._order = [], itertools.count()
        self.seen, self.trace, self.stirred = Counter(), None, False
        for _ in range(rng.randint(4, 12) if seed < ROUGH_NIGHTS else rng.randint(1, 2)):
            daemon, at_s = rng.choice(list(self.daemons.values())), rng.uniform(0, NIGHT_S - 3600)
            for event in (*rng.choices(*BEGINNINGS), *rng.choices(*COMPLICATIONS, k=rng.randrange(3))):
                self.later(at_s, event, daemon)
                at_s += rng.choice((0, daemon.limits.freeze_after_s)) + rng.expovariate(1 / 30)

    def later(self, after_s, event, *arguments):
        heapq.heappush(self.agenda, (self.now_s + after_s, next(self._order), event, arguments))

    def run(self):
        """How often each kind of action and hold came up. Raises Broken if the judge objects."""
        while self.now_s < NIGHT_S:
            due_s = self.now_s + self.period_s
            while self.agenda and self.agenda[0][0] <= max(due_s, self.away_until_s):
                self.now_s, _, event, arguments = heapq.heappop(self.agenda)
                if self.trace:
                    self.trace(f"{self.now_s:9.2f} {event.__name__} {arguments and getattr(arguments[0], 'name', '')}")
                event(self, *arguments)
                # The end of a snapshot, cut or restart wakes the supervisor at once.
                due_s = min(due_s, self.now_s + (0.01 if self.reports else self.interval_s * self.rng.random()))
                self.stirred, self.period_s = True, self.interval_s
            self.now_s = round(max(due_s, self.away_until_s) + 0.001, 3)
            self.cycle()
        return self.seen

    def cycle(self):
        now_s, rng = self.now_s, self.rng
        self._run_relays()
        restarting = {name for name, action in self.working.items() if action.kind is Kind.RESTART}
        readings = {
            name: daemon.read(now_s)
            for name, daemon in self.daemons.items()
            if name not in restarting and not (name in self.reports and rng.random() < 0.1)  # a probe is late
        }
        asked = self.orders & readings.keys()
        cycle = Cycle(
            round(now_s - self.cycled_s, 3),
            self.period_s,
            readings,
            self.armed,
            self.paused,
            self.stop,
            self.working.keys() - restarting,
            self.reports,
            asked,
            self.resumed,
            self.withdrawn,
        )
        self.memory, actions, _ = step(self.rules, self.memory, cycle)
        if self.trace:
            states = {name: f"{each.state} {each.case.phase}" for name, each in self.memory.daemons.items()}
            said = [" ".join(str(part) for part in each[:5] if part) + " quiet" * each.quiet for each in actions]
            self.trace(f"{now_s:9.2f}    {states} {said or ''}")
        self.judge.hear(now_s, cycle, actions, self.working)
        self.cycled_s, self.reports, self.resumed, self.orders = now_s, {}, set(), self.orders - asked
        self.seen["cycles"] += 1
        for action in actions:
            self.seen.update((action.kind, action.hold, f"{action.kind} {action.detail}"))
            self._act(action)
        if actions or self.stirred:
            self.period_s, self.stirred = self.interval_s, False
            self.seen.update(each.case.hold for each in self.memory.daemons.values())
        else:
            self.period_s = min(4 * self.period_s, self._longest_interval_s())

    def _run_relays(self):
        for name, daemon in self.daemons.items():
            if daemon.relayed:
                halted = not self.judge.laws.halted.isdisjoint((name, FLEET))
                armed = name in self.armed - self.paused and not (self.stop or halted)
                for task in daemon.run_relay(self.now_s, armed=armed):
                    self.judge.hedged(daemon, task, self.now_s)
                    self.seen["hedge"] += 1

    def _longest_interval_s(self):
        longest_s = LONGEST_INTERVAL_S
        for name, daemon in self.daemons.items():
            if any(task.doing is Doing.DOWNLOADING for task in daemon.tasks):
                return max(self.interval_s, 5)  # a long interval would smooth its bursts away
            untold = daemon.is_visibly_unwell() and not self.judge.accounts[name].told
            running = any(task.ends_s < NEVER or self.now_s - task.began_s < 900 for task in daemon.tasks)
            if untold or running or self.now_s < max(daemon.fault_until_s, daemon.refused_until_s):
                longest_s = LONGEST_BUSY_INTERVAL_S
        return longest_s

    # The supervisor's workers.

    def _act(self, action):
        finish = {Kind.SNAPSHOT: Night.snapshot, Kind.CUT: Night.cut, Kind.RESTART: Night.signal}.get(action.kind)
        if finish:
            self.working[action.daemon] = action
            takes_s = self.rng.choice((0.1, 0.1, 0.3, 3, 20))
            self.later(takes_s, finish, self.daemons[action.daemon], action, self.memory.daemons[action.daemon])
            if self.rng.random() < 0.15:
                self.later(takes_s * self.rng.random(), *self.rng.choices(*COMPLICATIONS), self.daemons[action.daemon])

    def _report(self, daemon, report):
        if self.working.pop(daemon.name).kind is Kind.RESTART:
            self.judge.restart_reported(daemon.name, report)
        self.reports[daemon.name] = report

    def _gate_is_open(self, action):
        name = action.daemon
        return not self.stop and (name in self.ordered if action.requested else name in self.armed - self.paused)

    def snapshot(self, daemon, action, memory):
        if self.working.get(daemon.name) is action:
            full = self.now_s < self.disk_full_until_s
            outcome = Outcome.SNAPSHOT_FAILED if full else Outcome.SNAPSHOT_STORED
            detail = "the disk is full" if full else "its tree holds tmux" * (self.rng.random() < 0.02)
            self._report(daemon, Report(outcome, memory.reading.instance, detail))

    def cut(self, daemon, action, memory):
        if self.working.get(daemon.name) is not action:
            return
        if daemon.relayed:  # the relay takes the last look itself
            ids = [task.id for task in daemon.hung() if task.id in {call.id for call in action.calls}]
        else:
            seen = daemon.peek(self.now_s).calls
            ids = [call.id for call in last_look.still_hung(daemon.policy, memory, action.calls, seen, 0.1)]
        ids = ids if self._gate_is_open(action) else []
        if not ids or self.rng.random() < 0.05:
            self.judge.laws.give_back_cuts(daemon.name, len(action.calls))
            self._report(daemon, Report(Outcome.CUT_FAILED if ids else Outcome.SPARED))
            return
        check_cut(daemon, ids, self.now_s)
        self.judge.cut_made(daemon, action, ids)
        asked = daemon.cut(ids, self.now_s) and not daemon.relayed
        spared = tuple(call.id for call in action.calls if call.id not in ids)
        self.judge.laws.give_back_cuts(daemon.name, len(spared))
        self._report(daemon, Report(Outcome.CUT_RETRIED if asked else Outcome.CUT_RAN, spared=spared))

    def signal(self, daemon, action, memory):
        if self.working.get(daemon.name) is not action:
            return
        if self.now_s < max(self.disk_full_until_s, self.no_keeper_until_s):
            self._report(daemon, Report(Outcome.RESTART_NEVER_RAN))
            return
        reading = daemon.peek(self.now_s)
        same = (reading.presence, reading.instance) == (memory.reading.presence, memory.reading.instance)
        if not same or not self._gate_is_open(action):
            self._report(daemon, Report(Outcome.RESTART_ABANDONED))
            return
        if reading.instance and not action.requested:
            if last_look.reason_to_spare(daemon.policy, memory, reading, self.now_s - daemon.read_s):
                self._report(daemon, Report(Outcome.SPARED))
                return
            check_signal(daemon, self.now_s)
        daemon.end()
        self.working[daemon.name] = action._replace(detail="signalled")
        self.later(self.rng.choice((0.2, 5)), Night.start, daemon)

    def start(self, daemon):
        if self.stop or self.rng.random() < 0.03:
            self._report(daemon, Report(Outcome.RESTART_ABANDONED if self.stop else Outcome.RESTART_FAILED))
            return
        if daemon.presence is not Presence.UP:
            daemon.start(self.now_s)
        self._report(daemon, Report(Outcome.RESTART_RAN, work_lost="a turn" * (self.rng.random() < 0.1)))

    # What happens to daemons.

    def work(self, daemon):
        rng, limits = self.rng, daemon.limits
        for _ in range(1 if daemon.has_queue else rng.randint(1, 3)):
            doing = rng.choice(list(Doing) if daemon.has_queue else CALLS)
            steady = doing in (Doing.COMPUTING, Doing.DOWNLOADING, Doing.STREAMING)
            thinks = doing is Doing.PINGS and daemon.policy.watches_calls
            longest_s = limits.freeze_after_s * (3 if steady else 1.9 if thinks else 0.95)
            daemon.begin(doing, self.now_s, longest_s * rng.choice((0.01, rng.random(), 1)))

    def hang(self, daemon):
        ways = (Doing.UNANSWERED, Doing.STALLED, Doing.PINGS, *[Doing.NOTHING] * daemon.has_queue)
        traits = {"poison": self.rng.random() < 0.15 * (1 + daemon.relayed), "repeatable": self.rng.random() < 0.6}
        daemon.begin(self.rng.choice(ways), self.now_s, NEVER, **traits)

    def provider_outage(self, _):
        for daemon in self.daemons.values():
            daemon.begin(Doing.UNANSWERED, self.now_s, NEVER, poison=True)
            self.later(self.rng.uniform(600, 3000), Night.recover, daemon)

    def recover(self, daemon):
        for task in daemon.hung():
            task.ends_s = self.now_s
        if daemon.presence is not Presence.UP:
            daemon.tasks = []

    def crash(self, daemon):
        if daemon.presence is Presence.UP:
            daemon.end(how=self.rng.choice((None, Exit(1), Exit(signal=9))))

    def finish(self, daemon):
        """Its exit with 0 is a crash unless its entry says `rerun: on-failure`."""
        if daemon.presence is Presence.UP and not daemon.tasks:
            daemon.end(how=Exit(0))
            daemon.finishes += 1
            self.later(self.rng.uniform(0, 3600), self.rng.choice((Night.restart_by_hand, Night.order_restart)), daemon)

    def crash_loop(self, daemon):
        for number in range(self.rng.randint(2, 8)):
            self.later(number * 70, Night.restart_by_hand, daemon)

    def deploys(self, daemon):
        for number in range(5):
            self.later(number * 130, Night.order_restart, daemon)

    def refuse_calls(self, daemon):
        """An expired key, or a rate limit that passes."""
        daemon.refusal, deadlines = self.rng.choice(((401, 0.3), (401, 6), (429, 0.3)))
        daemon.refused_until_s = self.now_s + deadlines * daemon.limits.freeze_after_s * daemon.relayed

    def run_a_tool(self, daemon):
        """A long build, or a tool that is stuck."""
        if daemon.presence is Presence.UP:
            daemon.tool, daemon.tool_since_s = Tool("shell", str(self.now_s)), self.now_s
            daemon.tool_until_s = self.now_s + daemon.limits.overdue_after_s * self.rng.choice((0.5, 0.95, 3))

    def take_a_long_turn(self, daemon):
        if daemon.presence is Presence.UP:
            daemon.turn_since_s = self.now_s
            daemon.turn_until_s = self.now_s + 3 * daemon.limits.overdue_after_s * self.rng.choice((0.5, 0.95, 1.6))

    def miss_chores(self, daemon):
        """A few, or its schedule no longer fires."""
        daemon.chores_from_s = self.now_s + self.rng.choice((1200, 9000))

    def crash_now_and_then(self, daemon):
        for number in range(4):
            self.later(number * 3700, Night.crash, daemon)

    def dependency_outage(self, _):
        until_s = self.now_s + self.rng.choice((0, 30, 30, 2000))
        for daemon in self.daemons.values():
            daemon.starts_fail_until_s = until_s
            self.crash(daemon)

    def lose_channel(self, daemon):
        """A reconnect, or a channel that stays lost. One that is half open can be told only by its missing pings."""
        daemon.half_open = daemon.channel_is_pinged and self.rng.random() < 0.5
        daemon.deaf_since_s = daemon.deaf_since_s if daemon.deaf_until_s > self.now_s - 1800 else self.now_s
        daemon.deaf_until_s = self.now_s + self.rng.choice((10, 140, 900, 3000)) * daemon.policy.watches_calls

    # What happens to the supervisor.

    def sensor_fault(self, daemon):
        sensors = [Sensor.PROCESS] + [Sensor.WORK, Sensor.CPU, Sensor.TCP] * daemon.has_queue
        daemon.sensor = self.rng.choice(
            sensors + [Sensor.RELAY if daemon.relayed else Sensor.CALLS] * daemon.policy.watches_calls
        )
        daemon.fault = self.rng.choice(list(Fault))
        daemon.spell_s = daemon.limits.unknown_after_s * self.rng.choice((0.2, 0.8))
        daemon.fault_until_s = self.now_s + self.rng.choice((20, 300, 300, 2400))

    def fill_disk(self, _):
        self.disk_full_until_s = self.now_s + self.rng.uniform(0, 1800)

    def lose_keeper(self, _):
        self.no_keeper_until_s = self.now_s + self.rng.uniform(0, 900)

    def change_interval(self, _):
        self.interval_s = self.rng.choice(INTERVALS_S)

    def sleep(self, _):
        """A laptop's lid is shut."""
        self.away_until_s = self.now_s + self.rng.uniform(600, 7200)

    def die(self, _):
        """Snapshots and cuts die with us. The log shows a cut that was made, and the journal carries on a restart."""
        self.memory = through_the_store(self.memory)
        self.away_until_s = self.now_s + self.rng.choice((1, 1, 30, 900))
        for name, action in list(self.working.items()):
            if action.kind is not Kind.RESTART:
                self.judge.laws.give_back_cuts(name, len(action.calls) * (action.kind is Kind.CUT))
                del self.working[name]
            elif not action.detail:
                self._report(self.daemons[name], Report(Outcome.RESTART_ABANDONED))
        self.reports = {
            name: each._replace(outcome=Outcome.CUT_RAN) if each.outcome in CUT_OUTCOMES else each
            for name, each in self.reports.items()
            if self.judge.accounts[name].awaited or each.outcome in CUT_OUTCOMES
        }

    # What a person does.

    def restart_by_hand(self, daemon):
        daemon.end()
        daemon.start(self.now_s)
        daemon.strange_starts += 1
        self.judge.accounts[daemon.name].untold_s = 0  # the new process's deadlines run from here
        daemon.unsure_until_s = self.now_s + self.rng.choice((0, 20))  # until it writes its pidfile

    def stop_cleanly(self, daemon):
        daemon.end(Presence.STOPPED)
        self.later(self.rng.uniform(0, 1800), Night.restart_by_hand, daemon)

    def arm_or_disarm(self, daemon):
        self.armed = self.armed ^ {daemon.name}

    def pause(self, daemon):
        self.paused = self.paused | {daemon.name}
        self.later(self.rng.uniform(0, 1200), Night.resume_from_pause, daemon)

    def resume_from_pause(self, daemon):
        self.paused = self.paused - {daemon.name}

    def resume(self, daemon):
        self.resumed.add(daemon.name)

    def kill_switch(self, _, on=True):
        self.stop = on
        if on:
            self.later(self.rng.choice((2, 600, 9000)), Night.kill_switch, None, False)

    def order_restart(self, daemon):
        self.orders, self.ordered = self.orders | {daemon.name}, self.ordered | {daemon.name}
        self.withdrawn = self.withdrawn - {daemon.name}
        self.later(self.rng.choice((self.interval_s * self.rng.random(), 120)), Night.end_order, daemon)

    def end_order(self, daemon):
        self.orders, self.ordered = self.orders - {daemon.name}, self.ordered - {daemon.name}
        self.withdrawn = self.withdrawn | {daemon.name}


def _weighted(**weights):
    return [getattr(Night, name) for name in weights], list(weights.values())


BEGINNINGS = _weighted(
    work=10,
    hang=8,
    crash=3,
    crash_now_and_then=0.5,
    dependency_outage=1,
    provider_outage=0.5,
    order_restart=1.5,
    deploys=0.5,
    finish=1,
    crash_loop=0.5,
    refuse_calls=2,
    run_a_tool=1,
    take_a_long_turn=0.7,
    miss_chores=1,
    lose_channel=1,
)
COMPLICATIONS = _weighted(
    sensor_fault=6,
    work=3,
    die=3,
    sleep=0.5,
    resume=3,
    recover=2,
    hang=1,
    crash=1,
    lose_channel=0.5,
    fill_disk=1,
    lose_keeper=1,
    change_interval=1,
    restart_by_hand=1,
    stop_cleanly=0.5,
    arm_or_disarm=1,
    pause=1,
    kill_switch=1,
    order_restart=1,
)

if __name__ == "__main__":
    night = Night(int(sys.argv[1]))
    night.trace = print
    for each in night.daemons.values():
        print({key: value for key, value in vars(each).items() if isinstance(value, str | bool)}, each.policy.remedy)
    night.run()
