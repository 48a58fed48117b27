import sys
from collections.abc import Iterator
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nervous.cli.commands._shared import bounds, chosen, names_argument, since_option, until_option
from nervous.cli.output import json_option, print_json, print_table, progress, say
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.times import format_duration, format_time

if TYPE_CHECKING:
    from nervous.replay.tuning.backtest import Backtest, Change
    from nervous.replay.tuning.episodes import Episode

_SHOWN = 40
_FILE = click.Path(path_type=Path, readable=False)


@click.command("backtest")
@names_argument
@click.option(
    "--set", "values", metavar="KEY=VALUE", multiple=True, help="Try a threshold or `signs`; may be repeated."
)
@click.option("--fleet", metavar="FILE", type=_FILE, help="Try this in place of fleet.yaml.")
@click.option("--rulebook", metavar="FILE", type=_FILE, help="Try this in place of the home's rulebook.")
@click.option("--as-recorded", is_flag=True, help="Use the settings of the time; exit with 1 if any verdict differs.")
@since_option
@until_option
@json_option
def command(
    names: tuple[str, ...],
    values: tuple[str, ...],
    fleet: Path | None,
    rulebook: Path | None,
    as_recorded: bool,
    since: float | None,
    until: float | None,
    as_json: bool,
) -> None:
    """Replay the recorded readings under other settings, and say which verdicts change.

    With no option it tries fleet.yaml and the rulebook as they now stand. Nothing is signalled or written.

    \b
      nervous backtest support-bot --set freeze_after=4m --set signs=reply,tcp
      nervous backtest support-bot --set hedge_after=30s
    """
    from nervous.replay.tuning.backtest import backtest
    from nervous.replay.tuning.record import Span
    from nervous.replay.tuning.survey import survey
    from nervous.replay.tuning.trial import trial_fleet, with_own_pings_after, with_values

    if as_recorded and (values or fleet or rulebook):
        raise NervousError("--as-recorded tries no other settings. Leave it out, or --set, --fleet and --rulebook.")
    home = Home.existing()
    trial = trial_fleet(home, fleet, rulebook)
    own = with_own_pings_after(fleet or home.fleet) if values else set()
    policies = {
        name: None
        if as_recorded
        else with_values(trial.daemons[name].policy, trial.rulebook, values, own_pings_after=name in own)
        for name in chosen(trial, names)
    }
    with progress("Replaying") as advance:
        results = survey(home, Span(*bounds(since, until)), backtest, policies, advance)
    changed = sum(result.changed_readings for result in results)
    if as_json:
        readings = sum(result.readings for result in results)
        print_json({"readings": readings, "changed": changed, "daemons": [_as_json(result) for result in results]})
    else:
        _print(results, changed)
    sys.exit(as_recorded and changed > 0)


def _print(results: "list[Backtest]", changed: int) -> None:
    readings = sum(result.readings for result in results)
    if not readings:
        say("There are no recorded readings to replay. `nervous watch` and `nervous tick` record them.")
        return
    _print_counts(results)
    changes = sorted(((c, each.name) for each in results for c in each.changes), key=lambda pair: pair[0].first.start)
    if changes:
        say()
        print_table(
            ("TIME", "DAEMON", "LIVE", "REPLAY", "WHAT FOLLOWED"),
            [
                (format_time(change.first.start)[:19] + "Z", name, *_sides(change), _followed(change))
                for change, name in changes[-_SHOWN:]
            ],
        )
    if len(changes) > _SHOWN:
        say(f"These are the last {_SHOWN} of {len(changes):,} changes. --json gives them all.")
    say()
    for each in results:
        for note in _notes(each):
            say(f"{each.name}: {note}")
    for response, what in (("restart", "restarts of a daemon"), ("cut", "cuts of a call")):
        if needless := sum(_needless(change, response) for change, _ in changes):
            say(f"New {what} that went on to recover by itself: {needless:,}.")
    if changed:
        healthy = "" if changes else ", all among IDLE, WORKING and WAITING"
        say(f"{changed:,} of {readings:,} verdicts change{healthy}.")
    else:
        say(f"No verdict changes in {readings:,} readings{', but what is done about them does' if changes else ''}.")


