"""Read pending work from a command or a query. Each run has its own thread, so that it never holds up a cycle."""

import functools
import hashlib
import re
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from nervous.common import commands, threads
from nervous.common.errors import NervousError
from nervous.common.files import decode
from nervous.common.redact import redact_keys, redact_prose
from nervous.common.text import one_line
from nervous.common.times import format_duration
from nervous.reflex.config.daemon import Probe
from nervous.reflex.core.reading import Reply
from nervous.reflex.sensors.errors import NotYet, SensorError
from nervous.reflex.sensors.work.queue import MAX_MESSAGES, Queue

_COUNT = re.compile(r"(?:\(integer\) )?(-?[0-9]{1,18})(?:\.0+)?")  # redis-cli's form too
_ID_COLUMN = re.compile(r"(?:.*_)?(?:row|uu)?id|seq|key", re.IGNORECASE)
_AGGREGATE = re.compile(r"\s*select\s+(?:count|sum|total|exists)\s*\(", re.IGNORECASE)
_LIMIT_BYTES = 8 * 1024 * 1024
# The longest that a restart waits for a probe's next run to be due.
LONGEST_WAIT_S = 60.0
# Cycles are not exactly an interval apart. One that comes after this share of it still runs the probe.
_EARLIEST_CYCLE = 0.9


@functools.lru_cache(maxsize=4096)
def _as_id(line: str) -> str:
    """A line may be a message's text. It is saved between cycles, so it must hold no secret, and still be distinct."""
    clean = redact_prose(line[:1000]) if " " in line else redact_keys(line[:1000])
    if clean == line[:1000]:
        return line[:200]
    return f"{clean[:190]} #{hashlib.sha256(line.encode(errors='replace')).hexdigest()[:8]}"


