"""Reading a line of shell without running it. shlex alone cannot tell `;` from `';'`, nor `$X` from `'$X'`."""

import re
import shlex
from typing import NamedTuple

QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<blank>[ \t]+|\\\n|#[^\n]*)|(?P<redirect>\d?(?:>>|>&|<&|<>|>\||<<<?|[<>]))|(?P<operator>&&|\|\||[;&|()`\n])"
    rf"""|(?P<word>(?:{QUOTED.pattern}|[^ \t\n;&|()`<>'"\\])+)|(?P<unclosed>.)""",
    re.DOTALL,
)
_LITERAL = re.compile(r"'[^']*'|\\.", re.DOTALL)
_BEFORE_THE_PROGRAM = re.compile(r"exec|do|then|else|command|[{!]|\w+=.*", re.DOTALL)


class Word(NamedTuple):
    text: str  # with its quotes taken off
    written: str
    start: int  # its place in the line

    @property
    def expands(self) -> bool:
        """Whether only a shell can tell what it stands for."""
        in_double_quotes = QUOTED.sub(lambda part: "" if _LITERAL.fullmatch(part[0]) else part[0], self.written)
        return bool(re.search(r"[$`]", in_double_quotes) or re.search(r"^~|[*?[]", QUOTED.sub("x", self.written)))


class Command(NamedTuple):
    """A simple command: a program and its arguments."""

    words: tuple[Word, ...]  # without its redirections
    redirects: bool
    then: str  # the operator that follows it, such as `&&`, `|` or `&`; empty at the end of the line

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def program(self) -> list[str]:
        """The words from the program's name on: without `KEY=1`, `exec` or `do` before it."""
        first = (place for place, word in enumerate(self.words) if not _BEFORE_THE_PROGRAM.fullmatch(word.written))
        return self.texts[next(first, len(self.words)) :]


def parse(line: str) -> list[Command]:
    """The simple commands in order, or none if a quote is not closed. One before a `(` may have no words."""
    commands: list[Command] = []
    words: list[Word] = []
    redirects = names_a_file = False
    for token in _TOKEN.finditer(line.rstrip("\n")):
        if token.lastgroup == "unclosed":
            return []
        if token.lastgroup == "redirect":
            redirects = names_a_file = True
        elif token.lastgroup == "word":
            if not names_a_file:
                words.append(Word("".join(shlex.split(token[0])), token[0], token.start()))
            names_a_file = False
        elif token.lastgroup == "operator" and (words or redirects or token[0] != "\n"):
            commands.append(Command(tuple(words), redirects, token[0]))
            words, redirects, names_a_file = [], False, False
    return [*commands, Command(tuple(words), redirects, "")] if words or redirects else commands


def single(line: str) -> Command | None:
    """The command, if the line is one simple command and nothing more."""
    commands = parse(line)
    return commands[0] if len(commands) == 1 and commands[0].words and not commands[0].then else None
