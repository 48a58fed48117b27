"""Score texts for a question. Each word adds its rarity, times a weight for the way in which it matched."""

import math
from collections.abc import Iterator

from nervous.common.search import terms
from nervous.common.search.bitsets import Tally, without
from nervous.common.search.query import Query, Word

_POINTS_PER_UNIT = 64

# Shares of a word's rarity.
IN_KEY = 1.4
IN_LONG_TEXT = 0.7
OTHER_FORM = 0.85
ON_TOPIC = 0.95
OTHER_LANGUAGE = 0.6
OF_TYPE = 0.4
ANSWERS = 0.8
SAME_SPEAKER_NEXT = 0.52
WITHIN_2, WITHIN_4, WITHIN_14 = 0.42, 0.27, 0.1

# Shares of the square root of the whole question's weight.
WHOLE_KEY = 2.0
CERTAINTY = 0.25
ONLY_SPEAKER, FIRST_SPEAKER = 1.0, 0.45
SUBSTANTIAL = 0.2
ASKS_WHEN, NAMES_A_YEAR = 0.6, 0.35


class Scores:
    """Every text's score. `matched` is the set of those that match any word of the question."""

    def __init__(self, question: Query, on_topic: float = ON_TOPIC) -> None:
        marks, self._tally = question.marks, Tally()
        self.total = marks[terms.EVERY].bit_count()
        self.matched, weight = question.whole_key, 0.0
        for word in question.words:
            if not word.spoken_by:
                weight += rarity(word.exact or word.on_topic or word.in_other_language or word.of_type, self.total)
            ways = _matches(word, marks, self.total, on_topic)
            self.matched |= self._tally.add_first([(members, _points(worth)) for members, worth in ways])
            self.matched |= word.spoken_by
        if self.matched:
            self._add_bonuses(question, math.sqrt(weight or 1))

    def best(self, among: int) -> Iterator[tuple[int, float]]:
        """The texts in a set as (position, score), the best first."""
        return ((position, points / _POINTS_PER_UNIT) for position, points in self._tally.best(among))

    def _add_bonuses(self, question: Query, unit: float) -> None:
        marks = question.marks
        speakers = [word.spoken_by for word in question.words if word.spoken_by]
        bonuses = [
            (question.whole_key, WHOLE_KEY),
            (speakers[0] if speakers else 0, ONLY_SPEAKER if len(speakers) == 1 else FIRST_SPEAKER),
            (marks[terms.SUBSTANTIAL], SUBSTANTIAL),
            (marks[terms.DATED], ASKS_WHEN * question.asks_when + NAMES_A_YEAR * question.names_a_year),
        ]
        for members, share in bonuses:
            if members and share:
                self._tally.add_first([(members, _points(share * unit))])
        step = _points(CERTAINTY * unit / terms.CERTAINTY_LEVELS)
        for number, mark in enumerate(terms.CERTAINTY_BITS):
            self._tally.add_first([(marks[mark], step << number)])


def rarity(members: int, total: int) -> float:
    return math.log(1 + total / members.bit_count()) if members else 0.0


def _matches(word: Word, marks: dict[str, int], total: int, topic_share: float) -> list[tuple[int, float]]:
    """The ways in which a text can match a word, and what each is worth. A text takes the first that holds."""
    exact, on_topic, turns = rarity(word.exact, total), rarity(word.on_topic, total), marks[terms.TURN]
    foreign = word.in_other_language and word.in_other_language | word.in_any_form
    ways = [
        (word.in_key, exact * IN_KEY),
        (word.exact & marks[terms.LONG], exact * IN_LONG_TEXT),
        (word.exact, exact),
        (word.in_any_form, rarity(word.in_any_form, total) * OTHER_FORM),
        (word.on_topic, on_topic * topic_share),
        (foreign, rarity(foreign, total) * OTHER_LANGUAGE),
        (word.of_type, rarity(word.of_type, total) * OF_TYPE),
    ]
    if word.spoken_by:
        # In a dialogue a name mostly addresses the listener, so only being the speaker counts.
        return [(without(members, turns), worth) for members, worth in ways]
    if said := word.on_topic & turns:
        # A turn does not repeat what the turns around it have said, so it shares in their matches.
        within_2 = _widened(said, 1, 1)
        within_4 = _widened(within_2, 2)
        around = (
            ((said & marks[terms.ASKS]) << 1, ANSWERS),
            (said << 2, SAME_SPEAKER_NEXT),
            (within_2, WITHIN_2),
            (within_4, WITHIN_4),
            (_widened(within_4, 4, 6), WITHIN_14),
        )
        ways += ((members & turns, on_topic * share) for members, share in around)
    return ways


def _widened(members: int, *distances: int) -> int:
    for distance in distances:
        members |= members << distance | members >> distance
    return members


def _points(worth: float) -> int:
    return max(1, round(worth * _POINTS_PER_UNIT))
