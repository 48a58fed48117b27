"""The model endpoints that a program will call, from its environment and its settings files.

Each is only a scheme, a host and a port: the rest of a URL can hold a secret, and a socket does not show it.
"""

import ipaddress
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from nervous.common.host import cwd_of, environment_of
from nervous.reflex.config.relayed import ROUTE, without_relay
from nervous.reflex.sensors.discovery import providers
from nervous.reflex.sensors.discovery.product_settings import READERS, Configured, with_aws_region
from nervous.reflex.sensors.discovery.program import Program
from nervous.reflex.sensors.discovery.scripts import with_its_script
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import only_launches, product_of

_URL_FLAGS = ("--base-url", "--base_url", "--api-base", "--openai-api-base", "--openai-base-url", "--model-url")
# A client that is given its URL in the code, like OpenAI(base_url="...") or new Anthropic({baseURL: "..."}).
_CLIENT_WITH_URL = re.compile(
    r"""(?m)^[^#/\n]{0,200}?(OpenAI|Anthropic)\w*\((?:[^()]|\([^()]*\)){0,500}?base_?(?i:url)\s*[=:]\s*["'](http[^"'{$]+)["']"""
)
_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+")
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_SOCKS_PORT = 1080
_MOST_PROCESSES = 20


class Found(NamedTuple):
    urls: list[str]
    proxies: list[str]  # every one that its settings name
    no_proxy: str = ""
    relays: Sequence[str] = ()  # our own relay, where it has been pointed at that

    def is_proxied(self, host: str, port: int | None) -> bool:
        """Whether calls to this address may go through a proxy, which is then the other end of their sockets."""
        return bool(self.proxies) and not _is_exempt(f"{host}:{port}", host, self.no_proxy)


def find(pid: int) -> Found:
    """For a live process. It reads files, so call it once for a process and not on every cycle."""
    family = list(_family(pid))
    known = [each for each in family if _product(each) in READERS] or list(filter(None, map(_agent_in, family)))
    # A wrapper script may export variables, which show only in the environment of what it starts.
    found = [_found(each) for each in known[:1] or family]
    return max(found, key=lambda each: (bool(each.urls), bool(each.proxies)), default=Found([], []))


def find_for(environment: Mapping[str, str], folder: Path, command: Sequence[str] = ()) -> Found:
    """For a command that is about to be started."""
    return _found(agent_for(environment, folder, command))


def agent_for(environment: Mapping[str, str], folder: Path, command: Sequence[str]) -> Program:
    """The known product that a command wraps, or else the command itself."""
    program = Program(command or [""], environment, folder)
    return _agent_in(program) or program


def _agent_in(program: Program) -> Program | None:
    """The known product that a wrapper starts, though none may be running now: a loop round `codex exec`, say."""
    if _product(program) in READERS:
        return None
    arguments = range(1, len(program.words)) if only_launches(program.words) else ()
    given = (program._replace(words=program.words[place:]) for place in arguments if " " not in program.words[place])
    return next((each for each in (*with_its_script(program), *given) if _product(each) in READERS), None)


def program_of(pid: int) -> Program:
    return Program(programs.arguments(pid), environment_of(pid), Path(cwd_of(pid) or "/"), pid)


def _family(pid: int) -> Iterator[Program]:
    """The process, or if it only starts other programs, those first and then itself."""
    waiting = [pid]
    launchers: list[Program] = []
    while waiting and len(launchers) < _MOST_PROCESSES:
        program = program_of(pid := waiting.pop(0))
        if only_launches(program.words):
            launchers.append(program)
            waiting += _children(pid)[:_MOST_PROCESSES]
        else:
            yield program
    yield from reversed(launchers)


def _children(pid: int) -> list[int]:
    import psutil

    with suppress(psutil.Error):
        return [child.pid for child in psutil.Process(pid).children()]
    return []


def _product(program: Program) -> str:
    product = product_of(program.words)
    return product.name if product else ""


def _found(program: Program) -> Found:
    urls, environment = READERS.get(_product(program), _any_program)(
        program._replace(environment=without_relay(program.environment))
    )
    relays = _origins(
        [url for url in (*program.environment.values(), *environment.values(), *urls) if url and ROUTE.search(url)]
    )

    def setting(name: str) -> str:
        return environment.get(f"{name}_proxy") or environment.get(f"{name.upper()}_PROXY") or ""

    proxies = [each if "://" in each else f"http://{each}" for each in map(setting, ("https", "http", "all")) if each]
    return Found([url for url in _origins(urls) if url not in relays], _origins(proxies), setting("no"), relays)


def _origins(urls: Sequence[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, (origin_of(url) for url in urls if url))))


def _any_program(program: Program) -> Configured:
    beside_script = program.path(programs.script(program.words) or "script").parent / ".env"
    variables = {**program.dotenv(beside_script), **program.dotenv(program.folder / ".env")}
    for written in program.options("--env-file"):
        variables |= program.dotenv(program.path(written))
    variables |= program.environment
    script = programs.script(program.words)
    source = (script and program.read(program.path(script), str)) or ""
    for sdk, url in _CLIENT_WITH_URL.findall(source):
        variables[f"{sdk.upper()}_BASE_URL"] = url
    flagged: list[str | None] = [url for url in program.options(*_URL_FLAGS) if "://" in url]
    urls = providers.urls_in(with_aws_region(program, without_relay(variables)), f"{source} {' '.join(program.words)}")
    return Configured(flagged or list(urls), variables)


def origin_of(url: str) -> str | None:
    """The URL less its credentials, path and query, or None if it is not one that a model could have."""
    try:
        parts = urlsplit(url.strip())
        scheme, host, port = parts.scheme, parts.hostname or "", parts.port
    except ValueError:
        return None
    if scheme.startswith("socks"):
        scheme, port = "tcp", port or _SOCKS_PORT
    if scheme not in ("http", "https", "ws", "wss", "tcp") or not _HOST.fullmatch(host):
        return None
    host = _ANY_ADDRESS.get(host, host)
    return f"{scheme}://{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}"


def _is_exempt(netloc: str, host: str, no_proxy: str) -> bool:
    for entry in no_proxy.lower().replace(",", " ").split():
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return True
        name = entry.lstrip("*.")
        if entry == "*" or any(f".{each}".endswith(f".{name}") for each in (host, netloc)):
            return True
    return False
