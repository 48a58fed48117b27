"""The supervisor's record, for reading only. The store is imported late, so that pods work where it cannot."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

from nervous.common.errors import NervousError
from nervous.common.home import Home
from pod_server.arguments import Arg
from pod_server.memory.model import Json, compact_json
from pod_server.tools.common import Cursor, Limit, moment_s, page_from, place
from pod_server.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from nervous.reflex.store.database import Store

toolbox = Toolbox("The fleet")

Daemon = Annotated[str | None, Arg("Only this daemon's.")]
_INCIDENT = Arg("An incident's id.", minimum=1, maximum=10**12)
# What a daemon said or was told. A damaged entry is raw text, which may hold either.
_PRIVATE = ("transcript_tail", "log_tail", "damaged")
_OUTPUT_IN_A_PAGE = re.compile(r"^The last output of .*:\n(  .*\n?)*", re.MULTILINE)


@toolbox.fleet()
def get_fleet_status(home: Home) -> Json:
    """The state of the `daemons`. Each has its `signals`, such as that its calls are failing. It is as of the
    supervisor's last cycle, and says whether cycles have stopped."""
    with _reading(home) as store:
        from nervous.reflex.store import status

        return _public(status.read(store).as_json())


@toolbox.fleet()
def get_audit_log(
    home: Home,
    daemon: Daemon = None,
    kind: Annotated[str | None, Arg("Only this kind, such as state, snapshot, restart or page.", rare=True)] = None,
    incident: Annotated[int | None, _INCIDENT] = None,
    since: Annotated[str | None, Arg("A time in ISO 8601, or like '2h ago'.")] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Json:
    """What the supervisor saw and did. The `entries` come newest first. For a snapshot's content, use get_incident."""
    with _reading(home) as store:
        from nervous.reflex.store import audit, incidents

        if incident is not None:
            incidents.get(store, incident)
        found = audit.entries(
            store,
            daemon=daemon,
            kinds=[kind] if kind else (),
            incident=incident,
            since=moment_s("since", since) if since else None,
            before_seq=place(cursor) + 1 if cursor else None,
            newest_first=True,
            limit=limit + 1,
            with_snapshots=False,
        )
        return page_from("entries", [(entry.seq, _public(entry.as_json())) for entry in found], limit)


@toolbox.fleet()
def get_incidents(home: Home, daemon: Daemon = None, limit: Limit = 20, cursor: Cursor = None) -> Json:
    """When daemons hung or died. The `incidents` come newest first, each with its cause, its `story`, and whether its
    `work` was answered, lost or not known."""
    with _reading(home) as store:
        from nervous.reflex.store import account, incidents

        found = incidents.find(store, daemon=daemon, before_id=place(cursor) + 1 if cursor else None, limit=limit + 1)
        told = [(each.id, _public(each.as_json() | account.of(store, each).as_json())) for each in found]
        return page_from("incidents", told, limit)


@toolbox.fleet()
def get_incident(home: Home, incident: Annotated[int, _INCIDENT]) -> Json:
    """One `incident` with its `snapshot`. That has stacks and sockets; what the daemon said or was told is left out."""
    with _reading(home) as store:
        from nervous.reflex.store import account, audit, incidents

        found = incidents.get(store, incident)
        told = account.of(store, found)
        snapshot = audit.snapshot(store, told.snapshot_seq) if told.snapshot_seq else None
        return _public({"incident": found.as_json() | told.as_json(), "snapshot": snapshot})


@toolbox.resource("nervous://fleet/status")
def fleet_status(home: Home) -> str:
    """The state of each daemon."""
    return compact_json(get_fleet_status(home))


@toolbox.resource("nervous://fleet/audit")
def audit_log(home: Home) -> str:
    """The latest entries of the audit log."""
    return compact_json(get_audit_log(home))


@toolbox.resource("nervous://fleet/incidents")
def latest_incidents(home: Home) -> str:
    """The latest incidents."""
    return compact_json(get_incidents(home))


@contextmanager
def _reading(home: Home) -> Iterator["Store"]:
    try:
        from nervous.reflex.store.database import Store

        with Store.read(home) as store:
            yield store
    except (ImportError, OSError, sqlite3.Error) as error:
        raise NervousError(f"The fleet's record cannot be read here: {error}. Run `nervous doctor`.") from error


def _public(fields: Json) -> Json:
    return {name: _public_value(value) for name, value in fields.items() if name not in _PRIVATE}


def _public_value(value: Any) -> Any:
    if isinstance(value, dict):
        return _public(value)
    if isinstance(value, list | tuple):
        return [_public_value(each) for each in value]
    if not isinstance(value, str):
        return value
    # A file name or command line may hold bytes that are not text.
    return _OUTPUT_IN_A_PAGE.sub("", value).encode(errors="backslashreplace").decode()
