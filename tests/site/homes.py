"""Homes with a past. The daemons are made up; the core, the reporter and the store that record them are real."""

import json
import math
import random
import time
from datetime import datetime
from typing import NamedTuple

import yaml

from nervous.common.host import boot_id
from nervous.corpus.ledgers import beliefs, decisions, hypotheses, lessons, predictions
from nervous.corpus.ledgers.hypotheses import Status
from nervous.corpus.ledgers.predictions import Outcome as Grade
from nervous.reflex.config import arming
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core import describe
from nervous.reflex.core.cycle import Cycle, Kind
from nervous.reflex.core.reading import CallReading, Failure, Instance, Presence, Reading, Reply, Sensor, Waiter
from nervous.reflex.core.report import Outcome, Report
from nervous.reflex.core.step import step
from nervous.reflex.paging.page import Page
from nervous.reflex.snapshot.cause import Cause
from nervous.reflex.store import audit, calls, checkpoint, controls, packing, recording
from nervous.reflex.store.calls import Attempt, Call, Ending, Usage
from nervous.reflex.store.calls import Outcome as CallOutcome
from nervous.reflex.store.checkpoint import LastCycle
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor.announcements import Announcer
from tests.corpus.support import new_home

HOUR_S = 3600
DAY_S = 86400
NAMES = ("support-bot", "code-reviewer", "triage", "nightly-research", "release-notes", "translator", "billing-agent")
TRANSCRIPT_TAIL = "user: my diagnosis came back"
_PLACES = ("call_model", "summarise", "embed", "fetch_ticket", "rerank", "post_reply")
_LIBRARY = "/srv/agents/.venv/lib/python3.12/site-packages"
_LIBRARY_FRAMES = [
    ("read", "httpcore/_backends/sync.py", 128),
    *((name, "httpcore/_sync/http11.py", 217) for name in ("_receive_event", "_receive_response_headers")),
    *(("handle_request", f"httpcore/_sync/{file}.py", 103) for file in ("http11", "connection", "connection_pool")),
    *((name, "httpx/_client.py", 914) for name in ("_send_single_request", "_send_handling_auth", "send")),
]


class Trouble(NamedTuple):
    daemon: str
    kind: str  # hang, poison (a hang that outlives restarts), crash, loop or blind
    ago_s: float
    lasts_s: float = 1200  # unless a restart ends it


