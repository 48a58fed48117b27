"""The real Claude Code and Codex in tmux, watched by their transcripts alone.

test_calls.py has them with `model`, and test_work_comes_back.py with `resume`.
"""

import json

import pytest

from tests.agents.agents import DUMMY_KEY, PORT, ClaudeCode, Codex

FREEZE_AFTER_S = 4


def watch_armed(fleet, freeze_after_s=FREEZE_AFTER_S):
    fleet.run("init")
    (found,) = json.loads(fleet.run("add", "--json").stdout)["agents"]
    fleet.run("add", "--pid", found["pid"], "--freeze-after", f"{freeze_after_s}s", "--no-model")
    fleet.home.fleet.write_text(fleet.home.fleet.read_text() + "    resume: false\n")
    fleet.arm_and_watch("agent")
    return fleet.until_state("agent", "IDLE").memory.reading.instance


def outlast_the_deadline(fleet, *turns):
    """Until the supervisor itself has counted more than `freeze_after` since the last reply."""

    def outlasted():
        assert "incident" not in fleet.kinds("agent"), fleet.log("agent")
        memory = fleet.daemon("agent").memory
        return memory.reading.turn in turns and memory.vitals.latency_s > FREEZE_AFTER_S + 1.5

    fleet.until(outlasted, f"a long {turns}")


def restarted_once(fleet, agent, first):
    assert fleet.until_logged("agent", "work_lost")["work"] == "lost"
    page = fleet.until_paged("frozen", len(fleet.log("agent", "held")) + 1)
    assert f"socket to 127.0.0.1:{PORT}" in page["cause"]
    assert "turn that was under way is lost" in fleet.until_paged("work_lost")["body"]
    (kill,) = fleet.log("agent", "kill")
    assert first.pid in kill["pids"]
    assert not fleet.sandbox.running(kill["pids"])

    agent.wait_for_screen(agent.ready)
    agent.ask("ok")
    agent.wait_for_screen("Finished.")
    assert fleet.until_state("agent", "IDLE").memory.reading.instance != first
    assert len(fleet.log("agent", "restart")) == 1
    assert DUMMY_KEY not in fleet.run("log", "--json").stdout + fleet.home.fleet.read_text()


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_slow_work_and_a_prompt_are_spared_and_then_a_hung_call_is_restarted(sandbox, fleet, kind):
    agent = kind(sandbox)
    agent.open_terminal()
    first = watch_armed(fleet)

    for act, turn in (("slow", "awaiting_model"), ("tool", "tool_running")):
        agent.ask(act)
        outlast_the_deadline(fleet, turn)
        agent.release(act)
        fleet.until_state("agent", "IDLE")

    agent.ask("risky")
    agent.wait_for_screen(agent.asking)
    outlast_the_deadline(fleet, "awaiting_human", "tool_running")
    agent.press("Enter")
    assert fleet.until_state("agent", "IDLE").memory.reading.instance == first
    assert (sandbox.work / "approved.txt").exists()

    agent.ask("hang")
    restarted_once(fleet, agent, first)


# Claude Code keeps its connection, so its back-off shows only at a retry, which must come before the deadline.
@pytest.mark.parametrize(
    ("kind", "arguments", "refusal", "freeze_after_s"),
    [(ClaudeCode, (), "busy3", 9), (Codex, ("--no-daemon",), "busy600", FREEZE_AFTER_S)],
    ids=["ClaudeCode", "Codex"],
)
def test_an_error_pages_a_back_off_is_spared_and_a_stream_of_pings_is_restarted(
    sandbox, fleet, kind, arguments, refusal, freeze_after_s
):
    agent = kind(sandbox)
    agent.open_terminal(*arguments)
    first = watch_armed(fleet, freeze_after_s)

    agent.ask("denied")
    assert "The stand-in declines" in str(fleet.until_paged("api_error"))
    agent.ask("ok")
    assert fleet.until_paged("resolved")["resolves"] == "api_error"

    agent.ask(refusal)
    assert "retr" in fleet.until_paged("frozen")["body"].partition("It was not restarted: ")[2]
    agent.press("Escape")
    assert fleet.until_state("agent", "IDLE").memory.reading.instance == first

    agent.ask("pings")
    restarted_once(fleet, agent, first)
    assert len(fleet.pages("api_error")) == 1
    if kind is ClaudeCode:  # it also keeps an idle connection, which is not the one to blame
        assert "last heard from" in fleet.pages("frozen")[-1]["cause"]


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_a_headless_run_that_hangs_is_ended_and_not_started_again(sandbox, fleet, kind):
    agent = kind(sandbox)
    fleet.run("init")
    transcript = str(sandbox.home / agent.transcripts)
    fleet.edit("agent", match="please act:", job=True, transcript=transcript, signs="reply tcp", freeze_after="8s")
    fleet.arm_and_watch("agent")
    sandbox.start("env", *agent.assignments(), agent.program, *agent.headless, "please act:hang", log="run.out")

    fleet.until_logged("agent", "work_lost")
    assert fleet.log("agent", "snapshot")[-1]["snapshot"]["readings"]["turn"] == "awaiting_model"
    assert not sandbox.running(fleet.log("agent", "kill")[0]["pids"])
    assert fleet.until_state("agent", "IDLE").memory.reading.instance is None
    assert agent.acts().count("hang") == 1
