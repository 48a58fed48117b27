"""The keeper itself: who may order it about, and what outlives it, an upgrade and a reboot."""

import http.client
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import nervous
from nervous.common.errors import NervousError
from nervous.reflex.actions.upkeep import Upkeep
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core.reading import Exit, Presence
from nervous.reflex.keeper import client, family, records, scope, wire
from tests.reflex.keeper.conftest import kill
from tests.support.fleet import alive, relay_pid
from tests.support.tools import NERVOUS, wait_for

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
NOBODY = 65534


def upkeep(fleet, held=frozenset()):
    return Upkeep(fleet.home).run(load_fleet(fleet.home), held)


def test_a_daemon_outlives_the_keeper_and_the_next_cycle_brings_that_back(puppet, fleet):
    bot = puppet()
    pid, first = bot.start(), bot.keeper
    kill(first)
    assert upkeep(fleet) is None and bot.keeper != first
    assert bot.look().instance.pid == pid
    assert bot.end("sys.exit(4)").exit == Exit(status=4)


def test_a_fleet_that_we_did_not_start_gets_no_keeper(puppet, fleet):
    puppet()
    assert upkeep(fleet) is None and not fleet.processes()


@pytest.mark.parametrize("victim", ["keeper", "subreaper"])
def test_a_kill_at_any_step_of_a_start_leaves_one_copy(puppet, victim):
    bot = puppet()
    began = time.monotonic()
    bot.start()
    start_s = time.monotonic() - began

    def kill_after(keeper, wait_s):
        time.sleep(wait_s)
        with suppress(psutil.NoSuchProcess):
            for each in [keeper] if victim == "keeper" else keeper.children():
                each.kill()

    for share in (0, 0.02, 0.1, 0.25, 0.5):
        bot.stop()
        killer = threading.Thread(
            target=kill_after, args=(psutil.Process(client.ensure(bot.home).pid), share * start_s)
        )
        killer.start()
        pid = bot.start()
        killer.join()
        assert list(filter(alive, bot.pids())) == [pid] and bot.look().instance.pid == pid


def test_a_daemon_may_give_no_order_however_it_hides(puppet, fleet):
    bot, other = puppet(), puppet("other")
    bot.start()
    asker = (
        "from nervous.common.home import Home; from nervous.reflex.keeper import client;"
        "client.ask(Home.find(), 'start', [0, 1], name='other', relayed=False)"
    )
    line = f'NERVOUS_HOME={fleet.home.root}; export NERVOUS_HOME; {{ "$0" -c "$1"; {NERVOUS} stop bot; }} > said 2>&1'
    bot.order(f"detach('sh', '-c', {line!r}, {sys.executable!r}, {asker!r})")
    wait_for(lambda: bot.pids("detached") and not alive(*bot.pids("detached")))
    said = (bot.folder / "said").read_text()
    assert "a daemon may not give it an order" in said and "is for a person" in said
    assert other.pids() == []


@needs_root
def test_another_user_may_give_no_order_even_with_the_socket_open_to_all(puppet):
    bot = puppet()
    bot.start()
    bot.home.run.chmod(0o755)
    (bot.home.run / wire.SOCKET).chmod(0o777)
    with wire.new_socket() as connection, wire.address(bot.home) as address:
        os.seteuid(NOBODY)
        try:
            connection.connect(address)
        finally:
            os.seteuid(0)
        wire.send(connection, {"do": "ping"})
        with wire.received(connection) as (reply, _):
            assert reply == {"error": "only the home's owner may give it an order"}


def test_a_bad_order_or_the_kill_switch_is_refused_and_harms_nothing(puppet):
    bot = puppet()
    keeper = client.ensure(bot.home).pid
    for raw in (b"", b"\xff", b"[1]", b"{}", b'{"do": "dance"}', b'{"do": "start"}', b'{"do": "cut", "pid": []}'):
        with wire.new_socket() as connection, wire.address(bot.home) as address:
            connection.connect(address)
            connection.send(raw)
            assert b"error" in connection.recv(1000)
    bot.home.stop.touch()
    with pytest.raises(NervousError, match="kill switch"):
        client.ask(bot.home, "start", [0, 1], name="bot", relayed=False)
    assert bot.keeper == keeper and not psutil.Process(keeper).children()


def test_the_keeper_cuts_that_very_socket_and_says_who_waits_on_it(puppet, fleet):
    """Under Yama the gate and the sensors ask for these. `make vm` tries that."""
    bot = puppet()
    pid = bot.start()
    bot.order("import socket; a, b = socket.socketpair(); os.dup2(a.fileno(), 50); os.read(50, 1); sys.exit(9)")
    wait_for(lambda: [pid, [50]] in client.ask(bot.home, "waits", pid=pid)["waits"])
    inode = os.stat(f"/proc/{pid}/fd/50").st_ino
    with pytest.raises(FileNotFoundError):
        client.ask(bot.home, "cut", pid=pid, descriptor=50, inode=inode + 1)
    client.ask(bot.home, "cut", pid=pid, descriptor=50, inode=inode)
    wait_for(lambda: bot.look().exit == Exit(status=9))


def test_what_cannot_start_gets_a_clear_error_and_leaves_nothing(fleet):
    (fleet.home.run / wire.SOCKET / "in the way").mkdir(parents=True)
    refused = fleet.run("run", "--name", "bot", "--", "sleep", "9999", check=False)
    assert refused.returncode and "the keeper could not be started: Is a directory" in refused.stderr
    assert not load_fleet(fleet.home).daemons and not fleet.processes() and not list(fleet.home.root.glob("*.env"))

    shutil.rmtree(fleet.home.run / wire.SOCKET)
    fleet.edit("bot", start="no-such-program --flag")
    fleet.run("start", "bot", check=False)
    wait_for(lambda: records.load(fleet.home, "bot").code == 127)
    assert "no-such-program: not found" in fleet.run("logs", "bot").stdout


