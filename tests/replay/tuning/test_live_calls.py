import json
from contextlib import closing

from nervous.reflex.store.database import Store
from tests.replay.tuning.recorder import finished_calls
from tests.support.calls import BareModel, Caller


def as_json(fleet, *words):
    return json.loads(fleet.run(*words, "--json").stdout)


def test_a_real_cut_can_be_explained_replayed_and_kept_as_a_sim(fleet):
    with closing(BareModel()) as model:
        bot = Caller(fleet, model, "bot", "threads")
        fleet.arm(bot)
        fleet.watch()
        fleet.until_state("bot", "IDLE")
        request = bot.ask("pings")
        fleet.until(lambda: bot.outcome(request), "the call to end")
        fleet.until_logged("bot", "closed")
        fleet.until_state("bot", "IDLE")
    with Store.read(fleet.home) as store, store.view():
        hung, waits_s = next(finished_calls(store, "bot"))
    assert hung and waits_s["end_of_pings"] >= 3 and fleet.log("bot", "cut")[0]["peer"] == model.address
    (calibration,) = as_json(fleet, "calibrate")["daemons"]
    assert calibration["hung_calls"] == 1 and len(calibration["call_waits"]["end_of_pings"]["hung"]) == 1
    assert as_json(fleet, "backtest", "--as-recorded")["daemons"][0]["cuts"]["live"] == 1
    opened_at = as_json(fleet, "incident", "show", "1")["opened_at"]
    assert [each["waiting_for"] for each in as_json(fleet, "explain", "bot", "--at", opened_at)["calls"]] == [
        "end_of_pings"
    ]
    assert "It passes" in fleet.run("sim", "add", "1").stdout
