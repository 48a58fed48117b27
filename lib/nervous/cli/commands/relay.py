import os
import shlex
from collections.abc import Iterator

import click

from nervous.cli.commands._shared import name_argument, reflex_home
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import environment_of
from nervous.reflex.actions import relay
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.config.env_file import read_env_file
from nervous.reflex.config.relayed import without_relay
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.keeper.client import relay_port
from nervous.reflex.managers.lookup import locator_for
from nervous.reflex.sensors.process.table import ProcessTable


@click.group("relay")
def command() -> None:
    """Put the relay in the path of a daemon that something else starts."""


@command.command("env")
@name_argument
@click.option("--export", is_flag=True, help="Begin each line with `export`, for a shell's `eval`.")
def env(name: str, export: bool) -> None:
    """Print the variables that send a daemon's model calls through the relay.

    Give them to its manager, as in systemd's EnvironmentFile=, and restart it. They stay good across reboots.
    Its provider, proxy and certificates are read from its process, or else from its env_file and this shell.
    """
    home = reflex_home()
    daemon = load_fleet(home).daemon(name)
    if daemon.found_by is FoundBy.CONTAINER:
        raise NervousError(f"{name} is a container, which cannot reach the relay on this host's loopback.")
    if not daemon.policy.relayed:
        raise NervousError(f"{name} is not relayed. Run `nervous set {name} relay=true` first.")
    before = next((each for each in _environments(home, daemon) if relay.can_relay(daemon, each)), None)
    if before is None:
        raise NervousError(
            f"no provider's variable leads to the `model` of {name}. Give the one that it reads, as in"
            f" `OPENAI_BASE_URL=https://example.org/v1 nervous relay env {name}`."
        )
    for variable, value in relay.point(home, daemon, before, relay_port(home)).items():
        if before.get(variable) != value:
            click.echo(f"{'export ' * export}{variable}={shlex.quote(value)}")


def _environments(home: Home, daemon: Daemon) -> Iterator[dict[str, str]]:
    table = ProcessTable()
    table.refresh()
    instance = locator_for(home, daemon, None).locate(table).instance
    if instance is not None and (running := environment_of(instance.pid)):
        yield without_relay(running)
    yield without_relay({**os.environ, **(read_env_file(daemon.env_file) if daemon.env_file else {})})
