"""What the relay knows, and where it sends each daemon's calls. None of this imports the relay itself."""

from pathlib import Path

from nervous.common.home import Home


def folder(home: Home) -> Path:
    return home.run / "relay"


def routes_folder(home: Home, daemon: str) -> Path:
    """It exists once the daemon has been pointed at the relay."""
    return folder(home) / "routes" / daemon
