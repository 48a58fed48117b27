"""What can be read from the wording of one event: its subject, its names and numbers, and whether it is a change.

The word lists are English. In other languages only shared words, numbers and the model's similarity count.
"""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache

from nervous.common.search import topics, words
from nervous.common.search.english import PAST_FORMS, STOP_WORDS, TIME_WORDS, word_set
from pod_server.memory.model import Event, SignalType

# Stands between an imported note's file and headings, and its text.
AFTER_LABEL = " \u2014 "
_READ_CHARACTERS = 1000
_SUBJECT_WORDS = 6

# Words that say that something has taken the place of something else, and those that only say that something is new.
_SUCCESSION = (
    r"now(adays)?|these days|as of|instead|rather than|moved|relocated|switch(ed|ing)|changed|migrated|replac(ed|es?)"
    r"|(up|down)graded|renamed|promoted|traded|postponed|rescheduled|extended|raised|lowered|increased|reduced|slipped"
    r"|transferred|bumped|delayed|shifted|rewr(ote|itten)|ported|(went|gone|is) (up|down) to|(took|taken) over"
    r"|pushed back|gr(ew|own) to|back to"
)
_NOVELTY = (
    r"no longer|any ?more|currently|new|moving|updated|joined|quit|stopped|started|began|became|sold|bought|dropped"
    r"|cancell?ed|retired|adopted|abandoned|ditched|deprecated|resigned|divorced|recovered|(gave|given|broke) up"
)
_SUCCEEDS = re.compile(rf"\b({_SUCCESSION})\b")
_CHANGE = re.compile(rf"\b({_SUCCESSION}|{_NOVELTY})\b")
# What a statement says has ended, up to the end of its clause.
_ENDED = re.compile(
    r"\b(?:instead of|rather than|no longer|(?:switched|moved|migrated|changed)(?: \w+){0,3}? (?:from|off)"
    r"|replac(?:ed|es?|ing)|quit|stopped|sold|dropped|cancell?ed|abandoned|ditched|(?:gave|given) up) (?!by |with |to )"
    r"(.+?)(?= (?:and|but|to|with|for|because|last|since|in favou?r)\b|[,;:]|\.(?: |$)|$)"
)
_ADDS = re.compile(r"\b(also|too|as well|another|second|additional|in addition|besides|sometimes|one of)\b")
_ABOUT_THE_PAST = re.compile(r"\b(used to|previously|formerly|originally|in the past)\b")
_NEGATION = re.compile(
    r"\b(not|no|non|never|cannot|without|dislikes?|hates?|avoids?|refuses?|forbid(s|den)?|banned|disabled|off)\b"
    r"|n['\u2019]t\b"
)
_HEDGE = re.compile(r"\b(might|maybe|may|perhaps|possibly|considering|plans? to|wants? to|hopes? to|if)\b")
_RULE = re.compile(r"\b(always|never|must|do not|don['\u2019]t|should not|shouldn['\u2019]t|only ever|rule)\b")
_HEALTH = re.compile(r"\b(allerg|anaphyla|epi-?pen|intoleran|co?eliac|diabet|epilep)")
# Symbols that change what a statement says, unlike ordinary punctuation.
_SIGNS = re.compile(r"-(?=\d)|[^\w\s.,;:!?'\"()\u0300-\u036f\u2010-\u201f-]")
_NAME = re.compile(r"(?<=[\w,] )[a-z]?[A-Z][\w+#]*")
_OWNER = re.compile(r"\b(\w+)['\u2019]s (?=\w)")
_AUXILIARIES = word_set("is are was were has have had will can cannot may must should does do did now always never")
_UNSAID = word_set("a an the user is are")
_PRONOUNS = word_set("i he she they we my his her their our")
_NUMBER_WORDS = word_set("""
    one two three four five six seven eight nine ten eleven twelve fifteen twenty thirty once twice hourly nightly daily
    weekly fortnightly monthly quarterly
""")
_DATE_WORDS = word_set("""
    monday tuesday wednesday thursday friday saturday sunday january february march april may june july august
    september october november december
""")


