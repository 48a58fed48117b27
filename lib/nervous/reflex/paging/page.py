"""A page's fields, its JSON form, and its entry in the audit log."""

import os
import time
from typing import Any, NamedTuple

from nervous.common.redact import scrub
from nervous.common.text import printable
from nervous.common.times import format_time
from nervous.reflex.store import audit, outbox
from nervous.reflex.store.database import Store

NO_ALARM = ("test", "report")  # topics
# A daemon that is well again after a failed restart is no longer any of these, either.
_ENDED_WITH = {"restart_failed": ("dead", "frozen", "overdue", "still_down", "halted")}
_PAGES_LOOKED_BACK = 1000
_MOST_ENDED = 20  # each takes a request, and all must fit in the pager's timeout


class Page(NamedTuple):
    topic: str  # a state in lower case, or what happened: halted, restart_failed, settings...
    title: str
    text: str  # the cause, and what was or was not done
    next_command: str
    daemon: str | None = None
    incident: int | None = None
    state: str | None = None
    cause: str | None = None
    fingerprint: str | None = None
    daemons: tuple[str, ...] = ()  # for a page about several, which has no `daemon`
    resolves: str | None = None  # the topic of an earlier page about the same daemons, which no longer holds

    def as_json(self) -> dict[str, Any]:
        """What a pager is given. `id` is the same when a page is sent twice."""
        fields = {
            "id": os.urandom(8).hex(),
            "time": format_time(time.time()),
            "host": os.uname().nodename,
            "topic": self.topic,
            "title": printable(self.title),
            "body": printable(f"{self.text}\nNext: {self.next_command}"),
            "next": printable(self.next_command),
            **{key: getattr(self, key) for key in ("daemon", "incident", "state", "cause", "fingerprint", "resolves")},
            "daemons": list(self.daemons),
            "ends": [],
        }
        return scrub(fields)


def log(store: Store, body: dict[str, Any], *, queue: bool) -> None:
    """Put a page in the audit log, and unless it has gone directly or has nowhere to go, in the outbox."""
    data = {key: body[key] for key in ("id", "topic", "title", "body", "next")}
    data |= {key: body[key] for key in ("daemons", "resolves") if body.get(key)}
    with store.transaction():
        seq = audit.append(store, "page", body["daemon"], body["incident"], data)
        if queue:
            outbox.add(store, seq, body | {"ends": _ended_by_the_last(store) if body.get("resolves") else []})


def _ended_by_the_last(store: Store) -> list[str]:
    """The ids of the pages that the last one ends. A page about several daemons ends when all of them are well."""
    standing: dict[str, tuple[str, set[str | None]]] = {}
    ended: list[str] = []
    for entry in reversed(list(audit.entries(store, kinds=["page"], newest_first=True, limit=_PAGES_LOOKED_BACK))):
        daemons = set(entry.data.get("daemons") or [entry.daemon])
        if resolves := entry.data.get("resolves"):
            for topic, unwell in standing.values():
                unwell -= daemons if topic == resolves or topic in _ENDED_WITH.get(resolves, ()) else set()
            ended = [page_id for page_id, (_, unwell) in standing.items() if not unwell]
            standing = {page_id: each for page_id, each in standing.items() if each[1]}
        elif "id" in entry.data:
            standing[entry.data["id"]] = entry.data.get("topic", ""), daemons
    return ended[-_MOST_ENDED:]
