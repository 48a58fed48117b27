"""Choose the sensors for a new entry: its transcript or inbox, its model, and any local model server."""

import glob
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from nervous.operate.add import identity, model
from nervous.operate.add.draft import WORK_KEYS, EntryDraft
from nervous.operate.add.process import LiveProcess
from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.discovery.models import find
from nervous.reflex.sensors.process.match import matching
from nervous.reflex.sensors.process.programs import daemon_product
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import descend
from nervous.reflex.sensors.work.transcripts.discover import pattern_for

_LOCAL_MODELS = (r"(^|/)ollama serve", r"(^|/)llama-server ", r"/vllm serve ")


def add_work(draft: EntryDraft, process: LiveProcess, table: ProcessTable, *, find_model: bool) -> None:
    family = descend(table, [Instance(process.pid, process.stat.start_ticks)])
    product = daemon_product(process.words)
    # A path inside a container does not exist out here. A gateway's or a worker's folder is not its inbox.
    guessable = draft.manager not in ("docker", "container") and (product is None or process.agent is not None)
    if guessable and {"inbox", "pending_command", "transcript"}.isdisjoint(draft.keys):
        _guess(draft, process, family)
    if find_model:
        model.add_model(draft, find(process.pid))
    model.add_product(draft, process.words)
    if process.agent and "transcript" in draft.keys and process.stat.has_terminal and "product" not in draft.keys:
        draft.keys["signs"] = ["reply", "tcp"]
        draft.notes.append("CPU is not a sign of life here: a terminal agent's spinner burns it while hung.")
    if process.agent == "codex" and not {"--no-daemon", "exec"}.intersection(process.words):
        draft.notes.append("Run it as `codex --no-daemon`, or its model calls are made by a server that it shares.")
    if WORK_KEYS.isdisjoint(draft.keys):
        draft.notes.append(
            "Nothing shows its work, so a crash can be seen but a hang cannot:"
            " use --model, --inbox, --transcript or --pending-command."
        )
    servers = [
        each for each in _LOCAL_MODELS if matching(re.compile(each), table, table.processes.keys() - {process.pid})
    ]
    if servers and "helpers" not in draft.keys:
        draft.keys["helpers"] = servers


def _guess(draft: EntryDraft, process: LiveProcess, family: Collection[int]) -> None:
    launched = [
        pid for pid in family if (member := LiveProcess.find(pid)) and process.pid in (e.pid for e in member.chain)
    ]
    if transcript := pattern_for(launched) or open_transcript(process):
        draft.keys["transcript"] = transcript
    elif inbox := likely_inbox(process):
        draft.keys["inbox"] = inbox
        draft.notes.append("`inbox` is a guess. It is right if the daemon takes each file out when it is done.")


def likely_inbox(process: LiveProcess) -> str | None:
    for place in identity.places(process):
        inbox = place if place.name.lower() == "inbox" else place / "inbox"
        if os.path.isdir(inbox) and str(place) != process.variables.get("HOME"):
            return str(inbox)
    return None


def open_transcript(process: LiveProcess) -> str | None:
    """A file of chat messages that it holds open for writing, or names on its command line."""
    import psutil

    paths = [str(place) for place in identity.places(process)]
    with suppress(psutil.Error):
        paths[:0] = [file.path for file in psutil.Process(process.pid).open_files() if file.mode != "r"]
    for path in paths:
        with suppress(OSError):
            if path.endswith(".jsonl") and os.path.isfile(path):
                with open(path, "rb") as file:
                    chat = re.search(rb'"role"\s*:\s*"(?:user|assistant)"', file.read(65536))
                if chat:
                    # A date or an id in its name means that the next run's file will have another.
                    numbered = re.search(r"\d{4}", Path(path).name)
                    return f"{glob.escape(os.path.dirname(path))}/*.jsonl" if numbered else glob.escape(path)
    return None
