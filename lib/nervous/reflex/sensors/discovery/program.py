"""A program's command line, environment and folder, and the settings files that it would read from there."""

import io
import os
import string
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nervous.common.errors import NervousError
from nervous.common.files import read_text

_LIMIT_BYTES = 1024 * 1024


class Program(NamedTuple):
    words: Sequence[str]
    environment: Mapping[str, str]
    folder: Path
    pid: int | None = None  # once it is running

    def path(self, written: str) -> Path:
        """A path as the program would take it."""
        home = self.environment.get("HOME") or os.path.expanduser("~")
        return self.folder / (home + written[1:] if written.partition("/")[0] == "~" else written)

    def options(self, *flags: str) -> list[str]:
        """The values given for a flag, as `--flag VALUE` or `--flag=VALUE`."""
        pairs = zip(self.words, [*self.words[1:], ""], strict=False)
        return [word.partition("=")[2] or after for word, after in pairs if word.partition("=")[0] in flags]

    def read(self, path: Path, parse: Callable[[str], Any], limit_bytes: int = _LIMIT_BYTES) -> Any:
        """A parsed file, or None if it is missing or the program could not have parsed it either."""
        import yaml

        root = f"/proc/{self.pid}/root" if self.pid else ""  # it may be in a container
        try:
            return parse(read_text(Path(f"{root}{path}"), limit_bytes))
        except (NervousError, ValueError, RecursionError, yaml.YAMLError):
            return None

    def dotenv(self, path: Path) -> dict[str, str]:
        def parse(text: str) -> dict[str, str]:
            from dotenv.parser import parse_stream

            found: dict[str, str] = {}
            for line in parse_stream(io.StringIO(text)):
                if line.key and line.value:
                    found[line.key] = expand(line.value, {**self.environment, **found})
            return found

        return self.read(path, parse) or {}


def expand(text: str, environment: Mapping[str, str]) -> str:
    return string.Template(text).safe_substitute(environment)
