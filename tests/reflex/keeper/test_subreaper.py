"""What being the parent tells us: how a daemon ended, who took over, and which processes are its own."""

import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest

from nervous.common.errors import NervousError
from nervous.common.host import boot_id, read_proc
from nervous.reflex.core.reading import Exit, Presence
from nervous.reflex.keeper import records
from tests.reflex.keeper.conftest import kill
from tests.support.fleet import alive
from tests.support.tools import wait_for

AGAIN = "subprocess.Popen(sys.orig_argv)"


def test_an_exit_status_is_told_from_a_signal(puppet):
    bot = puppet()
    for order, exit, words in [
        ("sys.exit(3)", Exit(status=3), "exited with status 3"),
        ("os.kill(os.getpid(), 9)", Exit(signal=9), "was killed by SIGKILL"),
        ("sys.exit(137)", Exit(status=137), "exited with status 137"),
        ("os.killpg(0, 15)", Exit(signal=15), "was killed by SIGTERM"),
        ("sys.exit(0)", Exit(status=0), "exited with status 0"),
    ]:
        pid = bot.start()
        located = bot.end(order)
        assert (located.presence, located.exit, located.note) == (Presence.GONE, exit, f"pid {pid} {words}")


def test_a_clean_exit_that_we_or_a_shutdown_caused_is_no_finished_task(puppet):
    bot = puppet()
    graceful = "signal.signal(15, lambda *_: sys.exit(0)); open('ready', 'a').write('1\\n')"
    bot.start()
    bot.order(graceful)
    wait_for(lambda: bot.pids("ready"))
    bot.stop()
    assert bot.look().exit == Exit(signal=15)

    pid = bot.start()
    bot.order(graceful)
    wait_for(lambda: bot.pids("ready")[1:])
    for each in (bot.subreaper, pid):
        os.kill(each, signal.SIGTERM)
    wait_for(lambda: records.load(bot.home, "bot").code == 0)
    assert records.load(bot.home, "bot").exit(0) == Exit(signal=15)
    located = bot.look()
    assert located.presence is Presence.GONE or "shutting down" in located.note


@pytest.mark.parametrize(
    "handover",
    [
        f"{AGAIN}; sys.exit(0)",
        "subprocess.Popen([*sys.orig_argv, '--resumed'], start_new_session=True); sys.exit(0)",
        f"{AGAIN}; os.kill(os.getpid(), 15)",
        "os.fork() and (time.sleep(0.5), os._exit(0)); os.setsid(); print(os.getpid(), file=open('starts', 'a'))",
    ],
    ids=["again", "with a flag", "told to go", "daemonizes"],
)
def test_a_successor_is_the_daemon_and_its_own_end_is_known(puppet, handover):
    bot = puppet()
    bot.start()
    located = bot.end(handover)
    successor = wait_for(lambda: bot.pids()[1:])[0]
    assert (located.instance.pid, located.restarts) == (successor, 0)
    assert bot.end("sys.exit(7)").exit == Exit(status=7)


def test_a_successor_is_found_under_a_wrapper_script(puppet):
    bot = puppet(start="sh run.sh")
    (bot.folder / "run.sh").write_text(f"set -e\n{bot.command}\n")
    bot.start()
    bot.end(f"{AGAIN}; sys.exit(0)")
    wait_for(lambda: (it := bot.look().instance) and [it.pid] == bot.pids()[1:])


@pytest.mark.parametrize("status", [0, 1])
def test_tools_and_workers_are_no_successor_and_stop_ends_them(puppet, status):
    bot = puppet()
    bot.start()
    worker = "os.fork() or (print(os.getpid(), file=open('detached', 'a'), flush=True), time.sleep(9999))"
    assert bot.end(f"{worker}; detach('sleep', '9999'); sys.exit({status})").exit == Exit(status=status)
    left, subreaper = wait_for(lambda: len(bot.pids("detached")) == 2 and bot.pids("detached")), bot.subreaper
    assert all(map(alive, left))
    bot.stop()
    assert not any(map(alive, left))
    wait_for(lambda: not alive(subreaper))


