"""Recent incidents, for the brief. If the store cannot be read, the brief says so and the agent still boots."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nervous.common.home import Home
from nervous.reflex.store import account, audit, incidents, journal
from nervous.reflex.store.account import Account
from nervous.reflex.store.database import STORE_ERRORS, Store
from nervous.reflex.store.incidents import Incident
from nervous.reflex.store.journal import Phase

SHOWN_INCIDENTS = 5
SHOWN_OWN_INCIDENTS = 3  # However many the rest of the fleet has had since.
# How long after its incident closes a restart is still reported to the daemon.
REPORT_RESTART_FOR_S = 3600


@dataclass(frozen=True)
class OwnRestart:
    incident: Incident
    waiting: tuple[str, ...]  # The names of the messages, oldest first.
    turn: str  # What its transcript showed, if it has one.


@dataclass(frozen=True)
class Recent:
    incidents: tuple[Incident, ...] = ()
    restart: OwnRestart | None = None
    failure: str | None = None
    accounts: Mapping[int, Account] = field(default_factory=dict)  # By incident.


def read(home: Home, daemon: str | None) -> Recent:
    try:
        with Store.read(home) as store, store.view():
            latest = incidents.find(store, limit=SHOWN_INCIDENTS)
            own = incidents.find(store, daemon=daemon, limit=20) if daemon else []
            shown = sorted({*latest, *own[:SHOWN_OWN_INCIDENTS]}, reverse=True)
            accounts = {each.id: account.of(store, each) for each in shown}
            return Recent(tuple(shown), _restart(store, own), accounts=accounts)
    except (*STORE_ERRORS, ValueError, TypeError) as error:
        return Recent(failure=str(error))


def incident(home: Home, number: int) -> Incident:
    """Raises NervousError if there is none with that number."""
    with Store.read(home) as store:
        return incidents.get(store, number)


def hang(home: Home, incident: Incident) -> tuple[Account, dict[str, Any]]:
    """An incident's account, and the snapshot of the trouble that began it."""
    with Store.read(home) as store:
        told = account.of(store, incident)
        return told, _snapshot(store, incident._replace(snapshot_seq=told.snapshot_seq))


def _restart(store: Store, own: list[Incident]) -> OwnRestart | None:
    # A dead daemon's restart is logged only after `start` has begun, and we may be that command: ask the journal too.
    under_way = {restart.incident for restart in journal.unfinished(store) if restart.phase is not Phase.DECIDED}
    incident = next((incident for incident in own if incident.action == "restart" or incident.id in under_way), None)
    if incident is None or (incident.closed_at and time.time() - incident.closed_at > REPORT_RESTART_FOR_S):
        return None
    snapshot = _snapshot(store, incident)
    readings = snapshot.get("readings")
    turn = readings.get("turn") if isinstance(readings, dict) else None
    return OwnRestart(incident, tuple(map(str, snapshot.get("waiting") or ())), str(turn or ""))


def _snapshot(store: Store, incident: Incident) -> dict[str, Any]:
    return (audit.snapshot(store, incident.snapshot_seq) if incident.snapshot_seq else None) or {}
