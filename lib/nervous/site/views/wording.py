"""Incidents and audit entries, in a few words."""

from typing import NamedTuple

from nervous.common.redact import redact
from nervous.common.text import one_line
from nervous.reflex.core.policy import State
from nervous.reflex.store.audit import Entry
from nervous.reflex.store.incidents import Incident
from nervous.site.views import clock
from nervous.site.views.figures import sentence

# Only these fields of an entry are shown. A page's body is left out: it may quote what has since been redacted.
_TELLING = ("reason", "title", "outcome", "verdict", "note", "why", "problems")
_LABELLED = ("by", "until", "pid", "of")
_TONES = {
    **dict.fromkeys(
        ("kill", "restart_failed", "halted", "snapshot_failed", "break_found", "outage", "cut_failed", "deaf"), "bad"
    ),
    **dict.fromkeys(
        (
            "would_restart",
            "would_cut",
            "held",
            "restart_abandoned",
            "disarmed",
            "declined",
            "paused",
            "work_lost",
            "spared",
        ),
        "warn",
    ),
    **dict.fromkeys(("verified", "armed", "resumed", "outage_over"), "good"),
    **dict.fromkeys(("restart", "cut", "started", "restart_requested"), "info"),
}


class Result(NamedTuple):
    label: str
    tone: str  # good, warn, bad, info or plain
    story: str


class Line(NamedTuple):
    """An audit entry as a row."""

    seq: int
    time: str
    daemon: str
    kind: str
    tone: str
    incident: int | None
    text: str
    tampered: bool  # it fails its hash, so what it says may be false


def result_of(incident: Incident, by_a_person: str = "") -> Result:
    """What was done about it, and whether that worked. `by_a_person` is what someone did, as a clause."""
    result = _result(incident, by_a_person)
    if incident.needs_review:
        return result._replace(label="To review", tone="warn")
    return result


def _result(incident: Incident, by_a_person: str) -> Result:
    person = f"By hand, {by_a_person}." if by_a_person else ""
    if incident.action == "restart":
        return _restart(incident, person)
    ending = {
        None: f"The incident is still open. {person}",
        "recovered": person or "It came back with no restart of ours.",
        "removed": "The daemon was then taken out of fleet.yaml.",
    }.get(incident.outcome, person)
    if incident.action == "cut":
        if incident.review == "wrong":
            return Result("Wrong cut", "bad", "Its call was cut, and a person has judged that a mistake.")
        if incident.outcome == "cut":
            return Result("Call cut", "good", "The hung call was cut, with no restart.")
        if incident.outcome == "no_reaction":
            return Result("Cut, no reaction", "plain", "A quiet connection was cut. It may have been idle.")
        if incident.state is State.DEAD:
            return Result("Cut, then died", "bad", f"Its call was cut, and the process then ended. {ending}")
        return Result("Call cut", "plain" if incident.outcome else "info", f"Its call was cut. {ending}")
    if incident.shadow_verdict:
        label, tone = ("Marked wrong", "bad") if incident.review == "wrong" else ("Marked right", "plain")
        would = "its call would have been cut" if incident.action == "would_cut" else "it would have been restarted"
        return Result(label, tone, f"In shadow: {would}, and no signal was sent. {ending}")
    if incident.action == "halted":
        return Result("Halted", "bad", f"A restart budget was spent, so the reflex halted. {ending}")
    if incident.action == "held":
        return Result("Held", "plain" if incident.outcome else "warn", f"The reflex held back. {ending}")
    if incident.outcome is None:
        return Result("Open", "warn", f"No signal has been sent. {ending}")
    return Result(sentence(incident.outcome.replace("_", " ")), "plain", f"The reflex sent no signal. {ending}")


def _restart(incident: Incident, person: str) -> Result:
    before = ("In shadow, the reflex did not act. " if incident.shadow_verdict else "") + (person and f"{person} ")
    if incident.review == "wrong" and not incident.shadow_verdict:
        return Result("Wrong restart", "bad", f"{before}It was restarted, and a person has judged that a mistake.")
    if incident.outcome == "restarted":
        return Result("Restarted", "good", f"{before}It was restarted, and the restart was verified.")
    if incident.outcome == "work_lost":
        return Result("Work lost", "warn", f"{before}It was restarted, and the work that was under way was lost.")
    if incident.outcome == "restart_failed":
        return Result("Restart failed", "bad", f"{before}It was restarted, and that did not work.")
    if incident.outcome is None:
        return Result("Restarting", "info", f"{before}A restart has begun, and is not yet verified.")
    return Result("Restart abandoned", "warn", f"{before}A restart was begun, and not finished.")


def line_of(entry: Entry, cause: str = "", *, tampered: bool = False) -> Line:
    data, kind = entry.data, str(entry.kind)
    told = [_flat(data[key]) for key in _TELLING if data.get(key)]
    if kind in ("state", "incident") and data.get("state"):
        told = [": ".join([str(data["state"]), *told])]
    if cause and cause not in told:
        told.append(f"cause: {one_line(cause, 250)}")
    if isinstance(data.get("took_s"), int | float):
        told.append(f"taken in {data['took_s']:.2f}s")
    labelled = [f"{key} {_flat(data[key])}" for key in _LABELLED if data.get(key)]
    told += [each for each in labelled if not any(each in said for said in told)]
    text = "This entry is damaged." if "damaged" in data else " · ".join(told)
    return Line(
        entry.seq,
        one_line(str(entry.time), 40),
        one_line(str(entry.daemon or "")),
        one_line(kind, 40),
        "bad" if tampered else _TONES.get(kind, "plain"),
        entry.incident,
        one_line(redact(text), 500),
        tampered,
    )


def local_time(line: Line) -> str:
    try:
        return clock.local(clock.epoch(line.time))
    except (ValueError, OverflowError, OSError):
        return line.time


def _flat(value: object) -> str:
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value)
