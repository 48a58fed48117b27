"""A route is one daemon's way to one provider. The relay reaches no address that is not in a route's file."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from nervous.common.errors import NervousError
from nervous.common.files import locked, write_atomically
from nervous.common.home import Home
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.endpoints import parse_endpoint
from nervous.reflex.sensors.discovery import providers
from nervous.reflex.sensors.discovery.program import Program
from nervous.reflex.sensors.relay import folder

# What to set for a provider that has no base URL: variables on whose path its SDKs agree, and that path.
_IMPLIED = {
    "openai": {"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1"},
    "anthropic": {"ANTHROPIC_BASE_URL": ""},
    "gemini": {"GOOGLE_GEMINI_BASE_URL": ""},
    "ollama": {"OLLAMA_HOST": "", "OLLAMA_API_BASE": ""},
    "openrouter": {"OPENROUTER_BASE_URL": "/api/v1", "OPENROUTER_API_BASE": "/api/v1"},
}
_MORE_CERTIFICATES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_SIGNS_HOST = re.compile(r"//(bedrock|[^/]*sagemaker)[^/]*\.(amazonaws\.com|api\.aws)")
_URL = re.compile(r"(https?)://([^/?#]*@)?([^/?#]+)(.*)", re.IGNORECASE | re.DOTALL)


class Trust(NamedTuple):
    """The daemon's own certificate settings."""

    file: str = ""  # SSL_CERT_FILE and SSL_CERT_DIR take the place of the system's certificates
    folder: str = ""
    more_files: tuple[str, ...] = ()


class Route(NamedTuple):
    daemon: str
    origin: str
    proxy: str = ""
    trust: Trust = Trust()
    implied: bool = False  # the daemon had no base URL, so its SDK would have used its own default


class Address(NamedTuple):
    """A provider's base URL, in the parts that matter to the relay."""

    route: Route
    user: str  # with its @; the client still sends these credentials itself
    path: str


def key(home: Home) -> bytes:
    """This home's secret. It makes a route's name hard to guess, and a request's hash useless to a reader."""
    path = folder(home) / "key"
    if not path.exists():
        folder(home).mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(folder(home) / "key.lock"):
            if not path.exists():
                write_atomically(path, os.urandom(32))
    return path.read_bytes()


def name_of(home: Home, route: Route) -> str:
    """The first part of the URL's path, and the name of the route's file. It is the same after every restart."""
    named = f"{route.daemon} {route.origin}".encode()
    return f"relay-{hashlib.blake2b(named, key=key(home), digest_size=12).hexdigest()}"


def plan(daemon: Daemon, program: Program) -> dict[str, Address]:
    """The variables to point at the relay, each with where it leads. Only those that lead to its `model` count."""
    found = {}
    for variable, url, implied in _base_urls(daemon, program):
        parts = _URL.fullmatch(url.strip())
        if parts is None or not is_its_model(daemon, origin := f"{parts[1]}://{parts[3]}".lower()):
            continue
        route = Route(daemon.name, origin, _proxy(origin, program.environment), _trust(program), implied)
        if _can_follow(route, program.environment):
            found[variable] = Address(route, parts[2] or "", parts[4])
    return found


def _base_urls(daemon: Daemon, program: Program) -> Iterator[tuple[str, str, bool]]:
    given, in_file = program.environment, _dotenv(program)
    for provider in providers.PROVIDERS:
        if provider is providers.OLLAMA and re.search(r"\bollama\s+serve\b", daemon.start or ""):
            continue  # to the server, OLLAMA_HOST is where to listen
        # A .env file is surely read only if the key is there alone. Our variable would then override the file's.
        reads_file = any(map(in_file.get, provider.key_variables)) and not any(map(given.get, provider.key_variables))
        known = {**in_file, **given} if reads_file else given
        for variable in filter(known.get, provider.url_variables):
            yield variable, provider.url({variable: known[variable]}) or "", False
        redirected = any(given.get(each) or in_file.get(each) for each in provider.url_variables)
        if not redirected and (not daemon.model_auto or any(map(known.get, provider.key_variables))):
            for variable, path in _IMPLIED.get(provider.names[0], {}).items():
                yield variable, f"{provider.default_url}{path}", True


def _dotenv(program: Program) -> dict[str, str]:
    scripts = [program.path(word) for word in program.words[1:] if word.endswith((".py", ".js", ".mjs", ".ts"))]
    paths = [*(each.parent / ".env" for each in scripts), program.folder / ".env"]
    paths += map(program.path, program.options("--env-file"))
    return {name: value for path in paths for name, value in program.dotenv(path).items()}


def is_its_model(daemon: Daemon, origin: str) -> bool:
    with suppress(NervousError):
        return parse_endpoint(origin) in daemon.model or daemon.model_auto
    return False


def _proxy(origin: str, environment: Mapping[str, str]) -> str:
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    def setting(name: str) -> str:
        return environment.get(f"{name}_proxy") or environment.get(f"{name.upper()}_PROXY") or ""

    parts = urlsplit(origin)
    proxy = setting(parts.scheme) or setting("all")
    if not proxy or proxy_bypass_environment(parts.netloc, {"no": setting("no")}):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _trust(program: Program) -> Trust:
    def path(variable: str) -> str:
        return str(program.folder / written) if (written := program.environment.get(variable)) else ""

    return Trust(path("SSL_CERT_FILE"), path("SSL_CERT_DIR"), tuple(filter(None, map(path, _MORE_CERTIFICATES))))


def _can_follow(route: Route, environment: Mapping[str, str]) -> bool:
    """The relay speaks no SOCKS, always checks certificates, and would spoil a signature that covers the host."""
    if _SIGNS_HOST.search(route.origin):
        return False
    unchecked = environment.get("NODE_TLS_REJECT_UNAUTHORIZED") == "0" and route.origin.startswith("https")
    return not unchecked and (not route.proxy or route.proxy.startswith("http"))
