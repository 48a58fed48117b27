"""All of one daemon's sensors, and the reading that they make together."""

import importlib
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from nervous.common.home import Home
from nervous.common.host import boot_id, started_at
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Failure, Instance, Presence, Reading, Reply, Sensor, Turn
from nervous.reflex.core.signs import MEASURES, Sign
from nervous.reflex.managers.lookup import locator_for
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.exits import ExitLog
from nervous.reflex.sensors.look import Look, SignSensor
from nervous.reflex.sensors.memory import tree_memory_bytes
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import Tree
from nervous.reflex.sensors.sockets.table import SocketTable
from nervous.reflex.sensors.work.inbox import Inbox

if TYPE_CHECKING:
    from nervous.reflex.sensors.calls.addresses import Addresses
    from nervous.reflex.sensors.calls.sensor import CallSensor
    from nervous.reflex.sensors.relay.sensor import RelaySensor
    from nervous.reflex.sensors.work.probe import ProbeSensor
    from nervous.reflex.sensors.work.transcripts.sensor import TranscriptSensor

_OPEN_TURNS = frozenset({Turn.AWAITING_MODEL, Turn.TOOL_RUNNING, Turn.AWAITING_HUMAN, Turn.BACKOFF})
_NAMED_MESSAGES = 5


class Subject(NamedTuple):
    """What a snapshot or restart needs to know of a daemon, copied so that another thread can hold it."""

    members: tuple[Instance, ...]
    locator: Any  # as saved
    waiting: tuple[str, ...]  # the oldest messages
    transcript: str | None


class _Waiting(NamedTuple):
    pending: int
    reply: Reply
    failures: tuple[Failure, ...]


class _Blind(NamedTuple):
    failures: tuple[Failure, ...]


