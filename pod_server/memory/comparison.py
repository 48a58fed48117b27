"""How a newer event stands to an older one: it repeats, replaces or contradicts it, or nothing can be said.

An agent acts on these verdicts, and most statements that look alike are both true ("Speaks French", "Speaks German").
So likeness is never enough. A verdict needs a reason why both cannot hold.
"""

from enum import StrEnum

from nervous.common.search import topics, words
from nervous.common.search.english import PAST_FORMS, word_set
from pod_server.memory import statements
from pod_server.memory.model import Event, SignalType
from pod_server.memory.statements import Statement, stems_of

_WORDS_BESIDE_MEANING = 0.35
_NEAR_MATTER, _SAME_MATTER = 0.5, 0.6
_PARAPHRASE = 0.75
_OPPOSED_VALUES = 0.5

# Verbs that take many objects at once, so that a second object is no conflict.
_MANY_OBJECTS = stems_of("""
    like love enjoy know speak play own visit allergic interested hate dislike avoid collect support accept handle
    include contain depend show available test check return offer provide expose allow sell teach attend member friend
    a an good learning study add open
""")
# Verbs after which a subject has one place, time, tool or holder.
_ONE_OBJECT = stems_of("""
    hosted deployed stored kept tracked written built formatted bundled managed maintained owned led held located based
    called named due scheduled planned set live listen cached pushed styled defined served powered
""")
# Subjects of which there is one, whatever follows "is".
_ONE_OF = stems_of("""
    favourite default primary current preferred manager boss lead owner maintainer ceo cto cfo landlord dentist doctor
    gp address email name title editor laptop phone car timezone office headquarters deadline employer database
""")
# Topics of which a person or a project mostly has one in use.
_ONE_IN_USE = stems_of("database editor cloud browser os shell package bundler queue hosting ci tracker phone car")
_DENIALS = stems_of("never cannot without dislike hate avoid refuse longer anymore stand enabled disabled turned")
_ONLY_NOW = word_set("now nowadays these")
_VAGUE_VERBS = word_set("uses takes goes does gets works")
_PLACES = stems_of("city country")
_SWITCHED = word_set("switched migrated moved")
_OPPOSITES = [
    tuple(stems_of(side.replace("/", " ")) for side in pair.split("|"))
    for pair in word_set("""
        short/brief/concise/terse|long/detailed/verbose dark|light tabs|spaces public|private formal|casual/informal
        beginner/novice/junior|expert/senior/advanced remote/home|office/onsite single/divorced|married open|closed
        vegetarian/vegan|meat/steak/beef/chicken/bacon required/mandatory|optional sync/synchronous|async/asynchronous
        metric/celsius|imperial/fahrenheit introvert|extrovert monolith|microservices high|low cheap|expensive
        manual|automatic/automated healthy/working/passing/stable|down/broken/failing/flaky true|false
    """)
]
_EITHER_SIDE = frozenset[str]().union(*(side for pair in _OPPOSITES for side in pair))


class Relation(StrEnum):
    REPEATS = "repeats"
    REPLACES = "replaces"
    CONTRADICTS = "contradicts"


def likeness(older: Event, newer: Event, similarity: float | None) -> float:
    """About 0 for unrelated statements, and 1 or more for the same. `similarity` is the model's, if there is one."""
    old, new = statements.of(older), statements.of(newer)
    by_words = max(
        dice(old.concepts, new.concepts), dice(old.concepts | old.key_concepts, new.concepts | new.key_concepts)
    )
    return by_words if similarity is None else similarity + _WORDS_BESIDE_MEANING * by_words


def relate(older: Event, newer: Event, similarity: float | None) -> Relation | None:
    old, new = statements.of(older), statements.of(newer)
    if not old.said or not new.said or older.project.lower() != newer.project.lower():
        return None
    if old.fingerprint and old.fingerprint == new.fingerprint:
        return Relation.REPEATS
    if not may_conflict(older, newer):
        return None
    opposed = older.signal_type is newer.signal_type and abs(older.value - newer.value) >= _OPPOSED_VALUES
    if opposed and older.signal_type is SignalType.CLAIM:  # One of them is held false.
        return Relation.CONTRADICTS if statements.is_same_text(older.gloss, newer.gloss) else None
    alike = likeness(older, newer, similarity) >= _SAME_MATTER
    if _ends(old, new) or _switches_tool(old, new) or _succeeds(old, new, alike):
        return Relation.REPLACES
    if _other_attribute(old, new) or _denies(old, new, alike) or _other_figure(old, new) or _other_object(old, new):
        return Relation.REPLACES if new.announces_change else Relation.CONTRADICTS
    return None


def seem_opposed(older: Event, newer: Event, similarity: float | None) -> bool:
    """Whether two statements on one matter differ in a "not", an opposite or a value. This is worth a question only."""
    old, new = statements.of(older), statements.of(newer)
    if not may_conflict(older, newer) or likeness(older, newer, similarity) < _NEAR_MATTER:
        return False
    if old.negated != new.negated or _opposites(old, new):
        return True
    return swaps_values(old, new) and not lists_more(old, new) and likeness(older, newer, similarity) >= _SAME_MATTER


