"""A snapshot, for a terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from nervous.common.times import format_duration

_FRAMES = 25


def render(snapshot: Mapping[str, Any]) -> Iterator[str]:
    yield f"Likely cause: {snapshot['cause']}"
    yield f"Fingerprint {snapshot['fingerprint']}, captured in {snapshot['took_s']}s"
    for process in snapshot["processes"]:
        yield ""
        yield f"pid {process['pid']} [{process['state']}] {process['command'] or process['name']}"
        waits = Counter(
            thread["waiting_on"] or (f"in {thread['waiting_in']}" if thread["waiting_in"] else f"[{thread['state']}]")
            for thread in process["threads"]
        )
        yield f"  threads: {', '.join(f'{count} {wait}' for wait, count in waits.most_common()) or 'none seen'}"
        for stack in process["stacks"]:
            others = stack.get("threads", 1) - 1
            yield f"  {stack['name'] or 'thread'}" + (f", and {others} more like it" if others else "")
            for frame in stack["frames"][:_FRAMES]:
                yield f"    {frame['function']}  {frame['file']}:{frame['line']}"
            if len(stack["frames"]) > _FRAMES:
                yield f"    and {len(stack['frames']) - _FRAMES} more frames"
    yield from _section("Model calls", [_call(call) for call in snapshot.get("calls", [])])
    yield from _section("Sockets", [_socket(socket) for socket in snapshot["sockets"]])
    yield from _section("Waiting, oldest first", snapshot.get("waiting", []))
    yield from _section("The transcript's tail", snapshot["transcript_tail"])
    yield from _section("Its last output", snapshot["log_tail"])
    yield from _section("Not captured", [f"{part}: {why}" for part, why in snapshot["missing"].items()])


def _section(title: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield ""
        yield title
        yield from (f"  {line}" for line in lines)


def _call(call: Mapping[str, Any]) -> str:
    return f"{call.get('reason')}{', through the relay' if call.get('relayed') else ''}"


def _socket(socket: Mapping[str, Any]) -> str:
    if socket["state"] == "LISTEN":
        return f"pid {socket['pid']} listening on {socket['local']}, {socket['recv_queue']} waiting to be accepted"
    heard = socket["last_received_s"]
    last = f", the last {format_duration(heard)} ago" if socket["bytes_received"] and heard is not None else ""
    return (
        f"pid {socket['pid']} {socket['local']} -> {socket['remote']} {socket['state']}:"
        f" {socket['bytes_received'] or 0} B received{last}; {socket['recv_queue']} B unread,"
        f" {socket['send_queue']} B unacknowledged"
    )
