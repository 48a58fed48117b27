"""What the core did, held against what was really happening in world.py. It sees actions, and never the memory."""

from dataclasses import dataclass, field

from nervous.reflex.core.cycle import Kind
from nervous.reflex.core.memory import Reaction
from nervous.reflex.core.policy import Signal
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.core.report import Outcome
from tests.reflex.core.judge import FLEET, Broken, LawJudge
from tests.reflex.core.world import NEVER, Doing

ALARMS = {Kind.PAGE, Kind.HALT, Kind.REMINDER, Kind.RESTART_FAILED, Kind.ABANDONED, Kind.SPARED}
ALARMS |= {Kind.SNAPSHOT_FAILED, Kind.CUT_VERIFIED, Kind.WORK_LOST, Kind.VERIFIED}
ANSWERS = {
    Outcome.RESTART_FAILED: Kind.RESTART_FAILED,
    Outcome.RESTART_ABANDONED: Kind.ABANDONED,
    Outcome.RESTART_NEVER_RAN: Kind.ABANDONED,
    Outcome.SPARED: Kind.SPARED,
}
SLACK_S = 300  # for the cycles that a response takes, at the longest interval
LONGEST_BACKOFF_S = 300
MOST_CUTS_IN_A_ROW = 4


@dataclass(slots=True)
class Account:
    """What the judge remembers of one daemon."""

    untold_s: float = 0  # watched time for which it has been unwell, since the last page
    allowed_s: float = 0  # the longest that any of its troubles in that time may go unpaged
    told: bool = False  # of its present trouble
    told_blind: bool = False  # that its sensors are failing, and not yet that they have settled
    calm_s: float = NEVER  # watched time since there was anything to page about
    well_readings: int = 0
    fruitless: int = 0  # restarts since it was last plainly well
    instance: Instance | None = None
    cuts: int = 0  # in a row, of a process that has done nothing but hang
    failed_start_s: float = -NEVER
    awaited: Kind | None = None  # what the last report obliges the core to say
    on_trial: bool = False  # it has been restarted, or a hung call cut, and the core has not yet said how that went
    restarted_s: float = 0
    untold_cut_s: float | None = None  # watched time since a cut of which no page has told
    incidents: dict = field(default_factory=dict)  # by request: the incident in which it was cut
    finishes_told: int = 0
    hedges_ms: list = field(default_factory=list)
    hedges_told_s: float = -NEVER


def check_signal(daemon, now_s):
    if daemon.has_finished():
        raise Broken("harm", f"{daemon.name} had finished its task")
    if daemon.presence is Presence.UP and not daemon.hung():
        raise Broken("harm", f"{daemon.name} was healthy: {daemon.tasks}")
    if daemon.presence is Presence.UP and daemon.policy.watches_calls and daemon.has_live_call(now_s):
        raise Broken("harm", f"{daemon.name} had a live call: {daemon.tasks}")


def check_cut(daemon, ids, now_s):
    if live := set(ids) & {task.id for task in daemon.unfinished(now_s) if task.ends_s < NEVER}:
        raise Broken("harm", f"calls {live} of {daemon.name} were alive: {daemon.tasks}")


