"""How a daemon's environment shows that it is pointed at the relay, and how to read it as it was before."""

import re
from collections.abc import Mapping

# Lists each variable that was changed, as NAME=ORIGIN, or as NAME= if it had not been set.
MARKER = "NERVOUS_RELAY"
LOOPBACK = "127.0.0.1"
ROUTE = re.compile(r"/relay-[0-9a-f]{24}")
NO_PROXY = ("no_proxy", "NO_PROXY")
_ADDRESS = re.compile(rf"http://([^/@]*@)?{re.escape(LOOPBACK)}:\d+{ROUTE.pattern}")


def without_relay(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment with the providers' own addresses in place of the relay's."""
    restored = dict(environment)
    for entry in restored.pop(MARKER, "").split(","):
        name, _, origin = entry.partition("=")
        value = restored.get(name, "")
        if name in NO_PROXY:
            value = value.removesuffix(LOOPBACK).removesuffix(",") if origin else ""
        elif found := _ADDRESS.match(value):  # otherwise someone has set it since
            value = origin and origin.replace("://", f"://{found[1] or ''}") + value[found.end() :]
        if value:
            restored[name] = value
        else:
            restored.pop(name, None)
    return restored
