"""Messages that are too large, too deep or malformed, and the forms that people type."""

import asyncio
import itertools
import json
import subprocess
from contextlib import ExitStack, closing

import pytest

from pod_server import limits
from tests.pod.wire import HELLO, LocalPod, StdioClient, environment, sdk_client
from tests.support.tools import NERVOUS

CALL = b'{"jsonrpc":"2.0","method":"tools/call","params":{"name":"save_event","arguments":{"gloss":%s}},"id":7}'
REFUSED = {
    "large": (CALL % (b'"' + b"x" * 3 * limits.REQUEST_BYTES + b'"'), 413, "too large"),
    "deep": (CALL % (b"[" * 100 + b"]" * 100), 400, "nested too deeply"),
    "deeper than the stack": (CALL % (b"[" * 200_000 + b"]" * 200_000), 400, "nested too deeply"),
    "not JSON": (CALL % b"'x'", 400, "not JSON"),
    "not UTF-8": (CALL % b'"caf\xe9"', 400, "not JSON"),
    "half an emoji": (CALL % b'"cut short \\ud83d"', 400, "cut short"),
}


def test_stdio_refuses_by_id_and_goes_on(stdio):
    for line, _, words in REFUSED.values():
        stdio.send(line)
        reply = stdio.receive()
        assert reply["id"] == 7 and words in reply["error"]["message"]
        assert stdio.call("get_events", user_id="ana")["events"] == []


@pytest.mark.parametrize("case", REFUSED)
def test_http_refuses_with_the_cause(server, case):
    body, status, words = REFUSED[case]
    for sent in (body, iter([body])):  # With a length, and in chunks.
        got, reply = server.post(server.admin, sent)
        assert got == status and words in reply["error"]["message"]


def test_a_body_declared_too_large_is_refused_before_it_is_sent(server):
    assert server.post(server.admin, None, {"Content-Length": str(10**12)})[0] == 413


def test_no_malformed_message_stalls_stdio_or_shifts_its_replies(stdio):
    absent = object()
    fields = {
        "jsonrpc": ["2.0", "1.0", absent],
        "id": [1, None, 1.5, True, absent],
        "method": ["ping", "notifications/cancelled", "tools/call", 5, absent],
        "params": [{"_meta": 5}, [], None, absent],
        "error": [{"code": 1, "message": "x"}, absent],
    }
    for number, values in enumerate(itertools.product(*fields.values())):
        message = {name: value for name, value in zip(fields, values, strict=True) if value is not absent}
        stdio.send(json.dumps(message).encode())
        stdio.send(b'{"jsonrpc":"2.0","id":"after-%d","method":"ping"}' % number)
        if (reply := stdio.receive())["id"] in (1, None):
            reply = stdio.receive()
        assert reply == {"jsonrpc": "2.0", "id": f"after-{number}", "result": {}}, message


def test_piped_requests_are_all_answered_before_the_server_ends(home):
    hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO}
    bare = {"method": "tools/call", "params": {"name": "update_session", "arguments": {"user_id": "ana"}}}
    lines = "\ufeff" + "\r\n\r\n".join(map(json.dumps, [hello, bare, bare, bare]))
    done = subprocess.run([NERVOUS, "pod", "serve"], env=environment(home), input=lines.encode(), capture_output=True)
    _, *replies = map(json.loads, done.stdout.splitlines())
    assert [reply["result"]["structuredContent"]["pod"]["sessions"] for reply in replies] == [1, 2, 3]
    assert (done.returncode, done.stderr) == (0, b"")


def test_stdios_shortcut_answers_as_the_sdk_does(stdio):
    call = {"name": "get_events", "arguments": {"user_id": "ana"}}
    first, second = (stdio.request("tools/call", call | {"_meta": {"progressToken": token}}) for token in (1, 2))
    assert first == second and first["result"]["structuredContent"]["events"] == []
    assert "error" in stdio.request("tools/call", call | {"arguments": []})


@pytest.mark.parametrize("content_type", ["application/json", "application/x-www-form-urlencoded"])
@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
def test_a_bare_call_gets_a_plain_reply(server, content_type, path):
    call = {"method": "tools/call", "params": {"name": "get_events", "arguments": {"user_id": "nobody"}}}
    status, reply = server.post(server.admin, call, {"Content-Type": content_type, "Accept": "*/*"}, path)
    assert (status, reply["jsonrpc"], reply["result"]["structuredContent"]["events"]) == (200, "2.0", [])


def test_an_export_that_sse_cannot_carry_names_the_command(server):
    with closing(LocalPod(server.home, "big")) as pod:
        for number in range(40):
            pod.save(f"note-{number}", "é" * 10_000)

    async def export(transport):
        async with sdk_client(transport, server) as client:
            assert (await client.call_tool("get_events", {"user_id": "big"})).structured_content["next_cursor"]
            return await client.call_tool("export_pod", {"user_id": "big"})

    assert "nervous pod export" in asyncio.run(export("sse")).content[0].text
    assert len(asyncio.run(export("http")).structured_content["events"]) == 40


def test_a_key_may_hold_only_so_many_streams(server):
    headers, statuses = {"Authorization": f"Bearer {server.key()}", "Accept": "text/event-stream"}, []
    with ExitStack() as streams:
        for _ in range(limits.SSE_STREAMS_PER_KEY + 1):
            stream = streams.enter_context(server.connect())
            stream.request("GET", "/mcp", None, headers)
            statuses.append(streams.enter_context(stream.getresponse()).status)
    assert statuses == [200] * limits.SSE_STREAMS_PER_KEY + [429]


def test_the_core_tools_are_a_dozen_and_cover_the_instructions(home, pod):
    with closing(StdioClient.for_pod(home, "--tools", "core", "--pod", "ana")) as client:
        served = {each["name"] for each in client.request("tools/list", {})["result"]["tools"]}
        instructions = client.greeting["instructions"]
        left_out = client.request("tools/call", {"name": "get_fleet_status"})["result"]
        assert client.request("resources/list", {})["result"]["resources"] == []
    assert len(served) == 12 and '"ana"' in instructions
    assert {name for name in pod.service.tools if f" {name} " in instructions} <= served
    assert "--tools all" in left_out["content"][0]["text"]
