"""Lessons: what went wrong, and the rule drawn from it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.redact import redact_prose
from nervous.corpus.ledgers import inputs, ledger
from nervous.corpus.ledgers.chain import Entry, Fields
from nervous.corpus.ledgers.supersession import is_by_agent, needs_a_person, require_latest, successors

LEDGER = "lessons"
_SUMMARY_LABEL = re.compile(r"\n(?:#+ (?:summary|rule)\n|(?:- )?\**(?:summary|rule)\**:\**)\s*(?=\S)", re.IGNORECASE)


# Treat as immutable. `frozen=True` would double the time that `boot` takes to load a large ledger.
@dataclass(slots=True, unsafe_hash=True)
class Lesson:
    id: int
    time: str
    author: str
    text: str
    pattern: str
    incident: str
    fingerprint: str
    cause: str
    sim: str  # A path relative to the home.
    draft: bool  # Not yet accepted by a person: written from an incident, or an agent's proposal for `supersedes`.
    unsealed: bool
    supersedes: int | None
    superseded_by: int | None
    # The id of a proposal or an unsealed correction. This lesson stays in force until a person accepts or signs that.
    disputed_by: int | None
    by_agent: bool = False


@dataclass(frozen=True)
class Retraction:
    """The entry that withdrew a lesson. That lesson's `superseded_by` is this id."""

    id: int
    time: str
    author: str
    lesson: int
    why: str
    unsealed: bool


def fold(entries: Sequence[Entry]) -> tuple[Lesson, ...]:
    """Every lesson and draft, oldest first. A retraction supersedes a lesson, but is not listed itself."""
    in_force, proposed = successors(entries)
    return tuple(
        Lesson(
            entry.id,
            entry.text("time"),
            entry.text("author"),
            entry.text("text"),
            entry.text("pattern"),
            entry.text("incident"),
            entry.text("fingerprint"),
            entry.text("cause"),
            entry.text("sim"),
            kind == "draft",
            entry.unsealed,
            entry.reference("supersedes"),
            in_force.get(entry.id),
            proposed.get(entry.id),
            is_by_agent(entry),
        )
        for entry in entries
        if (kind := entry.text("kind")) in ("lesson", "draft")
    )


def current(lessons: Iterable[Lesson]) -> list[Lesson]:
    return [lesson for lesson in lessons if lesson.superseded_by is None]


@lru_cache(maxsize=4096)
def pattern_key(pattern: str) -> str:
    """`No-Timeout`, `no_timeout` and `no timeout` are one failure pattern, and have one key."""
    return re.sub(r"[\s_\u2010-\u2015-]+", "-", inputs.same(pattern))


def text_key(text: str) -> str:
    """Two lessons with the same key differ only in case, spacing or the final full stop."""
    return inputs.same(text).rstrip(".!\u3002")


def gist(text: str) -> str:
    """The text for a one-line listing. An entry with fields begins at its summary or rule, and not at its dates."""
    label = "\n" in text and _SUMMARY_LABEL.search(text)
    if not label:
        return text
    title = text.partition("\n")[0]
    # A title that is an id, such as "[LRN-7] correction", says nothing.
    return text[label.end() :] if title.startswith("[") else f"{title}: {text[label.end() :]}"


def by_pattern(lessons: Iterable[Lesson]) -> dict[str, list[Lesson]]:
    """The lessons under each pattern's key, in the order given. The first one's spelling names the pattern."""
    grouped: dict[str, list[Lesson]] = {}
    for lesson in lessons:
        grouped.setdefault(pattern_key(lesson.pattern), []).append(lesson)
    return grouped


def history(lessons: Iterable[Lesson], lesson_id: int) -> list[Lesson]:
    """Every version of a lesson, oldest first, given the id of any of them."""
    by_id = {lesson.id: lesson for lesson in lessons}
    first = inputs.find(by_id.values(), lesson_id, "lesson")
    while (earlier := by_id.get(first.supersedes or 0)) and earlier.id < first.id:
        first = earlier
    versions = [first]
    while later := by_id.get(versions[-1].superseded_by or versions[-1].disputed_by or 0):
        versions.append(later)
    return versions