class SignalJudge:
    """A signal is raised only for a trouble that has really lasted, and always for one that has shown so long."""

    def __init__(self, daemon):
        self.daemon, self.raised, self.shown_s = daemon, set(), {}

    def hear(self, now_s, cycle, actions):
        daemon, reading = self.daemon, cycle.readings.get(self.daemon.name)
        for action in actions:
            if action.kind is Kind.SIGNAL and not self._is_true(Signal(action.detail), now_s):
                raise Broken("noise", f"{daemon.name} has no such trouble: {action.trouble}")
            if action.kind is Kind.SIGNAL and action.detail in self.raised:
                raise Broken("noise", f"{daemon.name}'s {action.detail} was raised twice")
            if action.kind in (Kind.SIGNAL, Kind.SIGNAL_OVER):
                self.raised ^= {action.detail}
        if reading is None or daemon.name in cycle.paused:
            return
        shown = self._shown(reading)
        self.shown_s = {each: self.shown_s.get(each, -cycle.observed_s) + cycle.observed_s for each in shown}
        for (signal, _), deadline_s in shown.items():
            if self.shown_s[signal, _] > deadline_s + SLACK_S and signal not in self.raised:
                raise Broken("silence", f"{daemon.name}'s {signal} has not been raised")

    def _shown(self, reading):
        """The troubles in this reading, each with what tells it from another, and its deadline."""
        daemon, limits = self.daemon, self.daemon.limits
        only_errors = reading.results and all(each.error for each in reading.results)
        well = reading.instance and not (reading.failures or daemon.tasks or daemon.pool)
        unexplained = well and not self.raised  # these two wait their turn
        troubles = (
            (Signal.FAILING, only_errors and len(daemon.failures) > 3, limits.freeze_after_s),
            (Signal.STUCK_TOOL, reading.tool, limits.overdue_after_s),
            (
                Signal.DEAF,
                reading.channels and not daemon.channel_is_pinged and reading.instance,
                limits.freeze_after_s,
            ),
            (Signal.RUNAWAY, unexplained and reading.open_turn, 3 * limits.overdue_after_s),
            (
                Signal.EXPECTED_WORK,
                unexplained and limits.expect_every_s and (daemon.succeeded_s,),
                limits.expect_every_s,
            ),
        )
        return {(signal, key): deadline_s for signal, key, deadline_s in troubles if key}

    def _is_true(self, signal, now_s):
        daemon, limits, failures = self.daemon, self.daemon.limits, self.daemon.failures
        match signal:
            case Signal.FAILING if len(failures) >= 3:
                passing = {status for _, status in failures} == {429}
                passed = passing and failures[-1][0] - failures[0][0] < limits.freeze_after_s / 2
                return not passed and now_s - failures[0][0] >= limits.freeze_after_s - 0.01
            case Signal.STUCK_TOOL:
                return now_s < daemon.tool_until_s and now_s - daemon.tool_since_s >= limits.overdue_after_s - 0.01
            case Signal.DEAF:
                return now_s < daemon.deaf_until_s and now_s - daemon.deaf_since_s >= limits.freeze_after_s - 0.01
            case Signal.RUNAWAY:
                return now_s < daemon.turn_until_s and now_s - daemon.turn_since_s >= 3 * limits.overdue_after_s - 0.01
            case Signal.EXPECTED_WORK if limits.expect_every_s:
                return now_s - daemon.succeeded_s >= limits.expect_every_s - 0.01
            case Signal.CRASH_LOOP:
                return daemon.strange_starts > limits.budget.restarts
            case Signal.UNWATCHED:
                return daemon.pools and not daemon.has_queue and bool(daemon.pool or daemon.tasks)
        return False


