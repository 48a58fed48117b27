"""Running a command outside our service's cgroup, all of which systemd kills when the service stops."""

import os
import shutil

from nervous.common import commands

# The newest systemd's first. From 258 it expands `$` unless told not to, which it can be from 254. From 253, a scope's
# processes are all ended when the kernel kills one of them for its memory.
_OPTIONS: tuple[list[str], ...] = (
    ["--expand-environment=no", "--property=OOMPolicy=continue"],
    ["--property=OOMPolicy=continue"],
    [],
)


def own_scope() -> list[str]:
    """A prefix for the command. It is empty if we are in no service, or systemd will give us no scope."""
    program = shutil.which("systemd-run") if "INVOCATION_ID" in os.environ else None
    if program is None:
        return []
    for manager in ["--user"] if os.getuid() else ["--user", "--system"]:
        for options in _OPTIONS:
            words = [program, manager, "--scope", "--quiet", "--collect", *options, "--"]
            result = commands.run([*words, "/bin/echo", "$$"], 5)
            if result.output == b"$$\n":
                return words
            if result.status is None or result.status < 0:  # it hung, and would again
                break
    return []