def retractions(entries: Sequence[Entry]) -> tuple[Retraction, ...]:
    return tuple(
        Retraction(entry.id, entry.text("time"), entry.text("author"), lesson_id, entry.text("why"), entry.unsealed)
        for entry in entries
        if entry.text("kind") == "retraction" and (lesson_id := entry.reference("supersedes"))
    )


def by_fingerprint(lessons: Iterable[Lesson]) -> dict[str, Lesson]:
    """The lesson to quote for each known hang: by preference sealed, accepted, a person's, and the newest."""
    known = [lesson for lesson in current(lessons) if lesson.fingerprint]
    known.sort(key=lambda lesson: (not lesson.unsealed, not lesson.draft, not lesson.by_agent, lesson.id))
    return {lesson.fingerprint: lesson for lesson in known}


def add(
    home: Home,
    text: str,
    *,
    author: str,
    pattern: str | None = None,
    incident: str | None = None,
    fingerprint: str | None = None,
    supersedes: int | None = None,
) -> int:
    """Append a lesson without the checks for duplicates and unknown incidents that `recording.record` makes."""
    fields = checked_fields(text, pattern, incident, fingerprint)
    with ledger.writing(home, LEDGER) as writer:
        return append(writer, fields, author=author, supersedes=supersedes)


def checked_fields(text: str, pattern: str | None, incident: str | None, fingerprint: str | None) -> dict[str, str]:
    return {
        "text": inputs.prose(text, "lesson"),
        "pattern": redact_prose(inputs.name(pattern, "pattern")),
        "incident": inputs.name(incident, "incident"),
        "fingerprint": inputs.name(fingerprint, "fingerprint"),
    }


def append(writer: ledger.Writer, fields: dict[str, str], *, author: str, supersedes: int | None) -> int:
    """A correction keeps whatever it does not restate: the pattern, the incident, the fingerprint and the sim.

    An agent's correction of a person's lesson is a draft, and the lesson stands until a person accepts it.
    """
    if supersedes is None:
        return writer.append("lesson", author, fields)
    correction = _correction(_latest(writer, supersedes, author), fields)
    return writer.append("draft" if needs_a_person(writer, supersedes, author) else "lesson", author, correction)


def accept(home: Home, draft_id: int, *, author: str, text: str | None, pattern: str | None) -> int:
    fields = {"text": "" if text is None else inputs.prose(text, "lesson"), "pattern": inputs.name(pattern, "pattern")}
    with ledger.writing(home, LEDGER) as writer:
        draft = _latest(writer, draft_id, author)
        if not draft.draft:
            raise NervousError(f"Lesson {draft_id} is not a draft. To correct it, use `nervous lesson edit`.")
        return writer.append("lesson", author, _correction(draft, fields))


def retract(home: Home, lesson_id: int, *, author: str, why: str | None) -> int:
    fields = {"supersedes": lesson_id, "why": inputs.optional_text(why, "reason")}
    with ledger.writing(home, LEDGER) as writer:
        _latest(writer, lesson_id, author)
        if needs_a_person(writer, lesson_id, author):
            raise NervousError(f"Lesson {lesson_id} is a person's. An agent may propose a correction, not withdraw it.")
        return writer.append("retraction", author, fields)


def _latest(writer: ledger.Writer, lesson_id: int, author: str) -> Lesson:
    everything, is_agent = fold(writer.entries()), isinstance(author, inputs.Agent)
    lesson = inputs.find(everything, lesson_id, "lesson")
    has_proposal = any(one.draft and one.id == lesson.disputed_by for one in everything)
    if has_proposal and is_agent:
        raise NervousError(f"Lesson {lesson.disputed_by} already proposes a change to this one, and awaits a person.")
    require_latest("lesson", lesson_id, lesson.superseded_by or (None if has_proposal else lesson.disputed_by))
    if lesson.draft and is_agent:
        raise NervousError(f"Lesson {lesson_id} is a draft, which only a person may accept, edit or reject.")
    return lesson


def _correction(old: Lesson, restated: dict[str, str]) -> Fields:
    names = ("text", "pattern", "incident", "fingerprint", "cause", "sim")
    return {name: restated.get(name) or getattr(old, name) for name in names} | {"supersedes": old.id}
