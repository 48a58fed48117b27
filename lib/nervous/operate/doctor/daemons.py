"""Check each daemon with the supervisor's own sensors: its process, its work, its signs of life and its restart."""

import os
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress

from nervous.common.home import Home
from nervous.common.host import hides_processes
from nervous.operate.add import jobs, schedules
from nervous.operate.doctor import calls, commands, relay, stacks
from nervous.operate.doctor.finding import Check, Finding
from nervous.reflex.actions.terminate import refusal
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Instance, Presence, Reading, Sensor
from nervous.reflex.core.signs import Sign
from nervous.reflex.readings.daemon import DaemonSensor
from nervous.reflex.readings.fleet import FleetSensor
from nervous.reflex.sensors.calls.addresses import Addresses
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.life.tcp import TcpSensor
from nervous.reflex.sensors.process.match import matching
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.sockets.table import SocketTable
from nervous.reflex.store import checkpoint, controls
from nervous.reflex.store.database import STORE_ERRORS, Store

PROCESS, WORK, SIGNS, RESTART, PROC, SCHEDULE = map(Check, ("process", "work", "signs", "restart", "proc", "schedule"))
_CHECKED_ELSEWHERE = (Sensor.PROCESS, Sensor.WORK, Sensor.TCP, Sensor.CALLS, Sensor.RELAY)


def findings(home: Home, fleet: Fleet, search_path: str | None) -> Iterator[Finding]:
    saved, stopped, call_seen = _stored(home)
    addresses = Addresses(None)
    calls.resolve(addresses, [each for daemon in fleet.daemons.values() for each in (*daemon.model, *daemon.channels)])
    with closing(FleetSensor(home, saved, resident=False)) as sensors:
        sensors.use(fleet.daemons)
        readings = _read(sensors)
        yield from _hidden_processes(sensors.table)
        roots = {name: reading.instance for name, reading in readings.items() if reading.instance}
        for name, sensor in sensors.daemons.items():
            reading, others = readings[name], {root: other for other, root in roots.items() if other != name}
            if name in stopped and reading.instance is None:
                yield PROCESS.about(name).ok(f"A person stopped it. `nervous start {name}` starts it")
            else:
                yield _process(sensor.daemon, reading, others)
            members = sensor.tree.members if reading.instance else {}
            yield from calls.findings(sensor.daemon, members, addresses, reading, call_seen=name in call_seen)
            yield from relay.of_daemon(home, sensor.daemon, members)
            yield from _schedule(home, sensor.daemon)
            yield from _work(sensor, reading)
            yield from _signs(sensor, reading)
            yield from _helpers(sensor.daemon, sensors.table)
            yield from _restart(home, sensor, sensors.table, others, search_path)
            yield from stacks.of_daemon(name, sensors.table, sensor.tree.instances())


def _stored(home: Home) -> tuple[dict[str, object], set[str], set[str]]:
    """The supervisor's saved sensors; the daemons that a person stopped; and those that have been seen to call."""
    with suppress(*STORE_ERRORS, ValueError), Store.read(home) as store:
        stopped = {name for name, control in controls.read(store).items() if control.stopped_at is not None}
        call_seen = {name for name, memory in checkpoint.load(store).memory.daemons.items() if memory.watch.call_seen}
        return checkpoint.load_sensors(store), stopped, call_seen
    return {}, set(), set()


def _schedule(home: Home, daemon: Daemon) -> Iterator[Finding]:
    """Whether cron tells how each run of a job ended."""
    check = SCHEDULE.about(daemon.name)
    lines = schedules.cron_jobs() if daemon.job and daemon.found_by is FoundBy.MATCH else []
    if (job := next((each for each in lines if jobs.runs(each, daemon)), None)) is None:
        return
    if jobs.records_exits(home, job, daemon.name):
        yield check.ok("Its crontab line records the exit status of each run")
    else:
        missed = daemon.policy.thresholds.expect_every_s and not daemon.transcript
        yield check.warning(
            "cron keeps no exit status, so a run that fails is not seen"
            + (", and one that falls between two looks counts as missed" if missed else ""),
            f"With `crontab -e`, {jobs.how_to_record_exits(home, daemon.name)}",
        )


