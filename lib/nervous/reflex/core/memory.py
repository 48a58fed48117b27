"""What the core carries from one cycle to the next."""

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from nervous.reflex.core.calls import Call
from nervous.reflex.core.policy import Mode, State
from nervous.reflex.core.reading import Instance, Presence, Reading
from nervous.reflex.core.report import Report
from nervous.reflex.core.signals_memory import NO_WATCH, Watch
from nervous.reflex.core.vitals import AT_REST, Vitals


class Phase(StrEnum):
    """How far the response to an unwell daemon has got. response.py has the transitions."""

    CLEAR = "clear"  # no incident is open
    OPEN = "open"  # an incident is open or a deploy is ordered, and nothing is under way
    CAPTURING = "capturing"  # a snapshot is being taken
    CUTTING = "cutting"
    AFTER_CUT = "after_cut"  # waiting for the daemon to react
    RESTARTING = "restarting"  # until a new process appears
    VERIFYING = "verifying"


class Hold(StrEnum):
    """Why a cut or restart that the rulebook asks for is not happening."""

    UNMEASURED = "unmeasured"
    NO_REMEDY = "no_remedy"
    STOPPED_CLEANLY = "stopped_cleanly"
    PROMPT = "prompt"
    MANAGER = "manager"
    PAUSED = "paused"
    SHADOW = "shadow"
    STOP = "stop"
    HALTED = "halted"
    OUTAGE = "outage"
    NO_SNAPSHOT = "no_snapshot"
    REFUSED = "refused"
    OTHER_CALLS = "other_calls"
    BACKOFF = "backoff"
    UNCONFIRMED = "unconfirmed"
    NEVER_RAN = "never_ran"


class Ending(StrEnum):
    """How an incident ended."""

    RECOVERED = "recovered"
    CUT = "cut"
    NO_REACTION = "no_reaction"  # only in release 2's records: it cut connections that may have been idle
    RESTARTED = "restarted"
    WORK_LOST = "work_lost"  # restarted, and work was or may have been lost
    RESTART_FAILED = "restart_failed"
    DECLINED = "declined"


class Reaction(StrEnum):
    """What was seen after a cut or a restart. store/account.py says what each means for the work."""

    ANSWERED = "answered"  # the relay saw the same request again, and its whole reply
    RETRYING = "retrying"  # the relay saw the same request again, and it has no reply yet
    RETRY_FAILED = "retry_failed"
    NOT_RETRIED = "not_retried"  # the relay has seen no request since
    NEW_REQUEST = "new_request"  # a retry, or other work
    HANDED_BACK = "handed_back"  # we sent its task again, or resumed its session
    REPLIED = "replied"  # its queue or transcript has moved
    MOVED_ON = "moved_on"  # nothing more was seen
    EXITED = "exited"
    KILLED = "killed"  # it was restarted with a call in flight, and no queue holds that work
    RETRIED = "retried"  # only in release 2's entries, where it stands for any new request


class Once(StrEnum):
    """What happens at most once in an incident, for each state that the incident goes through."""

    SNAPSHOT = "snapshot"
    SNAPSHOT_FAILURE = "snapshot_failure"
    HOLD = "hold"
    WOULD_CUT = "would_cut"
    PAGE = "page"


class Done(NamedTuple):
    what: Once
    state: State | None = None
    hold: Hold | None = None


class Attempt(NamedTuple):
    """A restart that is not yet verified."""

    old: Instance | None
    new: Instance | None = None
    age_s: float = 0
    up_s: float = 0
    moved: bool = False
    work_lost: str = ""
    unknown_s: float = 0  # of the new process, in all: a sensor may fail in spells that are each short
    ends_calls: bool = False  # it ends a call whose work no queue holds
    work_kept: bool = False
    paged: bool = False
    spent_at_s: float | None = None  # its entry in the budgets; a deploy has none


class Cut(NamedTuple):
    """The incident's latest cut, and what has been seen since."""

    instance: Instance | None
    calls: tuple[Call, ...]  # as they stood when they were cut
    names: tuple[str, ...] = ()  # of their requests; empty for a call that is not relayed
    age_s: float = 0
    retried: bool = False  # a request has been sent since, whether or not it is a retry
    replied: bool = False  # its queue or transcript has moved since
    handed_back: bool = False
    work_lost: str = ""
    told: bool = False
    seen: bool = False  # every sensor has worked in some reading since
    retries: tuple[int, ...] = ()  # the calls in flight that began just after it
    requests: Mapping[str, Reaction] = MappingProxyType({})  # every relayed one of the incident, until it is settled


class Case(NamedTuple):
    """Where the response to an incident stands."""

    phase: Phase = Phase.CLEAR
    incident: int = 0
    done: tuple[Done, ...] = ()
    hold: Hold | None = None
    attempt: Attempt | None = None
    cut: Cut | None = None
    requested: bool = False  # by a person, with `nervous restart`
    setbacks: int = 0
    retry_at_s: float = 0  # no snapshot is taken before this
    unconfirmed: int = 0  # second looks that did not bear out the first
    paged_at_s: float | None = None
    failure_paged: bool = False  # a failed restart has been paged, and the daemon has not been well since
    ending: Ending = Ending.RECOVERED  # what to record if the daemon is now found well
    report: Report | None = None  # one that arrived in a cycle with no reading
    interrupted: tuple[Call, ...] = ()  # the calls that were in flight when it died
    finished: bool = False  # its task is done, and that has been told


class Spending(NamedTuple):
    """What has been spent of the budgets of one daemon, or of the fleet. Times are on the core's own clock."""

    restarts_at_s: tuple[float, ...] = ()
    fruitless: int = 0  # restarts since work was last done
    halted: bool = False
    halted_at_s: float = 0
    cuts_at_s: tuple[float, ...] = ()
    kills_at_s: tuple[float, ...] = ()  # the fleet's restarts that ended a living process
    futile_cuts: int = 0  # cuts in a row with no answer in between
    hedges_told_at_s: float | None = None  # the last page about its `hedge_budget`


class Notices(NamedTuple):
    """Troubles that are paged about apart from any one incident."""

    unknown_spells: int = 0  # that lasted long enough for a page, since the sensors were last steady
    steady_s: float = 0
    unknown_s: float = 0  # time spent UNKNOWN of late, less the time since spent well


NO_CASE = Case()
UNSPENT = Spending()
NO_NOTICES = Notices()


class Memory(NamedTuple):
    reading: Reading = Reading(Presence.UNSURE)
    state: State | None = None
    state_s: float = 0  # observed time in an unhealthy state
    vitals: Vitals = AT_REST
    instance: Instance | None = None  # the process that the vitals are about
    case: Case = NO_CASE
    spending: Spending = UNSPENT
    calls: tuple[Call, ...] = ()
    notices: Notices = NO_NOTICES
    watch: Watch = NO_WATCH


class Outage(NamedTuple):
    """The suspicion that the provider is down, and not the daemons."""

    members: tuple[str, ...] = ()
    since_s: float = 0
    canary: str | None = None  # the one that was restarted
    released: tuple[str, ...] = ()  # still silent from a hold that has ended, so no evidence for a new one


class FleetMemory(NamedTuple):
    daemons: Mapping[str, Memory] = MappingProxyType({})
    clock_s: float = 0  # the sum of elapsed times: it survives our restarts, and no one can step it
    incidents: int = 0
    spending: Spending = UNSPENT
    outage: Outage = Outage()


def mode_of(*, armed: bool, own: Spending, fleet: Spending) -> Mode:
    if not armed:
        return Mode.SHADOW
    return Mode.HALTED if own.halted or fleet.halted else Mode.ARMED
