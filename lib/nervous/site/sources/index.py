"""The audit log and the incidents, read only as far as a page needs them, so that a long log costs a rebuild little."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, get_type_hints

from nervous.common.errors import NervousError
from nervous.common.redact import scrub
from nervous.reflex.store import incidents
from nervous.reflex.store.account import Account
from nervous.reflex.store.database import Store
from nervous.reflex.store.incidents import Incident
from nervous.site.views.addresses import ENTRIES_A_PAGE, page_number

_COLUMN_TYPES = get_type_hints(Incident).values()


class Stub(NamedTuple):
    """Enough of an incident to list it, and to tell whether its page has changed."""

    id: int
    daemon: str
    fingerprint: str | None
    closed_at: float | None
    review: str | None
    last_seq: int  # of its latest entry in the log


class Told(NamedTuple):
    incident: Incident
    account: Account
    doubtful: bool  # a break in the log's chain touches it


class LogPage(NamedTuple):
    number: int
    last_hash: str  # stands for every entry on the page, as long as the chain holds


class Index:
    """One pass over the database's indexes. With no store, it is empty."""

    def __init__(self, store: Store | None = None) -> None:
        self.stubs: list[Stub] = []  # oldest first, here and below
        self.of_daemon: dict[str, list[Stub]] = defaultdict(list)
        self.of_fingerprint: dict[str, list[Stub]] = defaultdict(list)
        self.last_seq_of: dict[str, int] = {}  # for each daemon that the log names
        self.log_pages: list[LogPage] = []
        self.unreviewed: set[int] = set()
        if store is not None:
            self._read(store)
        self.ids = {stub.id for stub in self.stubs}

    def _read(self, store: Store) -> None:
        rows = store.execute(
            "SELECT id, CAST(daemon AS TEXT), CAST(fingerprint AS TEXT), CAST(closed_at AS REAL), review,"
            " coalesce((SELECT max(seq) FROM audit WHERE incident = incidents.id), 0) FROM incidents ORDER BY id"
        )
        self.stubs = list(map(Stub._make, rows))
        for stub in self.stubs:
            self.of_daemon[stub.daemon].append(stub)
            if stub.fingerprint:
                self.of_fingerprint[stub.fingerprint].append(stub)
        latest = store.execute("SELECT daemon, max(seq) FROM audit WHERE daemon != '' GROUP BY daemon")
        self.last_seq_of = {str(name): seq for name, seq in latest}
        self.log_pages = list(_log_pages(store))
        self.unreviewed = set(incidents.unreviewed(store))


def read_incident(store: Store, number: int) -> Incident:
    """Incident rows are outside the hash chain, so nothing else would notice a corrupt one."""
    found = incidents.get(store, number)
    if not all(map(isinstance, found, _COLUMN_TYPES)):
        raise NervousError(f"The record of incident {number} is damaged.")
    return scrub(found)  # older releases stored it unredacted


def _log_pages(store: Store) -> Iterator[LogPage]:
    end = 0
    while first := store.value("SELECT min(seq) FROM audit WHERE seq > ?", (end,)):
        number = page_number(first)
        end = number * ENTRIES_A_PAGE
        yield LogPage(number, store.value("SELECT hash FROM audit WHERE seq <= ? ORDER BY seq DESC LIMIT 1", (end,)))
