"""An entry for fleet.yaml, before it is written."""

import textwrap
from dataclasses import dataclass, field

from nervous.common.text import one_line
from nervous.operate.edit_yaml import inline

Value = str | bool | list[str]
WORK_KEYS = frozenset({"model", "inbox", "pending_command", "transcript", "job"})
_ORDER = (
    *("product", "pidfile", "match", "unit", "tmux", "tmux_socket", "container", "loop", "job"),
    *("model", "relay", "channels", "inbox", "pending_command", "transcript", "signs", "helpers"),
    *(
        "start",
        "restart",
        "cwd",
        "env_file",
        "keep_env",
        "rerun",
        "expect_every",
        "freeze_after",
        "pings_after",
        "memory_limit",
    ),
)
_NOTE_WIDTH = 100


@dataclass
class EntryDraft:
    manager: str = "none"
    name: str = ""
    keys: dict[str, Value] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what the operator should know, kept as comments
    variables: dict[str, str] = field(default_factory=dict)  # for its env_file, if that is asked for

    @property
    def entry(self) -> dict[str, Value]:
        return {key: self.keys[key] for key in (*_ORDER, *self.keys) if key in self.keys}

    def lines(self, step: int = 2) -> list[str]:
        """The entry as lines of YAML, with no indentation before its name."""
        notes = [line for note in self.notes for line in _wrapped(note)]
        body = [*(f"# {line}" for line in notes), *(f"{key}: {inline(value)}" for key, value in self.entry.items())]
        return [f"{inline(self.name)}:", *(" " * step + line for line in body)]


def _wrapped(note: str) -> list[str]:
    return textwrap.wrap(one_line(note, 2000), _NOTE_WIDTH, break_long_words=False, break_on_hyphens=False)