def test_stop_ends_what_detaches_during_the_shutdown_and_nothing_of_a_neighbours(puppet):
    bot, neighbour = puppet(), puppet("neighbour")
    for each in (bot, neighbour):
        each.start()
        each.order("signal.signal(15, lambda *_: (detach('sleep', '9999'), os._exit(0))); detach('sleep', '9999')")
        wait_for(lambda: each.pids("detached"))  # noqa: B023
    bot.stop()
    assert [alive(pid) for pid in bot.pids("detached")] == [False, False]
    assert all(map(alive, neighbour.pids() + neighbour.pids("detached")))


def test_a_daemon_inherits_from_whoever_asked_and_not_from_the_keeper(puppet, monkeypatch):
    monkeypatch.setenv("OF_THE_FIRST", "1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-first")
    first = puppet("first")
    first.start()
    monkeypatch.delenv("OF_THE_FIRST")
    umask = os.umask(0o027)
    try:
        process = psutil.Process(puppet(start="exec sleep 9999").launch().instance.pid)
    finally:
        os.umask(umask)
    wait_for(lambda: process.name() == "sleep")
    status = dict(line.split(":\t") for line in read_proc(f"{process.pid}/status").decode().splitlines())
    usable = sum(1 << number - 1 for number in signal.valid_signals())  # glibc keeps two, which `make` leaves ignored
    assert (status["Umask"], int(status["SigIgn"], 16) & usable, int(status["SigBlk"], 16)) == ("0027", 0, 0)
    assert "OF_THE_FIRST" not in process.environ()
    # As it starts, `sleep` has a library or a locale open for a moment. What it inherited would stay open.
    wait_for(lambda: sorted(os.listdir(f"/proc/{process.pid}/fd")) == ["0", "1", "2"], "only the standard descriptors")
    assert process.rlimit(resource.RLIMIT_NOFILE) == resource.getrlimit(resource.RLIMIT_NOFILE)
    assert "OPENAI_API_KEY" not in psutil.Process(first.keeper).environ() | process.parent().environ()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a capability away")
def test_a_daemon_inherits_no_capability(fleet):
    fleet.edit("bot", start="exec sleep 9999")
    fleet.program = ["setpriv", "--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace", *fleet.program]
    fleet.run("start", "bot")
    launch = records.last_launch(fleet.home, "bot")
    none = b"CapInh:\t" + b"0" * 16, b"CapAmb:\t" + b"0" * 16
    assert all(each in read_proc(f"{launch.instance.pid}/status") for each in none)
    assert not any(each in read_proc(f"{launch.subreaper.pid}/status") for each in none)


def test_a_daemon_outlives_its_subreaper_and_its_end_is_still_known(puppet):
    bot = puppet()
    pid = bot.start()
    kill(bot.subreaper)
    assert bot.look().instance.pid == pid
    with pytest.raises(NervousError, match=f"pid {pid} "):
        bot.launch()
    assert bot.end("sys.exit(5)").exit == Exit(status=5)


def test_a_lost_record_does_not_lose_the_daemon(puppet):
    bot = puppet()
    pid = bot.start()
    for path in bot.home.run.glob("bot.*"):
        path.unlink()
    bot.saved = None
    assert bot.look().instance.pid == pid


def test_a_daemon_that_release_2_started_is_followed_and_is_kept_from_its_next_start(puppet, fleet):
    bot = puppet()
    old = fleet.spawn([sys.executable, "-S", "puppet.py"], cwd=bot.folder, stdin=subprocess.DEVNULL)
    wait_for(bot.pids)
    bot.home.run.mkdir(exist_ok=True)
    record = f"0123abcd {boot_id()} ".encode() + read_proc(f"{old.pid}/stat")
    records.launch_path(bot.home, "bot").write_bytes(record.ljust(2048, b"\n"))
    assert bot.look().instance.pid == old.pid
    bot.end(f"{AGAIN}; sys.exit(0)")
    assert bot.look().instance.pid == wait_for(lambda: bot.pids()[1:])[0]
    bot.stop()
    assert not any(map(alive, bot.pids()))
    assert psutil.Process(bot.start()).parent().ppid() == bot.keeper
