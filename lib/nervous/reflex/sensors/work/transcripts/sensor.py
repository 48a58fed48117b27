"""The transcript sensor: find the file that is this process's own, and say how its turn stands."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from nervous.common.host import cwd_of
from nervous.common.text import one_line
from nervous.reflex.core.reading import OpenTurn, Result, Tool, Turn, Work
from nervous.reflex.sensors.process.programs import only_launches
from nervous.reflex.sensors.sockets.table import SocketTable
from nervous.reflex.sensors.work.transcripts import processes, results
from nervous.reflex.sensors.work.transcripts.choice import (
    AmbiguousError,
    History,
    by_open_turn,
    by_session,
    by_succession,
    without_rotated,
)
from nervous.reflex.sensors.work.transcripts.claude_sessions import (
    Session,
    other_sessions,
    own_session,
    sessions_folder,
)
from nervous.reflex.sensors.work.transcripts.cursor import Cursor, Progress, follow
from nervous.reflex.sensors.work.transcripts.folder import Folder, list_files, split_pattern
from nervous.reflex.sensors.work.transcripts.formats import claude_code, codex
from nervous.reflex.sensors.work.transcripts.processes import shared_server_problem
from nervous.reflex.sensors.work.transcripts.results import Ended
from nervous.reflex.sensors.work.transcripts.runs import Runs
from nervous.reflex.sensors.work.transcripts.standing import Verdict, doubt_of, follow_up, retry_doubt, traffic, turn_of
from nervous.reflex.sensors.work.transcripts.turns import TurnState

SAVED_FORMAT = 2
MOST_CANDIDATES = 8
# File times come from a coarser clock than a process's start.
_FILE_CLOCK_S = 0.02
# A reply's text may be recorded this long before its tool call, and the turn looks finished in between.
_BETWEEN_BLOCKS_S = 60
# Older records were written while we were not looking, and their tokens would all fall into one moment of a budget.
_FRESH_TOKENS_S = 300


class TranscriptReading(NamedTuple):
    turn: Turn
    replied: bool = False  # a new model message or tool result since the last read
    may_be_prompt: bool = False  # a prompt, or some other wait that is not recorded: page, and never kill
    failure: str | None = None  # why the turn cannot be measured, with the fix
    path: str | None = None
    doubt: str | None = None  # with `may_be_prompt`: what the silence may be, other than a hang
    advanced: bool = False  # with `replied`: it did more than repeat a tool call with the same arguments and result
    loop: str = ""  # while it does repeat one: a phrase that says so
    tool: Tool | None = None
    open_turn: OpenTurn | None = None


class _Look(NamedTuple):
    """What one read knows of the daemon."""

    pids: Collection[int]
    session: Session | None
    strangers: list[Session]
    same_process: bool  # as at the last read
    since: float  # anything written earlier is a predecessor's
    now: float


class TranscriptSensor:
    def __init__(self, pattern: str, saved: object, *, resident: bool) -> None:
        """`saved` is what `save` gave, or None. A `resident` sensor lives on, and so can use file events."""
        self._pattern = pattern
        self._root, self._parts = split_pattern(pattern)
        self._folder = Folder(self._root, self._parts, resident=resident) if self._parts else None
        self._runs = Runs(self._root, self._parts)
        self._ended: list[Ended] = []  # and not yet taken
        self._cursors: dict[str, Cursor] = {}
        self._dormant: dict[str, Cursor] = {}  # predecessors' files, as they stood before this process wrote to them
        self._first_names: dict[int, str] = {}  # by inode, of the files that we have followed
        self._path: str | None = None
        self._foreign: list[str] = []
        self._started_at = self._first_look_at = self._error_at = self._subagent_at = 0.0
        with suppress(TypeError, ValueError, KeyError, AttributeError):
            self._restore(saved)

    def read(
        self,
        pids: Collection[int],
        started_at: float,
        has_terminal: bool,
        now: float,
        sockets: SocketTable | None = None,
    ) -> TranscriptReading:
        """`pids` is the daemon's process tree, root first. Times are epoch seconds."""
        first_read = not self._first_look_at
        # A start time that is worked out from the boot time wobbles a little.
        same_process = not first_read and abs(started_at - self._started_at) < 0.005
        if not same_process:
            self._started_at, self._first_look_at, self._path, self._foreign = started_at, now, None, []
        since = self._started_at - _FILE_CLOCK_S
        try:
            written = self._written_since(since)
            if not same_process:
                self._mark_earlier_files()
            folder = next(filter(None, map(sessions_folder, [*written, self._pattern])), None)
            session = own_session(folder, pids, started_at) if folder else None
            strangers = other_sessions(folder, pids) if folder and self._folder and written else []
            look = _Look(pids, session, strangers, same_process, since, now)
            path, progress = self._catch_up(written, look)
        except OSError as error:
            where, why = error.filename or self._pattern, error.strerror or error
            return _failed(f"cannot read the transcript {where}: {why}. Check `transcript` and the file's permissions.")
        except AmbiguousError as error:
            return _failed(
                f"two transcripts are live, {error.args[0]} and {error.args[1]}, and either may be this daemon's. "
                "Give it a folder of its own, or narrow `transcript` to its file."
            )
        self._path = path or self._path
        if wrote_at := self._subagent_wrote(path):
            progress = progress._replace(replied_at=wrote_at, advanced=True)
        told = self._judge(path, progress, look, has_terminal, sockets or SocketTable())
        replied = not (first_read or told.failure) and (progress.replied_at or 0) >= since
        return told._replace(replied=replied, advanced=replied and progress.advanced)

    def take_results(self, *, job: bool, now: float) -> tuple[Result, ...]:
        """The work that has ended since they were last taken. A job's are read whether or not it is running."""
        ended, self._ended = self._runs.read(now) if job else self._ended, []
        fresh_at = now - _FRESH_TOKENS_S
        return results.merged(result if at >= fresh_at else result._replace(tokens=None) for at, result in ended)

    def _judge(
        self, path: str | None, progress: Progress, look: _Look, has_terminal: bool, sockets: SocketTable
    ) -> TranscriptReading:
        cursor = self._cursors[path] if path else None
        turn, doubt = turn_of(cursor, look.session, look.since, look.now), None
        if problem := self._problem(path, turn, look.pids, look.session):
            return _failed(problem, path)
        if cursor is None:
            return TranscriptReading(turn)
        state = cursor.state if cursor.state.at >= look.since else TurnState()
        ended = [each for each in progress.ended if each.at >= look.since]
        if state.request_within_s and not state.calls:
            turn, doubt = _by_sockets(state, turn, look.pids, sockets, look.now)
            if state.error and turn is Turn.DONE:  # the retry never came
                ended.append(Ended(state.at, results.failure(Work.TURN, state.error)))
        self._keep(ended)
        if turn is Turn.AWAITING_MODEL:
            doubt = doubt or doubt_of(cursor, look.session, has_terminal)
            doubt = doubt or retry_doubt(look.pids, sockets, look.now - cursor.state.at)
        told = TranscriptReading(turn, may_be_prompt=doubt is not None, path=path, doubt=doubt)
        return _with_progress(told, cursor, state, look.now)

    def _subagent_wrote(self, path: str | None) -> float | None:
        """When, if a subagent that the turn waits for has written to its own file since the last read."""
        if path is None or not any(call.name in claude_code.SUBAGENT_TOOLS for call in self._cursors[path].state.calls):
            return None
        with suppress(OSError):
            files = list_files(f"{path.removesuffix('.jsonl')}/subagents", ["**", "*.jsonl"])
            if (newest_at := max(files.values(), default=0)) > self._subagent_at:
                self._subagent_at = newest_at
                return newest_at
        return None

    def _keep(self, ended: list[Ended]) -> None:
        """Less what was told up to the last failed turn, which a file that is read afresh would tell again."""
        failed = [index for index, each in enumerate(ended) if each.result.error and each.result.work is Work.TURN]
        told = next((index + 1 for index in reversed(failed) if ended[index].at == self._error_at), 0)
        self._ended += ended[told:]
        if failed:
            self._error_at = ended[failed[-1]].at

    def save(self) -> object:
        return {
            "format": SAVED_FORMAT,
            "pattern": self._pattern,
            "times": [self._started_at, self._first_look_at, self._error_at],
            "path": self._path,
            "foreign": list(self._foreign),
            "cursors": {path: cursor.to_json() for path, cursor in sorted(self._cursors.items())},
            "dormant": {path: cursor.to_json() for path, cursor in sorted(self._dormant.items())},
            "subagent_at": self._subagent_at,
            "runs": self._runs.save(),
            "first_names": [list(pair) for pair in self._first_names.items()],
        }

    def close(self) -> None:
        if self._folder:
            self._folder.close()

    def _restore(self, saved: Any) -> None:
        """The saved state is only a cache, so the caller starts afresh if anything in it is unexpected."""
        if saved["format"] == SAVED_FORMAT and saved["pattern"] == self._pattern:
            cursors = {path: Cursor.from_json(cursor) for path, cursor in saved["cursors"].items()}
            started_at, first_look_at, error_at = map(float, saved["times"])
            self._path, self._foreign, self._cursors = saved["path"], list(saved["foreign"]), cursors
            self._started_at, self._first_look_at, self._error_at = started_at, first_look_at, error_at
            self._dormant = {path: Cursor.from_json(cursor) for path, cursor in saved["dormant"].items()}
            self._first_names = {int(inode): str(path) for inode, path in saved["first_names"]}
            self._runs = Runs(self._root, self._parts, saved["runs"])
            self._subagent_at = float(saved["subagent_at"])

    def _mark_earlier_files(self) -> None:
        """Without timestamps, one line added to a predecessor's file would make its open turn look like a new one."""
        known, self._dormant = self._dormant | self._cursors, {}
        self._cursors = known
        for path in self._folder.earlier if self._folder else ():
            with suppress(OSError):
                self._dormant[path] = follow(path, known.get(path))[0]

    def _written_since(self, since: float) -> dict[str, float]:
        if self._folder:
            return self._folder.written_since(since, frozenset(self._cursors))
        try:
            status = os.stat(self._root)
        except FileNotFoundError:
            # An agent makes its file with the first prompt. It is a fault to lose it in the middle of a turn.
            cursor = self._cursors.get(self._path or "")
            if cursor and turn_of(cursor, None, since, 0.0) is not Turn.DONE:
                raise
            return {}
        return {self._root: status.st_mtime}

    def _catch_up(self, written: dict[str, float], look: _Look) -> tuple[str | None, Progress]:
        """Read what is new in the files that may be the daemon's, and choose among them."""
        paths, held = self._candidates(written, look) if self._folder else (list(written), False)
        not_before = look.since if look.same_process else 0.0
        known = self._dormant | self._cursors
        followed = {path: follow(path, known.get(path), not_before) for path in paths}
        self._cursors = {path: cursor for path, (cursor, _) in followed.items()}
        self._dormant = {path: cursor for path, cursor in self._dormant.items() if path not in followed}
        cursors = without_rotated(self._cursors, self._first_names)
        if not self._folder:
            chosen = next(iter(cursors), None)
        elif look.session:
            chosen = by_session(cursors, look.session, look.strangers)
        elif held:
            chosen = by_open_turn(_without_subagents(cursors), look.since)
        else:
            history = History(self._path, look.since, self._first_look_at, look.now)
            chosen = by_succession(_likely(cursors, look.pids), history)
        if chosen is None:
            return None, Progress()
        if self._folder and (inode := cursors[chosen].inode) not in self._first_names:
            self._first_names = dict([*self._first_names.items(), (inode, chosen)][-MOST_CANDIDATES:])
        progress = followed[chosen][1]
        if self._path in followed and self._path != chosen:
            # The daemon has moved to a new file: what it last wrote in the old one still counts.
            last = followed[self._path][1]
            replied_at, advanced = progress.replied_at or last.replied_at, progress.advanced or last.advanced
            progress = Progress(replied_at, advanced, last.ended + progress.ended)
        return chosen, progress

    def _candidates(self, written: dict[str, float], look: _Look) -> tuple[list[str], bool]:
        """The files worth reading, and whether the daemon holds them open."""
        own_name = look.session.file_name if look.session else None
        claimed = {stranger.file_name for stranger in look.strangers} - {own_name}
        paths = [path for path in written if os.path.basename(path) not in claimed and "/subagents/" not in path]
        paths.sort(key=lambda path: (os.path.basename(path) == own_name, written[path]), reverse=True)
        if look.session or not paths:
            return paths[:MOST_CANDIDATES], False
        if held := processes.open_for_writing(look.pids, paths[:256]):
            return [path for path in paths if path in held][:MOST_CANDIDATES], True
        paths = [path for path in paths if path not in self._foreign][:MOST_CANDIDATES]
        # Searching every process's descriptors is slow, so it is done once for a file.
        if new := [path for path in paths if path not in self._cursors or not look.same_process]:
            foreign = processes.open_for_writing(processes.others(look.pids), new)
            self._foreign = [*self._foreign, *sorted(foreign)][-4 * MOST_CANDIDATES :]
        return [path for path in paths if path not in self._foreign], False

    def _problem(self, path: str | None, turn: Turn, pids: Collection[int], session: Session | None) -> str | None:
        """Why the turn that we read cannot be relied on."""
        if path is None:
            if session and session.status == "busy":
                return f"Claude Code is at work, but {session.file_name} is not at {self._pattern}. Widen `transcript`."
            # A Codex terminal that only talks to a shared server has no file of its own: we saw the server's.
            return shared_server_problem(pids, None) if self._foreign else None
        name = self._cursors[path].head.format
        if turn is Turn.UNKNOWN and name:
            return f"the last records of {path} are damaged, or say nothing of the turn. The next message mends it."
        if turn is Turn.UNKNOWN:
            return f"{path} is not a Claude Code, Codex, pi or OpenAI-style transcript. See `nervous transcript`."
        return shared_server_problem(pids, path) if name == codex.NAME and turn is Turn.AWAITING_MODEL else None


