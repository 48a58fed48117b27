"""Raw observations: what was seen, kept apart from what was concluded."""

import json
from typing import NamedTuple

from pod_server.memory.model import Json, Ref, shorten
from pod_server.memory.pod import Pod, row_json

_SUMMARY_CHARS = 1000
_OF_EVENT = "pod = ? AND key = ? AND event_signal_type = ? AND project = ?"


def record(pod: Pod, about: Ref | None, session_id: str | None, signal_type: str, signal_data: Json) -> Json:
    observation = {
        "key": about.key if about else None,
        "event_signal_type": (about.signal_type or None) if about else None,
        **({"project": about.project} if about and about.project else {}),
        "session_id": session_id,
        "signal_type": signal_type,
        "signal_data": signal_data,
        "at": pod.now,
        "applied": False,
    }
    pod.insert("observations", observation)
    return observation


class Observed(NamedTuple):
    summary: str = ""
    has_words: bool = False


def mark_applied(pod: Pod, about: Ref) -> Observed:
    """Note that learning has taken in the event's open observations, and say what the latest one saw."""
    rows = pod.run(
        f"UPDATE observations SET applied = 1 WHERE {_OF_EVENT} AND NOT applied RETURNING id, signal_type, signal_data",
        *about,
    ).fetchall()
    if not rows:
        return Observed()
    _, kind, signal_data = max(map(tuple, rows))
    seen = json.loads(signal_data)
    others = (value for name, value in seen.items() if name != "direction" and isinstance(value, str))
    said = seen.get("raw_content") or " ".join(others)
    return Observed(shorten(f"{kind}: {said}", _SUMMARY_CHARS) if said else kind, bool(said))


def of_event(pod: Pod, about: Ref, limit: int = -1) -> list[Json]:
    rows = pod.run(f"SELECT * FROM observations WHERE {_OF_EVENT} ORDER BY id DESC LIMIT ?", *about, limit)
    return [row_json(row) for row in rows][::-1]


def unapplied(pod: Pod) -> set[Ref]:
    statement = "SELECT key, event_signal_type, project FROM observations WHERE pod = ? AND NOT applied"
    return {Ref(key, signal_type or "", project) for key, signal_type, project in pod.run(statement) if key}
