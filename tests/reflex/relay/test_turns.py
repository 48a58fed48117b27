"""Tools and turns, as the sensor reports them from the calls that the relay has carried."""

import json

import pytest

from nervous.reflex.core.reading import Sensor, Tool
from nervous.reflex.relay.formats import format_of
from nervous.reflex.relay.formats.base import Request
from nervous.reflex.relay.turns import Turns
from nervous.reflex.sensors.relay import sensor
from nervous.reflex.sensors.relay.sensor import RelaySensor
from tests.reflex.relay.rig import APIS, receive, request_for

# What each API adds to a conversation for a tool's call and its result.
EXCHANGES = {
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "shell"}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1"}]},
    ],
    "chat": [{"role": "assistant", "tool_calls": [{"id": "c1"}]}, {"role": "tool", "tool_call_id": "c1"}],
    "responses": [{"type": "function_call", "call_id": "c1"}, {"type": "function_call_output", "call_id": "c1"}],
    "gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "shell"}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "shell"}}]},
    ],
    "ollama": [{"role": "assistant", "tool_calls": [{"function": {"name": "shell"}}]}, {"role": "tool"}],
}


def continued(api, *more):
    path, body = request_for(api, "hello")
    said = next(body[key] for key in ("messages", "input", "contents") if key in body)
    said += [*more]
    return path, body


@pytest.mark.parametrize("api", APIS)
def test_each_format_finds_the_results_in_a_request(api):
    def asked(*more):
        path, body = continued(api, *more)
        return format_of("POST", path := path.partition("?")[0]).request(path, body)

    first, second = asked(), asked(*EXCHANGES[api])
    assert (first.results, first.ends_in_results, first.repeatable) == ((), False, True)
    assert (second.results, second.ends_in_results) == (("shell" if api in ("gemini", "ollama") else "c1",), True)
    assert first.opening == second.opening
    assert not asked(*EXCHANGES[api], {"role": "user", "content": "next", "parts": [{"text": "next"}]}).ends_in_results


class Talk:
    def __init__(self):
        self.turns, self.calls = Turns(), 0

    def call(self, conversation, results=(), asks=None, ends_in_results=True):
        self.calls += 1
        request = Request(results=results, ends_in_results=ends_in_results and bool(results), opening=conversation)
        self.turns.note_request(request)
        self.turns.note_reply(request, [Tool(asks, f"c{self.calls}")] if asks else [], 100, self.calls)
        return (f"c{self.calls}",)

    def waiting(self):
        return [each.tool.name for each in self.turns.waiting()]

    def open(self):
        return [tuple(each.turn) for each in self.turns.open(60)]


def test_only_a_tool_whose_result_has_come_before_is_waited_for():
    talk = Talk()
    asked = talk.call("a", asks="look_up")
    assert talk.waiting() == []
    final = talk.call("a", asked, asks="final_answer")
    assert (talk.waiting(), talk.open()) == ([], [])
    talk.call("a", final, asks="final_answer", ends_in_results=False)  # its history has a made-up result
    talk.call("b", asks="look_up")
    assert talk.waiting() == ["look_up"]


def test_a_tool_is_no_longer_waited_for_once_the_daemon_has_moved_on():
    talk = Talk()
    talk.call("a", talk.call("a", asks="look_up"))
    talk.call("b", asks="look_up")
    talk.call("a heartbeat")
    assert talk.waiting() == ["look_up"]
    talk.call("b")
    assert talk.waiting() == []
    talk.call("c", asks="look_up")
    talk.call("d", talk.call("d", asks="look_up"))
    assert talk.waiting() == []


def test_a_turn_is_the_chain_of_calls_that_results_join():
    talk, asked = Talk(), ()
    for _ in range(4):
        asked = talk.call("a", asked, asks="build")
    assert talk.open() == [("1", 400)]
    talk.call("a", asked)
    assert talk.open() == []


def test_the_sensor_reports_each_result_once_though_it_is_made_anew_for_each_cycle(rig, model):
    bot, saved, seen = rig.add(model.url), None, []
    for prompts in (["ok", "ok", "401"], [], ["401", "ok"]):
        for prompt in prompts:
            bot.ask(prompt)
        receive(bot.send("/v1/models", None, method="GET"))
        ticking = RelaySensor(rig.home, bot.name, saved)
        read = ticking.read(rig.instance, object())
        seen.append([(each.error, each.times) for each in read.results] + [read.tokens] * bool(read.tokens))
        saved = json.loads(json.dumps(ticking.save()))
    refused = "authentication_error"
    assert seen == [[("", 2), (refused, 1), 30], [], [(refused, 1), ("", 1), 15]]


def test_a_new_process_does_not_wait_for_the_tools_of_the_last(rig, model):
    bot = rig.add(model.url)
    model.script(*['call shell {"command": "ls"}'] * 2)
    bot.ask("hello", "ollama")
    receive(bot.send(*continued("ollama", *EXCHANGES["ollama"])))
    bot.calls(2)
    read = bot.read()
    assert (read.tool.name, read.open_turn.tokens) == ("shell", 30)
    later = bot.sensor.read(rig.instance._replace(start_ticks=2**40), object())
    assert (later.tool, later.open_turn) == (None, None)


def test_a_relay_that_stays_away_is_a_failed_sensor_and_never_all_is_well(own_rig, model, monkeypatch):
    bot = own_rig.add(model.url)
    own_rig.process.kill()
    own_rig.process.wait()
    assert not bot.read().failures
    monkeypatch.setattr(sensor, "_RESTART_S", 0)
    assert [each.sensor for each in bot.read().failures] == [Sensor.RELAY]
