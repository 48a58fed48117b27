"""The file that the node exporter's textfile collector reads."""

import os
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import write_atomically


def check_target(path: Path) -> None:
    if path.suffix != ".prom":
        raise NervousError(f"The textfile collector reads only files that end in .prom, and {path} does not.")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        why = "this user cannot write to it" if path.parent.is_dir() else "there is no such folder"
        raise NervousError(f"The metrics cannot go in {path.parent}: {why}.")


def write(path: Path, text: str) -> None:
    """Readable by all, whatever the umask: the exporter runs as another user."""
    if path.exists() and not path.is_file():
        raise NervousError(f"{path} is not a plain file. For standard output, leave out --out.")
    umask = os.umask(0o022)
    try:
        write_atomically(path.resolve(), text, durable=False, mode=0o644)
    except OSError as error:
        raise NervousError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        os.umask(umask)
