"""Put a newer fact above the result that it seems to have replaced. This is a guess, and nothing is stored.

A question tends to share its words with the old fact ("Where do I live?", "Lives in Lisbon") and not with the new one
("Has a flat in Porto"). A wrong guess here costs a result one place, so it needs less evidence than a mark does.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import mul, or_
from typing import NamedTuple

from nervous.common.search import terms, topics, words
from nervous.common.search.bitsets import without
from pod_server.memory import comparison, events, links, statements
from pod_server.memory.comparison import Relation
from pod_server.memory.index import similar
from pod_server.memory.model import Event
from pod_server.memory.statements import Statement
from pod_server.search.ranking import Hit, Ranking

Asked = dict[str, set[str]]  # For each stem of a question, the stems that match it.

# The first few results are compared with those after them, and with the first one's neighbours in the whole pod.
COMPARED = 8
_CHECKED = 3
_MOST_PUT_ABOVE = 2
_ASKS_ABOUT_THE_PAST = re.compile(r"\b(used to|previous(ly)?|former(ly)?|originally|(?<!how )old)\b", re.IGNORECASE)


class Signs(NamedTuple):
    """What suggests that a newer event answers a question in place of an older one. Each runs from about 0 to 1."""

    always: float
    # How the two stand to the question:
    older_behind_best: float
    older_relevance: float  # Its similarity to the question, by the model.
    newer_rank: float  # 1 divided by its place among the results.
    newer_relevance: float
    answers_as_much: float  # Of the question's words that the older matches, the share that the newer matches too.
    newer_on_topic: float  # It names another member of a topic of the question.
    lacks_a_name: float  # The question has a name or a figure that only the older has.
    # How they stand to each other:
    similarity: float
    shared_concepts: float
    behind_closest: float  # How much more like the older some other candidate is.
    same_attribute: float
    same_type: float
    other_names: float
    other_figures: float
    announces_change: float
    one_is_a_rule: float
    both_can_hold: float


# Logistic regression on the tuning sets: python -m tests.pod.fit_changed_facts
WITH_MODEL = Signs(
    always=-7.4,
    older_behind_best=-10.9,
    older_relevance=3.0,
    newer_rank=1.7,
    newer_relevance=3.9,
    answers_as_much=1.2,
    newer_on_topic=1.2,
    lacks_a_name=-4.3,
    similarity=9.1,
    shared_concepts=1.4,
    behind_closest=-10.3,
    same_attribute=1.6,
    same_type=1.3,
    other_names=1.4,
    other_figures=-1.7,
    announces_change=0.9,
    one_is_a_rule=-3.4,
    both_can_hold=-1.8,
)
BY_WORDS = Signs(
    always=-5.4,
    older_behind_best=-9.5,
    older_relevance=0.0,
    newer_rank=0.5,
    newer_relevance=0.0,
    answers_as_much=2.1,
    newer_on_topic=0.0,
    lacks_a_name=-2.6,
    similarity=0.0,
    shared_concepts=6.4,
    behind_closest=-3.1,
    same_attribute=0.8,
    same_type=3.1,
    other_names=1.0,
    other_figures=0.2,
    announces_change=1.4,
    one_is_a_rule=-3.4,
    both_can_hold=-0.0,
)


class Rival(NamedTuple):
    older: Hit
    newer: Hit
    signs: Signs
    conflicts: bool  # Whatever the question, both cannot hold.


def newest_first(ranking: Ranking, best: list[Hit]) -> list[Hit]:
    if _ASKS_ABOUT_THE_PAST.search(ranking.text):
        return best
    weights = WITH_MODEL if ranking.pod.vectors else BY_WORDS
    scored = [(sum(map(mul, weights, rival.signs)), rival) for rival in rivals(ranking, best)]
    above: dict[int, list[Rival]] = {}
    for odds, rival in sorted(scored, key=lambda each: (not each[1].conflicts, -each[0])):
        if _is_likely(rival, odds) and not links.successors(ranking.pod, [rival.newer.event]):
            above.setdefault(rival.older.event.position, []).append(rival)

    def line_of(hit: Hit) -> Iterator[Hit]:
        """The hit, after those that go above it. Each of them is newer, so this ends."""
        found = above.get(hit.event.position, [])[:_MOST_PUT_ABOVE]
        for rival in found:
            yield from line_of(rival.newer)
        yield replace(hit, maybe_replaced_by=found[0].newer.event.ref) if found and found[0].conflicts else hit

    ordered: dict[int, Hit] = {}
    for hit in _own_project_first(best):
        for each in line_of(hit):
            ordered.setdefault(each.event.position, replace(each, score=hit.score))
    return list(ordered.values())


def _is_likely(rival: Rival, odds: float) -> bool:
    if rival.signs.lacks_a_name:  # "Who knows C++?" is not answered by "Writes C#".
        return odds > 0 and (rival.conflicts or bool(rival.signs.announces_change))
    return odds > 0 or rival.conflicts


def rivals(ranking: Ranking, best: list[Hit]) -> Iterator[Rival]:
    """Each of the first results, with each event that was saved or confirmed later and may answer in its place."""
    pod, (results, neighbours) = ranking.pod, _candidates(ranking, best)
    candidates = results + neighbours
    among = [hit.event for hit in candidates]
    affirmed, relevances = events.last_affirmed(pod, among), similar.similarities(pod, ranking.text, among)
    asked = {stem: {stem, *topics.narrower(stem)} for stem in words.keywords(ranking.text)}
    for own_place, hit in enumerate(results[:_CHECKED]):
        older = hit.event
        similarities = similar.similarities(pod, older.position, among)
        likenesses = [comparison.likeness(older, *other) for other in zip(among, similarities, strict=True)]
        likenesses[own_place] = 0
        for place, newer in enumerate(among):
            if affirmed[newer.position] > affirmed[older.position] and _may_answer(ranking, asked, older, newer):
                signs = _signs(asked, older, newer)._replace(
                    older_behind_best=1 - hit.score / (best[0].score or 1),
                    older_relevance=relevances[own_place] or 0,
                    newer_rank=1 / (place + 1) if place < len(results) else 0,
                    newer_relevance=relevances[place] or 0,
                    similarity=similarities[place] or 0,
                    behind_closest=max(likenesses) - likenesses[place],
                )
                relation = comparison.relate(older, newer, similarities[place])
                yield Rival(hit, candidates[place], signs, relation in (Relation.REPLACES, Relation.CONTRADICTS))


def _candidates(ranking: Ranking, best: list[Hit]) -> tuple[list[Hit], list[Hit]]:
    """The results that are current facts and no turns of a dialogue, and the first one's neighbours."""
    turns = ranking.marks[terms.TURN]
    results = [hit for hit in best if not hit.replaced_by and not turns >> hit.event.position & 1]
    if not results:
        return [], []
    shown = reduce(or_, (hit.copies | 1 << hit.event.position for hit in best))
    found = similar.neighbours(ranking.pod, results[0].event, without(ranking.events, turns | shown))
    return results, [Hit(event, 0) for event in found]


