"""What the socket sensor reports of real connections, in a child that the test starts."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from nervous.common.home import Home
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core.reading import Waiter, Work
from nervous.reflex.sensors.calls.addresses import Addresses
from nervous.reflex.sensors.calls.sensor import CallSensor
from nervous.reflex.sensors.errors import NotYet
from nervous.reflex.sensors.sockets.table import SocketTable
from tests.support.tools import wait_for

ASKS = "s = connect(); s.sendall(bytes(500))\nwhile s.recv(9999): pass"


class Scene:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.table = stack, folder, None

    def server(self, **options):
        made = self.stack.enter_context(socket.create_server(("127.0.0.1", 0), **options))
        return made, f"127.0.0.1:{made.getsockname()[1]}"

    def start(self, server, code, variables=None, **entry):
        connect = f"import socket, time\nconnect = lambda: socket.create_connection({server.getsockname()}, 600)\n"
        self.child = subprocess.Popen([sys.executable, "-Sc", connect + code], env=variables or {}, cwd=self.folder)
        self.stack.enter_context(self.child)
        self.stack.callback(self.child.kill)
        home = Home.find()
        home.create()
        home.fleet.write_text(json.dumps({"daemons": {"bot": {"start": "bot", "freeze_after": "1s", **entry}}}))
        self.daemon, self.members = load_fleet(home).daemon("bot"), {self.child.pid: 0}
        self.sensor = CallSensor(self.daemon, Addresses(None))

    def accept(self, server):
        return self.stack.enter_context(server.accept()[0])

    def look(self):
        self.table = SocketTable(earlier=self.table)
        with suppress(NotYet):
            return self.sensor.read(self.members, self.table)

    def until(self, condition):
        return wait_for(lambda: (seen := self.look()) and condition(seen) and seen)

    def tick(self):
        """As under cron, where each cycle begins from what the last one saved."""
        self.sensor = CallSensor(self.daemon, Addresses(None), json.loads(json.dumps(self.sensor.save())))


@pytest.fixture
def scene(tmp_path):
    with ExitStack() as stack:
        yield Scene(stack, tmp_path)


def blocked(seen):
    return [each.waiter for each in seen.calls] == [Waiter.BLOCKED]


def test_a_wait_is_still_seen_after_a_stop_and_its_reply_is_told_once(scene):
    model, address = scene.server()
    scene.start(model, ASKS, model=f"http://{address}")
    peer = scene.accept(model)
    assert not scene.until(blocked).unwatched
    scene.child.send_signal(signal.SIGSTOP)
    os.waitpid(scene.child.pid, os.WUNTRACED)
    scene.child.send_signal(signal.SIGCONT)
    scene.sensor = CallSensor(scene.daemon, Addresses(None))
    assert not scene.until(blocked).calls[0].shared

    scene.tick()
    peer.sendall(bytes(300))
    (result,) = scene.until(lambda seen: seen.results).results
    assert (result.work, result.error, result.unread) == (Work.CALL, "", True)
    peer.sendall(bytes(300))
    assert not scene.until(lambda seen: seen.calls and seen.calls[0].received_bytes).results


def test_an_upload_that_is_already_written_shows_its_acknowledged_bytes(scene):
    model, address = scene.server()
    scene.start(model, "s = connect(); s.sendall(bytes(50_000_000))", model=f"http://{address}")
    peer = scene.accept(model)
    scene.until(lambda seen: blocked(seen) and not seen.calls[0].acked_bytes)
    peer.recv(1_000_000, socket.MSG_WAITALL)
    assert scene.until(lambda seen: seen.calls[0].acked_bytes)


@pytest.mark.parametrize("way", ["websocket", "proxy", "the proxy as its model", "proxy in .env"])
def test_a_websocket_and_a_proxy_are_shared(scene, way):
    server, address = scene.server()
    model = {"websocket": f"ws://{address}", "the proxy as its model": f"http://{address}"}.get(
        way, "https://192.0.2.1"
    )
    (scene.folder / ".env").write_text(f"HTTPS_PROXY={address}" * (way == "proxy in .env"))
    variables = {} if way in ("websocket", "proxy in .env") else {"https_proxy": f"http://me:pw@{address}"}
    scene.start(server, ASKS, variables, model=model)
    assert scene.until(lambda seen: blocked(seen) and seen.calls[0].shared).calls[0].peer == address
    assert "pw" not in json.dumps(scene.sensor.save())


def test_a_connect_that_gets_no_answer_fails_until_one_opens(scene):
    model, address = scene.server(backlog=0)
    scene.stack.enter_context(socket.create_connection(model.getsockname()))  # it fills the queue
    scene.start(model, ASKS, model=f"http://{address}")
    seen = scene.until(lambda seen: seen.results)
    assert [(each.work, bool(each.error), each.where) for each in seen.results] == [(Work.CONNECT, True, address)]
    scene.tick()
    scene.accept(model)
    assert scene.until(lambda seen: seen.results and not seen.results[0].error).results[0].work is Work.CONNECT


def test_a_request_to_another_address_is_named_until_it_is_answered(scene):
    other, address = scene.server()
    scene.start(other, ASKS, model=f"http://127.0.0.2:{other.getsockname()[1]}")
    peer = scene.accept(other)
    seen = scene.until(lambda seen: seen.elsewhere)
    assert seen.unwatched and not seen.calls
    assert [(each.address, each.model_port) for each in seen.elsewhere] == [(address, True)]
    wait_for(lambda: peer.send(b"token") and not scene.look().elsewhere)


def test_the_connection_to_the_relay_is_no_call_and_no_channel(scene):
    relay, address = scene.server()
    variables = {
        "OPENAI_BASE_URL": f"http://{address}/relay-{'0' * 24}",
        "NERVOUS_RELAY": "OPENAI_BASE_URL=http://[::1]:1",
    }
    scene.start(relay, ASKS, variables, model="auto", channels="auto")
    scene.accept(relay).recv(500)
    wait_for(scene.look)
    scene.tick()
    seen = scene.look()
    assert not (seen.calls or seen.channels or seen.elsewhere)


@pytest.mark.parametrize("given", [True, False])
def test_a_channel_is_heard_only_when_its_bytes_are_read(scene, given):
    chat, address = scene.server()
    serves = "l = socket.create_server(('127.0.0.1', 0)); import os\n"
    serves += "if not os.fork(): c = socket.create_connection(l.getsockname()); c.recv(1); os._exit(0)\n"
    scene.start(chat, serves + "a = l.accept()\n" + ASKS, channels=f"tcp://{address}" if given else "auto")
    peer = scene.accept(chat)
    (channel,) = scene.until(lambda seen: seen.channels and seen.channels[0].connected).channels
    assert (channel.address, channel.given, channel.heard_bytes) == (address, given, 0)

    scene.child.send_signal(signal.SIGSTOP)
    os.waitpid(scene.child.pid, os.WUNTRACED)
    peer.sendall(b"ping")
    scene.tick()
    assert scene.look().channels[0].heard_bytes == 0
    scene.child.send_signal(signal.SIGCONT)
    assert scene.until(lambda seen: seen.channels[0].heard_bytes).channels[0].heard_bytes == 4
    peer.shutdown(socket.SHUT_WR)
    scene.until(lambda seen: not any(each.connected for each in seen.channels))
