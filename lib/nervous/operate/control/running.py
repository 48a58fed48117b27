"""`nervous run`: write an entry for a command, and start it from that entry."""

import os
import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from nervous.common import redact
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import is_running
from nervous.common.text import one_line
from nervous.operate.add import drafting, fleet_file
from nervous.operate.add.draft import EntryDraft, Value
from nervous.operate.add.model import add_model
from nervous.operate.control import removing, starting
from nervous.reflex.actions import relay, terminate
from nervous.reflex.actions.gate import Closed, Gate
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.config.env_file import kept_variables
from nervous.reflex.config.relayed import without_relay
from nervous.reflex.core.policy import Rerun
from nervous.reflex.core.reading import Presence
from nervous.reflex.core.signals.words import exited
from nervous.reflex.keeper import records
from nervous.reflex.sensors.discovery.models import agent_for, find
from nervous.reflex.sensors.process.programs import product_of
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.work.transcripts.discover import pattern_in
from nervous.reflex.store import audit, controls, order_locks
from nervous.reflex.store.database import Store
from nervous.reflex.store.order_locks import Order

# A command that ends this soon was mistyped or lacks something, and is not worth an entry.
SETTLE_S = 1.0
SECRET_ARGUMENT = "SECRET_ARGUMENT_"


def draft_entry(home: Home, name: str, words: Sequence[str], given: Mapping[str, Value]) -> EntryDraft:
    """The entry for a command that is to run in this folder, with this environment. `given` overrides our guesses."""
    environment = without_relay(os.environ)
    draft = EntryDraft(name=name, keys={"cwd": os.getcwd(), "channels": "auto"}, variables=kept_variables(environment))
    draft.variables.setdefault("PYTHONUNBUFFERED", "1")  # or its output would reach the log 8 KB at a time
    draft.keys["start"] = _start_command(draft, words)
    draft.keys["env_file"] = str(home.root / f"{name}.env")
    draft.keys |= {"rerun": Rerun.ON_FAILURE.value, **given}
    drafting.for_command(draft, words, environment, Path.cwd())
    for variable, value in {
        "the folder's name": os.getcwd(),
        "the command": shlex.join(words),
        **draft.variables,
    }.items():
        if value.encode(errors="replace").decode() != value:
            raise NervousError(f"{variable} is not UTF-8 text, so it cannot be saved for a restart.")
    return draft


def choose_path(home: Home, draft: EntryDraft, words: Sequence[str], *, may_relay: bool) -> None:
    """Relay its calls, unless it recovers from a cut by itself: at another address, each of those behaves differently.

    Such an agent waits in an event loop, so only its transcript shows that a silent connection is a call.
    """
    agent = agent_for(draft.variables, Path.cwd(), words)
    product = product_of(agent.words)
    if product and product.recovers:
        if "transcript" in product.keys and {"inbox", "pending_command", "transcript"}.isdisjoint(draft.keys):
            draft.keys["transcript"] = pattern_in(product.name, agent.environment, str(agent.folder))
    elif may_relay and "model" in draft.keys:
        daemon = fleet_file.with_entry(home, fleet_file.read(home), draft)[1].daemons[draft.name]
        if relay.can_relay(daemon, draft.variables):
            draft.keys["relay"] = True


def run(home: Home, store: Store, draft: EntryDraft, by: str, *, finds_model: bool) -> tuple[Daemon, int | None]:
    """Add the entry and start it. Returns the daemon and its pid. If it does not stay up, nothing is left added."""
    name = draft.name
    daemon = fleet_file.with_entry(home, fleet_file.read(home), draft)[1].daemons[name]
    with order_locks.hold(home, Order.STOP_OR_START, name):
        fleet_file.with_entry(home, fleet_file.read(home), draft)  # another `run` may have just taken the name
        if (earlier := records.last_launch(home, name)) and is_running(*earlier.current):
            raise NervousError(
                f"A daemon that was removed, also named {name}, is still running as pid {earlier.current.pid}."
                " End it, or choose another --name."
            )
        removing.clear_away(home, store, name)
        controls.mark_stopped(store, name)  # until it is up, or a running supervisor would page that it is DEAD
        try:
            fleet_file.add(home, draft)
            try:
                pid = start_and_settle(home, store, daemon, by, f"{name} was not added")
            except NervousError:
                fleet_file.remove(home, name)
                relay.forget(home, name)
                removing.clear_away(home, store, name)
                raise
            if finds_model and pid and (found := find(pid)).urls and found.urls != draft.keys.get("model"):
                add_model(draft, found)  # a wrapper script may have set variables that we could not see before
                daemon = fleet_file.replace(home, draft)
        finally:
            controls.clear_stop(store, name)
        audit.append(store, "added", name, data={"by": by, "pid": pid, "start": daemon.start, "cwd": str(daemon.cwd)})
    return daemon, pid


def start_and_settle(home: Home, store: Store, daemon: Daemon, by: str, consequence: str) -> int | None:
    """Its pid, or None while it has yet to write its pidfile. If it does not stay up, nothing of it is left running."""
    logged_bytes = starting.logged_bytes(home, daemon.name)
    locator = starting.locator_of(home, store, daemon)
    if running := starting.launch_if_down(home, daemon, locator):
        raise NervousError(f"Its pidfile names pid {running.pid}, which is running. Use `nervous add` to watch that.")
    time.sleep(SETTLE_S)
    located = starting.await_start(store, daemon, locator, by)
    if located.instance is not None:
        return located.instance.pid
    if located.presence is Presence.UNSURE and daemon.found_by is FoundBy.PIDFILE:
        return None
    _end_leftovers(home, daemon)
    how = f" (it {exited(located.exit)})" if located.exit else ""
    raise NervousError(
        f"The command ended at once{how}, so {consequence}.{starting.output_since(home, daemon.name, logged_bytes)}\n"
        "It must stay in the foreground and need no terminal. If it puts itself in the background, give --pidfile."
        " If it needs a terminal, start it in tmux and use `nervous add`."
    )


def _end_leftovers(home: Home, daemon: Daemon) -> None:
    """End what the command has put in the background, or it would run unwatched beside the next try."""
    table = ProcessTable.scan()
    targets = terminate.tree_to_end(home, daemon, table, None, (), everything=True)
    if terminate.refusal(table, targets, {}) is None:
        with suppress(Closed):
            terminate.end_tree(home, Gate(home.stop), daemon, None, targets)


def _start_command(draft: EntryDraft, words: Sequence[str]) -> str:
    """The shell command for `start`. Arguments that hold a secret go in the saved environment instead."""
    program = shutil.which(words[0])
    if program is None:
        why = "is not executable" if Path(words[0]).is_file() else "was not found"
        hint = " Give each argument as a word of its own, or use `sh -c`." if " " in words[0] else ""
        raise NervousError(f"The program `{one_line(words[0])}` {why}.{hint}")
    quoted, secrets = [shlex.quote(os.path.abspath(program))], redact.secrets_in(os.environ)
    for place, word in enumerate(words[1:], 1):
        flag = words[place - 1] if words[place - 1].startswith("-") else ""
        if redact.redact_command([flag, word], secrets) == f"{redact.redact_command([flag], secrets)} {word}":
            quoted.append(shlex.quote(word))
        else:
            draft.variables[f"{SECRET_ARGUMENT}{place}"] = word
            quoted.append(f'"${SECRET_ARGUMENT}{place}"')
    return " ".join(quoted)
