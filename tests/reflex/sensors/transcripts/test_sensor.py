"""Each test runs as under `watch`, with one sensor, and as under `tick`, with a new one from saved state each read."""

import json
import os
import subprocess
import sys
import threading
import time

import pytest

from nervous.reflex.sensors.work.transcripts import choice, folder
from nervous.reflex.sensors.work.transcripts.discover import pattern_for
from nervous.reflex.sensors.work.transcripts.sensor import TranscriptReading, TranscriptSensor
from tests.reflex.sensors.transcripts.records import (
    COMPLETE,
    STARTED,
    TITLE,
    api_error,
    append,
    assistant,
    chat,
    marker,
    pi,
    result,
    system,
    use,
    user,
)
from tests.support.tools import wait_for

T0 = 1_800_000_000.25


def turn_and_path(reading):
    return reading.turn, reading.path


class Rig:
    """A real process and real files, on a clock that starts with the process."""

    def __init__(self, root, mode):
        self.root, self.mode = root, mode
        self.projects = root / ".claude/projects/work"
        self.children, self.sensor, self.saved = [], None, None
        self.pattern = str(self.projects / "*.jsonl")
        self.started_s = 0
        self.pids = [self.spawn()]

    def spawn(self, name="bot", *arguments, holding=None, cwd=None, **environment):
        with open(holding or os.devnull, "a") as output:
            child = subprocess.Popen(
                [name, "-c", "echo; read line", *arguments],
                executable="/bin/bash",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                cwd=cwd or self.root,
                env={"HOME": str(self.root), **environment},
            )
        self.children.append(child)
        child.stdout.readline()
        return child.pid

    def write(self, name, at_s, *records, stamped_s=None):
        path = append(self.projects / f"{name}.jsonl", *records, at=T0 + (at_s if stamped_s is None else stamped_s))
        os.utime(path, (T0 + at_s, T0 + at_s))
        return path

    def session(self, name, pid=None, **fields):
        path = self.root / f".claude/sessions/{pid or self.pids[0]}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"sessionId": name, "cwd": "", "startedAt": T0 * 1000 + 100} | fields))

    def results(self, at_s):
        self.read(at_s)
        return self.sensor.take_results(job=False, now=T0 + at_s)

    def errors(self, at_s):
        return [each.error for each in self.results(at_s) if each.error]

    def read(self, at_s, terminal=False):
        if self.sensor is None or self.mode == "tick":
            self.sensor = TranscriptSensor(self.pattern, self.saved, resident=False)
        reading = self.sensor.read(self.pids, T0 + self.started_s, terminal, T0 + at_s)
        self.saved = json.loads(json.dumps(self.sensor.save()))
        assert self.saved == self.sensor.save()
        return reading


@pytest.fixture(params=["watch", "tick"])
def rig(tmp_path, request):
    rig = Rig(tmp_path, request.param)
    yield rig
    for child in rig.children:
        child.communicate()


@pytest.fixture(params=["glob", "file"])
def either(rig, request):
    if request.param == "file":
        rig.pattern = str(rig.projects / "a.jsonl")
    return rig


def test_replies_count_once_and_chatter_never(either):
    assert either.read(0) == TranscriptReading("done")
    seen = []
    for at_s, records in enumerate([[user()], [TITLE], [use()], [], [result()], [user()], [assistant(), user()]], 1):
        path = either.write("a", at_s, *records)
        seen.append(either.read(at_s)[:2])
    waiting, running = "awaiting_model", "tool_running"
    turns = [waiting, waiting, running, running, waiting, waiting, waiting]
    assert seen == list(zip(turns, [False, False, True, False, True, False, True], strict=True))
    before = either.saved
    assert either.read(100).path == str(path)
    assert either.saved == before


def test_a_turn_from_before_the_process_is_abandoned(either):
    either.write("a", -86400, user(), use())
    assert either.read(1).turn == "done"
    either.write("a", 2, TITLE)
    assert either.read(3).turn == "done"
    either.write("a", 4, user())
    assert either.read(5).turn == "awaiting_model"
    either.started_s = 6
    either.write("a", 7, TITLE)
    assert either.read(8).turn == "done"


def test_a_prompt_seen_to_arrive_counts_whatever_its_timestamp(either):
    either.write("a", 1, assistant())
    either.read(2)
    either.write("a", 3, user(), stamped_s=-3600)
    assert either.read(4).turn == "awaiting_model"


def test_with_no_timestamps_the_file_s_time_decides(either):
    path = append(either.projects / "a.jsonl", chat("user"))
    os.utime(path, (T0 - 5, T0 - 5))
    assert either.read(1).turn == "done"
    os.utime(append(path, chat("user")), (T0 + 2, T0 + 2))
    assert either.read(3).turn == "awaiting_model"


