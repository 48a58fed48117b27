import os
import subprocess

import psutil
import pytest

from nervous.operate.doctor import commands
from tests.support.fleet import alive
from tests.support.systemd import Host
from tests.support.tools import tool


def test_a_sound_fleet_has_no_problem_and_is_left_as_it_was(fleet, doctor):
    fleet.run("init")
    bot = fleet.add("bot", freeze_after="1h")
    fleet.arm(bot)
    bot.hang()
    fleet.watch()
    fleet.until_state("bot", "WAITING")
    log = fleet.log()
    report = doctor(fleet)
    assert not report.problems
    assert str(bot.pid) in report.text("ok", "process", "bot") and "1 waiting" in report.text("ok", "work", "bot")
    assert "schedule" in report.text("warning", "deadman")
    assert fleet.log() == log and bot.starts == [bot.pid] and psutil.Process(bot.pid).status() != "stopped"
    assert len(fleet.pages("test")) == 2  # one from arming
    assert "0 problems" in fleet.run("doctor", "--no-page").stdout and len(fleet.pages("test")) == 2


def test_each_way_in_which_a_daemon_cannot_be_found_or_seen(fleet, doctor):
    stale, stranger = (fleet.add(name, launch=False) for name in ("stale", "stranger"))
    with subprocess.Popen(["true"]) as ended:
        stale.pidfile.write_text(f"{ended.pid}\n")
    bystander = fleet.spawn(["sleep", "600"])
    stranger.pidfile.write_text(f"{bystander.pid}\n")
    os.utime(stranger.pidfile, (0, 0))
    twice = fleet.add("twice", pidfile=None, match=f"{fleet.root}/twice ").launch()
    blind = fleet.add("blind", inbox=None, start=None)
    fleet.edit("same", match=f"{fleet.root}/blind ", inbox="no-such-inbox", pending_command="echo no >&2; exit 3")
    fleet.edit("down", match="no-such-process", pending_sql={"database": "none.db", "query": "SELECT 1"})
    fleet.edit("nightly", match="no-such-job", job=True, helpers=["no-such-helper", f"{fleet.root}/blind "])
    fleet.until(lambda: len(twice.starts) == 2 and blind.pid, "the daemons to start")

    report = doctor(fleet, "--no-page")
    said = report.text("problem", "process", "stale")
    assert "is stale" in said and f"rm {stale.pidfile}" in said and "nervous start stale" in said
    assert "stranger" in report.text("problem", "process", "stranger")
    said = report.text("problem", "process", "twice")
    assert all(str(pid) in said for pid in twice.starts) and "pgrep" in said
    said = report.text("problem", "work", "blind")
    assert "Hangs cannot be seen" in said and "`inbox`" in said
    assert "Add `start`" in report.text("warning", "restart", "blind")
    assert "same process" in report.text("problem", "process", "same")
    assert "not running" in report.text("problem", "process", "down")
    assert "none.db" in report.text("problem", "work", "down")
    of_same = " ".join(each["message"] for each in report.problems if each["daemon"] == "same")
    assert "no-such-inbox" in of_same and "status 3: no" in of_same
    assert not [each for each in report.problems if each["daemon"] == "nightly"]
    assert "no-such-helper" in report.text("warning", "signs", "nightly")
    assert all(map(alive, [bystander.pid, *twice.starts])) and not stale.starts and stale.pidfile.exists()


def test_a_start_that_cannot_run_is_found_and_not_run(fleet, doctor):
    fleet.add("missing", launch=False, start="./no-such.sh")
    fleet.add("cwd", launch=False, cwd="no-such-folder")
    fleet.add("env", launch=False, env_file="no-such.env")
    fleet.edit("pane", tmux="agents", tmux_socket=str(fleet.root / "no-tmux"))
    fleet.add("fine", launch=False, start="touch ran")
    report = doctor(fleet, "--no-page")
    for name, named in (
        ("missing", "no-such.sh"),
        ("cwd", "no-such-folder"),
        ("env", "no-such.env"),
        ("pane", "Add `start`"),
    ):
        assert named in report.text("problem", "restart", name)
    assert report.text("ok", "restart", "fine") and not (fleet.home.root / "ran").exists()


@pytest.mark.parametrize(
    "command, cause",
    [
        ("./good.sh --flag", None),
        ("A=1 exec nohup './good.sh' > log 2>&1 &", None),
        ("cd 'a b' && sh inner.sh", None),
        (". ./plain.sh; run", None),
        ("$HOME/bin/run", None),
        ("PATH=/opt/bin run", None),
        ("if true; then run; fi", None),
        ("(cd x; run)", None),
        ("env -i run", None),
        ("./plain.sh", "chmod +x"),
        ("good.sh", "Write ./good.sh"),
        ("no-such-program --flag", "not on PATH"),
        ("sh inner.sh", "no file"),
        ("cd nowhere && ./good.sh", "no folder"),
        ("cd 'a b'; exec ./good.sh", "no file"),
        ("./good.sh 'open", "cannot parse"),
        ("./windows.sh", "Windows line endings"),
        ("./foreign.sh", "wants no-such-python"),
    ],
)
def test_commands(tmp_path, command, cause):
    (tmp_path / "a b").mkdir()
    for name in ("plain.sh", "a b/inner.sh"):
        (tmp_path / name).touch()
    for name, first_line in (("good", "/bin/sh"), ("windows", "/bin/sh\r"), ("foreign", "/usr/bin/env no-such-python")):
        (tmp_path / f"{name}.sh").write_text(f"#!{first_line}\n")
        (tmp_path / f"{name}.sh").chmod(0o755)
    found = commands._of_command(command, tmp_path, {"PATH": "/usr/bin:/bin"})
    assert (found is None) if cause is None else (found and cause in " ".join(found)), found


def test_py_spy_that_the_kernel_forbids_with_and_without_yama(tmp_path, doctor):
    """A process without CAP_SYS_PTRACE may not trace one that has it."""
    with Host(tmp_path / "host") as host, host.fleet(tmp_path / "inside") as fleet:
        bot = fleet.add("bot")
        assert str(bot.pid) in doctor(fleet, "--no-page").text("ok", "py-spy", "bot")
        fleet.program[-1:-1] = [tool("setpriv"), "--bounding-set=-sys_ptrace"]
        report = doctor(fleet, "--no-page")
        said = report.text("problem", "py-spy", "bot")
        assert "forbidden" in said and "--cap-add SYS_PTRACE" in said
        assert "sockets" in report.text("problem", "signs", "bot")

        host.run("sh", "-c", "mount -t tmpfs tmpfs /proc/sys/kernel && mkdir /proc/sys/kernel/yama")
        for scope, remedy in ((1, "sysctl kernel.yama.ptrace_scope=0"), (3, "reboot")):
            host.path("/proc/sys/kernel/yama/ptrace_scope").write_text(f"{scope}\n")
            report = doctor(fleet, "--no-page")
            assert remedy in report.text("problem", "py-spy", "bot")
            assert "Yama" in report.text("ok" if scope == 1 else "warning", "py-spy")  # at 1 the keeper gets past it


def test_py_spy_that_is_not_where_the_environment_says(fleet, doctor):
    fleet.environment["NERVOUS_PY_SPY"] = str(fleet.root / "no-py-spy")
    assert "NERVOUS_PY_SPY" in doctor(fleet, "--no-page").text("problem", "py-spy")
