"""The whole set-up: install, `nervous run`, and the supervisor that it offers."""

import json
import os
import pty
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from nervous.common.home import Home
from tests.support.systemd import Host, Systemd
from tests.support.tools import ROOT, tool

SYSTEM_PYTHON = "/usr/bin/python3"  # the one that runs the tests may be in a folder that only root can read
AGENT = """
import anthropic

client = anthropic.Anthropic()
for prompt in ("ok", "hang"):
    reply = client.messages.create(model="stand-in", max_tokens=9, messages=[{"role": "user", "content": prompt}])
    print("The model said:", reply.content[0].text)
"""


@pytest.fixture
def account(tmp_path):
    """A folder outside the checkout that any user can reach, and a host with no systemd, cron or network."""
    with tempfile.TemporaryDirectory(prefix="nervous-account-") as folder, Host(tmp_path / "host") as host:
        os.chmod(folder, 0o755)
        with host.fleet(Path(folder) / "user") as fleet:
            shutil.rmtree(fleet.home.root)
            fleet.home = Home(fleet.root / ".nervous")
            yield host, fleet


def test_from_a_wheel_two_commands_put_an_sdk_agent_under_watch_and_a_third_shows_its_output(account):
    host, fleet = account
    uv, venv, nobody = tool("uv"), fleet.root.parent / "venv", pwd.getpwnam("nobody")
    subprocess.run([uv, "build", "-q", "--wheel", "--out-dir", fleet.root.parent, ROOT], check=True)
    subprocess.run([uv, "venv", "-q", "--python", SYSTEM_PYTHON, venv], check=True)
    packages = [*fleet.root.parent.glob("*.whl"), "anthropic"]
    subprocess.run([uv, "pip", "install", "-q", "--link-mode", "copy", "--python", venv, *packages], check=True)
    (fleet.root / "agent.py").write_text(AGENT)
    os.chown(fleet.root, nobody.pw_uid, nobody.pw_gid)
    login = [f"HOME={fleet.root}", f"PATH={venv}/bin:{os.defpath}", "ANTHROPIC_API_KEY=dummy"]
    fleet.program = [
        *host.enter,
        *("setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"),
        *("env", "-i", "-C", str(fleet.root), *login, f"ANTHROPIC_BASE_URL={fleet.model.url}", "nervous"),
    ]

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"\n")  # accepts the supervisor that is offered
    words = [*fleet.program, "run", "--name", "agent", "--freeze-after", "2s", "--", "python", "agent.py"]
    done = subprocess.run(words, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == 0 and "No supervisor is cycling" in done.stdout, done.stdout + done.stderr

    fleet.until(lambda: "The model said: Finished." in fleet.run("logs", "agent").stdout, "its output")
    fleet.until(lambda: fleet.log("agent", "would_cut", "would_restart"), "a verdict on the hung call")
    (agent,) = json.loads(fleet.run("status", "--json").stdout)["daemons"]
    assert (agent["state"], agent["mode"]) == ("FROZEN", "shadow")
    assert [call["peer"] for call in agent["calls"]] == [fleet.model.address]
    assert "1, oldest" in fleet.run("status").stdout


def test_run_installs_a_service_where_the_user_s_systemd_can_be_reached(tmp_path):
    with Systemd(tmp_path / "host") as host, host.fleet(tmp_path) as fleet:
        done = fleet.run("run", "--name", "bot", "--yes", "--", "sleep", "999")
        assert "enable-linger" in done.stdout and list(host.units.glob("*-watch.service"))
        assert fleet.status().last_cycle.runner == "watch" and host.alive(fleet.until_state("bot", "IDLE").pid)


def test_run_installs_a_line_in_the_crontab_where_only_cron_is_there(tmp_path):
    with Host(tmp_path / "host") as host, host.fleet(tmp_path) as fleet:
        host.start_cron()
        assert json.loads(fleet.run("run", "--name", "bot", "--yes", "--json", "--", "sleep", "999").stdout)["watched"]
        assert "nervous-cron" in host.run(tool("crontab"), "-l").stdout and fleet.daemon("bot").state == "IDLE"