@pytest.mark.parametrize("seen_before", [True, False])
def test_with_no_timestamps_bookkeeping_does_not_revive_a_predecessor_s_turn(either, seen_before):
    def write(at_s, record):
        os.utime(append(either.projects / "a.jsonl", record), (T0 + at_s, T0 + at_s))

    write(1, chat("user"))
    if seen_before:
        assert either.read(2).turn == "awaiting_model"
    for started_s in (10, 20):
        either.started_s = started_s
        assert either.read(started_s + 1).turn == "done"
    write(22, chat("system"))
    assert either.read(23).turn == "done"
    write(24, chat("user"))
    assert either.read(25).turn == "awaiting_model"


@pytest.mark.parametrize("seen_between", [True, False])
def test_a_turn_goes_on_across_a_rotation_to_a_name_that_the_glob_fits(rig, seen_between):
    for at_s in (10, 20):
        path = rig.write("a", at_s, chat("user"))
        assert rig.read(at_s + 1).turn == "awaiting_model"
        path.rename(path.with_name(f"a-{at_s}.jsonl"))
        if seen_between:
            rig.read(at_s + 2)
        rig.write("a", at_s + 3, chat("assistant"))
        assert rig.read(at_s + 4)[:2] == ("done", True)


def test_a_back_off_lasts_its_declared_time(either):
    either.write("a", 1, user(), system("api_error", retryInMs=60_000))
    assert [either.read(at_s).turn for at_s in (2, 60, 62)] == ["backoff", "backoff", "awaiting_model"]
    either.write("a", 70, assistant(), system("api_error", retryInMs=1000))
    assert either.read(80).turn == "done"


@pytest.mark.parametrize(
    ("asked", "failed"),
    [
        (user(), api_error("quota spent")),
        (STARTED, marker("task_complete", error={"message": "quota spent"})),
        (pi("user"), pi("assistant", stopReason="error", errorMessage="quota spent")),
    ],
)
def test_an_api_error_is_reported_once_a_turn(rig, asked, failed):
    rig.write("a", -10, asked, failed)
    errors = [rig.errors(0)]
    for at_s, records in enumerate([[asked, failed], [], [failed], [asked, failed, asked]], 1):
        rig.write("a", at_s, *records)
        errors.append(rig.errors(at_s))
    assert errors == [[], ["quota spent"], [], [], ["quota spent"]]


def test_a_file_that_is_rotated_or_rewritten_is_read_afresh(either):
    path = either.write("a", 1, user(), use())
    assert either.read(2).turn == "tool_running"
    path.rename(path.with_suffix(".old"))
    either.write("a", 3, user())
    assert either.read(4).turn == "awaiting_model"
    path.write_text("")
    either.write("a", 5, user("Another."), assistant(), *[TITLE] * 9)
    assert either.read(6).turn == "done"


def test_what_cannot_be_read_is_unknown_and_says_why(rig):
    rig.pattern = str(path := rig.write("a", 1, user()))
    rig.read(2)
    path.unlink()
    assert "No such file" in rig.read(3).failure
    os.mkfifo(path)
    assert "not a regular file" in rig.read(4).failure
    path.unlink()
    path.write_text("plain log\n")
    reading = rig.read(5)
    assert reading.turn == "unknown"
    assert "is not a Claude Code" in reading.failure


def test_a_glob_over_too_many_names_is_refused(rig, monkeypatch):
    monkeypatch.setattr(folder, "LIMIT_ENTRIES", 2)
    for name in "abc":
        rig.write(name, -1, user())
    assert "names to look through" in rig.read(1).failure


@pytest.mark.parametrize("pattern", ["**/*.jsonl", "**", ".claude/projects/work", ".claude/*/w[o]rk/?.jsonl"])
def test_ways_to_write_the_pattern(rig, pattern):
    rig.pattern = f"{rig.root}/{pattern}"
    path = rig.write("a", 1, user())
    path.with_name("l.jsonl").symlink_to(path)
    assert turn_and_path(rig.read(2)) == ("awaiting_model", str(path))


def test_two_live_files_are_unknown(rig):
    rig.write("a", 1, user())
    rig.write("b", 2, user())
    for at_s in (3, 86400):
        reading = rig.read(at_s)
        assert reading.turn == "unknown"
        assert "a.jsonl" in reading.failure
        assert "b.jsonl" in reading.failure


