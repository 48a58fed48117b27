"""The one account of an incident: what was done, and whether the work that waited was answered, lost or is not known.

The log, the pages, `incident show`, the pod, the lessons and the site all take their words from here. It is worked out
from the log alone, by what an entry saw and not by its kind, so an older release's `verified` claims no more than that.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from nervous.common.text import one_line
from nervous.reflex.core.cycle import Action, Kind
from nervous.reflex.core.memory import Reaction
from nervous.reflex.core.policy import State
from nervous.reflex.store import audit
from nervous.reflex.store.audit import Entry
from nervous.reflex.store.database import Store
from nervous.reflex.store.incidents import Incident


class Fate(StrEnum):
    ANSWERED = "answered"
    LOST = "lost"
    NOT_KNOWN = "not_known"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


class Tone(StrEnum):
    GOOD = "good"
    PLAIN = "plain"
    INFO = "info"  # still under way
    WARN = "warn"
    BAD = "bad"


class Finding(NamedTuple):
    """What one entry says of the work."""

    fate: Fate
    tone: Tone
    words: str  # a clause
    kind: str = "unverified"  # of the entry that tells it after a cut

    def sentence(self, calls: int = 1) -> str:
        return sentence(f"{self.fate.words}{f' ({calls} calls)' if calls > 1 else ''}: {one_line(self.words, 500)}")


_NEW_REQUEST = Finding(
    Fate.NOT_KNOWN, Tone.PLAIN, "it sent a new request, which may be a retry or other work, so the message may be lost"
)
FINDINGS: Mapping[str, Finding] = {
    Reaction.ANSWERED: Finding(
        Fate.ANSWERED, Tone.GOOD, "it sent the same request again, and was answered", "verified"
    ),
    Reaction.RETRYING: Finding(
        Fate.NOT_KNOWN, Tone.WARN, "it sent the same request again, and has had no answer, so the message may be lost"
    ),
    Reaction.RETRY_FAILED: Finding(
        Fate.LOST, Tone.BAD, "it sent the same request again, and that failed, so the message is lost", "work_lost"
    ),
    Reaction.NOT_RETRIED: Finding(
        Fate.LOST, Tone.BAD, "it did not ask again within `cut_grace`, so the message is lost", "work_lost"
    ),
    Reaction.NEW_REQUEST: _NEW_REQUEST,
    Reaction.RETRIED: _NEW_REQUEST,
    Reaction.HANDED_BACK: Finding(
        Fate.NOT_KNOWN, Tone.PLAIN, "its unfinished work was handed back to it, and was not followed further"
    ),
    Reaction.REPLIED: Finding(
        Fate.NOT_KNOWN, Tone.PLAIN, "its work has moved on. A message that is dropped looks the same, so it may be lost"
    ),
    Reaction.MOVED_ON: Finding(Fate.NOT_KNOWN, Tone.WARN, "no retry was seen, so the message may be lost", "work_lost"),
    Reaction.EXITED: Finding(
        Fate.NOT_KNOWN, Tone.WARN, "the process exited on the error, so the message may be lost", "work_lost"
    ),
    Reaction.KILLED: Finding(
        Fate.NOT_KNOWN, Tone.WARN, "its call was never answered, so the message may be lost", "work_lost"
    ),
}
_UNFOLLOWED_CUT = Finding(Fate.NOT_KNOWN, Tone.WARN, "nothing shows that it asked again, so the message may be lost")
DIED_IN_A_CALL = Finding(
    Fate.NOT_KNOWN, Tone.WARN, "a call was in flight just before it died, so a message may be lost"
)
_UNMADE_CUT = Finding(Fate.NOT_KNOWN, Tone.PLAIN, "the call moved at the last moment, and was not cut")
_UNSEEN = Finding(Fate.NOT_KNOWN, Tone.PLAIN, "nothing shows whether the work that was waiting was done")
_WORST_LAST = (Fate.ANSWERED, Fate.NOT_KNOWN, Fate.LOST)
_RESULTS = ("verified", "unverified", "work_lost")


class Account(NamedTuple):
    label: str  # two or three words
    tone: Tone
    done: str  # sentences: what was done
    fate: Fate | None  # the worst fate of any of it. None if no work is known to have been waiting.
    of_the_work: str  # sentences: what became of it. Empty if `fate` is None.
    counts: Mapping[Fate, int]  # of calls, turns or tasks
    messages: tuple[str, ...]  # the names of those that were waiting, where a queue gave them
    cuts: int
    restarts: int
    state: State  # the trouble that began it
    snapshot_seq: int | None  # the snapshot that shows that trouble

    @property
    def story(self) -> str:
        return f"{self.done} {self.of_the_work}".strip()

    def as_json(self) -> dict[str, Any]:
        counts = {fate.value: self.counts.get(fate, 0) for fate in Fate}
        return {"work": self.fate, "story": self.story, **counts, "cuts": self.cuts, "restarts": self.restarts}


def finding(kind: str, data: Mapping[str, Any]) -> Finding | None:
    """What an entry says of the work, if anything."""
    if kind == "incident" and data.get("calls"):
        return DIED_IN_A_CALL
    if kind not in _RESULTS:
        return None
    if known := FINDINGS.get(str(data.get("reaction"))):
        return known
    if kind == "work_lost":
        # By its words, which are all that release 2 stored. A handover puts a certain loss first, and else says "may".
        words = str(data.get("reason") or "work may be lost")
        fate, tone = (Fate.NOT_KNOWN, Tone.WARN) if " may " in words.partition("; ")[0] else (Fate.LOST, Tone.BAD)
        return Finding(fate, tone, words, kind)
    return None


def result(action: Action) -> tuple[str, dict[str, Any]]:
    """The kind and the fields of the entry that tells how a cut or a restart has ended."""
    remedy = "cut" if action.kind is Kind.CUT_VERIFIED or action.calls else "restart"
    data: dict[str, Any] = {"remedy": remedy, **({"requests": action.requests} if any(action.requests) else {})}
    if action.kind is Kind.WORK_LOST:
        data["reason"] = action.detail
    elif action.detail:
        data["reaction"] = action.detail
    found = finding("work_lost" if action.kind is Kind.WORK_LOST else "verified", data)
    if found is None:
        return "verified", data
    # Of a restart, `verified` says that the new process is up, and `work` says the rest.
    kind = "verified" if remedy == "restart" and found.kind == "unverified" else found.kind
    return kind, data | {"work": found.fate, "reason": found.words}


def of(store: Store, incident: Incident, by_a_person: str = "") -> Account:
    return tell(incident, list(audit.entries(store, incident=incident.id, with_snapshots=False)), by_a_person)


def tell(incident: Incident, entries: Sequence[Entry], by_a_person: str = "") -> Account:
    """From the incident's entries, oldest first. `by_a_person` is what someone did meanwhile, as a clause."""
    entries = without_unmade_cuts(entries)
    kinds = Counter(entry.kind for entry in entries)
    state = next((each.data.get("state") for each in entries if each.kind == "incident"), None)
    state = State(state) if state in tuple(State) else incident.state
    findings = _findings(entries)
    if not findings and (incident.message or state in (State.FROZEN, State.OVERDUE)):
        findings = [_UNSEEN]
    label, tone, done = _what_was_done(incident, kinds, f"By hand, {by_a_person}." if by_a_person else "")
    worst = max(findings, key=lambda each: (_WORST_LAST.index(each.fate), each.tone is Tone.WARN), default=None)
    if worst and incident.closed_at is not None and tone in (Tone.GOOD, Tone.PLAIN):
        tone = worst.tone
    if worst and worst.fate is Fate.LOST:
        label, tone = "Work lost", Tone.BAD
    if incident.needs_review:
        label, tone = "To review", Tone.WARN
    return Account(
        label,
        tone,
        done.strip(),
        worst.fate if worst else None,
        _of_the_work(findings),
        Counter(each.fate for each in findings),
        _messages(incident, entries),
        kinds["cut"],
        kinds["restart"],
        state,
        _first_snapshot(incident, entries),
    )


