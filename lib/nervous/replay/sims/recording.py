"""Turn an incident into a sim."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.reflex.config.document import LIMIT_BYTES, parse
from nervous.reflex.config.rulebook import Rulebook
from nervous.reflex.config.settings import load_fleet, load_rulebook, rulebook_path
from nervous.reflex.core.calls import REQUEST_BYTES
from nervous.reflex.core.policy import HEALTHY, Policy, Signal, State
from nervous.reflex.core.reading import Presence, Reply
from nervous.reflex.core.replay import Recorded, replay
from nervous.reflex.store import incidents
from nervous.reflex.store.database import Store
from nervous.reflex.store.history import Block, History
from nervous.reflex.store.incidents import Incident
from nervous.replay.sims.check import first_miss
from nervous.replay.sims.play import play
from nervous.replay.sims.reader import read_scenario
from nervous.replay.sims.scenario import Scenario
from nervous.replay.sims.writer import Excerpt, write
from nervous.replay.tuning.rerun import Rerun

LEAD_IN_READINGS = 12
LONGEST_SEQUEL_READINGS = 2000  # of an incident that nothing ended
_LOOK_BACK_S = 86400


def record_incident(home: Home, number: int, *, overwrite: bool = False) -> Path:
    """The incident's sim under `home.sims`. One that is already there is left as it is: a person may have edited it."""
    with Store.read(home) as store, store.view():
        incident = incidents.get(store, number)
        path = home.sims / f"incident-{incident.id}-{incident.daemon}.yaml"
        if path.exists() and not overwrite:
            return path
        policy, records, opened = _readings(History(store), incident)
    rulebook = load_rulebook(rulebook_path(home))
    excerpt = _shortest_excerpt(incident, policy, records, opened, rulebook)
    if incident.review == "wrong":
        # A false alarm is kept as what must not happen again, under the settings that are meant to prevent it.
        with suppress(NervousError):
            policy = load_fleet(home).daemon(incident.daemon).policy._replace(muted=tuple(Signal))
        excerpt = replace(excerpt, policy=policy, occurrences={}, false_alarm=True)
    text = write(excerpt, rulebook)
    if len(text.encode()) > LIMIT_BYTES:
        raise NervousError(f"Incident {number} has too many readings for a sim's limit of {LIMIT_BYTES:,} bytes.")
    home.sims.mkdir(mode=0o700, exist_ok=True)
    write_atomically(path, text)
    return path


def _readings(history: History, incident: Incident) -> tuple[Policy, list[Recorded], int]:
    """The policy of the time, the readings around the incident, and which of them opened it."""
    until = incident.closed_at or incident.opened_at + _LOOK_BACK_S
    blocks = list(history.blocks(incident.daemon, incident.opened_at - _LOOK_BACK_S, until + 1))
    timed = [(record, block.policy) for block in blocks for record in _without_signals(block)]
    # The log's time may be a little after its cycle's, so take the nearest reading that could have opened it.
    near = [
        (abs(record.at - incident.opened_at), index)
        for index, (record, _) in enumerate(timed)
        if incident.requested or incident.state in HEALTHY or record.state not in HEALTHY
    ]
    if not near or min(near)[0] > 60:
        raise NervousError(f"The readings of incident {incident.id} are not in the store, so it cannot become a sim.")
    opened = min(near)[1]
    closed = bisect_left(timed, until + 0.002, opened + 1, key=lambda each: each[0].at)
    acted = next((index for index in range(opened, closed) if timed[index][0].state is incident.state), opened)
    policy = timed[acted][1]._replace(muted=tuple(Signal))
    records = [record for record, _ in timed]
    if any(block.policy != timed[acted][1] for block in blocks):
        # A sim has one set of settings, so the verdicts from before or after an edit become those of the incident's.
        rerun = Rerun(policy)
        replayed = (each for block in blocks for each in rerun.through(block))
        records = [record._replace(state=memory.state or record.state) for record, memory, _ in replayed]
    return policy, records[: min(closed, acted + LONGEST_SEQUEL_READINGS)], opened


def _without_signals(block: Block) -> Sequence[Recorded]:
    """With the rulebook's own verdicts. A signal can rest on days of readings, and has no part in an incident."""
    if not any(record.state in (State.OVERDUE, State.UNKNOWN) for record in block.records):
        return block.records
    replayed = replay(block.policy._replace(muted=tuple(Signal)), block.memory, block.records)
    return [
        record._replace(state=memory.state) if memory.state in HEALTHY and record.state is not State.FROZEN else record
        for record, memory in replayed
    ]


def _shortest_excerpt(
    incident: Incident, policy: Policy, records: Sequence[Recorded], opened: int, rulebook: Rulebook
) -> Excerpt:
    """The shortest excerpt that gives the live verdicts when it is played with no memory of earlier readings."""
    for start in _starts(records, opened):
        lead_in = start
        while lead_in > max(0, start - LEAD_IN_READINGS) and records[lead_in - 1].state in HEALTHY:
            lead_in -= 1
        excerpt = Excerpt(incident, policy, records[lead_in:], opened - lead_in)
        occurrences = {}
        for index, frame in enumerate(play(_scenario(excerpt, rulebook))):
            if checked := [each for each in frame.occurrences if each.name != "cut_verified"]:
                occurrences[index] = checked
            if any(occurrence.name == "restart" for occurrence in frame.occurrences):
                excerpt = replace(excerpt, records=excerpt.records[: index + 1])
                break
        excerpt = replace(excerpt, occurrences=occurrences)
        if first_miss(_scenario(excerpt, rulebook)) is None:
            return excerpt
    raise NervousError(
        f"Incident {incident.id} cannot become a sim: some of the readings that led to it were not stored."
        " `nervous backtest` can still replay it."
    )


def _starts(records: Sequence[Recorded], opened: int) -> Iterator[int]:
    """Readings from which silence and latency counted afresh, the latest few first."""
    onset = opened
    while onset and records[onset].state not in HEALTHY and records[onset - 1].state is records[onset].state:
        onset -= 1
    if records[onset].reading.calls:
        yield _oldest_request(records, onset)
    if records[onset].reading.relayed:  # their readings carry their own times
        yield onset
    tries = 0
    for index in range(onset, 0, -1):
        reading, before = records[index].reading, records[index - 1].reading
        at_rest = reading.pending == 0 and not (reading.calls or reading.relayed)
        at_rest = at_rest or reading.presence in (Presence.GONE, Presence.STOPPED)
        if at_rest or reading.reply is Reply.IN_TURN or reading.instance not in (None, before.instance):
            yield index
            if (tries := tries + 1) == 3:
                break
    yield 0


def _oldest_request(records: Sequence[Recorded], onset: int) -> int:
    """The reading in which the oldest of the calls that were open at the onset began."""
    unexplained = {seen.id for seen in records[onset].reading.calls}
    for index in range(onset, 0, -1):
        unexplained &= {seen.id for seen in records[index].reading.calls if seen.sent_bytes < REQUEST_BYTES}
        if not unexplained:
            return index
    return 0


def _scenario(excerpt: Excerpt, rulebook: Rulebook) -> Scenario:
    """As its file would be read, but with the branches of the time, whatever the rulebook has become."""
    scenario = read_scenario(parse(write(excerpt, rulebook), f"the sim of incident {excerpt.incident.id}"), rulebook)
    return replace(scenario, rules=scenario.rules._replace(policies={excerpt.incident.daemon: excerpt.policy}))
