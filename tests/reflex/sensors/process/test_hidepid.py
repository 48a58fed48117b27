"""Where /proc hides other users' processes, a pattern that fits nothing does not mean that the daemon is dead."""

import os
import subprocess
import sys

import pytest

# The first process of new pid and mount namespaces, so all that it starts ends with it. It imports what it needs
# while it is root, since the checkout may be closed to other users.
LOOK = """
import os, subprocess, sys
from pathlib import Path
from nervous.common.home import Home
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.sensors.process import absence, candidates
from nervous.reflex.managers.lookup import locator_for
from nervous.reflex.sensors.process.table import ProcessTable

subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=777", "none", "/mnt"], check=True)
subprocess.run(["mount", "-t", "proc", "-o", "hidepid=2", "proc", "/proc"], check=True)
print("ready", flush=True)
daemons, home = load_fleet(Home(Path(sys.argv[1]))).daemons, Home(Path("/mnt"))
locators = {name: locator_for(home, daemon._replace(folder=home.root)) for name, daemon in daemons.items()}
subprocess.Popen(["sleep", "1001"])
os.setgroups([]), os.setgid(65534), os.setuid(65534)
own = subprocess.Popen(["sleep", "1002"])
print(locators["own"].locate(ProcessTable.scan()).presence)
own.kill(), own.wait()
for locator in locators.values():
    print(*locator.locate(ProcessTable.scan())[::2])
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be two users")
def test_another_users_daemon_is_unknown_and_our_own_can_still_be_dead(fleet):
    fleet.edit("own", match="^sleep 1002$", start="sleep 1002")
    fleet.edit("roots", match="^sleep 1001$", start="sleep 1001")
    words = ["unshare", "--pid", "--mount", "--fork", "--kill-child", sys.executable, "-c", LOOK, fleet.home.root]
    done = subprocess.run(words, capture_output=True, text=True)
    if not done.stdout.startswith("ready"):
        pytest.skip(f"a private /proc cannot be mounted here: {done.stderr}")
    assert done.returncode == 0, done.stderr
    _, seen, own, roots = done.stdout.splitlines()
    assert seen == "up" and own.startswith("gone")
    assert roots.startswith("unsure") and "hidepid" in roots
