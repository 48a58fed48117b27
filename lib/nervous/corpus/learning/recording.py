"""Add a lesson for a person or an agent. The command and the MCP tool share this, so their checks are the same."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from nervous.common.home import Home
from nervous.common.redact import REDACTED
from nervous.corpus.ledgers import inputs, ledger, lessons
from nervous.corpus.ledgers.lessons import Lesson
from nervous.corpus.ledgers.supersession import needs_a_person

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+")  # Chinese and Japanese are compared by character.
_SIMILAR_SHARE = 0.6  # Of the words in either lesson, the share that is in both.
_MOST_SIMILAR = 3
_MOST_WITH_PATTERN = 50
_PATTERN_FIELD = re.compile(r'"pattern":"([^"]*)"')


@dataclass(frozen=True)
class Recorded:
    id: int
    duplicate: bool  # Nothing was added, and `id` is the lesson that already says this.
    similar: tuple[int, ...]
    redacted: bool
    proposed_for: int | None = None  # A person's lesson, which stands until a person accepts this in its place.

    @property
    def remark(self) -> str:
        """What to tell the author about lessons that already say this."""
        if self.duplicate:
            return f"This is a duplicate of lesson {self.id}, so nothing was added."
        if self.proposed_for:
            return (
                f"Lesson {self.proposed_for} is a person's, so this is a proposal, and that lesson stands until a"
                f" person runs `nervous lesson accept {self.id}`."
            )
        ids = ", ".join(map(str, self.similar))
        return ids and f"It is similar to lesson {ids}. Both stand; if they say the same, one can supersede the other."

    def as_json(self) -> dict[str, object]:
        """A plain addition gives the id alone."""
        remarks = {
            "duplicate": self.duplicate,
            "similar": list(self.similar),
            "proposed_for": self.proposed_for,
            "redacted": self.redacted,
            "note": f"{self.remark} {inputs.REDACTION_NOTICE if self.redacted else ''}".strip(),
        }
        return {"id": self.id} | {name: value for name, value in remarks.items() if value}


def record(
    home: Home,
    text: str,
    *,
    author: str,
    pattern: str | None = None,
    incident: str | None = None,
    fingerprint: str | None = None,
    supersedes: int | None = None,
) -> Recorded:
    incident = inputs.name(incident, "incident")
    # Anything but a number is a reference to some other tracker, such as OPS-142.
    if number := re.fullmatch(r"#?(-?\d+)", incident):
        from nervous.corpus import recent

        cited = recent.incident(home, int(number[1]))
        incident, fingerprint = str(cited.id), fingerprint or cited.fingerprint
    fields = lessons.checked_fields(text, pattern, incident, fingerprint)
    redacted = fields["text"].count(REDACTED) > text.count(REDACTED)
    with ledger.writing(home, lessons.LEDGER) as writer:
        others = [one for one in _related(writer, fields) if one.id != supersedes]
        if known := lessons.by_pattern(others).get(lessons.pattern_key(fields["pattern"])):
            fields["pattern"] = known[0].pattern
        alike = _similar(fields["text"], others)
        if supersedes is None and (same := next((one for one in alike if _adds_nothing(fields, one)), None)):
            return Recorded(same.id, True, (), redacted)
        lesson_id = lessons.append(writer, fields, author=author, supersedes=supersedes)
        proposed_for = supersedes if supersedes and needs_a_person(writer, supersedes, author) else None
    if fingerprint or supersedes:
        from nervous.corpus.learning import drafts

        drafts.publish_soon(home)
    return Recorded(lesson_id, False, tuple(one.id for one in alike[:_MOST_SIMILAR]), redacted, proposed_for)


def _related(writer: ledger.Writer, fields: dict[str, str]) -> list[Lesson]:
    """The current lessons that may be similar or share the pattern. Parsing every entry would slow every add."""
    lines = writer.lines()
    chosen = _with_most_of(_words(fields["text"]), [unicodedata.normalize("NFC", line).casefold() for line in lines])
    if key := lessons.pattern_key(fields["pattern"]):
        named = (index for index, line in enumerate(lines) if _has_pattern(line, key))
        chosen.update(islice(named, _MOST_WITH_PATTERN))
    chosen.update(index for index, line in enumerate(lines) if '"supersedes":' in line)
    return lessons.current(lessons.fold(writer.parse(lines, chosen)))


def _with_most_of(words: set[str], lines: Sequence[str]) -> set[int]:
    """The indexes of the lines that hold enough of the words to be similar."""
    may_lack = int(len(words) * (1 - _SIMILAR_SHARE))
    lacking = dict.fromkeys(range(len(lines)), 0)
    for word in sorted(words, key=len, reverse=True):  # Long words are rare, so they rule out most lines early.
        lacking = {at: now for at, before in lacking.items() if (now := before + (word not in lines[at])) <= may_lack}
    return set(lacking)


def _has_pattern(line: str, key: str) -> bool:
    found = _PATTERN_FIELD.search(line)
    return found is not None and lessons.pattern_key(found[1]) == key


def _similar(text: str, others: Sequence[Lesson]) -> list[Lesson]:
    """The lessons that share most of their words with the text, closest first."""
    words = _words(text)

    def share(lesson: Lesson) -> float:
        theirs = _words(lesson.text)
        return len(words & theirs) / len(words | theirs)

    scored = [(score, lesson) for lesson in others if (score := share(lesson)) >= _SIMILAR_SHARE]
    return [lesson for _, lesson in sorted(scored, key=lambda pair: -pair[0])]


def _words(text: str) -> set[str]:
    return set(_WORD.findall(inputs.same(text))) or {inputs.same(text)}


def _adds_nothing(fields: dict[str, str], old: Lesson) -> bool:
    """The same words under another pattern, or about another hang, are worth an entry of their own."""
    return (
        not old.draft
        and lessons.text_key(fields["text"]) == lessons.text_key(old.text)
        and lessons.pattern_key(fields["pattern"]) in ("", lessons.pattern_key(old.pattern))
        and fields["fingerprint"] in ("", old.fingerprint)
        and (bool(old.incident) or not fields["incident"])
    )