def lists_more(old: Statement, new: Statement) -> bool:
    """Whether the two use one verb that takes many objects, or both tell of something that happened."""
    return old.verb == new.verb and (words.stem(old.verb) in _MANY_OBJECTS or _is_past(old))


def may_conflict(older: Event, newer: Event) -> bool:
    """False for two statements that plainly can both be true."""
    old, new = statements.of(older), statements.of(newer)
    both_happened = older.signal_type is newer.signal_type is SignalType.EVENT
    aside = new.hedged or new.adds or new.about_the_past or old.about_the_past
    return not (both_happened or aside or different_subjects(old, new))


def different_subjects(old: Statement, new: Statement) -> bool:
    """Such as "Tom's birthday is in May" and "Ines's birthday is in July"."""
    in_old, in_new = old.stems | old.key_stems | old.label, new.stems | new.key_stems | new.label
    if (old.label - in_new and new.label - in_old) or old.owners - in_new or new.owners - in_old:
        return True
    if not (old.subject - new.stems and new.subject - old.stems):
        return False
    if new.succeeds and "over" in new.said:  # Someone else has taken it over.
        return False
    return bool(old.subject & new.subject) or (old.subject <= old.names and new.subject <= new.names)


def restates(before: Event, after: Event, similarity: float | None) -> bool:
    """Whether a new gloss says what the old one said, in other words or with more or less detail."""
    old, new = statements.of(before), statements.of(after)
    if (old.negated, old.hedged, old.announces_change) != (new.negated, new.hedged, new.announces_change):
        return False
    if substitutes(old, new):
        return False
    fewer, more = sorted((old.stems, new.stems), key=len)
    is_part = fewer <= more and 3 * len(fewer) >= len(more)
    return is_part or dice(fewer, more) >= _SAME_MATTER or (similarity or 0) >= _PARAPHRASE


def substitutes(old: Statement, new: Statement) -> bool:
    """Whether each has something in the place where the other has something else."""
    only_old, only_new = old.stems - new.stems, new.stems - old.stems
    if not only_old and not only_new:  # "Tea over coffee" and "coffee over tea".
        return old.said != new.said and sorted(old.said) == sorted(new.said) and not {"and", "or"} & {*old.said}
    one_word = len(only_old) == len(only_new) == 1
    return one_word or swaps_values(old, new) or bool(_opposites(old, new))


def turns_against(before: Event, after: Event) -> bool:
    """Whether a preference has become its own denial, as "Likes emoji" becomes "Dislikes emoji"."""
    old, new = statements.of(before), statements.of(after)
    is_denial = new.negated and not old.negated and len(new.stems - old.stems) <= 1
    return before.signal_type is SignalType.PREFERENCE and is_denial


def dice(first: frozenset[str], second: frozenset[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second)) if first and second else 0.0


def _ends(old: Statement, new: Statement) -> bool:
    """As in: "Uses Linear instead of Jira" ends "Tickets are in Jira"."""
    if not new.ended or old.negated or old.ended or old.announces_change:
        return False
    about_others = old.subject and new.subject and old.subject != new.subject and old.subject <= old.names
    return new.ended <= old.stems and not about_others and 5 * len(new.ended) >= len(old.stems)


def _switches_tool(old: Statement, new: Statement) -> bool:
    """As in: "Uses Emacs" and "Switched to Vim", unless each is for a purpose of its own."""
    if not _SWITCHED.intersection(new.said) or new.subject or old.negated:
        return False
    kinds = _topics(old.stems - new.stems) & _topics(new.stems) & _ONE_IN_USE
    was_for, now_for = ({stem for stem in each.stems if topics.topic_of(stem) not in kinds} for each in (old, new))
    return bool(kinds) and not (was_for - now_for and now_for - was_for)


def _succeeds(old: Statement, new: Statement, alike: bool) -> bool:
    """As in: "The shop is hosted on Heroku" and "The shop now runs on Fly"."""
    if old.negated or not (new.succeeds or "new" in new.said) or not old.stems & new.stems:
        return False
    if not swaps_values(old, new) or _are_of_other_kinds(old, new):
        return False
    if "new" in new.said and old.subject & new.stems & _ONE_OF:
        return True
    if not new.succeeds or {words.stem(old.verb), words.stem(new.verb)} & _MANY_OBJECTS:
        return False
    if _ONLY_NOW.isdisjoint(new.said):
        is_another_of_a_series = old.succeeds and old.verb == new.verb and not old.subject
        return not is_another_of_a_series and (alike or (bool(new.subject) and new.subject <= old.subject))
    return _is_in_the_same_role(old, new)


def _is_in_the_same_role(old: Statement, new: Statement) -> bool:
    """A bare "now" may only add a fact, so the rest of the wording must show that the two values have one role."""
    if old.subject != new.subject:
        return False
    if new.verb == "runs" and words.stem(old.verb) in _ONE_OBJECT:
        return not new.figures
    was, now = (each.stems - each.names - each.figures - each.subject - {words.stem(each.verb)} for each in (old, new))
    return old.verb == new.verb and was == now and bool(was or old.verb not in _VAGUE_VERBS)