class ProbeSensor:
    def __init__(self, probe: Probe, folder: Path, saved: Any = None) -> None:
        self.probe, self.folder = probe, folder
        self.name = "pending_sql" if probe.database else "pending_command"
        self.queue = Queue(saved and saved[0])
        self._lists_ids: bool = saved[1] if saved else False
        self._asked_at_s: float | None = saved[2] if saved else None
        self._failure: str | None = saved[3] if saved else None
        self._interval_s = 0.0
        self._answered = False
        self._moved = Reply.NONE
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def save(self) -> Any:
        with self._lock:
            return self.queue.save(), self._lists_ids, self._asked_at_s, self._failure

    def ask(self, interval_s: float = 0.0, *, now: bool = False) -> threading.Thread | None:
        """Start a run if one is due, and return its thread. `interval_s` is the period of a probe without `every`."""
        with self._lock:
            # Under `tick` each cycle is a new process, whose first call is always due.
            due = now or self._due_in_s() <= 0
            self._interval_s = interval_s
            if threads.is_running(self._thread):
                return None
            if not due:
                self._answered = True
                return None
            return self._start()

    def refresh(self) -> None:
        """Wait for an answer that is newer than this call, since a kill must not rest on an old one.

        The run keeps to the probe's period, unless that would hold up the restart and its page for too long.
        """
        called_at_s = time.monotonic()
        self._wait_for_run()
        if (wait_s := self._due_in_s()) <= LONGEST_WAIT_S:
            time.sleep(max(0, wait_s))
        with self._lock:
            asked_by_a_cycle = called_at_s < (self._asked_at_s or 0) <= time.monotonic()
            if not asked_by_a_cycle and not threads.is_running(self._thread):
                self._start()
        self._wait_for_run()

    def read(self) -> tuple[int, Reply]:
        with self._lock:
            running = threads.is_running(self._thread)
            if running and time.monotonic() - (self._asked_at_s or 0) > self.probe.timeout_s + 1:
                raise SensorError(f"{self.name} did not finish within {format_duration(self.probe.timeout_s)}")
            if not self._answered:
                raise NotYet
            if self._failure is not None:
                raise SensorError(self._failure)
            moved, self._moved = self._moved, Reply.NONE
            return self.queue.count, moved

    def _due_in_s(self) -> float:
        if self._asked_at_s is None or (since_s := time.monotonic() - self._asked_at_s) < 0:  # before a reboot
            return 0.0
        return (self.probe.every_s or self._interval_s * _EARLIEST_CYCLE) - since_s

    def _wait_for_run(self) -> None:
        if thread := self._thread:
            thread.join(self.probe.timeout_s + 1)

    def _start(self) -> threading.Thread | None:
        self._asked_at_s = time.monotonic()
        self._thread = threads.start(self._run)
        if self._thread is None:
            self._failure, self._answered = f"{self.name} was not run: {threads.AT_THE_LIMIT}", True
        return self._thread

    def _run(self) -> None:
        try:
            lines, gives = self._query(self.probe.database) if self.probe.database else (self._command(), None)
            with self._lock:
                self._moved = max(self._moved, self._take(lines, self.probe.gives or gives))
                self._failure, self._answered = None, True
        except Exception as error:  # any error at all, or the last answer would stand for ever
            why = error if isinstance(error, SensorError | NervousError) else f"broke: {one_line(repr(error))}"
            with self._lock:
                self._failure, self._answered = f"{self.name} {why}", True

    def _take(self, lines: list[str], gives: str | None) -> Reply:
        if len(lines) > MAX_MESSAGES:
            raise SensorError(f"gave more than the limit of {MAX_MESSAGES:,} ids: give a count")
        number = _COUNT.fullmatch(lines[0]) if len(lines) == 1 else None
        # One number alone is a count, unless this probe has shown that it lists ids.
        if number and gives != "ids" and (gives == "count" or not self._lists_ids):
            if int(number[1]) < 0:
                raise SensorError(f"gave a negative count, {number[1]}")
            return self.queue.counted(int(number[1]))
        if gives == "count":
            raise SensorError(f"gave `{one_line(' '.join(lines), 60)}`, which is not a count")
        if number and number[1] == "0" and gives is None:
            return self.queue.listed(())
        if gives is None and self.queue.count and not self._lists_ids and len(lines) == 1:
            raise SensorError(f"gave `{one_line(lines[0], 60)}` after giving counts: set `gives` to count or ids")
        self._lists_ids = True
        return self.queue.listed(map(_as_id, lines))

    def _command(self) -> list[str]:
        result = commands.run(self.probe.text, self.probe.timeout_s, cwd=self.folder, limit_bytes=_LIMIT_BYTES)
        # `grep -c` prints 0 and exits with 1 when there is nothing.
        if result.failure and not (result.status == 1 and result.output.strip() == b"0" and not result.errors):
            raise SensorError(result.failure)
        return [line.strip() for line in decode(result.output, "output").split("\n") if line.strip()]

    def _query(self, database: Path) -> tuple[list[str], str | None]:
        deadline = time.monotonic() + self.probe.timeout_s
        try:
            uri = f"{database.as_uri()}?mode=ro"
            with closing(sqlite3.connect(uri, timeout=self.probe.timeout_s, uri=True)) as connection:
                connection.text_factory = lambda raw: raw.decode(errors="replace")
                connection.execute("PRAGMA query_only = ON")
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
                cursor = connection.execute(self.probe.text)
                rows = cursor.fetchmany(MAX_MESSAGES + 1)
        except sqlite3.Error as error:
            late = time.monotonic() > deadline
            why = f"no answer within {format_duration(self.probe.timeout_s)} ({error})" if late else error
            raise SensorError(f"failed on {database}: {why}") from error
        if cursor.description is None:
            raise SensorError("is not a SELECT")
        if _AGGREGATE.match(self.probe.text) and len(rows) == 1:
            return [str(rows[0][0] or 0)], "count"
        if rows == [(None,)]:
            rows = []
        return [str(row[0]) for row in rows], "ids" if _ID_COLUMN.fullmatch(cursor.description[0][0]) else None
