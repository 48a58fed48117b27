"""Save and load the last cycle's state, so that the next cycle can carry on from it, even in a new process."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from nervous.common.redact import scrub
from nervous.reflex.core.memory import FleetMemory, Memory
from nervous.reflex.core.policy import Policy, Rules
from nervous.reflex.core.reading import Reading
from nervous.reflex.store import codec
from nervous.reflex.store.codec import dumps, encode
from nervous.reflex.store.database import Store

_readings: dict[str, tuple[Reading, object]] = {}  # by daemon, the last one stored, with its JSON


class LastCycle(NamedTuple):
    """When a cycle ran, and who ran it."""

    at: float
    monotonic_s: float
    boot: str
    period_s: float
    runner: str  # watch or tick
    pid: int = 0
    start_ticks: int = 0
    tick_at_s: float | None = None  # monotonic, of the last tick's first cycle
    tick_gaps_s: tuple[float, ...] = ()
    problem: str | None = None  # with the settings files
    stop: bool = False
    keeper_trouble: str | None = None


class Checkpoint(NamedTuple):
    last_cycle: LastCycle | None
    memory: FleetMemory  # of daemons that have left fleet.yaml too: a budget is not forgotten with an entry
    policies: Mapping[str, Policy]  # of the daemons being watched, in the order of fleet.yaml


def load(store: Store) -> Checkpoint:
    with store.view():
        row = store.execute("SELECT pulse, memory FROM supervisor").fetchone()
        daemons = store.execute("SELECT * FROM daemons ORDER BY position").fetchall()
        policies = {number: policy(store, number) for number in {row[2] for row in daemons}}
        incidents = store.value("SELECT max(id) FROM incidents") or 0
    last_cycle = codec.loads(LastCycle, row[0]) if row else None
    fleet = codec.loads(FleetMemory, row[1]) if row else FleetMemory()
    return Checkpoint(
        last_cycle,
        fleet._replace(
            daemons={name: codec.loads(Memory, memory) for name, _, _, memory in daemons},
            incidents=max(fleet.incidents, incidents),
        ),
        {name: policies[number] for name, position, number, _ in daemons if position is not None},
    )


def policy(store: Store, number: int) -> Policy:
    return codec.loads(Policy, store.value("SELECT body FROM policies WHERE id = ?", (number,)))


def save_roster(store: Store, rules: Rules, memory: FleetMemory) -> None:
    """Write every daemon that is being watched, with its policy and its memory."""
    numbers = {}
    for each in set(rules.policies.values()):
        store.execute("INSERT OR IGNORE INTO policies (body) VALUES (?)", (dumps(each),))
        numbers[each] = store.value("SELECT id FROM policies WHERE body = ?", (dumps(each),))
    store.execute("UPDATE daemons SET position = NULL")
    store.connection.executemany(
        "INSERT OR REPLACE INTO daemons VALUES (?, ?, ?, ?)",
        (
            (name, position, numbers[each], dumps(memory.daemons.get(name) or Memory()))
            for position, (name, each) in enumerate(rules.policies.items())
        ),
    )


def save(store: Store, last_cycle: LastCycle, memory: FleetMemory, changed: Iterable[str]) -> None:
    store.execute(
        "INSERT OR REPLACE INTO supervisor VALUES (1, ?, ?)", (dumps(last_cycle), dumps(memory._replace(daemons={})))
    )
    store.connection.executemany(
        "UPDATE daemons SET memory = ? WHERE name = ?",
        [(_memory_text(name, memory.daemons[name]), name) for name in changed],
    )


def _memory_text(name: str, memory: Memory) -> str:
    """A waiting daemon's reading stays the same object for many cycles, and is half of the cost of its memory."""
    known = _readings.get(name)
    if known is None or known[0] is not memory.reading:
        known = _readings[name] = memory.reading, codec.dump(memory.reading)
    return encode(codec.dump(memory, reading=known[1]))


def load_sensors(store: Store) -> dict[str, Any]:
    return {name: json.loads(saved) for name, saved in store.execute("SELECT * FROM sensors")}


def save_sensors(store: Store, saved: Mapping[str, object]) -> None:
    rows = [(name, _redacted_text(state)) for name, state in saved.items()]
    store.connection.executemany("INSERT OR REPLACE INTO sensors VALUES (?, ?)", rows)


def load_page_groups(store: Store) -> object:
    return json.loads(store.value("SELECT saved FROM page_groups") or "null")


def save_page_groups(store: Store, saved: object) -> None:
    store.execute("INSERT OR REPLACE INTO page_groups VALUES (1, ?)", (_redacted_text(saved),))


def _redacted_text(state: object) -> str:
    text = encode(state)
    return encode(scrub(state, only_sentences=True)) if " " in text else text
