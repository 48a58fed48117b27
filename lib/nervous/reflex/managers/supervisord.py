"""supervisord: asking why a program is gone, stopping, starting and recognising it."""

import os
import shlex
from collections.abc import Sequence

from nervous.common.host import Stat, cwd_of, environment_of
from nervous.reflex.managers import deaths
from nervous.reflex.managers.base import Recognised, Supervising, find_client
from nervous.reflex.sensors.process import programs

_BYTES_PER_LINE = 1000  # supervisorctl counts a log's tail in bytes


class Supervisord(Supervising):
    name = "supervisord"
    clients = frozenset({"supervisorctl", "supervisor.supervisorctl"})

    def output_command(self, lines: int, *, follow: bool) -> str:
        """supervisord keeps standard error apart, unless the program has `redirect_stderr`."""
        amount = "-f" if follow else f"-{lines * _BYTES_PER_LINE}"
        output, errors = (self._call("tail", amount, self.target, channel) for channel in ("stdout", "stderr"))
        if follow:
            return f"export PYTHONUNBUFFERED=1; trap 'kill $!' EXIT; trap exit INT TERM; {errors} >&2 & {output}"
        show = f"""printf '%s\\n' "$text" | tail -n {lines}"""
        show_errors = f"""text=$({errors}) && [ -n "$text" ] && {show} >&2"""
        return f"{show_errors}; text=$({output}); status=$?; {show}; exit $status"

    def why_stopped(self) -> str | None:
        """A crash leaves a program EXITED, BACKOFF or FATAL, and never STOPPED."""
        said = self._ask("status", self.target).output.decode(errors="replace")
        if "ERROR (no such" in said:
            return f"supervisord no longer has a program {self.target}"
        states = {line.split()[1] for line in said.splitlines() if len(line.split()) > 1}
        return f"it was stopped in supervisord ({self.target})" if states & {"STOPPED", "STOPPING"} else None


def recognise(chain: Sequence[Stat]) -> Recognised | None:
    """The supervisord program that a process is. `chain` is the process, and then the launchers that it runs under."""
    top = chain[-1]
    title = programs.arguments(top.parent)
    if programs.name_of(title) != "supervisord":
        return None
    variables = environment_of(top.pid)
    name, group = variables.get("SUPERVISOR_PROCESS_NAME", ""), variables.get("SUPERVISOR_GROUP_NAME", "")
    client = find_client("supervisorctl", top.parent)
    if not name or client is None:
        note = "supervisord runs it, but the command to restart it was not found. Use --restart."
        return Recognised(Supervisord.name, name, {}, [note])
    file, url = _configuration(top.parent, title), variables.get("SUPERVISOR_SERVER_URL")
    options = ["-c", file] if file else ["-s", url] if url and "@" not in url else []
    restart = shlex.join([client, *options, "restart", name if group == name else f"{group}:{name}"])
    return Recognised(Supervisord.name, name, {"restart": restart}, [])


def death_log(process: Stat) -> deaths.DeathLog | None:
    """`process` may be a child of supervisord's."""
    name = environment_of(process.pid).get("SUPERVISOR_PROCESS_NAME")
    is_its_program = name and programs.name_of(programs.arguments(process.parent)) == "supervisord"
    return deaths.of_supervisord(process.parent, name) if name and is_its_program else None


def _configuration(pid: int, title: Sequence[str]) -> str | None:
    """The file on supervisord's command line. It may have left the folder in which it was started."""
    words = [part for word in title for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    named = [words[place + 1] for place, word in enumerate(words[:-1]) if word in ("-c", "--configuration")]
    folders = [cwd_of(pid) or "/", environment_of(pid).get("PWD", "/")]
    return next(filter(os.path.isfile, (os.path.join(folder, file) for file in named for folder in folders)), None)
