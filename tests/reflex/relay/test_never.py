"""What the relay must never do, and what it does with input that is wrong or too large."""

import gzip
import json
import os
import signal
import socket
import sqlite3
import threading
from contextlib import closing

import psutil
import pytest

from nervous.reflex.relay.bodies import MIB, REPLY_LIMIT_BYTES, REQUEST_LIMIT_BYTES, TOTAL_LIMIT_BYTES
from nervous.reflex.store.calls import Outcome
from tests.agents.standins.messages import FALSE_START, Act, Message
from tests.reflex.relay.rig import END, KEY, QUICK, WHOLE, chunk, head, receive, request_for, token
from tests.support.model import Model
from tests.support.tools import wait_for

WITH_EFFECTS = [
    ("anthropic", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
    ("anthropic", {"tools": [{"type": "a_tool_of_next_year"}]}),
    ("anthropic", {"mcp_servers": [{"type": "url", "url": "https://example.org"}]}),
    ("anthropic", {"container": "container_1"}),
    ("anthropic", {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
    ("chat", {"next_years_conversation_handle": "c1"}),
    ("chat", {"web_search_options": {}}),
    ("chat", {"model": "vendor/model:online"}),
    ("chat", {"tools": [{"type": "mcp"}]}),
    ("responses", {"tools": [{"type": "function", "name": "f"}, {"type": "mcp", "server_label": "shop"}]}),
    ("responses", {"tools": [{"type": "code_interpreter"}]}),
    ("responses", {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}),
    ("responses", {"conversation": "conv_1"}),
    ("responses", {"previous_response_id": "resp_1"}),
    ("responses", {"prompt": {"id": "pmpt_1"}}),
    ("responses", {"background": True}),
    ("gemini", {"tools": [{"googleSearch": {}}]}),
    ("gemini", {"cachedContent": "cachedContents/1"}),
]


def answers(*pieces):
    return lambda _: iter(pieces)


def raw(rig, data):
    with socket.create_connection(("127.0.0.1", rig.port)) as connection:
        connection.sendall(data)
        return connection.makefile("rb").readline()


def test_what_may_have_an_effect_is_sent_once_and_is_not_held(rig, wire):
    provider = wire(answers(head(), chunk(token("half"))))
    bot = rig.add(provider.url)
    said = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "hi"}]}
    unknown = [("/v1/threads/t/messages", said), ("/v1/batches", said), ("/v1/messages/batches", said)]
    unread = [
        ("/v1/chat/completions", b"{not json"),
        ("/v1/messages", {"messages": 7}),
        ("/v1/responses", b"[" * 10**5),
    ]
    requests = [*(request_for(api, "hi", **more) for api, more in WITH_EFFECTS), *unknown, *unread]
    for number, request in enumerate(requests, 1):
        got = receive(bot.send(*request))
        assert (got.body, got.whole, len(provider.requests)) == (token("half"), False, number), request
    assert not receive(bot.send("/v1/files/1", None, method="DELETE")).whole
    assert len(provider.requests) == len(requests) + 1 and not bot.log("hedge")


def test_a_request_that_got_no_reply_is_not_repeated_by_the_http_library(rig, wire):
    provider = wire(answers())
    assert receive(rig.add(provider.url).send("/v1/files/1", None, method="DELETE")).status is None
    assert len(provider.requests) == 1


def test_no_attempt_changes_the_request(rig, wire):
    provider = wire(lambda number: iter([head(Set_Cookie="a=b"), *[chunk(WHOLE) + END] * (number == 3)]))
    body = b'{ "messages":[],\n "stream" : true, "model":"m", "n": 1.50, "x": "\\u00e9\xc3\xa9" }'
    headers = {"anthropic-beta": "a,b", "Accept-Encoding": "gzip, br", "Connection": "x-hop", "X-Hop": "1"}
    target = "/v1//a%2Fb/../chat/completions?api-version=1&q=%41+b"
    assert receive(rig.add(provider.url).send(target, body, headers)).body.endswith(WHOLE)
    for line, got, sent in provider.requests:
        assert (line, sent) == (f"POST {target} HTTP/1.1\r\n".encode(), body)
        assert dict(got) == {
            "Host": provider.url.removeprefix("http://"),
            "Authorization": f"Bearer {KEY}",
            "Content-Type": "application/json",
            "Content-Length": str(len(body)),
            "anthropic-beta": "a,b",
            "Accept-Encoding": "gzip, br",
        }
    assert len(provider.requests) == 3


