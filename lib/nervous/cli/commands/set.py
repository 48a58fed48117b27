import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click
import yaml

from nervous.cli.commands._shared import complete_name, reflex_home, running_fleet
from nervous.cli.output import say, warn
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.redact import redact_prose
from nervous.common.text import one_line, suggest
from nervous.operate import edit_yaml
from nervous.operate.add import fleet_file
from nervous.operate.control import person
from nervous.reflex.config import arming
from nervous.reflex.config.daemon import KEYS as DAEMON_KEYS
from nervous.reflex.config.fleet import KEYS, Fleet
from nervous.reflex.store import audit, controls
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor import run

_FLEET_KEYS = frozenset(KEYS) - {"version", "notify", "daemons"}
_PATHS = ("pidfile", "inbox", "transcript", "env_file", "cwd")
_PATTERNS = ("match", "loop")
_MAY_HAVE_KEYS = ("pending_command", "pending_sql", "helpers")
_ADDRESSES = ("model", "channels")
_READ_AT_START = ("start", "cwd", "env_file", "relay")


@click.command("set")
@click.argument("words", nargs=-1, metavar="[NAME] KEY=VALUE...", shell_complete=complete_name)
@click.option(
    "--unset", multiple=True, metavar="KEY", help="Remove a key, so that it has its default; may be repeated."
)
@click.option("--dry-run", is_flag=True, help="Check the change and say what it would do, but write nothing.")
def command(words: Sequence[str], unset: Sequence[str], dry_run: bool) -> None:
    """Change a daemon's settings in fleet.yaml, or with no name the fleet's.

    Nothing is written unless all of it is valid, and your comments are kept. It says which daemons go back to shadow.

    \b
      nervous set support-bot freeze_after=10m budget=5/1h
      nervous set support-bot 'mute=[deaf, runaway]' --unset memory_limit
      nervous set soak=24h
    """
    name = words[0] if words and "=" not in words[0] else None
    changes = _changes(name, words[name is not None :], unset)
    home = reflex_home()
    with Store.open(home) as store, fleet_file.editing(home) as raw:
        content, fleet = _checked(home, raw, name, changes)
        person.require(home, _as_it_runs(home, fleet), store, "set")
        armed = {each: control.armed_digest for each, control in controls.read(store).items() if control.armed_digest}
        disarmed = [each for each in fleet.daemons if each in armed and not arming.covers(armed[each], fleet, each)]
        said = ", ".join(_shown(key, value) for key, value in changes.items())
        if content == raw:
            say(f"Nothing to change: {name or 'the fleet'} already has {said}.")
            return
        if not dry_run:
            fleet_file.write(home, content)
            audit.append(store, "set", name, data={"by": person.name(), "reason": said})
    run.wake(home)
    say(f"{name or 'The fleet'} {'would have' if dry_run else 'now has'} {said}.")
    if name and not changes.keys().isdisjoint(_READ_AT_START):
        say(f"A running process keeps what it was started with, until `nervous restart {name}`.")
    if disarmed:
        names = " ".join(disarmed)
        warn(f"This {'would disarm' if dry_run else 'disarms'} {names}. To arm again: `nervous arm {names}`.")


def _changes(name: str | None, pairs: Sequence[str], unset: Sequence[str]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for pair in pairs:
        written, equals, text = pair.partition("=")
        if not equals:
            raise NervousError("Write each setting as KEY=VALUE, with no space, and quote a value that has spaces.")
        key = _key(name, written)
        if not text.strip():
            raise NervousError(f"`{key}` has no value. Give one, or remove the key with `--unset {key}`.")
        changes[key] = _value(key, text.strip())
    changes |= {_key(name, written, may_be_misspelled=True): None for written in unset}
    if len(changes) != len(pairs) + len(unset):
        raise NervousError("A key is given twice. Give each once.")
    if not changes:
        raise NervousError(f"Say what to change, as in `nervous set {name or 'NAME'} freeze_after=10m`.")
    return changes


def _key(name: str | None, written: str, *, may_be_misspelled: bool = False) -> str:
    key, known = written.strip().lower().replace("-", "_"), DAEMON_KEYS if name else _FLEET_KEYS
    if key in known:
        return key
    if key == "notify":
        raise NervousError("Pagers have commands of their own: `nervous notify add URL`, `list` and `remove`.")
    if key in DAEMON_KEYS:
        raise NervousError(f"`{key}` is a daemon's setting. Name the daemon: `nervous set NAME {key}=VALUE`.")
    if key in _FLEET_KEYS:
        raise NervousError(f"`{key}` is the whole fleet's setting. Leave the name out: `nervous set {key}=VALUE`.")
    if may_be_misspelled and key not in KEYS:  # removing it is how such a mistake in the file is corrected
        return key
    raise NervousError(f"There is no setting `{one_line(redact_prose(written), 60)}`. {suggest(key, known)}")


def _value(key: str, text: str) -> Any:
    if key in _PATHS:  # as typed they are from here, and in the file they are from its folder
        return text if text.startswith("~") else os.path.abspath(text)
    if text[0] in ("[{" if key in _MAY_HAVE_KEYS else "[") and key not in _PATTERNS:
        with suppress(yaml.YAMLError, RecursionError):  # then it is text, such as a shell's `[ -f x ] && run`
            return yaml.load(text, yaml.BaseLoader)
    if key in _ADDRESSES and "," in text:
        return [address.strip() for address in text.split(",")]
    return {"true": True, "false": False}.get(text, text)


def _checked(home: Home, raw: bytes, name: str | None, changes: dict[str, Any]) -> tuple[bytes, Fleet]:
    try:
        content, fleet = fleet_file.with_settings(home, raw, name, changes)
    except NervousError as error:
        raise NervousError(f"Nothing was changed. {redact_prose(str(error))}") from None
    if content == raw:
        for key in changes:
            _key(name, key)
    return content, fleet


def _as_it_runs(home: Home, corrected: Fleet) -> Fleet:
    """The settings before this change, so that a daemon cannot get past the check by changing how it is found."""
    with suppress(NervousError):
        return running_fleet(home)
    return corrected


def _shown(key: str, value: Any) -> str:
    if value is None:
        return f"no `{key}` of its own"
    if key == "heartbeat_url":  # whoever knows it can keep a dead host looking alive
        return "a `heartbeat_url`"
    return f"`{key}: {one_line(redact_prose(edit_yaml.inline(value)), 300)}`"
