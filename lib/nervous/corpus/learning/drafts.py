"""Draft a lesson from each new kind of hang, and publish lessons for pages to quote when that hang comes again."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from nervous.common.home import Home
from nervous.common.redact import redact_prose
from nervous.common.text import one_line, printable
from nervous.corpus import recent, verification
from nervous.corpus.ledgers import ledger, lessons
from nervous.corpus.ledgers.chain import Fields
from nervous.corpus.ledgers.lessons import Lesson
from nervous.reflex.core.policy import State
from nervous.reflex.store import incidents
from nervous.reflex.store.database import STORE_ERRORS, Store
from nervous.reflex.store.incidents import Incident, KnownHang

AUTHOR = "reflex"
_DEADLINE = "Put a deadline on that wait, so that it ends in an error and not in silence."
_BOUND = "Bound the work that one message may take, and reply or give up when the bound is reached."
_SILENT_CONNECTION = (
    "silent-connection",
    "Give that request a deadline for the whole reply, and retry when it passes.",
)
# For each kind of cause that a snapshot finds, a failure pattern and the usual cure.
_BY_KIND = {
    "call": _SILENT_CONNECTION,
    "socket": _SILENT_CONNECTION,
    "closed": ("dead-poller", "When a connection is closed or its task dies, reconnect or exit."),
    "pipe": ("blocked-pipe", "Give a child no standard input, read all of its output, and give it a deadline."),
    "child": ("stuck-child", "Give every child process a deadline, and end it when that passes."),
    "deadlock": ("deadlock", "Take locks in one order, and with a timeout."),
    "kernel": ("stuck-in-kernel", "Check that disk or mount, and keep slow storage off the path of a reply."),
    "stopped": ("stopped-process", "Find what stopped it: a debugger, a signal, or its own use of a terminal."),
    "busy": ("runaway-work", _BOUND),
}


def _teaches_a_lesson(incident: Incident) -> bool:
    """A hang that was restarted, or that a cut ended. A cut with no reaction may have closed an idle connection."""
    restarted = incident.action == "restart" and incident.state in (State.FROZEN, State.OVERDUE)
    return (restarted or incident.outcome == "cut") and incident.review != "wrong" and bool(incident.fingerprint)


def draft_missing(
    home: Home, candidates: Iterable[Incident], known: Sequence[Lesson], wait_s: float = ledger.LOCK_WAIT_S
) -> int:
    """Draft a lesson for each hang that has never had one, even a rejected one. Returns how many were wanted."""
    seen = {lesson.fingerprint for lesson in known}
    first_of: dict[str | None, Incident] = {}
    for incident in sorted(candidates):
        if _teaches_a_lesson(incident) and incident.fingerprint not in seen:
            first_of.setdefault(incident.fingerprint, incident)
    if first_of:
        wanted = [_draft(home, incident) for incident in first_of.values()]
        with ledger.writing(home, lessons.LEDGER, wait_s) as writer:
            # Check again under the lock: `boot` and `refresh` both run just after a restart.
            seen = {entry.text("fingerprint") for entry in writer.entries()}
            writer.append_all("draft", AUTHOR, [draft for draft in wanted if draft["fingerprint"] not in seen])
    return len(first_of)


def _draft(home: Home, incident: Incident) -> Fields:
    cause = one_line(redact_prose(incident.cause or incident.evidence), 1000).rstrip(".")
    told, snapshot = recent.hang(home, incident)
    pattern, rule = _BY_KIND.get(str(snapshot.get("kind")), ("endless-wait", _DEADLINE))
    if incident.state is State.OVERDUE:
        pattern, rule = "overdue-reply", _BOUND
    # A ledger cannot be corrected, so it is told what became of the work only once that is settled.
    work = told.of_the_work if incident.closed_at else ""
    sentences = (f"{incident.daemon} hung: {cause}.", rule, _line(cause), _setting(incident, snapshot), work)
    return {
        "text": " ".join(filter(None, sentences)),
        "pattern": pattern,
        "incident": str(incident.id),
        "fingerprint": incident.fingerprint,
        "cause": cause,
        "sim": _sim(home, incident),
    }


def _line(cause: str) -> str:
    found = re.search(r"(?:, in|called from) `([^`]+)`, (\S+:\d+)$", cause)
    return f"The line to change is {found[2]}, in `{found[1]}`." if found else ""


def _setting(incident: Incident, snapshot: Mapping[str, Any]) -> str:
    """The setting that would have saved the work, or else ended the wait sooner."""
    name, calls = incident.daemon, snapshot.get("calls") or ()
    if incident.state is State.OVERDUE:
        return f"If such work is normal, the operator can allow it: `nervous set {name} overdue_after=DURATION`."
    if snapshot.get("kind") == "socket" and not calls:
        return f"If that was its model, `nervous set {name} model=auto` would have cut the call and spared the process."
    if snapshot.get("kind") == "call" and not any(call.get("relayed") for call in calls):
        return f"`nervous set {name} relay=true` would have raced a second attempt, with no cut."
    return f"A shorter `freeze_after` would have ended it sooner: `nervous calibrate {name}` proposes one."


def _sim(home: Home, incident: Incident) -> str:
    """Record the incident as a sim, and return its path in the home. A failure must not stop the draft or a boot."""
    try:
        from nervous.replay.sims.recording import record_incident

        return record_incident(home, incident.id).relative_to(home.root).as_posix()
    except Exception as error:
        print(printable(f"nervous: the lesson from incident {incident.id} has no sim. {error}"), file=sys.stderr)
        return ""


def publish(home: Home, known: Sequence[Lesson]) -> None:
    """Leave each fingerprint's lesson in the store, where the reflex finds it without importing the corpus."""
    hangs = {
        KnownHang(fingerprint, str(lesson.id), _as_paged(lesson))
        for fingerprint, lesson in lessons.by_fingerprint(known).items()
    }
    if not hangs and not home.database.exists():
        return
    with Store.open(home, wait_s=2) as store:
        if {*store.execute("SELECT fingerprint, lesson_id, lesson FROM known_hangs")} != hangs:
            incidents.publish_known_hangs(store, hangs)


def publish_soon(home: Home) -> None:
    """Publish after a lesson has changed. If the store is busy or broken, the next refresh does it."""
    with suppress(*STORE_ERRORS):
        publish(home, lessons.fold(verification.entries(home, lessons.LEDGER)))


def _as_paged(lesson: Lesson) -> str:
    standing = "(draft) " if lesson.draft else "(unsealed) " if lesson.unsealed else "(an agent's) " * lesson.by_agent
    return standing + one_line(lesson.text, 600)
