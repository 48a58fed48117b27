"""`nervous run` and `nervous remove`, with real processes."""

import json
import os
import shlex
import shutil
import signal
import stat
import sys

import pytest
import yaml

from nervous.reflex.config import saved_env
from nervous.reflex.config.relayed import without_relay
from nervous.reflex.keeper import client
from tests.support.fleet import alive

REPORTER = """
import json, os, sys, time
print(json.dumps({"cwd": os.getcwd(), "env": dict(os.environ), "args": sys.argv[1:]}))
time.sleep(999)
"""
SECRET = "sk-test-0123456789abcdefghij"


def run(fleet, name, *words, options=(), check=True):
    return fleet.run("run", "--name", name, "--json", *options, "--", *words, check=check)


def sleeper(fleet, name="bot", options=()):
    return json.loads(run(fleet, name, "sleep", "999", options=options).stdout)["pid"]


def entries(fleet):
    return yaml.safe_load(fleet.home.fleet.read_text())["daemons"] or {}


def test_a_restart_from_a_bare_shell_gets_the_same_folder_environment_and_arguments(fleet):
    shutil.rmtree(fleet.home.root)
    folder, bare, program = fleet.root / "my 'agent'", dict(fleet.environment), fleet.program
    folder.mkdir()
    (folder / "agent.py").write_text(REPORTER)
    variables = {"OPENAI_API_KEY": SECRET, "OPENAI_BASE_URL": f"{fleet.model.url}/v1", "EMPTY": ""}
    variables |= {"ODD": "a \"b\" 'c' $HOME ${X} #d\\n\né", "ENDS_IN": "c:\\", "Z_NEXT": "kept"}
    arguments = ["two words", "$(touch pwned); `x`", "", "--name", "--api-key", SECRET]
    fleet.environment |= variables
    fleet.program = ["env", "-C", str(folder), *program]
    done = run(fleet, "bot", sys.executable, "agent.py", *arguments)
    assert "NOT WATCHING" in done.stderr and json.loads(done.stdout)["watched"] is False
    assert entries(fleet)["bot"]["model"] == [fleet.model.url]
    assert SECRET not in fleet.home.fleet.read_text() + done.stdout + json.dumps(fleet.log())
    assert stat.S_IMODE((fleet.home.root / "bot.env").stat().st_mode) == 0o600

    fleet.environment, fleet.program = bare, program
    fleet.run("stop", "bot")
    fleet.run("start", "bot")
    lines = fleet.until(lambda: (said := fleet.run("logs", "bot").stdout.splitlines())[1:] and said, "two starts")
    for seen in map(json.loads, lines):
        assert (seen["cwd"], seen["args"]) == (str(folder), arguments)
        assert variables.items() <= without_relay(seen["env"]).items()
        assert seen["env"]["OPENAI_BASE_URL"].startswith(f"http://127.0.0.1:{client.known_relay_port(fleet.home)}/")


def test_a_running_supervisor_takes_it_up_in_shadow_with_no_page(fleet):
    fleet.watch()
    done = run(fleet, "bot", "sleep", "999")
    pid = json.loads(done.stdout)["pid"]
    assert "NOT WATCHING" not in done.stderr
    daemon = fleet.until_state("bot", "IDLE")
    assert (daemon.pid, daemon.mode, daemon.paused) == (pid, "shadow", False)
    assert not fleet.pages() and "added" in fleet.kinds("bot")
    os.kill(pid, signal.SIGKILL)
    fleet.until_paged("dead")


def test_two_agents_can_run_the_same_command_side_by_side(fleet):
    first, second = sleeper(fleet, "one"), sleeper(fleet, "two")
    fleet.run("tick")
    assert [daemon.pid for daemon in fleet.status().daemons] == [first, second]
    fleet.run("stop", "one")
    assert alive(second) and not alive(first)
    fleet.run("start", "one")


def test_the_model_that_a_wrapper_script_sets_is_found_and_options_are_written(fleet):
    script = f"export OPENAI_API_KEY=dummy OPENAI_BASE_URL={fleet.model.url}/v1; exec sleep 999"
    run(fleet, "bot", "sh", "-c", script, options=["--memory-limit", "2GB", "--pings-after", "9m"])
    entry = entries(fleet)["bot"]
    assert (entry["model"], entry["memory_limit"], entry["pings_after"]) == ([fleet.model.url], "2GB", "9m")


def test_what_cannot_run_leaves_nothing_behind(fleet):
    fleet.watch()
    before = entries(fleet)
    for name, words, options, said in [
        ("bot", ["no-such-program"], [], "was not found"),
        ("bot", ["sh", "-c", "echo no key >&2; exit 3"], [], "no key"),
        ("bot", ["sh", "-c", "sleep 998 &"], [], "give --pidfile"),
        ("../bot", ["sleep", "999"], [], "a daemon's name is"),
        ("bot", ["sleep", "999"], ["--freeze-after", "soon"], "not a duration"),
    ]:
        assert said in run(fleet, name, *words, options=options, check=False).stderr
        assert entries(fleet) == before and not list(fleet.root.rglob("*.env"))
    fleet.cycles(2)
    assert not fleet.pages() and not fleet.status().daemons
    assert all(each.name() != "sleep" for each in fleet.processes())
    first = sleeper(fleet)
    assert "already has a daemon" in run(fleet, "bot", "sleep", "999", check=False).stderr
    assert alive(first) and (fleet.home.root / "bot.env").exists()


