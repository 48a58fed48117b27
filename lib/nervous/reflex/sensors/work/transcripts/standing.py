"""Correct a transcript's turn with what is known of the live process and its sockets."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from nervous.reflex.core.reading import Turn
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.sockets.descriptors import foreign_namespace, socket_inodes
from nervous.reflex.sensors.sockets.table import SocketTable
from nervous.reflex.sensors.work.transcripts.claude_sessions import RETRY_VARIABLE, Session, retries_without_end
from nervous.reflex.sensors.work.transcripts.cursor import Cursor
from nervous.reflex.sensors.work.transcripts.formats import claude_code, codex
from nervous.reflex.sensors.work.transcripts.processes import agent_of
from nervous.reflex.sensors.work.transcripts.turns import TurnState


def turn_of(cursor: Cursor | None, session: Session | None, since: float, now: float) -> Turn:
    if session and session.status == "waiting":
        return Turn.AWAITING_HUMAN
    if cursor is None or (cursor.state.at < since and cursor.head.format):
        return Turn.DONE
    turn = cursor.state.turn(now)
    # Escape, pressed before the model's first word, leaves no record.
    return Turn.DONE if session and session.status == "idle" and turn is Turn.AWAITING_MODEL else turn


def doubt_of(cursor: Cursor, session: Session | None, has_terminal: bool) -> str | None:
    """Why an unanswered turn may be a wait that the agent does not record, and not a hang."""
    if session and retries_without_end(session):
        return f"it runs with {RETRY_VARIABLE}, and may be waiting out a usage limit"
    if has_terminal and cursor.state.bare:
        return "it may be running a `!` shell line or compacting"
    can_prompt = has_terminal and cursor.head.format == claude_code.NAME and not cursor.headless
    if can_prompt and not (session and session.status == "busy"):
        return "it may be waiting at a permission prompt"
    return None


# A record and the request that follows it are this close together.
SLACK_S = 5.0
# Claude Code keeps its connection while it waits: ten times at most, for up to about 75 s each.
LONGEST_WAIT_S = 90.0
ALL_WAITS_S = 900.0


class Traffic(NamedTuple):
    """How long ago one connection last carried data."""

    sent_s: float
    received_s: float


def retry_doubt(pids: Collection[int], table: SocketTable, unanswered_s: float) -> str | None:
    """Why an unanswered turn may be a back-off, which Codex and recent Claude Code do not record."""
    agents = [pid for pid in pids if agent_of(pid) in (claude_code.NAME, codex.NAME)]
    connections = traffic(agents, table) if agents else None
    return None if connections is None else backoff_doubt(connections, unanswered_s)


def backoff_doubt(connections: Iterable[Traffic], unanswered_s: float) -> str | None:
    in_use = [each for each in connections if min(each) <= unanswered_s + SLACK_S]
    if not in_use:
        return "it has no request in flight, and may be waiting to retry one"
    # Past the last of its retries, what it still sends is chatter, unless it is being sent just now.
    recent_s = LONGEST_WAIT_S if unanswered_s < ALL_WAITS_S else SLACK_S
    if min(each.sent_s for each in in_use) < min(recent_s, unanswered_s - SLACK_S):
        return "it has lately sent another request, and may be backing off between retries"
    return None


def traffic(pids: Collection[int], table: SocketTable) -> list[Traffic] | None:
    """The connections of these processes, or None if they cannot be read.

    Those with both ends among them are left out, such as Codex's to its own tool server.
    """
    try:
        if any(map(foreign_namespace, pids)):
            return None
        sockets = [found for pid in pids for inode in socket_inodes(pid) if (found := table.by_inode().get(inode))]
    except (SensorError, OSError):
        return None  # the TCP sensor meets the same failure, and reports it
    own_ends = {each.local for each in sockets}
    return [
        Traffic(each.last_sent_ms / 1000, each.last_received_ms / 1000)
        for each in sockets
        if each.remote not in own_ends and each.last_sent_ms is not None and each.last_received_ms is not None
    ]


class Verdict(NamedTuple):
    turn: Turn
    doubt: str | None = None  # why a silence may not be a hang, in which case it is paged about and not killed


def follow_up(state: TurnState, connections: Collection[Traffic], age_s: float) -> Verdict:
    """Whether a turn went on, where pi's transcript does not say. `age_s` is the age of the last record.

    pi records nothing when a tool ends the turn with `terminate`, or when a person cancels a retry. Its older versions
    do not record that a failed call will be retried. In each case the turn is open only if a request followed.
    """
    used = [each for each in connections if _used_since(each, age_s)]
    if any(age_s - each.sent_s <= state.request_within_s for each in used):
        return Verdict(Turn.AWAITING_MODEL)
    if age_s < state.request_within_s:
        return Verdict(Turn.BACKOFF if state.error else Turn.TOOL_RUNNING)
    if used and state.phase is Turn.AWAITING_MODEL:
        return Verdict(Turn.AWAITING_MODEL, "its turn may be over, and its requests since then may be for other work")
    return Verdict(Turn.DONE)


def _used_since(connection: Traffic, age_s: float) -> bool:
    # The two clocks are not read at the same instant, so an unanswered request is given some slack.
    unanswered = connection.sent_s < connection.received_s
    return min(connection) < age_s + SLACK_S * unanswered
