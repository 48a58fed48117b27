"""Bytes that a look could miss: on connections that close, or just after the sockets were listed."""

import json
import os
import socket
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from nervous.reflex.sensors.life.tcp import TcpSensor
from nervous.reflex.sensors.look import Look
from nervous.reflex.sensors.sockets.closed_sockets import ClosedSockets
from nervous.reflex.sensors.sockets.descriptors import HeldSockets
from nervous.reflex.sensors.sockets.table import SocketTable
from tests.support.tools import wait_for


class Caller:
    """Its sockets are the only ones that the sensor is shown: this process is the server too."""

    def __init__(self, server):
        self.server, self.calls = server, []

    def call(self):
        self.calls.append((socket.create_connection(self.server.getsockname()), self.server.accept()[0]))

    def receive(self, size):
        client, peer = self.calls[0]
        peer.sendall(bytes(size))
        client.recv(size, socket.MSG_WAITALL)

    def hang_up(self):
        for end in self.calls.pop(0):
            end.close()

    def inodes(self, _pid):
        return [os.fstat(client.fileno()).st_ino for client, _ in self.calls]


@pytest.fixture
def caller(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        caller = Caller(server)
        monkeypatch.setattr(HeldSockets, "of", lambda _, pid: caller.inodes(pid))
        yield caller
        while caller.calls:
            caller.hang_up()


def test_a_watch_counts_the_reply_that_came_just_before_the_close_and_counts_it_once(caller):
    sensor, counts = TcpSensor(), []
    with closing(ClosedSockets()) as closed_sockets:

        def look():
            closed_sockets.collect()
            counts.append(sensor.read([os.getpid()], SocketTable(closed_sockets), 1) or 0)
            return sum(counts)

        caller.call()
        look()
        caller.receive(300)
        assert look() == 300
        caller.receive(1500)
        caller.hang_up()
        wait_for(lambda: look() > 300)
        assert look() in (1800, 1801)  # a FIN counts as a byte


def test_a_tick_takes_one_call_after_another_for_replies_and_a_lone_close_for_none(caller):
    saved = None

    def tick():
        nonlocal saved
        sensor = TcpSensor(saved)
        count = sensor.read([os.getpid()], SocketTable(), 1)
        saved = json.loads(json.dumps(sensor.save()))
        return count

    caller.call()
    assert (tick(), tick()) == (None, 0)
    caller.hang_up()
    caller.call()
    assert (tick(), tick()) == (500, 0)
    caller.hang_up()
    assert tick() == 0


def test_bytes_that_are_read_between_the_listing_of_sockets_and_the_look_are_counted_later():
    program = "import socket, sys; s = socket.create_connection(('127.0.0.1', sys.argv[1]))\nwhile s.recv(300): print()"
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = [sys.executable, "-uc", program, str(server.getsockname()[1])]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as client, server.accept()[0] as peer:
            try:
                sensor, listed_before = TcpSensor(), SocketTable()
                listed_before.by_inode()
                peer.sendall(bytes(300))
                client.stdout.readline()
                wait_for(lambda: psutil.Process(client.pid).status() == psutil.STATUS_SLEEPING)
                tables = (listed_before, SocketTable(), SocketTable())
                assert [sensor.measure(Look({client.pid: 0}, None, each, 1)) for each in tables] == [None, 300, 0]
            finally:
                client.kill()