class DaemonSensor:
    def __init__(
        self, home: Home, daemon: Daemon, saved: Any, *, resident: bool, addresses: "Addresses | None" = None
    ) -> None:
        self.home, self.daemon, self.addresses = home, daemon, addresses
        kept = _still_true(saved or {}, daemon)
        self.locator = locator_for(home, daemon, kept.get("locator"))
        self.locator.hurried = resident
        self.tree = Tree((Instance(*member) for member in kept.get("tree", ())), self.locator.known)
        self.signs: dict[Sign, SignSensor] = {
            sign: importlib.import_module(f"nervous.reflex.sensors.life.{sign}").sensor(daemon, kept.get(sign))
            for sign, measure in MEASURES.items()
            if measure.always or sign in daemon.policy.signs
        }
        self.calls = self.new_call_sensor(kept.get("calls"))
        self.relay: RelaySensor | None = None
        if daemon.policy.relayed:
            from nervous.reflex.sensors.relay import sensor as relay

            self.relay = relay.RelaySensor(home, daemon.name, (saved or {}).get("relay"))
        self.exits = ExitLog(home, daemon.name, (saved or {}).get("exits")) if daemon.job else None
        self.probes: list[ProbeSensor] = []
        self.transcript: TranscriptSensor | None = None
        queues = iter(kept.get("queues", ()))
        if daemon.probes:
            from nervous.reflex.sensors.work import probe

            self.probes = [probe.ProbeSensor(each, daemon.folder, next(queues, None)) for each in daemon.probes]
        self.queues: list[ProbeSensor | Inbox] = list(self.probes)
        if daemon.inbox:
            self.queues.append(Inbox(daemon.inbox, next(queues, None)))
        if daemon.transcript:
            from nervous.reflex.sensors.work.transcripts import sensor

            self.transcript = sensor.TranscriptSensor(daemon.transcript, kept.get("transcript"), resident=resident)
        self.transcript_path: str | None = None
        self.must_save = False  # a new supervisor would miss a member of its tree, or count some result twice
        self.unreported_reply = Reply.NONE  # one that was taken from a queue and has not yet gone into a reading
        self._memory_limit = daemon.policy.thresholds.memory_limit_bytes
        self._last = Reading(Presence.UNSURE)
        self._last_parts: object = None  # what the last reading was made of, if that was of a daemon at rest

    def new_call_sensor(self, saved: Any) -> "CallSensor | None":
        if not self.daemon.watches_sockets:
            return None
        from nervous.reflex.sensors.calls import addresses, sensor

        self.addresses = self.addresses or addresses.Addresses(None)
        return sensor.CallSensor(self.daemon, self.addresses, saved)

    def save(self) -> dict[str, Any]:
        self.must_save = False
        return {
            "boot": boot_id(),
            "process": _process_key(self.daemon),
            "work": _work_key(self.daemon),
            "model": _model_key(self.daemon),
            "locator": self.locator.save(),
            "tree": self.tree.instances(),
            **{sign.value: sensor.save() for sign, sensor in self.signs.items()},
            "calls": self.calls and self.calls.save(),
            "relay": self.relay and self.relay.save(),
            "exits": self.exits and self.exits.save(),
            "queues": [queue.save() for queue in self.queues],
            "transcript": self.transcript and self.transcript.save(),
        }

    def subject(self) -> Subject:
        self.locator.doubt()
        waiting = [message for sensor in self.queues for message in sensor.queue.oldest(_NAMED_MESSAGES)]
        return Subject(self.tree.instances(), self.locator.save(), tuple(waiting), self.transcript_path)

    def close(self) -> None:
        if self.transcript is not None:
            self.transcript.close()

    def read(self, table: ProcessTable, sockets: SocketTable, span_s: float) -> Reading:
        """The very same object as last time if nothing has changed, which lets the core skip an idle daemon."""
        parts = self._ask_sensors(table, sockets)
        if parts == self._last_parts:
            return self._last

        fields = _merged(parts)
        instance = fields["instance"]
        if self.relay is not None and self.relay.has_seen_a_call:
            fields["unwatched"] = False
        if instance is not None:
            look = Look(self.tree.members, table, sockets, span_s)
            if self.transcript is not None:
                self._add_transcript(fields, self.transcript, instance, look)
            self._add_measures(fields, look)
            fields["counts_work"] = bool(fields.get("calls") and (self.queues or self.transcript))
        if self.transcript is not None:
            self._add_turn_results(fields, self.transcript)
        reading = Reading(**fields) if instance else _without_a_process(fields)
        counted = bool(reading.results or reading.tokens)
        measured = reading.pending != 0 or reading.calls or reading.relayed or self.transcript or self._memory_limit
        self.must_save |= counted
        self._last_parts = None if measured or counted else parts
        if reading != self._last:
            self._last = reading
        return self._last

    def _ask_sensors(self, table: ProcessTable, sockets: SocketTable) -> list[Any]:
        """Each gives some of the reading's fields, under their names there."""
        located = self.locator.locate(table)
        instance = located.instance
        if instance is not None and instance != self.tree.root:
            self._rest()
            self.calls = self.new_call_sensor(None)
        self.must_save |= self.tree.follow(table, instance)
        parts: list[Any] = [located]
        if self.queues or self.unreported_reply or self.daemon.job:
            parts.append(self._read_queues(running=instance is not None))
        if self.calls is not None and instance is not None:
            try:
                parts.append(self.calls.read(self.tree.members, sockets))
            except (SensorError, OSError) as error:
                parts.append(_Blind((_failure(Sensor.CALLS, "its model calls", error),)))
        if self.exits is not None:
            parts.append(self.exits.read())
        if self.relay is not None:
            parts.append(self.relay.read(instance, sockets))
        return parts

    def _read_queues(self, *, running: bool) -> _Waiting:
        pending = int(self.daemon.job and running)
        reply, self.unreported_reply = self.unreported_reply, Reply.NONE
        failures: tuple[Failure, ...] = ()
        for queue in self.queues:
            try:
                count, moved = queue.read()
            except SensorError as error:
                failures += (Failure(Sensor.WORK, str(error)),)
            else:
                pending, reply = pending + count, max(reply, moved)
        return _Waiting(pending, reply, failures)

    def _add_transcript(
        self, fields: dict[str, Any], transcript: "TranscriptSensor", instance: Instance, look: Look
    ) -> None:
        processes = look.processes.processes
        has_terminal = any(processes[pid].has_terminal for pid in look.members if pid in processes)
        told = transcript.read(look.members, started_at(instance.start_ticks), has_terminal, time.time(), look.sockets)
        self.transcript_path = told.path
        fields["turn"] = told.turn
        fields |= {"tool": fields.get("tool") or told.tool, "open_turn": told.open_turn or fields.get("open_turn")}
        fields["pending"] += told.turn in _OPEN_TURNS
        if fields["pending"]:
            fields |= {"may_be_prompt": bool(told.doubt), "note": told.doubt or told.loop}
        if told.replied:  # a repeated tool call is life, but no answer
            fields["reply"] = max(fields["reply"], Reply.IN_TURN if told.advanced else Reply.OUT_OF_TURN)
        if told.failure or told.turn is Turn.UNKNOWN:
            why = told.failure or "its transcript's last turn cannot be made out"
            fields["failures"] += (Failure(Sensor.WORK, why),)

    def _add_turn_results(self, fields: dict[str, Any], transcript: "TranscriptSensor") -> None:
        """Also while no process runs, since a job's run may begin and end between two looks."""
        if results := transcript.take_results(job=self.daemon.job, now=time.time()):
            fields["results"] += results
            if self.relay is None:
                fields["tokens"] = sum(each.tokens or 0 for each in results)

    def _add_measures(self, fields: dict[str, Any], look: Look) -> None:
        if self._memory_limit:
            try:
                fields["memory_bytes"] = tree_memory_bytes(look.members, self._memory_limit)
            except OSError as error:
                fields["failures"] += (_failure(Sensor.MEMORY, "its memory", error),)
        if any(each.sensor is Sensor.WORK for each in fields["failures"]):
            fields["pending"] = None
            return
        # Signs of life are costly to read, so only a daemon with work has them read. New work gets a new baseline.
        in_a_call = fields.get("calls") or fields.get("relayed")
        for sign, sensor in self.signs.items():
            measure = MEASURES[sign]
            if fields["pending"] or (measure.serves_calls and in_a_call):
                try:
                    fields[measure.field] = sensor.measure(look)
                except (SensorError, OSError) as error:
                    fields["failures"] += (_failure(Sensor(sign), measure.what, error),)
            else:
                sensor.reset()

    def _rest(self) -> None:
        for sensor in self.signs.values():
            sensor.reset()


