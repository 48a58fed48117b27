"""Which variables are pointed at the relay, and that they can be read back as they were."""

import re

import pytest
import yaml

from nervous.common.home import Home
from nervous.reflex.actions import relay
from nervous.reflex.config.relayed import MARKER, without_relay
from nervous.reflex.config.settings import load_fleet

OPENAI, ANTHROPIC, OTHER = "https://api.openai.com", "https://api.anthropic.com", "https://llm.example.org"
BEDROCK = "https://bedrock-runtime.us-east-1.amazonaws.com"
KEY = {"OPENAI_API_KEY": "dummy"}
BOTH = {"OPENAI_BASE_URL": "RELAY/v1", "OPENAI_API_BASE": "RELAY/v1"}


@pytest.fixture
def changes(tmp_path):
    home = Home(tmp_path / "home")
    home.create()

    def point(model, given, dotenv="", start="python bot.py"):
        (tmp_path / ".env").write_text(dotenv)
        entry = {"start": start, "cwd": str(tmp_path), "model": model, "relay": True}
        home.fleet.write_text(yaml.safe_dump({"daemons": {"bot": entry}}))
        daemon = load_fleet(home).daemons["bot"]
        pointed = relay.point(home, daemon, given, 4000)
        assert without_relay(pointed) == given
        assert relay.point(home, daemon, pointed, 4000) == pointed
        assert relay.can_relay(daemon, given) == (pointed != given)
        changed = {name: value for name, value in pointed.items() if given.get(name) != value and name != MARKER}
        return {
            name: re.sub(r"127.0.0.1:4000/relay-\w+", "RELAY", value).removeprefix("http://")
            for name, value in changed.items()
        }

    return point


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        (OPENAI, KEY, BOTH),
        (ANTHROPIC, KEY, {"ANTHROPIC_BASE_URL": "RELAY"}),
        ("auto", KEY, BOTH),
        ("auto", {}, {}),
        (OTHER, KEY, {}),
        (OTHER, KEY | {"OPENAI_API_BASE": f"{OTHER}/api/v1/"}, {"OPENAI_API_BASE": "RELAY/api/v1/"}),
        (OPENAI, KEY | {"OPENAI_BASE_URL": OTHER}, {}),
        (OTHER, {"OPENAI_BASE_URL": "https://me:word@llm.example.org:443/v1"}, {"OPENAI_BASE_URL": "me:word@RELAY/v1"}),
        (
            OPENAI,
            {"HTTPS_PROXY": "http://p:1", "no_proxy": "a"},
            BOTH | {"no_proxy": "a,127.0.0.1", "NO_PROXY": "a,127.0.0.1"},
        ),
        (OPENAI, {"ALL_PROXY": "socks5://p:1"}, {}),
        (OPENAI, {"NODE_TLS_REJECT_UNAUTHORIZED": "0"}, {}),
        (BEDROCK, {"OPENAI_BASE_URL": f"{BEDROCK}/openai/v1"}, {}),
    ],
)
def test_only_what_leads_to_its_model_is_pointed(changes, model, given, expected):
    assert changes(model, given) == expected


def test_a_dotenv_file_is_overridden_only_where_it_is_surely_read(changes):
    dotenv = f"OPENAI_BASE_URL={OTHER}/v1\nOPENAI_API_KEY=dummy\n"
    assert changes([OTHER, OPENAI], {}, dotenv) == {"OPENAI_BASE_URL": "RELAY/v1"}
    assert changes([OTHER, OPENAI], KEY, dotenv) == {}


def test_ollamas_server_keeps_its_own_address(changes):
    given = {"OLLAMA_HOST": "http://127.0.0.1:11434"}
    assert changes(given["OLLAMA_HOST"], given) == {"OLLAMA_HOST": "RELAY"}
    assert changes(given["OLLAMA_HOST"], given, start="ollama serve & python bot.py") == {}


def test_a_route_is_closed_once_it_no_longer_leads_to_its_model(changes, tmp_path):
    changes(OPENAI, KEY)
    changes(ANTHROPIC, KEY)
    assert [ANTHROPIC in each.read_text() for each in tmp_path.rglob("relay-*")] == [True]


def test_a_variable_that_was_set_since_is_left_as_it_is():
    assert without_relay({MARKER: "OPENAI_BASE_URL=", "OPENAI_BASE_URL": OTHER}) == {"OPENAI_BASE_URL": OTHER}
