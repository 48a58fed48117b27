"""What a daemon's process was when we last saw it. It is kept in run/NAME.process, and not in the database, because
a command line may hold a secret. Every command that looks at the daemon shares the file."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.common.host import boot_id, cwd_of, read_stat
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.process import invocation, programs
from nervous.reflex.sensors.process.invocation import Invocation

VERSION = 1
_MOST_INVOCATIONS = 4
_LOOP = re.compile(r"^[^#\n]*?(\b(?:while|until)\b.*?\bdone\b)", re.MULTILINE | re.DOTALL)


class Profile(NamedTuple):
    entry: str  # how fleet.yaml named the process at the time
    boot: str
    instance: Instance
    uid: int
    session: int
    group: int
    was_shell: bool
    invocations: tuple[Invocation, ...]  # the latest first: a process may exec, or set its own title
    loop: Instance | None  # its parent, if that is a shell loop that may start it again

    @property
    def is_of_this_boot(self) -> bool:
        return self.boot == boot_id()

    def is_of(self, daemon: Daemon) -> bool:
        return self.entry == _entry(daemon)

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"invocations": [each._asdict() for each in self.invocations], "version": VERSION}


def path_of(home: Home, name: str) -> Path:
    return home.run / f"{name}.process"


def load(home: Home, daemon: Daemon) -> Profile | None:
    """None if the daemon has not been seen since its entry began to name the process in this way."""
    profile = _read(path_of(home, daemon.name))
    return profile if profile and profile.is_of(daemon) else None


def others(home: Home, name: str) -> set[Instance]:
    """The processes of the home's other daemons."""
    profiles = (_read(path) for path in home.run.glob("*.process") if path != path_of(home, name))
    return {profile.instance for profile in profiles if profile and profile.is_of_this_boot}


def _describe(home: Home, daemon: Daemon, instance: Instance) -> Profile | None:
    """What a process is now, as this daemon's. None if it has gone or cannot be read."""
    try:
        pid, last = instance.pid, load(home, daemon)
        words, cwd = programs.arguments(pid), cwd_of(pid)
        uid, stat = os.stat(f"/proc/{pid}").st_uid, read_stat(pid)
        if stat is None or stat.start_ticks != instance.start_ticks or not words[0]:
            return None
        parent, loop = read_stat(stat.parent), None
        if parent and any(programs.name_of(words) in body for body in loop_bodies(parent.pid)):
            loop = Instance(parent.pid, parent.start_ticks)
    except OSError:
        return None
    now = [] if programs.is_interactive_shell(words) else [invocation.parse(words, cwd or "/")]
    earlier = [each for each in last.invocations if not each.is_inline_shell] if last else []
    invocations = tuple(dict.fromkeys([*now, *earlier]))[:_MOST_INVOCATIONS]
    place = (uid, stat.session, stat.group)
    return Profile(_entry(daemon), boot_id(), instance, *place, programs.is_shell(words), invocations, loop)


def update(home: Home, daemon: Daemon, instance: Instance) -> None:
    """Note what the daemon's process is now."""
    if profile := _describe(home, daemon, instance):
        save(home, daemon, profile)


def save(home: Home, daemon: Daemon, profile: Profile) -> None:
    """A failure is ignored: the store reports a full disk."""
    with suppress(OSError):
        if profile != load(home, daemon):
            home.run.mkdir(mode=0o700, exist_ok=True)
            write_atomically(path_of(home, daemon.name), json.dumps(profile.as_json()), durable=False)


def loop_bodies(pid: int) -> list[str]:
    """The text of each `while` or `until` loop in a shell's command or script. Empty for any other process."""
    words = programs.arguments(pid)
    text = programs.inline_command(words) or ""
    if programs.is_shell(words) and (script := programs.script(words)):
        path = Path(cwd_of(pid) or "/", script)
        with suppress(OSError):
            if path.is_file():
                with path.open(errors="replace") as file:
                    text = file.read(65536)
    return _LOOP.findall(text)


def _entry(daemon: Daemon) -> str:
    return f"{daemon.found_by} {daemon.target}"


def _read(path: Path) -> Profile | None:
    try:
        stored = json.loads(path.read_bytes())
        if stored["version"] != VERSION:
            return None
        profile = Profile(**{field: stored[field] for field in Profile._fields})
        return profile._replace(
            instance=Instance(*profile.instance),
            loop=profile.loop and Instance(*profile.loop),
            invocations=tuple(map(invocation.from_json, stored["invocations"])),
        )
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        return None
