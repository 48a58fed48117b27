import pytest

from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core.reading import Failure, Sensor, Waiter
from nervous.reflex.store import incidents, recording
from nervous.replay.tuning.rerun import still_fires
from tests.replay.tuning.recorder import (
    IDLE,
    PING,
    QUIET,
    REQUEST,
    TOKENS,
    busy,
    calls,
    entry,
    finished_calls,
    model_call,
    on_the_wire,
)

HUNG = [REQUEST, *[QUIET] * 86, *[IDLE] * 5]


def with_model(**keys):
    return entry(inbox=None, model="https://api.example.com", **keys)


@pytest.fixture
def bot(recorder, monkeypatch):
    monkeypatch.setattr(recording, "SEGMENT_CYCLES", 40)
    recorder.edit(with_model())
    return recorder


def test_each_call_is_measured_across_blocks_and_a_cut_one_is_hung(bot):
    bot.armed = {"bot"}
    bot.play([*model_call(30, 15, 300), *HUNG, *model_call(), REQUEST])
    thinker, hung, quick = finished_calls(bot.store, "bot")
    assert thinker == (False, {"first_byte": 30, "next_token": 15, "end_of_pings": 300})
    assert hung == (True, {"first_byte": 430})
    assert quick == (False, {"first_byte": 5, "next_token": 5})


def test_a_pooled_connection_carries_two_calls_and_its_idle_time_belongs_to_neither(bot):
    request, tokens, idle = (on_the_wire(*each, waiter=Waiter.POLLED) for each in ((900,), (0, 1705, 10), ()))
    goodbye = on_the_wire(0, 24, 1, Waiter.POLLED)
    bot.play([request, tokens, *[idle] * 40, request, idle, tokens, *[idle] * 40, goodbye, IDLE])
    assert list(finished_calls(bot.store, "bot")) == [(False, {"first_byte": 5}), (False, {"first_byte": 10})]


@pytest.mark.parametrize("armed", [set(), {"bot"}])
def test_calibrate_proposes_from_healthy_calls_and_leaves_out_hung_ones(bot, run, armed):
    bot.armed = armed
    bot.play([*model_call() * 50, *HUNG, *model_call(60, 20, 200), REQUEST, TOKENS, *[PING] * 243, IDLE])
    (result,) = run("calibrate", "--json")["daemons"]
    assert (result["calls"], result["hung_calls"]) == (51, 2)
    longest = {awaited: each["healthy"][0]["length_s"] for awaited, each in result["call_waits"].items()}
    assert longest == {"first_byte": 60, "next_token": 20, "end_of_pings": 200}
    assert (result["proposed"]["freeze_after_s"], result["proposed"]["pings_after_s"]) == (180, 600)
    assert "--set freeze_after=3m --set pings_after=10m" in run("calibrate")


def test_a_retry_has_its_longer_deadline_in_the_replay_too(bot, run):
    bot.armed = {"bot"}
    retry = [on_the_wire(900, id=8), *[on_the_wire(id=8)] * 100, on_the_wire(0, 1705, 10, id=8)]
    bot.play([*HUNG, *retry, IDLE])
    assert run("backtest", "--as-recorded", "--json")["daemons"][0]["cuts"] == {"live": 1, "replay": 1}


def test_a_new_freeze_after_does_not_shorten_pings_after_unasked(bot, run):
    bot.play(model_call() * 50)
    assert "--set freeze_after=2m --set pings_after=20m" in run("calibrate")


def test_long_thinking_lengthens_only_pings_after(bot, run):
    bot.play(model_call(pings_s=1500))
    proposed = run("calibrate", "--json")["daemons"][0]["proposed"]
    assert (proposed["freeze_after_s"], proposed["pings_after_s"]) == (420, 4500)
    bot.review(1, "right")
    assert run("calibrate", "--json")["daemons"][0]["proposed"]["pings_after_s"] == 1200


def test_unknown_time_is_left_out(recorder, run):
    blind = busy(pending=None, failures=(Failure(Sensor.WORK, "the inbox cannot be listed"),))
    recorder.play([*calls(1, 20), busy(), *[blind] * 100, IDLE])
    (result,) = run("calibrate", "--json")["daemons"]
    assert (result["unknown_s"], result["waiting_s"], result["observed_s"]) == (500, 20, 40)


def test_backtest_shows_cuts_and_tries_pings_after(bot, run):
    bot.armed = {"bot"}
    bot.play([*model_call(pings_s=600), *HUNG])

    def cuts(*values):
        (result,) = run("backtest", "--json", *(f"--set={each}" for each in values))["daemons"]
        assert result["restarts"] == {"live": 0, "replay": 0}
        return result["cuts"]["live"], result["cuts"]["replay"]

    assert [cuts(), cuts("pings_after=5m"), cuts("freeze_after=11m")] == [(1, 1), (1, 2), (1, 0)]
    said = run("backtest", "--set", "freeze_after=5m")  # which, as in an entry, sets pings_after too
    assert "New cuts of a call that went on to recover by itself: 1." in said and "its call was cut after" in said
    bot.home.fleet.write_text(with_model(pings_after="20m"))
    assert cuts("freeze_after=5m") == (1, 1)
    run("backtest", "--as-recorded")


def test_backtest_says_when_calls_were_not_recorded(recorder, run):
    recorder.play(calls(2, 20)).home.fleet.write_text(with_model())
    assert "1m was recorded without `model`" in run("backtest")


def test_a_would_cut_fires_until_its_own_deadline_is_longer(bot):
    bot.play(model_call(pings_s=1500))
    incident = incidents.get(bot.store, 1)
    assert incident.action == "would_cut"

    def fires(settings):
        bot.home.fleet.write_text(settings)
        return still_fires(bot.store, load_fleet(bot.home).daemon("bot").policy, incident)

    assert fires(with_model()) and fires(with_model(freeze_after="1h", pings_after="20m"))
    assert not fires(with_model(pings_after="26m")) and not fires(entry())
