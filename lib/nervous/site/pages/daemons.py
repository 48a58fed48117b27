"""A page for each daemon: its timeline, silences, shadow record, incidents and settings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from nervous.common.redact import scrub
from nervous.operate import readiness
from nervous.operate.report import words
from nervous.operate.report.tally import Tally
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.core import describe, next_steps
from nervous.reflex.core.policy import Mode, Policy, State
from nervous.reflex.store import account, audit
from nervous.reflex.store.account import Finding
from nervous.reflex.store.audit import Entry
from nervous.reflex.store.database import Store
from nervous.site.pages.calls import Relayed
from nervous.site.pages.incident_lists import ON_A_DAEMONS_PAGE
from nervous.site.pages.page import Page, html
from nervous.site.pages.rules import thresholds_of
from nervous.site.sources import call_times
from nervous.site.sources.days import Day
from nervous.site.sources.home import Sources
from nervous.site.sources.index import Told
from nervous.site.views import addresses, bands, charts, clock, timeline
from nervous.site.views.bands import CELL_S
from nervous.site.views.charts import Chart, Mark, Span
from nervous.site.views.figures import exact_duration

_YOUNG_S = 3600  # a record shorter than this is drawn from its readings: it has too few cells
_SILENCE_STEPS = 180
_MOST_CUTS = 10


def pages(sources: Sources) -> Iterator[Page]:
    tallies = {each.name: each for each in sources.report.daemons} if sources.report else {}
    for name in sources.names:
        relayed = Relayed(sources, name)
        yield from relayed.pages()
        yield html(addresses.daemon(name), "daemon.html", partial(_context, sources, name, tallies.get(name), relayed))


def _context(sources: Sources, name: str, tally: Tally | None, relayed: Relayed) -> dict[str, Any]:
    status = sources.watched.get(name)
    daemon = sources.fleet.daemons.get(name) if sources.fleet else None
    policy = status.policy if status else daemon.policy if daemon else None
    stubs = sources.index.of_daemon.get(name, [])
    return {
        "name": name,
        "read_at": sources.read_until or sources.now,
        "status": status,
        "stopped": sources.status and sources.status.stopped,
        "current": name in sources.current_names,
        "policy": policy,
        "tally": tally,
        "now": sources.now,
        "gaps": list(words.gaps(tally, clock.DAY_S)) if tally else [],
        "losses": scrub([Told(*pair, pair[0].id in sources.doubtful) for pair in tally.losses[::-1]]) if tally else [],
        "relayed": relayed.context(),
        "model_calls": _model_calls(sources, name, policy) if policy and policy.watches_calls else None,
        **_history(sources, name, policy),
        "reviews": Counter(stub.review for stub in stubs if stub.review or stub.id in sources.index.unreviewed),
        "obstacles": _obstacles(sources, name),
        "arm_command": next_steps.command([next_steps.Step.ARM], [name]),
        "incidents": sources.incidents(stubs[-ON_A_DAEMONS_PAGE:]),
        "incident_count": len(stubs),
        "settings": [(key, sources.tidy(value)) for key, value in _settings(daemon)] if daemon else [],
        "thresholds": thresholds_of(policy.thresholds) if policy else [],
    }


def _history(sources: Sources, name: str, policy: Policy | None) -> dict[str, Any]:
    days = sources.days_of(name)
    observed_s = sum((Counter(day.observed_s) for day in days), Counter[str]())
    return {
        "days": [(clock.local(day.start, "%a %d %b"), bands.draw(day.ranks)) for day in days],
        "hours": [Mark(100 * hour / 24, f"{hour:02}:00") for hour in range(3, 24, 3)],
        "silences": _silences(sources, name, days, policy) if policy and days else None,
        "observed_s": observed_s.total(),
        "soaked_s": readiness.observed_s({State(state): seconds for state, seconds in observed_s.items()}),
        "shares": observed_s.most_common(),
        "soak_s": sources.fleet.soak_s if sources.fleet else None,
    }


def _obstacles(sources: Sources, name: str) -> list[str] | None:
    """Why `nervous arm` would refuse. None if arming is not in question."""
    fleet, status = sources.fleet, sources.watched.get(name)
    if fleet is None or name not in fleet.daemons or (status and status.mode is not Mode.SHADOW):
        return None
    return sources.query(
        lambda store: [sources.tidy(each.text) for each in readiness.obstacles(store, fleet, name)], None
    )


def _model_calls(sources: Sources, name: str, policy: Policy) -> dict[str, Any]:
    segments, status = sources.segments_since(sources.now - clock.DAY_S), sources.watched.get(name)
    seen = sources.readings(lambda history: call_times.minutes(history, sources.memo, name, segments), [])
    return {
        "in_flight": [describe.call(call) for call in status.memory.calls if call.in_flight] if status else [],
        "chart": call_times.chart(
            [each for each in seen if each.start >= sources.now - clock.DAY_S], policy.thresholds
        ),
        "cuts": sources.query(lambda store: list(_cuts(store, name)), []),
        "tampered": sources.tampered,
    }


def _cuts(store: Store, name: str) -> Iterator[tuple[Entry, str, Finding | None]]:
    """Newest first, each with what became of the call; or with None, if shadow mode held it back."""
    for cut in audit.entries(store, daemon=name, kinds=["cut", "would_cut"], newest_first=True, limit=_MOST_CUTS):
        later = audit.entries(store, incident=cut.incident or 0, after_seq=cut.seq, with_snapshots=False)
        yield cut, timeline.line_of(cut).text, account.after_cut(later, cut) if cut.kind == "cut" else None


def _silences(sources: Sources, name: str, days: Sequence[Day], policy: Policy) -> Chart | None:
    points = [
        (day.cell_start(cell) + CELL_S / 2, silence_s)
        for day in reversed(days)
        for cell, silence_s in enumerate(day.silences_s)
        if silence_s is not None
    ]
    read = [day.cell_start(cell) for day in days for cell, rank in enumerate(day.ranks) if rank != bands.UNREAD]
    start, end = min(read), max(read) + CELL_S
    if end - start <= _YOUNG_S:
        return sources.readings(lambda history: charts.of_readings(list(history.records(name, start)), policy), None)
    span = Span(start, end, min(_SILENCE_STEPS, int((end - start) / CELL_S)))
    lane = span.deadline_lane("Longest silence", points, policy.thresholds.freeze_after_s, "freeze_after")
    return Chart(start, end, None, [lane], span.ticks(), [])


def _settings(daemon: Daemon) -> Iterator[tuple[str, str]]:
    if daemon.found_by is not FoundBy.START:
        yield daemon.found_by.value, daemon.target
    if daemon.job:
        yield "job", "true"
    for key in ("inbox", "transcript", "start", "restart", "cwd"):
        if value := getattr(daemon, key):
            yield key, str(value)
    if daemon.model or daemon.model_auto:
        yield "model", ", ".join([*map(str, daemon.model), *["auto"] * daemon.model_auto])
    if daemon.channels or daemon.channels_auto:
        yield "channels", ", ".join([*map(str, daemon.channels), *["auto"] * daemon.channels_auto])
    if daemon.policy.relayed:
        yield "relay", "true"
    if daemon.policy.muted:
        yield "mute", ", ".join(sorted(daemon.policy.muted))
    if daemon.start:
        yield "rerun", daemon.policy.rerun
    if daemon.env_file:
        yield "env_file", "set, and not shown"
    for probe in daemon.probes:
        yield ("pending_sql", f"{probe.database}: {probe.text}") if probe.database else ("pending_command", probe.text)
    yield "signs", ", ".join(daemon.policy.signs)
    if daemon.helpers:
        yield "helpers", ", ".join(daemon.helpers)
    yield "grace", exact_duration(daemon.grace_s)
