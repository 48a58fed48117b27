"""Which model endpoints a program will call."""

import json
import subprocess

import pytest

from nervous.reflex.config.relayed import MARKER
from nervous.reflex.sensors.discovery.models import find, find_for
from tests.support.tools import wait_for

OPENAI, ANTHROPIC, LOCAL = "https://api.openai.com", "https://api.anthropic.com", "http://localhost:4000"
BOTH_KEYS = {"OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": "k"}
PROXY = {"HTTPS_PROXY": "http://me:hunter2@proxy:3128"}
API_BASE = {"OPENAI_API_KEY": "k", "OPENAI_API_BASE": LOCAL}
BEDROCK = "https://bedrock-runtime.eu-west-3.amazonaws.com"
ENV = json.dumps({"env": {"ANTHROPIC_BASE_URL": LOCAL}}, separators=(",", ":"))
LOOP = "export CODEX_HOME=$HOME/w\nwhile true; do codex exec next; sleep 60; done"
CODEX = f"""
profile = "work"
[profiles.work]
model_provider = "mine"
[model_providers.mine]
base_url = "{LOCAL}/v1"
[model_providers.unused]
base_url = "https://gone.example"
"""
HERMES = f"model: {{base_url: '{LOCAL}'}}\nfallback_model: {{provider: anthropic}}"
OPENCLAW = {
    "agents": {"defaults": {"model": {"primary": "mine/big", "fallbacks": ["anthropic/claude"]}}},
    "models": {"providers": {"mine": {"baseUrl": "${MINE}/v1"}, "unused": {"baseUrl": "https://gone.example"}}},
}
# The command, its environment, the files in its folder (which is also its HOME), and the endpoints.
CASES = {
    "nothing": ("bot", {"BASE_URL": LOCAL, "OPENAI_API_KEY": ""}, {}, []),
    "keys": ("bot", BOTH_KEYS, {}, [OPENAI, ANTHROPIC]),
    "a base URL replaces the default": ("bot", BOTH_KEYS | {"OPENAI_BASE_URL": f"{LOCAL}/v1"}, {}, [LOCAL, ANTHROPIC]),
    "no secret": ("bot", {"OPENAI_BASE_URL": "https://me:pw@[::1]:8/sk-1?key=2"}, {}, ["https://[::1]:8"]),
    "not a URL": ("bot", {"OPENAI_BASE_URL": "http://a:b", "ANTHROPIC_BASE_URL": "${UNSET}"}, {}, []),
    "its own variable": ("bot", {"OPENAI_API_KEY": "k", "BOT_LLM_BASE_URL": LOCAL}, {}, [LOCAL]),
    "a flag": (f"bot --base-url={LOCAL}", BOTH_KEYS, {}, [LOCAL]),
    "a URL in the code": (
        "python bot.py",
        {"OPENAI_API_KEY": "k"},
        {"bot.py": f'# OpenAI(base_url="http://old")\nc = OpenAI(\n  api_key=key(),\n  base_url="{LOCAL}/v1")'},
        [LOCAL],
    ),
    "another client's URL": ("python bot.py", {}, {"bot.py": f'OpenAI()\nClient(base_url="{LOCAL}")'}, []),
    "ollama": ("bot", {"OLLAMA_HOST": "0.0.0.0"}, {}, ["http://127.0.0.1:11434"]),
    "ollama's port": ("bot", {"OLLAMA_HOST": "gpu:99"}, {}, ["http://gpu:99"]),
    "a proxy is not the model": ("bot", BOTH_KEYS | PROXY, {}, [OPENAI, ANTHROPIC]),
    "the SDK ignores API_BASE": ("python bot.py", API_BASE, {"bot.py": "from openai import OpenAI"}, [OPENAI]),
    "LangChain reads API_BASE": ("python bot.py", API_BASE, {"bot.py": "import langchain_openai"}, [LOCAL]),
    "either may be its client": ("bot", API_BASE, {}, [LOCAL, OPENAI]),
    "bedrock's endpoint": ("bot", {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": LOCAL}, {}, [LOCAL]),
    "bedrock's key": ("bot", {"AWS_BEARER_TOKEN_BEDROCK": "k", "AWS_DEFAULT_REGION": "eu-west-3"}, {}, [BEDROCK]),
    "bedrock in the code": (
        "python b.py",
        {},
        {"b.py": "client('bedrock-runtime', region_name='eu-west-3')"},
        [BEDROCK],
    ),
    "bedrock's profile": (
        "aider --model bedrock/claude",
        {"AWS_PROFILE": "work"},
        {".aws/config": "[default]\nregion=us-west-2\n[profile work]\nregion = eu-west-3"},
        [BEDROCK],
    ),
    "other AWS services": ("bot", {"AWS_ACCESS_KEY_ID": "k", "AWS_ENDPOINT_URL": LOCAL}, {}, []),
    "vertex": ("bot", {"GOOGLE_GENAI_USE_VERTEXAI": "True"}, {}, ["https://aiplatform.googleapis.com"]),
    ".env": ("bot", {"P": "4000"}, {".env": "\ufeffexport OPENAI_BASE_URL='http://localhost:${P}'\r\n"}, [LOCAL]),
    ".env gives way": ("bot", {"OPENAI_BASE_URL": LOCAL}, {".env": "OPENAI_BASE_URL=http://old"}, [LOCAL]),
    "claude": ("claude", {"OPENAI_API_KEY": "k"}, {".env": f"ANTHROPIC_BASE_URL={LOCAL}"}, [ANTHROPIC]),
    "claude's settings": (
        "claude",
        {"ANTHROPIC_BASE_URL": "http://old"},
        {".claude/settings.json": json.dumps({"env": {"ANTHROPIC_BASE_URL": LOCAL}})},
        [LOCAL],
    ),
    "claude's inline settings": (f"claude --settings {ENV}", {"ANTHROPIC_BASE_URL": "http://old"}, {}, [LOCAL]),
    "claude.json": ("claude", {"ANTHROPIC_BASE_URL": "http://old"}, {".claude.json": ENV}, [LOCAL]),
    "mantle": ("claude", {"CLAUDE_CODE_USE_MANTLE": "1"}, {}, ["https://bedrock-mantle.us-east-1.api.aws"]),
    "codex ignores the variable": ("codex", {"OPENAI_BASE_URL": LOCAL}, {}, [OPENAI]),
    "codex's inline table": (f'codex -c model_provider=s -c model_providers.s={{base_url="{LOCAL}"}}', {}, {}, [LOCAL]),
    "a loop in a script": ("sh loop.sh", {}, {"loop.sh": LOOP, "w/config.toml": CODEX}, [LOCAL]),
    "an agent as a shell's argument": ("sh -c $@ - /usr/bin/codex exec", {}, {".codex/config.toml": CODEX}, [LOCAL]),
    "an agent under a launcher": ("timeout 1h claude -p hi", {}, {}, [ANTHROPIC]),
    "broken settings": ("claude", {}, {".claude/settings.json": "{"}, [ANTHROPIC]),
    "codex": ("node /usr/bin/codex", BOTH_KEYS, {".codex/config.toml": CODEX}, [LOCAL]),
    "codex's flags": ("codex -c model_provider=openai", {}, {".codex/config.toml": CODEX}, [OPENAI]),
    "codex, signed in": ("codex", {}, {".codex/auth.json": '{"tokens": {"a": "b"}}'}, ["https://chatgpt.com"]),
    "hermes": (
        "python -m hermes_cli.main --profile work gateway run",
        BOTH_KEYS,
        {".hermes/profiles/work/config.yaml": HERMES},
        [LOCAL, ANTHROPIC],
    ),
    "openclaw": (
        "openclaw-gateway",
        BOTH_KEYS,
        {".openclaw/openclaw.json": f"// JSON5\n{OPENCLAW}", ".openclaw/.env": f"MINE={LOCAL}"},
        [LOCAL, ANTHROPIC],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_endpoints(case, tmp_path):
    command, environment, files, expected = CASES[case]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert find_for(environment | {"HOME": str(tmp_path)}, tmp_path, command.split()).urls == expected


def test_a_proxy_is_found_without_its_password_and_no_proxy_is_honoured(tmp_path):
    found = find_for(PROXY | {"no_proxy": "ic.com, .openai.com"}, tmp_path)
    assert found.proxies == ["http://proxy:3128"]
    assert found.is_proxied("api.anthropic.com", 443) and not found.is_proxied("api.openai.com", 443)


@pytest.mark.parametrize("in_a_file", [False, True])
def test_the_relay_is_never_taken_for_the_provider(tmp_path, in_a_file):
    pointed = {"OPENAI_BASE_URL": f"http://127.0.0.1:7777/relay-{'0' * 24}/v1", MARKER: f"OPENAI_BASE_URL={LOCAL}"}
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in pointed.items()) * in_a_file)
    found = find_for({} if in_a_file else pointed, tmp_path)
    assert (found.urls, found.relays) == ([LOCAL], ["http://127.0.0.1:7777"])
    assert find_for({"OPENAI_BASE_URL": pointed["OPENAI_BASE_URL"]}, tmp_path / "elsewhere").urls == []


def test_a_wrapper_script_is_looked_through(tmp_path):
    script = f"export OPENAI_BASE_URL={LOCAL}; cat; true"
    environment = {"OPENAI_API_KEY": "k", "PATH": "/usr/bin:/bin"}
    with subprocess.Popen(["sh", "-c", script], env=environment, cwd=tmp_path, stdin=subprocess.PIPE) as wrapper:
        wait_for(lambda: find(wrapper.pid).urls == [LOCAL], "the exported URL")
    assert find(wrapper.pid).urls == []
