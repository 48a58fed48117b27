"""Run by run.sh inside the machine, as an ordinary user, once before a reboot and once after."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

PATIENCE_S = 180
REBOOT, FAILED = Path("reboot"), Path("failed")
ENVIRONMENT = dict(os.environ)
# A forked worker makes a call that is never answered, and notes each time that it fails.
WORKER = """
import http.client, os, socket, time
server = socket.create_server(("127.0.0.1", 8412))
if os.fork():
    print(os.getpid(), file=open("parents", "a"), flush=True)
    time.sleep(99999)
call = http.client.HTTPConnection("127.0.0.1", 8412)
call.request("POST", "/v1/chat/completions", "x" * 3000)
try:
    call.getresponse()
except OSError:
    print(os.getpid(), file=open("was-cut", "a"), flush=True)
time.sleep(99999)
"""
# It notes each of its lives, and exits with 0 when it is told to end.
POLITE = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
print(os.getpid(), file=open(sys.argv[1] + ".lives", "a"), flush=True)
while not os.path.exists(sys.argv[1] + ".done"):
    time.sleep(2)
"""


def shell(line, check=True):
    done = subprocess.run(
        ["bash", "-ec", line], env=ENVIRONMENT, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert not (check and done.returncode), f"{line}\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(15)  # waiting costs the emulator nothing, and each look does
    return value


def expect(what, holds, shown=""):
    print(f"{'ok' if holds else 'FAILED'}: {what}" + ("" if holds else f"\n{shown}"))
    if not holds:
        FAILED.touch()


def log(name, *kinds):
    entries = map(json.loads, shell("nervous log --json").splitlines())
    return [each for each in entries if each["daemon"] == name and each["kind"] in kinds]


def pids(file):
    return [int(pid) for pid in Path(file).read_text().split()] if Path(file).exists() else []


def alive(pid):
    return Path(f"/proc/{pid}").exists()


def tutorial():
    """Every block but the first, which installs: run.sh has done that."""
    text = Path("/opt/tutorial.md").read_text()
    model, agent = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    run, look, arm, read, clean = re.findall(r"```sh\n(.*?)```", text, re.DOTALL)[1:]
    Path("model.py").write_text(model)
    Path("agent.py").write_text(agent)
    server = subprocess.Popen(["python3", "model.py"], stderr=subprocess.DEVNULL)
    pid = int(re.search(r"as pid (\d+)", shell(run))[1])
    until(lambda: log("bot", "snapshot"))
    shown = shell(look)
    line = next(number for number, each in enumerate(agent.splitlines(), 1) if "completions.create" in each)
    expect("the incident names the agent's line", "FROZEN" in shown and f"agent.py:{line}" in shown, shown)
    peek = shell(f"/opt/nervous/bin/py-spy dump --nonblocking --pid {pid}", check=False)
    expect("the user's other processes may not read the daemon", "ermission" in peek, peek)
    shell(arm)
    until(lambda: "is Paris" in shell("nervous logs bot"))
    shown = shell(read)
    expect("the user gets the whole answer", "answer: The capital of France is Paris." in shown, shown)
    expect("the same pid lives on", alive(pid) and not log("bot", "restart"))
    shell(clean)
    server.kill()


def without_the_relay():
    Path("worker.py").write_text(WORKER)
    said = shell(
        "nervous run --name direct --no-relay --model http://127.0.0.1:8412 --freeze-after 10s -- python3 worker.py"
    )
    expect("`run` promises a cut", "cannot be cut" not in said and "is cut" in said, said)
    incident = until(lambda: log("direct", "would_cut"))
    shell(f"nervous review {incident[0]['incident'] if incident else 0} right; nervous arm direct --now --yes", False)
    cut = until(lambda: pids("was-cut"))
    expect(
        "the keeper cuts a forked worker's call", cut and all(map(alive, cut + pids("parents"))), shell("nervous log")
    )

    spy = f"/opt/nervous/bin/py-spy dump --nonblocking --pid {pids('parents')[0]} > spied 2>&1; sleep 99999"
    shell(f"nervous run --name spy -- sh -c '{spy}'")
    expect("nor may another daemon read it", until(lambda: "ermission" in Path("spied").read_text()))
    shell("nervous stop direct spy; nervous remove direct --yes; nervous remove spy --yes")

    stranger = subprocess.Popen(["python3", "polite.py", "stranger"], start_new_session=True)
    said = shell(f"nervous add --pid {stranger.pid} --name stranger --model http://127.0.0.1:8412 --yes", check=False)
    expect("`add` promises no cut for a process that we did not start", "cannot be cut" in said, said)
    said = shell("nervous doctor --no-page", check=False)
    expect("and `doctor` gives the remedy", "Yama lets only" in said, said)
    shell("nervous remove stranger --yes", check=False)
    stranger.kill()


def under_systemd():
    for name in ("armed", "shadow", "task"):
        shell(f"nervous run --name {name} -- python3 polite.py {name}")
    shell("nervous arm armed --now --yes")
    Path("task.done").touch()
    until(lambda: log("task", "done"))
    # From here on nothing that this session started is left to start a daemon: the timer must bring the keeper back.
    for pid in shell("pgrep -u ada -f 'nervous [w]atch|nervous.reflex.[k]eeper'").split():
        os.kill(int(pid), signal.SIGKILL)
    shell("nervous schedule systemd --install --period 30s")
    os.kill(pids("armed.lives")[0], signal.SIGKILL)
    again = until(lambda: pids("armed.lives")[1:])
    expect("the timer restarts a crashed daemon", again, shell("nervous log; journalctl --user | tail -30", False))
    scope = Path(f"/proc/{again[0]}/cgroup").read_text().strip().rpartition("/")[2]
    policy = shell(f"systemctl --user show --value -p OOMPolicy {scope}").strip()
    expect("in a scope of its own, which outlives one tool's death", scope.startswith("run-") and policy == "continue")
    expect("its signal is in the log", "SIGKILL" in shell("nervous log"))
    until(lambda: log("armed", "verified"))


def after_the_reboot():
    back = until(lambda: pids("shadow.lives")[1:] and pids("armed.lives")[2:])
    shown = shell("nervous log | tail -30; nervous status", check=False)
    expect("both daemons are back, the one in shadow too", back, shown)
    until(lambda: log("shadow", "started")[1:])
    expect(
        "with no incident and no restart", not log("shadow", "incident") and len(log("armed", "restart")) == 1, shown
    )
    expect("the finished task is not run again", len(pids("task.lives")) == 1 and len(log("task", "done")) == 1, shown)


def main():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope").read_text().strip()
    systemd = shell("systemctl --version").partition(" (")[0]
    print(f"uid {os.getuid()}, Linux {os.uname().release}, ptrace_scope {scope}, {systemd}")
    if REBOOT.exists():
        REBOOT.unlink()
        after_the_reboot()
        print("some FAILED" if FAILED.exists() else "all passed")
        return
    Path("polite.py").write_text(POLITE)
    for part in (tutorial, without_the_relay, under_systemd):
        try:
            part()
        except Exception as error:
            expect(part.__name__, False, repr(error))
    REBOOT.touch()


if __name__ == "__main__":
    sys.exit(main())
