"""A daemon with a family and a slow start: python forking.py FOLDER [OPTION...]

It notes its pid in FOLDER/starts, waits while FOLDER/wait exists, and writes FOLDER/pid. Each worker notes its pid in
FOLDER/workers. Writing the name of a function in `Acts` to the pipe FOLDER/orders runs that function.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

FOLDER, OPTIONS = Path(sys.argv[1]), sys.argv[2:]


def note(file, pid):
    with open(FOLDER / file, "a") as pids:
        print(pid, file=pids)


def fork_worker(new_session=False):
    if (pid := os.fork()) == 0:
        if new_session:
            os.setsid()
        time.sleep(86400)
    note("workers", pid)
    while new_session and os.getsid(pid) != pid:
        time.sleep(0.01)


class Acts:
    def fork_and_crash():
        fork_worker()
        os._exit(1)

    def fork_into_new_session_and_crash():
        fork_worker(new_session=True)
        os._exit(1)

    def run_in_new_session_and_crash():
        note("workers", subprocess.Popen(["sleep", "86400"], start_new_session=True).pid)
        os._exit(1)

    def daemonize():
        if (pid := os.fork()) == 0:
            os.setsid()
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            note("workers", os.getpid())
            time.sleep(86400)
        while not (FOLDER / "workers").exists() or str(pid) not in (FOLDER / "workers").read_text():
            time.sleep(0.01)
        os._exit(0)

    def start_itself_again():
        subprocess.Popen(sys.orig_argv, start_new_session=True)
        os._exit(0)


note("starts", os.getpid())
while (FOLDER / "wait").exists():
    if "busy" in OPTIONS:
        sum(range(1_000_000))
    time.sleep(0.02)
if "daemonize" in OPTIONS:
    if os.fork():
        os._exit(0)
    os.setsid()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    note("starts", os.getpid())
for _ in range(OPTIONS.count("worker")):
    fork_worker()
if "detached" in OPTIONS:
    fork_worker(new_session=True)
(FOLDER / ".pid").write_text(f"{os.getpid()}\n")
(FOLDER / ".pid").replace(FOLDER / "pid")
while True:
    for order in (FOLDER / "orders").read_text().split():
        getattr(Acts, order)()
