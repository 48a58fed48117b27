"""The model endpoints in the settings files of Claude Code, Codex, Hermes and OpenClaw."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from nervous.reflex.sensors.discovery import providers
from nervous.reflex.sensors.discovery.program import Program, expand

_CLAUDE_JSON_BYTES = 64 * 1024 * 1024  # ~/.claude.json also holds a record of each project


class Configured(NamedTuple):
    urls: list[str | None]
    environment: Mapping[str, str]  # with what its settings add, which may be a proxy


class Gateway(NamedTuple):
    state: Path
    config: Path
    port: int | None


def state_folder(product: str, program: Program) -> Path:
    """Where a product keeps its settings and sessions."""
    variables = program.environment
    if product == "hermes":
        home = program.path(variables.get("HERMES_HOME") or "~/.hermes")
        root = home.parent.parent if home.parent.name == "profiles" else home
        active = None if root != home else program.read(root / "active_profile", str.strip)
        profile = next(iter(program.options("-p", "--profile")), active)
        return home if not profile else root if profile == "default" else root / "profiles" / profile
    if product == "openclaw":
        profile = next(iter(program.options("--profile")), variables.get("OPENCLAW_PROFILE"))
        name = f".openclaw-{profile}" if profile and profile != "default" else ".openclaw"
        return program.path(variables.get("OPENCLAW_STATE_DIR") or f"{variables.get('OPENCLAW_HOME') or '~'}/{name}")
    variable, default = ("CODEX_HOME", "~/.codex") if product == "codex" else ("CLAUDE_CONFIG_DIR", "~/.claude")
    return program.path(variables.get(variable) or default)


def with_aws_region(program: Program, variables: Mapping[str, str]) -> Mapping[str, str]:
    """With the region of its AWS profile, if no variable gives one."""

    def region(text: str) -> str:
        profile, config = variables.get("AWS_PROFILE") or "default", configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            config.read_string(text)
        return config.get(profile if profile == "default" else f"profile {profile}", "region", fallback="")

    if any(map(variables.get, providers.AWS_REGION_VARIABLES)):
        return variables
    found = program.read(program.path(variables.get("AWS_CONFIG_FILE") or "~/.aws/config"), region)
    return {**variables, "AWS_REGION": found} if found else variables


def _claude_code(program: Program) -> Configured:
    variables = _claude_variables(program)
    region = providers.aws_region(with_aws_region(program, variables))
    clouds = {
        "BEDROCK": (
            "BEDROCK",
            variables.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME") or f"https://bedrock-runtime.{region}.amazonaws.com",
        ),
        "MANTLE": ("BEDROCK_MANTLE", f"https://bedrock-mantle.{region}.api.aws"),
        "VERTEX": ("VERTEX", providers.vertex_url(variables.get("CLOUD_ML_REGION") or "us-east5")),
        "FOUNDRY": ("FOUNDRY", f"https://{variables.get('ANTHROPIC_FOUNDRY_RESOURCE')}.services.ai.azure.com"),
    }
    urls: list[str | None] = [
        variables.get(f"ANTHROPIC_{prefix}_BASE_URL") or default
        for switch, (prefix, default) in clouds.items()
        if providers.is_on(variables, f"CLAUDE_CODE_USE_{switch}")
    ]
    return Configured(urls or [variables.get("ANTHROPIC_BASE_URL") or providers.ANTHROPIC.default_url], variables)


def _claude_variables(program: Program) -> dict[str, str]:
    """Its environment, under the `env` of each of its settings, the strongest last."""
    folder = state_folder("claude-code", program)
    files = [
        program.path(program.environment.get("CLAUDE_CONFIG_DIR") or "~") / ".claude.json",
        folder / "settings.json",
    ]
    files += [program.folder / ".claude" / name for name in ("settings.json", "settings.local.json")]
    layers = [program.read(path, json.loads, limit_bytes=_CLAUDE_JSON_BYTES) for path in files]
    for given in program.options("--settings"):
        with suppress(ValueError, RecursionError):
            inline = given.lstrip().startswith("{")
            layers.append(json.loads(given) if inline else program.read(program.path(given), json.loads))
    layers.append(program.read(Path("/etc/claude-code/managed-settings.json"), json.loads))
    variables = dict(program.environment)
    for layer in layers:
        variables |= _strings(_at(layer, "env"))
    return variables


def _codex(program: Program) -> Configured:
    home = state_folder("codex", program)
    variables = {**program.environment, **program.dotenv(home / ".env")}
    config = program.read(home / "config.toml", tomllib.loads)
    layers = [*map(_codex_override, reversed(program.options("-c", "--config"))), config]

    def setting(*keys: str) -> str:
        return next(filter(None, (_text(layer, *keys) for layer in layers)), "")

    profile = next(iter(program.options("-p", "--profile")), setting("profile"))
    layers[-1:-1] = program.read(home / f"{profile}.config.toml", tomllib.loads), _at(config, "profiles", profile)
    provider = setting("model_provider") or "openai"
    if "--oss" in program.words:
        provider = next(iter(program.options("--local-provider")), setting("oss_provider") or "ollama")
    if url := setting("model_providers", provider, "base_url"):
        return Configured([url], variables)
    if provider in ("ollama", "lmstudio"):
        port = variables.get("CODEX_OSS_PORT") or (11434 if provider == "ollama" else 1234)
        return Configured([variables.get("CODEX_OSS_BASE_URL") or f"http://localhost:{port}"], variables)
    signed_in = _at(program.read(home / "auth.json", json.loads), "tokens") and not variables.get("CODEX_API_KEY")
    default = (providers.CHATGPT if signed_in else providers.OPENAI).default_url
    return Configured([setting("openai_base_url") or default], variables)  # it ignores OPENAI_BASE_URL


def _codex_override(option: str) -> Any:
    """`-c KEY=VALUE`, where a value that is not TOML is a string."""
    key, _, text = option.partition("=")
    value: Any = text.strip().strip("\"'")
    with suppress(ValueError, RecursionError):
        value = tomllib.loads(f"value = {text}")["value"]
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return value


def _hermes(program: Program) -> Configured:
    home = state_folder("hermes", program)
    variables = {**program.environment, **program.dotenv(home / ".env")}
    config = program.read(home / "config.yaml", yaml.safe_load)
    custom = {_text(each, "name").lower(): each for each in _items(_at(config, "custom_providers"))}
    custom |= _mapping(_at(config, "providers"))

    def url(model: Any) -> str | None:
        name = _text(model, "provider").lower().removeprefix("custom:")
        written = (_text(model, "base_url"), *(_text(custom, name, key) for key in ("base_url", "url", "api")))
        return expand(next(filter(None, written), ""), variables) or providers.url_of(name, variables)

    main = url(_at(config, "model"))
    others = [*_items(_at(config, "fallback_providers")), *_items(_at(config, "fallback_model"))]
    others += [_at(config, "delegation"), *_mapping(_at(config, "auxiliary")).values()]
    return Configured([*([main] if main else providers.urls_in(variables)), *map(url, others)], variables)


def _openclaw(program: Program) -> Configured:
    import json5

    state, config_path, _ = openclaw_gateway(program)
    config = program.read(config_path, json5.loads)
    variables = _strings(_at(config, "env")) | _strings(_at(config, "env", "vars"))
    variables |= {**program.dotenv(state / ".env"), **program.environment}
    declared = _mapping(_at(config, "models", "providers"))
    # A declared provider that no agent uses may be a host that no longer exists.
    used = [model.partition("/")[0] for model in _openclaw_models(config) if "/" in model] or declared
    urls = [expand(_text(declared, name, "baseUrl"), variables) or providers.url_of(name, variables) for name in used]
    return Configured(urls if any(urls) else list(providers.urls_in(variables)), variables)


def openclaw_gateway(program: Program) -> Gateway:
    """A running gateway has overwritten its command line, but its lock file says how it was started."""
    import psutil

    lock = None
    with suppress(psutil.Error):
        for file in psutil.Process(program.pid).open_files() if program.pid else ():
            if re.search(r"/gateway\.[^/]+\.lock$", file.path):
                lock = lock or program.read(Path(file.path), json.loads)
    state = program.path(_text(lock, "stateDir") or str(state_folder("openclaw", program)))
    config = _text(lock, "configPath") or program.environment.get("OPENCLAW_CONFIG_PATH")
    port = _at(lock, "port")
    return Gateway(
        state, program.path(config) if config else state / "openclaw.json", port if type(port) is int else None
    )


def _openclaw_models(config: Any) -> Iterator[str]:
    agents = _at(config, "agents")
    for agent in (_at(agents, "defaults"), *_items(_at(agents, "list")), *_mapping(_at(agents, "entries")).values()):
        for model in (_at(agent, "model"), _at(agent, "subagents", "model"), _at(agent, "heartbeat", "model")):
            named = (model, _at(model, "primary"), *_items(_at(model, "fallbacks")))
            yield from (each for each in named if isinstance(each, str))


READERS: dict[str, Callable[[Program], Configured]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "hermes": _hermes,
    "openclaw": _openclaw,
}


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = _mapping(value).get(key)
    return value


def _text(value: Any, *keys: str) -> str:
    found = _at(value, *keys)
    return found if isinstance(found, str) else ""


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _strings(value: Any) -> dict[str, str]:
    return {name: str(item) for name, item in _mapping(value).items() if isinstance(item, str | int)}
