"""The stand-in provider, served on loopback from a thread of the test's own process. See agents/standins/cues.py."""

import asyncio
import socket
import ssl
import tempfile
import threading
from pathlib import Path

from hypercorn.asyncio import serve
from hypercorn.config import Config

from tests.agents.standins.control import Control
from tests.agents.standins.provider import Provider

PING_EVERY_S = 1.5


class Model(Control):
    """With `tls`, it is served as `localhost`, and `ca` is the file of the authority that vouches for it."""

    def __init__(self, host="127.0.0.1", *, tls=False, keep_alive=False, ping_every_s=PING_EVERY_S):
        self._temporary = tempfile.TemporaryDirectory()
        super().__init__(Path(self._temporary.name))
        listener = socket.create_server((host, 0), backlog=2048)
        self.server_port = listener.getsockname()[1]
        self.address = f"{'localhost' if tls else host}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        provider = Provider(self.folder, keep_alive=keep_alive, ping_every_s=ping_every_s)
        self.prompts = provider.prompts
        settings = {"bind": f"fd://{listener.detach()}", "keep_alive_timeout": 3600, "graceful_timeout": 0}
        config = Config.from_mapping(settings | (self._certify() if tls else {}), errorlog=None, backlog=2048)
        self._loop, self._over = asyncio.new_event_loop(), asyncio.Event()
        self._loop.set_exception_handler(_ignore_a_lost_client)
        self._thread = threading.Thread(target=self._serve, args=(provider, config), daemon=True)
        self._thread.start()

    def _certify(self):
        import trustme

        authority, certificate, self.ca = trustme.CA(), self.folder / "provider.pem", self.folder / "ca.pem"
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(certificate)
        authority.cert_pem.write_to_path(self.ca)
        return {"certfile": str(certificate), "keyfile": str(certificate)}

    def _serve(self, provider, config):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve(provider.app, config, shutdown_trigger=self._over.wait))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._over.set)
        self._thread.join(5)
        self._temporary.cleanup()


def _ignore_a_lost_client(loop, context):
    """A daemon that is killed drops its connection, which is no news here."""
    if not isinstance(context.get("exception"), OSError | ssl.SSLError | asyncio.CancelledError):
        loop.default_exception_handler(context)