def test_remove_takes_the_entry_its_secrets_and_its_reminders_and_keeps_the_record(fleet):
    pid = sleeper(fleet)
    fleet.watch()
    fleet.until_state("bot", "IDLE")
    os.kill(pid, signal.SIGKILL)
    fleet.until_logged("bot", "would_restart")
    fleet.stop_watching()
    assert "--yes" in fleet.run("remove", "bot", check=False).stderr
    assert "Did you mean `bot`" in fleet.run("remove", "bto", "--yes", check=False).stderr
    removed = json.loads(fleet.run("remove", "bot", "--yes", "--json").stdout)
    assert removed["deleted"] == [str(fleet.home.root / "bot.env")] and not list(fleet.home.root.glob("*.env"))
    now = json.loads(fleet.run("status", "--json", check=False).stdout)
    assert (entries(fleet), now["daemons"], now["unreviewed"]) == ({}, [], [])
    assert "Nothing waits" in fleet.run("review").stdout
    fleet.run("tick")
    assert json.loads(fleet.run("incident", "show", 1, "--json").stdout)["outcome"] == "removed"
    fleet.run("logs", "bot")

    sleeper(fleet)  # removing it and adding it again is no way round the review
    assert "nervous review 1" in fleet.run("arm", "bot", "--yes", check=False).stderr


def test_remove_leaves_the_process_and_an_env_file_that_a_person_wrote(fleet):
    own = fleet.home.root / "bot.env"
    own.write_text('API_KEY="mine"\n')
    own.chmod(0o600)
    fleet.edit("bot", start="sleep 999", env_file=str(own))
    fleet.run("start", "bot")
    said = fleet.run("remove", "bot", "--yes").stdout
    fleet.run("tick")
    assert "still running" in said and "did not write it" in said and own.exists()
    own.unlink()
    assert "is still running" in run(fleet, "bot", "sleep", "999", check=False).stderr


@pytest.mark.parametrize("saved", [f"{saved_env.HEADER}KEY=edited\n", 'KEY="of release 1"\nPATH="/bin"\n'])
def test_an_entry_deleted_by_hand_takes_its_saved_environment_once_nothing_mentions_it(fleet, saved):
    path = fleet.home.root / "bot.env"
    path.write_text(saved)
    path.chmod(0o600)
    for daemons in ("{renamed: {start: 'true', env_file: bot.env}}", "{}  # env_file: bot.env", "[a mistake"):
        fleet.home.fleet.write_text(f"daemons: {daemons}\n")
        fleet.run("tick")
        assert path.exists()
    (copy := fleet.home.run / "bot.work-env").touch()
    fleet.save()
    fleet.run("tick")
    assert not path.exists() and not copy.exists() and fleet.kinds("bot") == ["env_deleted"]


def test_nothing_under_a_watched_daemon_can_run_stop_remove_or_start_what_was_stopped(fleet):
    other = sleeper(fleet, "other")
    fleet.edit("other", **entries(fleet)["other"])
    fleet.edit("down", start="sleep 999")
    fleet.run("stop", "down")
    fleet.edit("agent", pidfile="agent.pid", start="true")
    orders = ["run --name new -- sleep 999", "stop other", "remove other --yes", "start down"]
    script = "".join(f"; {shlex.join(fleet.program)} {order}" for order in orders)
    fleet.spawn(["sh", "-c", f"echo $$ > agent.pid{script}; true"], cwd=fleet.home.root).wait()
    assert (fleet.root / "out").read_text().count("under the watched daemon agent") == len(orders)
    assert alive(other) and set(entries(fleet)) == {"other", "down", "agent"}


def test_the_new_commands_complete_daemon_names(fleet):
    fleet.edit("support", start="true")
    for command in ("logs", "stop", "remove", "arm"):
        fleet.environment |= {"_NERVOUS_COMPLETE": "bash_complete", "COMP_WORDS": f"nervous {command} su"}
        fleet.environment |= {"COMP_CWORD": "2"}
        assert fleet.run().stdout == "plain,support\n"


def test_what_run_writes(fleet):
    fleet.environment |= {"OPENAI_BASE_URL": f"{fleet.model.url}/v1"}
    sleeper(fleet, "direct", ["--no-relay", "--rerun", "always"])
    run(fleet, "relayed", "sleep", "998")
    keys = [[entry.get(key) for key in ("relay", "rerun", "channels")] for entry in entries(fleet).values()]
    assert keys == [[None, "always", "auto"], [True, "on-failure", "auto"]]


def test_replace_keeps_the_settings_and_goes_back_if_the_new_command_fails(fleet):
    first = sleeper(fleet, options=["--freeze-after", "3m"])
    fleet.run("arm", "bot", "--yes")
    before = fleet.home.fleet.read_text(), (fleet.home.root / "bot.env").read_text()
    fleet.environment["RELEASE"] = "2"
    failed = run(fleet, "bot", "sh", "-c", "echo no such table; exit 3", options=["--replace"], check=False)
    assert failed.returncode and "no such table" in failed.stderr and "Back to the old command" in failed.stderr
    assert (fleet.home.fleet.read_text(), (fleet.home.root / "bot.env").read_text()) == before
    second = fleet.log("bot", "started")[-1]["pid"]
    assert alive(second) and not alive(first) and "disarmed" not in fleet.kinds("bot")

    done = json.loads(run(fleet, "bot", "sleep", "998", options=["--replace"]).stdout)
    assert done["disarmed"] and alive(done["pid"]) and not alive(second)
    assert entries(fleet)["bot"]["freeze_after"] == "3m" and entries(fleet)["bot"]["start"].endswith("sleep 998")
    assert 'RELEASE="2"' in (fleet.home.root / "bot.env").read_text() and "added" in fleet.kinds("bot")
    assert run(fleet, "other", "sleep", "1", options=["--replace"], check=False).returncode