def _hidden_processes(table: ProcessTable) -> Iterator[Finding]:
    if hides_processes(table.processes):
        yield PROC.warning(
            "/proc is mounted with `hidepid`, so the daemons and helpers of other users cannot be seen",
            "If there are any, run nervous as their user or as root, or join the group in that mount's `gid=` option.",
        )


def _read(sensors: FleetSensor) -> dict[str, Reading]:
    probes = [probe for sensor in sensors.daemons.values() for probe in sensor.probes]
    for probe, thread in [(probe, probe.ask(now=True)) for probe in probes]:
        if thread is not None:
            thread.join(probe.probe.timeout_s + 2)
    readings = sensors.read(0)
    # A daemon has no reading while its model is still being looked up. The sensor gives up within seconds.
    while len(readings) < len(sensors.daemons):
        time.sleep(0.1)
        readings |= sensors.read(0, skipped=readings)
    return readings


def _process(daemon: Daemon, reading: Reading, others: Mapping[Instance, str]) -> Finding:
    check = PROCESS.about(daemon.name)
    if reading.instance is not None and reading.instance in others:
        twin = others[reading.instance]
        message = f"It and {twin} are the same process, pid {reading.instance.pid}, so neither is ever restarted"
        return check.problem(message, "Keep one of the two entries, or make each name a process of its own.")
    if reading.instance is not None:
        return check.ok(f"It is pid {reading.instance.pid}, found by `{daemon.found_by}`")
    if reading.presence is Presence.UNSURE:
        why = next(failure.why for failure in reading.failures if failure.sensor is Sensor.PROCESS)
        return check.problem(f"It is UNKNOWN, and so never restarted: {why}", _fix_for_finding_it(daemon))
    if daemon.job:
        return check.ok("No run is under way")
    if reading.presence is Presence.STOPPED:
        fix = f"If it should run, start it with its manager; if not, take it out of {daemon.folder / 'fleet.yaml'}."
        return check.warning(f"It is not running: {reading.note}", fix)
    if daemon.found_by is FoundBy.PIDFILE and os.path.lexists(daemon.target):
        return check.problem(f"The pidfile {daemon.target} is stale: {reading.note}", _fix_for_finding_it(daemon))
    fix = f"Run `nervous start {daemon.name}`" if daemon.start else "Start it"
    if daemon.found_by is not FoundBy.START:
        fix += f". If it is running, correct its `{daemon.found_by}`: `nervous add --pid PID` drafts an entry"
    return check.problem(f"It is not running: {reading.note}", fix)


def _fix_for_finding_it(daemon: Daemon) -> str:
    if daemon.found_by is FoundBy.PIDFILE:
        start = f"run `nervous start {daemon.name}`" if daemon.start else "start it"
        return (
            f"If the daemon is down, remove the stale file (`rm {shlex.quote(daemon.target)}`) and {start}. If it is"
            " running, have it write its own pid there, or use `match`."
        )
    if daemon.found_by is FoundBy.MATCH:
        return (
            f"See the candidates with `pgrep -af -- {shlex.quote(daemon.target)}`. End the extra copy, make `match` fit"
            " only one of them, or use a `pidfile`."
        )
    return f"Correct its `{daemon.found_by}`, or run nervous as a user who can ask its manager."


