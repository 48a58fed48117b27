"""Compare what nervous said of each message with what became of it, which the stand-in's own log knows."""

from collections import Counter
from typing import NamedTuple


class Claim(NamedTuple):
    answered: bool  # the truth
    said: str | None  # `answered`, `lost` or `not_known`; None if nervous said nothing of it
    paged: bool

    @property
    def fault(self):
        if self.said == "answered" and not self.answered:
            return "it was called answered, and was not"
        if self.said == "lost" and self.answered:
            return "it was called lost, and was answered"
        if not self.answered and not (self.paged and self.said):
            return "it was lost, and no one was told"
        return None


def was_answered(world, message):
    """Whether the provider sent the whole answer to a client that was still there."""
    return any(call["id"] in (message.id, f"{message.id}-result") for call in world.calls(event="finished"))


def counts(claims):
    tally = Counter((claim.answered, claim.said) for claim in claims)
    parts = (f"{n} {'answered' if truth else 'lost'} and called {said}" for (truth, said), n in tally.most_common())
    return f"{', '.join(parts)}; {sum(bool(claim.fault) for claim in claims)} told wrongly"
