"""Edit fleet.yaml: one command at a time, checked before it is written, with its comments and encoding kept."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import yaml

from nervous.common.errors import NervousError
from nervous.common.files import decode, encoding_of, locked, read_bytes, write_atomically
from nervous.common.home import Home
from nervous.operate import edit_yaml
from nervous.operate.add.draft import EntryDraft
from nervous.operate.edit_yaml import Lines, Place
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.document import LIMIT_BYTES, Node, parse
from nervous.reflex.config.env_file import env_file_text
from nervous.reflex.config.fleet import Fleet, read_fleet
from nervous.reflex.config.saved_env import HEADER
from nervous.reflex.config.settings import load_rulebook, rulebook_path

Changes = Mapping[str, Any]  # by key: text, a switch, a list or more keys; or None, to remove the key


def read(home: Home) -> bytes:
    if not home.fleet.exists():
        raise NervousError(f"There is no {home.fleet}. Run `nervous init`.")
    return read_bytes(home.fleet, LIMIT_BYTES)


@contextmanager
def editing(home: Home) -> Iterator[bytes]:
    """The file's content. No other command edits it until the block ends."""
    with locked(home.run / "fleet.yaml.edit"):
        yield read(home)


def write(home: Home, content: bytes) -> None:
    path = home.fleet.resolve()  # it may be a link into the operator's dotfiles
    old = path.stat()
    write_atomically(path, content)
    path.chmod(stat.S_IMODE(old.st_mode))
    with suppress(PermissionError):
        os.chown(path, old.st_uid, old.st_gid)


def fleet_in(home: Home, raw: bytes) -> Fleet:
    """Unlike the supervisor, this accepts a file of only comments: an entry is about to be added."""
    document = _document(home, raw)
    document = parse("daemons:", str(home.fleet)) if document.value is None else document
    return read_fleet(document, home.fleet.parent, load_rulebook(rulebook_path(home)))


def with_entry(home: Home, raw: bytes, draft: EntryDraft) -> tuple[bytes, Fleet]:
    before = fleet_in(home, raw)
    alone = "\n".join(["daemons:", *(f"  {line}" for line in draft.lines())])
    try:
        wanted = read_fleet(parse(alone, "entry"), home.fleet.parent, before.rulebook).daemons[draft.name]
    except NervousError as error:
        raise NervousError(f"This entry cannot be used: {str(error).split(': ', 1)[-1]}") from None
    same = [name for name, each in before.daemons.items() if _process(each) == _process(wanted)]
    if same or draft.name in before.daemons:
        raise NervousError(f"fleet.yaml already has this daemon, as `{same[0] if same else draft.name}`.")
    content = _edited(home, raw, ("daemons", draft.name), draft.entry, f"Paste this in:\n{alone}", draft.lines)
    return content, fleet_in(home, content)


def without_entry(home: Home, raw: bytes, name: str) -> bytes:
    fleet_in(home, raw).daemon(name)
    return _edited(home, raw, ("daemons", name), None, "Delete it by hand.")


def with_settings(home: Home, raw: bytes, name: str | None, changes: Changes) -> tuple[bytes, Fleet]:
    """Change a daemon's keys, or with no name the fleet's. The file may have a mistake that this corrects."""
    above = () if name is None else ("daemons", name)
    if name is not None and _spelled(_plain(_document(home, raw)), above)[1] is None:
        fleet_in(home, raw).daemon(name)
    for key, value in sorted(changes.items(), key=lambda change: change[1] is None):
        raw = _edited(home, raw, (*above, key), value, "Change it by hand.")
    return raw, fleet_in(home, raw)


def with_pager(home: Home, raw: bytes, entry: Changes) -> tuple[bytes, Fleet]:
    place = ("notify", len(fleet_in(home, raw).pagers))
    content = _edited(home, raw, place, dict(entry), "Add it by hand.")
    return content, fleet_in(home, content)


