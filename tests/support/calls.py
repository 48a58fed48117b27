"""A bare model server and its callers, for tests of how a call is seen on the wire."""

import itertools
import shlex
import socket
import sys
import threading
from contextlib import suppress

from tests.support.fleet import DAEMONS
from tests.support.tools import wait_for

TOKEN, PING = b"t" * 160, b": ping\n\n"


class Listener:
    """Gives each connection to a subclass's `_serve`, in a thread of its own."""

    def __init__(self, server):
        self.server, self.requests, self.over = server, [], threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.over.set()
        self.server.shutdown(socket.SHUT_RDWR)
        self.server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self.server.accept()[0],), daemon=True).start()


class BareModel(Listener):
    """A request's first word says what happens: ok, silent, stall, pings or slow. A repeat of it is answered."""

    def __init__(self, path=None):
        super().__init__(
            socket.create_server(str(path), family=socket.AF_UNIX) if path else socket.create_server(("127.0.0.1", 0))
        )
        self.address = str(path) if path else f"127.0.0.1:{self.server.getsockname()[1]}"
        self.url = f"unix://{path}" if path else f"http://{self.address}"

    def _serve(self, connection):
        with connection, suppress(OSError):
            request = connection.recv(65536).decode().strip()
            act = "ok" if request in self.requests else request.partition(" ")[0]
            self.requests.append(request)
            if act in ("stall", "pings", "slow"):
                connection.sendall(TOKEN)
            while act in ("pings", "slow") and not self.over.wait(0.1):
                connection.sendall(PING if act == "pings" else TOKEN)
            if act == "ok":
                connection.sendall(TOKEN + b"DONE")
            self.over.wait()


class Caller:
    def __init__(self, fleet, model, name, way, /, **entry):
        self.name, self.model, self.folder = name, model, fleet.root / name
        for folder in ("asks", "taken", "done"):
            (self.folder / folder).mkdir(parents=True)
        words = [sys.executable, "-S", str(DAEMONS / "caller.py"), str(self.folder), model.address, way]
        usual = {"pidfile": str(self.folder / "pid"), "model": model.url, "start": shlex.join(words)}
        fleet.edit(name, **usual | {"freeze_after": "3s", "stay_up": "0.5s", "grace": "1s"} | entry)
        self.pid = fleet.spawn(words, log=f"{name}.out").pid
        self._numbers = itertools.count(1)
        wait_for((self.folder / "pid").exists, f"{name} to start")

    def ask(self, act):
        """Returns once the model has the request."""
        request = f"{act} {self.name} {next(self._numbers)}"
        (self.folder / "asks/.draft").write_text(request)
        (self.folder / "asks/.draft").replace(self.folder / "asks" / request)
        wait_for(lambda: request in self.model.requests, f"{self.name} to call the model")
        return request

    def outcome(self, request):
        with suppress(FileNotFoundError):
            return (self.folder / "done" / request).read_text()
