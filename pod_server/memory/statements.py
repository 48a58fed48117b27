"""Guess from their wording how two events relate: one repeats, replaces or contradicts the other.

The word lists are English. In other languages only shared words, numbers and the model's similarity count.
"""

import hashlib
import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise, takewhile

from nervous.common.search import terms, topics, words
from nervous.common.search.english import IRREGULAR, STOP_WORDS, TIME_WORDS, word_set
from pod_server.memory.model import Event, SignalType

# How alike two statements must be, by their words or by the model, for each verdict.
_SAME = 0.95
_SAME_MATTER = 0.5
_CLOSE_MATTER = 0.43
_NEAR_MATTER = 0.25
_WORDS_BESIDE_MEANING = 0.35
_OPPOSED_VALUES = 0.5
_READ_CHARACTERS = 1000
_SUBJECT_WORDS = 6

_CHANGE = re.compile(
    r"\b(now(adays)?|no longer|any ?more|these days|as of|currently|instead|rather than|new|mov(ed|ing)|relocated"
    r"|switch(ed|ing)|changed|migrated|replac(ed|es?)|(up|down)graded|updated|renamed|promoted|joined|quit|stopped"
    r"|started|began|became|sold|bought|dropped|cancell?ed|postponed|rescheduled|extended|raised|lowered|increased"
    r"|reduced|retired|adopted|abandoned|ditched|deprecated|transferred|resigned|bumped|delayed|shifted|rewr(ote|itten)"
    r"|ported|divorced|recovered|(gave|given|went|gone|broke) (up|down)|(took|taken) over|pushed back|gr(ew|own) to"
    r"|back to)\b"
)
# Said of a person, these also tell what the statement is about: where they live, or where they work.
_PERSON_MOVES = re.compile(r"\b(moved|relocated)(?= (to|into|from|back|house))|\bjoined")
_ABOUT_THE_PAST = re.compile(r"\b(used to|previously|formerly|originally|in the past)\b")
_NEGATION = re.compile(
    r"\b(not|no|non|never|cannot|without|dislikes?|hates?|avoids?|refuses?|forbid(s|den)?|banned|disabled|off)\b"
    r"|n['\u2019]t\b"
)
_HEDGE = re.compile(r"\b(might|maybe|may|perhaps|possibly|considering|plans? to|wants? to|if)\b")
_RULE = re.compile(r"\b(always|never|must|do not|don['\u2019]t|should not|shouldn['\u2019]t|only ever|rule)\b")
_HEALTH = re.compile(r"\b(allerg|anaphyla|epi-?pen|intoleran|co?eliac|diabet|epilep)")
# Symbols that change what a statement says, unlike ordinary punctuation.
_SIGNS = re.compile(r"-(?=\d)|[^\w\s.,;:!?'\"()\u0300-\u036f\u2010-\u201f-]")
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w*")
_OWNER = re.compile(r"\b([A-Z]\w+)['\u2019]s\b")
_AUXILIARIES = word_set("is are was were has have had will can may must should does do did now")
FILLER = frozenset(map(words.stem, word_set("user person use prefer like love enjoy want go get take main really")))
_INCIDENTAL = frozenset(map(words.stem, TIME_WORDS | word_set("team day first every time old")))
_UNSAID = word_set("a an the user is are their his her they he she")
_NUMBER_WORDS = word_set(
    "one two three four five six seven eight nine ten twelve twenty once twice daily weekly monthly"
)
# What one can do to many things at once, so that a second object is no conflict.
_MANY_OBJECTS = word_set("likes loves enjoys knows speaks plays owns has visited allergic interested hates dislikes")
_OPPOSITES = [
    tuple(frozenset(map(words.stem, side.split("/"))) for side in pair.split("|"))
    for pair in word_set("""
        short/brief/concise/terse|long/detailed/verbose dark|light tabs|spaces morning/early|night/evening/late
        beginner/novice/junior|expert/senior/advanced remote/home|office/onsite formal|casual/informal public|private
        vegetarian/vegan|meat/steak/beef/chicken/bacon single/divorced|married hot/warm|cold left|right fast|slow
        open|closed required/mandatory|optional sync/synchronous|async/asynchronous metric/celsius|imperial/fahrenheit
        introvert|extrovert monolith|microservices high|low large/big|small cheap|expensive manual|automatic/automated
        healthy/up/passing/stable|down/broken/failing/flaky true|false before|after
    """)
]


class Relation(StrEnum):
    """How the newer of two events may stand to the older."""

    REPEATS = "repeats"
    REPLACES = "replaces"
    CONTRADICTS = "contradicts"
    OVERLAPS = "overlaps"  # It is about the same matter, with no sign of conflict.


