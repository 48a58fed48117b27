"""CPU a cycle and memory, beside monit watching the same processes at the same time."""

import resource
import socket
import sys
import tempfile
import time

import psutil

from tests.bench.measure import Targets, compile_sources, cpu_ms, start_monit
from tests.support.fleet import Fleet

FLEETS = [
    (count, "pidfile", model, awake) for awake in (True, False) for model in (True, False) for count in (100, 1000)
]
FLEETS += [(100, "match", False, True)]
# An event loop with a timer, as most real daemons have, runs in every cycle. The second also waits on its input.
TICKING = "select undef, undef, undef, 0.4 while 1"
TICKING_IN_A_CALL = "select $input = chr 1, undef, undef, 0.4 while 1"
CYCLES = 30
WARM_UP_CYCLES = 8
# Past two segments of readings, so that sealing one is in the figure.
LONG_RUN_CYCLES = 3000


def populate(fleet, count, found_by="pidfile", *, model=False, awake=False):
    """Processes that sleep, or with `awake` keep running, one in ten of them in a silent model call.

    With `model`, each holds a connection to it, and the one in ten is blocked reading it after a request. Without, the
    one in ten has a message in its inbox and a connection open.
    """
    checks, fleet.calls = [], []
    with socket.create_server(("127.0.0.1", 0), backlog=count) as server:
        for number in range(count):
            name, busy = f"bot{number}", number % 10 == 0
            inbox, pidfile, mark = fleet.root / name, fleet.root / f"{name}.pid", f"86400.{number}1"
            sleep = ["perl", "-e", TICKING, mark] if awake else ["sleep", mark]
            calling = ["perl", "-e", TICKING_IN_A_CALL] if awake else ["cat"]
            if busy or model:
                with socket.create_connection(server.getsockname()) as call:
                    fleet.calls.append(server.accept()[0])
                    call.sendall(b"request " * 100)
                    if not busy:
                        fleet.calls[-1].sendall(b"answer " * 100)
                        call.recv(1000)
                    process = fleet.spawn(calling if busy and model else sleep, stdin=call.fileno())
            else:
                process = fleet.spawn(sleep)
            pidfile.write_text(f"{process.pid}\n")
            target = str(pidfile) if found_by == "pidfile" else rf" 86400\.{number}1$"
            entry = fleet.settings["daemons"][name] = {found_by: target, "freeze_after": "1h"}
            if model:
                entry["model"] = f"http://localhost:{server.getsockname()[1]}"
            else:
                inbox.mkdir()
                entry["inbox"] = str(inbox)
                if busy:
                    (inbox / "message").touch()
            checks.append(f"check process {name} with pidfile {pidfile}\n  if cpu > 90% for 3 cycles then alert\n")
    fleet.save()
    return "".join(checks)


def beside_monit(count, found_by, model, awake):
    with tempfile.TemporaryDirectory() as folder, Fleet(folder, None, interval="1s") as fleet:
        checks = populate(fleet, count, found_by, model=model, awake=awake)
        pids = fleet.watch().pid, start_monit(fleet, checks, 1).pid
        time.sleep(WARM_UP_CYCLES)
        began, before = time.time(), [cpu_ms(pid) for pid in pids]
        for _ in range(CYCLES):
            fleet.spawn(["true"]).wait()  # a host on which no process ever starts would flatter us
            time.sleep(1)
        ours, monit = ((cpu_ms(pid) - first) / (time.time() - began) for pid, first in zip(pids, before, strict=True))
        states = [daemon.state for daemon in fleet.status().daemons]
        assert (states.count("WAITING"), states.count("IDLE")) == (count // 10, count - count // 10)
        assert len(fleet.readings("bot0", began)) >= CYCLES - 1
        return ours, monit


def memory_over_time():
    with tempfile.TemporaryDirectory() as folder, Fleet(folder, None, interval="0.05s") as fleet:
        populate(fleet, 100, model=True, awake=True)
        watch, samples = psutil.Process(fleet.watch().pid), []
        for _ in range(10):
            time.sleep(LONG_RUN_CYCLES * 0.05 / 10)
            samples.append(watch.memory_info().rss / 1e6)
        return samples, len(fleet.readings("bot0"))


def main():
    compile_sources()
    targets, per_cycle = Targets(), {}
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for case in FLEETS:
        count, found_by, model, awake = case
        ours, monit = per_cycle[case] = beside_monit(*case)
        what = f"{count} {'running' if awake else 'sleeping'} daemons by {found_by}, with{'out' * (not model)} `model`"
        targets.check(f"CPU a cycle over monit's, {what}", ours / monit, 0.5, f"{ours:.2f} ms against {monit:.2f} ms.")
    growth = per_cycle[1000, "pidfile", True, True][0] / per_cycle[100, "pidfile", True, True][0]
    targets.check("Growth for ten times the fleet", growth, 10)
    if "--cpu" not in sys.argv:
        samples, cycles = memory_over_time()
        targets.check("Resident MB at 100 daemons", max(samples), 40, " ".join(f"{mb:.1f}" for mb in samples))
        targets.check(f"MB gained in the second half of {cycles} cycles", samples[-1] - samples[4], 0.5)
    targets.finish()


if __name__ == "__main__":
    main()