def _work(sensor: DaemonSensor, reading: Reading) -> Iterator[Finding]:
    daemon, check = sensor.daemon, WORK.about(sensor.daemon.name)
    if not daemon.policy.sees_work:
        yield check.problem(
            "Hangs cannot be seen, since nothing says what work is waiting for it. Only a crash can",
            "Add `model`, `inbox`, `transcript`, `pending_command` or `pending_sql` to its entry.",
        )
        return
    # Each queue is asked again, since a reading of a daemon that is down leaves their failures out.
    failures = [failure.why for failure in reading.failures if failure.sensor is Sensor.WORK]
    for queue in sensor.queues:
        try:
            queue.read()
        except SensorError as error:
            failures.append(str(error))
    for why in dict.fromkeys(failures):
        yield check.problem(f"Its work cannot be seen, so a hang cannot either: {why}", _fix_for_work(daemon, why))
    if daemon.transcript and reading.instance and not failures and sensor.transcript_path is None:
        fix = "If it has had work since it started, correct `transcript`; `nervous transcript FILE` reads one."
        yield check.warning(f"No transcript of this process fits {daemon.transcript} yet", fix)
    elif not failures and reading.instance is not None and (sensor.queues or daemon.transcript or daemon.job):
        yield check.ok(f"Its work can be seen: {reading.pending} waiting")


def _fix_for_work(daemon: Daemon, why: str) -> str:
    if why.startswith("the inbox"):
        return f"Make {daemon.inbox} a folder that this user can list, or correct `inbox`."
    if why.startswith("pending_command"):
        return f"Run the command in {daemon.folder}. It must print a count, or one id a line, within its `timeout`."
    if why.startswith("pending_sql"):
        return "Correct its `database` or `query`, which must select a count or the waiting ids."
    return "Correct `transcript`, so that it fits only this daemon's files; `nervous transcript FILE` reads one."


def _signs(sensor: DaemonSensor, reading: Reading) -> Iterator[Finding]:
    """Sockets are read here even for an idle daemon: the supervisor would meet the failure only once work arrives."""
    policy = sensor.daemon.policy
    failures = [each.why for each in reading.failures if each.sensor not in _CHECKED_ELSEWHERE]
    if reading.instance is not None and policy.sees_work and Sign.TCP in policy.signs:
        try:
            TcpSensor().read(sensor.tree.members, sockets := SocketTable())
            sockets.by_inode()
        except (SensorError, OSError) as error:
            failures.append(str(error) if isinstance(error, SensorError) else f"its sockets cannot be read: {error}")
    for why in failures:
        yield SIGNS.about(sensor.daemon.name).problem(
            f"A sign of life cannot be measured, so it is UNKNOWN whenever it has work: {why}",
            "Run nervous as the daemon's user or as root, or leave that sign out of its `signs`.",
        )


def _helpers(daemon: Daemon, table: ProcessTable) -> Iterator[Finding]:
    for pattern in daemon.helpers:
        if not matching(re.compile(pattern), table, table.processes):
            yield SIGNS.about(daemon.name).warning(
                f"No process fits its helper `{pattern}`, so a long wait on that helper would look like a hang",
                "Start the helper, or correct the pattern under `helpers`.",
            )


def _restart(
    home: Home, sensor: DaemonSensor, table: ProcessTable, others: Mapping[Instance, str], search_path: str | None
) -> Iterator[Finding]:
    daemon, check = sensor.daemon, RESTART.about(sensor.daemon.name)
    if daemon.policy.remedy is Remedy.NONE:
        fix = "Add `start`, or `restart` if it has its own manager."
        yield check.warning("It is watched and paged about, but nothing says how to bring it back", fix)
        return
    obstacles = [check.problem(*each) for each in commands.obstacles(home, daemon, search_path)]
    signalled = daemon.policy.remedy is not Remedy.MANAGER and sensor.tree.root not in others
    if signalled and (why := refusal(table, sensor.tree.instances(), others)):
        fix = f"Make `{daemon.found_by}` name the daemon's own process, and run nervous outside it, as its user."
        obstacles.append(check.problem(f"A restart would be refused: {why}", fix))
    yield from obstacles or [check.ok("Nothing was found in the way of a restart")]
