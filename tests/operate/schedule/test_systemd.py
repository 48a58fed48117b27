import json

import pytest

from tests.support.tools import NERVOUS, tool


def ours(host, pattern="nervous-*"):
    return sorted(host.units.glob(pattern))


def break_systemd_run(fleet):
    """What a service starts then stays in that service's cgroup."""
    (fleet.root / "systemd-run").symlink_to("/bin/false")
    fleet.environment["PATH"] = f"{fleet.root}:{fleet.environment['PATH']}"


def timer_findings(fleet):
    found = json.loads(fleet.run("doctor", "--json", "--no-page", check=False).stdout)["findings"]
    return [(each["severity"], each["message"]) for each in found if each["check"] == "timer"]


def test_the_units_are_valid_and_twice_is_the_same_as_once_beside_another_home(systemd_host, odd, tmp_path):
    host = systemd_host
    with host.fleet(odd) as fleet, host.fleet(tmp_path / "other") as other:
        printed = fleet.run("schedule", "systemd").stdout
        assert not ours(host)
        assert "enable-linger" in fleet.run("schedule", "systemd", "--install").stderr
        units, (timer,) = ours(host), ours(host, "*-tick.timer")
        assert len(units) == 6 and all(f"# {unit}\n{unit.read_text()}" in printed for unit in units)
        verified = host.run(tool("systemd-analyze"), "--user", "verify", "--recursive-errors=no", *units)
        assert verified.stdout + verified.stderr == ""

        def marks():
            return [unit.stat().st_mtime_ns for unit in units], host.show(timer.name, "ActiveEnterTimestampMonotonic")

        before = marks()
        assert fleet.run("schedule", "systemd", "--install").stdout.startswith("Already installed")
        assert marks() == before

        assert timer_findings(fleet) == [("warning", "The timers run only while this user is logged in.")]
        host.systemctl("stop", timer.name)
        assert timer_findings(fleet) == [("problem", f"The job is installed in systemd, but {timer.name} is inactive.")]

        other.run("schedule", "systemd", "--install")
        fleet.run("schedule", "systemd", "--uninstall")
        assert fleet.run("schedule", "systemd", "--uninstall").stdout.startswith("There is no job")
        assert len(ours(host)) == 6 and not any(unit.exists() for unit in units)
        assert len(ours(host, "*.wants/nervous-*")) == 3
        assert len(host.systemctl("list-timers", "--no-legend", "nervous-*").splitlines()) == 3


@pytest.mark.parametrize("scope", [True, False], ids=["in a scope", "where systemd-run fails"])
def test_a_real_timer_restarts_a_hang_and_the_daemon_outlives_the_service(systemd_host, odd, scope):
    host = systemd_host
    with host.fleet(odd) as fleet:
        if not scope:
            break_systemd_run(fleet)
        fleet.run("init")
        bot = fleet.add("bot")
        fleet.arm(bot)
        hung, message = bot.pid, bot.hang()
        fleet.run("schedule", "systemd", "--install", "--period", "2s", "--metrics", odd / "nervous.prom")
        fleet.until_logged("bot", "verified")
        (service,) = ours(host, "*-tick.service")
        fleet.until(lambda: host.show(service.name, "ActiveState") == "inactive", "the service to end")
        fleet.until(lambda: (fleet.home.site / "index.html").exists(), "the refresh")
        host.systemctl("stop", service.name)
        fleet.run("schedule", "systemd", "--uninstall")

        assert bot.answered(message) and len(bot.starts) == 2 and (odd / "nervous.prom").exists()
        assert host.alive(bot.pid) and not host.alive(hung)
        assert scope == host.path(f"/proc/{bot.pid}/cgroup").read_text().rstrip().endswith(".scope")


def test_uninstalling_during_a_tick_ends_neither_that_tick_nor_the_daemon_it_started(systemd_host, tmp_path):
    host, hold = systemd_host, tmp_path / "hold"
    slow_pager = {"command": f"while [ -e {hold} ]; do sleep 0.1; done; cat >> {tmp_path / 'pages'}"}
    with host.fleet(tmp_path, notify=[slow_pager]) as fleet:
        break_systemd_run(fleet)
        bot = fleet.add("bot")
        fleet.arm(bot)
        message = bot.hang()
        fleet.run("schedule", "systemd", "--install", "--period", "1h")
        (service,) = ours(host, "*-tick.service")
        hold.touch()
        fleet.until(lambda: host.systemctl("start", "--no-block", service.name) or bot.answered(message), "a restart")
        assert host.show(service.name, "ActiveState") == "activating"
        assert host.path(f"/proc/{bot.pid}/cgroup").read_text().rstrip().endswith(service.name)

        fleet.run("schedule", "systemd", "--uninstall")
        hold.unlink()
        fleet.until_paged("frozen")
        fleet.until(lambda: host.show(service.name, "ActiveState") == "inactive", "the service to end")
        assert host.alive(bot.pid)
        assert not host.systemctl("list-units", "--failed", "--no-legend", "nervous-*")


def test_watch_as_a_service_comes_back_and_can_be_taken_out_again(systemd_host, tmp_path):
    host = systemd_host
    with host.fleet(tmp_path) as fleet:
        fleet.run("schedule", "systemd", "--install", "--watch")
        (service,) = ours(host, "*-watch.service")

        def watcher():
            last_cycle = fleet.status().last_cycle
            return last_cycle and last_cycle.runner == "watch" and last_cycle.pid

        first = fleet.until(watcher, "watch to run")
        assert host.show(service.name, "MainPID") == str(first)
        host.systemctl("kill", "--signal=KILL", service.name)
        fleet.until(lambda: watcher() not in (first, False), "watch to come back")
        second = watcher()
        fleet.run("schedule", "systemd", "--install")
        assert not service.exists() and not host.alive(second)


def test_without_a_user_manager_nothing_is_written(cron_host, tmp_path):
    with cron_host.fleet(tmp_path) as fleet:
        done = fleet.run("schedule", "systemd", "--install", check=False)
    assert done.returncode == 1 and "enable-linger" in done.stderr and not (cron_host.home / ".config").exists()


@pytest.mark.parametrize("scheduler", ["cron", "systemd"])
def test_the_job_carries_the_signers_file_and_no_secret(cron_host, scheduler):
    (cron_host.home / ".nervous").mkdir()
    variables = {"NERVOUS_ALLOWED_SIGNERS": "etc/signers", "OPENAI_API_KEY": "dummy"}
    printed = cron_host.run(NERVOUS, "schedule", scheduler, **variables).stdout
    assert "NERVOUS_ALLOWED_SIGNERS=/etc/signers" in printed and "dummy" not in printed
    assert ("nervous-tick.timer" if scheduler == "systemd" else "# nervous: managed") in printed
