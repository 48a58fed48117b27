"""Learn the secrets that the settings lead to, so that they are redacted by value wherever they turn up."""

import os
import re
from contextlib import suppress
from pathlib import Path

from nervous.common import redact_values
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.redact import REDACTED, redact_by_context
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.env_file import read_env_file
from nervous.reflex.config.fleet import Fleet, Pager
from nervous.reflex.config.settings import load_running

_homes: set[Path] = set()  # those whose secrets this process has learned


def learn(home: Home, fleet: Fleet | None = None) -> None:
    """From our environment, which the daemons inherit, and from each `env_file`, command, pager and URL."""
    _homes.add(home.root)
    redact_values.learn_later(home.root, lambda: _learn(home, fleet))


def _learn(home: Home, fleet: Fleet | None) -> None:
    redact_values.learn_environment(os.environ)
    try:
        fleet = fleet or load_running(home).fleet
    except NervousError:
        return
    redact_values.keep_public(fleet.daemons)
    redact_values.learn([secret for pager in fleet.pagers for secret in of_pager(pager)])
    redact_values.learn(redact_values.secrets_of_url(fleet.heartbeat_url or ""))
    for daemon in fleet.daemons.values():
        learn_env_file(daemon)
    commands = {each.start for each in fleet.daemons.values()} | {each.restart for each in fleet.daemons.values()}
    commands |= {probe.text for each in fleet.daemons.values() for probe in each.probes}
    redact_values.learn([secret for command in filter(None, commands) for secret in _in_command(command)])


def learn_once(home: Home) -> None:
    if home.root not in _homes:
        learn(home)


def learn_env_file(daemon: Daemon) -> None:
    if daemon.env_file is not None:
        with suppress(NervousError):  # a start and `doctor` report it
            read_env_file(daemon.env_file)


def of_pager(pager: Pager) -> list[str]:
    if pager.kind != "command":
        # Whoever knows an ntfy topic can read it, however plain a word it is.
        topics = re.findall(r"^ntfys?://(?:.*/)?([\w-]{8,})(?:\?|$)", pager.target)
        return [*redact_values.secrets_of_url(pager.target), *topics]
    urls = re.findall(r"\w+://[^\s'\"]+", pager.target)
    return [*_in_command(pager.target), *(secret for url in urls for secret in redact_values.secrets_of_url(url))]


def _in_command(command: str) -> list[str]:
    """What redaction takes out of a command. The program may print it with nothing around it."""
    kept = redact_by_context(command).split(REDACTED) if re.search(r"[=:]| -", command) else []
    found = re.fullmatch("(.+?)".join(map(re.escape, kept)), command, re.DOTALL) if len(kept) > 1 else None
    return [secret.strip("\"'") for secret in found.groups()] if found else []
