"""All that a build reads. A damaged part is reported on the overview, and the rest is still shown."""

import re
import time
import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from nervous.common.errors import NervousError
from nervous.common.home import DATA, Home
from nervous.common.redact import redact, scrub
from nervous.common.text import printable
from nervous.corpus import usage, verification
from nervous.corpus.problems import AuditFailed
from nervous.corpus.seal import repair
from nervous.corpus.verification import Corpus
from nervous.operate.report import tally
from nervous.operate.report.tally import Report
from nervous.reflex.config import secrets, settings
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.config.rulebook import Rulebook
from nervous.reflex.store import account, chain, status
from nervous.reflex.store.database import STORE_ERRORS, Store
from nervous.reflex.store.history import History, Segment
from nervous.site.sources import Options, breaks, pod, sims
from nervous.site.sources.days import Calendar, Day
from nervous.site.sources.index import Index, Stub, Told, read_incident
from nervous.site.sources.memo import Memo, digest
from nervous.site.views.clock import DAY_S

T = TypeVar("T")
U = TypeVar("U")
_INCIDENT_MENTION = re.compile(r"\bincident(?:_id)?[\s'\":#/_-]{1,6}([0-9]{1,15})\b", re.IGNORECASE)

# An edited or corrupt database can hold anything in any column.
DAMAGE = (
    *STORE_ERRORS,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    zlib.error,
)


class Part(NamedTuple):
    """Something that can be damaged, with what the overview then says."""

    title: str
    advice: str = ""
    address: str = ""


DATABASE = Part("The database cannot be read in full", "`nervous doctor` says more. You may need a backup.")
SETTINGS = Part("The settings have a mistake")
RULEBOOK = Part("The rulebook has a mistake", address="rulebook.html")
CORPUS = Part("The corpus is damaged: it failed the inheritance audit", address="corpus/index.html")
SIMS = Part("The sims cannot be run", "`nervous sim` says more.", "sims.html")
POD = Part("The pod cannot be read", "`nervous doctor` says more.", "pod.html")