def test_an_error_status_goes_to_the_client_as_it_came(rig, wire):
    body = b'{"error": {"type": "rate_limit_error", "message": "slow down"}}'
    provider = wire(answers(head(429, "application/json", Retry_After="7"), chunk(body), END))
    bot = rig.add(provider.url)
    got = bot.ask("hello")
    assert (got.status, got.headers["Retry-After"], got.body, got.whole) == (429, "7", body, True)
    assert len(provider.requests) == 1 and bot.calls(1)[0].outcome is Outcome.FAILED
    assert [(each.status, each.error) for each in bot.read().results] == [(429, "rate_limit_error")]


def test_the_kind_of_an_error_is_read_though_the_client_leaves_at_its_status(rig, wire):
    left = threading.Event()

    def answer(_):
        yield head(401, "application/json")
        left.wait()
        yield chunk(b'{"error": {"type": "authentication_error"}}') + END

    bot = rig.add(wire(answer).url)
    call = bot.begin("hello")
    call.getresponse().close()
    call.close()
    left.set()
    assert bot.calls(1)[0].error == "authentication_error"


def test_no_200_is_sent_before_the_providers(rig, wire):
    go_on = threading.Event()
    bot = rig.add(wire(lambda _: go_on.wait() and iter([head(529) + END])).url)
    call = bot.begin("hello")
    bot.until_in_flight(lambda call: call.age_s > 1.3)
    go_on.set()
    assert receive(call).status == 529


def test_an_error_in_the_request_itself_is_not_tried_again(rig, wire):
    event = b'data: {"error": {"code": "context_length_exceeded"}}\n\n'
    provider = wire(answers(head(), chunk(event), END))
    assert rig.add(provider.url).ask("hello").body.endswith(event)
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    "pieces",
    [
        [head(), chunk(token("half"))],
        [head(), chunk(token("half")), END],
        [head(), END],
        [head(), chunk(token("half")[:20]), END],
        [head(Transfer_Encoding=None), token("half")],
        [head(), chunk(token("half")), b"not a chunk\r\n"],
        [head(200, "application/json", Transfer_Encoding=None), b'{"choices": [{"half'],
        [head(200, "application/json", Transfer_Encoding=None, Content_Length=99), b'{"half": 1}'],
        [b"half of nothing like HTTP\r\n\r\n"],
    ],
)
def test_when_every_attempt_ends_short_the_connection_is_broken(rig, wire, pieces):
    provider = wire(answers(*pieces))
    bot = rig.add(provider.url)
    got = bot.ask("hello")
    assert not got.whole and b"half" not in got.body
    assert len(provider.requests) == 3 and bot.calls(1)[0].outcome is Outcome.LOST


@pytest.mark.parametrize("armed", [True, False])
def test_a_malformed_chunk_in_the_middle_of_a_stream_breaks_it(rig, wire, armed):
    go_on = threading.Event()

    def answer(_):
        yield head() + chunk(token("half"))
        go_on.wait()
        yield b"not a chunk\r\n"
        yield None

    bot = rig.add(wire(answer).url, armed=armed, hedge_after="1h", freeze_after="1h")
    call = bot.begin("hello")
    bot.until_in_flight(lambda call: call.replied)
    go_on.set()
    assert not receive(call).whole


def test_when_every_attempt_ends_in_an_error_event_the_client_gets_only_that(rig, model):
    bot = rig.add(model.url)
    got = bot.ask(Message("bad-1", Act.ERROR, once=False), "anthropic")
    assert "overloaded_error" in got.text and FALSE_START[0] not in got.text and not got.whole
    assert bot.calls(1)[0].outcome is Outcome.FAILED


def test_a_released_reply_that_ends_short_is_broken_off(rig, wire):
    got = rig.add(wire(answers(head(), chunk(token("half")), None)).url, hold_for="0s").begin("hello").getresponse()
    assert got.readline() == token("half")[:-1]
    got.close()
    go_on = threading.Event()

    def answer(_):
        yield head() + chunk(token("half"))
        go_on.wait()
        yield END

    bot = rig.add(wire(answer).url, hold_for="0s")
    call = bot.begin("hello")
    bot.until_in_flight(lambda call: call.replied)
    go_on.set()
    assert not receive(call).whole


