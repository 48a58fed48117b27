"""Which processes are the daemon's: no stranger is adopted, no leftover survives, and no second copy is started.

The locator and the actions are driven in this process, on real daemons.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

from nervous.common.errors import NervousError
from nervous.common.host import age_s, read_stat
from nervous.reflex.actions import launch, stop, terminate
from nervous.reflex.actions.gate import Gate
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core.reading import Presence
from nervous.reflex.managers.lookup import locator_for
from nervous.reflex.sensors.process import candidates, invocation, remains
from nervous.reflex.sensors.process.table import ProcessTable
from tests.support.fleet import DAEMONS, MARK, alive
from tests.support.tools import wait_for


class Forking:
    """daemons/forking.py, looked at as `tick` does: with a new scan, and only what the last look saved."""

    def __init__(self, fleet, found_by, *options, name="bot", **entry):
        self.fleet, self.name, self.folder, self.saved = fleet, name, fleet.root / name, None
        self.folder.mkdir()
        os.mkfifo(self.folder / "orders")
        self.script = shutil.copy(DAEMONS / "forking.py", self.folder / "agent.py")
        self.words = [sys.executable, "-S", str(self.script), str(self.folder), *options]
        keys = {"pidfile": str(self.folder / "pid"), "match": re.escape(str(self.script)), "start": None}
        fleet.edit(name, **{found_by: keys[found_by], "start": shlex.join(self.words), "grace": "1s"} | entry)

    def pids(self, file):
        path = self.folder / file
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def by_hand(self, *more, **options):
        process = self.fleet.spawn([*self.words, *more], **options)
        wait_for(lambda: process.pid in self.pids("starts" if (self.folder / "wait").exists() else "pid"))
        return process

    def locator(self):
        return locator_for(self.fleet.home, load_fleet(self.fleet.home).daemons[self.name], self.saved)

    def look(self):
        locator = self.locator()
        located = locator.locate(ProcessTable.scan())
        self.saved = json.loads(json.dumps(locator.save()))
        return located

    def pid(self):
        return (instance := self.look().instance) and instance.pid

    def start(self):
        home, locator = self.fleet.home, self.locator()
        with launch.launch_lock(home, self.name) as lock:
            launch.prepare(home, locator.daemon)
            return launch.start(home, locator.daemon, Gate(home.stop), os.urandom(8).hex(), lock, locator).instance.pid

    def stop(self):
        locator = self.locator()
        stop.stop(self.fleet.home, locator.daemon, Gate(self.fleet.home.stop), locator, (), {})

    def order(self, act, pid):
        (self.folder / "orders").write_text(act)
        wait_for(lambda: not alive(pid))


@pytest.fixture(autouse=True)
def marked(fleet, monkeypatch):
    """What is launched from this process is ended with the fleet. A handover is short, so that tests need not wait."""
    monkeypatch.setenv(MARK, str(fleet.root))
    monkeypatch.setattr(remains, "HANDOVER_TICKS", 30)


def kill(process):
    process.kill()
    process.wait()


def outlive_startup(pid):
    wait_for(lambda: age_s(read_stat(pid).start_ticks) > 0.4)


def open_in_unknown_editor(fleet, *files):
    editor = shutil.copy(shutil.which("cat"), fleet.root / "quill")
    return fleet.spawn([editor, *files, "-"], stdin=subprocess.PIPE)


@pytest.mark.parametrize("seen_first", [True, False])
def test_an_editor_is_not_adopted(fleet, seen_first):
    bot = Forking(fleet, "match", start="./run.sh")
    editor = open_in_unknown_editor(fleet, bot.script)
    if seen_first:
        daemon = bot.by_hand()
        assert bot.pid() == daemon.pid
        kill(daemon)
    assert bot.look().presence is Presence.GONE
    bot.stop()
    assert editor.poll() is None


def test_a_tool_in_the_daemons_own_language_is_not_adopted(fleet):
    bot = Forking(fleet, "match")
    (fleet.root / "lint.py").write_text("input()")
    words = [sys.executable, "-S", fleet.root / "lint.py", bot.script]
    earlier = fleet.spawn(words, stdin=subprocess.PIPE)
    daemon = bot.by_hand()
    outlive_startup(earlier.pid)
    assert bot.pid() == daemon.pid
    kill(daemon)
    assert bot.look().presence is Presence.GONE
    later = fleet.spawn(words, stdin=subprocess.PIPE)  # for all that we know, a profiler that runs the daemon
    assert f"pid {later.pid} (lint.py), which is not the program" in bot.look().note
    assert bot.look().presence is Presence.UNSURE
    kill(earlier)
    assert f"pid {later.pid}" in fleet.run("start", "--adopt", "bot").stdout
    assert bot.pid() == later.pid


@pytest.mark.parametrize("found_by", ["match", "pidfile"])
@pytest.mark.parametrize("own_session", [True, False])
def test_forked_workers_are_not_the_daemon_and_are_ended(fleet, found_by, own_session):
    bot = Forking(fleet, found_by, "worker")
    daemon = bot.by_hand(start_new_session=own_session)
    assert bot.pid() == daemon.pid
    bot.order("fork_and_crash", daemon.pid)  # one worker has been seen, and one has not
    assert bot.look().presence is Presence.GONE
    with pytest.raises(NervousError, match="left from its last run"):
        bot.start()
    bot.stop()
    assert [alive(pid) for pid in bot.pids("workers")] == [False, False]


def test_workers_that_no_one_ended_do_not_hide_the_next_daemon(fleet):
    bot = Forking(fleet, "match", "worker")
    first = bot.by_hand()
    assert bot.pid() == first.pid
    kill(first)
    second = bot.by_hand()
    assert [bot.pid(), bot.pid()] == [second.pid, second.pid]


@pytest.mark.parametrize("found_by", ["match", "pidfile", "start"])
@pytest.mark.parametrize("act", ["fork_into_new_session_and_crash", "run_in_new_session_and_crash"])
def test_a_child_in_a_new_session_that_no_look_saw_is_ended(fleet, found_by, act):
    bot = Forking(fleet, found_by)
    pid = bot.start()
    wait_for(lambda: bot.pid() == pid)
    bot.order(act, pid)
    assert bot.look().presence is Presence.GONE
    bot.stop()
    assert [alive(pid) for pid in bot.pids("workers")] == [False]


def test_a_fork_that_detached_unseen_from_a_daemon_that_we_did_not_start_is_not_guessed_at(fleet):
    bot = Forking(fleet, "pidfile")
    daemon = bot.by_hand()
    assert bot.pid() == daemon.pid
    bot.order("fork_into_new_session_and_crash", daemon.pid)
    located = bot.look()
    assert located.presence is Presence.UNSURE and f"pid {bot.pids('workers')[0]} " in located.note


def test_a_fork_that_daemonized_and_left_the_pidfile_behind_is_not_ended(fleet):
    bot = Forking(fleet, "pidfile")
    daemon = bot.by_hand()
    assert bot.pid() == daemon.pid
    bot.order("daemonize", daemon.pid)
    assert "may be a copy" in bot.look().note
    with pytest.raises(NervousError, match="may be a copy"):
        bot.stop()
    assert alive(*bot.pids("workers"))


def test_a_fork_of_the_daemons_parent_is_not_its_leftover(fleet):
    bot = Forking(fleet, "pidfile", "worker")
    parent = bot.by_hand()
    (daemon,) = bot.pids("workers")
    (bot.folder / "pid").write_text(f"{daemon}\n")
    assert bot.pid() == daemon
    bot.order("fork_into_new_session_and_crash", parent.pid)
    os.kill(daemon, signal.SIGKILL)
    wait_for(lambda: not alive(daemon))
    assert bot.locator().remains(ProcessTable.scan()).leftovers() == []


def suspected_copy(bot, wrapper=(), **options):
    """After the daemon's death, a copy that one look has seen while it was starting."""
    first = bot.by_hand()
    outlive_startup(bot.pids("workers")[-1])
    assert bot.pid() == first.pid
    kill(first)
    bot.stop()
    (bot.folder / "wait").touch()
    bot.fleet.spawn([*wrapper, *bot.words], **options)
    wait_for(lambda: len(bot.pids("starts")) == 2)
    assert "may be a copy" in bot.look().note
    (bot.folder / "wait").unlink()
    wait_for(lambda: bot.pids("pid") != [first.pid])
    return bot.pids("pid")[0]


