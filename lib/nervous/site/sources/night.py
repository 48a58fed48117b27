"""The last 24 hours, in a sentence."""

from collections import Counter
from typing import NamedTuple

from nervous.common.times import format_time
from nervous.reflex.core.cycle import Reaction
from nervous.reflex.core.policy import State
from nervous.reflex.store import audit
from nervous.reflex.store.database import Store
from nervous.site.sources.index import Index, read_incident
from nervous.site.views.figures import count, listed

_OTHER_TROUBLE = {
    State.DEAD: ("crash", "crashes"),
    State.OVERDUE: ("overdue reply", "overdue replies"),
    State.UNKNOWN: ("sensor failure", "sensor failures"),
}


class Night(NamedTuple):
    states: Counter[State]  # of the incidents that were open in that time, a person's rehearsals aside
    kinds: Counter[str]  # of the entries that they got in that time, reactions to cuts aside
    unretried: int  # cuts after which the daemon did not send the request again

    def sentence(self) -> str:
        hangs, cuts, restarts = self.states[State.FROZEN], self.kinds["cut"], self.kinds["restart"]
        others = [count(self.states[state], *nouns) for state, nouns in _OTHER_TROUBLE.items() if self.states[state]]
        if not (hangs or others or cuts or restarts):
            return "In the last 24 hours: no hangs, cuts or restarts, and no work lost"
        failed = f" ({self.kinds['restart_failed']} failed)" if self.kinds["restart_failed"] else ""
        lost = [f"work lost in {count(self.kinds['work_lost'], 'restart')}"] if self.kinds["work_lost"] else []
        lost += [f"{count(self.unretried, 'message')} perhaps lost to a cut"] if self.unretried else []
        return (
            f"In the last 24 hours: {listed([_some(hangs, 'hang'), *others])};"
            f" {_some(cuts, 'cut')} and {_some(restarts, 'restart')}{failed};"
            f" {listed(lost or ['no work known to be lost'])}"
        )


def read(store: Store, index: Index, since: float) -> Night:
    states, kinds, unretried, start = Counter[State](), Counter[str](), 0, format_time(since)
    for stub in index.stubs:
        if stub.closed_at is not None and stub.closed_at < since:
            continue
        incident = read_incident(store, stub.id)
        entries = [
            each for each in audit.entries(store, incident=stub.id, with_snapshots=False) if str(each.time) >= start
        ]
        kinds.update(entry.kind for entry in entries if "reaction" not in entry.data)
        unretried += sum(entry.data.get("reaction") in (Reaction.MOVED_ON, Reaction.EXITED) for entry in entries)
        # A call that was only likely leaves the state healthy, and the daemon's reaction to the cut shows the hang.
        hung = incident.outcome == "cut" or any(entry.data.get("state") == State.FROZEN for entry in entries)
        states[State.FROZEN if hung else incident.state] += not incident.requested
    return Night(states, kinds, unretried)


def _some(number: int, noun: str) -> str:
    return count(number, noun) if number else f"no {noun}s"
