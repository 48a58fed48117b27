"""Where a running Claude Code, Codex or pi keeps its transcripts."""

import glob
import os
import pwd
import re
from collections.abc import Collection, Mapping, Sequence

from nervous.common.host import cwd_of, environment_of
from nervous.reflex.sensors.work.transcripts.formats import claude_code, codex
from nervous.reflex.sensors.work.transcripts.processes import agent_of, proc_fields

_LONGEST_CLAUDE_FOLDER = 200


def pattern_for(pids: Collection[int]) -> str | None:
    """The glob for the first agent in a process tree, root first. It need not have written a transcript yet."""
    for pid in pids:
        if (agent := agent_of(pid)) and (cwd := cwd_of(pid)):
            environment = environment_of(pid)
            home = environment.get("HOME") or _home_of(pid)
            return pattern_in(agent, {**environment, "HOME": home}, cwd, proc_fields(pid, "cmdline"))
    return None


def pattern_in(agent: str, environment: Mapping[str, str], cwd: str, words: Sequence[str] = ()) -> str:
    """The glob for an agent that runs with this environment, folder and command line."""
    home = environment.get("HOME") or os.path.expanduser("~")

    def folder(written: str) -> str:
        expanded = home + written[1:] if written.startswith("~/") else written
        return glob.escape(os.path.normpath(os.path.join(cwd, expanded)))

    if agent == claude_code.NAME:
        # JavaScript counts a character outside the basic plane as two. A long name is cut and ends in a hash.
        name = re.sub("[^A-Za-z0-9]", lambda found: "--" if ord(found[0]) > 0xFFFF else "-", cwd)
        name = name if len(name) <= _LONGEST_CLAUDE_FOLDER else name[:_LONGEST_CLAUDE_FOLDER] + "*"
        return f"{folder(environment.get('CLAUDE_CONFIG_DIR') or '~/.claude')}/projects/{name}/*.jsonl"
    if agent == codex.NAME:
        return f"{folder(environment.get('CODEX_HOME') or '~/.codex')}/sessions/*/*/*/rollout-*.jsonl"
    flagged = words[words.index("--session-dir") + 1] if "--session-dir" in words[:-1] else None
    if chosen := flagged or environment.get("PI_CODING_AGENT_SESSION_DIR"):
        return f"{folder(chosen)}/*.jsonl"
    name = glob.escape(re.sub(r"[/\\:]", "-", cwd.removeprefix("/")))
    return f"{folder(environment.get('PI_CODING_AGENT_DIR') or '~/.pi/agent')}/sessions/--{name}--/*.jsonl"


def _home_of(pid: int) -> str:
    try:
        return pwd.getpwuid(os.stat(f"/proc/{pid}").st_uid).pw_dir
    except (OSError, KeyError):
        return os.path.expanduser("~")