class TruthJudge:
    def __init__(self, rules, daemons):
        self.rules, self.daemons, self.laws = rules, daemons, LawJudge(rules)
        self.accounts = {name: Account() for name in daemons}
        self.signals = {name: SignalJudge(daemon) for name, daemon in daemons.items()}
        self.in_outage = False

    def hear(self, now_s, cycle, actions, working):
        """`working` names the daemons whose snapshot, cut or restart is still under way."""
        self.laws.hear(cycle, actions)
        for name in cycle.resumed:
            account = self.accounts[name]
            account.fruitless, account.cuts, account.failed_start_s = 0, 0, -NEVER
        observed_s = cycle.observed_s
        for name, daemon in self.daemons.items():
            self._watch(daemon, self.accounts[name], now_s, cycle, observed_s)
        for action in actions:
            if action.daemon:
                self._judge(self.daemons[action.daemon], self.accounts[action.daemon], now_s, action, working)
            else:
                self.in_outage = action.kind is Kind.OUTAGE
        for name, account in self.accounts.items():
            self.signals[name].hear(now_s, cycle, [action for action in actions if action.daemon == name])
            if name in cycle.readings:
                self._check_what_is_owed(self.daemons[name], account, now_s, cycle)
            if account.awaited and name in cycle.readings:
                raise Broken("report", f"{name}: no {account.awaited} followed its report")
            patience_s = self._patience_s(self.daemons[name], account, cycle) if account.untold_s else 0
            account.allowed_s = max(account.allowed_s, patience_s) if account.untold_s else 0
            if account.untold_s > account.allowed_s:
                raise Broken("silence", f"{name} has been unwell for {account.untold_s:.0f}s with no page")

    def restart_reported(self, name, report):
        self.accounts[name].awaited = ANSWERS.get(report.outcome)
        if report.outcome in (Outcome.SPARED, Outcome.RESTART_NEVER_RAN):
            self.laws.give_back_restart(name)
        if report.outcome is Outcome.RESTART_NEVER_RAN:
            account = self.accounts[name]
            account.fruitless, account.failed_start_s = max(0, account.fruitless - 1), -NEVER

    def cut_made(self, daemon, action, ids):
        account = self.accounts[daemon.name]
        account.untold_cut_s = account.untold_cut_s or 0
        for task in daemon.tasks:
            if (
                task.id in ids
                and account.incidents.setdefault(task.retry_of or task.id, action.incident) != action.incident
            ):
                raise Broken("account", f"{daemon.name}'s retry was cut in another incident than its first try")

    def hedged(self, daemon, task, now_s):
        account = self.accounts[daemon.name]
        account.hedges_ms.append(now_s * 1000)
        budget = daemon.limits.hedge_budget
        if sum(now_s * 1000 - at_ms < budget.window_s * 1000 - 1 for at_ms in account.hedges_ms) > budget.restarts:
            raise Broken("budget", f"{daemon.name} went past its hedge budget")
        if (
            task.doing is Doing.STREAMING
            or len(task.hedged_s) > 2
            or now_s - task.began_s < daemon.limits.hedge_after_s
        ):
            raise Broken("harm", f"{task} was sent again")

    def _check_what_is_owed(self, daemon, account, now_s, cycle):
        reading = cycle.readings[daemon.name]
        if account.untold_cut_s is not None:
            account.untold_cut_s += min(cycle.observed_s, 60)
            if account.untold_cut_s > daemon.limits.cut_grace_s + SLACK_S:
                raise Broken("account", f"a call of {daemon.name} was cut, and no one was told")
        if reading.hedge_budget_spent and now_s - account.hedges_told_s > daemon.limits.hedge_budget.window_s + 0.01:
            raise Broken("silence", f"{daemon.name} has spent its hedge budget, with no page")

    def _watch(self, daemon, account, now_s, cycle, observed_s):
        reading, faulty = cycle.readings.get(daemon.name), now_s < daemon.fault_until_s
        seen = reading is not None and not reading.failures
        if not daemon.is_visibly_unwell():
            account.untold_s = 0
            account.told &= not (seen and daemon.presence is Presence.UP)  # a page stands until it is seen well
        elif daemon.name in cycle.paused or self.in_outage or (account.told_blind and faulty):
            account.untold_s = 0
        else:
            account.untold_s += observed_s
        self._note_health(daemon, account, now_s, cycle, observed_s)

    def _note_health(self, daemon, account, now_s, cycle, observed_s):
        reading, faulty = cycle.readings.get(daemon.name), now_s < daemon.fault_until_s
        seen = reading is not None and not reading.failures
        well = daemon.presence is Presence.UP and not daemon.hung()
        if account.instance != daemon.instance:
            account.instance, account.cuts, account.incidents = daemon.instance, 0, {}
        if account.cuts and not self._could_be_restarted_for_its_one_call(daemon):
            account.cuts = 0
        calm = well and seen and not faulty and not any(task.hedged_s for task in daemon.tasks)
        account.calm_s = account.calm_s + observed_s if calm and daemon.name not in cycle.restart_requests else 0
        if well:
            account.failed_start_s = -NEVER
        account.well_readings = account.well_readings + 1 if calm and not daemon.tasks else 0
        if account.fruitless:
            up_s = now_s - account.restarted_s
            if (seen and reading.reply) or (account.well_readings > 2 and up_s > daemon.limits.well_after_s):
                account.fruitless = 0

    def _could_be_restarted_for_its_one_call(self, daemon):
        return len(daemon.hung()) == len(daemon.tasks) == 1 and not (
            daemon.loops or daemon.pool or daemon.limits.expect_every_s or self.in_outage
        )

    def _judge(self, daemon, account, now_s, action, working):
        kind = action.kind
        if kind is account.awaited:
            account.awaited = None
        if kind in (Kind.RESTART, Kind.RESUMED):
            account.cuts = 0
        # The verdict on a restart waits for the new process's first piece of work, however long that takes.
        verdict = account.on_trial and kind in (Kind.WORK_LOST, Kind.RESTART_FAILED, Kind.CUT_VERIFIED, Kind.VERIFIED)
        if kind in (Kind.RESTART, Kind.CLOSE):
            account.on_trial = kind is Kind.RESTART
        elif kind is Kind.CUT:
            account.on_trial |= not {call.id for call in action.calls}.isdisjoint(task.id for task in daemon.hung())
        if kind in ALARMS and not action.quiet:
            if account.calm_s > SLACK_S and not verdict:
                raise Broken("noise", f"{action} about a daemon that is well")
            account.untold_s, account.told, account.untold_cut_s = 0, True, None
            account.told_blind |= kind is Kind.PAGE and now_s < daemon.fault_until_s
        self._check_action(daemon, account, now_s, action, working)
        self._check_claim(daemon, account, now_s, action)

    def _check_claim(self, daemon, account, now_s, action):
        """What the core says of the work must be so."""
        if action.kind is Kind.CUT_VERIFIED:
            answered = {name in map(str, daemon.answered) for name in action.requests}
            if action.detail == Reaction.ANSWERED and answered != {True}:
                raise Broken("account", f"{daemon.name} was not answered: {action}")
            retried = any(str(task.retry_of) in action.requests for task in daemon.tasks) or True in answered
            if action.detail in (Reaction.NOT_RETRIED, Reaction.RETRY_FAILED) and retried:
                raise Broken("account", f"{daemon.name}'s message was not lost: {action}")
        elif action.kind is Kind.OPEN and action.requested and account.well_readings:
            raise Broken("account", f"a deploy of {daemon.name} has opened an incident")
        elif action.kind is Kind.DONE:
            if not daemon.has_finished() or account.finishes_told == daemon.finishes:
                raise Broken("noise", f"{daemon.name} has not just finished")
            account.finishes_told = daemon.finishes
        elif action.kind is Kind.HEDGES_SPENT:
            account.hedges_told_s = now_s

    def _check_action(self, daemon, account, now_s, action, working):
        kind = action.kind
        if kind is Kind.RESTART and action.incident:
            account.restarted_s = now_s
        if kind in (Kind.SNAPSHOT, Kind.CUT, Kind.RESTART) and daemon.name in working:
            raise Broken("copies", f"a {kind} of {daemon.name} while its last one is under way")
        if kind is Kind.SETTLED:
            account.told_blind = False
        elif kind is Kind.RESUMED:
            account.fruitless, account.failed_start_s = 0, -NEVER
        elif kind is Kind.HALT:
            self._check_halt(daemon, account, action)
        elif kind is Kind.CUT:
            check_cut(daemon, [call.id for call in action.calls], now_s)
            if account.cuts > MOST_CUTS_IN_A_ROW:
                raise Broken("persistence", f"{daemon.name} is cut again and again, and never restarted")
        elif kind is Kind.CUT_VERIFIED and action.calls:
            account.cuts += 1
        elif kind is Kind.RESTART and not action.requested:
            check_signal(daemon, now_s)
            if now_s - account.failed_start_s < daemon.limits.backoff_s - 0.01:
                raise Broken("persistence", f"{daemon.name} was started again with no back-off")
            account.fruitless += 1
            account.failed_start_s = now_s if daemon.presence is Presence.GONE and not daemon.tasks else -NEVER

    def _check_halt(self, daemon, account, action):
        laws, budget = self.laws, daemon.limits.budget
        rooms = [
            budget.restarts - account.fruitless,
            laws.room(laws.restarts_ms[daemon.name], budget),
            laws.room(laws.restarts_ms[FLEET], self.rules.fleet_budget),
            laws.room(laws.kills_ms, self.rules.fleet_kill_budget if daemon.presence is Presence.UP else None),
        ]
        if min(rooms) > 0:
            raise Broken("persistence", f"{daemon.name} was halted with budget to spare: {action.detail}")

    def _patience_s(self, daemon, account, cycle):
        """How long it may be unwell with no page. A flapping sensor may halve the time that counts against it."""
        limits, dead = daemon.limits, daemon.presence is not Presence.UP
        pinging = any(task.doing is Doing.PINGS for task in daemon.hung())
        deadline_s = limits.pings_deadline_s if pinging else limits.freeze_after_s
        first_s = limits.manager_grace_s + LONGEST_BACKOFF_S if dead else 2 * deadline_s + limits.cut_grace_s
        first_s += 2 * limits.unknown_after_s + SLACK_S
        if not account.told:
            return first_s
        if dead or daemon.name in cycle.armed:
            return first_s + limits.remind_after_s + 2 * cycle.period_s
        account.untold_s = 0  # a hang in shadow mode is paged once
        return 0
