"""The programs that a line of shell, or a script, would start, as far as that can be told without running it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from nervous.common import shell
from nervous.reflex.sensors.discovery.program import Program, expand
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import product_of

# What a line runs before or after its real work.
_PREPARATIONS = programs.BYSTANDERS | {
    "cd",
    ".",
    "source",
    "export",
    "set",
    "test",
    "[",
    "trap",
    "echo",
    "mkdir",
    "date",
}
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)


def started_by(text: str, around: Program, *, nested: bool = False) -> Iterator[Program]:
    """The programs that a shell would start for this text, and those that a script among them would, in order."""
    variables, folder = dict(around.environment), around.folder
    for command in shell.parse(text):
        here = Program([""], variables, folder, around.pid)
        texts = [_expanded(each, here) for each in command.words]
        words = texts[len(texts) - len(command.program) :]
        assigned = {found[1]: found[2] for each in texts if (found := _ASSIGNMENT.fullmatch(each))}
        if not words or words[0] == "export":
            variables |= assigned
        elif words[0] == "cd" and words[1:]:
            folder = Path(os.path.normpath(folder / words[1]))
        elif words[0] in (".", "source") and words[1:]:
            variables |= here.dotenv(folder / words[1])
        elif os.path.basename(words[0]) not in _PREPARATIONS:
            yield from with_its_script(
                Program(_unwrapped(words), variables | assigned, folder, around.pid), nested=nested
            )


def with_its_script(program: Program, *, nested: bool = False) -> Iterator[Program]:
    if (inline := programs.inline_command(program.words)) is not None:
        yield from started_by(inline, program, nested=nested)
        return
    named = programs.script(program.words) if programs.is_shell(program.words) else program.words[0]
    text = "" if nested or not named else program.read(program.path(named), str) or ""
    is_script = programs.is_shell(program.words) or re.match(r"#!.*\b(ba|da|z|k)?sh\b", text)
    # A script that ends in `exec` does not last, so the run is known by what it becomes.
    becomes = re.search(r"(?m)^exec +[^\d<>\s].*", text) if is_script else None
    inner = list(started_by(text, program, nested=True)) if is_script else []
    yield from inner[-1:] if becomes and inner else [program, *inner]


def _expanded(word: shell.Word, program: Program) -> str:
    text = expand(word.text, program.environment) if word.expands else word.text
    return str(program.path(text)) if word.written.startswith("~") else text


def _unwrapped(words: list[str]) -> list[str]:
    """Without `flock FILE`, `timeout 1h`, `nice` or the like before the program."""
    if programs.executable(words) not in programs.LAUNCHERS:
        return words
    for place in range(1, len(words)):
        rest = words[place:]
        is_a_program = os.sep in rest[0] and os.path.isfile(rest[0]) and os.access(rest[0], os.X_OK)
        if product_of(rest) or programs.is_interpreter(rest) or is_a_program or rest[0].endswith((".py", ".sh")):
            return rest
    return words
