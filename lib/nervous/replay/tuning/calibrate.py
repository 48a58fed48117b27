"""Propose deadlines and signs from a daemon's stored readings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nervous.common.times import format_duration
from nervous.reflex.core.policy import Policy
from nervous.reflex.core.signs import MEASURES, SPELLINGS, Sign
from nervous.replay.tuning.calls import Awaited
from nervous.replay.tuning.evidence import Evidence, Stretch, Stretches, gather
from nervous.replay.tuning.record import Record

MARGIN = 3  # a deadline is this many times the longest healthy stretch
THINNEST_MARGIN = 2  # a deadline with this much margin is left alone, since an edit sends the daemon back to shadow
FEWEST_REPLIES = 50
LONGEST_WATCH_S = 86400  # a shorter deadline is proposed only after the soak, or this much of it
SHORTEST_FREEZE_S = 120
SHORTEST_OVERDUE_S = 600
SHORTEST_PINGS_S = 600
SHORTEST_HEDGE_S = 20
HEDGE_MARGIN = 1.5  # a needless hedge costs one call and never an answer, so it needs less than a kill does
FEWEST_HEDGE_CALLS = 200  # to say what 1 call in 200 exceeds
ALWAYS_ON = 0.9  # a sign that shows life this much of the time cannot tell work from a hang


@dataclass(frozen=True)
class Calibration:
    name: str
    policy: Policy
    evidence: Evidence  # under the proposed signs
    lacking: str | None  # why there is too little evidence to tighten anything
    freeze_after_s: float
    overdue_after_s: float
    notes: list[str]
    pings_after_s: float | None = None  # None without `model`
    hedge_after_s: float | None = None  # None without `relay`

    @property
    def proposal(self) -> dict[str, str]:
        """The keys to change in the daemon's entry, with their values as they are written there."""
        limits = self.policy.thresholds
        # An entry that sets only `freeze_after` has that for `pings_after` too, so a change to one names both.
        same = (self.freeze_after_s, self.pings_after_s) == (limits.freeze_after_s, limits.pings_deadline_s)
        values = {
            "freeze_after": self.freeze_after_s != limits.freeze_after_s and format_duration(self.freeze_after_s),
            "pings_after": not same and self.pings_after_s is not None and format_duration(self.pings_after_s),
            "overdue_after": self.overdue_after_s != limits.overdue_after_s and format_duration(self.overdue_after_s),
            "hedge_after": self.hedge_after_s not in (None, limits.hedge_after_s)
            and format_duration(self.hedge_after_s or 0),
            "signs": self.evidence.signs != self.policy.signs and spell_signs(self.evidence.signs),
        }
        return {key: value for key, value in values.items() if value}


class _Choice(NamedTuple):
    evidence: Evidence
    note: str


def spell_signs(signs: tuple[Sign, ...]) -> str:
    """As in fleet.yaml, where helpers have a key of their own."""
    return f"[{', '.join(sign for sign in signs if sign in SPELLINGS.values())}]"


def deadline_s(current_s: float, longest_s: float, shortest_s: float, *, may_shorten: bool) -> float:
    """One long healthy stretch is enough to lengthen a deadline. Shortening one takes a full record (`may_shorten`)."""
    needed_s = _round_up(MARGIN * longest_s)
    if current_s < THINNEST_MARGIN * longest_s:
        return needed_s
    needed_s = max(needed_s, _round_up(shortest_s))
    return needed_s if may_shorten and needed_s <= current_s * 0.75 else current_s


def calibrate(record: Record, policy: Policy, soak_s: float) -> Calibration:
    limits, evidence = policy.thresholds, gather(record, policy)
    lacking = _lacking(policy, evidence, soak_s)
    notes = []
    if lacking is None:
        for sign in (sign for sign, measure in MEASURES.items() if measure.always and measure.spellings):
            if choice := _reconsider(record, policy, evidence, sign):
                evidence = choice.evidence
                notes.append(choice.note)
    enough = lacking is None
    longest_s = max(each.longest_s for each in evidence.all_silences)
    freeze_s = deadline_s(limits.freeze_after_s, longest_s, _shortest_s(evidence), may_shorten=enough)
    overdue_s = deadline_s(limits.overdue_after_s, evidence.waits.longest_s, SHORTEST_OVERDUE_S, may_shorten=enough)
    pings_s = _pings_after_s(policy, evidence, freeze_s, may_shorten=enough) if policy.watches_calls else None
    hang_s = max(freeze_s, pings_s or 0)
    changed = (freeze_s, overdue_s) != limits[:2] or pings_s not in (None, limits.pings_deadline_s)
    if overdue_s <= hang_s and changed:
        overdue_s = _round_up(2 * freeze_s if hang_s == freeze_s else 1.5 * hang_s)  # or one hang would page twice
    for stretches in evidence.all_silences:
        notes += _doubts(stretches, "silence", freeze_s)
    notes += _doubts(evidence.call_waits[Awaited.END_OF_PINGS], "run of pings", hang_s)
    hedge_s = _hedge_after_s(limits.hedge_after_s, evidence.token_waits_s, freeze_s, may_shorten=enough)
    return Calibration(
        record.name, policy, evidence, lacking, freeze_s, overdue_s, notes, pings_s, hedge_s if policy.relayed else None
    )


