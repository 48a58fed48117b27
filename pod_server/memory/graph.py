"""Walks over the links: neighbourhoods, and the grounds on which an event rests."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from pod_server import limits
from pod_server.memory import events, links
from pod_server.memory.model import Event, Json, Link, Ref, Relationship
from pod_server.memory.pod import Pod


@dataclass(frozen=True)
class Reached:
    """An event that a walk reached. `event` is None for one that is linked but not yet saved."""

    ref: Ref
    event: Event | None
    depth: int = 0
    via: Link | None = None

    @property
    def parent(self) -> Ref | None:
        return other_end(self.via, self.ref) if self.via else None

    def to_json(self) -> Json:
        described = self.event.brief() if self.event else self.ref.to_json() | {"saved": False}
        return described | {"depth": self.depth}


@dataclass(frozen=True)
class Walk:
    steps: list[Reached]
    links: list[Link]
    truncated: bool = False


def other_end(link: Link, ref: Ref) -> Ref:
    return link.target if link.source == ref else link.source


def is_ground(link: Link, ref: Ref) -> bool:
    """Whether the event at `ref` rests on the link's other end. A whole rests on its parts."""
    if link.relationship in (Relationship.BUILDS_ON, Relationship.EVOLVES_FROM):
        return link.source == ref
    return link.relationship in (Relationship.ENABLES, Relationship.PART_OF) and link.target == ref


def walk(pod: Pod, start: Ref, max_depth: int, follows: Callable[[Link, Ref], bool] | None = None) -> Walk:
    """Breadth first, so that a walk cut short has kept the nearest events."""
    reached = {start: Reached(start, events.get(pod, start))}
    among: dict[Link, None] = {}
    queue, truncated = deque(reached.values()), False
    while queue:
        step = queue.popleft()
        for link in links.touching(pod, step.ref):
            if follows and not follows(link, step.ref):
                continue
            neighbour = other_end(link, step.ref)
            if neighbour not in reached and step.depth < max_depth:
                if len(reached) == limits.WALK_EVENTS:
                    truncated = True
                    continue
                reached[neighbour] = Reached(neighbour, events.get(pod, neighbour), step.depth + 1, link)
                queue.append(reached[neighbour])
            if neighbour in reached:
                among[link] = None
    return _within_limit(list(reached.values()), list(among), truncated)


def overview(pod: Pod, *, include_unlinked: bool) -> Walk:
    """The linked events of the whole pod, and on request the rest, the most certain first."""
    every_link = list(links.select(pod))
    refs = dict.fromkeys(ref for link in every_link for ref in (link.source, link.target))
    if include_unlinked:
        surest = events.in_view(pod, "ORDER BY certainty DESC, position LIMIT ?", limits.WALK_EVENTS + 1)
        refs |= dict.fromkeys(event.ref for event in surest)
    shown = {ref: Reached(ref, events.get(pod, ref)) for ref in list(refs)[: limits.WALK_EVENTS]}
    among = [link for link in every_link if link.source in shown and link.target in shown]
    return _within_limit(list(shown.values()), among, len(refs) > len(shown))


def _within_limit(steps: list[Reached], among: list[Link], truncated: bool) -> Walk:
    most_links = 2 * limits.WALK_EVENTS
    return Walk(steps, among[:most_links], truncated or len(among) > most_links)
