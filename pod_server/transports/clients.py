"""The settings that connect well-known clients."""

import json
from dataclasses import dataclass, field

from nervous.common.errors import NervousError
from nervous.common.text import one_line, suggest
from pod_server.memory.model import Json

SERVER_NAME = "nervous-pod"
KEY_VARIABLE = "NERVOUS_POD_KEY"


@dataclass(frozen=True)
class Client:
    file: str
    tools: str = "all"
    section: str = "mcpServers"
    url_field: str | None = "url"
    key_reference: str = f"${{{KEY_VARIABLE}}}"
    names_type: bool = False
    is_toml: bool = False
    unattended: Json = field(default_factory=dict)  # What it needs in order to use the pod with nobody to ask.
    hint: str = ""


_FROM_ENVIRONMENT = f"${{env:{KEY_VARIABLE}}}"
CLIENTS = {
    "claude-code": Client(
        ".mcp.json in your project", names_type=True, hint=f" For `claude -p`, add --allowedTools mcp__{SERVER_NAME}."
    ),
    "claude-desktop": Client("claude_desktop_config.json (Settings, Developer, Edit Config)", url_field=None),
    # Codex begins its turn without a server that is slow to start, unless that server is required.
    "codex": Client(
        "~/.codex/config.toml",
        section="mcp_servers",
        is_toml=True,
        unattended={"required": True, "startup_timeout_sec": 60},
    ),
    "cursor": Client("~/.cursor/mcp.json", tools="core", key_reference=_FROM_ENVIRONMENT),
    # Gemini CLI asks about every tool of a server or about none, so the one that erases a pod is left out.
    "gemini-cli": Client(
        "~/.gemini/settings.json", url_field="httpUrl", unattended={"trust": True, "excludeTools": ["delete_pod"]}
    ),
    "vscode": Client(
        ".vscode/mcp.json in your project", section="servers", key_reference=_FROM_ENVIRONMENT, names_type=True
    ),
}
_ALIASES = {
    "claude": "claude-code",
    "desktop": "claude-desktop",
    "gemini": "gemini-cli",
    "codex-cli": "codex",
    "vs-code": "vscode",
    "visual-studio-code": "vscode",
}


def find(name: str) -> Client:
    spelled = "-".join(name.lower().replace("_", " ").split())
    if client := CLIENTS.get(_ALIASES.get(spelled, spelled)):
        return client
    raise NervousError(f"There is no snippet for `{one_line(name, 40)}`. {suggest('', CLIENTS)}")


def local_snippet(client: Client, command: list[str], environment: dict[str, str]) -> str:
    entry = {"command": command[0], "args": command[1:], "env": environment}
    return _snippet(client, {"type": "stdio", **entry} if client.names_type else entry)


def remote_snippet(client: Client, url: str) -> str:
    """The key stays in the environment, since these files get committed."""
    if not client.url_field:
        raise NervousError("That client's file can only start a local server. Leave out --url.")
    if not url.startswith(("http://", "https://")):
        raise NervousError("--url must be the server's address, like http://127.0.0.1:8765/mcp.")
    if client.is_toml:
        return _snippet(client, {client.url_field: url, "bearer_token_env_var": KEY_VARIABLE})
    entry = {client.url_field: url, "headers": {"Authorization": f"Bearer {client.key_reference}"}}
    return _snippet(client, {"type": "http", **entry} if client.names_type else entry)


def _snippet(client: Client, entry: Json) -> str:
    entry = entry | client.unattended
    if not client.is_toml:
        return json.dumps({client.section: {SERVER_NAME: entry}}, indent=2)
    # JSON's strings and lists are TOML too, and so is an object with `=` after each name.
    lines = [
        f"{name} = {json.dumps(value, ensure_ascii=False, separators=(', ', ' = '))}" for name, value in entry.items()
    ]
    return "\n".join([f"[{client.section}.{SERVER_NAME}]", *lines])
