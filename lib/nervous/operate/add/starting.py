"""The `start` command and the environment for a process that has no manager."""

import os
import re
import shlex
import shutil

from nervous.common import redact
from nervous.operate.add import loops
from nervous.operate.add.draft import EntryDraft
from nervous.operate.add.process import LiveProcess
from nervous.reflex.config.products import OPENCLAW
from nervous.reflex.sensors.discovery.models import program_of
from nervous.reflex.sensors.discovery.product_settings import openclaw_gateway
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import product_of

# These describe a login, a terminal or nervous itself, and would be wrong after a restart.
_AMBIENT = re.compile(
    r"_|(?:OLD)?PWD|SHLVL|SHELL|HOME|USER|LOGNAME|MAIL|HOSTNAME|LANG(?:UAGE)?|DISPLAY|LS_COLORS|LESS\w*|PS\d|COLUMNS"
    r"|LINES|STY|WINDOW\w*|INVOCATION_ID|JOURNAL_STREAM|MOTD_SHOWN|COLORTERM|(?:LC|XDG|SSH|DBUS|SUDO|NERVOUS)_\w+|TERM\w*|TMUX\w*"
    r"|CODEX_MANAGED_\w+"
)
_NAMED = 6


def add_start(draft: EntryDraft, process: LiveProcess, *, save_env: bool) -> None:
    if add_known_start(draft, process):
        return
    if why := _objection(process):
        draft.notes.append(f"It is paged about and never killed: {why}. Use --start or --restart.")
        return
    secret = process.secret_words()
    if secret and not save_env:
        draft.notes.append(
            "It is paged about and never killed: its command line holds a secret, which is not copied here."
            " With --save-env the secret goes to a private file, and `start` refers to it."
        )
        return
    folder, path = process.folder or "/", process.variables.get("PATH")
    program = process.words[0] if os.sep in process.words[0] else shutil.which(process.words[0], path=path)
    words = [shlex.quote(word) for word in (program or process.words[0], *process.words[1:])]
    for number, place in enumerate(sorted(secret), 1):
        draft.variables[f"SECRET_ARGUMENT_{number}"] = process.words[place]
        words[place] = f'"$SECRET_ARGUMENT_{number}"'
    if secret:
        draft.notes.append("Its command line holds a secret, which is in its env_file.")
    draft.keys |= {"start": " ".join(words), "cwd": folder}


def add_known_start(draft: EntryDraft, process: LiveProcess) -> bool:
    """For a product whose command line cannot be read back. Returns whether `start` was set."""
    lost = (
        programs.is_retitled(process.words) and process.is_ours and not any(map(loops.loop_bodies, process.chain[1:]))
    )
    if words := lost and _openclaw_command(process):
        draft.keys["start"] = shlex.join(words)
        draft.notes.append("It has overwritten its command line. If you gave it other options, add them to `start`.")
    return bool(words)


def add_environment(draft: EntryDraft, process: LiveProcess, *, save_env: bool) -> None:
    own = {name: value for name, value in process.variables.items() if _is_own(name)}
    if save_env:
        draft.variables |= own
        return
    # The supervisor may run under cron, with none of this shell's keys.
    needed = [name for name, value in own.items() if redact.is_secret(name) or os.environ.get(name) != value]
    if needed:
        needed.sort(key=lambda name: (not redact.is_secret(name), name))
        listed = ", ".join(needed[:_NAMED]) + (f" and {len(needed) - _NAMED} more" if needed[_NAMED:] else "")
        if "model" in draft.keys:
            draft.keys["keep_env"] = True
        restart = "After a crash or a reboot, a restart" if "model" in draft.keys else "A restart"
        draft.notes.append(
            f"{restart} would not get its {listed}. Use --save-env to copy them to a private file, or --env-file."
        )


def _is_own(name: str) -> bool:
    return re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) is not None and not _AMBIENT.fullmatch(name)


def _objection(process: LiveProcess) -> str | None:
    if not process.is_ours:
        return "it runs as another user"
    if programs.is_retitled(process.words):
        return "it has written over its own command line"
    if process.agent is not None and process.stat.has_terminal:
        return "it needs a terminal, and only in tmux can it be given one again"
    if looping := next((each for each in process.chain[1:] if loops.loop_bodies(each)), None):
        return f"a loop in {looping.name} (pid {looping.pid}) may start it again too, which would make two"
    return None


def _openclaw_command(process: LiveProcess) -> list[str] | None:
    """OpenClaw overwrites its command line, so the command is rebuilt from what the running gateway reports."""
    program = shutil.which("openclaw", path=process.variables.get("PATH"))
    if product_of(process.words) is not OPENCLAW or program is None:
        return None
    gateway = openclaw_gateway(program_of(process.pid))
    settings = [f"OPENCLAW_STATE_DIR={gateway.state}", f"OPENCLAW_CONFIG_PATH={gateway.config}"]
    node = os.readlink(f"/proc/{process.pid}/exe")  # under cron, PATH may lack it
    port = ["--port", str(gateway.port)] if gateway.port else []
    return ["env", *settings, node, os.path.abspath(program), "gateway", *port]