@pytest.mark.parametrize("wrapper", [(), ("timeout", "1d")], ids=["bare", "wrapped"])
@pytest.mark.parametrize("own_session", [True, False])
@pytest.mark.parametrize("worker", ["worker", "detached"])
def test_a_copy_that_wrote_the_pidfile_and_died_between_two_looks_was_the_daemon(fleet, wrapper, own_session, worker):
    bot = Forking(fleet, "pidfile", worker)
    copy = suspected_copy(bot, wrapper, start_new_session=own_session)
    os.kill(copy, signal.SIGKILL)
    wait_for(lambda: bot.look().presence is Presence.GONE)
    bot.stop()
    assert not alive(bot.pids("workers")[-1])
    started = bot.start()
    wait_for(lambda: bot.pid() == started)


@pytest.mark.parametrize("doubt", ["another pid", "a later fork"])
def test_the_forks_of_a_copy_are_not_ended_while_one_may_be_the_daemon(fleet, doubt):
    bot = Forking(fleet, "pidfile", "worker")
    copy = suspected_copy(bot)
    bot.order("fork_into_new_session_and_crash", copy)
    if doubt == "another pid":
        (bot.folder / "pid").write_text(f"{bot.pids('starts')[0]}\n")
    os.utime(bot.folder / "pid", (0, time.time() - 60))
    assert "may be a copy" in bot.look().note
    assert bot.locator().remains(ProcessTable.scan()).leftovers() == []


