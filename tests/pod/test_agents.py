"""The real command-line agents keep a memory with the settings that `pod config` prints, and with nobody to ask.

The model is the stand-in, which is scripted to call the tools. Each agent saves in one run, and searches in another.
"""

import json
from contextlib import closing

import pytest

from tests.agents.agents import DUMMY_KEY, configure_claude_code, configure_codex
from tests.agents.sandbox import Sandbox
from tests.agents.standins.addresses import PLAIN_URL
from tests.agents.world import World, installed
from tests.support.tools import NERVOUS, tool

GLOSS = "Keeps a quokka called Marmalade"


def claude_code(sandbox, printed):
    configure_claude_code(sandbox.home, sandbox.work, sandbox.work)
    (sandbox.work / ".mcp.json").write_text(printed)
    sandbox.environment |= {"ANTHROPIC_BASE_URL": PLAIN_URL, "ANTHROPIC_API_KEY": DUMMY_KEY}
    sandbox.environment["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    return [tool("claude"), "--allowedTools", "mcp__nervous-pod", "-p"], "mcp__nervous-pod__{}"


def codex(sandbox, printed):
    configure_codex(sandbox.home, sandbox.work, PLAIN_URL)
    settings = sandbox.home / ".codex/config.toml"
    settings.write_text(f"{settings.read_text()}\n{printed}")
    sandbox.environment["STAND_IN_KEY"] = DUMMY_KEY
    return [tool("codex"), "exec", "--skip-git-repo-check"], "mcp__nervous_pod.{}"


def gemini_cli(sandbox, printed):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    (sandbox.home / ".gemini").mkdir()
    (sandbox.home / ".gemini/settings.json").write_text(json.dumps(settings | json.loads(printed)))
    (sandbox.home / ".gemini/trustedFolders.json").write_text(json.dumps({str(sandbox.work): "TRUST_FOLDER"}))
    sandbox.environment |= {"GOOGLE_GEMINI_BASE_URL": PLAIN_URL, "GEMINI_API_KEY": DUMMY_KEY}
    return [installed("node/node_modules/.bin/gemini"), "--model", "gemini-2.5-flash", "-p"], "mcp_nervous-pod_{}"


@pytest.mark.parametrize("client", [claude_code, codex, gemini_cli])
def test_it_saves_a_memory_and_finds_it_in_its_next_run(client, tmp_path):
    with closing(Sandbox(tmp_path)) as sandbox:
        world = World(sandbox)
        command, named = client(sandbox, sandbox.run(NERVOUS, "pod", "config", client.__name__, "--pod", "me"))

        def told_after(name, **arguments):
            """What the agent sends its model once the tool has run."""
            requests = world.keep_requests()
            world.script(f"call {named.format(name)} {json.dumps(arguments)}", "ok")
            sandbox.run(*command, "Keep your memory.")
            return requests.read_text()

        told = told_after("save_event", key="pet", signal_type="claim", value=0.9, gloss=GLOSS)
        assert GLOSS in sandbox.run(NERVOUS, "pod", "show", "me", check=False), told[-3000:]
        assert GLOSS in told_after("get_relevant_context", query="What is the quokka called?")
