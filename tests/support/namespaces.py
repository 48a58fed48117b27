"""Opening new namespaces around a first process, which says `ready` and ends when its input closes."""

import subprocess
from pathlib import Path

import pytest


def unshare(words, environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(words, env=environment, text=True, **pipes)


def first_pid(unsharing, close, never_without):
    """The first process's pid outside. Where it never gets ready, this calls `close` and skips the test."""
    if (said := unsharing.stdout.readline()) != "ready\n":
        close()
        pytest.skip(f"namespaces cannot be made here, and {never_without} are never run without them: {said}")
    return Path(f"/proc/{unsharing.pid}/task/{unsharing.pid}/children").read_text().split()[0]