def _merged(parts: Iterable[Any]) -> dict[str, Any]:
    """Where two sensors give one field, their failures and results add up, and otherwise the later one wins."""
    fields: dict[str, Any] = {"pending": 0, "reply": Reply.NONE, "failures": (), "results": ()}
    for part in parts:
        for name, value in zip(part._fields, part, strict=True):
            if name in ("failures", "results"):
                fields[name] += value
            elif value or name not in fields:
                fields[name] = value
    return fields


def _without_a_process(fields: dict[str, Any]) -> Reading:
    reading = Reading(**fields)
    if reading.presence is Presence.UNSURE:
        return reading._replace(pending=None, note="", failures=(Failure(Sensor.PROCESS, reading.note),))
    return reading._replace(pending=None if reading.failures else reading.pending, failures=())


def _failure(sensor: Sensor, what: str, error: SensorError | OSError) -> Failure:
    return Failure(sensor, f"{what} cannot be read: {error.strerror}" if isinstance(error, OSError) else str(error))


def _process_key(daemon: Daemon) -> str:
    return f"{daemon.found_by} {daemon.target}" + (f" {daemon.tmux_socket}" if daemon.tmux_socket else "")


def _work_key(daemon: Daemon) -> str:
    return f"{daemon.inbox} {[(probe.text, str(probe.database)) for probe in daemon.probes]} {daemon.transcript}"


def _model_key(daemon: Daemon) -> str:
    return " ".join(map(str, daemon.model)) + " auto" * daemon.model_auto


def _still_true(saved: dict[str, Any], daemon: Daemon) -> dict[str, Any]:
    """What was saved, less anything that an edit or a reboot has overtaken."""
    kept: dict[str, Any] = {}
    if saved.get("work") == _work_key(daemon):
        kept |= {key: saved[key] for key in ("queues", "transcript")}
    if saved.get("process") == _process_key(daemon):
        if saved["boot"] == boot_id():
            kept |= {key: saved.get(key) for key in ("locator", "tree", *MEASURES)}
            if saved.get("model") == _model_key(daemon):
                kept["calls"] = saved["calls"]
        elif known := saved["locator"]["known"]:
            kept["locator"] = saved["locator"] | {"known": (known[0], -1)}
    return kept
