"""How `explain`, `incident show` and `log` put calls and cuts."""

from nervous.common.times import format_time
from nervous.reflex.core.reading import Waiter
from tests.replay.tuning.recorder import IDLE, START, entry, on_the_wire

POOLED = {"waiter": Waiter.POLLED, "id": 4}


def together(*readings):
    return IDLE._replace(calls=tuple(each.calls[0] for each in readings))


def four_calls(recorder, cycles):
    """One silent, one streaming, one of pings, and an answered one whose connection is pooled."""
    recorder.edit(entry(inbox=None, model="https://api.example.com"))
    first = together(*(on_the_wire(900, id=number) for number in (1, 2, 3)), on_the_wire(900, 1705, 10, **POOLED))
    later = together(
        on_the_wire(id=1), on_the_wire(0, 1705, 10, id=2), on_the_wire(0, 53, 1, id=3), on_the_wire(**POOLED)
    )
    recorder.play([first, *[later] * cycles])


def test_explain_lists_each_call_now_and_earlier(recorder, run):
    four_calls(recorder, 86)
    calls = run("explain", "bot", "--json")["calls"]
    assert [(each["waiting_for"], each["hung"]) for each in calls] == [
        ("first_byte", True),
        ("next_token", False),
        ("end_of_pings", False),
        ("next_token", False),
    ]
    said = run("explain", "bot", "--at", format_time(START + 65))
    for verdict in ("waiting: 1m of 7m (freeze_after)", "moving", "55s of 20m (pings_after)", "may be an idle"):
        assert verdict in said


def test_a_cut_in_the_log_and_its_incident(recorder, run):
    four_calls(recorder, 86)
    said = run("incident", "show", 1)
    assert (
        "would have ended a call of pid 4242" in said
        and "and 1 more" not in said
        and "Would a cut have been right?" in said
    )
    recorder.armed = {"bot"}
    recorder.play([recorder.memory.daemons["bot"].reading] * 2).play([IDLE] * 4)
    said = run("log")
    assert "cut  ended a call of pid 4242: waiting on api.example.com:443 for 7m20s, no reply yet" in said
    assert said.count("cut  ended a call") == 1 and "the message may be lost" in said


def test_explain_at_an_earlier_time_does_not_take_the_replays_shadow_mode_for_the_daemons(recorder, run):
    recorder.armed = {"bot"}
    four_calls(recorder, 84)
    said = run("explain", "bot", "--at", format_time(recorder.at))
    assert "FROZEN, waiting on" in said and "shadow" not in said
