"""The `nervous` command. Each module in `commands/` is one subcommand, imported only when it is used."""

import importlib
import os
import sqlite3
import sys

import click

from nervous import __version__
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.sqlite import DiskError, disk_trouble
from nervous.common.text import printable, suggest


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(os.path.join(os.path.dirname(__file__), "commands"))
        return sorted(name.removesuffix(".py") for name in files if name.endswith(".py") and name[0] != "_")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        names = self.list_commands(ctx)
        if cmd_name in names:
            command: click.Command = importlib.import_module(f"nervous.cli.commands.{cmd_name}").command
            return command
        if ctx.resilient_parsing:
            return None
        raise click.UsageError(f"No such command `{printable(cmd_name)}`. {suggest(cmd_name, names)}", ctx)


@click.group("nervous", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="nervous")
def root() -> None:
    """Keep AI agent daemons running, recover their stalled model calls, and page when work is not getting done.

    All state is under $NERVOUS_HOME (default ~/.nervous). Begin with `nervous run`.
    """


def main() -> None:
    try:
        root(prog_name="nervous")
    except DiskError as error:
        sys.exit(_unwritable(str(error)))
    except NervousError as error:
        sys.exit(f"nervous: {printable(str(error))}")
    except sqlite3.Error as error:
        if trouble := disk_trouble(error, Home.find().root):
            sys.exit(_unwritable(trouble))
        sys.exit(f"nervous: the database cannot be used: {error}. Run `nervous doctor`.")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"nervous: {printable(where)}{error.strerror or error}.")
    except Exception as error:
        if os.environ.get("NERVOUS_TRACEBACK"):
            raise
        sys.exit(f"nervous: internal error: {printable(repr(error))}. Run it with NERVOUS_TRACEBACK=1, and report it.")


def _unwritable(trouble: str) -> str:
    return (
        f"nervous: cannot write to {printable(str(Home.find().root))}: {trouble}. Mend that, and run this again."
        " Until then nothing is restarted, and `nervous status` and `nervous log` still work."
    )
