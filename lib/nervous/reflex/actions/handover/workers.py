"""Ask a Celery or RQ worker what it is running, and send those tasks again.

Only the worker's own libraries can read its broker's address and its messages. So the scripts in scripts/ are run by
the worker's interpreter, as its user, with its folder, environment and arguments.
"""

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nervous.common import commands
from nervous.common.errors import NervousError
from nervous.common.host import cwd_of
from nervous.reflex.managers.shell import exports
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import program_length

TIMEOUT_S = 60.0  # it imports the worker's application
_ANSWER = "\nnervous-answer:"


class Task(NamedTuple):
    id: str
    name: str
    age_s: float = 0.0
    redelivered: bool = False  # its broker sends it again if the worker shuts down without finishing it
    message: str = ""  # what the script needs to send it again
    hung: bool = False  # it is older than the daemon's deadline

    def __str__(self) -> str:
        return f"{self.name}[{self.id}]"


class Fates(NamedTuple):
    sent: list[Task]
    lost: list[Task]
    not_known: list[Task]  # they have ended, and nothing says how


class Worker(NamedTuple):
    product: str
    python: str
    arguments: tuple[str, ...]
    folder: str
    uid: int
    gid: int


def worker_of(pid: int, product: str) -> Worker:
    words = programs.arguments(pid)
    if programs.is_retitled(words) or programs.script(words) is None:
        raise NervousError("it has overwritten its command line")
    try:
        owner = os.stat(f"/proc/{pid}")
        if not os.path.samefile(f"/proc/{pid}/root", "/"):
            raise NervousError("it is in a container")
    except PermissionError:
        raise NervousError("it runs as another user") from None
    except OSError:
        raise NervousError("it has exited") from None
    length = program_length(words)
    command = ("worker",) if words[length - 1].endswith("rqworker") else ()
    return Worker(product, words[0], (*command, *words[length:]), cwd_of(pid) or "/", owner.st_uid, owner.st_gid)


def running_tasks(worker: Worker, variables: dict[str, str], pids: Sequence[int]) -> tuple[Task, ...]:
    return tuple(Task(**task) for task in _ask(worker, variables, {"pids": pids}))


def send_again(
    worker: Worker, variables: dict[str, str], tasks: Sequence[Task], allowed: Sequence[Task], *, after_cut: bool
) -> Fates:
    """Send those of `allowed` that did not finish."""
    request = {"tasks": [task._asdict() | {"send": task in allowed} for task in tasks], "after_cut": after_cut}
    answer = _ask(worker, variables, request)
    return Fates(*([task for task in tasks if task.id in answer[fate]] for fate in Fates._fields))


def _ask(worker: Worker, variables: dict[str, str], request: dict[str, Any]) -> Any:
    # All of it goes on standard input, where `ps` does not show it.
    source = (Path(__file__).parent / "scripts" / f"{worker.product}_tasks.py").read_text()
    ours = {"NERVOUS_SCRIPT": source, commands.MARK: str(os.getpid())}
    run = shlex.join([worker.python, "-c", "import os; exec(os.environ['NERVOUS_SCRIPT'])"])
    asked = json.dumps(request | {"arguments": worker.arguments, "prefix": _ANSWER})
    script = "\n".join([*exports(variables | ours), f"exec {run} <<'EOF'", asked, "EOF", ""])
    as_owner = ["setpriv", f"--reuid={worker.uid}", f"--regid={worker.gid}", "--clear-groups"]
    words = [*(as_owner if worker.uid != os.geteuid() else ()), "env", "-i", "/bin/sh"]
    result = commands.run(words, TIMEOUT_S, cwd=Path(worker.folder), given=os.fsencode(script))
    _, answered, answer = result.output.decode(errors="replace").rpartition(_ANSWER)
    if not answered:
        raise NervousError(f"asking it {result.failure or 'gave no answer'}")
    return json.loads(answer.partition("\n")[0])