def _print_counts(results: "list[Backtest]") -> None:
    cuts = any(each.live_cuts or each.replay_cuts for each in results)
    headings = ("DAEMON", "WATCHED", "READINGS", "CHANGED", "RESTARTS WANTED: LIVE", "REPLAY")
    rows = [
        (
            *(each.name, format_duration(each.observed_s), f"{each.readings:,}", f"{each.changed_readings:,}"),
            *(each.live_restarts, each.replay_restarts),
            *((each.live_cuts, each.replay_cuts) if cuts else ()),
        )
        for each in results
    ]
    print_table((*headings, "CUTS WANTED: LIVE", "REPLAY") if cuts else headings, rows)
    if relayed := [(each.name, *(f"{n:,}" for n in astuple(each.hedges))) for each in results if each.hedges.calls]:
        say()
        print_table(("DAEMON", "RELAYED CALLS", "SENT TWICE: LIVE", "REPLAY", "NEEDLESSLY", "OVER BUDGET"), relayed)


def _notes(result: "Backtest") -> Iterator[str]:
    if result.blind_s:
        yield (
            f"its helpers were not measured during {format_duration(result.blind_s)} of pending work."
            " No silence is counted there, so this cannot show which hangs would be caught."
        )
    if result.calls_unseen_s:
        yield (
            f"{format_duration(result.calls_unseen_s)} was recorded without `model`,"
            " so this cannot show which calls would be cut there."
        )


def _sides(change: "Change") -> list[str]:
    def side(episode: "Episode | None") -> str:
        if episode is None:
            return "-"
        later_s = episode.start - change.first.start
        later = f" {format_duration(later_s)} later" if later_s > 0 else ""
        return f"{episode.state}{later}" + (f", {episode.response}" if episode.response else "")

    return [side(change.live), side(change.replay)]


def _followed(change: "Change") -> str:
    episode, incident = change.replay or change.first, change.incident
    lasted = format_duration(max(0, episode.end - episode.start))
    parts = [f"lasted {lasted}"]
    if episode.aftermath == "recovered":
        parts = [f"it recovered by itself after {lasted}"]
    elif episode.aftermath == "cut":
        parts = [f"its call was cut after {lasted}, so the record cannot say whether it would have ended"]
    elif episode.aftermath == "ended" and change.replay is None:
        parts = [f"its process ended after {lasted}, so the record cannot say what came next"]
    elif episode.aftermath == "ended":
        parts = [f"its process ended after {lasted}"]
    if incident is not None:
        parts.append(f"incident {incident.id}" + (f", reviewed {incident.review}" if incident.review else ""))
    return "; ".join(parts)


def _needless(change: "Change", response: str) -> bool:
    live, replay = change.live, change.replay
    wanted = replay is not None and replay.response == response and replay.aftermath == "recovered"
    return wanted and (live is None or live.response != response)


def _as_json(result: "Backtest") -> dict[str, Any]:
    def side(episode: "Episode | None") -> dict[str, Any] | None:
        if episode is None:
            return None
        times = {"start": format_time(episode.start), "end": format_time(episode.end)}
        return {"state": episode.state, **times, "response": episode.response, "sequel": episode.aftermath}

    return {
        "name": result.name,
        "readings": result.readings,
        "observed_s": round(result.observed_s, 3),
        "blind_s": round(result.blind_s, 3),
        "changed": result.changed_readings,
        "transitions": [{"live": a, "replay": b, "readings": count} for (a, b), count in result.changed.items()],
        "restarts": {"live": result.live_restarts, "replay": result.replay_restarts},
        "cuts": {"live": result.live_cuts, "replay": result.replay_cuts},
        "hedges": asdict(result.hedges),
        "calls_unseen_s": round(result.calls_unseen_s, 3),
        "changes": [
            {
                "live": side(change.live),
                "replay": side(change.replay),
                "incident": change.incident and change.incident.id,
                "review": change.incident and change.incident.review,
            }
            for change in result.changes
        ],
    }
