"""Audit entries as rows, and an incident as one sequence of what the daemon, the reflex and a person did."""

from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from itertools import takewhile
from typing import NamedTuple

from nervous.common.redact import redact
from nervous.common.text import one_line
from nervous.common.times import format_time
from nervous.reflex.store import audit, format_entry
from nervous.reflex.store.account import Tone
from nervous.reflex.store.audit import Entry
from nervous.reflex.store.database import Store
from nervous.reflex.store.incidents import Incident
from nervous.site.views import addresses, clock

# A person's commands are logged under the daemon's name, and mostly with no incident.
_COMMANDS = ("restart_requested", "started", "stopped", "paused", "resumed", "armed", "disarmed", "removed")
_SEEN_OF_THE_DAEMON = ("state", "incident", "deaf")
_ON_THE_CHART = {"cut": "cut", "kill": "kill", "restart": "restart", "started": "start", "stopped": "stop"}
# `nervous start` writes its entry once the process is up, by when a cycle may have closed the incident.
_START_LAG_S = 10


class Actor(StrEnum):
    DAEMON = "daemon"
    REFLEX = "reflex"
    PERSON = "person"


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

    @property
    def local_time(self) -> str:
        try:
            return clock.local(clock.epoch(self.time))
        except (ValueError, OverflowError, OSError):
            return self.time


class TimelineStep(NamedTuple):
    actor: Actor
    line: Line
    address: str


def line_of(entry: Entry, cause: str = "", *, tampered: bool = False) -> Line:
    """A page's body is left out: it may quote a transcript, or what has since been redacted."""
    kind = str(entry.kind)
    text = format_entry.gist(kind, entry.data, page_body=False)
    more = (cause and f"cause: {one_line(cause, 250)}", entry.data.get("by") and f"by {entry.data['by']}")
    text = " · ".join(filter(None, [text, *(each for each in more if each and each not in text)]))
    return Line(
        entry.seq,
        one_line(str(entry.time), 40),
        one_line(str(entry.daemon or "")),
        one_line(kind, 40),
        Tone.BAD if tampered else format_entry.tone(kind, entry.data),
        entry.incident,
        one_line(redact(text), 500),
        tampered,
    )


def entries_of(store: Store, incident: Incident) -> list[Entry]:
    """The incident's own entries, and the commands that were given about its daemon while it was open."""
    own = list(audit.entries(store, incident=incident.id, with_snapshots=False))
    if not own:
        return []
    first, closed = own[0].seq, next((entry.seq for entry in own if entry.kind == "closed"), None)
    later = audit.entries(store, daemon=incident.daemon, after_seq=first, with_snapshots=False)
    until = format_time(incident.closed_at + _START_LAG_S) if incident.closed_at else "~"
    found = [
        entry
        for entry in takewhile(lambda entry: str(entry.time) <= until and entry.kind != "incident", later)
        if entry.incident is None
        and entry.kind in (_COMMANDS if closed is None or entry.seq < closed else ("started",))
    ]
    if incident.requested:
        found += audit.entries(
            store, daemon=incident.daemon, kinds=["restart_requested"], before_seq=first, newest_first=True, limit=1
        )
    return sorted([*own, *found], key=lambda entry: entry.seq)


def step(entry: Entry, *, tampered: bool) -> TimelineStep:
    by_person = entry.data.get("by") or (entry.kind == "disarmed" and str(entry.data.get("reason")).startswith("by "))
    by_daemon = entry.kind in _SEEN_OF_THE_DAEMON or "reaction" in entry.data
    actor = Actor.PERSON if by_person else Actor.DAEMON if by_daemon else Actor.REFLEX
    return TimelineStep(actor, line_of(entry, tampered=tampered), addresses.entry(entry.seq))


def by_a_person(entries: Sequence[Entry]) -> str:
    """What a person did to end the incident, as a clause. Empty if no one did."""
    verbs = {"restart_requested": "restarted", "started": "started", "stopped": "stopped"}
    found = ""
    for entry in entries:
        if entry.kind in verbs:
            found = f"{entry.data.get('by') or 'a person'} {verbs[entry.kind]} it"
        elif entry.kind == "declined":
            found = ""
    return found


def moments(entries: Sequence[Entry]) -> list[tuple[float, str]]:
    """The times to mark on the chart, each with its label."""
    found = []
    for entry in entries:
        with suppress(ValueError, TypeError):  # a damaged time
            if entry.kind in _ON_THE_CHART:
                found.append((clock.epoch(str(entry.time)), _ON_THE_CHART[entry.kind]))
    return found


def time_of(store: Store, seq: int) -> float:
    written = store.value("SELECT time FROM audit WHERE seq = ?", (seq,))
    return clock.epoch(str(written)) if written else 0
