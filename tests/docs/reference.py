"""docs/commands.md, from the commands' own help. `make docs` writes it."""

import inspect
from itertools import groupby

import click

from nervous.cli import root
from tests.support.tools import ROOT

PAGE = ROOT / "docs" / "commands.md"
COMMON = [
    ("--json", "Print JSON."),
    ("--author, --by NAME", "Who says so. Under a daemon it is that daemon. [default: your user name]"),
]


def contexts(command=root, name="nervous", parent=None):
    settings = {"terminal_width": 110, "max_content_width": 110, **command.context_settings}
    context = click.Context(command, info_name=name, parent=parent, **settings)
    yield context
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from contexts(command.get_command(context, child), child, context)


def section(context):
    """A command's help, less what the page has already: `--help`, the common options, and a group's commands."""
    command, formatter = context.command, context.make_formatter()
    records = (each.get_help_record(context) for each in command.params if isinstance(each, click.Option))
    options = list(filter(None, records))
    common = [f"[{flags.split(',')[0]}]" for flags, text in options if (flags, text) in COMMON]
    arguments = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    formatter.write(f"{' '.join((context.command_path, *common, *arguments))}\n".replace(" [ARGS]...", ""))
    with formatter.indentation():
        formatter.write_text(inspect.cleandoc(command.help))
        if own := [each for each in options if each not in COMMON]:
            formatter.write_paragraph()
            formatter.write_dl(own, col_max=26)
    return formatter.getvalue()


def page():
    common = "".join(f"- `{flags}`: {text}\n" for flags, text in COMMON)
    parts = [f"# Commands\n\nGenerated from `--help` by `make docs`. Many commands share these options:\n\n{common}"]
    for heading, family in groupby(contexts(), lambda context: " ".join(context.command_path.split()[:2])):
        parts.append(f"## {heading}\n\n```text\n" + "\n".join(map(section, family)) + "```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