def without_unmade_cuts(entries: Sequence[Entry]) -> list[Entry]:
    """A cut is logged before it is made, and a `spared` entry takes it back if it then was not."""
    unmade = [entry.data.get("of") for entry in entries if entry.kind == "spared"]
    return [entry for entry in entries if entry.kind != "cut" or entry.seq not in unmade]


def after_cut(entries: Iterable[Entry], cut: Entry) -> Finding:
    """What became of the call of one `cut` entry, from its incident's entries."""
    found, request = _UNFOLLOWED_CUT, cut.data.get("request")
    for entry in entries:
        if entry.kind == "spared" and entry.data.get("of") == cut.seq:
            return _UNMADE_CUT
        if entry.seq > cut.seq and (told := finding(entry.kind, entry.data)):
            about = entry.data.get("requests", ())
            if request is None and (not about or "" in about or entry.data.get("remedy") != "cut"):
                return told
            found = told if request in about else found
    return found


def count_cuts(cuts: int) -> str:
    return "its call was cut" if cuts == 1 else f"{cuts} of its calls were cut"


def sentence(phrase: str) -> str:
    """A key such as `pending_command` keeps its spelling."""
    first = phrase[:1] if "_" in phrase.partition(" ")[0] else phrase[:1].upper()
    return f"{first}{phrase[1:].rstrip('.')}."