def answers(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("GET", "/no-such-route")
    return connection.getresponse().status == 404


@needs_root
def test_the_relays_port_stays_open_and_ours(puppet, fleet, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{fleet.model.url}/v1")
    bot = puppet(model=[fleet.model.url], relay=True)
    bot.start()
    port, relay = client.known_relay_port(bot.home), relay_pid(bot.home)
    kill(relay)
    assert answers(port)

    relay = relay_pid(bot.home)
    kill(bot.keeper)
    assert upkeep(fleet) is None and relay_pid(bot.home) == relay, "a new keeper adopts the relay"
    kill(bot.keeper, relay)
    squatter = "import os, socket; os.setuid(65534); s = socket.socket(); s.setsockopt(1, 2, 1); s.setsockopt(1, 15, 1)"
    tried = subprocess.run([sys.executable, "-c", f"{squatter}; s.bind(('127.0.0.1', {port}))"], capture_output=True)
    assert b"Address already in use" in tried.stderr
    assert upkeep(fleet) is None and answers(port)


def test_an_upgrade_replaces_the_keeper_and_the_relay_and_ends_no_daemon(puppet, fleet, monkeypatch):
    installed = fleet.root / "installed"
    shutil.copytree(Path(nervous.__file__).parent, installed / "nervous", ignore=shutil.ignore_patterns("data"))
    monkeypatch.setenv("PYTHONPATH", str(installed))
    bot = puppet()
    pid, keeper, port = bot.start(), bot.keeper, client.relay_port(bot.home)
    relay = relay_pid(bot.home)

    (installed / "nervous/__init__.py").touch()
    assert upkeep(fleet) is None
    assert bot.keeper == keeper, "in place, it is the same process, and so still the daemon's ancestor"
    wait_for(lambda: not alive(relay))
    assert answers(port) and family.keeper_command(bot.home) == psutil.Process(keeper).cmdline()

    monkeypatch.delenv("PYTHONPATH")
    shutil.rmtree(installed)
    assert upkeep(fleet) is None and bot.keeper != keeper
    assert answers(port) and bot.look().instance.pid == pid


def test_after_a_reboot_what_a_person_left_running_comes_back(puppet, fleet):
    bots = {name: puppet(name, rerun="on-failure") for name in ("up", "crashed", "stopped", "finished", "paused")}
    for bot in bots.values():
        bot.start()
    bots["crashed"].end("sys.exit(1)")
    bots["finished"].end("sys.exit(0)")
    bots["stopped"].stop()
    kill(*(each.pid for each in fleet.processes()))
    for name, bot in bots.items():
        records.change(fleet.home, name, lambda it: it._replace(boot="an earlier boot"))
        bot.saved = None

    def running():
        return {name for name, bot in bots.items() if bot.look().presence is Presence.UP}

    fleet.home.stop.touch()
    assert upkeep(fleet) is None and running() == set()
    fleet.home.stop.unlink()
    assert upkeep(fleet, {"paused"}) is None and running() == {"up", "crashed"}
    assert bots["finished"].look().exit == Exit(status=0)
    assert "rebooted" in fleet.log("up", "started")[0]["reason"]

    wait_for(lambda: bots["up"].pids()[1:])
    bots["up"].end("sys.exit(1)")
    assert upkeep(fleet) is None and running() == {"crashed", "paused"}, "a crash is not for upkeep to mend"


@pytest.mark.parametrize(
    ("version", "options"),
    [(252, []), (253, ["OOMPolicy=continue"]), (259, ["expand-environment=no", "OOMPolicy=continue"])],
)
def test_a_scope_gets_the_options_that_its_systemd_knows(tmp_path, monkeypatch, version, options):
    (tmp_path / "systemd-run").write_text(
        f"""#!/bin/sh
        expands=$(({version} >= 258))
        while [ "$1" != -- ]; do
            case $1 in
            --expand-environment=no) [ {version} -ge 254 ] || exit 1; expands=0 ;;
            *OOMPolicy*) [ {version} -ge 253 ] || exit 1 ;;
            esac
            shift
        done
        [ $expands = 1 ] && exec "$2" '$'
        shift; exec "$@"
        """
    )
    (tmp_path / "systemd-run").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("INVOCATION_ID", "1")
    assert [word.removeprefix("--").removeprefix("property=") for word in scope.own_scope()[5:-1]] == options


def test_a_daemon_that_its_start_put_in_the_background_has_not_finished_and_comes_back(puppet, fleet):
    bot = puppet(pidfile=str(fleet.root / "pid"), rerun="on-failure")
    fleet.edit("bot", start=f"{bot.command} & echo $! > ../pid")
    first = bot.start()
    wait_for(lambda: bot.look().instance and records.load(fleet.home, "bot").code == 0)
    kill(*(each.pid for each in fleet.processes()))
    records.change(fleet.home, "bot", lambda it: it._replace(boot="an earlier boot"))
    assert upkeep(fleet) is None
    wait_for(lambda: (it := bot.look().instance) and it.pid != first and [it.pid] == bot.pids()[1:])
    bot.order("sys.exit(6)")
    wait_for(lambda: bot.look().exit == Exit(status=6))
