"""Whether py-spy may read the daemons' stacks, without which a snapshot cannot say where one hung."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence

from nervous.common import commands
from nervous.operate.doctor.finding import Check, Finding
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import family
from nervous.reflex.keeper.inspector import find_py_spy
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.snapshot import stacks

PY_SPY = Check("py-spy")
_TIMEOUT_S = 20


def of_installation() -> Iterator[Finding]:
    program = find_py_spy()
    failure = commands.run([program, "--version"], _TIMEOUT_S).failure if program else "is not installed"
    if program is None or failure:
        overridden = os.environ.get("NERVOUS_PY_SPY")
        fix = "Correct or unset NERVOUS_PY_SPY." if overridden else "Install nervous again, or set NERVOUS_PY_SPY."
        yield PY_SPY.problem(f"{program or 'py-spy'} {failure}. No snapshot will have a Python stack", fix)
    elif family.ptrace_scope() > 1 and stacks.yama_holds_back():
        message = f"Yama's ptrace_scope is {family.ptrace_scope()}, which forbids py-spy to read a daemon's stacks"
        yield PY_SPY.warning(message, "Set kernel.yama.ptrace_scope = 1 in /etc/sysctl.d. 3 lasts until a reboot.")
    elif stacks.yama_holds_back():
        yield PY_SPY.ok(f"{program} runs. Under Yama it can read only the daemons that nervous starts")
    else:
        yield PY_SPY.ok(f"{program} runs, and Yama does not hold it back")


def of_daemon(name: str, table: ProcessTable, tree: Sequence[Instance]) -> Iterator[Finding]:
    check, known = PY_SPY.about(name), (table.processes.get(member.pid) for member in tree)
    pid = next((stat.pid for stat in known if stat and stacks.is_python(stat.pid, stat.name)), None)
    if pid is None or shutil.which(find_py_spy() or "py-spy") is None:
        return
    try:
        # `stopped` selects py-spy's non-blocking mode, so that the daemon is not paused.
        stacks.read_stacks(pid, stopped=True, deadline=time.monotonic() + _TIMEOUT_S)
    except SensorError as error:
        if str(error) == stacks.FORBIDDEN:
            message = f"py-spy is forbidden to read pid {pid} (ptrace), so a snapshot will not show where it hung"
            remedy = stacks.obstacle(pid) or family.ptrace_remedy()
            yield check.problem(message, f"{remedy[0].upper()}{remedy[1:]}.")
        else:
            fix = f"A busy process can do this once. If `nervous snapshot --pid {pid}` agrees, upgrade py-spy."
            yield check.warning(f"The stacks of pid {pid} could not be read: {error}", fix)
    else:
        yield check.ok(f"The stacks of pid {pid} can be read")
