"""One daemon's entry in fleet.yaml."""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, TypeVar

from nervous.common.times import parse_duration
from nervous.reflex.config import values
from nervous.reflex.config.document import Node
from nervous.reflex.config.endpoints import Endpoint, parse_endpoint
from nervous.reflex.config.policy import make_policy
from nervous.reflex.config.products import PRODUCTS
from nervous.reflex.config.rulebook import THRESHOLDS, Rulebook, read_thresholds
from nervous.reflex.core.policy import Policy, Remedy, Rerun, Signal
from nervous.reflex.core.signs import SPELLINGS, Sign

T = TypeVar("T")

GRACE_S = 5.0
COMMAND_TIMEOUT_S = 90.0
PROBE_TIMEOUT_S = 10.0
# A name is also part of file names and of the commands that a page suggests.
_NAME = re.compile(r"\w[\w.@+-]{0,63}")
_AUTO = "auto"


class FoundBy(StrEnum):
    """How a daemon names its process. Each is a key of its entry."""

    PIDFILE = "pidfile"
    MATCH = "match"
    UNIT = "unit"
    TMUX = "tmux"
    CONTAINER = "container"
    START = "start"


_PROCESS_KEYS = [key for key in FoundBy if key is not FoundBy.START]
_FORMS = {
    FoundBy.UNIT: (r"(?:user/|system/)?[\w:.@\\-]+", "bot.service, user/bot.service or system/bot.service"),
    FoundBy.CONTAINER: (r"[A-Za-z0-9][\w.-]*", "support-bot, as `docker ps` shows it"),
    FoundBy.TMUX: (r"[^:.\n]+(?::[^\n]*)?", "agents, agents:WINDOW or agents:WINDOW.PANE"),
}
KEYS = frozenset(
    {*FoundBy, *THRESHOLDS, "job", "inbox", "pending_command", "pending_sql", "transcript", "signs", "helpers"}
    | {"restart", "restart_timeout", "cwd", "env_file", "grace", "tmux_socket", "model", "channels"}
    | {"product", "resume", "keep_env", "loop", "relay", "rerun", "mute"}
)
_WORK_KEYS = frozenset({"model", "inbox", "pending_command", "pending_sql", "transcript", "job"})


class Probe(NamedTuple):
    """A command or query that tells what is waiting."""

    text: str
    database: Path | None  # None for a command
    every_s: float | None  # None for the fleet's interval
    timeout_s: float
    gives: str | None  # "count" or "ids"; None to tell from the answer


class Daemon(NamedTuple):
    name: str
    folder: Path  # of fleet.yaml: relative paths and commands are taken from it
    found_by: FoundBy
    target: str  # the value of that key
    policy: Policy
    job: bool = False
    inbox: Path | None = None
    probes: tuple[Probe, ...] = ()
    transcript: str | None = None
    helpers: tuple[str, ...] = ()  # command-line patterns
    start: str | None = None
    restart: str | None = None
    restart_timeout_s: float = COMMAND_TIMEOUT_S
    cwd: Path | None = None
    env_file: Path | None = None
    grace_s: float = GRACE_S
    tmux_socket: str | None = None  # a path, as for `tmux -S`, or a name, as for `tmux -L`
    model: tuple[Endpoint, ...] = ()
    model_auto: bool = False  # also take the model's endpoints from each new process
    channels: tuple[Endpoint, ...] = ()  # connections that it should always hold
    resume: bool = False  # after a restart, resume its session or run its task again
    keep_env: bool = False  # start it with the environment of the process that was ended
    loop: str | None = None  # a pattern for each run, where `target` names the loop that starts the runs
    channels_auto: bool = False  # also take the addresses that it has talked to without a break

    @property
    def watches_sockets(self) -> bool:
        return self.policy.watches_calls or bool(self.channels) or self.channels_auto


