"""Send one page to one pager, once."""

import hashlib
import importlib
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from nervous.common import commands
from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.common.redact import redact
from nervous.common.text import one_line, printable
from nervous.reflex.config import secrets
from nervous.reflex.config.fleet import Pager

# Where a host would stand, many services' URLs have a token.
_HOST = re.compile(r"(?:(?:[a-z\d-]{1,30}\.)+[a-z]{2,10}|\d{1,3}(?:\.\d{1,3}){3})(?::\d{1,5})?(?:/|$)")
_REFUSED = "did not take the page"


def key_of(pager: Pager) -> str:
    return hashlib.sha256(f"{pager.kind} {pager.target}".encode(errors="replace")).hexdigest()[:16]


def name_of(pager: Pager) -> str:
    """A short name for messages. The rest of a URL or command is left out, since it often holds a secret."""
    if pager.kind != "command":
        scheme, _, rest = pager.target.partition("://")
        host = _HOST.match(rest.rpartition("@")[2]) if "@" not in rest.partition("/")[2] else None
        return f"{pager.kind} {one_line(scheme, 20)}://{host[0] if host else ''}…"
    program = next((word for word in pager.target.split() if "=" not in word), "…")
    return f"command {one_line(redact(program), 80)}"


def home_label(root: Path) -> str:
    """The home's real path, which tells two homes on one host apart in alerts and metrics."""
    return printable(os.path.realpath(root))


def command_of(pager: Pager) -> list[str]:
    if pager.kind == "command":
        return ["/bin/sh", "-c", pager.target]
    # In a process of its own, a sender can be timed out, and its libraries do not stay in the supervisor's memory.
    return [sys.executable, "-P", "-m", _sender_of(pager)]


def input_for(pager: Pager, body: dict[str, Any]) -> bytes:
    job = body if pager.kind == "command" else {"target": pager.target, "home": home_label(pager.folder), "page": body}
    return json.dumps(job).encode() + b"\n"


def send(pager: Pager, body: dict[str, Any]) -> str | None:
    """Why the page was not taken, or None if it was."""
    try:
        failure = _send(pager, body)
    except Exception as error:  # one page that cannot be sent must not stop the others
        failure = f"could not be sent the page: {one_line(repr(error))}"
    failure = failure and redact(failure, secrets.of_pager(pager))
    with suppress(OSError):
        if failure:
            write_atomically(_failure_path(pager), failure.encode(errors="replace"), durable=False)
        else:
            forget(pager)
    return failure


def last_failure(pager: Pager) -> str | None:
    """Why it did not take the last page that it was sent, by whatever command. None if it did."""
    with suppress(OSError):
        return _failure_path(pager).read_text(errors="replace")
    return None


def forget(pager: Pager) -> None:
    _failure_path(pager).unlink(missing_ok=True)


def _failure_path(pager: Pager) -> Path:
    return Home(pager.folder).run / f"pager-{key_of(pager)}.failure"


def _send(pager: Pager, body: dict[str, Any]) -> str | None:
    result = commands.run(command_of(pager), pager.timeout_s, cwd=pager.folder, given=input_for(pager, body))
    if result.failure is None or pager.kind == "command":
        return result.failure
    if not result.started:
        return _send_in_this_process(pager, body)
    return result.failure.replace(f"exited with status {os.EX_UNAVAILABLE}", _REFUSED)


def _send_in_this_process(pager: Pager, body: dict[str, Any]) -> str | None:
    """The last resort, for when the host has no process or memory to spare."""
    from nervous.reflex.paging.sender import Job
    from nervous.reflex.paging.web import Refused

    try:
        job = Job(pager.target, home_label(pager.folder), body, pager.timeout_s)
        importlib.import_module(_sender_of(pager)).send(job)
    except Refused as refusal:
        return f"{_REFUSED}: {refusal}"
    return None


def _sender_of(pager: Pager) -> str:
    return f"nervous.reflex.paging.send_{pager.kind}"