def stems_of(text: str) -> frozenset[str]:
    return frozenset(map(words.stem, text.split()))


FILLER = stems_of("user person use prefer like love enjoy want go get take main really")
_INCIDENTAL = stems_of(" ".join(TIME_WORDS)) | stems_of("team day first every time old")
# What a person has one of at a time, and the ways of saying which.
_ATTRIBUTES = {
    name: re.compile(rf"\b(?:{pattern})")
    for name, pattern in {
        "home": r"(?:lives?|living|resides?|based|settled) in |home is "
        r"|(?:moved|relocated)(?: house| back)? (?:in)?to ",
        "employer": r"(?:works?|working|employed) (?:at|for|by) |(?:job|role) (?:is )?(?:at|with) |employer is "
        r"|joined \w+ as |is an? (?:\w+ ){1,3}at ",
        "manager": r"reports? to |(?:manager|boss) is |is (?:his|her|their|my) (?:\w+ )?(?:manager|boss)",
        "car": r"drives? an? |car is ",
        "spouse": r"married to |(?:wife|husband|spouse) is called ",
        "bank": r"banks? with ",
    }.items()
}
_ATTRIBUTE_WORDS = stems_of("live reside based home work employed employer job report manager boss drive car bank")


@dataclass(frozen=True)
class Statement:
    label: frozenset[str]  # The stems of an imported note's file and headings.
    said: tuple[str, ...]  # Every word of the gloss after that.
    stems: frozenset[str]  # Of those, without filler and words of change.
    key_stems: frozenset[str]
    concepts: frozenset[str]  # The stems that say what it is about. One that has a topic stands for its topic.
    key_concepts: frozenset[str]
    subject: frozenset[str]  # Empty if it is the pod's owner.
    qualifiers: frozenset[str]  # The subject without its last word: the `staging` of `the staging database`.
    verb: str  # The first word after the subject that is no auxiliary.
    owners: frozenset[str]  # The `Tom` of `Tom's`.
    names: frozenset[str]
    figures: frozenset[str]  # Numbers, days and months.
    ended: frozenset[str]  # The `Jira` of `instead of Jira`.
    attribute: str | None
    besides_attribute: frozenset[str]  # The stems that are neither its usual wording nor its value.
    negated: bool
    hedged: bool
    adds: bool
    is_rule: bool
    announces_change: bool
    succeeds: bool  # It says that the change put one thing in the place of another.
    about_the_past: bool
    fingerprint: str | None  # The same for glosses that are the same text.


def of(event: Event) -> Statement:
    return _read(event.key, event.gloss, event.signal_type, event.value >= 0.5)


def is_rule(event: Event) -> bool:
    """Whether the event is a standing instruction, which an agent needs whatever its task."""
    worded_as_one = event.signal_type is not SignalType.EVENT and _RULE.search(_opening(event))
    return bool(event.meta.get("pinned", worded_as_one)) or is_vital(event)


def is_vital(event: Event) -> bool:
    """Whether the event is a rule that no other may crowd out: it is pinned, or someone's health rests on it."""
    return bool(event.meta.get("pinned", _HEALTH.search(_opening(event))))


def is_same_text(first: str, second: str) -> bool:
    """Whether two glosses differ only in case, punctuation and words such as "the user"."""
    return _essence(first) == _essence(second)


def _opening(event: Event) -> str:
    return f"{event.key} {event.gloss[:300]}".lower()


def _essence(gloss: str) -> list[str]:
    said = [word for word in words.split(gloss) if word not in _UNSAID]
    return said + _SIGNS.findall(gloss)