def read_daemon(name: str, node: Node, folder: Path, rulebook: Rulebook) -> Daemon:
    if not _NAME.fullmatch(name):
        node.fail("a daemon's name is up to 64 letters, digits and _ . @ + -, starting with a letter or digit.")
    fields = _with_product(node.fields(KEYS))

    def optional(key: str, read: Callable[[Node], T]) -> T | None:
        return read(fields[key]) if key in fields else None

    def path(value: Node) -> Path:
        return read_path(value, folder)

    def duration(key: str, default_s: float) -> float:
        return fields[key].parsed(parse_duration) if key in fields else default_s

    found_by, target = _process(node, fields, folder)
    _refuse_conflicts(fields, found_by)
    for item in fields["channels"].items() if "channels" in fields else ():
        if not _is_auto(item) and ("://" not in item.text() or item.parsed(parse_endpoint).port is None):
            item.fail("a channel is a network connection. Write `auto`, or addresses like tcp://irc.example.org:6697.")
    if "model" in fields and not fields["model"].items():
        fields["model"].fail("the list is empty. Write a URL like https://api.anthropic.com, or `auto`.")
    helpers = tuple(map(_helper, fields["helpers"].items())) if "helpers" in fields else ()
    return Daemon(
        name,
        folder,
        found_by,
        target,
        _policy(fields, rulebook, found_by, has_helpers=bool(helpers)),
        job=_switch(fields, "job"),
        inbox=optional("inbox", path),
        probes=tuple(_probe(key, fields[key], folder) for key in ("pending_command", "pending_sql") if key in fields),
        transcript=optional("transcript", lambda value: str(path(value))),
        helpers=helpers,
        start=optional("start", read_command),
        restart=optional("restart", read_command),
        restart_timeout_s=duration("restart_timeout", COMMAND_TIMEOUT_S),
        cwd=optional("cwd", path),
        env_file=optional("env_file", path),
        grace_s=duration("grace", GRACE_S),
        tmux_socket=optional("tmux_socket", lambda value: str(path(value)) if "/" in value.text() else value.text()),
        model=_endpoints(fields.get("model")),
        model_auto=_has_auto(fields.get("model")),
        channels=_endpoints(fields.get("channels")),
        resume=_switch(fields, "resume"),
        keep_env=_switch(fields, "keep_env"),
        loop=optional("loop", _pattern),
        channels_auto=_has_auto(fields.get("channels")),
    )


def _switch(fields: Mapping[str, Node], key: str) -> bool:
    return key in fields and fields[key].parsed(values.boolean)


def _refuse_conflicts(fields: Mapping[str, Node], found_by: FoundBy) -> None:
    way_back = fields.get("start") or fields.get("restart")
    if way_back and "loop" in fields:
        way_back.fail("a hung run is ended, and its loop starts the next. Remove this, or `loop`.")
    if way_back and _switch(fields, "job"):
        way_back.fail("a job's frozen run is ended, never started. Remove this, or `job`.")
    if "start" in fields and "restart" in fields:
        fields["restart"].fail("give `start` if we are to end and start it, or `restart` if its manager is, not both.")
    if "start" in fields and found_by in (FoundBy.UNIT, FoundBy.CONTAINER):
        fields["start"].fail(f"a {found_by} is restarted by its own manager. Remove `start`, or use `restart`.")
    if "tmux_socket" in fields and found_by is not FoundBy.TMUX:
        fields["tmux_socket"].fail("this goes with `tmux: SESSION[:PANE]`. Add that, or remove this.")
    if _switch(fields, "relay") and "model" not in fields:
        fields["relay"].fail("the relay reaches only the daemon's `model`. Add `model: [https://api.anthropic.com]`.")


def _policy(fields: Mapping[str, Node], rulebook: Rulebook, found_by: FoundBy, *, has_helpers: bool) -> Policy:
    job = _switch(fields, "job")
    if job or "loop" in fields:
        remedy = Remedy.END
    elif "restart" in fields or found_by in (FoundBy.UNIT, FoundBy.CONTAINER):
        remedy = Remedy.MANAGER
    else:
        remedy = Remedy.START if "start" in fields or found_by is FoundBy.TMUX else Remedy.NONE
    return make_policy(
        rulebook,
        tuple(read_thresholds(fields).items()),
        read_signs(fields.get("signs")) + ((Sign.HELPERS,) if has_helpers else ()),
        remedy,
        sees_work=job or not (_WORK_KEYS - {"job"}).isdisjoint(fields),
        watches_calls="model" in fields,
        relayed=_switch(fields, "relay"),
        rerun=Rerun(fields["rerun"].choice(list(Rerun))) if "rerun" in fields else Rerun.ALWAYS,
        muted=read_muted(fields.get("mute")),
    )


