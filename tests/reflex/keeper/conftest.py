import json
import os
import shlex
import signal
import sys
from contextlib import suppress

import pytest

from nervous.reflex.actions import launch, stop
from nervous.reflex.actions.gate import Gate
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.keeper import client, records
from nervous.reflex.managers.lookup import locator_for
from nervous.reflex.sensors.process.table import ProcessTable
from tests.support.fleet import MARK, alive
from tests.support.tools import wait_for

# It notes its pid in `starts`, and then runs each line of Python that is written to the pipe `orders`.
PUPPET = """
import os, signal, subprocess, sys, time
def detach(*words):
    path = {"PATH": os.environ["PATH"], "TEST_FLEET": os.environ["TEST_FLEET"]}
    line = '"$@" & echo $! >> detached'
    subprocess.run(["sh", "-c", line, "sh", *words], start_new_session=True, env=path)
print(os.getpid(), file=open("starts", "a"), flush=True)
while True:
    exec(open("orders").read())
"""


class Puppet:
    """A daemon that does as it is told, started and looked at from this process as `tick` would."""

    def __init__(self, fleet, name="bot", **entry):
        self.fleet, self.home, self.name, self.folder, self.saved = fleet, fleet.home, name, fleet.root / name, None
        self.folder.mkdir()
        os.mkfifo(self.folder / "orders")
        (self.folder / "puppet.py").write_text(PUPPET)
        self.command = shlex.join([sys.executable, "-S", "puppet.py"])
        fleet.edit(name, **{"start": self.command, "cwd": str(self.folder), "grace": "1s"} | entry)

    def pids(self, file="starts"):
        path = self.folder / file
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    def locator(self):
        return locator_for(self.home, load_fleet(self.home).daemons[self.name], self.saved)

    def look(self):
        locator = self.locator()
        located = locator.locate(ProcessTable.scan())
        self.saved = json.loads(json.dumps(locator.save()))
        return located

    def launch(self):
        locator, token = self.locator(), os.urandom(8).hex()
        with launch.launch_lock(self.home, self.name) as lock:
            return launch.start(self.home, locator.daemon, Gate(self.home.stop), token, lock, locator, by_person=True)

    def start(self):
        before = len(self.pids())
        self.launch()
        pid = wait_for(lambda: self.pids()[before:])[0]
        self.look()
        return pid

    def stop(self):
        locator = self.locator()
        stop.stop(self.home, locator.daemon, Gate(self.home.stop), locator, (), {})

    def order(self, code):
        (self.folder / "orders").write_text(code)

    def end(self, code):
        """Give an order that ends its latest process, and look at what is left."""
        pid = self.pids()[-1]
        self.order(code)
        wait_for(lambda: not alive(pid))
        return self.look()

    @property
    def subreaper(self):
        return records.last_launch(self.home, self.name).subreaper.pid

    @property
    def keeper(self):
        return client.ask(self.home, "ping")["pid"]


def kill(*pids):
    for pid in pids:
        with suppress(ProcessLookupError):  # a subreaper ends by itself once its daemon has
            os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not any(map(alive, pids)))


@pytest.fixture
def puppet(fleet, monkeypatch):
    monkeypatch.setenv(MARK, str(fleet.root))
    return lambda *name, **entry: Puppet(fleet, *name, **entry)