@dataclass(frozen=True)
class Statement:
    said: tuple[str, ...]  # Every word of the gloss.
    stems: frozenset[str]  # Of the gloss, without filler.
    key_stems: frozenset[str]
    concepts: frozenset[str]  # The stems that are not about change. One that has a topic stands for its topic.
    key_concepts: frozenset[str]
    owners: frozenset[str]  # The `Tom` of `Tom's`.
    subject: frozenset[str]
    names: frozenset[str]
    numbers: frozenset[str]
    negated: bool
    hedged: bool
    announces_change: bool
    about_the_past: bool
    fingerprint: str | None  # The same for glosses that differ only in case, inflection and filler.


def of(event: Event) -> Statement:
    return _read(event.key, event.gloss, event.signal_type, event.value >= 0.5)


def is_rule(event: Event) -> bool:
    """Whether the event is a standing instruction, which an agent needs whatever its task."""
    worded_as_one = event.signal_type is not SignalType.EVENT and _RULE.search(
        f"{event.key} {event.gloss[:300]}".lower()
    )
    return bool(event.meta.get("pinned", worded_as_one)) or is_vital(event)


def is_vital(event: Event) -> bool:
    """Whether the event is a rule that no other may crowd out: it is pinned, or someone's health rests on it."""
    return bool(event.meta.get("pinned", _HEALTH.search(f"{event.key} {event.gloss[:300]}".lower())))


def is_same_text(first: str, second: str) -> bool:
    """Whether two glosses differ only in case, punctuation and words such as "the user"."""
    return _essence(first) == _essence(second)


def turns_against(before: Event, after: Event) -> bool:
    """Whether a preference has become its own denial, as "Likes emoji" becomes "Dislikes emoji"."""
    old, new = of(before), of(after)
    return (
        before.signal_type is SignalType.PREFERENCE
        and new.negated
        and not old.negated
        and len(new.stems - old.stems) <= 1
    )


def _essence(gloss: str) -> str:
    return " ".join([word for word in words.split(gloss) if word not in _UNSAID] + _SIGNS.findall(gloss))


def restates(before: Event, after: Event, similarity: float | None) -> bool:
    """Whether a new gloss says what the old one said, in other words or with more or less detail."""
    old, new = of(before), of(after)
    if (old.negated, old.hedged, old.announces_change) != (new.negated, new.hedged, new.announces_change):
        return False
    if _conflict(old, new):
        return False
    fewer, more = sorted((old.stems, new.stems), key=len)
    return (fewer <= more and 3 * len(fewer) >= len(more)) or _dice(fewer, more) >= 0.6 or (similarity or 0) >= 0.75


def likeness(older: Event, newer: Event, similarity: float | None) -> float:
    """About 0 for unrelated statements, and 1 or more for the same. `similarity` is the model's, if there is one."""
    old, new = of(older), of(newer)
    by_words = max(
        _dice(old.concepts, new.concepts), _dice(old.concepts | old.key_concepts, new.concepts | new.key_concepts)
    )
    return by_words if similarity is None else similarity + _WORDS_BESIDE_MEANING * by_words


def relate(older: Event, newer: Event, similarity: float | None, head_start: float = 0.0) -> Relation | None:
    """`head_start` adds to their likeness, for a caller with its own evidence that they are about one matter."""
    old, new = of(older), of(newer)
    if not old.said or not new.said or older.project.lower() != newer.project.lower():
        return None
    if old.fingerprint and old.fingerprint == new.fingerprint:
        return Relation.REPEATS
    alike = likeness(older, newer, similarity)
    changed = new.announces_change and not new.hedged and not new.stems <= old.stems
    if changed and (old.names - old.subject) & (new.names - new.subject) - _INCIDENTAL:  # "Linear instead of Jira".
        head_start += _NEAR_MATTER
    if alike + head_start < _NEAR_MATTER or different_subjects(older, newer):
        return None
    if older.signal_type is SignalType.EVENT and terms.speaker_of(older.gloss):
        return None
    if changed:
        shared = (old.concepts | old.key_concepts) & (new.concepts | new.key_concepts)
        return Relation.REPLACES if shared or alike + head_start >= _CLOSE_MATTER else None
    if alike + head_start < _CLOSE_MATTER:
        return None
    opposed = older.signal_type is newer.signal_type and abs(older.value - newer.value) >= _OPPOSED_VALUES
    negated = old.negated != new.negated
    # A claim held true agrees with its denial held false. Two things that happened can both be true.
    compatible = (opposed and negated and older.signal_type is SignalType.CLAIM) or (
        older.signal_type is newer.signal_type is SignalType.EVENT
    )
    if opposed or negated or _conflict(old, new):
        return Relation.CONTRADICTS if alike + head_start >= _SAME_MATTER and not compatible else None
    return Relation.REPEATS if alike >= _SAME else Relation.OVERLAPS