def _matched(asked: Asked, statement: Statement) -> set[str]:
    has = statement.stems | statement.key_stems | statement.label
    return {stem for stem, ways in asked.items() if not has.isdisjoint(ways)}


def _may_answer(ranking: Ranking, asked: Asked, older: Event, newer: Event) -> bool:
    """False if the newer is a copy or tells of the past, or the question is about someone that only the older is."""
    old, new = statements.of(older), statements.of(newer)
    if older.project.lower() != newer.project.lower() or new.about_the_past or new.hedged:
        return False
    if old.fingerprint and old.fingerprint == new.fingerprint:
        return False
    if ranking.text == older.key and not older.key.isalpha():  # It was asked for by its key.
        return False
    whose = old.subject & old.names | old.owners | old.label
    if comparison.different_subjects(old, new):
        whose |= old.names | old.figures | old.qualifiers
    return whose.isdisjoint(_matched(asked, old) - _matched(asked, new))


def _signs(asked: Asked, older: Event, newer: Event) -> Signs:
    """Those that the wording gives."""
    old, new = statements.of(older), statements.of(newer)
    matched = _matched(asked, old)
    missing = matched - _matched(asked, new)
    only_new = (new.stems | new.key_stems) - old.stems - old.key_stems
    return Signs(*[0.0] * len(Signs._fields))._replace(
        always=1,
        answers_as_much=1 - len(missing) / len(matched) if matched else 0,
        newer_on_topic=any(topics.narrower(stem) & only_new for stem in asked),
        lacks_a_name=bool(missing & (old.names | old.figures)),
        shared_concepts=comparison.likeness(older, newer, None),
        same_attribute=bool(old.attribute) and old.attribute == new.attribute,
        same_type=older.signal_type is newer.signal_type,
        other_names=bool(old.names - old.figures - old.subject - new.stems and new.names - new.figures - old.stems),
        other_figures=bool(old.figures - new.figures and new.figures - old.figures),
        announces_change=new.announces_change,
        one_is_a_rule=old.is_rule != new.is_rule,
        both_can_hold=not comparison.may_conflict(older, newer) or comparison.lists_more(old, new),
    )


def _own_project_first(best: list[Hit]) -> Iterator[Hit]:
    """A project's own event comes before the global one that has its key."""
    for hit in best:
        if not hit.event.project:
            yield from (
                replace(own, score=hit.score) for own in best if own.event.project and own.event.key == hit.event.key
            )
        yield hit
