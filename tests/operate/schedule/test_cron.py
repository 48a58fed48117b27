import subprocess

import pytest

from tests.support.tools import NERVOUS, wait_for

THEIRS = b"MAILTO=me\n\n# caf\xe9, not UTF-8\n@reboot /usr/bin/true # nervous\n5 4 * * * date +\\%F\n"


def crontab(host, given=None):
    words = [*host.enter, "crontab", "-l" if given is None else "-"]
    return subprocess.run(words, env=host.environment, input=given, capture_output=True).stdout


def test_printing_changes_nothing_and_installing_twice_is_the_same_as_once(cron_host, odd):
    crontab(cron_host, THEIRS)
    with cron_host.fleet(odd) as fleet:
        printed = fleet.run("schedule", "cron").stdout
        assert crontab(cron_host) == THEIRS and printed.startswith("* * * * * ")
        said = fleet.run("schedule", "cron", "--install")
        assert said.stdout.startswith("Installed") and "cron itself is not running" in said.stderr
        assert fleet.run("schedule", "cron", "--install").stdout.startswith("Already installed")
        assert crontab(cron_host) == THEIRS + printed.encode()

        crontab(cron_host, crontab(cron_host) + b"@daily true\n")
        fleet.run("schedule", "cron", "--install", "--period", "5m")
        ours, last = crontab(cron_host).removeprefix(THEIRS).splitlines()
        assert ours.startswith(b"*/5 * * * * ") and b"--period 300" in ours and last == b"@daily true"

        assert fleet.run("schedule", "cron", "--uninstall").stdout.startswith("Removed")
        assert fleet.run("schedule", "cron", "--uninstall").stdout.startswith("There is no job")
        assert crontab(cron_host) == THEIRS + b"@daily true\n"


def test_two_homes_stand_side_by_side_and_one_home_by_two_paths_is_one(cron_host, tmp_path):
    (tmp_path / "link").symlink_to("a")
    with cron_host.fleet(tmp_path / "a") as first, cron_host.fleet(tmp_path / "a2") as second:
        both = [each.spawn([NERVOUS, "schedule", "cron", "--install"]) for each in (first, second)]
        assert [each.wait() for each in both] == [0, 0]
        cron_host.run(NERVOUS, "schedule", "cron", "--install", NERVOUS_HOME=f"{tmp_path}/link/home/")
        assert len(crontab(cron_host).splitlines()) == 2
        first.home.root.rename(tmp_path / "moved away")
        first.run("schedule", "cron", "--uninstall")
        assert crontab(cron_host).decode() == second.run("schedule", "cron").stdout


def test_a_crontab_that_cannot_be_read_is_not_written_over(cron_host, tmp_path):
    crontab(cron_host, THEIRS)
    (tmp_path / "crontab").write_text(
        '#!/bin/sh\n[ "$1" = -l ] || exec /usr/bin/crontab "$@"\necho "I/O error" >&2; exit 1\n'
    )
    (tmp_path / "crontab").chmod(0o755)
    with cron_host.fleet(tmp_path) as fleet:
        fleet.environment["PATH"] = f"{tmp_path}:{fleet.environment['PATH']}"
        done = fleet.run("schedule", "cron", "--install", check=False)
    assert done.returncode == 1 and "I/O error" in done.stderr and crontab(cron_host) == THEIRS


def test_a_path_too_long_for_cron_is_shortened_aloud(cron_host, tmp_path):
    folders = [tmp_path / (letter * 200) for letter in "abcdef"]
    for folder in folders:
        folder.mkdir()
    with cron_host.fleet(tmp_path) as fleet:
        fleet.environment["PATH"] += f":.:/no/such/folder:{':'.join(map(str, folders))}"
        assert folders[-1].name in fleet.run("schedule", "cron", "--install").stderr
    line = crontab(cron_host).decode()
    assert folders[0].name in line and ":/usr/bin" in line and "/no/such" not in line and ":.:" not in line


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["--period", "30s"], "divides an hour"),
        (["--period", "7m"], "divides an hour"),
        (["--period", "2h"], "from 1s to 1h"),
        (["--metrics", "/tmp/nervous.txt"], "end in .prom"),
        (["--metrics", "/no/such/nervous.prom"], "no such folder"),
        (["--metrics", "/tmp/a\n* * * * * b.prom"], "control character"),
        (["--uninstall"], "not both"),
    ],
)
def test_what_could_not_run_is_not_installed(cron_host, tmp_path, arguments, cause):
    with cron_host.fleet(tmp_path) as fleet:
        done = fleet.run("schedule", "cron", "--install", *arguments, check=False)
    assert done.returncode and cause in done.stderr and crontab(cron_host) == b""


def test_a_real_cron_restarts_a_hang_in_one_home_and_tells_of_broken_python_in_another(cron_host, odd, tmp_path):
    """It takes two of cron's minutes, nearly all of them asleep."""
    with cron_host.fleet(odd) as fleet, cron_host.fleet(tmp_path / "broken") as broken:
        fleet.run("init")
        # Its `match` fits the job's own command lines too, since the home's path is in them.
        bot = fleet.add("bot", pidfile=None, match="mön 100%")
        fleet.arm(bot)
        bot.hang()
        hung = bot.pid
        fleet.run("schedule", "cron", "--install", "--metrics", odd / "nervous.prom")

        broken.run("tick", "--period", "1s")
        line = broken.run("schedule", "cron").stdout.replace("/usr/bin/env ", "/usr/bin/env PYTHONHOME=/gone ")
        crontab(cron_host, crontab(cron_host) + line.replace("--period 60", "--period 1").encode())
        cron_host.start_cron()

        wait_for(lambda: fleet.log("bot", "restart"), lambda: f"a restart: {fleet.kinds()}", timeout_s=400)
        fleet.until(lambda: len(bot.starts) == 2 and not list(bot.inbox.iterdir()), "the message to be answered")
        wait_for(lambda: not cron_host.run("pgrep", "-f", "nervous-cron", check=False).stdout, "the jobs to end")
        assert cron_host.alive(bot.pid) and not cron_host.alive(hung)
        assert [page["topic"] for page in fleet.pages()] == ["test", "frozen"]
        assert 'nervous_daemon_restarts_total{daemon="bot",' in (odd / "nervous.prom").read_text()
        assert (fleet.home.site / "index.html").exists() and not (fleet.home.root / "schedule.log").exists()
        assert [page["topic"] for page in broken.pages()] == ["silent"]
        assert "tick: " in (broken.home.root / "schedule.log").read_text()


def test_the_daily_report_is_one_more_line_that_reaches_the_pager(cron_host, tmp_path):
    with cron_host.fleet(tmp_path / "fleet") as fleet:
        fleet.run("schedule", "cron", "--install", "--report", "07:30")
        _, report = crontab(cron_host).decode().splitlines()
        assert report.startswith("30 7 * * * ")
        cron_host.run("/bin/sh", "-c", report.removeprefix("30 7 * * * "))
        assert len(fleet.pages("report")) == 1
        assert "OnCalendar=*-*-* 07:30" in fleet.run("schedule", "systemd", "--report", "7:30").stdout
        assert "25:00" in fleet.run("schedule", "cron", "--report", "25:00", check=False).stderr

        fleet.run("schedule", "cron", "--install")
        assert len(crontab(cron_host).splitlines()) == 1
        fleet.save(notify=[])
        assert "no pager" in fleet.run("schedule", "cron", "--install", "--report", "07:30", check=False).stderr
