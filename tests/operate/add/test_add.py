"""`nervous add`, on processes that the test started. The listing is only ever run in a pid namespace of its own."""

import json
import os
import shlex
import subprocess
import sys

import psutil
import pytest
import yaml

from tests.support.fleet import Bot
from tests.support.managers import Pm2, Supervisord
from tests.support.steps import hang_and_recover, untouched, watch_armed
from tests.support.systemd import Systemd
from tests.support.terminals import SHELL
from tests.support.tools import NERVOUS, tool, wait_for

KEY = "sk-test-0123456789abcdefghij"


def add(fleet, bot, *flags):
    """Add it, and take the entry up into the test's settings with deadlines that a test can wait for."""
    told = json.loads(fleet.run("add", "--pid", bot.pid, "--name", bot.name, "--json", *flags).stdout)
    assert yaml.safe_load(fleet.home.fleet.read_text())["daemons"][bot.name] == told["entry"]
    told["text"] = fleet.home.fleet.read_text()
    fleet.edit(bot.name, **told["entry"], freeze_after="2s", stay_up="0.5s", grace="1s")
    return told


def refusal(fleet, *arguments):
    before = fleet.home.fleet.read_bytes()
    done = fleet.run("add", *arguments, check=False)
    assert done.returncode and fleet.home.fleet.read_bytes() == before
    return done.stderr


def test_a_process_with_no_manager_goes_into_the_template_and_can_be_restarted(fleet):
    fleet.home.fleet.unlink()
    fleet.run("init")
    template = fleet.home.fleet.read_text()
    bot = Bot(fleet, "bot", ())
    fleet.spawn(bot.words, cwd=bot.folder)
    assert "Nothing was added" in fleet.run("add", "--pid", bot.pid, "--dry-run").stdout
    assert fleet.home.fleet.read_text() == template

    told = add(fleet, bot)
    assert told["text"].startswith(template) and told["manager"] == "none"
    assert told["entry"] == {
        "pidfile": str(bot.pidfile),
        "channels": "auto",
        "inbox": str(bot.inbox),
        "start": bot.command,
        "cwd": str(bot.folder),
    }
    assert "already watched, as `bot`" in refusal(fleet, "--pid", bot.pid)
    watch_armed(fleet, bot)
    hang_and_recover(fleet, bot)


def test_secrets_stay_out_of_the_file_and_reach_the_restart_only_when_asked(fleet):
    bot = Bot(fleet, "bot", ("--api-key", "two words", f"--url=https://me:{KEY}@localhost/"))
    variables = {"SEARCH_API_KEY": KEY, "NOTE": 'a "b" \\n $c\n#d'}
    fleet.spawn(bot.words, env=fleet.environment | variables)
    pid = bot.pid
    bot.pidfile.unlink()
    shown = fleet.run("add", "--pid", pid, "--dry-run").stdout
    assert "holds a secret" in shown and "start:" not in shown and "match:" in shown

    bot.pidfile.write_text(str(pid))
    os.utime(bot.pidfile, (0, 0))  # stale by its date, so not taken
    told = add(fleet, bot, "--save-env")
    assert "match" in told["entry"] and not any(secret in told["text"] + shown for secret in (KEY, "two words"))
    assert (fleet.home.root / "bot.env").stat().st_mode & 0o777 == 0o600
    watch_armed(fleet, bot)
    hang_and_recover(fleet, bot)
    assert psutil.Process(bot.pid).cmdline() == bot.words
    assert psutil.Process(bot.pid).environ().items() >= variables.items()


def test_a_key_that_a_restart_would_lack_is_named(fleet):
    bot = Bot(fleet, "bot", ())
    fleet.spawn(bot.words, env={"SEARCH_API_KEY": KEY, "TEST_FLEET": str(fleet.root)})
    text = add(fleet, bot)["text"]
    assert "would not get its SEARCH_API_KEY" in text and KEY not in text


@pytest.mark.parametrize("typed", [False, True])
def test_in_tmux(fleet, tmux, typed):
    bot, neighbour = Bot(fleet, "bot", ()), Bot(fleet, "neighbour", ())
    tmux.open("new-session", "-s", "agents", neighbour.command)
    pane = tmux.open("split-window", "-t", "agents:", *(SHELL if typed else [f"cd / && {bot.command}; exit"]))
    if typed:
        tmux.type(pane, f"env -u TMUX {bot.command}")
    told = add(fleet, bot)
    assert told["entry"] == {
        "tmux": "agents:0.1",
        "tmux_socket": tmux.socket,
        "channels": "auto",
        "inbox": str(bot.inbox),
    }
    assert "runs other programs" in refusal(fleet, "--pid", tmux.show(pane, "pid"))
    watch_armed(fleet, bot)
    hang_and_recover(fleet, bot)
    assert untouched(fleet, neighbour)


@pytest.mark.parametrize("kind", [Pm2, Supervisord])
def test_under_a_manager_the_restart_works_even_with_crons_path(fleet, kind):
    with kind(fleet) as manager:
        bot, neighbour = Bot(fleet, "bot", ("node",)), Bot(fleet, "neighbour", ())
        manager.run(bot, neighbour)
        told = add(fleet, bot, "--inbox", bot.inbox)
        assert told["manager"] == kind.__name__.lower() and "start" not in told["entry"]
        fleet.environment = fleet.environment | {"PATH": "/usr/bin:/bin"}
        watch_armed(fleet, bot)
        hang_and_recover(fleet, bot)
        assert manager.pid("bot") == bot.pid and untouched(fleet, neighbour)


