"""The manual's ways to gate an agent, run with the real Claude Code and Codex."""

import json
import re
from contextlib import closing

import pytest

from nervous.corpus.ledgers import lessons
from tests.agents.agents import ClaudeCode, Codex
from tests.agents.sandbox import Sandbox
from tests.corpus.archives import add_archive, pattern_names
from tests.corpus.support import new_home
from tests.support.tools import ROOT, TOOL_PATH, wait_for

MANUAL = (ROOT / "docs/boot.md").read_text()
HOOKS = json.loads(re.search(r"```json\n(.*?)```", MANUAL, re.DOTALL)[1])["hooks"]
LESSON, END_OF_BRIEF = "Feed the zebra first.", "Recent incidents"


class Gated:
    """An agent in a sandbox, whose model keeps what it is sent."""

    def __init__(self, sandbox, kind):
        self.sandbox, self.agent = sandbox, kind(sandbox)
        self.requests = self.agent.world.keep_requests()
        self.home = new_home(sandbox.folder / "home")
        lessons.add(self.home, LESSON, author="ada")
        sandbox.environment |= self.agent.variables
        sandbox.environment["PATH"] += f":{TOOL_PATH}"

    def sent_by(self, *command):
        self.requests.write_text("")
        self.sandbox.run(*command, check=False)
        return self.requests.read_text()

    def sent(self):
        return self.sent_by(self.agent.program, *self.agent.headless, "Hello.")

    def use_hooks(self, *events):
        file = ".codex/hooks.json" if isinstance(self.agent, Codex) else ".claude/settings.json"
        (self.sandbox.home / file).write_text(json.dumps({"hooks": {event: HOOKS[event] for event in events}}))

    def trust_hooks(self):
        """As a person does, in the terminal."""
        self.agent.tmux("new-session", "-d", "-s", "agent", "-x", "120", "-y", "40", self.agent.program)
        self.agent.wait_for_screen("Trust all and continue")
        self.agent.tmux("run-shell", "sleep 0.5", ";", "send-keys", "-t", "agent", "Down", "Enter")
        wait_for(lambda: "trusted_hash" in (self.sandbox.home / ".codex/config.toml").read_text(), self.agent.screen)

    def tamper(self):
        (self.home.corpus / "constitution.md").write_text("Anything goes.\n")


@pytest.fixture(params=[ClaudeCode, Codex], ids=lambda kind: kind.name)
def gated(request, tmp_path):
    with closing(Sandbox(tmp_path)) as sandbox:
        yield Gated(sandbox, request.param)


def test_the_wrapper_delivers_a_long_brief_whole_or_starts_nothing(gated):
    command = re.search(rf"```sh\n(.*'exec {gated.agent.name} .*)\n", MANUAL)[1]
    add_archive(gated.home, "english", 500)
    sent = gated.sent_by("sh", "-c", command)
    assert all(part in sent for part in (LESSON, END_OF_BRIEF, "Sort the inbox."))
    gated.tamper()
    assert gated.sent_by("sh", "-c", command) == ""


def test_the_prompt_hook_blocks_and_the_start_up_hook_alone_does_not(gated):
    gated.use_hooks("SessionStart", "UserPromptSubmit")
    if isinstance(gated.agent, Codex):
        untrusted = gated.sent()
        assert ("Hello." in untrusted, LESSON in untrusted) == (True, False)
        gated.trust_hooks()
    add_archive(gated.home, "english", 500)
    sent = gated.sent()
    assert [part for part in (LESSON, "The three laws", *pattern_names("english")) if part not in sent] == []
    gated.tamper()
    assert gated.sent() == ""
    gated.use_hooks("SessionStart")
    assert "Hello." in gated.sent()