@lru_cache(maxsize=4096)
def _read(key: str, gloss: str, signal_type: SignalType, is_high: bool) -> Statement:
    label, _, text = gloss[:_READ_CHARACTERS].partition(AFTER_LABEL)
    label, text = (label, text) if text else ("", label)
    lowered, said = text.lower(), tuple(words.split(text))
    of_change = words.keywords(" ".join(found[0] for found in _CHANGE.finditer(lowered))).keys()
    stems = frozenset(words.keywords_among(said)) - FILLER - of_change
    key_stems = frozenset(stem for stem in words.keywords(key) if stem.isalpha()) - FILLER
    named, verb = _subject_and_verb(said)
    subject = frozenset(named) - of_change
    starts_with_name = len(subject) == 1 and words.stem(said[0]) in subject and said[0][-1] != "s"
    names = frozenset(words.keywords(" ".join(_NAME.findall(text)))) | (subject if starts_with_name else frozenset())
    figures, essence = frozenset(words.stem(word) for word in said if _is_figure(word)), _essence(gloss)
    return Statement(
        label=frozenset(words.keywords(label)),
        said=said,
        stems=stems,
        key_stems=key_stems,
        concepts=_concepts(stems),
        key_concepts=_concepts(key_stems - of_change),
        subject=subject,
        qualifiers=subject - {*named[-1:]},
        verb=verb,
        owners=frozenset(words.keywords(" ".join(_OWNER.findall(text)))) - FILLER - _INCIDENTAL,
        names=names,
        figures=figures,
        ended=frozenset(words.keywords(" ".join(_ENDED.findall(lowered)))) - FILLER - _INCIDENTAL,
        attribute=next((name for name, pattern in _ATTRIBUTES.items() if pattern.search(lowered)), None),
        besides_attribute=stems - names - figures - _ATTRIBUTE_WORDS - _INCIDENTAL,
        negated=bool(_NEGATION.search(lowered)),
        hedged=bool(_HEDGE.search(text.replace("May", "").lower())),
        is_rule=bool(_RULE.search(lowered) or _HEALTH.search(lowered)),
        adds=bool(_ADDS.search(lowered)),
        announces_change=bool(_CHANGE.search(lowered)),
        succeeds=bool(_SUCCEEDS.search(lowered)),
        about_the_past=bool(_ABOUT_THE_PAST.search(lowered)) and not _CHANGE.search(lowered),
        fingerprint=_digest(f"{signal_type} {is_high} {essence}") if len(essence) > 1 else None,
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _concepts(stems: frozenset[str]) -> frozenset[str]:
    return frozenset(topics.topic_of(stem) or stem for stem in stems - _INCIDENTAL if not stem.isdigit())


def _is_figure(word: str) -> bool:
    return word[0].isdigit() or word in _NUMBER_WORDS or word.removesuffix("s") in _DATE_WORDS


def _subject_and_verb(said: tuple[str, ...]) -> tuple[list[str], str]:
    """The subject is the words before the verb. A note about the user often has none: "Lives in Porto"."""
    padded = ("", *said[: _SUBJECT_WORDS + 1], "")
    places = (place for place in range(len(padded) - 2) if _is_verb(*padded[place : place + 3]))
    begins_with_predicate = said[1:2] in (("to",), ("in",), ("at",), ("of",)) and said[0] not in STOP_WORDS
    place = 0 if begins_with_predicate else next(places, 0)
    named = words.keywords_among(each for each in said[:place] if each not in _PRONOUNS)
    verb = next((each for each in said[place:] if each not in _AUXILIARIES and each != "not"), "")
    return [stem for stem in named if stem not in FILLER], verb


def _is_verb(before: str, word: str, after: str) -> bool:
    is_inflected = word in PAST_FORMS or (word.endswith(("s", "ed")) and not word.endswith("ss") and len(word) > 3)
    is_noun = after in _AUXILIARIES or before in ("the", "a", "an", "his", "her", "their", "my", "our")
    return word in _AUXILIARIES or (is_inflected and not is_noun) or before in ("i", "we", "they")