def test_what_start_brought_up_before_the_daemon_outlives_a_restart_but_not_a_stop(fleet):
    bot = Forking(fleet, "pidfile")
    database = f"setsid -f sh -c 'echo $$ > {bot.folder}/database; exec sleep 86400'"
    fleet.edit("bot", start=f"{database}; sleep 0.2; {shlex.join(bot.words)}; true")
    bot.start()
    pid = wait_for(bot.pid)
    ended = terminate.tree_to_end(fleet.home, bot.locator().daemon, ProcessTable.scan(), bot.look().instance, ())
    assert pid in dict(ended) and bot.pids("database")[0] not in dict(ended)
    bot.stop()
    assert not alive(pid) and not alive(*bot.pids("database"))


def test_a_daemon_that_daemonizes_or_starts_itself_again_is_followed(fleet):
    bot = Forking(fleet, "match", "daemonize")
    (bot.folder / "wait").touch()
    starter = bot.by_hand()
    outlive_startup(starter.pid)
    assert bot.pid() == starter.pid
    (bot.folder / "wait").unlink()
    starter.wait()
    (daemon,) = wait_for(lambda: bot.pids("pid"))
    assert bot.pid() == daemon

    (bot.folder / "wait").touch()
    bot.order("start_itself_again", daemon)
    wait_for(lambda: len(bot.pids("starts")) == 3)
    assert bot.pid() == bot.pids("starts")[-1]


@pytest.mark.parametrize(("found_by", "more"), [("pidfile", ()), ("pidfile", ("--v2",)), ("match", ("--v2",))])
def test_a_copy_started_by_hand_stops_every_start(fleet, found_by, more):
    bot = Forking(fleet, found_by)
    if found_by == "match":
        fleet.edit("bot", match=re.escape(" ".join(bot.words[2:])) + "$")
    first = bot.by_hand()
    assert bot.pid() == first.pid
    kill(first)
    (bot.folder / "wait").touch()
    copy = bot.by_hand(*more, cwd="/")
    located = bot.look()
    assert located.presence is Presence.UNSURE and f"pid {copy.pid} " in located.note
    with pytest.raises(NervousError, match="another copy may be running"):
        bot.start()
    kill(copy)
    assert bot.look().presence is Presence.GONE