@pytest.mark.parametrize("armed", [True, False])
def test_a_stream_in_no_known_format_is_passed_on(rig, wire, armed):
    body = b"\xff\xfe<html>\r\rdata: {]\n\n\x00"
    provider = wire(answers(head(), chunk(body), END))
    got = rig.add(provider.url, armed=armed).ask("hello")
    assert (got.body, got.whole, len(provider.requests)) == (body, True, 1)


def test_in_shadow_each_byte_is_passed_on_as_it_comes(rig, wire):
    packed, taken = gzip.compress(WHOLE), threading.Semaphore(0)
    pieces = [packed[at : at + 7] for at in range(0, len(packed), 7)]

    def answer(_):
        yield head(Content_Encoding="gzip", X_Request_Id="r1")
        for piece in pieces:
            taken.acquire()
            yield chunk(piece)
        yield END

    provider = wire(answer)
    bot = rig.add(provider.url, hedge_after=QUICK, armed=False)
    response = bot.begin("hello").getresponse()
    assert (response.headers["Content-Encoding"], response.headers["X-Request-Id"]) == ("gzip", "r1")
    assert wait_for(lambda: bot.log("would_hedge"), "the entry")[0]["cause"] == "stalled"
    for piece in pieces:
        taken.release()
        assert response.read1() == piece
    assert response.read() == b""
    (call,) = bot.calls(1)
    assert (call.outcome, call.would_hedge, len(provider.requests)) == (Outcome.ANSWERED, True, 1)


def test_in_shadow_a_break_comes_after_the_bytes_before_it(rig, wire):
    bot = rig.add(wire(answers(head() + chunk(token("half")))).url, armed=False)
    assert bot.ask("hello")[2:] == (token("half"), False)
    assert (bot.calls(1)[0].outcome, bot.log("would_hedge")[0]["cause"]) == (Outcome.LOST, "reset")


def test_no_key_prompt_or_reply_is_stored_or_logged(own_rig, wire):
    error = json.dumps({"error": {"type": f"bad key {KEY}", "message": f"{KEY} a-private-prompt"}}).encode()
    replies = [chunk(token("a-private-reply")), chunk(token("a-private-reply") + WHOLE) + END]
    provider = wire(
        lambda number: iter([head() + replies[number - 1] if number < 3 else head(401) + chunk(error) + END])
    )
    bot = own_rig.add(provider.url)
    path, body = request_for("chat", "a-private-prompt")
    assert b"a-private-reply" in receive(bot.send(f"{path}?key={KEY}", body)).body
    assert receive(bot.send(path, body | {"model": "a-private-prompt and more"})).status == 401
    assert b"400" in raw(own_rig, f"POST / HTTP/1.1\r\nAuthorization : {KEY}\x01\r\n\r\n".encode())
    assert [each.outcome for each in bot.calls(2)] == [Outcome.RECOVERED, Outcome.FAILED]
    kept = b"".join(each.read_bytes() for each in own_rig.home.root.parent.rglob("*") if each.is_file())
    assert b"recovered" in kept and KEY.encode() not in kept and b"a-private" not in kept


