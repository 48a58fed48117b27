"""Read an `env_file`, and keep a process's variables in that form for its restart."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from nervous.common import redact_values
from nervous.common.errors import NervousError
from nervous.common.files import read_text
from nervous.reflex.config.relayed import without_relay

LIMIT_BYTES = 1024 * 1024
# These describe one terminal, one shell or one run of ours, and would be untrue after a restart.
_NOT_KEPT = re.compile(
    r"_|(?:OLD)?PWD|SHLVL|COLUMNS|LINES|LS_COLORS|PS\d|STY|WINDOW(?:ID)?|TMUX(?:_PANE)?|SSH_(?:TTY|CLIENT|CONNECTION)"
    r"|INVOCATION_ID|JOURNAL_STREAM|NOTIFY_SOCKET|XDG_SESSION_\w+|NERVOUS_\w+"
)


def read_env_file(path: Path) -> dict[str, str]:
    """Its variables. This process redacts the secrets among them from then on."""
    from dotenv.parser import parse_stream

    lines = list(parse_stream(io.StringIO(read_text(path, LIMIT_BYTES))))
    # In UTF-8, whatever our locale.
    variables = {line.key: os.fsdecode(line.value.encode()) for line in lines if line.key and line.value is not None}
    redact_values.learn_environment(variables)
    for line in lines:
        if line.error or (line.key and (line.value is None or "\0" in line.key + line.value)):
            blank = len(line.original.string) - len(line.original.string.lstrip())
            number = line.original.line + line.original.string[:blank].count("\n")
            raise NervousError(f"{path}:{number}: this is not NAME=value")
    return variables


def kept_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in without_relay(environment).items()
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _NOT_KEPT.fullmatch(name)
    }


def env_file_text(variables: Mapping[str, str]) -> str:
    def quoted(value: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", r"\n").replace("\r", r"\r") + '"'

    return "".join(f"{name}={quoted(value)}\n" for name, value in variables.items())
