"""What /proc says about a live process."""

import os
from functools import cached_property

from nervous.common import redact
from nervous.common.host import Stat, ancestors, cwd_of, environment_of, read_stat
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import only_launches
from nervous.reflex.sensors.work.transcripts.processes import agent_of


class LiveProcess:
    def __init__(self, stat: Stat) -> None:
        self.stat, self.pid = stat, stat.pid

    @classmethod
    def find(cls, pid: int) -> "LiveProcess | None":
        stat = read_stat(pid) if pid else None
        return None if stat is None or stat.ended else cls(stat)

    @cached_property
    def words(self) -> list[str]:
        return programs.arguments(self.pid)

    @cached_property
    def name(self) -> str:
        return programs.name_of(self.words) or self.stat.name

    @cached_property
    def variables(self) -> dict[str, str]:
        return environment_of(self.pid)

    @cached_property
    def agent(self) -> str | None:
        """The name of its transcript format, if it is Claude Code, Codex or pi."""
        return agent_of(self.pid)

    @cached_property
    def folder(self) -> str | None:
        """Where it was started: a daemon that has since moved to / still has its shell's PWD."""
        now, then = cwd_of(self.pid), self.variables.get("PWD", "")
        script = programs.script(self.words) or ""
        only_then = not os.path.exists(os.path.join(now or "/", script)) and os.path.exists(os.path.join(then, script))
        return then if os.path.isabs(then) and only_then else now

    @cached_property
    def parent(self) -> "LiveProcess | None":
        return LiveProcess.find(self.stat.parent)

    @cached_property
    def chain(self) -> "list[LiveProcess]":
        """This process, then the shells and launchers above it. Our own ancestors are left out."""
        above_us, chain = {stat.pid for stat in ancestors(os.getpid())}, [self]
        while (parent := chain[-1].parent) and parent.pid not in above_us and parent._launches(chain[-1]):
            chain.append(parent)
        return chain

    @property
    def is_ours(self) -> bool:
        return os.stat(f"/proc/{self.pid}").st_uid == os.getuid()

    @property
    def secrets(self) -> set[str]:
        return redact.secrets_in(self.variables)

    @property
    def shown(self) -> str:
        return redact.redact_command([word for word in self.words if word], self.secrets)

    def secret_words(self) -> set[int]:
        """The places on its command line that hold a secret."""
        found = set()
        for place, word in enumerate(self.words[1:], 1):
            before = self.words[place - 1] if self.words[place - 1].startswith("-") else ""
            alone = redact.redact_command([before], self.secrets)
            if redact.redact_command([before, word], self.secrets) != f"{alone} {word}":
                found.add(place)
        return found

    def _launches(self, child: "LiveProcess") -> bool:
        if programs.is_shell(self.words):
            return not programs.is_interactive_shell(self.words)
        by_node = self.agent is not None and self.agent == child.agent and programs.script(self.words) is not None
        return by_node or only_launches(self.words)