def _hedge_after_s(current_s: float, waits_s: list[float], freeze_s: float, *, may_shorten: bool) -> float:
    """So that fewer than 1 healthy call in 100 is sent twice. One slow call alone is no reason to make all wait."""
    if len(waits_s) < 2:
        return current_s
    usual_s = sorted(waits_s)[-1 - max(1, len(waits_s) // FEWEST_HEDGE_CALLS)]
    needed_s = min(_round_up(max(HEDGE_MARGIN * usual_s, SHORTEST_HEDGE_S)), freeze_s)
    if usual_s >= current_s:
        return max(current_s, needed_s)
    enough = may_shorten and len(waits_s) >= FEWEST_HEDGE_CALLS
    return needed_s if enough and needed_s <= current_s * 0.75 else current_s


def _pings_after_s(policy: Policy, evidence: Evidence, freeze_s: float, *, may_shorten: bool) -> float:
    """It is not shortened for a model that has never been seen to think, or to less than a plain silence gets."""
    limits, longest_s = policy.thresholds, evidence.call_waits[Awaited.END_OF_PINGS].longest_s
    shortest_s = max(SHORTEST_PINGS_S, freeze_s)
    pings_s = deadline_s(limits.pings_deadline_s, longest_s, shortest_s, may_shorten=may_shorten and longest_s > 0)
    return max(pings_s, freeze_s) if freeze_s > limits.freeze_after_s else pings_s


def _shortest_s(evidence: Evidence) -> float:
    """Under a slow timer, a silence of up to two periods can pass unseen."""
    return max(SHORTEST_FREEZE_S, MARGIN * 2 * evidence.period_s)


def _lacking(policy: Policy, evidence: Evidence, soak_s: float) -> str | None:
    if not policy.sees_work:
        return "its work cannot be seen: give it a model, inbox, pending_command, pending_sql or transcript"
    if not evidence.observed_s:
        return "it has no recorded readings: run `nervous watch`, or `nervous schedule`"
    needed_s = min(soak_s, LONGEST_WATCH_S)
    needs = []
    if (replies := max(evidence.replies, evidence.calls)) < FEWEST_REPLIES:
        needs.append(f"{replies} of the {FEWEST_REPLIES} replies needed")
    if evidence.observed_s < needed_s:
        needs.append(f"{format_duration(evidence.observed_s)} of the {format_duration(needed_s)} of watching needed")
    return f"it has {' and '.join(needs)}" if needs else None


def _reconsider(record: Record, policy: Policy, evidence: Evidence, sign: Sign) -> _Choice | None:
    """Whether the daemon is better off without a sign that is always on, or with one that it lacks."""
    counted = sign in evidence.signs
    if counted and evidence.shares[sign] < ALWAYS_ON:
        return None
    signs = tuple(each for each in Sign if (each in evidence.signs) != (each is sign))
    other = gather(record, policy._replace(signs=signs))
    with_it, without = (evidence, other) if counted else (other, evidence)
    needed_s = _round_up(max(MARGIN * without.silences.longest_s, _shortest_s(evidence)))
    hidden = _hidden_stall(with_it, without, needed_s)
    if not counted:
        shorter = with_it.silences.longest_s * 2 <= without.silences.longest_s and needed_s > _shortest_s(evidence)
        if hidden or not shorter or with_it.shares[sign] >= ALWAYS_ON:
            return None
        silences = [format_duration(each.silences.longest_s) for each in (without, with_it)]
        return _Choice(other, f"Counting {sign} shortens its longest healthy silence from {' to '.join(silences)}.")
    always = f"{sign} showed life for {evidence.shares[sign]:.0%} of the time that work waited"
    if hidden:
        return _Choice(other, f"{always}, and all through a stall of {format_duration(hidden.length_s)}: leave it out.")
    instead = f"signs: {spell_signs(signs)} with freeze_after: {format_duration(needed_s)}"
    return _Choice(evidence, f"{always}. If it goes on during a hang, as a spinner does, use {instead}.")


def _hidden_stall(with_it: Evidence, without: Evidence, deadline: float) -> Stretch | None:
    """The longest stall that only shows without the sign."""
    for stall in without.silences.stalls:
        end = stall.start + stall.length_s
        seen = any(
            each.length_s >= deadline and stall.start <= each.start + 1 <= end for each in with_it.silences.stalls
        )
        if stall.length_s >= deadline and not seen:
            return stall
    return None


def _doubts(stretches: Stretches, what: str, limit_s: float) -> Iterator[str]:
    """Notes on the stretches whose place in the evidence a review could change."""
    for stretch in stretches.healthy:
        incident, length = stretch.incident, format_duration(stretch.length_s)
        if incident is not None and incident.review is None:
            yield (
                f"The {what} of {length} in incident {incident.id} ended by itself, so it counts as healthy."
                f" If it was a hang, `nervous review {incident.id} right` leaves it out."
            )
        elif incident is not None and incident.action in ("cut", "restart"):
            ender = "a restart" if incident.action == "restart" else "the reflex"
            yield f"The {what} of {length} in incident {incident.id} was cut short by {ender}, and may need more."
    for stretch in stretches.stalls:
        incident = stretch.incident
        if incident is not None and incident.review is None and stretch.length_s >= limit_s / MARGIN:
            yield (
                f"The {what} of {format_duration(stretch.length_s)} in incident {incident.id} counts as a hang."
                f" If the daemon was only slow, `nervous review {incident.id} wrong` counts it as healthy."
            )


def _round_up(seconds: float) -> float:
    """To a figure that a person would write, and that `format_duration` gives exactly."""
    steps = ((10, 1), (60, 5), (300, 30), (1800, 60), (7200, 300), (86400, 1800), (math.inf, 3600))
    step = next(step for limit, step in steps if seconds <= limit)
    return math.ceil(seconds / step) * step
