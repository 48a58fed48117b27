"""`nervous` with a fault rigged from outside: python rigged.py FAULT VALUE ARGUMENT...

die-at N     SIGKILL just before or after the Nth thing that a restart does: a commit, a signal or a launch
clock FILE   the wall clock is off by the seconds in FILE
"""

import itertools
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

from nervous import cli
from nervous.reflex.actions.gate import Gate
from nervous.reflex.store.database import Store


def die_at(last):
    steps = itertools.count(1)

    def count():
        if next(steps) == int(last):
            os.kill(os.getpid(), signal.SIGKILL)
            threading.Event().wait()

    @contextmanager
    def step():
        count()
        yield
        count()

    real_transaction = Store.transaction

    @contextmanager
    def transaction(self, *, durable=True):
        counts = threading.current_thread().name.startswith("worker") and not self.connection.in_transaction
        with step() if counts else nullcontext(), real_transaction(self, durable=durable):
            yield

    Store.transaction = transaction
    for name in ("signal", "spawn", "start_subreaper"):
        setattr(Gate, name, step()(getattr(Gate, name)))


def clock(path):
    real_ns = time.time_ns
    time.time_ns = lambda: real_ns() + int(Path(path).read_text()) * 10**9
    time.time = lambda: time.time_ns() / 10**9


{"die-at": die_at, "clock": clock}[sys.argv[1]](sys.argv[2])
del sys.argv[1:3]
cli.main()
