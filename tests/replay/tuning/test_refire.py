import pytest

from nervous.common.errors import NervousError
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core.reading import Instance
from nervous.reflex.store import incidents, recording
from nervous.replay.tuning.rerun import still_fires
from tests.replay.tuning.recorder import GONE, IDLE, calls, entry, silent


@pytest.fixture
def fires(recorder, monkeypatch):
    monkeypatch.setattr(recording, "SEGMENT_CYCLES", 20)

    def fires(number=1, **keys):
        recorder.home.fleet.write_text(entry(**keys))
        policy = load_fleet(recorder.home).daemon("bot").policy
        return still_fires(recorder.store, policy, incidents.get(recorder.store, number))

    return fires


def test_the_deadline_must_outlast_the_whole_silence(recorder, fires):
    recorder.play(calls(1, 600))
    answers = [fires(freeze_after=deadline) for deadline in ("1m", "7m", "9m55s", "10m")]
    assert answers == [True, True, True, False]


def test_a_real_hang_before_or_after_is_not_held_against_it(recorder, fires):
    recorder.play([*calls(1, 1200), *calls(1, 480), *silent(1200)])
    assert [fires(number, freeze_after="10m") for number in (1, 2, 3)] == [True, False, True]


def test_a_sign_or_a_rate_can_clear_it(recorder, fires):
    recorder.play(calls(1, 600, cpu_ms=150))
    assert fires()
    assert not fires(cpu_rate="2%")
    assert fires(cpu_rate="2%", signs="tcp")


def test_the_state_may_stand_if_no_restart_follows(recorder, fires):
    managed = {"start": None, "match": "bot", "restart": "pm2 restart bot"}
    recorder.edit(entry(**managed))
    recorder.play([IDLE, *[GONE] * 18, IDLE._replace(instance=Instance(1, 1))])
    assert fires(**managed)
    assert not fires(**managed, manager_grace="2m")


def test_without_its_readings_there_is_no_answer(recorder, fires):
    recorder.play(calls(1, 600))
    recorder.store.execute("DELETE FROM blocks")
    with pytest.raises(NervousError, match="not in the store"):
        fires()
