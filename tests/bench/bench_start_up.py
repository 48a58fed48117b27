"""`tick` and `status`, beside the time to import click, yaml and psutil."""

import statistics
import sys
import tempfile
import time

from tests.bench.bench_cycle import populate
from tests.bench.measure import Targets, compile_sources, run_cpu_ms
from tests.support.fleet import Fleet
from tests.support.tools import NERVOUS

RUNS = 40
COMMANDS = {
    "imports": [sys.executable, "-c", "import click, yaml, psutil"],
    "tick": [NERVOUS, "tick"],
    "status": [NERVOUS, "status"],
}


def main():
    compile_sources()
    targets = Targets()
    for count in (10, 100):
        with tempfile.TemporaryDirectory() as folder, Fleet(folder, None, interval="5s") as fleet:
            fleet.run("init")
            populate(fleet, count)
            walls, cpus = ({name: [] for name in COMMANDS} for _ in range(2))
            for _ in range(RUNS):
                for name, words in COMMANDS.items():
                    began = time.perf_counter()
                    cpus[name].append(run_cpu_ms(words, fleet.environment))
                    walls[name].append((time.perf_counter() - began) * 1000)
        wall, cpu = ({name: statistics.median(runs) for name, runs in each.items()} for each in (walls, cpus))
        for name in ("tick", "status"):
            detail = f"{wall[name]:.0f} ms against {wall['imports']:.0f} ms; by CPU, {cpu[name] / cpu['imports']:.2f}."
            targets.check(f"`{name}` over the imports, {count} daemons", wall[name] / wall["imports"], 2, detail)
    targets.finish()


if __name__ == "__main__":
    main()