def _conflict(old: Statement, new: Statement) -> bool:
    """Whether each has something in the place where the other has something else."""
    only_old, only_new = old.stems - new.stems, new.stems - old.stems
    if any((only_old & a and only_new & b) or (only_old & b and only_new & a) for a, b in _OPPOSITES):
        return True
    if old.numbers - new.numbers and new.numbers - old.numbers:
        return True
    if not only_old and not only_new:  # "Tea over coffee" and "coffee over tea".
        return old.said != new.said and sorted(old.said) == sorted(new.said) and not {"and", "or"} & {*old.said}
    if _MANY_OBJECTS.intersection(old.said, new.said) or not (only_old and only_new):
        return False
    start = [word for word, _ in takewhile(lambda both: both[0] == both[1], zip(old.said, new.said, strict=False))]
    same_start = len(start) > 1 and start[-1] in STOP_WORDS and not STOP_WORDS.issuperset(start)
    one_word_differs = len(only_old) == len(only_new) == 1 and len(old.said) == len(new.said)
    return bool(same_start or one_word_differs or (old.names & only_old and new.names & only_new))


def different_subjects(older: Event, newer: Event) -> bool:
    """Such as "Tom's birthday is in May" and "Ines's birthday is in July"."""
    old, new = of(older), of(newer)
    if old.owners - new.stems - new.key_stems or new.owners - old.stems - old.key_stems:
        return True
    if not (old.subject - new.stems - new.key_stems and new.subject - old.stems - old.key_stems):
        return False
    if _dice(old.stems - old.subject, new.stems - new.subject) >= 0.6 and new.announces_change:
        return bool(old.subject & new.subject)  # Someone else now does the same thing.
    return bool(old.subject & new.subject) or (old.subject <= old.names and new.subject <= new.names)


@lru_cache(maxsize=4096)
def _read(key: str, gloss: str, signal_type: SignalType, is_high: bool) -> Statement:
    start = gloss[:_READ_CHARACTERS]
    lowered, said = start.lower(), tuple(words.split(start))
    stems = frozenset(words.keywords_among(said)) - FILLER
    key_stems = frozenset(stem for stem in words.keywords(key) if stem.isalpha()) - FILLER
    of_change = words.keywords(" ".join(found[0] for found in _CHANGE.finditer(lowered)))

    def concepts(among: frozenset[str]) -> frozenset[str]:
        kept = among - of_change.keys() - _INCIDENTAL
        return frozenset(topics.topic_of(stem) or stem for stem in kept if not stem.isdigit())

    subject = _subject(said)
    names = words.keywords(" ".join(_NAME.findall(start))).keys()
    starts_with_name = (
        len(subject) == 1 and words.stem(said[0]) in subject and start[:1].istitle() and said[0][-1] != "s"
    )
    if (moves := _PERSON_MOVES.search(lowered)) and (starts_with_name or not subject):
        of_change.pop(words.stem(moves[0]), None)
    kept = [words.stem(word) for word in (said if gloss == start else words.split(gloss)) if word not in _UNSAID]
    essence = f"{signal_type} {is_high} {' '.join(kept)} {''.join(_SIGNS.findall(gloss))}"
    return Statement(
        said=said,
        stems=stems,
        key_stems=key_stems,
        concepts=concepts(stems),
        key_concepts=concepts(key_stems),
        owners=frozenset(words.keywords(" ".join(_OWNER.findall(start)))) - FILLER,
        subject=subject,
        names=frozenset(names) | (subject if starts_with_name else frozenset()),
        numbers=frozenset(word for word in said if word[0].isdigit() or word[-1].isdigit() or word in _NUMBER_WORDS),
        negated=bool(_NEGATION.search(lowered)),
        hedged=bool(_HEDGE.search(start.replace("May", "").lower())),
        announces_change=bool(_CHANGE.search(lowered)),
        about_the_past=bool(_ABOUT_THE_PAST.search(lowered)) and not _CHANGE.search(lowered),
        fingerprint=hashlib.sha256(essence.encode()).hexdigest()[:16] if len(kept) > 1 else None,
    )


def _subject(said: tuple[str, ...]) -> frozenset[str]:
    """The words before the verb. A note about the user often has none: "Lives in Porto"."""
    for place, (word, following) in enumerate(pairwise(said[: _SUBJECT_WORDS + 1])):
        inflected = word in IRREGULAR or (word.endswith(("s", "ed")) and not word.endswith("ss") and len(word) > 3)
        if word in _AUXILIARIES or (inflected and following not in _AUXILIARIES):
            return frozenset(words.keywords_among(said[:place])) - FILLER
    return frozenset()


def _dice(first: frozenset[str], second: frozenset[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second)) if first and second else 0.0
