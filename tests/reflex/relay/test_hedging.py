"""An armed daemon's user gets one whole answer, however the call failed."""

import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import brotli
import openai
import pytest

from nervous.reflex.actions import relay
from nervous.reflex.core import hedge
from nervous.reflex.core.hedge import Phase
from nervous.reflex.core.memory import FleetMemory, Memory, Spending
from nervous.reflex.store import codec, controls
from nervous.reflex.store.calls import Ending, Outcome
from tests.agents.standins.messages import FALSE_START, FAULTS, Act, Message
from tests.reflex.relay.rig import APIS, END, LONG, QUICK, WHOLE, chunk, head, receive, token
from tests.support.tools import wait_for


@pytest.mark.parametrize("api", APIS)
def test_each_fault_ends_in_exactly_one_attempts_answer(rig, model, api):
    bot = rig.add(model.url, hedge_after=QUICK)
    messages = [Message(f"{act}-1", act) for act in FAULTS]
    with ThreadPoolExecutor(len(messages)) as pool:
        replies = list(pool.map(lambda message: bot.ask(message, api), messages))
    for message, got in zip(messages, replies, strict=True):
        assert (got.status, got.whole) == (200, True), message
        assert FALSE_START[1] not in got.text and "Overloaded" not in got.text, message
        assert (message.answer if message.act is not Act.TOOL_STALL else "XXXXXX") in got.text, message
        assert len(model.calls(message)) >= 2
    recorded = bot.calls(len(messages))
    assert {(each.outcome, each.usage[:2], each.model) for each in recorded} == {(Outcome.RECOVERED, (10, 5), "m")}
    assert len(bot.log("hedge")) == sum(len(each.attempts) - 1 for each in recorded)


@pytest.mark.parametrize("api", APIS)
def test_a_call_that_does_not_stream_waits_for_freeze_after_until_there_is_a_record(rig, model, api):
    bot = rig.add(model.url, hedge_after="0.1s", freeze_after=LONG)
    first = bot.begin(Message("first-1", Act.SILENT), api, stream=False)
    assert bot.until_in_flight(lambda call: call.age_s > 0.5).attempts == 1
    first.close()
    for _ in range(hedge.FEWEST_RECORDED):
        assert bot.ask(Message("well-1", Act.ANSWER), api, stream=False).whole
    late = Message("late-1", Act.SILENT)
    assert late.answer in bot.ask(late, api, stream=False).text
    last = bot.calls(hedge.FEWEST_RECORDED + 2)[-1]
    assert (last.outcome, last.usage[:2], last.duration_s < 50) == (Outcome.RECOVERED, (10, 5), True)


def test_a_model_that_thinks_is_given_longer(rig, model):
    bot, message = rig.add(model.url, hedge_after="0.1s"), Message("deep-1", Act.THINK)
    call = bot.begin(message, "anthropic", thinking={"type": "enabled", "budget_tokens": 9000})
    assert bot.until_in_flight(lambda call: call.stalled_s > 0.6).attempts == 1
    model.release(message)
    assert message.answer in receive(call).text
    assert bot.calls(1)[0].waits_s[Phase.THINKING] > 0.6


def test_a_model_that_has_thought_unasked_is_known_to_think(rig, wire):
    usage = {"prompt_tokens": 1, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 8}}
    reply = chunk(f"data: {json.dumps({'choices': [], 'usage': usage})}\n\n".encode() + WHOLE) + END
    bot = rig.add(wire(lambda number: iter([head(), reply if number == 1 else None])).url, hedge_after="1s")
    bot.ask("hello")
    call = bot.begin("hello")
    assert bot.until_in_flight(lambda call: call.stalled_s > 1.5 or call.attempts > 1).attempts == 1
    call.close()


def test_a_false_alarm_costs_a_duplicate_and_never_the_answer(rig, model):
    bot, message = rig.add(model.url, hedge_after=QUICK), Message("slow-1", Act.SILENT, once=False)
    call = bot.begin(message)
    last = bot.until_in_flight(lambda call: call.attempts == 3 and call.stalled_s > 0.6)
    assert not last.may_hedge and not model.calls(message, "dropped")
    model.release(message)
    assert receive(call).text.count(message.answer) == 1
    assert len(model.calls(message)) == 3


