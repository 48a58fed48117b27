"""Telling from a command line what kind of program it is, and which product."""

import itertools
import os
import re
from collections.abc import Sequence
from contextlib import suppress

from nervous.common.host import read_proc
from nervous.reflex.config import products
from nervous.reflex.config.products import Product

_SHELLS = frozenset({"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "nu"})
_INTERPRETERS = _SHELLS | {"python", "pypy", "node", "nodejs", "bun", "deno", "ruby", "perl", "php", "tsx"}
_TAKES_A_VALUE = frozenset({"--rcfile", "--init-file", "-o", "-O", "-W", "-X", "-r", "--require", "--import"})
# What a person runs to look at something, and what stands beside an agent in a pipeline.
BYSTANDERS = frozenset(
    {"vi", "vim", "vim.basic", "vim.tiny", "nvim", "nano", "emacs", "hx", "less", "more", "man", "git", "ssh", "watch"}
    | {"top", "htop", "btop", "journalctl", "py-spy", "nervous", "tmux", "screen", "sleep", "tail", "grep", "rg"}
    | {"cat", "tee", "ts", "logger", "sed", "awk", "jq"}
)
# They run one other program, which is named in their arguments.
LAUNCHERS = frozenset(
    {"npm", "npx", "pnpm", "yarn", "uv", "uvx", "poetry", "pipenv", "pdm", "conda", "dotenv", "sudo", "nohup", "env"}
    | {"timeout", "flock", "chronic", "xvfb-run", "tini", "dumb-init", "setsid", "nice", "ionice", "stdbuf", "time"}
)
_VIEWERS = BYSTANDERS - {"ssh", "sleep", "cat", "tee", "ts", "logger", "sed", "awk", "jq"} | {"pgrep", "pkill"}
_SOURCE_FILE = re.compile(r".*\.(?:py|[cm]?[jt]s|rb|pl|php|sh)")
_WRAPPERS = LAUNCHERS | {"tsx", "run-parts", "docker-init"}


def arguments(pid: int) -> list[str]:
    """Its command line byte for byte, empty words included. A process that has gone gives one empty word."""
    try:
        return os.fsdecode(read_proc(f"{pid}/cmdline", 1024 * 1024)).removesuffix("\0").split("\0")
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return [""]


def is_retitled(words: Sequence[str]) -> bool:
    """Whether it has written a title over its command line, which pads with NULs or joins with spaces."""
    return not words[0] or list(words[-2:]) == ["", ""] or (" " in words[0] and not os.path.exists(words[0]))


def executable(words: Sequence[str]) -> str:
    """The program's name, less its folder and version."""
    first = words[0] if os.path.exists(words[0]) else words[0].partition(" ")[0]
    return re.sub(r"(?<=[a-z])[0-9.]+$", "", os.path.basename(first).lstrip("-").rstrip(":"))


def script(words: Sequence[str]) -> str | None:
    """The file or module that an interpreter is running."""
    if executable(words) in _INTERPRETERS:
        for before, word in itertools.pairwise(words):
            if word in ("-c", "-e") or (is_shell(words) and re.fullmatch(r"-\w*c\w*", word)):
                return None
            if word and word[0] not in "-+" and word != "run" and before not in _TAKES_A_VALUE:
                return word
    return None


def name_of(words: Sequence[str]) -> str:
    """What a person would call it: `bot.py`, not `python3`."""
    return os.path.basename(script(words) or "") or executable(words)


def is_shell(words: Sequence[str]) -> bool:
    return executable(words) in _SHELLS


def is_interpreter(words: Sequence[str]) -> bool:
    return executable(words) in _INTERPRETERS


def runs_what_fits(words: Sequence[str], pattern: re.Pattern[str]) -> bool:
    """Whether the pattern fits the program or script itself, and not only an argument that was given to it."""
    found, own = pattern.search(" ".join(words)), script(words)
    if found is None or inline_command(words) is not None:
        return False
    if own is None:
        return found.start() < len(words[0])
    place = words.index(own, 1)
    return found.start() < len(" ".join(words[: place + 1]))


def is_viewer(words: Sequence[str], pattern: re.Pattern[str]) -> bool:
    """Whether it fits only because it looks at the daemon or its files, as an editor or `tail` does.

    Any program that is given a source file and cannot run one counts. The names add the viewers of other files.
    """
    if runs_what_fits(words, pattern) or is_interpreter(words) or executable(words) in LAUNCHERS:
        return False
    sources = (word for word in words[1:] if _SOURCE_FILE.fullmatch(word))
    return executable(words) in _VIEWERS or any(pattern.search(word) for word in sources)


def inline_command(words: Sequence[str]) -> str | None:
    """The command of an `sh -c`."""
    flags = [index for index, word in enumerate(words[1:-1], 1) if re.fullmatch(r"-[a-z]*c[a-z]*", word)]
    return words[flags[0] + 1] if flags and is_shell(words) and script(words) is None else None


def is_interactive_shell(words: Sequence[str]) -> bool:
    return is_shell(words) and script(words) is None and inline_command(words) is None


def shell_script(path: str) -> str:
    """The start of a file's text if it is a shell script, by its first line or its name. Otherwise empty."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, errors="replace") as file:
                text = file.read(65536)
            named = re.match(r"#! *(?:\S*/env +)?(\S+)", text)
            return text if (is_shell([named[1]]) if named else path.endswith(".sh")) else ""
    return ""


def product_of(words: Sequence[str]) -> Product | None:
    return products.recognise(script(words) or words[0])


def daemon_product(words: Sequence[str]) -> Product | None:
    """The product, if it is run here to wait for work: `celery worker` and not `celery beat`, and no `claude -p`."""
    product = product_of(words)
    return product if product and re.search(product.serves, " ".join(words)) and not is_one_shot(words) else None


def is_one_shot(words: Sequence[str]) -> bool:
    product = product_of(words)
    fed = re.search("--input-format[ =]stream-json", " ".join(words))
    return product is not None and not set(product.one_shot).isdisjoint(words) and not fed


def only_launches(words: Sequence[str]) -> bool:
    """Whether it is a shell, or a program such as `npm` that runs one other and waits for it."""
    return is_shell(words) or name_of(words) in _WRAPPERS


def program_length(words: Sequence[str]) -> int:
    """How many words name the program: one, or for an interpreter all of them up to its script."""
    own = script(words)
    return words.index(own, 1) + 1 if own else 1