def _with_progress(told: TranscriptReading, cursor: Cursor, state: TurnState, now: float) -> TranscriptReading:
    totals = cursor.totals
    open_turn = OpenTurn(str(totals.turn_at), totals.turn_tokens or None)
    if told.turn is Turn.DONE:
        # The record of a turn's tool calls is kept until something says that the turn is over.
        between_blocks = bool(state.recent.finished) and now - state.at < _BETWEEN_BLOCKS_S
        return told._replace(open_turn=open_turn if between_blocks else None)
    repeated = one_line(state.recent.repeated)
    loop = repeated and f"it keeps calling `{repeated}` with the same arguments, and getting the same result"
    return told._replace(loop=loop, tool=results.awaited(state, totals, cursor.head.format), open_turn=open_turn)


def _by_sockets(state: TurnState, recorded: Turn, pids: Collection[int], sockets: SocketTable, now: float) -> Verdict:
    """The turn, where the records leave it open whether it goes on. Only pi's own code ends one without a record."""
    if state.phase is not Turn.DONE and not any(map(processes.may_run_pi, pids)):
        return Verdict(recorded)
    if (connections := traffic(pids, sockets)) is not None:
        return follow_up(state, connections, now - state.at)
    unseen = "a tool may have ended its turn, and its sockets, which would show that, cannot be read"
    return Verdict(recorded, unseen if recorded is Turn.AWAITING_MODEL else None)


