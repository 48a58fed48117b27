"""`product: NAME` in fleet.yaml, and the command that resumes a product's session."""

import shlex
from pathlib import Path

import pytest

from nervous.common.errors import NervousError
from nervous.reflex.actions.handover.session import Interrupted, resume_command
from nervous.reflex.config import arming
from nervous.reflex.config.document import parse
from nervous.reflex.config.fleet import read_fleet
from nervous.reflex.config.products import PRODUCTS, RETRY_PROMPT
from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook
from nervous.reflex.core.reading import Turn
from nervous.reflex.sensors.process.programs import daemon_product, product_of

# Operators have armed these. A change to what a product stands for would put their daemons back in shadow.
SPELLED_OUT = {
    "claude-code": "transcript: ~/.claude/projects/*/*.jsonl, signs: [reply, tcp], resume: true",
    "codex": "transcript: ~/.codex/sessions/*/*/*/rollout-*.jsonl, signs: [reply, tcp], resume: true",
    "hermes": "",
    "openclaw": "start_within: 5m",
    "celery": "resume: true, grace: 20s",
    "rq": "resume: true",
}


def fleet_of(keys):
    document = parse(f"daemons: {{bot: {{tmux: bot, {keys}}}}}", "fleet.yaml")
    return read_fleet(document, Path("/"), load_rulebook(DEFAULT_RULEBOOK))


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_is_armed_as_the_keys_that_it_stands_for(name):
    short, long = fleet_of(f"product: {name}"), fleet_of(f"model: auto, {SPELLED_OUT[name]}")
    assert arming.digest(short, "bot") == arming.digest(long, "bot")


def test_a_written_key_wins_and_a_written_sensor_replaces_auto():
    bot = fleet_of("product: Celery, resume: no, pending_command: count").daemons["bot"]
    assert (bot.resume, bot.grace_s, bot.policy.watches_calls) == (False, 20, False)


@pytest.mark.parametrize(
    ("keys", "error"), [("product: claude", "Did you mean `claude-code`"), ("loop: x, start: x", "its loop starts")]
)
def test_a_mistake_is_named(keys, error):
    with pytest.raises(NervousError, match=error):
        fleet_of(keys)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("python3.12 -m celery -A app worker", "celery"),
        ("python /venv/bin/celery -A app beat", None),
        ("python /venv/bin/rqworker", "rq"),
        ("python /venv/bin/rq info", None),
        ("python -m hermes_cli.main gateway run", "hermes"),
        ("python /venv/bin/hermes chat", None),
        ("node /lib/node_modules/openclaw/dist/index.js gateway --port 1", "openclaw"),
        ("claude -p hello", None),
        ("vim claude", None),
    ],
)
def test_only_a_product_that_waits_for_work_is_recognised_as_a_daemon(command, name):
    assert daemon_product(command.split()) is PRODUCTS.get(name)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("claude --verbose 'fix it' --model opus", "claude --verbose --model opus --resume ID"),
        ("claude -c --add-dir a b --session-id=1", "claude --add-dir a b --resume ID"),
        ("claude --resume old --fork-session -- -prompt", "claude --resume ID"),
        ("node /bin/codex resume --last -c a=b --no-daemon 'fix it'", "node /bin/codex -c a=b --no-daemon resume ID"),
    ],
)
def test_resuming_keeps_the_options_and_replaces_the_session_and_the_prompt(before, after):
    words = shlex.split(before)
    sessions = product_of(words).sessions
    assert resume_command(words, sessions, Interrupted("ID", Turn.DONE, "fix it")) == after.split()
    assert resume_command(words, sessions, Interrupted("ID", Turn.AWAITING_HUMAN, "fix it")) == after.split()
    *command, prompt = resume_command(words, sessions, Interrupted("ID", Turn.AWAITING_MODEL, "fix it"))
    assert command == after.split() and prompt.startswith(RETRY_PROMPT) and prompt.endswith("fix it")