class Sources:
    """One moment of a home. The store must stay open, in one view, for as long as pages are rendered."""

    def __init__(self, home: Home, store: Store | None, options: Options, memo: Memo) -> None:
        self.home, self.options, self.memo, self.now = home, options, memo, time.time()
        secrets.learn(home)
        self.damage: dict[Part, str] = {}
        self.repairs: dict[Part, str] = {}  # the command that repairs a part, where one does
        self.failures = 0
        self._store = store
        self._history = History(store) if store else None
        self._calendar = self.readings(lambda history: Calendar(history, memo, self.now), None)

        self.status = self.query(status.read, None)
        self.read_until = self.status.last_cycle.at if self.status and self.status.last_cycle else 0
        self.check = check = self.query(chain.check_recent, None)
        self.verdict = check.verdict if check else None
        self.tampered = frozenset(check.tampered if check else ())
        self.breaks = self.query(lambda store: breaks.read(store, check.verdict), []) if check else []
        self.doubtful = frozenset(number for each in self.breaks for number in each.incidents)
        # Redaction and tampering change what old entries say, so every page made from the log depends on this.
        self.amendments = digest(repr(check and (check.amended_seq, self.breaks)))[:12]
        self.index = self.query(Index, Index())

        self.fleet, self.rulebook = self._settings()
        self.reseal: str | None = None  # if the rulebook has changed since the seal, the command that seals it
        self.corpus = self.attempt(CORPUS, self._corpus, None) if usage.is_expected(home) else None
        self.pods = self.attempt(POD, lambda: list(pod.read(home)), []) if options.pod else []
        rulebook = self.rulebook
        self.sims: list[sims.SimResult] = []
        if rulebook:
            self.sims = self.attempt(SIMS, lambda: sims.results(home, rulebook, memo), [])

        self.watched = {daemon.name: daemon for daemon in self.status.daemons} if self.status else {}
        self.current_names = list(dict.fromkeys([*self.watched, *(self.fleet.daemons if self.fleet else ())]))
        self.report = self.query(self._report, None)
        self.names = dict.fromkeys([*self.current_names, *self.index.of_daemon, *self.index.last_seq_of])
        self.names |= dict.fromkeys(each.name for each in (self.report.daemons if self.report else ()))

    def _settings(self) -> tuple[Fleet | None, Rulebook | None]:
        home = self.home
        running = self.attempt(SETTINGS, lambda: settings.load_running(home), None) if home.fleet.exists() else None
        rulebook = self.attempt(RULEBOOK, lambda: settings.load_rulebook(settings.rulebook_path(home)), None)
        if RULEBOOK in self.damage:
            self.damage.pop(SETTINGS, None)  # the same mistake
        elif running and running.problem:
            self.damage[SETTINGS] = self.tidy(f"{running.problem} The last good settings stay in force.")
        return (running.fleet if running else None), rulebook

    def _corpus(self) -> Corpus:
        """An edit of the rulebook always breaks the seal, but hides the corpus only where agents boot."""
        try:
            return verification.verify(self.home)
        except AuditFailed as failure:
            edits = [each for each in failure.problems if each.path == self.home.rulebook]
            if not edits:
                raise
            self.reseal = repair.command_for(self.home, AuditFailed(edits))
        return verification.monitor(self.home)

    def _report(self, store: Store) -> Report:
        """The last 24 hours, as `nervous report` has them."""
        policies = dict(self.fleet.rules.policies if self.fleet else {})
        policies |= {name: daemon.policy for name, daemon in self.watched.items()}
        return tally.read(store, policies, self.now - DAY_S, self.now)

    @property
    def store(self) -> Store:
        if self._store is None:
            raise NervousError(self.damage[DATABASE])
        return self._store

    def incidents(self, stubs: Sequence[Stub]) -> list[Told]:
        """The whole records of these, newest first."""

        def told(store: Store, number: int) -> Told:
            incident = read_incident(store, number)
            return Told(incident, scrub(account.of(store, incident)), number in self.doubtful)

        return self.query(lambda store: [told(store, stub.id) for stub in reversed(stubs)], [])

    def incidents_named_in(self, text: str) -> list[int]:
        """Those that a text mentions, as in "incident 12" or {"incident": 12}, and that exist."""
        return sorted({int(number) for number in _INCIDENT_MENTION.findall(text)} & self.index.ids)

    def attempt(self, part: Part, read: Callable[[], T], otherwise: U) -> T | U:
        try:
            return read()
        except DAMAGE as error:
            self.note(part, error)
            return otherwise

    def query(self, read: Callable[[Store], T], otherwise: U) -> T | U:
        store = self._store
        return otherwise if store is None else self.attempt(DATABASE, lambda: read(store), otherwise)

    def readings(self, read: Callable[[History], T], otherwise: U) -> T | U:
        history = self._history
        return otherwise if history is None else self.attempt(DATABASE, lambda: read(history), otherwise)

    def days_of(self, name: str) -> list[Day]:
        calendar = self._calendar
        return self.attempt(DATABASE, lambda: calendar.days_of(name), []) if calendar else []

    def segments_since(self, since: float) -> list[Segment]:
        segments = self._calendar.segments if self._calendar else []
        return [each for each in segments if each.last_at is None or each.last_at >= since]

    def note(self, part: Part, error: Exception) -> None:
        self.failures += 1
        said = str(error) if isinstance(error, NervousError) else f"{type(error).__name__}: {error}"
        if isinstance(error, AuditFailed):
            said = "\n".join(line.strip() for line in said.splitlines()[1:])  # the part's title says that it failed
            self.repairs[part] = repair.command_for(self.home, error)
        self.damage.setdefault(part, self.tidy(said))

    def tidy(self, text: str) -> str:
        """Redact secrets and shorten paths in the home, since a site may be shown to others."""
        text = text.replace(f"{self.home.root}/", "").replace(f"{DATA}/", "")
        return printable(redact(text))[:4000]
