"""Run the relay on a listening socket that the keeper holds. SIGTERM lets the calls in flight finish."""

import asyncio
import faulthandler
import resource
import signal
import socket
import sys
from contextlib import suppress

from nervous.common.home import Home
from nervous.reflex.relay.server import Relay

# If the event loop stops turning for this long, the process exits with its stacks, and the keeper starts another.
_WEDGED_S = 60
_LOOK_EVERY_S = 5


async def serve(home: Home, listener: socket.socket) -> None:
    relay, ending = Relay(home), asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, ending.set)
    _rewind_watchdog()
    await relay.start(listener)
    while relay.is_wanted and not ending.is_set():
        with suppress(TimeoutError):
            await asyncio.wait_for(ending.wait(), _LOOK_EVERY_S)
    await relay.drain()


def _rewind_watchdog() -> None:
    faulthandler.dump_traceback_later(_WEDGED_S, exit=True)
    asyncio.get_running_loop().call_later(_LOOK_EVERY_S, _rewind_watchdog)


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(serve(Home.existing(), socket.socket(fileno=int(sys.argv[1]))))
