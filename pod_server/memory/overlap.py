"""Find pairs of events that are about the same matter: to link, to merge, or in conflict."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from nervous.common.search import words
from pod_server import limits
from pod_server.memory import comparison, events, links, statements
from pod_server.memory.comparison import Relation
from pod_server.memory.index import similar
from pod_server.memory.model import Event, Json, Ref, Relationship
from pod_server.memory.pod import Pod

# A word in more events than this is the pod's boilerplate, and would make the comparison quadratic.
_COMMON_EVENTS = 50
_KEYWORDS_EACH = 40
_PARTNERS_EACH = 8
_LEAST_SIMILARITY = 0.35
_LEAST_LIKENESS, _SAME_MATTER = 0.3, 0.43
_DEFAULT_OVERLAP = 2
_GROUP_SHOWN = 30
_CONFLICTS = {
    Relation.CONTRADICTS: "They say different things about the same matter.",
    Relation.REPLACES: "The newer seems to replace the older.",
}


@dataclass(frozen=True)
class Pair:
    older: Event
    newer: Event
    shared: tuple[str, ...]
    share: float  # The share of their keywords that both have.
    likeness: float
    relation: Relation | None
    seem_opposed: bool

    @property
    def refs(self) -> frozenset[Ref]:
        return frozenset((self.older.ref, self.newer.ref))

    def reaches(self, min_overlap: float) -> bool:
        """Under 1 the overlap is a share of the keywords; from 1 up, a count. Up to the default, meaning counts too."""
        if min_overlap < 1:
            return self.share >= min_overlap
        by_meaning = self.relation is not None or self.likeness >= _SAME_MATTER
        return len(self.shared) >= min_overlap or (min_overlap <= _DEFAULT_OVERLAP and by_meaning)

    @property
    def may_merge(self) -> bool:
        old, new = statements.of(self.older), statements.of(self.newer)
        differ = comparison.different_subjects(old, new) or comparison.swaps_values(old, new)
        return self.likeness >= _LEAST_LIKENESS and not differ

    @property
    def conflict(self) -> str | None:
        return _CONFLICTS.get(self.relation) if self.relation else None


def pairs(pod: Pod, min_certainty: float = 0.0, latest: int = limits.COMPARED_EVENTS) -> list[Pair]:
    """Pairs that are alike in words or meaning among the latest current events, the most alike first."""
    clauses = f"AND certainty >= ? AND {events.CURRENT} ORDER BY position DESC LIMIT ?"
    compared = list(events.in_view(pod, clauses, min_certainty, latest))[::-1]
    keywords = list(map(_keywords, compared))
    candidates = set(
        _sharing_words([{*own, *statements.of(each).concepts} for own, each in zip(keywords, compared, strict=True)])
    )
    if vectors := pod.vectors:
        candidates.update(vectors.pairs([event.position for event in compared], _LEAST_SIMILARITY, _PARTNERS_EACH))
    found = []
    for later, group in groupby(sorted(candidates, key=lambda pair: pair[::-1]), key=lambda pair: pair[1]):
        newer, partners = compared[later], [earlier for earlier, _ in group]
        similarities = similar.similarities(pod, newer.position, [compared[earlier] for earlier in partners])
        for earlier, similarity in zip(partners, similarities, strict=True):
            if (older := compared[earlier]).project.lower() != newer.project.lower():
                continue
            shared = tuple(word for stem, word in keywords[later].items() if stem in keywords[earlier])
            share = len(shared) / (len(keywords[earlier].keys() | keywords[later]) or 1)
            relation, likeness = (
                comparison.relate(older, newer, similarity),
                comparison.likeness(older, newer, similarity),
            )
            if relation or shared or likeness >= _SAME_MATTER:
                found.append(
                    Pair(
                        older,
                        newer,
                        shared,
                        share,
                        likeness,
                        relation,
                        comparison.seem_opposed(older, newer, similarity),
                    )
                )
    return sorted(found, key=lambda pair: (-pair.likeness, pair.newer.position, pair.older.position))


def _keywords(event: Event) -> dict[str, str]:
    found = words.keywords(f"{event.key} {event.gloss[:1000]}", _KEYWORDS_EACH)
    return {stem: word for stem, word in found.items() if not stem.isdigit() and stem not in statements.FILLER}


def _sharing_words(texts: list[set[str]]) -> Iterator[tuple[int, int]]:
    """For each text, the earlier ones that share the most words with it, as (earlier, later) indexes."""
    spread = Counter(stem for each in texts for stem in each)
    holders: dict[str, list[int]] = {}
    for later, own in enumerate(texts):
        distinctive = sorted(stem for stem in own if spread[stem] <= _COMMON_EVENTS)
        partners = Counter(earlier for stem in distinctive for earlier in holders.get(stem, ()))
        yield from ((earlier, later) for earlier, _ in partners.most_common(_PARTNERS_EACH))
        for stem in distinctive:
            holders.setdefault(stem, []).append(later)


def suggest_links(pod: Pod, min_overlap: float) -> Iterator[Json]:
    linked = {frozenset((link.source, link.target)) for link in links.select(pod)}
    for pair in pairs(pod):
        if pair.reaches(min_overlap) and pair.refs not in linked:
            relationship, reason = _likely_relationship(pair)
            yield {
                **pair.newer.ref.to_json("source_"),
                "relationship": relationship.value,
                **pair.older.ref.to_json("target_"),
                "shared_keywords": list(pair.shared),
                "reason": reason,
            }


def contradictions(pod: Pod, min_certainty: float) -> Iterator[Json]:
    """Declared conflicts first, then those that the wording suggests. A superseded event conflicts with nothing."""
    declared = set()
    for link in links.select(pod, "AND relationship = ?", Relationship.CONTRADICTS):
        declared.add(frozenset((link.source, link.target)))
        clauses = f"AND {events.OF_EVENT} AND certainty >= ? AND {events.CURRENT}"
        both = [
            event for ref in (link.source, link.target) for event in events.in_view(pod, clauses, *ref, min_certainty)
        ]
        if len(both) == 2:
            yield _contradiction(both, "linked", link.note or "They are linked as CONTRADICTS.")
    for pair in pairs(pod, min_certainty):
        if pair.refs not in declared and (pair.conflict or pair.seem_opposed):
            yield _contradiction(
                [pair.older, pair.newer], "inferred", pair.conflict or "They differ, and both may be true."
            )


def syntheses(pod: Pod, min_certainty: float, min_overlap: float) -> Iterator[Json]:
    """Groups of events that are alike, in which none conflicts with another."""
    every_pair = pairs(pod, min_certainty)
    declared = links.select(pod, "AND relationship = ?", Relationship.CONTRADICTS)
    conflicts = {frozenset((link.source, link.target)) for link in declared}
    conflicts |= {pair.refs for pair in every_pair if pair.conflict or pair.seem_opposed}
    alike = [pair for pair in every_pair if pair.reaches(min_overlap) and pair.refs not in conflicts and pair.may_merge]
    for members in _groups(alike, conflicts):
        first, *rest = map(_keywords, members)
        theme = [word for stem, word in first.items() if all(stem in other for other in rest)]
        yield {
            "events": [event.brief() for event in members[:_GROUP_SHOWN]],
            "shared_keywords": theme,
            "suggested_key": "-".join(theme[:4]) or members[0].key,
            "next_step": "Save one event that says all of this, and link it to each of these with SUPERSEDES.",
        }


def _groups(alike: list[Pair], conflicts: set[frozenset[Ref]]) -> list[list[Event]]:
    """An event joins a group if it is like most of the members, so that a chain of likenesses cannot drift."""
    groups: list[list[Event]] = []
    group_of: dict[Ref, list[Event]] = {}
    alike_refs = {pair.refs for pair in alike}
    for pair in alike:
        group = group_of.get(pair.older.ref) or group_of.get(pair.newer.ref) or []
        outside = [event for event in (pair.older, pair.newer) if event.ref not in group_of]
        joins = [frozenset((new.ref, member.ref)) for new in outside for member in group]
        is_like_most = not joins or 2 * len(alike_refs.intersection(joins)) > min(len(joins), _PARTNERS_EACH)
        if is_like_most and conflicts.isdisjoint(joins):
            if not group:
                groups.append(group)
            group += outside
            group_of |= dict.fromkeys((event.ref for event in outside), group)
    return groups


def _likely_relationship(pair: Pair) -> tuple[Relationship, str]:
    if reason := pair.conflict:
        return Relationship.SUPERSEDES if pair.relation is Relation.REPLACES else Relationship.CONTRADICTS, reason
    older, newer = (set(words.keywords(event.key)) for event in (pair.older, pair.newer))
    if older and older < newer:
        return Relationship.PART_OF, "The source's key narrows the target's."
    return Relationship.RELATED_TO, "They share keywords." if pair.shared else "They are close in meaning."


def _contradiction(both: list[Event], basis: str, reason: str) -> Json:
    return {
        "events": [event.brief() for event in both],
        "basis": basis,
        "reason": reason[:300],
        "next_step": "Ask whether both hold. If not, correct one with apply_learning, or link them with SUPERSEDES.",
    }
