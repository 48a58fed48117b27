"""Turn one step's actions into audit entries and pages."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from nervous.reflex.config.fleet import Fleet
from nervous.reflex.core import describe
from nervous.reflex.core.cycle import Action, Kind
from nervous.reflex.core.memory import FleetMemory, Memory
from nervous.reflex.core.policy import Policy, Rules
from nervous.reflex.paging.page import Page
from nervous.reflex.store import account
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor import signal_pages
from nervous.reflex.supervisor.pages import PageWriter


class Note(NamedTuple):
    """An audit entry that is still to be written."""

    kind: str
    daemon: str | None
    incident: int | None
    data: Mapping[str, Any]


# The log's name for a kind of action, where the two differ.
_KINDS = {Kind.OPEN: "incident", Kind.CLOSE: "closed", Kind.ABANDONED: "restart_abandoned", Kind.HALT: "halted"}
# The worker logs the first three as it carries them out. The rest are only pages.
_UNLOGGED = frozenset({Kind.SNAPSHOT, Kind.CUT, Kind.RESTART, Kind.PAGE, Kind.REMINDER, Kind.RESOLVED, Kind.SETTLED})


class Announcer:
    def __init__(
        self,
        store: Store | None,
        rules: Rules,
        memory: FleetMemory,
        snapshots: Mapping[str, Mapping[str, Any]],
        fleet: Fleet | None = None,
    ) -> None:
        self.rules, self.memory = rules, memory
        self.pages = PageWriter(store, rules, memory, snapshots, fleet)

    def tell(self, actions: list[Action]) -> Iterator[Note | Page]:
        obstacles = {action.daemon: action.detail for action in actions if action.kind is Kind.HELD}
        for action in actions:
            if action.kind not in _UNLOGGED:
                yield self._note(action)
            if not action.quiet and (page := self.pages.write(action, obstacles.get(action.daemon, ""))):
                yield page

    def _note(self, action: Action) -> Note:
        kind, name, incident = _KINDS.get(action.kind, action.kind.value), action.daemon, action.incident or None
        if not name:
            return Note(kind, None, incident, {"reason": action.detail})
        policy, memory = self.rules.policies[name], self.memory.daemons[name]
        if action.kind in (Kind.SIGNAL, Kind.SIGNAL_OVER):
            return Note(kind, name, None, signal_pages.note(action, policy, memory))
        if action.kind not in (Kind.CUT_VERIFIED, Kind.VERIFIED, Kind.WORK_LOST):
            return Note(kind, name, incident, _data(action, policy, memory))
        kind, data = account.result(action)
        pid = memory.reading.instance and memory.reading.instance.pid
        worked = f"pid {pid} has stayed up, and no work is stuck" if pid else "it has ended"
        message = self.pages.findings(action).message if "work" in data else None
        return Note(
            kind, name, incident, {"pid": pid, "reason": worked, **data, **({"message": message} if message else {})}
        )


def _data(action: Action, policy: Policy, memory: Memory) -> dict[str, Any]:
    evidence, reading = describe.evidence(policy, memory), memory.reading
    pid = reading.instance and reading.instance.pid
    death = {"exit": reading.exit._asdict()} if reading.exit and not pid else {}
    match action.kind:
        case Kind.STATE:
            return {"state": memory.state, "from": action.detail or None, "pid": pid, "reason": evidence, **death}
        case Kind.OPEN:
            calls = {"calls": len(action.calls)} if action.calls else {}
            return {"state": memory.state, "reason": evidence, "requested": action.requested, **death, **calls}
        case Kind.CLOSE:
            return {"outcome": action.detail}
        case Kind.WOULD_RESTART | Kind.DONE:
            return {"pid": pid, "reason": evidence, **death}
        case Kind.WOULD_CUT:
            return {"pid": pid, **describe.call_fields(action.calls[0]), "calls": len(action.calls)}
        case Kind.HELD | Kind.DECLINED:
            return {
                "hold": action.hold,
                "reason": action.detail or (action.hold and describe.why_held(action.hold, memory)),
            }
        case Kind.RESUMED:
            return {"by": None, "fresh_budget": True, "reason": "it has been halted and dead for `resume_after`"}
        case Kind.HEDGES_SPENT:
            return {"reason": describe.hedges_spent(policy)}
        case Kind.RESTART_FAILED:
            return {"reason": action.detail, **death}
    return {"reason": action.detail}