def _are_of_other_kinds(old: Statement, new: Statement) -> bool:
    """As Flask and Docker are."""
    was, now = _topics(old.names - new.stems - old.figures), _topics(new.names - old.stems - new.figures)
    return bool(was and now) and was.isdisjoint(now)


def swaps_values(old: Statement, new: Statement) -> bool:
    """Whether each has a name, a figure or a member of some topic, and the other has a different one."""
    only_old, only_new = old.stems - new.stems, new.stems - old.stems
    has_figures = old.figures - new.figures and new.figures - old.figures
    has_names = only_old & old.names - old.figures and only_new & new.names - new.figures
    return bool(has_figures or has_names or _topics(only_old) & _topics(only_new))


def _topics(stems: frozenset[str]) -> set[str]:
    return set(filter(None, map(topics.topic_of, stems)))


def _other_attribute(old: Statement, new: Statement) -> bool:
    """As in: "Lives in Lisbon" and "Moved to Porto"."""
    if not old.attribute or old.attribute != new.attribute or old.negated or new.negated:
        return False
    was, now = (each.names - each.figures - each.subject for each in (old, new))
    if not (old.subject == new.subject and was and now) or was & now:
        return False
    if not new.announces_change and old.besides_attribute != new.besides_attribute:  # "Drives a Transit for work".
        return False
    # Someone who "moved to Postgres" lives where they did, and "Lives in Porto" agrees with "Lives in Portugal".
    countries = topics.narrower(words.stem("country"))
    is_other_place = _topics(now) <= _PLACES and was.isdisjoint(countries) == now.isdisjoint(countries)
    return old.attribute != "home" or is_other_place


def _denies(old: Statement, new: Statement, alike: bool) -> bool:
    """One is the other with a "not", or with a word's opposite."""
    differing = (old.stems ^ new.stems) - _DENIALS
    if old.negated != new.negated:
        return not differing or (alike and len(differing) == 1 and len(old.stems & new.stems) > 2)
    opposites = _opposites(old, new) if differing <= _EITHER_SIDE else frozenset()
    return bool(opposites) and not differing - opposites and words.stem(new.verb) not in _MANY_OBJECTS


def _opposites(old: Statement, new: Statement) -> frozenset[str]:
    only_old, only_new = ({*map(words.stem, a.said)} - {*map(words.stem, b.said)} for a, b in ((old, new), (new, old)))
    found = (a | b for a, b in _OPPOSITES if (only_old & a and only_new & b) or (only_old & b and only_new & a))
    return next(found, frozenset())


def _other_figure(old: Statement, new: Statement) -> bool:
    """As in: "The limit is 100 a minute" and "The limit is 500 a minute"."""
    if not (old.figures - new.figures and new.figures - old.figures) or not _is_single(old, new):
        return False
    was, now = old.stems - old.figures, new.stems - new.figures
    is_habit = not old.subject and not (old.figures ^ new.figures).isdisjoint(topics.narrower(words.stem("weekday")))
    return bool(was) and (was <= now or now <= was) and len(was ^ now) <= 1 and not is_habit


def _other_object(old: Statement, new: Statement) -> bool:
    """As in: "The wiki is hosted on Netlify" and "The wiki is hosted on Vercel"."""
    only_old, only_new = old.stems - new.stems, new.stems - old.stems
    if not (only_old and only_new and _is_single(old, new)) or old.negated or new.negated:
        return False
    are_names = only_old <= old.names and only_new <= new.names
    one_word = len(only_old) == len(only_new) == 1
    if not (are_names or one_word) or _are_of_other_kinds(old, new):
        return False
    if old.subject & _ONE_OF and "is" in old.said and "is" in new.said:
        return are_names or (one_word and bool(old.subject & stems_of("favourite default preferred")))
    if old.subject:
        return are_names and old.verb == new.verb and words.stem(old.verb) in _ONE_OBJECT
    return one_word and _other_tool(old, new)


def _other_tool(old: Statement, new: Statement) -> bool:
    """As in: "Uses bash as his shell" and "Uses zsh as his shell", or "Prefers npm" and "Prefers pnpm"."""
    same_kind = _topics(old.stems - new.stems) & _topics(new.stems - old.stems) & _ONE_IN_USE
    return bool(same_kind) and old.verb == new.verb and (old.verb == "prefers" or "as" in old.said)


def _is_single(old: Statement, new: Statement) -> bool:
    """Whether both tell how one thing stands today, with verbs that leave no room for a second answer."""
    verbs = {old.verb, new.verb}
    happened = {"was", "were"} & {*old.said, *new.said} or any(_is_past(each) for each in (old, new))
    is_one_of_many = {*map(words.stem, verbs)} & _MANY_OBJECTS
    return old.subject == new.subject and not happened and not is_one_of_many


def _is_past(statement: Statement) -> bool:
    is_inflected = statement.verb.endswith("ed") or statement.verb in PAST_FORMS
    return is_inflected and not {"is", "are"} & {*statement.said} and not statement.announces_change
