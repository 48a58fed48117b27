"""A page's fields, its JSON form, and its entry in the audit log."""

import os
import time
from typing import Any, NamedTuple

from nervous.common.redact import scrub
from nervous.common.text import printable
from nervous.common.times import format_time
from nervous.reflex.store import audit, outbox
from nervous.reflex.store.database import Store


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
        }
        return scrub(fields)


def log(store: Store, body: dict[str, Any], *, queue: bool) -> None:
    """Put a page in the audit log, and unless it has gone directly or has nowhere to go, in the outbox."""
    data = {key: body[key] for key in ("id", "topic", "title", "body", "next")}
    data |= {key: body[key] for key in ("daemons", "resolves") if body.get(key)}
    with store.transaction():
        seq = audit.append(store, "page", body["daemon"], body["incident"], data)
        if queue:
            outbox.add(store, seq, body)
