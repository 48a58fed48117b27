"""The core and the signals' pages on virtual time. Every daemon is armed, and its rulebook restarts on OVERDUE."""

import json

from nervous.reflex.core.cycle import Cycle, Kind
from nervous.reflex.core.memory import FleetMemory
from nervous.reflex.core.policy import Branch, Policy, Response, Rules, State, Thresholds
from nervous.reflex.core.reading import Instance, Reading, Result, Work
from nervous.reflex.core.step import step
from nervous.reflex.store import codec
from nervous.reflex.supervisor.signal_pages import SignalPages

MINUTE, HOUR, DAY = 60, 3600, 86400
UP = Reading(instance=Instance(1, 0))
ANSWERED = Result(Work.CALL, status=200, where="api.example.com:443")
EXPIRED = ANSWERED._replace(error="authentication_error", status=401)
LIMITED = ANSWERED._replace(error="rate_limit_error", status=429)
BRANCHES = (
    Branch(State.DEAD, "gone", True, 1),
    Branch(State.UNKNOWN, "failed_sensors", True, 1),
    Branch(State.IDLE, "pending", False, 0),
    Branch(State.OVERDUE, "latency", True, DAY, responses=(Response.RESTART,)),
    Branch(State.WAITING, "pending", True, 1),
)


class Rig:
    def __init__(self, names=("bot",), period_s=15, **settings):
        limits = {key: settings.pop(key) for key in list(settings) if key in Thresholds._fields}
        self.policies = dict.fromkeys(names, Policy(BRANCHES, Thresholds(**limits), **settings))
        self.period_s, self.now_s, self.paused = period_s, 0, set()
        self.memory, self.paging, self.pages = FleetMemory(), SignalPages(), []
        self.readings = dict.fromkeys(names, UP)

    def cycle(self, readings, elapsed_s=None):
        # The sensors give the very same object for an unchanged reading, and the core takes a shortcut on that.
        self.readings = {
            name: self.readings[name] if it == self.readings[name] else it for name, it in readings.items()
        }
        cycle = Cycle(elapsed_s or self.period_s, self.period_s, self.readings, set(self.policies), self.paused)
        decision = step(Rules(self.policies, None, 3, 0), self.memory, cycle)
        assert {each.kind for each in decision.actions} <= {Kind.STATE, Kind.SIGNAL, Kind.SIGNAL_OVER}
        self.memory, self.now_s = decision.memory, self.now_s + cycle.elapsed_s
        pages = list(self.paging.due(decision, self.policies, lambda name: f"Traceback\nKeyError: {name}\n"))
        self.pages += [(self.now_s, page) for page in pages]
        if pages:  # as under `tick`
            self.memory = codec.loads(FleetMemory, codec.dumps(self.memory))
            self.paging = SignalPages(json.loads(json.dumps(self.paging.save())))

    def run(self, span_s, reading=UP, **fields):
        """`reading` may be a function of the seconds into this span, and of the daemon's number."""
        for at_s in range(0, span_s, self.period_s):
            each = reading if callable(reading) else lambda *_: reading._replace(**fields)
            self.cycle({name: each(at_s, number) for number, name in enumerate(self.policies)})
        return self

    def once(self, *results, **fields):
        return self.run(self.period_s, results=results, **fields)

    @property
    def topics(self):
        return [page.topic for _, page in self.pages]

    @property
    def state(self):
        return self.memory.daemons["bot"].state

    def only_page(self, topic):
        ((at_s, page),) = self.pages
        assert page.topic == topic
        return at_s, f"{page.title}\n{page.text}"
