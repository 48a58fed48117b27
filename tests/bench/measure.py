"""What the reflex's benchmarks share."""

import compileall
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from tests.support.tools import ROOT, tool


def compile_sources():
    """As an install does: without bytecode, start-up would measure the compiler."""
    for folder in (ROOT / "lib", *(Path(__import__(name).__file__).parent for name in ("click", "yaml", "psutil"))):
        compileall.compile_dir(folder, quiet=2)


def cpu_ms(pid):
    """Of all its threads, the ended ones too, from the process's own CPU clock."""
    return time.clock_gettime((~pid << 3) | 2) * 1000


def run_cpu_ms(words, environment):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(words, env=environment, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def start_monit(fleet, checks, cycle_s):
    control = fleet.root / "monitrc"
    files = "".join(f"set {name} {fleet.root}/monit.{name}\n" for name in ("pidfile", "idfile", "statefile", "log"))
    control.write_text(f"set daemon {cycle_s}\n{files}{checks}")
    os.chmod(control, 0o600)
    return fleet.spawn([tool("monit"), "-I", "-c", control], log="monit.out")


class Targets:
    def __init__(self):
        self.missed = []

    def check(self, what, value, most, detail=""):
        print(f"{what}: {value:.2f}, target {most:g} or less{'' if value <= most else ', MISSED'}. {detail}".rstrip())
        self.missed += [what] * (value > most)

    def finish(self):
        sys.exit(f"Missed: {'; '.join(self.missed)}" if self.missed else 0)
