"""`nervous run --replace`: give a daemon a new command. If that does not stay up, the old one is started again."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from nervous.common.errors import NervousError
from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.operate.add import fleet_file
from nervous.operate.add.draft import EntryDraft, Value
from nervous.operate.control import running, starting, stopping
from nervous.reflex.actions import launch
from nervous.reflex.config import arming, saved_env
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.endpoints import parse_endpoint
from nervous.reflex.config.env_file import env_file_text
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.core.policy import Remedy
from nervous.reflex.store import audit, controls, order_locks
from nervous.reflex.store.database import Store
from nervous.reflex.store.order_locks import Order


class Replaced(NamedTuple):
    daemon: Daemon
    pid: int | None
    disarmed: bool
    notes: list[str]


def replace(
    home: Home, store: Store, fleet: Fleet, draft: EntryDraft, given: Mapping[str, Value | None], by: str
) -> Replaced:
    """The command, folder and environment change, with the keys that are `given`. The rest of the entry stays."""
    name, old = draft.name, fleet.daemon(draft.name)
    if old.policy.remedy is not Remedy.START or launch.in_pane(old):
        raise NervousError(f"{name} is not one that `nervous run` starts. Change its entry with `nervous set {name}`.")
    env_file = _env_file(home, old, draft)
    changes = {"start": draft.keys["start"], "cwd": draft.keys["cwd"], **given}
    changes |= {"env_file": str(env_file)} if env_file else {}
    new_fleet = fleet_file.with_settings(home, fleet_file.read(home), name, changes)[1]
    new, trial_env = new_fleet.daemons[name], home.run / f"{name}.next-env"
    try:
        _prepare(home, new, trial_env, draft)
        was_stopped = controls.of(store, name).stopped_at is not None
        was_running = bool(stopping.stop(home, store, fleet, name, by))
        try:
            with order_locks.hold(home, Order.STOP_OR_START, name):
                starting.forget_program(home, name)
                trial = new._replace(env_file=trial_env) if env_file else new
                pid = running.start_and_settle(home, store, trial, by, f"{name} keeps its old one")
                is_changed = arming.digest(new_fleet, name) != arming.digest(fleet, name)
                disarmed = is_changed and controls.disarm(store, name, f"by {by}, who gave it a new command")
                if env_file:
                    trial_env.replace(env_file)
                fleet_file.change(home, name, changes)
                controls.clear_stop(store, name)
        except NervousError as error:
            raise NervousError(f"{error}\n{_go_back(home, store, old, by, was_running, was_stopped)}".strip()) from None
    finally:
        trial_env.unlink(missing_ok=True)
    reason = f"{by} gave it a new command"
    audit.append(store, "replaced", name, data={"by": by, "pid": pid, "start": new.start, "reason": reason})
    return Replaced(new, pid, disarmed, _notes(new, draft, keeps_env_file=env_file is None))


def _env_file(home: Home, old: Daemon, draft: EntryDraft) -> Path | None:
    """Where the new environment is to be saved. None if the entry has a file of the user's own, which stays."""
    path = old.env_file or home.root / f"{old.name}.env"
    if not path.exists() or (saved_env.is_ours(path) and path.stem == old.name):
        return path
    if old.env_file is None or any(name.startswith(running.SECRET_ARGUMENT) for name in draft.variables):
        raise NervousError(f"The new environment cannot be saved, since {path} is not one that nervous wrote for it.")
    return None


def _prepare(home: Home, new: Daemon, trial_env: Path, draft: EntryDraft) -> None:
    """All that can fail is tried before the old process is ended."""
    try:
        launch.make_ready(home, new)
        write_atomically(trial_env, saved_env.HEADER + env_file_text(draft.variables))
    except (NervousError, OSError) as error:
        raise NervousError(f"{new.name} was left as it is: {error}.") from None


def _go_back(home: Home, store: Store, old: Daemon, by: str, was_running: bool, was_stopped: bool) -> str:
    starting.forget_program(home, old.name)
    if not was_running:
        if not was_stopped:
            controls.clear_stop(store, old.name)
        return ""
    try:
        return f"Back to the old command. {starting.start(home, store, old, by)}"
    except NervousError as error:
        return f"The old command failed too, so it is DOWN. {error}"


def _notes(new: Daemon, draft: EntryDraft, *, keeps_env_file: bool) -> list[str]:
    notes = [f"Its environment still comes from {new.env_file}, and not from this shell."] if keeps_env_file else []
    found = draft.keys.get("model")
    urls = found if isinstance(found, list) else []
    if not new.model_auto and (unlisted := [url for url in urls if parse_endpoint(url) not in new.model]):
        notes.append(
            f"It may now call {', '.join(unlisted)}, which its `model` does not name. If so, run"
            f" `nervous set {new.name} model={unlisted[0]}`."
        )
    return notes