def without_pager(home: Home, raw: bytes, position: int) -> tuple[bytes, Fleet]:
    place = ("notify", position) if len(fleet_in(home, raw).pagers) > 1 else ("notify",)
    content = _edited(home, raw, place, None, "Delete it by hand.")
    return content, fleet_in(home, content)


def add(home: Home, draft: EntryDraft) -> None:
    with editing(home) as raw:
        content, _ = with_entry(home, raw, draft)
        if draft.variables:
            env_file = home.root / f"{draft.name}.env"
            if env_file.exists():
                raise NervousError(f"{env_file} already exists. Remove it, or give it as --env-file.")
            write_atomically(env_file, (HEADER + env_file_text(draft.variables)).encode(errors="replace"))
        write(home, content)


def remove(home: Home, name: str) -> None:
    with editing(home) as raw:
        write(home, without_entry(home, raw, name))


def replace(home: Home, draft: EntryDraft) -> Daemon:
    """Rewrite an entry in one step. Its saved environment stays as it is."""
    with editing(home) as raw:
        content, fleet = with_entry(home, without_entry(home, raw, draft.name), draft)
        write(home, content)
    return fleet.daemons[draft.name]


def change(home: Home, name: str | None, changes: Changes) -> Fleet:
    with editing(home) as raw:
        content, fleet = with_settings(home, raw, name, changes)
        write(home, content)
    return fleet


def _edited(home: Home, raw: bytes, place: Place, value: Any, advice: str, lines: Lines | None = None) -> bytes:
    """The content with one value put or deleted. It is read back, to prove that nothing else has changed."""
    data = _plain(_document(home, raw))
    place, _ = _spelled(data, place)
    mark, encoding = encoding_of(raw)
    text = raw.removeprefix(mark).decode(encoding)
    with suppress(NervousError, yaml.YAMLError, UnicodeError):
        text = edit_yaml.delete(text, place) if value is None else edit_yaml.put(text, place, value, lines)
        content = mark + text.encode(encoding)
        if len(content) > LIMIT_BYTES:
            advice = f"It would be larger than the limit of {LIMIT_BYTES:,} bytes."
        elif _plain(_document(home, content)) == _with(data, place, _plain(parse(edit_yaml.inline(value), ""))):
            return content
    raise NervousError(
        f"`{'.'.join(map(str, place))}` cannot be edited safely in {home.fleet}: another entry may share it through an"
        f" anchor. {advice}"
    )


def _document(home: Home, raw: bytes) -> Node:
    return parse(decode(raw, home.fleet), str(home.fleet), strict=True)


def _plain(node: Node) -> Any:
    """A document as dicts, lists and text. What is empty is None, however it is written."""
    if isinstance(node.value, dict):
        return {key: _plain(item) for key, item in node.value.items()} or None
    return [_plain(item) for item in node.value] or None if isinstance(node.value, list) else node.value


def _spelled(data: Any, place: Place) -> tuple[Place, Any]:
    """A place as the file spells it, and what is there. Only a daemon's name keeps its letter case and hyphens."""
    spelled = []
    for depth, step in enumerate(place):
        keys = data if isinstance(data, dict) else {}
        if depth != 1:
            step = next((key for key in keys if key.lower().replace("-", "_") == step), step)
        spelled.append(step)
        data = keys.get(step)
    return spelled, data


def _with(data: Any, place: Place, value: Any) -> Any:
    if not place:
        return value
    step = place[0]
    if isinstance(step, int):
        items = data if isinstance(data, list) else [data] if data else []
        return [*items[:step], *([] if value is None else [value]), *items[step + 1 :]] or None
    entries = dict(data) if isinstance(data, dict) else {}
    entries[step] = _with(entries.get(step), place[1:], value)
    if value is None and len(place) == 1:
        del entries[step]
    return entries or None


def _process(daemon: Daemon) -> tuple[object, ...]:
    return daemon.found_by, daemon.target or daemon.name, daemon.tmux_socket  # `start` alone has no target