@pytest.mark.parametrize(
    ("words", "job"),
    [("claude -p triage", True), ("codex exec triage", True), ("claude -p --input-format stream-json", False)],
)
def test_an_agent_that_answers_one_prompt_is_a_job(fleet, words, job):
    title, *arguments = words.split()
    words = [title, "-c", "read line", *arguments, str(fleet.root)]  # a shell, under the agent's name
    pid = fleet.spawn(words, executable="/bin/sh", stdin=subprocess.PIPE, cwd=fleet.root).pid
    entry = json.loads(fleet.run("add", "--pid", pid, "--dry-run", "--json", "--no-model").stdout)["entry"]
    assert (entry.get("job", False), "start" in entry) == (job, not job) and "transcript" in entry


def test_what_cannot_be_done_safely_is_refused_or_left_without_a_start(fleet):
    twins = [fleet.spawn(["sleep", f"6{os.getpid()}"]).pid for _ in range(2)]
    assert f"same command line as pid {twins[1]}" in refusal(fleet, "--pid", twins[0])
    ended = fleet.spawn(["true"])
    ended.wait()
    assert "no process" in refusal(fleet, "--pid", ended.pid)

    bot = Bot(fleet, "bot", ())
    fleet.spawn(["sh", "-c", f"while :; do {bot.command}; sleep 5; done"])
    assert "a daemon's name is" in refusal(fleet, "--pid", bot.pid, "--name", "a: b\n#")
    assert "freeze_after" in refusal(fleet, "--pid", bot.pid, "--freeze-after", "soon")
    (fleet.root / "other.pid").write_text(str(twins[0]))
    assert "would not find" in refusal(fleet, "--pid", bot.pid, "--pidfile", fleet.root / "other.pid")
    told = add(fleet, bot)
    assert "start" not in told["entry"] and "would make two" in told["notes"][0]
    fleet.home.fleet.write_text("daemons:\n  bot: [\n")
    assert "fleet.yaml:" in refusal(fleet, "--pid", bot.pid)


def test_the_listing_on_a_host_of_its_own_and_a_choice_at_a_terminal(tmp_path):
    with Systemd(tmp_path / "host") as host, host.fleet(tmp_path) as fleet:
        unit, nightly, at_boot, child = (Bot(fleet, name, ()) for name in ("unit", "nightly", "at-boot", "child"))
        host.add_unit("helpdesk.service", f"[Service]\nExecStart=/bin/sh -c '{unit.command}; exit'\n")
        # Its unit is another program's, and restarting that would be wrong.
        spawn = f"import subprocess, time; subprocess.Popen({child.words!r}); time.sleep(600)"
        (tmp_path / "runner").write_text(spawn)
        host.add_unit(
            "runner.service", f"[Service]\nExecStart=/bin/sh -c 'exec {sys.executable} < {tmp_path}/runner'\n"
        )
        host.systemctl("start", "helpdesk", "runner")
        host.run(tool("crontab"), "-", given=f"@reboot {at_boot.command}\n")
        host.start_cron()
        assert at_boot.pid
        assert "job" not in add(fleet, at_boot)["entry"]
        # cron's own next minute is too long to wait for, so it is started at boot and then made a nightly run.
        cron = host.path("/run/crond.pid").read_text().strip()
        host.run("sh", "-c", f"kill {cron}; rm /run/crond.reboot")
        wait_for(lambda: not host.alive(cron))
        host.run(tool("crontab"), "-", given=f"@reboot {nightly.command} --token {KEY}\n")
        host.start_cron()
        assert nightly.pid
        host.run(tool("crontab"), "-", given=f"0 3 1 1 * {nightly.command}\n@reboot {at_boot.command}\n")
        host.start("sleep", "600", log="out")

        expected = {unit.pid: "systemd", nightly.pid: "cron", at_boot.pid: "none", child.pid: "none"}
        listed = json.loads(fleet.run("add", "--json").stdout)["agents"]
        assert {each["pid"]: each["manager"] for each in listed} == expected
        assert [each["watched_as"] for each in listed if each["watched_as"]] == ["at-boot"]
        table = fleet.run("add").stdout
        assert KEY not in table and "nervous add --pid PID" in table
        assert add(fleet, nightly)["entry"]["job"] is True

        def screen():
            return host.run(*tmux, "capture-pane", "-p", "-J").stdout

        tmux = ["tmux", "-f", os.devnull, "-S", "/run/tmux"]
        asking = shlex.join(["env", f"NERVOUS_HOME={fleet.home.root}", NERVOUS, "add"])
        host.run(*tmux, "new-session", "-d", "-x", "250", "-y", "50", f"{asking}; cat")
        number = [each["pid"] for each in listed].index(unit.pid) + 1
        for question, answer in (("Which number", number), ("Add this", "y")):
            wait_for(lambda: question in screen(), screen)  # noqa: B023
            host.run(*tmux, "send-keys", answer, "Enter")
        wait_for(lambda: "Added helpdesk" in screen(), screen)
        entry = yaml.safe_load(fleet.home.fleet.read_text())["daemons"]["helpdesk"]
        assert entry == {"unit": "helpdesk.service", "channels": "auto", "inbox": str(unit.inbox)}
