"""Write the page for one action: what happened, why, and the next command to type."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from nervous.common.text import one_line
from nervous.common.times import format_duration
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.core import calls, describe, next_steps
from nervous.reflex.core.cycle import Action, Kind
from nervous.reflex.core.memory import FleetMemory, Hold, Memory, Reaction
from nervous.reflex.core.policy import Mode, Remedy, Rules, State
from nervous.reflex.paging.page import Page
from nervous.reflex.store import account, attention, incidents
from nervous.reflex.store.account import Fate, sentence
from nervous.reflex.store.database import STORE_ERRORS, Store

_MODES = {Hold.SHADOW: Mode.SHADOW, Hold.HALTED: Mode.HALTED}


class Findings(NamedTuple):
    """What the incident's snapshot showed."""

    cause: str | None = None
    fingerprint: str | None = None
    message: str | None = None


class PageWriter:
    def __init__(
        self,
        store: Store | None,
        rules: Rules,
        memory: FleetMemory,
        snapshots: Mapping[str, Mapping[str, Any]],
        fleet: Fleet | None = None,
    ) -> None:
        self.store, self.rules, self.memory, self.snapshots = store, rules, memory, snapshots
        self.fleet = fleet

    def write(self, action: Action, obstacle: str) -> Page | None:
        """None for an action that pages no one."""
        if action.kind is Kind.PAGE:
            return self._state(action, obstacle)
        writers: dict[Kind, Callable[[Action], Page]] = {
            Kind.OUTAGE: self._outage,
            Kind.HALT: self._halted,
            Kind.REMINDER: self._reminder,
            Kind.SNAPSHOT_FAILED: self._snapshot_failed,
            Kind.CUT_VERIFIED: self._cut,
            Kind.VERIFIED: self._work_lost,
            Kind.WORK_LOST: self._work_lost,
            Kind.RESTART_FAILED: self._restart_failed,
            Kind.ABANDONED: self._abandoned,
            Kind.SPARED: self._spared,
            Kind.RESOLVED: self._resolved,
            Kind.SETTLED: self._settled,
            Kind.DONE: self._done,
            Kind.HEDGES_SPENT: self._hedges_spent,
        }
        return writers[action.kind](action) if action.kind in writers else None

    def _halted(self, action: Action) -> Page:
        name, lines = action.daemon, [f"It was not restarted: {action.detail}. {self._until_resumed(action)}"]
        title = f"{name} is {self.memory.daemons[name].state}, and the reflex has halted"
        return self._with_cause(action, "halted", title, lines, f"{_show(action)}, then nervous resume {name}")

    def _reminder(self, action: Action) -> Page:
        memory = self.memory.daemons[action.daemon]
        title = f"{action.daemon} is still {memory.state}, after {format_duration(memory.state_s)}"
        lines = [f"It has not been restarted: {describe.why_held(action.hold, memory)}."] if action.hold else []
        return self._with_cause(action, "still_down", title, lines, self._next_command(action))

    def _snapshot_failed(self, action: Action) -> Page:
        title = f"{action.daemon} is {self.memory.daemons[action.daemon].state}, and its snapshot could not be stored"
        lines = [f"{sentence(action.detail)} Nothing is cut or restarted without one. It is tried again by itself."]
        return self._with_cause(action, "snapshot_failed", title, lines, "nervous doctor")

    def _restart_failed(self, action: Action) -> Page:
        again = " It is tried again while its budget lasts." if action.incident else ""
        lines = [sentence(action.detail) + again, *self._account_lines(action), *self._poison_lines(action)]
        return self._page(action, "restart_failed", f"{action.daemon}: the restart failed", lines, _show(action))

    def _abandoned(self, action: Action) -> Page:
        name, lines = action.daemon, [sentence(action.detail)]
        if action.hold is Hold.NEVER_RAN and action.incident:
            lines.append("No budget was spent. It is tried again by itself, and a page follows when it is back.")
            return self._page(action, "restart_failed", f"{name}: the restart could not begin", lines, "nervous doctor")
        return self._page(action, "restart_abandoned", f"{name}: the restart was abandoned", lines, "nervous status")

    def _spared(self, action: Action) -> Page:
        title = f"{action.daemon} was not restarted after all"
        return self._page(action, "spared", title, [sentence(action.detail)], "nervous status")

    def _resolved(self, action: Action) -> Page:
        lines = ["An earlier page said that its restart had failed. It is now up and well."]
        page = self._page(action, "resolved", f"{action.daemon} is well again", lines, "nervous status")
        return page._replace(resolves="restart_failed")

    def _settled(self, action: Action) -> Page:
        lines = [f"{sentence(action.detail)} Only the first time was paged. They are working again."]
        page = self._page(action, "settled", f"{action.daemon}: its sensors have settled", lines, "nervous doctor")
        return page._replace(resolves="unknown")

    def _done(self, action: Action) -> Page:
        name = action.daemon
        lines = [
            f"{sentence(describe.death(self.memory.daemons[name].reading))} It is not run again.",
            f"If it should run all the time: nervous set {name} rerun=always, then nervous start {name}",
        ]
        return self._page(action, "done", f"{name} has finished", lines, f"nervous logs {name}")

    def _hedges_spent(self, action: Action) -> Page:
        name, policy = action.daemon, self.rules.policies[action.daemon]
        lines = [
            f"{sentence(describe.hedges_spent(policy))} Until it has room again, a call that stalls is not sent again,"
            f" and waits for `freeze_after` ({format_duration(policy.thresholds.freeze_after_s)}).",
            "The provider may be in trouble. If those calls were only slow, raise `hedge_after`.",
        ]
        title = f"{name} has spent its hedge budget"
        return self._page(action, "hedge_budget", title, lines, f"nervous calls {name}")

    def _outage(self, action: Action) -> Page:
        text = (
            f"These went silent together, and at least one is FROZEN: {one_line(action.detail, 500)}. Hung calls are"
            " still cut. One armed daemon is restarted, and the rest are held until any of them replies, or for"
            f" {format_duration(self.rules.outage_hold_s)}."
        )
        daemons = tuple(action.detail.split(", "))
        return Page("outage", "The model provider seems to be down", text, "nervous status", daemons=daemons)

    def _state(self, action: Action, obstacle: str) -> Page:
        name, memory, policy = action.daemon, self.memory.daemons[action.daemon], self.rules.policies[action.daemon]
        title = f"{name} is {'over its memory limit' if describe.is_over_memory(policy, memory) else memory.state}"
        lines, verb = [], "cut" if action.calls else "restarted"
        if memory.case.attempt is not None:
            budget = policy.thresholds.budget
            doing = "ending this run" if policy.remedy is Remedy.END else "restarting it"
            title += f": {doing}"
            used = f"{len(memory.spending.restarts_at_s)} of {budget.restarts} in {format_duration(budget.window_s)}"
            lines += [f"The reflex is {doing} ({used}).", *self._what_it_interrupts(name, memory)]
        elif action.hold is not None:
            subject = "its call" if action.calls else "it"
            shadow = f" (shadow: {subject} would have been {verb})"
            title += shadow if action.hold is Hold.SHADOW else f", not {verb}"
            lines.append(sentence(f"{subject} was not {verb}: {obstacle or describe.why_held(action.hold, memory)}"))
        if memory.state is State.FROZEN and not all(calls.may_cut(each, memory.reading) for each in memory.calls):
            lines.append(
                "Its call could not be cut, for want of ptrace permission: `nervous doctor` says what to grant."
            )
        return self._with_cause(action, (memory.state or "").lower(), title, lines, self._next_command(action))

    def _what_it_interrupts(self, name: str, memory: Memory) -> list[str]:
        daemon = self.fleet.daemons[name] if self.fleet else None
        if memory.case.attempt and memory.case.attempt.ends_calls:
            unless = ", unless `resume` hands it back" if daemon and daemon.resume else ""
            return [sentence(account.FINDINGS[Reaction.KILLED].words + unless)]
        return []

    def _cut(self, action: Action) -> Page:
        name, found, count = action.daemon, self.findings(action), max(1, len(action.calls))
        told = account.FINDINGS[action.detail]
        ending = {Fate.ANSWERED: "and its retry was answered", Fate.LOST: "and its work was lost"}
        title = f"{name}: {'a hung call was' if count == 1 else f'{count} hung calls were'} cut, "
        title += ending.get(
            told.fate, "and it exited" if action.detail == Reaction.EXITED else "and its answer may be lost"
        )
        cause = found.cause or (action.calls and describe.call(action.calls[0]))
        lines = [*([sentence(cause)] if cause else []), told.sentence(), *self._whose(action), *self._lesson(found)]
        page = self._page(action, "cut", title, lines, _show(action))
        if told.fate is Fate.ANSWERED and not action.calls:  # an earlier page said that it may be lost
            return page._replace(topic="resolved", resolves="cut")
        return page

    def _work_lost(self, action: Action) -> Page:
        kind, data = account.result(action)
        told = account.finding(kind, data)
        assert told is not None
        remedy = ": a hung call was cut" if data["remedy"] == "cut" else " was restarted"
        title = f"{action.daemon}{remedy}, and work {'was' if told.fate is Fate.LOST else 'may be'} lost"
        return self._page(action, "work_lost", title, [told.sentence(), *self._whose(action)], _show(action))

    def _whose(self, action: Action) -> list[str]:
        message = self.findings(action).message
        return [f"The oldest message that was waiting: {one_line(message)}"] if message else []

    def _account_lines(self, action: Action) -> list[str]:
        """What has become of its work so far, where a cut or a death has put some at risk."""
        lines = [account.DIED_IN_A_CALL.sentence()] if self.memory.daemons[action.daemon].case.interrupted else []
        with suppress(*STORE_ERRORS):
            if self.store and (told := account.of(self.store, incidents.get(self.store, action.incident))).cuts:
                return [f"Before this, {account.count_cuts(told.cuts)}. {told.of_the_work}"]
        return lines

    def _until_resumed(self, action: Action) -> str:
        memory, after_s = (
            self.memory.daemons[action.daemon],
            self.rules.policies[action.daemon].thresholds.resume_after_s,
        )
        if after_s and memory.spending.halted and memory.state is State.DEAD:
            return f"It is tried again in {format_duration(after_s)}, or when a person resumes it."
        return "Nothing more is done until a person resumes it."

    def _next_command(self, action: Action) -> str:
        memory, show = self.memory.daemons[action.daemon], _show(action)
        if action.hold is Hold.SHADOW and memory.state is not State.DEAD:
            return f"{show}, then {next_steps.review_command(action.incident)} (or wrong)"
        if action.hold is None and memory.state is not State.UNKNOWN:
            return show
        mode = _MODES.get(action.hold, Mode.ARMED) if action.hold else Mode.ARMED
        advice = next_steps.advice(self.rules.policies[action.daemon], memory, mode, stop=action.hold is Hold.STOP)
        if advice is None or action.hold is Hold.NO_REMEDY:
            return show
        command = "nervous doctor" if advice.by_hand else next_steps.command(advice.steps, [action.daemon])
        return f"{show}, then {command} if it is really hung" if action.hold is Hold.PROMPT else command

    def _with_cause(self, action: Action, topic: str, title: str, lines: list[str], next_command: str) -> Page:
        """A page that begins with the evidence and ends with what is known of this hang."""
        found = self.findings(action)
        evidence = describe.evidence(self.rules.policies[action.daemon], self.memory.daemons[action.daemon])
        cause = [f"Likely cause: {found.cause}."] if found.cause and found.cause != evidence else []
        lines = [
            sentence(evidence),
            *cause,
            *lines,
            *self._account_lines(action),
            *self._poison_lines(action),
            *self._lesson(found),
        ]
        return self._page(action, topic, title, lines, next_command)

    def _page(self, action: Action, topic: str, title: str, lines: list[str], next_command: str) -> Page:
        state, found = self.memory.daemons[action.daemon].state, self.findings(action)
        return Page(
            topic, title, "\n".join(lines), next_command, action.daemon, action.incident or None, state, *found[:2]
        )

    def findings(self, action: Action) -> Findings:
        if snapshot := self.snapshots.get(action.daemon):
            return Findings(snapshot["cause"], snapshot["fingerprint"], next(iter(snapshot["waiting"]), None))
        with suppress(*STORE_ERRORS):
            if self.store is not None:
                incident = incidents.get(self.store, action.incident)
                return Findings(incident.cause, incident.fingerprint, incident.message)
        return Findings()

    def _poison(self, action: Action) -> attention.Obstacle | None:
        if self.store is None or self.memory.daemons[action.daemon].state is not State.FROZEN:
            return None
        with suppress(*STORE_ERRORS):
            return attention.poison(
                self.store, self.fleet, action.daemon, failed_now=action.kind is Kind.RESTART_FAILED
            )
        return None

    def _poison_lines(self, action: Action) -> list[str]:
        poison = self._poison(action)
        return [f"{poison.text} {poison.command}".rstrip()] if poison else []

    def _lesson(self, found: Findings) -> list[str]:
        with suppress(*STORE_ERRORS):
            if self.store and found.fingerprint and (known := incidents.known_hang(self.store, found.fingerprint)):
                return [f"This hang is known. Lesson {known.lesson_id}: {one_line(known.lesson, 600)}"]
        return []


def _show(action: Action) -> str:
    return f"nervous incident show {action.incident}" if action.incident else f"nervous log --daemon {action.daemon}"