def test_a_copy_with_a_changed_flag_stops_every_start_unless_another_entry_claims_it(fleet):
    bot = Forking(fleet, "pidfile", "--model", "a")
    first = bot.by_hand()
    assert bot.pid() == first.pid
    outlive_startup(first.pid)
    kill(first)
    (bot.folder / "wait").touch()
    bot.words[-1] = "b"
    copy = bot.by_hand()
    assert f"pid {copy.pid} " in bot.look().note and bot.look().presence is Presence.UNSURE
    assert Forking(fleet, "match", name="twin", match=re.escape(f"{bot.folder} --model b")).pid() == copy.pid
    assert bot.look().presence is Presence.GONE


def test_the_same_program_on_other_work_is_no_copy(fleet):
    bot, twin = Forking(fleet, "pidfile"), Forking(fleet, "pidfile", name="twin")
    first = bot.by_hand()
    assert bot.pid() == first.pid
    kill(first)
    twin.words[2] = str(bot.script)
    twin.by_hand()
    assert bot.look().presence is Presence.GONE


def test_another_daemon_with_the_very_same_command_is_no_copy(fleet):
    words = [shutil.which("sleep"), "86400"]
    bots = [Forking(fleet, "start", name=name, start=shlex.join(words)) for name in ("one", "two")]
    pids = [bot.start() for bot in bots]
    os.kill(wait_for(bots[0].pid), signal.SIGKILL)
    wait_for(lambda: not alive(pids[0]))
    assert bots[0].look().presence is Presence.GONE and bots[1].pid() == pids[1]


def test_a_shell_loop_that_would_start_it_again_counts_as_a_copy(fleet):
    bot = Forking(fleet, "pidfile")
    (fleet.root / "loop.sh").write_text(f"while true; do\n  {shlex.join(bot.words)}\n  sleep 86400\ndone\n")
    loop = fleet.spawn(["sh", fleet.root / "loop.sh"])
    os.kill(wait_for(bot.pid), signal.SIGKILL)
    wait_for(lambda: "shell loop" in bot.look().note)
    kill(loop)
    assert bot.look().presence is Presence.GONE


@pytest.mark.parametrize(("status", "presence"), [(0, Presence.UNSURE), (1, Presence.GONE)])
def test_a_start_that_may_have_handed_over_has_until_start_within(fleet, status, presence):
    bot = Forking(fleet, "pidfile", start=f"exit {status}", start_within="1h")
    pid = bot.start()
    wait_for(lambda: not alive(pid))
    assert bot.look().presence is presence
    fleet.edit("bot", start_within="0.01s")
    wait_for(lambda: bot.look().presence is Presence.GONE)


def test_a_start_that_hangs_is_given_up_and_one_that_works_is_not(fleet):
    limits = {"start_within": "0.5s", "freeze_after": "1.5s", "cpu_rate": "1%"}
    hung, busy = Forking(fleet, "pidfile", **limits), Forking(fleet, "pidfile", "busy", name="busy", **limits)
    fleet.edit("bot", start="sleep 86400")
    (busy.folder / "wait").touch()
    busy.start()
    pid = hung.start()
    assert hung.look().presence is Presence.UNSURE

    def given_up():
        assert busy.look().presence is Presence.UNSURE
        return "has hung while starting" in hung.look().note

    wait_for(given_up)
    assert hung.look().presence is Presence.GONE
    hung.stop()
    assert not alive(pid)


