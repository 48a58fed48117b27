"""A daemon's cuts, each with what it saved."""

from typing import NamedTuple

from nervous.common.text import one_line
from nervous.reflex.core.cycle import Reaction
from nervous.reflex.core.policy import State
from nervous.reflex.store import audit
from nervous.reflex.store.audit import Entry
from nervous.reflex.store.database import Store
from nervous.site.views.figures import count

_MOST_CUTS = 10
_SAVED = {
    Reaction.RETRIED: ("good", "Saved a restart and the turn: the same process sent the request again"),
    Reaction.REPLIED: ("good", "Saved a restart: the same process went on with its work"),
    Reaction.MOVED_ON: ("warn", "Saved a restart: the process lived on, but that message may be lost"),
    Reaction.EXITED: ("bad", "Saved nothing: the process exited on the error"),
}


class Cut(NamedTuple):
    entry: Entry
    call: str
    tone: str
    saved: str


def latest(store: Store, name: str) -> list[Cut]:
    """Newest first, with those that shadow mode held back."""
    found = audit.entries(store, daemon=name, kinds=["cut", "would_cut"], newest_first=True, limit=_MOST_CUTS)
    return [Cut(entry, one_line(str(entry.data.get("reason", "")), 300), *outcome(store, entry)) for entry in found]


def outcome(store: Store, cut: Entry) -> tuple[str, str]:
    """A tone and a sentence, from what the log says next about the cut's incident."""
    if cut.kind == "would_cut":
        return "plain", "It was not cut, since the daemon was in shadow."
    later = audit.entries(store, incident=cut.incident or 0, after_seq=cut.seq, with_snapshots=False)
    for entry in later:
        if entry.data.get("reaction") in _SAVED:
            tone, saved = _SAVED[Reaction(entry.data["reaction"])]
            others = _other_calls(store, cut) if entry.data["reaction"] != Reaction.EXITED else 0
            return tone, saved + (f". {count(others, 'other call')} went on undisturbed." if others else ".")
        if entry.kind == "state" and entry.data.get("state") == State.DEAD:
            return "bad", "Saved nothing: the process ended after the cut."
        if entry.kind in ("kill", "restart"):
            return "bad", "Saved nothing: the daemon stayed hung, and was restarted."
        if entry.kind == "closed":
            idle = entry.data.get("outcome") == "no_reaction"
            return (
                "plain",
                "The daemon did not react, so the connection may have been idle." if idle else "No reaction was seen.",
            )
    return "info", "The daemon has yet to react."


def _other_calls(store: Store, cut: Entry) -> int:
    """The calls that were receiving a reply when the snapshot before the cut was taken."""
    taken = audit.entries(
        store, incident=cut.incident, kinds=["snapshot"], before_seq=cut.seq, newest_first=True, limit=1
    )
    return sum(not call.get("stalled_s") for entry in taken for call in entry.data.get("snapshot", {}).get("calls", ()))
