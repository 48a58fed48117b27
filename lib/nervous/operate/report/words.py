"""A report in words and cells. A figure that is only a lower bound ends in "+", and a note says why."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator

from nervous.common.text import count, listed, one_line
from nervous.common.times import format_duration
from nervous.operate.report.tally import Report, Spell, Tally, cost_of, tokens_of
from nervous.reflex.core.policy import State
from nervous.reflex.store.account import Fate
from nervous.reflex.store.calls import Outcome, Totals

OUTCOMES = (Outcome.ANSWERED, Outcome.RECOVERED, Outcome.FAILED, Outcome.LOST)
COLUMNS = (*OUTCOMES, "tokens", "cost", "restarts", "unwell")
_MOST_NAMES = 6
_TROUBLES = {
    State.FROZEN: ("hang", "hangs"),
    State.DEAD: ("crash", "crashes"),
    State.OVERDUE: ("overdue reply", "overdue replies"),
    State.UNKNOWN: ("sensor failure", "sensor failures"),
}
_SHARE_WORTH_A_NOTE = 0.02  # of the span, unmeasured


def cells(tally: Tally) -> dict[str, str | None]:
    """By column. None where it was not measured."""
    return {
        **{outcome: number(tally.outcome(outcome)) for outcome in OUTCOMES},
        "tokens": tokens(tally.calls),
        "cost": cost(tally.calls),
        "restarts": number(tally.restarts),
        "unwell": None if tally.unwell_s is None else format_duration(tally.unwell_s),
    }


def number(value: int | None) -> str | None:
    return None if value is None else f"{value:,}"


def tokens(totals: Totals | None) -> str | None:
    value = tokens_of(totals)
    if totals is None or value is None:
        return None
    figure = f"{value:,}" if value < 1e6 else f"{value / 1e6:.1f}M" if value < 1e9 else f"{value / 1e9:,.2f}B"
    return figure + "+" * bool(totals.uncounted or totals.hedges)


def cost(totals: Totals | None) -> str | None:
    value = cost_of(totals)
    return None if totals is None or value is None else dollars(value) + "+" * bool(totals.unpriced or totals.hedges)


def dollars(value: float) -> str:
    """Only nothing reads as $0.00."""
    return f"${value:,.2f}" if value >= 0.1 or not value else f"${max(value, 0.0001):.4f}"


def moment(at: float) -> str:
    return time.strftime("%b %d %H:%M", time.localtime(at))


def span(seconds: float) -> str:
    return "24h" if round(seconds / 60) == 24 * 60 else format_duration(seconds)


def answers(report: Report) -> str:
    """Who was answered, what was lost and what was spent."""
    if (totals := report.calls) is None:
        return f"Answers and cost were not measured. {_losses(report)}"
    others = (Outcome.RECOVERED, Outcome.FAILED, Outcome.ABANDONED)
    said = [f"{count(totals.outcomes[Outcome.ANSWERED], 'call')} answered"]
    said += [f"{totals.outcomes[each]:,} {each}" for each in others if totals.outcomes[each]]
    spent = f"for {spent}" if (spent := cost(totals)) else "at a cost that is not known"
    unseen = f" ({count(len(report.unmeasured), 'daemon')} not measured)" if report.unmeasured else ""
    return f"{listed(said)}, {spent}{unseen}. {_losses(report)}"


def _losses(report: Report) -> str:
    lost, retried = report.outcome(Outcome.LOST), report.work(Fate.ANSWERED)
    unknown = report.may_be_lost
    if lost:
        again = f" ({min(retried, lost):,} asked again, and answered)" if retried else ""
        return f"{lost:,} lost{again}" + (f", and {unknown:,} more may be." if unknown else ".")
    return "Nothing is known to be lost" + (f", but {count(unknown, 'message')} may be." if unknown else ".")


def troubles(report: Report) -> str:
    """What went wrong and what was done. A person's own restart is no trouble."""
    told = [(incident, account) for each in report.daemons for incident, account in each.incidents]
    states = Counter(account.state for incident, account in told if not incident.requested)
    seen = [count(states[state], *nouns) for state, nouns in _TROUBLES.items() if states[state]]
    if signals := [spell.signal.replace("_", " ") for each in report.daemons for spell in each.spells]:
        seen.append(f"{count(len(signals), 'signal')} ({', '.join(sorted(set(signals)))})")
    cuts, restarts = sum(each.cuts for each in report.daemons), sum(each.restarts for each in report.daemons)
    failed = sum(incident.outcome == "restart_failed" for incident, _ in told)
    done = f"{_some(cuts, 'cut')} and {_some(restarts, 'restart')}" + (f" ({failed} failed)" if failed else "")
    if not seen and all(each.unwell_s is None for each in report.daemons):
        return "No daemon was watched."
    return f"{listed(seen) or 'No trouble was seen'}; {done}."


def losses(report: Report) -> Iterator[str]:
    """A line for each incident whose work was lost or is not known to be answered, the lost first."""
    found = [pair for each in report.daemons for pair in each.losses]
    for incident, account in sorted(found, key=lambda pair: (pair[1].fate is not Fate.LOST, -pair[0].id)):
        whose = f" ({one_line(listed(account.messages, _MOST_NAMES))})" if account.messages else ""
        yield f"{incident.daemon}, {moment(incident.opened_at)}, incident {incident.id}{whose}. {account.of_the_work}"


def spell(it: Spell, now: float) -> str:
    lasted = format_duration((it.end or now) - it.start) + ("" if it.end else ", and not over")
    return f"{it.signal.replace('_', ' ')} from {moment(it.start)} for {lasted}: {one_line(it.reason, 300)}"


def notes(report: Report) -> list[str]:
    """What was not measured, and why. Daemons with the same gap share a line."""
    names = defaultdict(list)
    for tally in report.daemons:
        for gap in gaps(tally, report.until - report.since):
            names[gap].append(tally.name)
    lines = [f"{listed(holders, _MOST_NAMES)}: {gap}." for gap, holders in names.items()]
    return lines + ["The oldest calls are no longer on record, and are left out."] * report.reaches_past_the_record


def gaps(tally: Tally, span_s: float) -> Iterator[str]:
    if (totals := tally.calls) is None:
        why = "no call has ever come through the relay" if tally.relayed else "not relayed"
        yield f"{why}, so calls, tokens and cost were not measured"
    else:
        if tally.partly_relayed:
            yield "relayed for only part of the time, and calls were counted only then"
        if totals.uncounted:
            yield f"the provider gave no count of tokens for {count(totals.uncounted, 'call')}"
        if totals.unpriced > totals.uncounted:
            yield f"no price is on record for {count(totals.unpriced - totals.uncounted, 'call')}"
        if totals.hedges:
            yield "of a call that was sent twice, only the attempt that won is counted, though both may be billed"
    if tally.unwell_s is None:
        yield "no state was read, so the time unwell was not measured"
    elif tally.measured_s < (1 - _SHARE_WORTH_A_NOTE) * span_s:
        yield f"the state was known for only {format_duration(tally.measured_s)} of the {span(span_s)}"


def _some(number: int, noun: str) -> str:
    return count(number, noun) if number else f"no {noun}s"
