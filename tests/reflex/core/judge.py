"""The three laws and the operator's controls, checked from outside the core.

The judge knows nothing of the core's memory or of `laws`. It keeps its own account of what went in and what came out.
"""

from collections import Counter, defaultdict

from nervous.reflex.core.cycle import Kind
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Presence
from nervous.reflex.core.report import Outcome, Report

FLEET = None  # stands for the fleet among the names of daemons


class Broken(AssertionError):
    def __init__(self, law, how):
        super().__init__(f"{law}: {how}")
        self.law = law


class LawJudge:
    def __init__(self, rules):
        self.rules, self.now_ms = rules, 0
        self.restarts_ms, self.kills_ms, self.cuts_ms = defaultdict(list), [], defaultdict(list)
        self.last_restart = {}  # by daemon: when, and whether it was a kill
        self.fruitless = Counter()
        self.halted, self.requested, self.in_incident = set(), set(), set()

    def hear(self, cycle, actions):
        self.now_ms += round(cycle.elapsed_s * 1000)
        for name in cycle.resumed:
            self._resume(name)
            self.cuts_ms[name] = []
            if FLEET in self.halted:
                self._resume(FLEET)
                self.kills_ms = []
        if cycle.withdrawn or cycle.restart_requests:
            self.requested = (self.requested - cycle.withdrawn) | cycle.restart_requests
        for name in list(self.fruitless):
            if name in cycle.readings and self._may_have_worked(self.rules.policies[name], cycle.readings[name]):
                del self.fruitless[name]
        for action in actions:
            name = action.daemon
            if action.kind in (Kind.OPEN, Kind.CLOSE):
                (self.in_incident.add if action.kind is Kind.OPEN else self.in_incident.discard)(name)
            elif action.kind is Kind.HALT:
                self.halted.add(FLEET if "fleet" in action.detail else name)
            elif action.kind is Kind.RESUMED:
                self._resumed_by_itself(cycle, name)
            elif action.kind in (Kind.RESTART, Kind.CUT):
                self._remedy(cycle, action)

    def _remedy(self, cycle, action):
        name = action.daemon
        self._measured(cycle.readings.get(name), action)
        self._captured(cycle, name)
        self._allowed(cycle, action)
        if action.kind is Kind.CUT:
            self._spend_cuts(action)
        elif action.requested and name not in self.in_incident:  # a deploy
            self.last_restart[name] = None
        else:
            self._spend_restart(action, kill=cycle.readings[name].presence is Presence.UP)

    def give_back_restart(self, name):
        """Nothing was signalled."""
        if self.last_restart[name] is None:
            return
        at_ms, kill = self.last_restart[name]
        for times in (self.restarts_ms[name], self.restarts_ms[FLEET], self.kills_ms if kill else []):
            if at_ms in times:
                times.remove(at_ms)
        self.fruitless[name] = max(0, self.fruitless[name] - 1)

    def give_back_cuts(self, name, count):
        """They were not made after all."""
        del self.cuts_ms[name][max(0, len(self.cuts_ms[name]) - count) :]

    def room(self, times_ms, budget):
        if budget is None:
            return float("inf")
        return budget.restarts - sum(self.now_ms - at_ms < budget.window_s * 1000 for at_ms in times_ms)

    @staticmethod
    def _may_have_worked(policy, reading):
        return reading.reply or not reading.pending or policy.remedy is Remedy.END or not policy.sees_work

    def _resume(self, name):
        self.restarts_ms[name] = []
        self.fruitless.pop(name, None)
        self.halted.discard(name)

    def _resumed_by_itself(self, cycle, name):
        after_s = self.rules.policies[name].thresholds.resume_after_s
        if after_s is None or cycle.readings[name].presence is not Presence.GONE:
            raise Broken("budget", "a halt was lifted with no `resume_after`, or from a daemon that is not dead")
        self._resume(name)

    def _measured(self, reading, action):
        policy = self.rules.policies[action.daemon]
        if reading is None or reading.presence is Presence.UNSURE:
            raise Broken("measure", f"{action.kind} on {reading}")
        needed = {"process"}
        if reading.presence is Presence.UP:
            needed |= {"work", *(policy.signs if reading.pending != 0 else ()), *["calls"] * policy.watches_calls}
            needed |= {"relay"} if policy.relayed else set()
            if reading.pending is None:
                raise Broken("measure", f"{action.kind} with its work unseen")
            amounts = {"cpu": reading.cpu_ms, "tcp": reading.tcp_bytes, "helpers": reading.helper_cpu_ms}
            by_signs = reading.pending and action.kind is Kind.RESTART and not action.requested
            if by_signs and any(amounts.get(sign, 0) is None for sign in policy.signs):
                raise Broken("measure", f"restarted with a sign of life unread: {reading}")
        if needed & {failure.sensor for failure in reading.failures}:
            raise Broken("measure", f"{action.kind} with {reading.failures}")

    def _captured(self, cycle, name):
        report = cycle.reports.get(name)
        if report is None or report[:2] != Report(Outcome.SNAPSHOT_STORED, cycle.readings[name].instance)[:2]:
            raise Broken("snapshot", f"acted on {report}")

    def _allowed(self, cycle, action):
        name = action.daemon
        if cycle.stop:
            raise Broken("stop", f"{action.kind} under STOP")
        if not (name in self.requested if action.requested else name in cycle.armed and name not in cycle.paused):
            raise Broken("mode", f"{action.kind} though no one armed it or asked")
        if action.kind is Kind.RESTART:
            if self.rules.policies[name].remedy is Remedy.NONE:
                raise Broken("mode", "restarted with no way to bring it back")
            if cycle.reports[name].detail:
                raise Broken("snapshot", f"restarted though {cycle.reports[name].detail}")
            self.requested.discard(name)

    def _spend_cuts(self, action):
        name = action.daemon
        self.cuts_ms[name] += [self.now_ms] * len(action.calls)
        if self.halted & {name, FLEET}:
            raise Broken("budget", "cut while halted")
        if self.room(self.cuts_ms[name], self.rules.policies[name].thresholds.cut_budget) < 0:
            raise Broken("budget", f"{name} went past its cut budget")

    def _spend_restart(self, action, *, kill):
        name, rules = action.daemon, self.rules
        own = rules.policies[name].thresholds.budget
        if name in self.halted or (FLEET in self.halted and (kill or rules.fleet_budget)):
            raise Broken("budget", "restarted while halted")
        self.last_restart[name] = (self.now_ms, kill)
        accounts = [(self.restarts_ms[name], own), (self.restarts_ms[FLEET], rules.fleet_budget)]
        for times_ms, budget in accounts + [(self.kills_ms, rules.fleet_kill_budget)] * kill:
            times_ms.append(self.now_ms)
            if self.room(times_ms, budget) < 0:
                raise Broken("budget", f"a restart of {name} went past {budget}")
        self.fruitless[name] += not action.requested
        if not action.requested and self.fruitless[name] > own.restarts:
            raise Broken("budget", f"{self.fruitless[name]} restarts in a row got no work done")
