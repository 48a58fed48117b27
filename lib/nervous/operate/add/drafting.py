"""Work out the entry for a running process, or for a command that is about to be run."""

import itertools
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.redact import redact
from nervous.operate.add import identity, jobs, loops, model, setups, starting, work
from nervous.operate.add.draft import EntryDraft, Value
from nervous.operate.add.process import LiveProcess
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.config.products import OPENCLAW
from nervous.reflex.managers.lookup import locator_for
from nervous.reflex.sensors.discovery.models import find_for
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import daemon_product, is_one_shot, product_of
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import is_multiplexer

_ONE_SHOT = "It answers one prompt and exits, so it is a job: starting it again would repeat the prompt."
_GENERIC_NAMES = frozenset({"main", "__main__", "index", "app", "run", "server", "cli", "start", "python", "node"})


def agent_in(process: LiveProcess, table: ProcessTable, given: Mapping[str, Value]) -> LiveProcess:
    """The process to write the entry for, where the one that was named only starts it."""
    if _may_be_left_to_a_loop(given) and (run := loops.run_of(process)):
        return run
    children = (LiveProcess(table.processes[pid]) for pid in sorted(table.children.get(process.pid, ())))
    if product_of(process.words) is OPENCLAW and not daemon_product(process.words):
        return next((child for child in children if daemon_product(child.words) is OPENCLAW), process)
    return process


def draft_entry(process: LiveProcess, table: ProcessTable, given: Mapping[str, Value], *, save_env: bool) -> EntryDraft:
    """`given` holds keys that the operator has chosen, which replace our guesses. False leaves a key out."""
    _refuse_unfit(process)
    try:
        draft = setups.recognise(process, table)
        found_as = process
        if _may_be_left_to_a_loop(given) and (looped := _looped(process, draft, table)):
            draft, found_as = looped
    except SensorError as error:
        raise NervousError(f"What runs pid {process.pid} cannot be told: {error}.") from None
    ends_by_itself = draft.manager in ("none", "tmux") and _is_one_shot(process)
    if ends_by_itself and {"start", "restart", "loop"}.isdisjoint({*given, *draft.keys}):
        draft.keys["job"] = True
        draft.notes = [_ONE_SHOT]
    if "job" in draft.keys and given.get("job") is not False and (job := jobs.of_process(process, draft)):
        jobs.expect(draft, job)
    _take_given(draft, given)
    _add_start(draft, process, save_env=save_env)
    work.add_work(draft, process, table, find_model="model" not in given)
    if "env_file" not in given and ("start" in draft.keys or (save_env and draft.manager == "tmux")):
        starting.add_environment(draft, process, save_env=save_env)

    _add_channels(draft)
    _check(draft, process, found_as, table, given)
    return draft


def _take_given(draft: EntryDraft, given: Mapping[str, Value]) -> None:
    if "pidfile" in given:
        for key in ("match", "unit", "tmux", "tmux_socket", "container"):
            draft.keys.pop(key, None)
    if "loop" not in draft.keys and not {"start", "restart", "job"}.isdisjoint(given):
        draft.notes.clear()  # they were about a way of restarting that is no longer the one
    if given.get("job") or "start" in given:
        draft.keys.pop("restart", None)
    draft.keys = {key: value for key, value in (draft.keys | dict(given)).items() if value is not False}


def _add_start(draft: EntryDraft, process: LiveProcess, *, save_env: bool) -> None:
    if {"start", "restart", "job", "loop"}.isdisjoint(draft.keys):
        if draft.manager in ("none", "cron"):
            starting.add_start(draft, process, save_env=save_env)
        elif draft.manager == "tmux" and starting.add_known_start(draft, process):
            del draft.notes[:-1]  # they said that it has no `start`
    if "start" in draft.keys and process.folder:
        draft.keys["cwd"] = process.folder


def _add_channels(draft: EntryDraft) -> None:
    """A run that ends takes its connections with it, so only what stays up can be deaf."""
    if {"job", "loop"}.isdisjoint(draft.keys):
        named = draft.keys.get("channels")
        draft.keys["channels"] = list(dict.fromkeys([*named, "auto"])) if isinstance(named, list) and named else "auto"


def _check(
    draft: EntryDraft, process: LiveProcess, found_as: LiveProcess, table: ProcessTable, given: Mapping[str, Value]
) -> None:
    pattern = draft.keys.get("match")
    if isinstance(pattern, str) and (others := identity.rivals(found_as, pattern, table)):
        raise NervousError(
            f"Pid {found_as.pid} has the same command line as pid {others[0]}, so `match` could not tell them apart."
            " Give --pidfile, run it in tmux, or give each an argument of its own."
        )
    if pattern and len(found_as.words) == 1:
        draft.notes.append(f"`match` fits any {found_as.name} that is run with no arguments, yours too.")
    for key in ("start", "restart", "pending_command"):
        if key in given and redact(str(given[key]), process.secrets) != given[key]:
            draft.notes.append(f"`{key}` seems to hold a secret. Keep this file private, or move the secret out.")


