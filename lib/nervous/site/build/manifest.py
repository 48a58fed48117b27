"""The list of the files that the last build wrote, kept beside them."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from nervous.common.errors import NervousError
from nervous.common.files import read_bytes
from nervous.common.home import Home
from nervous.site.sources.memo import digest

NAME = ".nervous-site.json"
FORMAT = 1


class Written(NamedTuple):
    key: str  # a digest of the inputs that it was rendered from; empty if it must be rendered again
    sha256: str
    size: int
    mtime_ns: int
    version: str = ""  # see versions.py

    def untouched(self, file: str) -> bool:
        try:
            found = os.lstat(file)
        except OSError:
            return False
        return (found.st_size, found.st_mtime_ns) == (self.size, self.mtime_ns)


class Manifest(NamedTuple):
    home: str  # a digest of its path
    files: Mapping[str, Written]

    def encode(self) -> bytes:
        return json.dumps({"format": FORMAT, "home": self.home, "files": self.files}).encode()


def home_digest(home: Home) -> str:
    return digest(os.path.realpath(home.root))


def read(folder: Path) -> Manifest:
    """A missing or damaged manifest lists no files, so nothing is kept and nothing is removed."""
    try:
        stored = json.loads(read_bytes(folder / NAME, 256 << 20))
        newer = stored["format"] > FORMAT
        files = {} if newer else {path: Written(*each) for path, each in stored["files"].items() if _inside(path)}
        found = Manifest(str(stored.get("home")), files)
    except (NervousError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return Manifest("", {})
    if newer:
        raise NervousError(f"A newer release built the site in {folder}. Upgrade nervous, or choose another --out.")
    return found


def _inside(path: str) -> bool:
    return bool(path) and "\0" not in path and not path.startswith("/") and ".." not in path.split("/")