def test_the_first_attempt_can_still_win(rig, wire):
    def answer(number):
        yield head() + chunk(token(f"attempt {number} "))
        if number == 1:
            wait_for(lambda: len(provider.requests) > 1, "the second attempt")
        yield chunk(WHOLE) + END if number == 1 else None

    provider = wire(answer)
    bot = rig.add(provider.url, hedge_after=QUICK)
    assert bot.ask("hello").body.endswith(token("attempt 1 ") + WHOLE)
    (call,) = bot.calls(1)
    assert (call.outcome, call.attempts[0].ending) == (Outcome.ANSWERED, Ending.WON)


def test_a_reply_that_is_still_producing_is_released_and_streams_live(rig, model):
    bot, message = rig.add(model.url, hold_for="0.4s"), Message("long-1", Act.SLOW)
    response = bot.begin(message).getresponse()
    while b"so " not in response.readline():
        pass
    assert not bot.until_in_flight().may_hedge
    model.release(message)
    assert message.answer.encode() in response.read()


def test_with_no_hold_only_the_time_before_the_first_token_is_protected(rig, model):
    bot = rig.add(model.url, hedge_after=QUICK, hold_for="0s")
    assert "Answered" in bot.ask(Message("before-1", Act.HEADERS)).text
    got = bot.ask(Message("after-1", Act.RESET))
    assert FALSE_START[0] in got.text and not got.whole
    assert len(model.calls("after-1")) == 1


def test_a_client_that_hangs_up_on_a_healthy_reply_shortens_the_hold(rig, model):
    bot = rig.add(model.url, hold_for=LONG)
    stalled, producing = bot.begin(Message("a-1", Act.STALL)), bot.begin(Message("b-1", Act.SLOW))
    bot.until_in_flight(lambda call: call.stalled_s > 2)
    stalled.close()
    assert bot.calls(1)[0].outcome is Outcome.ABANDONED and not bot.log("hold_shortened")
    producing.close()
    assert wait_for(lambda: bot.log("hold_shortened"), "the entry")[0]["hold_s"] < 30
    response = bot.begin(Message("c-1", Act.SLOW)).getresponse()
    while b"so " not in response.readline():
        pass
    response.close()


@pytest.mark.parametrize(
    ("api", "headers", "sent"),
    [
        ("chat", None, b": keep-alive\n"),
        ("anthropic", None, b"event: ping\n"),
        ("responses", None, b"event: keepalive\n"),
        ("responses", {"X-Stainless-Lang": "python"}, b": keep-alive\n"),
    ],
)
def test_a_held_stream_is_kept_alive_in_its_own_format(rig, model, api, headers, sent):
    call = rig.add(model.url).begin(Message("held-1", Act.STALL), api, headers)
    assert call.getresponse().readline() == sent
    call.close()


@pytest.mark.parametrize("api", ["gemini", "ollama"])
def test_a_format_with_no_keep_alive_gets_none(rig, model, api):
    bot, message = rig.add(model.url, hedge_after="1.2s"), Message("held-1", Act.STALL)
    held, quick = bot.ask(message, api), bot.ask(message, api)
    assert held.body.count(b"\n") == quick.body.count(b"\n") and held.body[:9] == quick.body[:9]


def test_the_sdks_stream_helper_takes_a_held_reply(rig, model):
    bot, message = rig.add(model.url, hedge_after="1.2s"), Message("held-1", Act.STALL)
    client = openai.OpenAI(base_url=bot.base.geturl() + "/v1", api_key="dummy", max_retries=0)
    with client.responses.stream(model="m", input=message.text) as stream:
        assert stream.get_final_response().output_text == message.answer


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("br", brotli.compress)])
def test_a_compressed_stream_is_protected_too(rig, wire, encoding, pack):
    packed = pack(WHOLE)

    def answer(number):
        yield head(Content_Encoding=encoding)
        yield chunk(packed) + END if number > 1 else None

    bot = rig.add(wire(answer).url, hedge_after="1.2s")
    held, quick = bot.ask("hello"), bot.ask("hello")
    assert "Content-Encoding" not in held.headers and held.body.replace(b": keep-alive\n\n", b"") == WHOLE
    assert quick.body.endswith(packed if "Content-Encoding" in quick.headers else WHOLE)