@pytest.mark.parametrize("found_by", ["match", "pidfile"])
def test_overlapping_runs_are_shown_one_at_a_time(fleet, found_by):
    job = Forking(fleet, found_by, job=True, start=None)
    runs = []
    for _ in range(3):
        runs.append(job.by_hand())
        assert job.pid() == runs[0].pid
        time.sleep(0.02)  # so that their start times differ
    for run in runs:
        assert job.pid() == run.pid
        job.stop()
        run.wait()
    assert job.look().presence is Presence.GONE


def test_a_busy_run_does_not_hide_a_hung_one(fleet):
    job = Forking(fleet, "match", job=True, start=None, freeze_after="1s", cpu_rate="1%")
    (job.folder / "wait").touch()
    busy = job.by_hand("busy")
    assert job.pid() == busy.pid
    hung = job.by_hand()
    hung.send_signal(signal.SIGSTOP)
    wait_for(lambda: job.pid() == hung.pid)


def test_a_loop_that_sleeps_between_runs_is_not_a_run(fleet):
    job = Forking(fleet, "match", job=True, start=None)
    fleet.spawn(["sh", "-c", f"while sleep 86400; do {shlex.join(job.words)}; done"])
    assert job.look().presence is Presence.GONE


def test_a_process_that_execs_during_the_look_is_not_a_run(fleet, monkeypatch):
    job = Forking(fleet, "match", job=True, start=None)
    script = f"read _ < {job.folder}/orders; exec sleep 86400; {shlex.join(job.words)}"
    shell, real = psutil.Process(fleet.spawn(["sh", "-c", script]).pid), candidates.sort
    wait_for(lambda: script in shell.cmdline())

    def sort_after_exec(*arguments):
        (job.folder / "orders").write_text("go\n")
        wait_for(lambda: shell.cmdline() == ["sleep", "86400"])
        return real(*arguments)

    monkeypatch.setattr(candidates, "sort", sort_after_exec)
    assert job.look().presence is Presence.GONE


@pytest.mark.parametrize(
    ("line", "is_copy"),
    [
        ("python3.12 -u bot.py --name a", True),
        ("python bot.py --verbose --name a", True),
        ("python bot.py", True),
        ("cd /; ./FOLDER/bot.py --name a > log 2>&1 &", True),
        ("KEY=1 nohup uv run --frozen python bot.py --name a", True),
        ("sh -c 'sleep 5; exec python bot.py --name a'", True),
        ("python bot.py --name b", False),
        ("vim bot.py --name a", False),
        ("sh -c 'less bot.py'", False),
        ("python -m pylint bot.py", False),
        ("cd /; python bot.py --name a", False),
    ],
)
def test_what_counts_as_a_copy(tmp_path, line, is_copy):
    (tmp_path / "bot.py").touch()
    daemon = invocation.parse(["python", "bot.py", "--name", "a"], str(tmp_path))
    commands = invocation.in_shell_line(line.replace("/FOLDER", str(tmp_path)), str(tmp_path))
    launched = [each for command in commands for each in invocation.with_launched(command)]
    assert any(each.may_be_copy_of(daemon) for each in launched) == is_copy


def test_the_supervisor_ends_the_workers_of_a_crash_and_a_start_that_hangs(fleet):
    bot = Forking(fleet, "pidfile", "worker", start_within="2s", freeze_after="2s", stay_up="0s")
    hangs_once = f"[ -e {bot.folder}/hung ] || {{ echo $$ > {bot.folder}/hung; exec sleep 86400; }}"
    fleet.edit("bot", start=f"{hangs_once}; exec {shlex.join(bot.words)}")
    first = bot.by_hand()
    fleet.arm(bot)
    fleet.watch()
    kill(first)
    fleet.until(lambda: bot.pids("pid") != [first.pid] and fleet.daemon("bot").state == "IDLE", "a start that works")
    assert fleet.pages("dead") and not alive(*bot.pids("hung"))
    assert not alive(bot.pids("workers")[0]) and sum(map(alive, bot.pids("starts"))) == 1
