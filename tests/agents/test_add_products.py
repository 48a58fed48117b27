"""What `nervous add` writes and says, where a name that is looked up can reach nothing outside the test."""

import json
import sys

from tests.agents.real import Hermes
from tests.agents.standins.addresses import PROVIDER_URL
from tests.support.tools import wait_for

GONE = "https://gone.invalid"


def added(fleet, pid, *flags):
    return json.loads(fleet.run("add", "--pid", pid, "--name", "agent", "--json", *flags).stdout)


def test_the_model_is_written_and_a_name_that_does_not_resolve_is_pointed_out(sandbox, fleet):
    note = sandbox.work / "started"
    code = f"import os, time; open({str(note)!r}, 'w').write(str(os.getpid())); time.sleep(600)"
    (sandbox.work / "bot.py").write_text(code)
    sandbox.start("env", "OPENAI_API_KEY=dummy-key", f"OPENAI_BASE_URL={GONE}/v1", sys.executable, "bot.py", log="out")
    pid = wait_for(lambda: note.exists() and note.read_text())
    fleet.run("init")

    alone = added(fleet, pid, "--dry-run")
    assert alone["entry"]["model"] == [GONE] and alone["entry"]["keep_env"] and "UNKNOWN" in alone["notes"][0]
    assert "outside a model call" in str(alone["cannot_see"]) and "is cut" in alone["once_armed"][0]
    beside_an_inbox = added(fleet, pid, "--dry-run", "--inbox", sandbox.work)
    assert "model" not in beside_an_inbox["entry"] and "left out" in beside_an_inbox["notes"][0]
    assert "is not a URL" in fleet.run("add", "--pid", pid, "--model", "localhost", check=False).stderr

    said = fleet.run("add", "--pid", pid, "--model", "http://me:hunter2@localhost:81/v1", "--pings-after", "9m").stdout
    assert "A call to localhost:81 that brings nothing for 7m, or only pings for 9m." in said
    assert "hunter2" not in said + fleet.home.fleet.read_text()


def test_a_gateway_gets_an_entry_that_brings_it_back(world, fleet):
    agent = Hermes(world).start().wait_ready()
    fleet.run("init")
    entry = added(fleet, agent.pid)["entry"]
    assert (entry["product"], entry["model"]) == ("hermes", [PROVIDER_URL])
    fleet.arm_and_watch("agent")
    fleet.until_state("agent", "IDLE")
    fleet.run("restart", "agent")
    fleet.until_logged("agent", "verified")
    message = agent.send()
    wait_for(lambda: agent.answered(message), (fleet.home.logs / "agent.log").read_text)
    assert len(fleet.log("agent", "restart")) == 1
