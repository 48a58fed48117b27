"""The keeper and its subreapers beside pm2 and supervisord, each with 100 daemons: memory, idle CPU, and a crash."""

import json
import os
import shutil
import signal
import statistics
import tempfile
import time
from types import SimpleNamespace

import psutil

from nervous.reflex.keeper import client
from tests.bench.measure import Targets, compile_sources, cpu_ms
from tests.support.fleet import Fleet, alive
from tests.support.managers import Pm2, Supervisord
from tests.support.tools import wait_for

DAEMONS, CRASHES, IDLE_S, INTERVAL_S = 100, 5, 20, 60
SLEEP = shutil.which("sleep")


def pss_mb(processes):
    return sum(each.memory_full_info().pss for each in processes) / 1e6


def sleepers(manager):
    return [each for each in manager.children(recursive=True) if each.is_running() and each.name() == "sleep"]


def back_after_s(fleet, number):
    """From the kill of a daemon until another process has written its pid in the daemon's file."""
    file = fleet.root / f"{number}.pid"
    pid, began = file.read_text(), time.monotonic()
    os.kill(int(pid), signal.SIGKILL)
    while file.read_text() in (pid, ""):
        assert time.monotonic() - began < 3 * INTERVAL_S, f"daemon {number} did not come back"
        time.sleep(0.005)
    return time.monotonic() - began


def main():
    compile_sources()
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder, Fleet(folder, None, interval=f"{INTERVAL_S}s") as fleet:
        script = fleet.root / "daemon.sh"
        script.write_text(f'echo $$ > "{fleet.root}/$1.pid"; exec {SLEEP} 86400\n')
        first = {"nervous": 0, "pm2": 1000, "supervisord": 2000}

        def numbers(name):
            return range(first[name], first[name] + DAEMONS)

        fleet.save(daemons={f"d{n}": {"start": f"/bin/sh {script} {n}"} for n in numbers("nervous")})
        fleet.run("start")
        with Pm2(fleet) as pm2, Supervisord(fleet) as supervisord:
            apps = [{"name": f"d{n}", "script": str(script), "args": [str(n)]} for n in numbers("pm2")]
            (fleet.root / "apps.json").write_text(json.dumps({"apps": apps}))
            pm2("start", str(fleet.root / "apps.json"))
            supervisord.run(
                *(SimpleNamespace(name=f"d{n}", command=f"/bin/sh {script} {n}") for n in numbers("supervisord"))
            )
            keeper = psutil.Process(client.ask(fleet.home, "ping")["pid"])
            with open(f"{pm2.folder}/pm2.pid") as file:
                managers = {
                    "nervous": [keeper, *keeper.children()],
                    "pm2": [psutil.Process(int(file.read()))],
                    "supervisord": [psutil.Process(int(supervisord("pid")))],
                }
            wait_for(lambda: all(len(sleepers(each[0])) == DAEMONS for each in managers.values()), "every daemon")
            time.sleep(IDLE_S)
            before = {name: sum(cpu_ms(each.pid) for each in processes) for name, processes in managers.items()}
            time.sleep(IDLE_S)
            idle_ms = {name: sum(cpu_ms(each.pid) for each in managers[name]) - before[name] for name in managers}
            memory = {name: pss_mb(processes) for name, processes in managers.items()}
            own_mb = pss_mb([keeper])

            fleet.run("arm", *(f"d{n}" for n in range(CRASHES)), "--yes")
            watch = fleet.watch()
            back_s = {
                name: statistics.median(back_after_s(fleet, n) for n in numbers(name)[:CRASHES]) for name in first
            }
            assert alive(watch.pid)

    each_mb = (memory["nervous"] - own_mb) / DAEMONS
    told = f"The keeper {own_mb:.1f} MB and {each_mb:.2f} MB a daemon, {memory['nervous']:.1f} MB in all"
    for peer in ("pm2", "supervisord"):
        ratio, limit = memory["nervous"] / memory[peer], 1
        targets.check(f"Memory (PSS), as a share of {peer}'s", ratio, limit, f"{told}; {peer} {memory[peer]:.1f} MB.")
    peers = f"pm2 {idle_ms['pm2']:.0f}, supervisord {idle_ms['supervisord']:.0f}."
    targets.check(f"Milliseconds of CPU in {IDLE_S} idle seconds", idle_ms["nervous"], 0, peers)
    peers = ", ".join(f"{name} {seconds:.2f}s" for name, seconds in back_s.items())
    what = f"From a crash to the new process, as a share of `watch`'s interval of {INTERVAL_S}s"
    targets.check(what, back_s["nervous"] / INTERVAL_S, 0.05, f"Medians: {peers}.")
    targets.finish()


if __name__ == "__main__":
    main()
