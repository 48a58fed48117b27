"""docs/commands.md, from the commands' own help. `make docs` writes it."""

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


def page():
    parts = ["# Commands\n\nGenerated from `--help` by `make docs`.\n"]
    for context in contexts():
        level = "###" if context.command_path.count(" ") > 1 else "##"
        parts.append(f"{level} {context.command_path}\n\n```text\n{context.get_help()}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
