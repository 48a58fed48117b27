"""docs/commands.md, from the commands' own help. `make docs` writes it."""

import inspect
from itertools import groupby

import click

from nervous.cli import root
from tests.support.tools import ROOT

PAGE = ROOT / "docs" / "commands.md"


def contexts(command=root, name="nervous", parent=None):
    settings = {"terminal_width": 110, "max_content_width": 110, **command.context_settings}
    context = click.Context(command, info_name=name, parent=parent, **settings)
    yield context
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from contexts(command.get_command(context, child), child, context)


def section(context):
    """A command's help, less what the page has already: `--help` itself, and a group's list of its commands."""
    command, formatter = context.command, context.make_formatter()
    formatter.write(f"{' '.join((context.command_path, *command.collect_usage_pieces(context)))}\n")
    with formatter.indentation():
        formatter.write_text(inspect.cleandoc(command.help))
        records = (each.get_help_record(context) for each in command.params if isinstance(each, click.Option))
        if options := list(filter(None, records)):
            formatter.write_paragraph()
            formatter.write_dl(options)
    return formatter.getvalue()


def page():
    parts = ["# Commands\n\nGenerated from `--help` by `make docs`.\n"]
    for heading, family in groupby(contexts(), lambda context: " ".join(context.command_path.split()[:2])):
        parts.append(f"## {heading}\n\n```text\n" + "\n".join(map(section, family)) + "```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
