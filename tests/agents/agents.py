"""The real Claude Code and Codex, each set up in a sandbox with a dummy key and the stand-in model."""

import json
import os
import shlex

from tests.agents.standins.addresses import PLAIN_PORT as PORT
from tests.agents.world import World
from tests.support.tools import tool, wait_for

DUMMY_KEY = "sk-dummy-00000000000000000000"


def configure_claude_code(home, work, folder):
    first_run_answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]], "rejected": []},
        "projects": {str(work): {"hasTrustDialogAccepted": True}},
    }
    permissions = {"disableAutoMode": "disable", "additionalDirectories": [str(folder)]}
    permissions["allow"] = ["Bash(cat:*)", "Bash(mktemp:*)"]
    (home / ".claude").mkdir()
    (home / ".claude.json").write_text(json.dumps(first_run_answers))
    (home / ".claude/settings.json").write_text(json.dumps({"permissions": permissions}))


def configure_codex(home, work, url):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(f"""
        model = "stand-in"
        model_provider = "stand-in"
        approval_policy = "on-request"
        sandbox_mode = "workspace-write"
        check_for_update_on_startup = false
        [model_providers.stand-in]
        name = "stand-in"
        base_url = "{url}/v1"
        env_key = "STAND_IN_KEY"
        [projects.{json.dumps(str(work))}]
        trust_level = "trusted"
    """)


class Terminal:
    """A tmux session in a sandbox."""

    session = "agent"

    def open_shell(self, *lines):
        self.tmux("new-session", "-d", "-s", self.session, "-x", "120", "-y", "40", "bash", "--norc")
        for line in lines:
            self.tmux("send-keys", "-t", self.session, shlex.join(map(str, line)), "Enter")

    def tmux(self, *arguments):
        return self.sandbox.run(tool("tmux"), *arguments)

    def screen(self):
        return self.tmux("capture-pane", "-p", "-t", self.session)

    def wait_for_screen(self, text):
        wait_for(lambda: text in self.screen(), lambda: f"{text!r} on this screen:\n{self.screen()}")

    def press(self, key):
        self.tmux("send-keys", "-t", self.session, key)

    def enter(self, text):
        self.tmux("send-keys", "-t", self.session, "-l", text)
        self.wait_for_screen(text)
        # An Enter that follows text too closely is taken for part of a paste.
        self.tmux("run-shell", "sleep 0.5", ";", "send-keys", "-t", self.session, "Enter")


class Agent(Terminal):
    name: str
    ready: str  # on the screen once it takes a prompt
    asking: str  # on the screen at a permission prompt
    variables: dict  # its key, which only its own shell is given

    def __init__(self, sandbox, world=None):
        # Without `model`, pings are told from tokens only by `tcp_rate`.
        self.sandbox, self.world = sandbox, world or World(sandbox, ping_every_s=3)
        self.program = tool(self.name)
        self._pipe = sandbox.folder / "tool.pipe"
        os.mkfifo(self._pipe)
        # A blocked read, not a polling loop: the tool must show no CPU of its own.
        long_tool = self.shell_step(f"cat {shlex.quote(str(self._pipe))}")
        self.world.define(tool=long_tool, risky=self.shell_step("touch approved.txt", risky=True), denied="400")

    def acts(self):
        return [call["id"] for call in self.world.calls()]

    def release(self, act):
        """Let the slow stream or the long tool call finish."""
        self._pipe.write_text("released\n") if act == "tool" else self.world.release(act)

    def open_terminal(self, *arguments):
        """As a person would: a new tmux session, the key exported at its prompt, and then the command."""
        self.open_shell(["export", *self.assignments()], [self.program, *arguments])
        self.wait_for_screen(self.ready)

    def assignments(self):
        return [f"{name}={value}" for name, value in self.variables.items()]

    def ask(self, act):
        before = self.acts().count(act)
        self.enter(f"please act:{act}")
        wait_for(lambda: self.acts().count(act) > before, lambda: f"the model to be called:\n{self.screen()}")


class ClaudeCode(Agent):
    name, ready, asking = "claude", "for shortcuts", "Do you want to proceed?"
    headless, transcripts = ("-p",), ".claude/projects/*/*.jsonl"
    variables = {
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{PORT}",
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }

    def __init__(self, sandbox, world=None):
        super().__init__(sandbox, world)
        configure_claude_code(sandbox.home, sandbox.work, sandbox.folder)

    def shell_step(self, command, risky=False):
        return f"call Bash {json.dumps({'command': command, 'timeout': 600_000})}"


class Codex(Agent):
    name, ready, asking = "codex", "stand-in", "Would you like to run"
    headless, transcripts = ("exec", "--skip-git-repo-check"), ".codex/sessions/*/*/*/rollout-*.jsonl"
    variables = {"STAND_IN_KEY": DUMMY_KEY}

    def __init__(self, sandbox, world=None):
        super().__init__(sandbox, world)
        configure_codex(sandbox.home, sandbox.work, f"http://127.0.0.1:{PORT}")

    def shell_step(self, command, risky=False):
        asking = {"sandbox_permissions": "require_escalated", "justification": "May I?"} if risky else {}
        return f"call exec_command {json.dumps({'cmd': command, 'yield_time_ms': 300_000} | asking)}"
