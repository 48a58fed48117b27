import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nervous.common.times import format_duration, parse_duration
from nervous.reflex.core.reading import Instance, Presence, Reading
from nervous.replay.tuning.calibrate import deadline_s
from tests.replay.tuning.recorder import ANSWERED, IDLE, busy, calls, entry, silent

SUCCESSOR = Instance(5000, 99_999)
REPLACED = IDLE._replace(instance=SUCCESSOR)
SPINNER = {"cpu_ms": 1200}


@pytest.fixture
def calibrated(run):
    return lambda: run("calibrate", "--json")["daemons"][0]


def test_it_proposes_three_times_the_longest_silence_and_its_own_backtest_agrees(recorder, run, calibrated):
    recorder.play([*calls(60, 20), *calls(1, 75), *calls(1, 40)])
    found = calibrated()
    assert [each["length_s"] for each in found["healthy_silences"]] == [75, 40, 20, 20, 20]
    assert found["proposed"] == {"freeze_after_s": 240, "overdue_after_s": 600, "signs": ["reply", "cpu", "tcp"]}
    said = run("calibrate", "bot")
    assert "Longest healthy silences: 1m15s, 40s, 20s" in said
    assert "freeze_after: 4m  # now 7m" in said
    assert "No verdict changes" in run(*shlex.split(said.partition("Try it first: nervous ")[2].splitlines()[0]))

    assert found["command"] == "nervous set bot freeze_after=4m overdue_after=10m" and found["command"] in said
    run(*shlex.split(found["command"])[1:])
    assert "Keep freeze_after: 4m, overdue_after: 10m" in run("calibrate")


@pytest.mark.parametrize(
    ("settings", "readings", "lacking"),
    [
        (entry(), [], "no recorded readings"),
        (entry(), [IDLE] * 500, "0 of the 50 replies"),
        (entry(), calls(49, 10), "49 of the 50 replies"),
        (entry(soak="72h"), calls(60, 10), "of the 1d of watching"),
        (entry(inbox=None), [IDLE], "its work cannot be seen"),
    ],
    ids=["nothing", "idle", "few replies", "short watch", "blind"],
)
def test_with_too_little_it_says_so_and_shortens_nothing(recorder, run, calibrated, settings, readings, lacking):
    recorder.edit(settings)
    recorder.play(readings)
    found = calibrated()
    assert not found["enough_evidence"]
    assert found["proposed"] == found["current"]
    assert lacking in run("calibrate").partition("Too little evidence")[2]


def test_one_slow_call_is_enough_to_lengthen_a_deadline(recorder, calibrated):
    recorder.play(calls(1, 360))
    found = calibrated()
    assert (found["enough_evidence"], found["proposed"]["freeze_after_s"]) == (False, 1080)


def test_a_silence_that_recovered_counts_until_a_person_calls_it_a_hang(recorder, calibrated):
    recorder.play([*calls(60, 20), *calls(1, 600)])
    found = calibrated()
    assert (found["proposed"]["freeze_after_s"], found["proposed"]["overdue_after_s"]) == (1800, 3600)
    assert "`nervous review 1 right` leaves it out" in found["notes"][0]
    recorder.review(1, "right")
    found = calibrated()
    assert (found["proposed"]["freeze_after_s"], found["stalls"][0]["incident"], found["notes"]) == (120, 1, [])


def test_a_silence_that_we_ended_is_a_hang_until_a_person_says_otherwise(recorder, calibrated):
    recorder.armed.add("bot")
    first_answer = [*silent(30, instance=SUCCESSOR), ANSWERED._replace(instance=SUCCESSOR)]
    recorder.play([*calls(60, 20), *silent(425), *first_answer])
    found = calibrated()
    assert (found["healthy_silences"][0]["length_s"], found["healthy_silences"][0]["incident"]) == (35, None)
    assert "`nervous review 1 wrong`" in found["notes"][0]
    recorder.review(1, "wrong")
    found = calibrated()
    assert found["proposed"]["freeze_after_s"] == 1320
    assert "cut short by a restart" in found["notes"][0]


def test_a_hang_that_still_lasts_does_not_stretch_the_deadline(recorder, calibrated):
    recorder.play([*calls(60, 20), *silent(3000)])
    found = calibrated()
    assert (found["proposed"]["freeze_after_s"], found["stalls"][0]["length_s"]) == (120, 3000)


def test_time_in_a_tool_is_no_silence_but_is_a_wait(recorder, calibrated):
    recorder.play([*calls(60, 20), *calls(1, 1200, turn="tool_running")])
    assert list(calibrated()["proposed"].values())[:2] == [120, 3600]


def test_a_spinner_is_dropped_only_once_it_has_hidden_a_hang(recorder, calibrated):
    recorder.play(calls(60, 100, **SPINNER))
    found = calibrated()
    assert found["proposed"]["signs"] == ["reply", "cpu", "tcp"]
    assert "signs: [reply, tcp] with freeze_after: 5m" in found["notes"][0]

    recorder.play([*silent(2400, **SPINNER), REPLACED])
    found = calibrated()
    assert (found["proposed"]["signs"], found["proposed"]["freeze_after_s"]) == (["reply", "tcp"], 300)


def test_a_busy_worker_whose_hang_was_seen_keeps_its_cpu_sign(recorder, calibrated):
    recorder.play([*calls(120, 100, **SPINNER), *silent(60, **SPINNER), *silent(500), REPLACED])
    assert calibrated()["proposed"]["signs"] == ["reply", "cpu", "tcp"]


def test_a_sign_that_would_shorten_the_silences_is_added(recorder, calibrated):
    recorder.edit(entry(signs="cpu"))
    recorder.play([*silent(30), *silent(150, tcp_bytes=5000), ANSWERED] * 50)
    found = calibrated()
    assert (found["proposed"]["signs"], found["proposed"]["freeze_after_s"]) == (["reply", "cpu", "tcp"], 120)


def test_a_jobs_runs_are_its_replies(recorder, calibrated):
    recorder.edit(entry(start=None, inbox=None, match="nightly", job=True))
    for number in range(50):
        recorder.play([*silent(55, instance=Instance(number, 0)), Reading(Presence.GONE)])
    found = calibrated()
    assert (found["replies"], found["proposed"]["freeze_after_s"]) == (50, 180)


def test_a_slow_timer_cannot_vouch_for_a_short_deadline(recorder, calibrated):
    recorder.period_s = 60
    for reading in [busy(), ANSWERED] * 50:
        recorder.cycle({"bot": reading}, 60)
    found = calibrated()
    assert (found["enough_evidence"], found["proposed"]["freeze_after_s"]) == (True, 420)


@given(st.floats(0.1, 1e6), st.floats(0, 1e6), st.booleans())
def test_a_deadline_always_clears_the_record_and_stays_put_once_taken(current_s, longest_s, enough):
    proposed_s = deadline_s(current_s, longest_s, 120, may_shorten=enough)
    assert proposed_s >= 2 * longest_s
    assert enough or proposed_s >= current_s
    assert proposed_s == current_s or parse_duration(format_duration(proposed_s)) == proposed_s
    assert deadline_s(proposed_s, longest_s, 120, may_shorten=enough) == proposed_s