def test_a_new_file_takes_over_from_a_finished_one_until_that_is_written_again(rig):
    rig.write("a", 1, user())
    rig.read(2)
    rig.write("a", 3, assistant())
    path = rig.write("b", 4, user())
    reading = rig.read(5)
    assert (reading.turn, reading.replied, reading.path) == ("awaiting_model", True, str(path))
    rig.write("a", 6, user(), assistant())
    assert rig.read(7).turn == "unknown"


def test_a_stranger_s_finished_file_stops_mattering_but_an_open_one_is_never_adopted(rig):
    rig.write("ours", 1, assistant())
    rig.read(2)
    rig.write("theirs", 3, user())
    rig.write("ours", 4, assistant())
    rig.write("theirs", 5, user())
    assert rig.read(2 * choice.QUIET_S).turn == "unknown"
    rig.write("theirs", 2000, assistant())
    rig.write("ours", 2001, user())
    assert rig.read(2001 + choice.QUIET_S).turn == "awaiting_model"


def test_two_fresh_files_at_first_sight_are_doubted_for_a_while(rig):
    rig.write("a", 1, assistant())
    rig.write("b", 2, user())
    assert [rig.read(at_s).turn for at_s in (3, 3 + choice.FIRST_LOOK_S)] == ["unknown", "awaiting_model"]


def test_the_file_that_the_process_holds_open_is_its_own(rig):
    ours = rig.write("ours", 1, STARTED, COMPLETE)
    rig.write("theirs", 2, STARTED)
    rig.pids.append(rig.spawn(holding=ours))
    assert turn_and_path(rig.read(3)) == ("done", str(ours))


def test_among_its_own_files_the_one_with_an_open_turn_counts(rig):
    first = rig.write("first", 1, STARTED, COMPLETE)
    second = rig.write("second", 2, STARTED, COMPLETE)
    rig.pids += [rig.spawn(holding=first), rig.spawn(holding=second)]
    rig.write("first", 3, STARTED)
    assert turn_and_path(rig.read(4)) == ("awaiting_model", str(first))
    rig.write("second", 5, STARTED)
    assert rig.read(6).turn == "unknown"


def test_a_file_that_a_stranger_holds_open_is_not(rig):
    rig.spawn(holding=rig.write("theirs", 1, STARTED))
    assert turn_and_path(rig.read(2)) == ("done", None)


def test_an_agent_s_file_is_the_one_for_its_folder(rig):
    rig.pids = [rig.spawn("pi")]
    rig.write("theirs", 1, {"type": "session", "id": "1", "cwd": "/elsewhere"}, pi("user"))
    assert rig.read(2).turn == "done"
    ours = rig.write("ours", 3, {"type": "session", "id": "2", "cwd": str(rig.root)}, pi("user"))
    assert turn_and_path(rig.read(4)) == ("awaiting_model", str(ours))


def test_a_shell_loop_between_its_runs_takes_no_codex_session_from_another_folder(rig):
    rig.pids = [rig.spawn("bash")]
    rig.write("theirs", 1, {"type": "session_meta", "payload": {"id": "1", "cwd": "/elsewhere"}}, STARTED)
    assert turn_and_path(rig.read(2)) == ("done", None)
    ours = rig.write("ours", 3, {"type": "session_meta", "payload": {"id": "2", "cwd": str(rig.root)}}, STARTED)
    assert turn_and_path(rig.read(4)) == ("awaiting_model", str(ours))


def test_claude_code_names_its_own_file(rig):
    rig.write("theirs", 2, user())
    rig.session("theirs", rig.spawn())
    assert turn_and_path(rig.read(3)) == ("done", None)
    ours = rig.write("ours", 1, user(), use())
    rig.write("unclaimed", 2, user())
    rig.session("ours")
    assert turn_and_path(rig.read(4)) == ("tool_running", str(ours))


def test_a_session_file_gone_stale_on_clear_is_seen_through(rig):
    rig.session("old")
    rig.write("old", 1, user())
    new = rig.write("new", 5, user("<command-name>/clear</command-name>"))
    assert turn_and_path(rig.read(6)) == ("done", str(new))
    rig.session("other", rig.spawn())
    assert rig.read(7).turn == "unknown"


@pytest.mark.parametrize(
    ("session", "entrypoint", "terminal", "expected"),
    [
        (None, "cli", True, ("awaiting_model", True)),
        (None, "cli", False, ("awaiting_model", False)),
        (None, "sdk-cli", True, ("awaiting_model", False)),
        ({}, "cli", True, ("awaiting_model", True)),
        ({"status": "busy"}, "cli", True, ("awaiting_model", False)),
        ({"status": "busy", "startedAt": T0 * 1000 - 60_000}, "cli", True, ("awaiting_model", True)),
        ({"status": "busy", "procStart": "1"}, "cli", True, ("awaiting_model", True)),
        ({"status": "waiting"}, "cli", True, ("awaiting_human", False)),
        ({"status": "idle"}, "cli", True, ("done", False)),
    ],
)
def test_when_a_permission_prompt_is_ruled_out(either, session, entrypoint, terminal, expected):
    either.write("a", 1, user(entrypoint=entrypoint))
    if session is not None:
        either.session("a", **session)
    reading = either.read(2, terminal)
    assert (reading.turn, reading.may_be_prompt) == expected


