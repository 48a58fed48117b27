"""Argument types and helpers that the reflex's commands share."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import require_linux
from nervous.common.times import parse_duration, parse_time

if TYPE_CHECKING:
    from nervous.reflex.config.fleet import Fleet


class _Parsed(click.ParamType[float]):
    def __init__(self, name: str, parse: Callable[[str], float]) -> None:
        self.name, self.parse = name, parse

    def convert(self, value: str | float, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return self.parse(value) if isinstance(value, str) else value
        except NervousError as error:
            self.fail(str(error), param, ctx)


DURATION = _Parsed("duration", parse_duration)
TIME = _Parsed("time", parse_time)
since_option = click.option("--since", type=TIME, help="Leave out earlier readings: 2026-03-01, 03:12 or 3d.")
until_option = click.option("--until", type=TIME, help="Leave out later readings.")


def reflex_home() -> Home:
    require_linux()
    return Home.existing()


def running_fleet(home: Home) -> "Fleet":
    """The current settings, or the last good ones: a mistake in fleet.yaml must not disable `pause` or `stop`."""
    from nervous.reflex.config.settings import load_running

    return load_running(home).fleet


def chosen(fleet: "Fleet", names: Sequence[str]) -> list[str]:
    """Check these names and drop repeats. No names means every daemon."""
    return [fleet.daemon(name).name for name in dict.fromkeys(names)] or list(fleet.daemons)


def complete_name(_: click.Context, __: click.Parameter, begun: str) -> list[str]:
    with suppress(NervousError, OSError):
        return [name for name in running_fleet(Home.existing()).daemons if name.startswith(begun)]
    return []


name_argument = click.argument("name", shell_complete=complete_name)
names_argument = click.argument("names", nargs=-1, metavar="[NAME]...", shell_complete=complete_name)


def bounds(since: float | None, until: float | None) -> tuple[float, float]:
    start, end = since or 0, float("inf") if until is None else until
    if start > end:
        raise NervousError("--since is later than --until. Swap them.")
    return start, end
