"""The supervisor and its agents as a user who is not root, with and without permission to trace them."""

import json
import sys
from pathlib import Path

import pytest

from tests.agents.real import Aiohttp, SdkLoop, TelegramBot, side_by_side
from tests.agents.standins.addresses import PLAIN_PORT, PLAIN_URL
from tests.agents.standins.messages import Act
from tests.agents.watched import PROVIDER, Watched

FREEZE_AFTER_S = 4
NO_PTRACE = [sys.executable, Path(__file__).with_name("no_ptrace.py")]


@pytest.fixture
def user_fleet(sandbox, world, fleet):
    sandbox.drop_root()
    fleet.run("init")
    return fleet


def test_a_user_who_is_not_root_cuts_the_calls_of_their_own_agents(world, user_fleet):
    if (yama := Path("/proc/sys/kernel/yama/ptrace_scope")).exists() and int(yama.read_text()):
        pytest.skip("Yama forbids it on this host")
    user_fleet.start_watching()
    blocking = SdkLoop(world).start()
    world.url = PLAIN_URL  # over TLS, an event loop's first call is doubted: see test_calls.py

    def play(agent):
        watched = Watched(user_fleet, agent.wait_ready(), FREEZE_AFTER_S).arm()
        assert "CapEff:\t0000000000000000" in agent.sandbox.run("cat", f"/proc/{agent.pid}/status")
        watched.until_answered(agent.ask(Act.SILENT))
        watched.check(len(watched.log("cut")) == 1, "it was not cut once")
        watched.check_same_process()

    side_by_side(play, [blocking, TelegramBot(world).start()])


def watch_without_ptrace(world, fleet, kind):
    agent = kind(world).start().wait_ready()
    world.sandbox.hide_like_yama(agent.pid)
    fleet.wrapper = NO_PTRACE
    fleet.start_watching()
    return Watched(fleet, agent, FREEZE_AFTER_S).arm()


@pytest.mark.parametrize("kind", [TelegramBot, SdkLoop])
def test_without_ptrace_a_hung_agent_is_restarted(world, user_fleet, kind):
    world.url = PLAIN_URL
    watched = watch_without_ptrace(world, user_fleet, kind)
    watched.agent.ask(Act.SILENT)
    watched.check("FROZEN" in watched.outlast(2 * FREEZE_AFTER_S), "its hang was not seen")
    watched.until(lambda: watched.log("restart"), "a restart")
    watched.check(f":{PLAIN_PORT}" in watched.log("snapshot")[-1]["snapshot"]["cause"], "no call is named")
    watched.check(not watched.log("cut"), "a cut is logged that cannot have been made")
    message = watched.agent.ask()

    def answered():  # what a restarted daemon prints goes to the log that nervous keeps for it
        return watched.agent.answered(message) or message.answer in user_fleet.run("logs", watched.name).stdout

    watched.until(answered, "the new process's answer")


def test_without_ptrace_a_first_call_over_tls_is_paged_about_and_left_alone(world, user_fleet):
    """The session tickets that follow its request look like a quick reply."""
    watched = watch_without_ptrace(world, user_fleet, SdkLoop)
    watched.agent.ask(Act.SILENT)
    (page,) = watched.until(watched.pages, "a page")
    assert page["topic"] == "unwatched" and PROVIDER in page["body"] and "ptrace permission" in page["body"]
    watched.check_same_process()


@pytest.mark.parametrize("kind", [Aiohttp, SdkLoop])
def test_without_ptrace_an_idle_pool_is_spared_and_doctor_says_what_to_grant(world, user_fleet, kind):
    watched = watch_without_ptrace(world, user_fleet, kind)
    watched.until_answered(watched.agent.ask())
    findings = json.loads(user_fleet.run("doctor", "--json", check=False).stdout)["findings"]
    (finding,) = (each for each in findings if each["check"] == "cut")
    assert finding["severity"] == "warning" and "ptrace" in finding["fix"].lower()
    watched.check("FROZEN" not in watched.outlast(2 * FREEZE_AFTER_S), "it was FROZEN")
    doubts = {"unwatched"} if kind is Aiohttp else set()  # its event loop watches the idle connection
    watched.check({page["topic"] for page in watched.pages()} <= doubts, "it was paged about")
    watched.check_same_process()