class Actor:
    """A daemon that has busy spells and quiet ones, and whatever troubles it is given."""

    def __init__(self, name, number):
        self.name, self.random = name, random.Random(name)
        self.instance = Instance(4000 + 37 * number, 0)
        self.troubles = []
        self.busy, self.spell_ends, self.thinks_until = False, 0, 0
        self.load = self.random.uniform(0.25, 0.75)
        self.idle = Reading(instance=self.instance, cpu_ms=0, tcp_bytes=0)

    def trouble(self, at):
        return next((kind for kind, start, end in self.troubles if start <= at < end), None)

    def read(self, at, span_s):
        chance = self.random
        match self.troubles and self.trouble(at):
            case "crash":
                return Reading(Presence.GONE, pending=0)
            case "blind":
                failure = Failure(Sensor.WORK, "its inbox cannot be read: permission denied")
                return self.idle._replace(pending=None, failures=(failure,))
            case "hang" | "poison":
                return Reading(Presence.UP, self.instance, 2, Reply.NONE, int(span_s), int(12 * span_s))
            case "loop":
                return Reading(Presence.UP, self.instance, 1, Reply.NONE, int(950 * span_s), 0)
        if at >= self.spell_ends:
            self.busy, self.spell_ends = chance.random() < self.load, at + chance.expovariate(1 / 2400)
        if not self.busy and not any(start - 600 < at < start for _, start, _ in self.troubles):
            return self.idle
        if at < self.thinks_until:
            return Reading(Presence.UP, self.instance, 1, Reply.NONE, 0, 0)
        if chance.random() < span_s / 400:
            self.thinks_until = at + min(chance.expovariate(1 / 30), 200)
        reply = Reply.IN_TURN if chance.random() < span_s / 40 else Reply.NONE
        cpu_ms, tcp_bytes = int(chance.uniform(60, 300) * span_s), int(chance.uniform(500, 6000) * span_s)
        return Reading(Presence.UP, self.instance, 1 + int(at // 170) % 3, reply, cpu_ms, tcp_bytes)

    def restart(self, at):
        self.troubles = [each for each in self.troubles if each[1] > at or each[0] == "poison"]
        self.instance = Instance(self.instance.pid + 1009, 0)
        self.idle = self.idle._replace(instance=self.instance)
        self.busy, self.spell_ends = True, at + 600


class Caller(Actor):
    """A daemon with no inbox, which is watched by its model calls. A `hang` gets no reply until it is cut."""

    socket, first_byte_at, ends_at = 0, 0, 0

    def read(self, at, span_s):
        chance, sent, received = self.random, 0, 0
        if self.trouble(at) == "hang":
            sent, self.first_byte_at, self.ends_at = 900 * (self.first_byte_at != math.inf), math.inf, math.inf
        elif at >= self.ends_at:
            if chance.random() > span_s / 120:
                return self.idle
            sent, self.first_byte_at = 900, at + chance.expovariate(1 / 25)
            self.ends_at = self.first_byte_at + chance.uniform(20, 120)
        elif at >= self.first_byte_at and chance.random() < 0.8:
            received = int(chance.uniform(300, 900) * span_s)
        self.socket += bool(sent)
        call = CallReading(self.socket, "api.example.com:443", Waiter.BLOCKED, sent, received, received // 160)
        return self.idle._replace(calls=(call,))

    def cut(self, at):
        self.troubles = [each for each in self.troubles if each[1] > at]
        self.first_byte_at = self.ends_at = 0


def snapshot_of(name, pid, place="call_model"):
    """With the fields of a real one: test_live.py holds it to that."""
    own = [(place, f"{name}/agent.py", 41), ("answer", f"{name}/agent.py", 88), ("<module>", f"{name}/main.py", 23)]
    frames = [
        {"function": function, "file": f"{folder}/{file}", "line": line}
        for folder, found in ((_LIBRARY, _LIBRARY_FRAMES), ("/srv/agents", own))
        for function, file, line in found
    ]
    thread = {"tid": pid, "name": "python", "state": "S", "waiting_in": "do_poll", "waiting_on": "reading a socket"}
    process = {"pid": pid, "parent": 1, "name": "python", "state": "S", "command": f"python -m agents {name}"}
    stack = {"tid": pid, "name": "MainThread", "threads": 1, "frames": frames}
    socket = {"pid": pid, "local": "10.0.0.7:51344", "remote": "203.0.113.9:443", "state": "ESTAB", "outbound": True}
    socket |= {"recv_queue": 0, "send_queue": 0, "bytes_received": 5120, "last_received_s": 421, "last_sent_s": 424}
    return {
        "pid": pid,
        "time": "",
        "cause": f"waiting on a socket to 203.0.113.9:443, silent for 7m, in `{place}`, agent.py:41",
        "kind": "socket",
        "fingerprint": Cause(place, "").fingerprint,
        "processes": [process | {"threads": [thread], "stacks": [stack]}],
        "sockets": [socket],
        "transcript_tail": [TRANSCRIPT_TAIL],
        "log_tail": [],
        "missing": {},
        "took_s": 0.21,
    }


def _capture(store, actor, policy, memory, at):
    evidence, gone = describe.evidence(policy, memory), memory.reading.instance is None
    taken = snapshot_of(actor.name, actor.instance.pid, random.Random(actor.name).choice(_PLACES))
    if gone:
        taken |= {"cause": evidence, "fingerprint": Cause(actor.name, "").fingerprint, "processes": [], "sockets": []}
    elif actor.trouble(at) == "loop":
        taken |= {"cause": "busy on the CPU, in `plan`, agent.py:112", "fingerprint": Cause("busy", "").fingerprint}
    taken |= {"state": memory.state, "reason": evidence, "waiting": [] if gone else [f"{int(at) % 9973}.json"]}
    taken |= {"readings": {}, "tests": [test._asdict() for test in describe.tests(policy, memory)]}
    audit.append(store, "snapshot", actor.name, memory.case.incident, {"took_s": 0.21, "snapshot": taken}, at=at)
    return taken


def fleet_home(path, names, callers=(), relayed=(), **entry):
    home = new_home(path)
    daemons = {
        name: {"pidfile": f"/run/agents/{name}.pid", "inbox": f"/srv/agents/{name}/inbox", "start": "agents up"} | entry
        for name in names
    }
    for name in callers:
        daemons[name] = {
            "pidfile": f"/run/agents/{name}.pid",
            "model": ["https://api.example.com"],
            "start": "agents up",
        }
    for name in relayed:
        daemons[name] |= {"model": ["https://api.example.com"], "relay": True}
    home.fleet.write_text(yaml.safe_dump({"notify": [{"command": "true"}], "daemons": daemons}, sort_keys=False))
    return home


def play(home, length_s, troubles=(), *, armed=(), period_s=5, until=None):
    """Record the stretch that ends at `until`, or now, carrying on from whatever the home has."""
    until, fleet = until or time.time(), load_fleet(home)
    rules = fleet.rules
    actors = {
        name: (Actor if daemon.inbox else Caller)(name, number)
        for number, (name, daemon) in enumerate(fleet.daemons.items())
    }
    for each in troubles:
        actors[each.daemon].troubles.append((each.kind, until - each.ago_s, until - each.ago_s + each.lasts_s))
    with Store.open(home) as store, store.transaction():
        memory, reports, snapshots, first = checkpoint.load(store).memory, {}, {}, True
        at, armed = until - length_s, frozenset(armed)
        while at < until:
            elapsed_s = 0.25 if reports else period_s  # a finished snapshot or restart brings the next cycle forward
            at += elapsed_s
            readings = {name: actor.read(at, elapsed_s) for name, actor in actors.items()}
            cycle = Cycle(elapsed_s, period_s, readings, armed, reports=reports)
            decision = step(rules, memory, cycle)
            recording.record(store, rules, memory, cycle, decision, at, anew=first)
            memory, first = decision.memory, False
            for announcements in Announcer(store, rules, memory, snapshots).tell(decision.actions):
                if isinstance(announcements, Page):
                    announcements = (
                        "page",
                        announcements.daemon,
                        announcements.incident,
                        {"title": announcements.title, "body": announcements.text},
                    )
                audit.append(store, *announcements, at=at)
            reports, snapshots = _act(store, decision, actors, rules, at)
        # The long period keeps the home from looking stopped, however slow the test.
        checkpoint.save(store, LastCycle(time.time(), time.monotonic(), boot_id(), HOUR_S, "tick"), memory, actors)
        for name in armed:
            controls._set(store, name, armed_digest=arming.digest(fleet, name), ever_armed=1)


def _act(store, decision, actors, rules, at):
    reports, snapshots = {}, {}
    for action in decision.actions:
        name = action.daemon
        if action.kind is Kind.SNAPSHOT:
            memory = decision.memory.daemons[name]
            snapshots[name] = _capture(store, actors[name], rules.policies[name], memory, at)
            reports[name] = Report(Outcome.SNAPSHOT_STORED, memory.reading.instance)
        elif action.kind is Kind.CUT:
            data = {"pid": actors[name].instance.pid, **describe.call_fields(action.calls[0])}
            audit.append(store, "cut", name, action.incident, data, at=at)
            actors[name].cut(at)
            reports[name] = Report(Outcome.CUT_RETRIED)
        elif action.kind is Kind.RESTART:
            actor = actors[name]
            if actor.trouble(at) != "crash":
                audit.append(
                    store, "kill", name, action.incident, {"reason": f"ending pid {actor.instance.pid}"}, at=at
                )
            actor.restart(at)
            data = {"pid": actor.instance.pid, "reason": f"started as pid {actor.instance.pid}"}
            audit.append(store, "restart", name, action.incident, data, at=at)
            reports[name] = Report(Outcome.RESTART_RAN)
    return reports, snapshots


def call(name, at, outcome=CallOutcome.ANSWERED, **fields):
    """As the relay would record it."""
    attempts = {
        CallOutcome.RECOVERED: (Attempt(Ending.STALLED, 0, 74.5, 1.2, 5), Attempt(Ending.WON, 65, 74.5, 66.1, 74.4)),
        CallOutcome.LOST: tuple(Attempt(Ending.STALLED, sent_s, 540) for sent_s in (0, 60, 120)),
        CallOutcome.FAILED: (Attempt(Ending.ERROR, 0, 0.3),),
    }.get(outcome, (Attempt(Ending.WON, 0, 8, 1.1, 8),))
    if outcome in (CallOutcome.ANSWERED, CallOutcome.RECOVERED):
        fields = {"status": 200, "usage": Usage(2000, 300), "cost_usd": 0.0105} | fields
    fields = {"model": "claude-sonnet-4-5"} | fields
    return Call(round(at * 1e6), name, outcome, attempts[-1].ended_s, attempts, **fields)


def relay(home, made):
    with Store.open(home) as store:
        calls.add(store, made)


def traffic(names, length_s, number):
    """Calls up to now, at a rate that follows the time of day. One in a hundred is recovered, and fewer go wrong."""
    chance, until = random.Random(2), time.time()
    while number:
        at = until - chance.uniform(0, length_s)
        if chance.random() < 0.6 + 0.4 * math.sin(2 * math.pi * at / DAY_S):
            number -= 1
            yield call(chance.choice(names), at, chance.choices(list(CallOutcome), (985, 10, 4, 0.6, 0.4))[0])


def learn(home):
    """Something in every ledger."""
    for pattern, text in (
        ("no-timeout", "Give every model call a deadline, so that a lost reply ends in an error."),
        ("no-timeout", "A read timeout restarts with each keep-alive ping. Bound the whole request."),
        ("poison-message", "Move a message aside after it has frozen a daemon twice."),
        (None, "Café orders arrive in Latin-1: decode them before parsing."),
    ):
        lessons.add(home, text, pattern=pattern, author="operator")
    decisions.add(home, "Restart through systemd.", why="It owns the cgroup.", author="operator")
    decisions.add(home, "Keep freeze_after at 7m.", why="The slowest healthy call took 4m.", author="operator")
    belief = beliefs.add(home, "Most hangs are the provider's.", 0.6, author="triage")
    beliefs.revise(home, belief, evidence="Nine of ten were waiting on its socket.", author="triage", probability=0.85)
    hypotheses.add(
        home, "Streaming ends the hangs.", kill_criterion="One hang in a week.", question=None, author="triage"
    )
    tested = hypotheses.add(
        home, "The proxy drops them.", kill_criterion="A hang without it.", question=None, author="triage"
    )
    hypotheses.close(home, tested, Status.KILLED, evidence="It hung twice with no proxy.", author="operator")
    chance = random.Random(1)
    for number in range(24):
        probability, author = chance.choice((0.1, 0.3, 0.6, 0.8, 0.95)), NAMES[number % 2]
        made = predictions.add(home, f"Batch {number} is done by morning.", probability, "7d", author=author)
        if number < 22:
            predictions.grade(
                home, made, Grade.TRUE if chance.random() < probability else Grade.FALSE, author="operator"
            )


def remember(home):
    """A small pod, in which one event has replaced another."""
    from pod_server.service import Service, ToolSet

    service = Service(home, ToolSet("all"))
    for key, gloss in (
        ("deploy-day", "Deploys go out on Fridays."),
        ("deploy-day-2", "Deploys go out on **Tuesdays**, never before a holiday."),
        ("timeouts", "Every model call needs a deadline: see incident 1."),
        ("retries", "Retry a failed call twice, then page."),
        ("release-checklist", "Run the sims before a deploy."),
    ):
        event = {"key": key, "signal_type": "preference", "value": 0.8, "gloss": gloss}
        service.call("save_event", {"user_id": "ada", **event})
    for source, relationship, target in (
        ("deploy-day-2", "SUPERSEDES", "deploy-day"),
        ("retries", "BUILDS_ON", "timeouts"),
        ("timeouts", "PART_OF", "release-checklist"),
        ("deploy-day-2", "RELATED_TO", "release-checklist"),
    ):
        link = {"source_key": source, "relationship": relationship, "target_key": target}
        service.call("link_events", {"user_id": "ada", **link})
    service.database.close()


def a_night(path, length_s=DAY_S, period_s=5, with_calls=False):
    """Seven daemons: one halted, one blind, one to review, and hangs that restarts have cured.

    With `with_calls`, an eighth is watched by its model calls, and two of them are cut; and five are relayed.
    """
    callers = ["concierge"] * with_calls
    relayed = [*NAMES[:4], *callers] * with_calls
    home = fleet_home(path, NAMES, callers, relayed)
    relay(home, traffic(relayed, 5 * length_s, 12_000 * with_calls))
    troubles = [
        Trouble("support-bot", "hang", 0.8 * length_s),
        Trouble("release-notes", "crash", 0.6 * length_s),
        Trouble("nightly-research", "loop", 0.5 * length_s, 3000),
        Trouble("triage", "hang", 0.33 * length_s),
        Trouble("support-bot", "hang", 0.2 * length_s),
        Trouble("billing-agent", "poison", 4000, DAY_S),
        Trouble("translator", "blind", 2000, DAY_S),
        *(Trouble(name, "hang", share * length_s) for name in callers for share in (0.7, 0.25)),
    ]
    play(home, length_s, troubles, armed={*NAMES, *callers} - {"triage", "nightly-research"}, period_s=period_s)
    learn(home)
    return home


def a_month(path, daemons=50, incidents_a_day=34, days=30, period_s=5, calls_a_day=0):
    """One day is played. Each day is a copy of it, with the daemons trading places. No readings are pruned."""
    names = [f"{NAMES[number % len(NAMES)]}-{number:02}" for number in range(daemons)]
    chance, until = random.Random(0), time.time() // packing.SLICE_S * packing.SLICE_S - packing.SLICE_S
    troubles = [
        Trouble(chance.choice(names), kind, 2500 + number * (DAY_S - 4000) / incidents_a_day, 2000)
        for number, kind in enumerate(
            chance.choices(("hang", "crash", "loop", "blind"), (7, 1, 1, 1), k=incidents_a_day)
        )
    ]
    relayed = names if calls_a_day else ()
    model, home = (fleet_home(each, names, relayed=relayed) for each in (path.with_name(f"{path.name}-day"), path))
    relay(home, traffic(names, days * DAY_S, days * calls_a_day))
    armed = names[: daemons * 9 // 10]
    play(model, DAY_S - 60, troubles, armed=armed, until=until, period_s=period_s)
    play(model, 5, armed=armed, until=until + 30)  # seals the last segment
    with Store.read(model) as source, Store.open(home) as store, store.transaction():
        store.connection.executemany("INSERT INTO policies VALUES (?, ?)", source.execute("SELECT * FROM policies"))
        for back in reversed(range(days)):
            turn = back % daemons
            _copy_day(source, store, back * DAY_S, dict(zip(names, names[turn:] + names[:turn], strict=True)))
    play(home, time.time() - until, armed=armed)
    learn(home)
    return home


def _copy_day(source, store, ago_s, renamed):
    for old, first_at, last_at, timeline in source.execute("SELECT * FROM segments WHERE timeline IS NOT NULL"):
        beats = [beat._replace(at_ms=beat.at_ms - ago_s * 1000) for beat in packing.unpack_timeline(timeline)]
        row = (first_at - ago_s, last_at - ago_s, packing.pack_timeline(beats))
        segment = store.execute("INSERT INTO segments VALUES (NULL, ?, ?, ?)", row).lastrowid
        for _, name, policy, memory, summary, changes in source.execute(
            "SELECT * FROM blocks WHERE segment = ?", (old,)
        ):
            seconds, slices = json.loads(summary)
            moved = json.dumps([seconds, [[number - ago_s // packing.SLICE_S, *rest] for number, *rest in slices]])
            row = (segment, renamed[name], policy, memory, moved, changes)
            store.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?)", row)
    earlier = store.value("SELECT count(*) FROM incidents")
    for entry in audit.entries(source):
        name, number = renamed.get(entry.daemon), entry.incident and entry.incident + earlier
        at, data = datetime.fromisoformat(entry.time).timestamp() - ago_s, json.dumps(entry.data)
        audit.append(store, entry.kind, name, number, json.loads(data.replace(entry.daemon or "", name or "")), at=at)
        if entry.kind == "would_restart" and ago_s:
            audit.append(store, "review", name, number, {"verdict": "right", "by": "operator"}, at=at)
