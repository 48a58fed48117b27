"""An event that a search found."""

from dataclasses import dataclass, field
from itertools import islice

from nervous.common.search.bitsets import positions
from pod_server.memory import curiosity, events, links
from pod_server.memory.model import Event, Json, Ref
from pod_server.memory.pod import Pod

_COPIES_NAMED = 5


@dataclass(frozen=True, slots=True)
class Hit:
    event: Event
    score: float
    replaced_by: list[Ref] = field(default_factory=list)
    maybe_replaced_by: Ref | None = None
    copies: int = 0  # The positions of the events folded into this one.
    copy_of: Ref | None = None

    def to_json(self, pod: Pod) -> Json:
        found = events.to_json(pod, self.event)
        found["score"] = round(self.score, 2)
        if curiosity.is_stale(pod, self.event):
            found["stale"] = True
        if self.replaced_by:
            found |= links.marks(pod, self.replaced_by)
        if self.maybe_replaced_by:
            found["possibly_superseded_by"] = self.maybe_replaced_by.to_json()
        if self.copies:
            named = events.at(pod, list(islice(positions(self.copies), _COPIES_NAMED))).values()
            found["duplicates"] = {"count": self.copies.bit_count(), "keys": [event.key for event in named]}
        if self.copy_of:
            found["duplicate_of"] = self.copy_of.to_json()
        return found