def _findings(entries: Sequence[Entry]) -> list[Finding]:
    """One for each call that was cut, and one for what a restart interrupted. A known retry is the same call."""
    found: dict[object, Finding] = {}
    for entry in entries:
        if entry.kind == "cut":
            found[str(entry.data.get("request") or entry.seq)] = after_cut(entries, entry)
    for entry in entries:
        told = finding(entry.kind, entry.data) if entry.data.get("remedy") != "cut" else None
        if told and told not in found.values():  # or it is what became of a call that was cut
            found[entry.seq] = told
    return list(found.values())


def _of_the_work(findings: Sequence[Finding]) -> str:
    worst_first = sorted(Counter(findings).items(), key=lambda each: -_WORST_LAST.index(each[0].fate))
    return " ".join(each.sentence(calls) for each, calls in worst_first)


def _messages(incident: Incident, entries: Sequence[Entry]) -> tuple[str, ...]:
    named = [str(each.data["message"]) for each in entries if each.kind in _RESULTS and each.data.get("message")]
    return tuple(dict.fromkeys(named or filter(None, [incident.message])))


def _first_snapshot(incident: Incident, entries: Sequence[Entry]) -> int | None:
    """After a cut, a later snapshot shows what the cut led to."""
    taken = None
    for entry in entries:
        if entry.kind == "cut":
            return taken or incident.snapshot_seq
        taken = entry.seq if entry.kind == "snapshot" else taken
    return incident.snapshot_seq


def _what_was_done(incident: Incident, kinds: Mapping[str, int], person: str) -> tuple[str, Tone, str]:
    cuts = sentence(count_cuts(kinds["cut"])) if kinds["cut"] else ""
    if incident.action == "restart":
        label, tone, done = _restart(incident, after_cuts=bool(cuts))
        shadow = "In shadow, the reflex did not act." if incident.shadow_verdict and not cuts else ""
        return label, tone, " ".join(filter(None, (shadow, cuts, person, done)))
    ending = {
        None: f"The incident is still open. {person}",
        "recovered": person or "It came back with no restart of ours.",
        "removed": "The daemon was then taken out of fleet.yaml.",
    }.get(incident.outcome, person)
    if cuts:
        label, tone, done = _cut(incident, ending)
        return label, tone, f"{cuts} {done}"
    return _no_signal(incident, ending)


def _cut(incident: Incident, ending: str) -> tuple[str, Tone, str]:
    if incident.review == "wrong":
        return "Wrong cut", Tone.BAD, "A person has judged that a mistake."
    if incident.outcome == "no_reaction":
        return "Cut, no reaction", Tone.PLAIN, "It may have been an idle connection."
    if incident.outcome == "cut":
        return "Call cut", Tone.GOOD, "There was no restart."
    return "Call cut", Tone.PLAIN if incident.outcome else Tone.INFO, ending


def _restart(incident: Incident, *, after_cuts: bool) -> tuple[str, Tone, str]:
    restarted = "It was then restarted" if after_cuts else "It was restarted"
    if incident.review == "wrong" and not incident.shadow_verdict:
        return "Wrong restart", Tone.BAD, f"{restarted}, and a person has judged that a mistake."
    if incident.outcome in ("restarted", "work_lost"):
        return "Restarted", Tone.BAD if after_cuts else Tone.GOOD, f"{restarted}, and the new process stayed up."
    if incident.outcome == "restart_failed":
        return "Restart failed", Tone.BAD, f"{restarted}, and that did not work."
    if incident.outcome is None:
        return "Restarting", Tone.INFO, "A restart has begun, and is not yet verified."
    return "Restart abandoned", Tone.WARN, "A restart was begun, and not finished."


def _no_signal(incident: Incident, ending: str) -> tuple[str, Tone, str]:
    if incident.shadow_verdict:
        label, tone = ("Marked wrong", Tone.BAD) if incident.review == "wrong" else ("Marked right", Tone.PLAIN)
        would = "its call would have been cut" if incident.action == "would_cut" else "it would have been restarted"
        return label, tone, f"In shadow: {would}, and no signal was sent. {ending}"
    if incident.action == "halted":
        return "Halted", Tone.BAD, f"A restart budget was spent, so the reflex halted. {ending}"
    if incident.action == "held":
        return "Held", Tone.PLAIN if incident.outcome else Tone.WARN, f"The reflex held back. {ending}"
    if incident.outcome is None:
        return "Open", Tone.WARN, f"No signal has been sent. {ending}"
    return incident.outcome.replace("_", " ").capitalize(), Tone.PLAIN, f"The reflex sent no signal. {ending}"
