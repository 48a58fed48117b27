"""What we assume of pi's, Claude Code's and Codex's transcripts, checked against the programs themselves."""

import json
import os
import time

import pytest

from nervous.reflex.sensors.work.transcripts.cursor import follow
from nervous.reflex.sensors.work.transcripts.sensor import TranscriptSensor
from tests.agents.sandbox import Sandbox, SandboxFleet
from tests.agents.standins.addresses import PLAIN_PORT
from tests.agents.world import World
from tests.support.tools import NERVOUS, tool, wait_for

URL, KEY = f"http://127.0.0.1:{PLAIN_PORT}", "sk-dummy-00000000000000000000"
TERMINATING_TOOL = """
export default (pi) => pi.registerTool({
    name: "finish", label: "Finish", description: "End the turn.", parameters: {type: "object", properties: {}},
    execute: async () => ({content: [{type: "text", text: "Finished."}], terminate: true}),
});
"""


@pytest.fixture
def sandbox(tmp_path):
    made = Sandbox(tmp_path)
    made.world = World(made)
    yield made
    made.close()


def played(sandbox):
    return wait_for(sandbox.world.has_played, "the agent to reach the script's end")


def test_pi_ends_a_turn_from_a_tool_gives_up_on_errors_and_hangs_in_a_retry(sandbox):
    agent, prompts = sandbox.home / ".pi/agent", sandbox.folder / "prompts"
    (agent / "extensions").mkdir(parents=True)
    (agent / "extensions/finish.js").write_text(TERMINATING_TOOL)
    provider = {"baseUrl": URL, "api": "anthropic-messages", "apiKey": KEY, "models": [{"id": "model"}]}
    (agent / "models.json").write_text(json.dumps({"providers": {"stand-in": provider}}))
    (agent / "settings.json").write_text(json.dumps({"retry": {"maxRetries": 1}}))
    os.mkfifo(prompts)
    command = 'echo $$ > pid; exec "$0" --offline --mode rpc --model stand-in/model <> "$1"'
    sandbox.start("bash", "-c", command, tool("pi"), prompts, log="pi.out")
    fleet = SandboxFleet(sandbox)
    fleet.edit("pi", pidfile=f"{sandbox.work}/pid", transcript=f"{agent}/sessions/*/*.jsonl", freeze_after="8s")
    sandbox.start(NERVOUS, "watch", log="watch.out")
    fleet.until_state("pi", "IDLE")

    def take_turn(*steps):
        sandbox.world.script(*steps)
        prompts.write_text(json.dumps({"type": "prompt", "message": "Go."}) + "\n")
        played(sandbox)
        fleet.until(lambda: fleet.daemon("pi").memory.reading.pending, "its turn")

    take_turn("call finish {}")
    fleet.until_state("pi", "IDLE")
    assert not fleet.pages()

    take_turn("529", "529")
    assert "HTTP 529" in fleet.until_paged("api_error")["body"]
    fleet.until_state("pi", "OVERDUE")

    take_turn("529", "hang")
    fleet.until_paged("frozen")
    assert not fleet.daemon("pi").memory.reading.may_be_prompt
    assert [page["topic"] for page in fleet.pages()] == ["api_error", "frozen"]


def test_claude_code_repeats_a_call_goes_on_after_max_tokens_and_hangs(sandbox):
    sandbox.world.script(*['call Bash {"command": "echo nothing"}'] * 4, "max_tokens", "hang")
    variables = [f"ANTHROPIC_BASE_URL={URL}", f"ANTHROPIC_API_KEY={KEY}", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"]
    sandbox.start("env", *variables, tool("claude"), "-p", "Go.", "--allowedTools", "Bash(echo:*)", log="claude.out")
    played(sandbox)

    def went_on():
        files = sandbox.home.glob(".claude/projects/*/*.jsonl")
        return [each for each in files if "Output token limit hit" in each.read_text()]

    state = follow(str(wait_for(went_on, "the reply that was cut off")[0]))[0].state
    assert (state.turn(), state.recent.repeated) == ("awaiting_model", "Bash")


def test_codex_repeats_a_call_whose_result_has_a_new_header_each_time(sandbox):
    sandbox.world.script(*['call exec_command {"cmd": "echo nothing"}'] * 3, "hang")
    settings = ["model_provider=own", f'model_providers.own={{name="own", base_url="{URL}/v1"}}', "model=stand-in"]
    sandbox.start(tool("codex"), "exec", "--skip-git-repo-check", *(f"-c{each}" for each in settings), "Go.", log="out")
    played(sandbox)
    (path,) = sandbox.home.glob(".codex/sessions/*/*/*/rollout-*.jsonl")
    wait_for(lambda: path.read_text().count('"function_call_output"') >= 3, "the third result")
    assert "Chunk ID" in path.read_text() and follow(str(path))[0].state.recent.repeated == "exec_command"


def test_the_records_of_claude_codes_subagent_are_replies(sandbox):
    task = json.dumps({"description": "Look", "prompt": "Look.", "run_in_background": False})
    sandbox.world.script(f"call Agent {task}", "hang", "hang")
    variables = [f"ANTHROPIC_BASE_URL={URL}", f"ANTHROPIC_API_KEY={KEY}", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"]
    sensor, began = TranscriptSensor(f"{sandbox.home}/.claude/projects/*/*.jsonl", None, resident=False), time.time()
    sandbox.start("env", *variables, tool("claude"), "-p", "Go.", log="claude.out")

    def read():
        return sensor.read([], began, False, time.time())

    own_file = wait_for(lambda: next(sandbox.home.glob(".claude/projects/*/*/subagents/*.jsonl"), None), "its file")
    wait_for(lambda: (told := read()).tool and told.tool.name == "Agent" and not told.replied, "the subagent to hang")
    os.utime(own_file)
    assert read().advanced