def test_claude_code_set_to_wait_out_usage_limits_is_never_killed(rig):
    rig.pids = [rig.spawn(CLAUDE_CODE_RETRY_WATCHDOG="1")]
    rig.session("a", status="busy")
    rig.write("a", 1, user())
    reading = rig.read(2)
    assert reading.may_be_prompt
    assert "usage limit" in reading.doubt


def test_a_codex_turn_with_no_prompt_may_be_a_shell_line(rig):
    rig.write("a", 1, STARTED)
    assert rig.read(2, terminal=True).may_be_prompt
    rig.write("a", 3, {"type": "turn_context", "payload": {}})
    assert not rig.read(4, terminal=True).may_be_prompt


def test_a_codex_that_shares_its_server_is_unknown(rig):
    path = rig.write("a", 1, STARTED)
    first, server = rig.spawn("codex"), rig.spawn("codex", "app-server", "--managed-daemon", holding=path)
    rig.pids = [first, server]
    assert rig.read(2).turn == "awaiting_model"
    second = rig.spawn("codex")
    assert "--no-daemon" in rig.read(3).failure
    rig.pids, rig.started_s = [second], 0.5
    assert "--no-daemon" in rig.read(4).failure


@pytest.mark.parametrize("saved", [7, "x", [], {}, {"format": 99}, {"format": 1, "cursors": {"a": [1]}}])
def test_saved_state_that_makes_no_sense_is_dropped(rig, saved):
    rig.saved = saved | {"pattern": rig.pattern} if isinstance(saved, dict) else saved
    rig.write("a", 1, user())
    assert rig.read(2).turn == "awaiting_model"


def test_events_reveal_a_new_file_and_spare_the_listing(tmp_path, monkeypatch):
    listings, threads = [], set(threading.enumerate())
    monkeypatch.setattr(folder, "RELIST_S", 3600)
    list_files = folder.list_files
    monkeypatch.setattr(folder, "list_files", lambda *where: listings.append(where) or list_files(*where))
    leaving, staying = (TranscriptSensor(f"{tmp_path}/*/*.jsonl", None, resident=True) for _ in range(2))
    started_at = time.time() - 1

    def turn(sensor):
        return sensor.read([os.getpid()], started_at, False, time.time()).turn

    assert [turn(leaving), turn(staying), turn(staying)] == ["done"] * 3
    assert len(listings) == 2
    leaving.close()
    append(tmp_path / "new/a.jsonl", user())
    wait_for(lambda: turn(staying) == "awaiting_model")
    staying.close()
    wait_for(lambda: set(threading.enumerate()) <= threads, "watchdog's threads to end")


def test_tick_does_not_import_watchdog(tmp_path):
    program = f"""if True:
        import sys
        from nervous.reflex.sensors.work.transcripts.sensor import TranscriptReading, TranscriptSensor
        TranscriptSensor({f"{tmp_path}/*.jsonl"!r}, None, resident=False).read([], 1, False, 2)
        sys.exit("watchdog" in sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_pattern_for_a_live_agent(rig):
    (work := rig.root / "é [w].x").mkdir()
    dashed = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in str(work))
    assert pattern_for(rig.pids) is None
    assert pattern_for([*rig.pids, rig.spawn("claude", cwd=work)]) == f"{rig.root}/.claude/projects/{dashed}/*.jsonl"
    assert pattern_for([rig.spawn("/opt/codex", CODEX_HOME="/srv/c")]) == "/srv/c/sessions/*/*/*/rollout-*.jsonl"
    rig.pattern = pattern_for([rig.spawn("pi", cwd=work)])
    rig.projects = rig.root / f".pi/agent/sessions/-{str(work).replace('/', '-')}--"
    rig.write("a", 1, pi("user"))
    assert rig.read(2).turn == "awaiting_model"


def test_claude_code_at_work_outside_the_pattern_is_not_taken_for_idle(rig):
    rig.session("elsewhere", status="busy")
    assert "elsewhere.jsonl is not at" in rig.read(1).failure


def test_one_json_array_is_not_taken_for_a_half_written_line(rig):
    rig.pattern = str(path := rig.write("a", 1))
    path.write_text(json.dumps([chat("user")]))
    assert rig.read(2).turn == "unknown"
