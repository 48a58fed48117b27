"""What a command line runs, in a form that can be compared: is this the daemon's program, or a copy of the daemon?"""

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from nervous.common import shell
from nervous.common.host import cwd_of
from nervous.reflex.sensors.process import programs

_MOST_LAUNCHER_OPTIONS = 12


class Invocation(NamedTuple):
    name: str  # `bot.py`, and not `python3`
    script: str  # as it was written; empty if it is not run by an interpreter
    arguments: tuple[str, ...]  # those of the script, without the interpreter's own
    cwd: str
    is_inline_shell: bool = False  # `sh -c ...`, whose name says nothing about what it runs

    def is_same_program(self, other: "Invocation") -> bool:
        """The folder is not compared, since an upgrade often moves a program."""
        if self.is_inline_shell or other.is_inline_shell:
            return self.arguments == other.arguments
        return self.name == other.name

    def is_same_command(self, other: "Invocation") -> bool:
        return (self.name, self.arguments) == (other.name, other.arguments)

    def may_be_copy_of(self, daemon: "Invocation", *, loosely: bool = False) -> bool:
        """The same program doing the same work, allowing for arguments that were added, or flags that were dropped.

        With `loosely`, arguments may have changed too, so long as it runs in the same folder.
        """
        if not self.is_same_program(daemon):
            return False
        in_same_folder = os.path.realpath(self.cwd) == os.path.realpath(daemon.cwd)
        if loosely and in_same_folder and self._subject() == daemon._subject():
            return True
        ours, theirs = self._resolved(self.arguments), daemon._resolved(daemon.arguments)
        dropped = _extra(theirs, ours)
        if _extra(ours, theirs) is None and not (dropped and dropped[0].startswith("-")):
            return False
        # `claude` or `rq worker` in another folder is another daemon, unless both name one of the same files.
        shared = {*ours, *self._resolved([self.script])} & {*theirs, *daemon._resolved([daemon.script])}
        return in_same_folder or any(os.path.isabs(word) and not _is_installed(word) for word in shared)

    def _subject(self) -> list[str]:
        """What says which work it is on, whatever its flags are.

        For a script of the user's own, that is its file and any folder that it is given. For a program that many share,
        it is every word before the first flag, as in `celery worker`.
        """
        leading = self._resolved(list(itertools.takewhile(lambda word: word[:1] != "-", self.arguments)))
        (script,) = self._resolved([self.script])
        if os.path.isabs(script) and not _is_installed(script):
            return [script, *filter(os.path.isdir, leading)]
        return (
            leading if len(leading) < len(self.arguments) and "-c" not in self.arguments[:2] else list(self.arguments)
        )

    def _resolved(self, words: Sequence[str]) -> list[str]:
        """With each word that names a file replaced by the file's real path."""
        paths = [os.path.join(self.cwd, word) if word else "" for word in words]
        return [
            os.path.realpath(path) if os.path.exists(path) else word for word, path in zip(words, paths, strict=True)
        ]


def parse(words: Sequence[str], cwd: str) -> Invocation:
    if programs.is_retitled(words):
        words = " ".join(words).split() or [""]
    script = programs.script(words)
    arguments = words[words.index(script, 1) + 1 :] if script else words[1:]
    own_file = script or (words[0] if os.sep in words[0] and not programs.is_interpreter(words) else "")
    inline = programs.inline_command(words) is not None
    return Invocation(programs.name_of(words), own_file, tuple(arguments), cwd, inline)


def of_process(pid: int) -> Invocation:
    return parse(programs.arguments(pid), cwd_of(pid) or "/")


def with_launched(invocation: Invocation) -> Iterator[Invocation]:
    """The invocation itself, and then what it is about to run if it is a launcher or an `sh -c`."""
    yield invocation
    if invocation.is_inline_shell:
        for command in in_shell_line(programs.inline_command(["sh", *invocation.arguments]) or "", invocation.cwd):
            yield from with_launched(command)
    elif invocation.name in programs.LAUNCHERS:
        # Each launcher has options of its own, so any word may be the first of the command.
        for place, word in enumerate(invocation.arguments[:_MOST_LAUNCHER_OPTIONS]):
            launched = parse(invocation.arguments[place:], invocation.cwd)
            if not word.startswith("-") and launched.name not in programs.LAUNCHERS:
                yield from with_launched(launched)


def in_shell_line(line: str, cwd: str) -> list[Invocation]:
    """The simple commands of a line of shell, as far as they can be made out without running it."""
    found: list[Invocation] = []
    for command in shell.parse(line):
        words = [os.path.expanduser(word) for word in command.program]
        if words[:1] == ["cd"]:
            cwd = os.path.join(cwd, words[-1])
        elif words:
            found.append(parse(words, cwd))
    return found


def in_foreground(line: str, cwd: str, depth: int = 3) -> list[Invocation]:
    """What a line of shell ends by running, and what that runs if it is a launcher or a shell script."""
    commands = shell.parse(line)
    found = in_shell_line(line, cwd)[-1:]
    if not found or commands[-1].then == "&" or not depth:
        return []
    last = found[0]
    if last.is_inline_shell:
        return in_foreground(programs.inline_command(["sh", *last.arguments]) or "", last.cwd, depth - 1)
    script = programs.shell_script(os.path.join(last.cwd, last.script)) if last.script else ""
    return [*with_launched(last), *in_foreground(script, last.cwd, depth - 1)]


def from_json(stored: dict[str, Any]) -> Invocation:
    return Invocation(**stored)._replace(arguments=tuple(stored["arguments"]))


def _extra(longer: Sequence[str], shorter: Sequence[str]) -> list[str] | None:
    """The words that would have to be added to `shorter` to make `longer`, or None if adding is not enough."""
    wanted, extra = list(shorter), []
    for word in longer:
        if wanted and word == wanted[0]:
            wanted.pop(0)
        else:
            extra.append(word)
    return None if wanted else extra


def _is_installed(path: str) -> bool:
    """Whether it is a program that many daemons may share, such as `.venv/bin/celery`."""
    return not {"bin", "sbin", "node_modules", "site-packages"}.isdisjoint(path.split(os.sep))
