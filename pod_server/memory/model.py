"""The things that a pod holds."""

import json
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from pod_server import limits

Json = dict[str, Any]

STARTING_CERTAINTY = 0.3
SETTLED_CERTAINTY = 0.6
# What a caller gives as `project` to mean no project, and every project.
GLOBAL, EVERY_PROJECT = "global", "*"

compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


class SignalType(StrEnum):
    COMPETENCE = "competence"
    PREFERENCE = "preference"
    CLAIM = "claim"
    ENTITY = "entity"
    EVENT = "event"
    METRIC = "metric"
    PATTERN = "pattern"
    STATE = "state"


class ValidationType(StrEnum):
    LOGIC = "logic"
    DIRECT = "direct"


class Direction(StrEnum):
    INCREASE = "increase"
    DECREASE = "decrease"


class Relationship(StrEnum):
    BUILDS_ON = "BUILDS_ON"
    ENABLES = "ENABLES"
    RELATED_TO = "RELATED_TO"
    CONTRADICTS = "CONTRADICTS"
    PART_OF = "PART_OF"
    EVOLVES_FROM = "EVOLVES_FROM"
    SUPERSEDES = "SUPERSEDES"


class Cause(StrEnum):
    """Why an event changed."""

    CREATED = "created"
    SAVED = "saved"
    CONFIRMED = "confirmed"
    CORRECTED = "corrected"
    MEASURED = "measured"


class ContextKind(StrEnum):
    AGENT = "agent"
    REPO = "repo"
    SERVICE = "service"
    LIFE = "life"


class EntryKind(StrEnum):
    """What a search can find."""

    EVENT = "event"
    JOURNAL = "journal"
    CONTEXT = "context"
    RESOURCE = "resource"
    LESSON = "lesson"


class Ref(NamedTuple):
    """Names an event, saved or not. The signal type is empty while a link awaits an event of any type."""

    key: str
    signal_type: str
    project: str = ""  # Empty for a global event.

    @classmethod
    def in_row(cls, row: Json) -> "Ref":
        return cls(row["key"], row["signal_type"] or "", row.get("project", ""))

    def to_json(self, prefix: str = "") -> Json:
        named = {f"{prefix}key": self.key, f"{prefix}signal_type": str(self.signal_type) or None}
        return named | ({f"{prefix}project": self.project} if self.project else {})

    def __str__(self) -> str:
        return f"{self.key} (project {self.project})" if self.project else self.key


@dataclass(frozen=True, slots=True)
class Event:
    position: int  # The order of first saving within the pod, and the event's bit in the search index.
    key: str
    signal_type: SignalType
    value: float
    certainty: float
    gloss: str
    validation_type: ValidationType
    meta: Json
    source_id: str | None
    source_type: str | None
    created_at: str
    updated_at: str
    saved_value: float
    last_correction: Direction | None
    evidence_count: int
    correction: str | None = None  # The words of the latest correction, until the gloss is rewritten.
    project: str = ""

    @property
    def ref(self) -> Ref:
        return Ref(self.key, self.signal_type, self.project)

    def brief(self) -> Json:
        return {
            **self.ref.to_json(),
            "value": round(self.value, 4),
            "certainty": round(self.certainty, 4),
            "gloss": shorten(self.gloss),
            "updated_at": self.updated_at,
        } | ({"correction": shorten(self.correction)} if self.correction else {})


@dataclass(frozen=True, slots=True)
class Link:
    source: Ref
    relationship: Relationship
    target: Ref
    note: str
    created_at: str

    def to_json(self) -> Json:
        return {
            **self.source.to_json("source_"),
            "relationship": self.relationship.value,
            **self.target.to_json("target_"),
            "note": shorten(self.note),
        }


def project_named(name: str) -> str | None:
    """The project that a caller means: empty for `global`, and None for every project."""
    name = unicodedata.normalize("NFC", name.strip())
    return None if name == EVERY_PROJECT else "" if name.lower() == GLOBAL else name


def project_in(meta: Json) -> str:
    """The project that an event's `meta` names, if it is one that a caller could give."""
    name = meta.get("project")
    usable = isinstance(name, str) and name.isprintable() and len(name) <= limits.NAME_CHARS
    return (project_named(str(name)) or "") if usable else ""


def shorten(text: str, limit: int = 300) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"