def for_command(draft: EntryDraft, command: Sequence[str], environment: Mapping[str, str], folder: Path) -> None:
    """Add `model`, `product` and `channels` to the entry of a command that is about to be run."""
    if "model" not in draft.keys:
        model.add_model(draft, find_for(environment, folder, command))
    if not (product := product_of(command)) or not product.sessions:  # those need a terminal, which it will not have
        model.add_product(draft, command)
    _add_channels(draft)


def name_draft(
    home: Home, draft: EntryDraft, process: LiveProcess | None, chosen: str | None, taken: Collection[str]
) -> None:
    if chosen in taken:
        raise NervousError(f"fleet.yaml already has a daemon `{chosen}`. Choose another --name.")
    stem = draft.name or (_name_of(process) if process else "")
    stem = re.sub(r"[^\w.@+-]+", "-", stem).strip("-.@+")[:56] or "agent"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    draft.name = chosen or next(name for name in names if name not in taken)
    if draft.variables:
        draft.keys["env_file"] = str(home.root / f"{draft.name}.env")


def _name_of(process: LiveProcess) -> str:
    own, folder = os.path.splitext(process.name)[0], os.path.basename(process.folder or "")
    return folder if folder and (process.agent or own in _GENERIC_NAMES) else own


def watched(home: Home, fleet: Fleet, table: ProcessTable) -> dict[int, str]:
    """The fleet's processes, by pid."""
    found = {name: locator_for(home, daemon).locate(table).instance for name, daemon in fleet.daemons.items()}
    return {instance.pid: name for name, instance in found.items() if instance is not None}


def watcher_of(process: LiveProcess, roots: Mapping[int, str], table: ProcessTable) -> str | None:
    """The name of the daemon that this process is, or is a descendant of."""
    for pid in (process.pid, *table.lineage(process.pid)):
        if pid in roots or (pid in table.processes and is_multiplexer(table.processes[pid].name)):
            return roots.get(pid)
    return None


def _may_be_left_to_a_loop(given: Mapping[str, Value]) -> bool:
    return {"start", "restart", "pidfile"}.isdisjoint(given)


def _looped(process: LiveProcess, plain: EntryDraft, table: ProcessTable) -> tuple[EntryDraft, LiveProcess] | None:
    """The entry for an agent in a shell loop, and the loop's process. `plain` is its entry if there were no loop."""
    one_shot, shell = _is_one_shot(process), loops.loop_around(process)
    # A loop that was typed at a prompt cannot be seen, so any such run in a pane is treated as part of one.
    in_a_panes_shell = plain.manager == "tmux" and one_shot and process.stat.pid != process.stat.session
    has_no_manager = plain.manager in ("none", "tmux")
    if "job" in plain.keys or not (in_a_panes_shell or (shell and (one_shot or has_no_manager))):
        return None
    draft = setups.recognise(shell, table) if shell else plain
    if "match" in draft.keys or "pidfile" in draft.keys:  # a pidfile beside the loop may be the run's
        draft.keys = {"match": identity.pattern(shell or process)}
    draft.keys.pop("restart", None)
    draft.keys["loop"] = loops.run_pattern(process)
    draft.notes = [_ONE_SHOT]
    if shell:
        draft.notes = [f"A loop in {shell.name} runs it. A hung run is ended and never started, which would make two."]
    if one_shot:
        draft.keys["job"] = True
    return draft, shell or process


def _is_one_shot(process: LiveProcess) -> bool:
    if process.agent == "pi":
        return not {"-p", "--print"}.isdisjoint(process.words) and not re.search(
            "--mode[ =]rpc", " ".join(process.words)
        )
    return is_one_shot(process.words)


def _refuse_unfit(process: LiveProcess) -> None:
    if not process.words[0] or process.pid == os.getpid():
        raise NervousError(f"Pid {process.pid} ({process.name}) is not a program that can be watched.")
    holds_others = is_multiplexer(process.stat.name) or programs.is_interactive_shell(process.words)
    if holds_others or process.name.lower() in ("pm2", "supervisord", "systemd", "cron", "crond", "sshd"):
        raise NervousError(
            f"Pid {process.pid} is {process.name}, which runs other programs. Give the pid of the agent in it:"
            " `nervous add` lists them."
        )
