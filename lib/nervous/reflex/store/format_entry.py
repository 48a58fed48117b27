"""An audit entry in one line, for the log, `incident show`, the pod and the site."""

from collections.abc import Mapping
from typing import Any

from nervous.common.text import one_line
from nervous.reflex.store import account
from nervous.reflex.store.account import Tone

_NOT_WORTH_A_LINE = frozenset({"id", "snapshot_sha256", "settings", "requested"})
_CUTS = {"cut": "ended", "would_cut": "would have ended"}
_OUTCOMES = {"cut": "there was no restart", "no_reaction": "the connection may have been idle"}
_KINDS_BY_TONE = {
    Tone.BAD: "kill restart_failed halted snapshot_failed break_found outage cut_failed deaf signal hedge_budget_spent",
    Tone.WARN: "would_restart would_cut would_hedge held restart_abandoned disarmed declined paused spared",
    Tone.GOOD: "verified armed resumed outage_over signal_over done",
    Tone.INFO: "restart cut hedge started restart_requested",
}
_TONES = {kind: tone for tone, kinds in _KINDS_BY_TONE.items() for kind in kinds.split()}


def line(time: str, daemon: str | None, kind: str, data: Mapping[str, Any]) -> str:
    return f"{time}  {daemon or 'fleet'}  {kind}  {one_line(gist(kind, data), 1000)}".rstrip()


def tone(kind: str, data: Mapping[str, Any]) -> Tone:
    found = account.finding(kind, data)
    return found.tone if found else _TONES.get(kind, Tone.PLAIN)


def gist(kind: str, data: Mapping[str, Any], *, page_body: bool = True) -> str:
    if "damaged" in data:
        return "this entry is damaged"
    if kind != "incident" and (found := account.finding(kind, data)):
        return f"{found.fate.words}: after the {data.get('remedy', 'restart')}, {found.words}"
    if kind == "snapshot":
        taken = data.get("snapshot")
        took = f"taken in {data.get('took_s')}s"
        return f"{taken.get('cause')} ({took})" if isinstance(taken, dict) else took
    if kind == "page":
        return f"{data.get('title')}. {data.get('body')}" if page_body else str(data.get("title"))
    if kind in _CUTS and data.get("reason"):
        return _cut(kind, data)
    if kind == "closed" and (said := _OUTCOMES.get(str(data.get("outcome")))):
        return f"{data['outcome']}: {said}"
    return _fields(data)


def _cut(kind: str, data: Mapping[str, Any]) -> str:
    what = "a call" if data.get("sure", True) else "a possibly idle connection"  # release 2 cut those too
    count = data.get("calls")
    others = f" (and {count - 1} more)" if isinstance(count, int) and count > 1 else ""
    return f"{_CUTS[kind]} {what} of pid {data.get('pid')}{others}: {data['reason']}"


def _fields(data: Mapping[str, Any]) -> str:
    if said := [str(data[key]) for key in ("state", "outcome", "verdict", "note", "reason") if data.get(key)]:
        return ": ".join(said)
    return ", ".join(f"{key} {value}" for key, value in data.items() if value and key not in _NOT_WORTH_A_LINE)