def _with_product(fields: dict[str, Node]) -> dict[str, Node]:
    """The entry with the keys that its `product` stands for. A key that is written wins."""
    if (named := fields.get("product")) is None:
        return fields
    keys = dict(PRODUCTS[named.choice(PRODUCTS)].keys)
    if _WORK_KEYS.isdisjoint(fields):
        keys["model"] = _AUTO
    return {key: Node(named.source, named.line, named.key, text) for key, text in keys.items()} | fields


def _endpoints(node: Node | None) -> tuple[Endpoint, ...]:
    items = node.items() if node else []
    return tuple(dict.fromkeys(item.parsed(parse_endpoint) for item in items if not _is_auto(item)))


def _is_auto(item: Node) -> bool:
    return item.text().lower() == _AUTO


def _has_auto(node: Node | None) -> bool:
    return node is not None and any(map(_is_auto, node.items()))


def _words(node: Node) -> list[Node]:
    """A list, or words with commas or spaces between them."""
    if isinstance(node.value, str):
        return [Node(node.source, node.line, node.key, word) for word in node.value.replace(",", " ").split()]
    return node.items()


def read_muted(node: Node | None) -> tuple[Signal, ...]:
    chosen = {item.choice(list(Signal)) for item in _words(node)} if node else set()
    return tuple(signal for signal in Signal if signal in chosen)


def read_signs(node: Node | None) -> tuple[Sign, ...]:
    """The signs of life that count. A reply always does."""
    if node is None:
        return (Sign.REPLY, Sign.CPU, Sign.TCP)
    chosen = {SPELLINGS[item.choice(SPELLINGS)] for item in _words(node)}
    return tuple(sign for sign in Sign if sign in chosen or sign is Sign.REPLY)


def read_path(node: Node, folder: Path) -> Path:
    return folder / os.path.expanduser(node.text())


def read_command(node: Node) -> str:
    """A shell command, or a list of a program and its arguments."""
    if not isinstance(node.value, list):
        return node.text()
    if not node.value:
        node.fail("the command is empty.")
    return shlex.join(os.path.expanduser(word.text()) for word in node.value)


def _process(node: Node, fields: Mapping[str, Node], folder: Path) -> tuple[FoundBy, str]:
    given = [key for key in _PROCESS_KEYS if key in fields]
    if len(given) > 1:
        fields[given[1]].fail(f"`{given[0]}` already says which process this is. Keep one of the two.")
    if not given:
        if "start" not in fields:
            node.fail(
                "nothing says which process this is. Add `pidfile`, `match`, `unit`, `tmux`, `container` or `start`."
            )
        return FoundBy.START, ""
    value = fields[given[0]]
    if given[0] is FoundBy.PIDFILE:
        return given[0], str(read_path(value, folder))
    if given[0] in _FORMS and not re.fullmatch(_FORMS[given[0]][0], value.text()):
        value.fail(f"this is not a valid `{given[0]}`. Write it like {_FORMS[given[0]][1]}.")
    return given[0], _pattern(value) if given[0] is FoundBy.MATCH else value.text()


def _helper(node: Node) -> str:
    if isinstance(node.value, dict):
        node = node.fields(("match",), ("match",))["match"]
    return _pattern(node)


def _pattern(node: Node) -> str:
    """A regular expression. Spaces at its ends are kept, since `'bot '` matches less than `bot`."""
    return node.parsed(lambda _: values.pattern(str(node.value).strip("\n")))


def _probe(key: str, node: Node, folder: Path) -> Probe:
    options = ("every", "timeout", "gives")
    database = None
    if key == "pending_sql":
        if not isinstance(node.value, dict):
            node.fail("give the file and the query, like {database: queue.db, query: SELECT id FROM jobs}.")
        fields = node.fields(("database", "db", "file", "path", "query", "sql", *options))
        file = next((fields[name] for name in ("database", "db", "file", "path") if name in fields), None)
        query = fields.get("query") or fields.get("sql")
        if file is None or query is None:
            node.fail(f"`{'database' if file is None else 'query'}` is missing. Add it.")
        database, text = read_path(file, folder), query.text()
    else:
        fields = node.fields(("command", *options), ("command",)) if isinstance(node.value, dict) else {"command": node}
        text = read_command(fields["command"])
    return Probe(
        text,
        database,
        fields["every"].parsed(values.positive_duration) if "every" in fields else None,
        fields["timeout"].parsed(values.positive_duration) if "timeout" in fields else PROBE_TIMEOUT_S,
        fields["gives"].choice(("count", "ids")) if "gives" in fields else None,
    )
