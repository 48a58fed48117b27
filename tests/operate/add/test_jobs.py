"""`nervous add` for what cron and timers start, on a small host of the test's own."""

import json
import re
import subprocess

import pytest

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.times import parse_duration
from nervous.operate.add import jobs, schedules
from nervous.reflex.core.reading import Result, Work
from nervous.reflex.sensors import exits
from tests.support.systemd import Systemd


def drafted(*lines, **options):
    (job,) = schedules.in_crontab([b"HOME=/home/me", *(each.encode() for each in lines)], system=False)
    return jobs.draft_entry(job, {"model": False}, **options)


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("*/5 * * * *", "10m"),
        ("@hourly", "1h30m"),
        ("30\t3  * * *", "1d2h"),
        ("0 9-17 * * MON-fri", "2d18h"),
        ("0 0 31 * *", "61d2h"),
        ("0 0 31 2 *", None),
    ],
)
def test_expect_every_covers_the_longest_gap(when, expected):
    assert drafted(f"{when} /srv/job\r").keys.get("expect_every") == expected


@pytest.mark.parametrize(
    ("command", "its_run", "another"),
    [
        ("cd /srv && python3 digest.py --all >>log 2>&1", "python3 digest.py --all", "python3 digest.py"),
        ("flock -n /tmp/l timeout 1h ~/bin/job.sh | logger", "/bin/sh /home/me/bin/job.sh", "/home/me/bin/job.sh.bak"),
        ("KEY=1 nice python $HOME/a.py $(date +\\%F)", "/usr/bin/python /home/me/a.py 2030-01-01", "python b.py"),
        ("claude -p 'triage the inbox' % its input", "node /usr/bin/claude -p triage the inbox", "claude -p other"),
        ("python a.py --api-key sk-test-0123456789abcdefghij # nightly", "python a.py --api-key x", "python a.py"),
    ],
)
def test_match_fits_the_run_and_holds_no_secret(command, its_run, another):
    whole = drafted(f"@daily {command}", edit_crontab=True).keys["match"]
    as_cron_runs_it = command.partition(" % ")[0].replace("\\%", "%")
    assert re.search(whole, f"/bin/sh -c trap 'echo' EXIT; {as_cron_runs_it}") and "0123456789" not in whole
    assert not re.search(whole, f"/bin/sh -c cd /elsewhere && {as_cron_runs_it}") and not re.search(whole, its_run)
    pattern = drafted("SHELL=/bin/bash", f"@daily {command}").keys["match"]
    assert re.search(pattern, its_run) and not re.search(pattern, another) and "0123456789" not in pattern


def test_a_run_that_cannot_be_told_from_a_person_s_is_refused():
    with pytest.raises(NervousError, match="--edit-crontab"):
        drafted("SHELL=/bin/bash", '@daily cd /a && claude -p "$(cat prompt)"')


def test_an_agent_in_a_script_gets_its_transcript(tmp_path):
    (tmp_path / "nightly.sh").write_text('#!/bin/bash\nset -e\ncd /srv/app\nclaude -p "$(cat prompt)"\necho done\n')
    keys = drafted(f"@daily {tmp_path}/nightly.sh").keys
    assert keys["transcript"] == "/home/me/.claude/projects/-srv-app/*.jsonl" and "nightly" in keys["match"]


def test_the_trap_records_each_status_and_changes_nothing():
    home = Home.find()
    home.run.mkdir(parents=True)
    log = exits.ExitLog(home, "job")
    assert log.read().results == ()
    for status in (0, 3):
        done = subprocess.run(["sh", "-c", f"{exits.trap(home, 'job')} echo hi; (exit {status})"], capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (status, b"hi\n", b"")
    log = exits.ExitLog(home, "job", log.save())
    assert log.read().results == (Result(Work.RUN), Result(Work.RUN, "exit status 3")) and not log.read().results
    gone = exits.trap(Home(home.root / "gone"), "job")
    done = subprocess.run(["sh", "-c", f"{gone} true"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_cron_job_and_a_timer_are_added_while_neither_runs(tmp_path):
    with Systemd(tmp_path / "host") as host, host.fleet(tmp_path) as fleet:
        table = "# mine\n0 3 * * * /bin/false digest # nightly\n@reboot /srv/bot\n0 4 * * * /bin/false reindex\n"
        host.run("crontab", "-", given=table)
        host.add_unit(
            "sync.service", "[Service]\nExecStart=/bin/true\nEnvironment=OPENAI_BASE_URL=http://127.0.0.1:9\n"
        )
        host.add_unit("sync.timer", "[Timer]\nOnCalendar=Mon..Fri 09:00\nRandomizedDelaySec=1h\n")
        listed = json.loads(fleet.run("add", "--json").stdout)["jobs"]
        assert [each["schedule"] for each in listed] == ["0 3 * * *", "0 4 * * *", "Mon..Fri *-*-* 09:00:00"]
        for text, why in (("false", "more than one"), ("nothing", "There is no"), ("/srv/bot", "is a daemon")):
            assert why in fleet.run("add", "--cron", text, check=False).stderr

        timer = json.loads(fleet.run("add", "--timer", "sync", "--json").stdout)["entry"]
        assert 75 * 3600 <= parse_duration(timer.pop("expect_every")) <= 76 * 3600
        assert timer == {"unit": "user/sync.service", "job": True, "model": ["http://127.0.0.1:9"]}
        fleet.run("add", "--cron", "reindex", "--name", "reindex")
        assert host.run("crontab", "-l").stdout == table
        assert "already watched, as `reindex`" in fleet.run("add", "--cron", "reindex", check=False).stderr

        fleet.run("add", "--cron", "digest", "--name", "digest", "--edit-crontab")
        lines = host.run("crontab", "-l").stdout.splitlines()
        assert lines[::2] == table.splitlines()[::2] and lines[1].endswith("EXIT; /bin/false digest # nightly")
        findings = json.loads(fleet.run("doctor", "--json", "--no-page", check=False).stdout)["findings"]
        told = {each["daemon"]: each["severity"] for each in findings if each["check"] == "schedule"}
        assert told == {"reindex": "warning", "digest": "ok"}
        host.run("crontab", "-", given=f"{lines[1]}\n0 5 * * * cd / && perl -e sleep\n")
        fleet.run("add", "--cron", "sleep", "--name", "slow")
        host.start("/bin/sh", "-c", "cd / && perl -e sleep", log="slow.out")
        fleet.tick_until(lambda: fleet.daemon("slow").state == "WAITING", "its run")
        for _ in range(3):
            host.run("sh", "-c", lines[1].split(None, 5)[5], check=False)
        fleet.tick_until(lambda: fleet.pages("failing"), "the page")
        assert "exit status 1" in fleet.pages("failing")[0]["body"]