def test_it_reaches_only_the_daemons_model(rig, wire):
    elsewhere = wire(answers(head(), END))
    provider = wire(answers(head(307, Location=f"{elsewhere.url}/v1"), END))
    bot, host = rig.add(provider.url, environment={"ANTHROPIC_BASE_URL": elsewhere.url}), elsewhere.url[7:]
    assert bot.environment["ANTHROPIC_BASE_URL"] == elsewhere.url
    assert bot.ask("hello", headers={"Host": host}).status == 307
    route = bot.base.path
    for target in (f"{route}@{host}/", f"{elsewhere.url}/v1", "/v1/messages", f"/relay-{'0' * 24}/v1", "/../key"):
        assert b"404" in raw(rig, f"GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()), target
    for target in (f"{elsewhere.url}{route}/v1", f"{route}//{host}/"):
        assert b"307" in raw(rig, f"GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()), target
    assert not raw(rig, f"CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode()).startswith(b"HTTP/1.1 2")
    assert not elsewhere.requests
    listening = [each for each in psutil.Process(rig.process.pid).net_connections() if each.status == "LISTEN"]
    assert [tuple(each.laddr) for each in listening] == [("127.0.0.1", rig.port)]


def test_a_path_that_the_provider_names_is_followed_without_the_routes_name(rig, wire):
    provider = wire(lambda _: iter([head(X_Goog_Upload_URL=f"{provider.url}/upload/files?id=7"), END]))
    assert receive(rig.add(provider.url).send("/upload/files", b"")).whole
    assert b"200" in raw(rig, b"POST /upload/files?id=7 HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n")
    assert provider.requests[1][0].startswith(b"POST /upload/files?id=7 ")


def test_the_daemons_own_certificates_apply_and_a_bad_one_is_named(rig):
    with Model(tls=True) as model:
        trusting = rig.add(model.url, environment={"NODE_EXTRA_CA_CERTS": str(model.ca)})
        assert trusting.ask("ok").status == 200
        bot = rig.add(model.url)
        got = bot.ask("ok")
        assert (got.status, len(model.calls())) == (502, 1) and "bad certificate" in got.text
        assert bot.calls(1)[0].error == "bad certificate" and not bot.log("hedge")


def test_the_daemons_own_proxy_applies(rig, wire):
    provider, proxy = wire(answers()), wire(answers(head(), chunk(WHOLE), END))
    bot = rig.add(provider.url, environment={"HTTP_PROXY": proxy.url.replace("//", "//me:word@")})
    assert bot.ask("hello").body.endswith(WHOLE) and bot.environment["NO_PROXY"] == "127.0.0.1"
    ((line, headers, _),) = proxy.requests
    assert (
        line.startswith(f"POST {provider.url}/v1/".encode()) and headers["Proxy-Authorization"] == "Basic bWU6d29yZA=="
    )


def test_a_websocket_is_carried_untouched(rig, wire):
    def answer(_):
        accepted = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec_WebSocket_Accept": "a"}
        yield head(101, None, Transfer_Encoding=None, **accepted) + b"\x81first"
        while data := provider.connection.recv(65536):
            yield data

    provider = wire(answer)
    bot, sent = rig.add(provider.url), os.urandom(4 * MIB)
    with socket.create_connection(("127.0.0.1", rig.port)) as connection, connection.makefile("rb") as file:
        asking = "Host: x\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: k"
        connection.sendall(f"GET {bot.base.path}/v1/responses HTTP/1.1\r\n{asking}\r\n\r\n".encode())
        said = b"".join(iter(file.readline, b"\r\n"))
        assert b" 101 " in said and b"Sec-WebSocket-Accept: a" in said and b"chunked" not in said
        threading.Thread(target=connection.sendall, args=[sent]).start()
        assert file.read(6 + len(sent)) == b"\x81first" + sent
        assert provider.requests[0][1]["Sec-WebSocket-Key"] == "k" and not bot.read().relayed
        provider.connection.shutdown(socket.SHUT_RDWR)
        assert file.read() == b""


def test_if_it_is_killed_the_next_call_is_answered(own_rig, model):
    bot = own_rig.add(model.url, hedge_after=QUICK)
    own_rig.process.kill()
    own_rig.process.wait()
    call = bot.begin(Message("next-1", Act.STALL))
    own_rig.start()
    assert "Answered next-1" in receive(call).text


def test_a_relay_that_is_replaced_finishes_its_calls(own_rig, model):
    bot, message, old = own_rig.add(model.url), Message("slow-1", Act.STALL), own_rig.process
    call = bot.begin(message)
    seen = bot.until_in_flight(lambda call: call.replied)
    old.send_signal(signal.SIGTERM)
    own_rig.start()
    wait_for(lambda: own_rig.health().pid != old.pid, "the new relay")
    assert bot.ask("ok").whole and seen.id in [each.id for each in bot.read().relayed]
    model.release(message)
    assert message.answer in receive(call).text
    assert old.wait() == 0 and len(bot.calls(2)) == 2


def test_a_locked_database_delays_records_and_no_call(own_rig, model):
    bot = own_rig.add(model.url, hedge_after=QUICK)
    with closing(sqlite3.connect(own_rig.home.database, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert "Answered" in bot.ask(Message("locked-1", Act.STALL)).text
        assert "locked" in wait_for(lambda: own_rig.health().store_trouble, "the trouble")
        assert [each.error for each in bot.read().results] == [""]
    assert bot.calls(1)[0].outcome is Outcome.RECOVERED


def test_a_disk_that_takes_no_more_costs_records_and_no_call(own_rig, model):
    bot = own_rig.add(model.url, hedge_after=QUICK)
    psutil.Process(own_rig.process.pid).rlimit(psutil.RLIMIT_FSIZE, (0, 0))
    for number in (1, 2):
        assert "Answered" in bot.ask(Message(f"full-{number}", Act.STALL)).text
        wait_for(lambda: own_rig.health().store_trouble, "the trouble")


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("size", "attempts"), [(30 * MIB, 2), (REQUEST_LIMIT_BYTES + 1, 1)])
def test_a_large_request_is_protected_up_to_the_limit_and_then_streamed_through(rig, wire, size, attempts, chunked):
    provider = wire(lambda number: iter([head(), chunk(token("half")) if number == 1 else chunk(WHOLE) + END]))
    path, body = request_for("chat", "x" * size)
    sent = json.dumps(body).encode()
    got = receive(rig.add(provider.url).send(path, iter([sent]) if chunked else sent))
    assert [each[2] == sent for each in provider.requests] == [True] * attempts
    assert got.body.endswith(WHOLE if attempts == 2 else token("half"))
    assert wait_for(lambda: rig.health().kept_bytes == 0, "the memory to be given back")


def test_a_reply_past_the_limit_is_streamed_and_a_slow_reader_holds_up_no_one(rig, wire, model):
    piece, sent = token("x" * MIB), []

    def answer(_):
        yield head()
        for _ in range(4 * REPLY_LIMIT_BYTES // MIB):
            yield chunk(piece)
            sent.append(len(piece))
        yield chunk(WHOLE) + END

    bot = rig.add(wire(answer).url, hedge_after="2s")
    call = bot.begin("hello")
    released = bot.until_in_flight(lambda call: call.replied and not call.may_hedge)
    waiting = bot.until_in_flight(lambda call: call.age_s > released.age_s + 1)
    assert waiting.stalled_s < 1 and sum(sent) < 3 * REPLY_LIMIT_BYTES
    assert rig.health().kept_bytes <= REPLY_LIMIT_BYTES + 2 * MIB
    assert rig.add(model.url).ask("ok").whole
    assert receive(call).body.replace(b": keep-alive\n\n", b"") == piece * len(sent) + WHOLE


def test_all_calls_together_keep_no_more_than_the_limit(rig, wire):
    def answer(number):
        provider.requests[number - 1] = None
        yield None

    provider = wire(answer)
    bot, (path, body) = rig.add(provider.url), request_for("chat", "x" * 30 * MIB)
    sent = json.dumps(body).encode()
    waiting = [bot.send(path, sent) for _ in range(TOTAL_LIMIT_BYTES // len(sent) + 1)]
    wait_for(lambda: len(provider.requests) == len(waiting), "every request")
    assert rig.health().kept_bytes <= TOTAL_LIMIT_BYTES
    assert [each.may_hedge for each in bot.read().relayed].count(False) == 1
    for each in waiting:
        each.close()
    wait_for(lambda: rig.health().kept_bytes == 0, "the memory to be given back")


def test_a_client_that_leaves_ends_all_its_attempts(rig, model):
    bot, message = rig.add(model.url, hedge_after=QUICK), Message("left-1", Act.STALL, once=False)
    call = bot.begin(message)
    wait_for(lambda: len(model.calls(message)) == 3, "three attempts")
    call.close()
    wait_for(lambda: len(model.calls(message, "dropped")) == 3, "all three to be dropped")
    assert bot.calls(1)[0].outcome is Outcome.ABANDONED


def test_a_request_that_is_malformed_or_left_unfinished_never_reaches_the_provider(rig, wire):
    provider = wire(answers(head(), END))
    start = f"POST {rig.add(provider.url).base.path}/v1/messages HTTP/1.1\r\nHost: x\r\n".encode()
    for rest in (
        b"Content-Length: -1\r\n\r\n",
        b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"X: " + b"x" * 10**5,
    ):
        assert b" 400 " in raw(rig, start + rest)
    assert b" 400 " in raw(rig, start + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n")
    with socket.create_connection(("127.0.0.1", rig.port)) as connection:
        connection.sendall(start + b"Content-Length: 50\r\nExpect: 100-continue\r\n\r\n")
        assert b" 100 " in connection.recv(100)
        connection.sendall(b"{}")
    wait_for(lambda: rig.health().calls == 0, "the call to end")
    assert not provider.requests