def test_the_budget_is_never_exceeded_and_outlives_the_relay(own_rig, model):
    bot = own_rig.add(model.url, hedge_budget="2/1h")
    assert [bot.ask(Message(f"a-{number}", Act.ERROR)).whole for number in (1, 2)] == [True, True]
    assert not bot.read().hedge_budget_spent
    bot.calls(2)
    own_rig.process.kill()
    own_rig.start()
    assert not bot.ask(Message("a-3", Act.ERROR)).whole
    assert len(model.calls("a-3")) == 1 and bot.read().hedge_budget_spent


def test_a_refused_second_attempt_does_not_end_the_first(rig, wire):
    go_on = threading.Event()

    def answer(number):
        if number == 1:
            go_on.wait()
        yield head() + chunk(WHOLE) + END if number == 1 else head(429, "application/json") + chunk(b"{}") + END

    bot = rig.add(wire(answer).url, hedge_after=QUICK)
    call = bot.begin("hello")
    bot.until_in_flight(lambda call: call.attempts == 3)
    go_on.set()
    assert receive(call).body.endswith(WHOLE)
    _, second, third = bot.calls(1)[0].attempts
    assert third.sent_s - second.sent_s >= 0.49


def halt(store, name):
    halted = codec.dumps(Memory(spending=Spending(halted=True)))
    store.execute("INSERT OR IGNORE INTO supervisor VALUES (1, '{}', ?)", (codec.dumps(FleetMemory()),))
    store.execute("INSERT INTO daemons VALUES (?, 0, 0, ?)", (name, halted))


@pytest.mark.parametrize("closing", ["stop", "pause", "disarm", "halt", "edit"])
def test_when_the_gate_closes_a_held_reply_is_let_go_and_nothing_is_sent_twice(rig, model, closing, request):
    bot, message = rig.add(model.url), Message("held-1", Act.STALL)
    response = bot.begin(message).getresponse()
    request.addfinalizer(lambda: rig.home.stop.unlink(missing_ok=True))
    {
        "stop": rig.home.stop.touch,
        "pause": lambda: rig.order(controls.pause, bot.name, controls.UNTIL_RESUMED, "me"),
        "disarm": lambda: rig.order(controls.disarm, bot.name, "why not"),
        "halt": lambda: rig.order(halt, bot.name),
        "edit": lambda: rig.write(bot.name, rig.entries[bot.name] | {"hedge_after": "99s"}),
    }[closing]()
    while FALSE_START[0].encode() not in response.readline():
        pass
    assert "Overloaded" in bot.ask(Message("next-1", Act.ERROR)).text
    assert len(model.calls()) == 2 and bot.calls(1)[0].would_hedge
    response.close()


def test_a_cut_breaks_the_call_and_its_retry_is_known_by_the_request(rig, model):
    bot, message = rig.add(model.url, armed=False), Message("hung-1", Act.STALL)
    call = bot.begin(message)
    seen = bot.until_in_flight(lambda call: call.replied and call.stalled_s > 0.2)
    assert not relay.cut(rig.home, bot.name, seen.id, stalled_s=1000)
    assert not relay.cut(rig.home, "another", seen.id, seen.stalled_s)
    assert relay.cut(rig.home, bot.name, seen.id, seen.stalled_s, incident=7)
    assert not receive(call).whole
    assert bot.ask("ok, something else").whole and bot.ask(message).whole
    assert [(each.outcome, each.retry_of, each.incident) for each in bot.calls(3)] == [
        (Outcome.LOST, None, 7),
        (Outcome.ANSWERED, None, None),
        (Outcome.ANSWERED, seen.id, None),
    ]
    assert [(each.error, each.retry_of) for each in bot.read().results] == [("cut", None), ("", None), ("", seen.id)]


@pytest.mark.parametrize("armed", [True, False])
def test_past_its_token_budget_an_armed_daemon_gets_429(rig, model, armed):
    bot = rig.add(model.url, armed=armed, token_budget="25/1h")
    *_, last = (bot.ask("ok", "anthropic") for _ in range(3))
    assert (last.status, len(model.calls())) == ((429, 2) if armed else (200, 3))
    if armed:
        assert 3000 < int(last.headers["Retry-After"]) <= 3600
        assert "token_budget" in json.loads(last.body)["error"]["message"]
        bot.calls(3)
        assert [(each.error, each.times) for each in bot.read().results] == [("", 2)]