def _without_subagents(cursors: dict[str, Cursor]) -> dict[str, Cursor]:
    return {path: cursor for path, cursor in cursors.items() if not cursor.head.subagent}


def _likely(cursors: dict[str, Cursor], pids: Collection[int]) -> dict[str, Cursor]:
    """Without subagents' files, those that are no transcripts, and those of agents at work in other folders."""
    main = _without_subagents(cursors)
    main = {path: cursor for path, cursor in main.items() if cursor.state.at or cursor.head.format} or main
    if not any(cursor.head.cwd for cursor in main.values()):
        return main
    cwds = {cwd_of(pid) for pid in pids} - {None}
    here = {path: cursor for path, cursor in main.items() if not cursor.head.cwd or cursor.head.cwd in cwds}
    # A program of the operator's own may record any folder, but these agents record the one that they run in.
    if here or (cwds and any(map(processes.agent_of, pids))):
        return here
    # All of a user's Codex sessions share one folder, and between its runs a shell loop has none of its own.
    is_between_runs = all(only_launches(processes.proc_fields(pid, "cmdline") or [""]) for pid in list(pids)[:1])
    return {path: cursor for path, cursor in main.items() if not (is_between_runs and cursor.head.format == codex.NAME)}


def _failed(why: str, path: str | None = None) -> TranscriptReading:
    return TranscriptReading(Turn.UNKNOWN, failure=why, path=path)
