"""What `nervous report` costs beside `nervous status`, on a month of ten daemons with a million calls.

It also gives the site's rebuild on that home, beside one with a hundredth of the calls. An argument sets the number.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nervous.reflex.store.calls import Outcome
from tests.site import homes
from tests.support.tools import NERVOUS

TARGET = 3
REBUILD_TARGET = 1.5
DAYS = 30
ROUNDS = 7


def cpu_s(home, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    # With bytecode, as once installed: compiling the source would be most of either command, and hide the difference.
    own = {
        "NERVOUS_HOME": str(home.root),
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": f"{home.root}-bytecode",
    }
    done = subprocess.run([NERVOUS, *arguments], env=os.environ | own, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def month(path, number):
    return homes.a_month(path, daemons=10, incidents_a_day=10, days=DAYS, period_s=30, calls_a_day=number // DAYS)


def against_status(home):
    commands = (("status",), ("report",), ("report", "--since", "30d"))
    rounds = [[cpu_s(home, *command) for command in commands] for _ in range(ROUNDS)]
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    for command, median in zip(commands, medians, strict=True):
        print(f"{' '.join(command):20} {median:.3f} s of CPU, {median / medians[0]:.2f} times status")
    return max(medians) / medians[0]


def rebuild_s(home):
    cpu_s(home, "site")
    times = []
    for _ in range(3):
        homes.relay(home, [homes.call("triage-02", time.time(), Outcome.RECOVERED)])
        times.append(cpu_s(home, "site"))
    return statistics.median(times)


def main(folder, number):
    large, small = month(folder / "large", number), month(folder / "small", number // 100)
    print(f"{number:,} calls, in a database of {large.database.stat().st_size / 1e6:,.0f} MB")
    ratio, large_s, small_s = against_status(large), rebuild_s(large), rebuild_s(small)
    print(f"The site's rebuild: {large_s:.2f} s, against {small_s:.2f} s with {number // 100:,} calls")
    missed = ["the report"] * (ratio > TARGET) + ["the rebuild"] * (large_s > REBUILD_TARGET * small_s)
    return f"Missed: {', '.join(missed)}" if missed else None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
