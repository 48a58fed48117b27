"""Recognise an agent that a shell loop runs, so that its entry ends a hung run and leaves the loop alone."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.operate.add import identity
from nervous.operate.add.process import LiveProcess
from nervous.reflex.config.products import PRODUCTS
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import is_one_shot, product_of, program_length
from nervous.reflex.sensors.process.table import ProcessTable

NEXT_RUN_WAIT_S = 30
_KEYWORD = re.compile(r"(?:^|[;&|\n)])\s*(do|done)(?![\w.-])")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_SCRIPT_BYTES = 65536


def loop_bodies(shell: LiveProcess) -> str:
    """The text between each `do` and its `done`, in the script or `-c` command that a shell is running."""
    text = programs.inline_command(shell.words) or ""
    if programs.is_shell(shell.words) and (script := programs.script(shell.words)):
        with suppress(OSError), Path(shell.folder or "/", script).open(errors="replace") as file:
            text = file.read(_SCRIPT_BYTES)
    pieces, depth, inside = _KEYWORD.split(_COMMENT.sub("", text)), 0, []
    for keyword, piece in zip(pieces[1::2], pieces[2::2], strict=True):
        depth += 1 if keyword == "do" else -1
        inside += [piece] * (depth > 0)
    return "\n".join(inside)


def loop_around(process: LiveProcess) -> LiveProcess | None:
    """The shell whose loop runs it. A loop that only waits for something, before the agent starts, does not count."""
    names = [each.name for each in process.chain]
    for place, shell in enumerate(process.chain[1:], 1):
        body = loop_bodies(shell)
        if body and (is_one_shot(process.words) or any(name in body for name in names[:place])):
            return shell
    return None


def run_pattern(process: LiveProcess) -> str:
    """Matches the program with any arguments, since a loop may give each run another prompt."""
    words, product = process.words, product_of(process.words)
    if programs.is_retitled(words) or not {"-c", "-e"}.isdisjoint(words[1:2]):
        return identity.pattern(process)
    folder = ".*/" if " " in words[0] else r"\S*/"
    named = " ".join(map(identity.escape, [os.path.basename(words[0]), *words[1 : program_length(words)]]))
    one_shot = rf"( [\s\S]*)? ({'|'.join(product.one_shot)})" if product and is_one_shot(words) else ""
    return f"^({folder})?{named}{one_shot}( |$)"


def run_of(shell: LiveProcess) -> LiveProcess | None:
    """If this shell's loop runs `claude -p` or the like, that run. Between two runs it waits for the next."""
    words = re.findall(r"[^\s;&|()`'\"]+", loop_bodies(shell))
    if not words:
        return None
    expected = any(is_one_shot(words[place:]) for place, word in enumerate(words) if product_of([word]))
    deadline = time.monotonic() + NEXT_RUN_WAIT_S
    while time.monotonic() < deadline:
        table = ProcessTable.scan()
        family = [LiveProcess(stat) for pid, stat in sorted(table.processes.items()) if shell.pid in table.lineage(pid)]
        run = next((each for each in family if is_one_shot(each.words)), None)
        if run or not expected:
            return run
        time.sleep(0.2)
    agents = " or ".join(product.title for product in PRODUCTS.values() if product.one_shot)
    raise NervousError(
        f"Pid {shell.pid} is a loop that runs {agents}, and no run began within {NEXT_RUN_WAIT_S}s."
        " Its settings are read from a run, so try again while one is going."
    )
