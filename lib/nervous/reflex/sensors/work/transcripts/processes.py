"""Find from /proc which process writes a transcript. One that is gone or unreadable gives an empty answer."""

import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress

from nervous.common.host import environment_of
from nervous.reflex.sensors.work.transcripts.formats import claude_code, codex, pi

MOST_DESCRIPTORS = 20_000
_PROGRAMS = {"claude": claude_code.NAME, "claude.exe": claude_code.NAME, "codex": codex.NAME, "pi": pi.NAME}
_JAVASCRIPT = ("node", "nodejs", "bun")
_PACKAGES = {
    "/@anthropic-ai/claude-code": claude_code.NAME,
    "/claude/versions/": claude_code.NAME,
    "/@openai/codex": codex.NAME,
    "/pi-coding-agent/": pi.NAME,
}


def proc_fields(pid: int, name: str, limit_bytes: int = 1024 * 1024) -> list[str]:
    """The NUL-separated fields of `cmdline` or `environ`."""
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return [os.fsdecode(field) for field in file.read(limit_bytes).split(b"\0") if field]
    except OSError:
        return []


def agent_of(pid: int) -> str | None:
    """The format that this process writes, if it is an agent that we know."""
    words = proc_fields(pid, "cmdline", 8192)
    if words and os.path.basename(words[0]) in _JAVASCRIPT:
        words = [word for word in words[1:] if not word.startswith("-")]
    if not words:
        return None
    packaged = (name for folder, name in _PACKAGES.items() if folder in words[0])
    return _PROGRAMS.get(os.path.basename(words[0].strip())) or next(packaged, None)


def may_run_pi(pid: int) -> bool:
    """Whether this process is pi, or a JavaScript program that may use it as a library."""
    with suppress(OSError):
        return agent_of(pid) == pi.NAME or os.path.basename(os.readlink(f"/proc/{pid}/exe")).split()[0] in _JAVASCRIPT
    return False


def start_ticks(pid: int) -> str | None:
    """When a live process started, in clock ticks since boot."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        return None if fields[0] == b"Z" else fields[19].decode()
    except (OSError, IndexError):
        return None


def others(pids: Collection[int]) -> list[int]:
    """Every process outside this tree."""
    return sorted({int(name) for name in os.listdir("/proc") if name.isdigit()} - set(pids), reverse=True)


def open_for_writing(pids: Iterable[int], paths: Collection[str]) -> set[str]:
    """Those of `paths` that one of the processes holds open for writing."""
    wanted = {os.path.realpath(path): path for path in paths}
    held: set[str] = set()
    looked_at = 0
    for pid in pids:
        with suppress(OSError):
            for name in os.listdir(f"/proc/{pid}/fd"):
                if (looked_at := looked_at + 1) > MOST_DESCRIPTORS:
                    return held
                with suppress(OSError):
                    link = f"/proc/{pid}/fd/{name}"
                    if (target := os.readlink(link)) in wanted and os.lstat(link).st_mode & stat.S_IWUSR:
                        held.add(wanted[target])
    return held


_SELF_CONTAINED = {"--no-daemon", "exec", "e", "review", "app-server", "exec-server", "mcp-server"}


def shared_server_problem(pids: Collection[int], transcript: str | None) -> str | None:
    """Why a Codex terminal cannot be judged on its own: one server makes the calls of all that share a CODEX_HOME."""
    client = next((pid for pid in pids if _role(pid) == "client"), None)
    if client is None:
        return None
    if any(_role(pid) == "server" for pid in pids):
        wanted, why = (
            "client",
            "its background server also serves another Codex (pid {}), which a restart would cut off",
        )
    elif transcript and open_for_writing(pids, [transcript]):
        return None
    else:
        wanted, why = "server", "its model calls are made by a shared Codex server (pid {}) outside its process tree"
    home = _home(client)
    found = next((pid for pid in others(pids) if _role(pid) == wanted and _home(pid) == home), None)
    return f"{why.format(found)}. Start it with `codex --no-daemon`." if found else None


def _role(pid: int) -> str | None:
    if agent_of(pid) != codex.NAME:
        return None
    words = proc_fields(pid, "cmdline")
    return "server" if "--managed-daemon" in words else "client" if _SELF_CONTAINED.isdisjoint(words) else None


def _home(pid: int) -> str:
    environment = environment_of(pid)
    return environment.get("CODEX_HOME") or f"{environment.get('HOME')}/.codex"
