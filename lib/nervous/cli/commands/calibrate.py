import shlex
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from nervous.cli.commands._shared import bounds, chosen, names_argument, since_option, until_option
from nervous.cli.output import json_option, print_json, progress, say
from nervous.common.home import Home
from nervous.common.times import format_duration, format_time

if TYPE_CHECKING:
    from nervous.replay.tuning.calibrate import Calibration
    from nervous.replay.tuning.evidence import Evidence, Stretch

_CALL_WAITS = {
    "first_byte": "waits for a call's first byte",
    "next_token": "gaps between tokens",
    "end_of_pings": "runs of pings",
}


@click.command("calibrate")
@names_argument
@since_option
@until_option
@json_option
def command(names: tuple[str, ...], since: float | None, until: float | None, as_json: bool) -> None:
    """Propose each daemon's deadlines and signs from its longest healthy silences and calls, and show the evidence.

    With too little evidence it says so, and never proposes a shorter deadline. It edits nothing.
    """
    from nervous.reflex.config.settings import load_fleet
    from nervous.replay.tuning.calibrate import calibrate
    from nervous.replay.tuning.record import Span
    from nervous.replay.tuning.survey import survey

    home = Home.existing()
    fleet = load_fleet(home)
    policies = {name: fleet.daemons[name].policy for name in chosen(fleet, names)}
    with progress("Reading") as advance:
        results = survey(home, Span(*bounds(since, until)), partial(calibrate, soak_s=fleet.soak_s), policies, advance)
    if as_json:
        print_json({"daemons": [_as_json(result) for result in results]})
    else:
        say("\n\n".join("\n  ".join(_lines(result)) for result in results) or f"{home.fleet} has no daemons.")


def _lines(result: "Calibration") -> list[str]:
    from nervous.replay.tuning.calibrate import spell_signs

    evidence, limits = result.evidence, result.policy.thresholds
    watched, waiting = format_duration(evidence.observed_s), format_duration(evidence.waiting_s)
    lines = [f"{result.name}: watched for {watched}, {waiting} of it with work pending; replies: {evidence.replies:,}"]
    lines += [*_evidence(evidence, watches_calls=result.policy.watches_calls), *result.notes]
    if result.lacking:
        lines.append(f"Too little evidence to shorten a deadline or change the signs: {result.lacking}.")
    current = {
        "freeze_after": format_duration(limits.freeze_after_s),
        **({"pings_after": format_duration(limits.pings_deadline_s)} if result.policy.watches_calls else {}),
        **({"hedge_after": format_duration(limits.hedge_after_s)} if result.policy.relayed else {}),
        "overdue_after": format_duration(limits.overdue_after_s),
        "signs": spell_signs(result.policy.signs),
    }
    if not (proposal := result.proposal):
        return [*lines, f"Keep {', '.join(f'{key}: {value}' for key, value in current.items())}."]
    flags = " ".join(f"--set {key}={value.strip('[]').replace(' ', '')}" for key, value in proposal.items())
    return [
        *lines,
        "Proposed:",
        *(f"  {key}: {value}  # now {current[key]}" for key, value in proposal.items()),
        f"Try it first: nervous backtest {result.name} {flags}",
        f"Then apply it: {_set_command(result)}",
    ]


def _set_command(result: "Calibration") -> str | None:
    changes = [f"{key}={value.replace(' ', '')}" for key, value in result.proposal.items()]
    return shlex.join(["nervous", "set", result.name, *changes]) if changes else None


def _evidence(evidence: "Evidence", *, watches_calls: bool) -> Iterator[str]:
    if evidence.unknown_s:
        yield f"Left out: {format_duration(evidence.unknown_s)} in which it was UNKNOWN."
    if watches_calls:
        yield f"Model calls: {evidence.calls:,}, and {evidence.hung_calls:,} that hung and are left out"
    if evidence.waiting_s and evidence.shares and (any(evidence.shares.values()) or not watches_calls):
        shares = ", ".join(f"{sign} {share:.0%}" for sign, share in evidence.shares.items())
        yield f"Signs of life while work waited: {shares}"
    of_calls = [(_CALL_WAITS[awaited], stretches) for awaited, stretches in evidence.call_waits.items()]
    for what, stretches in (("silences", evidence.silences), *of_calls, ("waits for a reply", evidence.waits)):
        if stretches.healthy:
            lengths = ", ".join(format_duration(each.length_s) for each in stretches.healthy)
            yield f"Longest healthy {what}: {lengths} (the first from {format_time(stretches.healthy[0].start)[:19]}Z)"


def _as_json(result: "Calibration") -> dict[str, Any]:
    def listed(stretches: "list[Stretch]") -> list[dict[str, Any]]:
        return [
            {
                "length_s": each.length_s,
                "start": format_time(each.start),
                "incident": each.incident and each.incident.id,
            }
            for each in stretches
        ]

    def settings(
        freeze_s: float, overdue_s: float, signs: object, pings_s: float | None, hedge_s: float | None
    ) -> dict[str, Any]:
        pings = {"pings_after_s": pings_s} if result.policy.watches_calls else {}
        hedge = {"hedge_after_s": hedge_s} if result.policy.relayed else {}
        return {"freeze_after_s": freeze_s, "overdue_after_s": overdue_s, "signs": signs, **pings, **hedge}

    evidence, limits = result.evidence, result.policy.thresholds
    return {
        "name": result.name,
        "enough_evidence": result.lacking is None,
        "lacking": result.lacking,
        "current": settings(
            limits.freeze_after_s,
            limits.overdue_after_s,
            result.policy.signs,
            limits.pings_deadline_s,
            limits.hedge_after_s,
        ),
        "proposed": settings(
            result.freeze_after_s, result.overdue_after_s, evidence.signs, result.pings_after_s, result.hedge_after_s
        ),
        "command": _set_command(result),
        "observed_s": round(evidence.observed_s, 3),
        "waiting_s": round(evidence.waiting_s, 3),
        "replies": evidence.replies,
        "sign_shares": {sign: round(share, 3) for sign, share in evidence.shares.items()},
        "healthy_silences": listed(evidence.silences.healthy),
        "healthy_waits": listed(evidence.waits.healthy),
        "stalls": listed(evidence.silences.stalls),
        "unknown_s": round(evidence.unknown_s, 3),
        "calls": evidence.calls,
        "hung_calls": evidence.hung_calls,
        "call_waits": {
            awaited: {"healthy": listed(each.healthy), "hung": listed(each.stalls)}
            for awaited, each in evidence.call_waits.items()
        },
        "notes": result.notes,
    }
