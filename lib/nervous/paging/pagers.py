"""One try at one pager."""

import hashlib
import json
import sys
from typing import Any

from nervous import errands
from nervous.config.fleet import Pager


def key_of(pager: Pager) -> str:
    return hashlib.sha256(f"{pager.kind} {pager.target}".encode()).hexdigest()[:16]


def name_of(pager: Pager) -> str:
    """Enough to tell pagers apart. The rest of a URL or command is often a secret."""
    shown = pager.target.split()[0] if pager.kind == "command" else pager.target.partition("://")[0] + "://…"
    return f"{pager.kind} {shown}"


def send(pager: Pager, body: dict[str, Any]) -> str | None:
    """Why the page was not taken, or None if it was."""
    if pager.kind == "command":
        return errands.run(pager.target, pager.timeout_s, cwd=pager.folder, given=_line(body)).failure
    # In a process of its own, a sender can be timed out, and its libraries do not stay in the supervisor's memory.
    sender = [sys.executable, "-P", "-m", f"nervous.paging.send_{pager.kind}"]
    return errands.run(sender, pager.timeout_s, given=_line({"target": pager.target, "page": body})).failure


def _line(value: dict[str, Any]) -> bytes:
    return json.dumps(value).encode() + b"\n"
