"""The processes on this host that look like agents."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from nervous.operate.add import work
from nervous.operate.add.process import LiveProcess
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import daemon_product
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import is_multiplexer

_KNOWN = re.compile(r"(?:openclaw|hermes|aider|gemini|opencode|goose|qwen|celery)(?:[-_.]|$)")
_AGENT_WORD = re.compile(r"(?<![a-z])(?:agents?|bot|chatbot|llm|gpt|assistant|openai|anthropic)(?![a-z])", re.I)
_PROVIDER_VARIABLE = re.compile(
    r"(?:OPENAI|ANTHROPIC|GEMINI|OPENROUTER|MISTRAL|GROQ|DEEPSEEK|XAI|AZURE_OPENAI|OLLAMA)_(?:API_KEY|BASE_URL|HOST)"
)
# The compiled parts of the OpenAI and Anthropic SDKs, and of their tokenizers, show in a process's memory map.
_SDK = re.compile(rb"/(?:jiter|tiktoken|tokenizers)/")
_NEVER = programs.BYSTANDERS | {"PM2", "pm2", "supervisord", "supervisorctl", "ollama"}


class Candidate(NamedTuple):
    process: LiveProcess
    why: str


def likely_agents(table: ProcessTable) -> list[Candidate]:
    """Known agents first. A process that an agent has started is not listed apart from it."""
    found = {
        stat.pid: Candidate(process, why)
        for stat in table.processes.values()
        if not stat.ended and (why := next(_evidence(process := LiveProcess(stat)), None))
    }
    above_us = set(table.lineage(os.getpid()))

    def is_part_of_another(pid: int) -> bool:
        for elder in table.lineage(pid):
            if is_multiplexer(table.processes[elder].name) or elder in above_us:
                return False
            if elder in found:
                return True
        return False

    whole = [candidate for pid, candidate in found.items() if not is_part_of_another(pid)]
    return sorted(whole, key=lambda each: (each.process.agent is None, each.process.pid))


def _evidence(process: LiveProcess) -> Iterator[str]:
    words = process.words
    if not words[0] or process.pid == os.getpid() or programs.is_shell(words) or process.name in _NEVER:
        return
    if process.agent is not None:
        if "app-server" not in words:  # Codex's own background helpers, which outlive it
            yield f"it is {process.agent}"
        return
    if product := daemon_product(words):
        yield f"it is {product.name}"
    if known := _KNOWN.match(process.name):
        yield f"it is {known[0].rstrip('-_.')}"
    yield from _hints(process)


def _hints(process: LiveProcess) -> Iterator[str]:
    """Of a program that we do not know by name."""
    words = process.words
    script = programs.script(words)
    with suppress(OSError), open(f"/proc/{process.pid}/maps", "rb") as maps:
        if script and _SDK.search(maps.read(4 * 1024 * 1024)):
            yield "it has loaded a model SDK"
    launcher = process.chain[-1].parent
    managed = launcher is not None and _is_manager(launcher)
    # Every program started from a shell inherits its keys, so a key counts only for a script or a managed process.
    if script or managed:
        yield from (f"it has {name}" for name in process.variables if _PROVIDER_VARIABLE.fullmatch(name))
        if _AGENT_WORD.search(" ".join(os.path.basename(word) for word in words[:5])):
            yield "its name suggests it"
    if script and work.open_transcript(process):
        yield "it writes a transcript"
    if script and work.likely_inbox(process):
        yield "it has an inbox"
    if script and managed:
        yield "it is a script that is kept running"


def _is_manager(process: LiveProcess) -> bool:
    while programs.is_interactive_shell(process.words) and process.parent is not None:
        process = process.parent
    by_user = process.name == "systemd" and "--user" in process.words
    return by_user or is_multiplexer(process.stat.name) or process.name.lower() in ("pm2", "supervisord", "cron")
