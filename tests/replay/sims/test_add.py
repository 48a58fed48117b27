import random

import pytest

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import CallReading, Exit, Last, RelayedCall, Result, Tool, Waiter, Work
from nervous.reflex.store import incidents, recording
from nervous.replay.sims import suite
from nervous.replay.sims.recording import record_incident
from tests.reflex.core.chaos import Daemon
from tests.replay.tuning.recorder import GONE, IDLE, PING, QUIET, REQUEST, Recorder, calls, entry, model_call, silent

RULEBOOK = load_rulebook(DEFAULT_RULEBOOK)


@pytest.fixture
def recorder(monkeypatch):
    monkeypatch.setattr(recording, "SEGMENT_CYCLES", 50)
    made = Recorder(Home.find(), entry())
    yield made
    made.store.close()


def test_an_incident_becomes_a_regression(recorder):
    recorder.play([*calls(30, 20), *silent(500, tcp_bytes=41)])
    path = record_incident(recorder.home, 1)
    result = suite.run(path, RULEBOOK)
    assert (result.failure, result.source) == (None, "recorded")
    assert "expect: FROZEN, actions: [snapshot, would_restart, page]" in path.read_text()
    takes_pings_for_life = RULEBOOK._replace(thresholds=RULEBOOK.thresholds._replace(tcp_bytes_per_s=5))
    assert not suite.run(path, takes_pings_for_life).passed


@pytest.mark.parametrize(("armed", "actions"), [(set(), "would_cut call-"), ({"bot"}, "[snapshot, cut call-")])
def test_an_incident_with_calls(recorder, armed, actions):
    recorder.edit(entry(inbox=None, model="https://api.example.com", freeze_after="2m", pings_after="20m"))
    recorder.armed = armed
    recorder.play([*model_call() * 20, REQUEST, *[QUIET] * 26, *model_call(), REQUEST, *[PING] * 250, IDLE])
    for incident in incidents.find(recorder.store)[-2:]:
        path = record_incident(recorder.home, incident.id)
        assert suite.run(path, RULEBOOK).failure is None and actions in path.read_text()
    path = record_incident(recorder.home, 2)
    assert "pings_after" in path.read_text()  # or the sim's freeze_after would stand for it
    assert not suite.run(path, RULEBOOK._replace(thresholds=RULEBOOK.thresholds._replace(ping_bytes=20))).passed


def test_an_incident_with_a_relayed_call_beside_a_signal(recorder):
    recorder.edit(
        entry(inbox=None, model="https://api.example.com", relay=True, freeze_after="2m", stuck_tool_after="1m")
    )
    stuck = IDLE._replace(tool=Tool("shell", "1"))
    hung = [stuck._replace(relayed=(RelayedCall(2**50, "api.example.com:443", *[5.0 * at] * 3),)) for at in range(30)]
    recorder.play([*[stuck] * 20, *hung, stuck._replace(results=(Result(Work.CALL, "the client gave up"),)), IDLE])
    path = record_incident(recorder.home, 1)
    assert suite.run(path, RULEBOOK).failure is None
    assert "FROZEN" in path.read_text() and "would_cut" in path.read_text() and "OVERDUE" not in path.read_text()


def test_a_recorded_death_keeps_its_exit_status(recorder):
    recorder.edit(entry(rerun="on-failure"))
    recorder.play([IDLE, *[GONE._replace(exit=Exit(3))] * 3, IDLE])
    path = record_incident(recorder.home, 1)
    assert suite.run(path, RULEBOOK).passed
    path.write_text(path.read_text().replace('"status": 3', '"status": 0'))
    assert "its task is done" in suite.run(path, RULEBOOK).failure


def test_a_false_cut_fails_until_pings_after_prevents_it(recorder):
    recorder.edit(entry(model="https://api.example.com"))
    recorder.play(model_call(pings_s=1300)).review(1, "wrong")
    assert "expected never `would_cut`" in suite.run(record_incident(recorder.home, 1), RULEBOOK).failure
    recorder.edit(entry(model="https://api.example.com", pings_after="25m"))
    assert suite.run(record_incident(recorder.home, 1, overwrite=True), RULEBOOK).passed


@pytest.mark.parametrize("seed", range(2))
def test_every_incident_of_random_calls_becomes_a_sim_that_passes(recorder, seed):
    rng, standing = random.Random(seed), {}
    recorder.edit(entry(model="https://api.example.com", freeze_after="30s", pings_after="50s", overdue_after="3m"))
    recorder.armed = {"bot"} if seed else set()
    recorder.rules = recorder.rules._replace(
        policies={"bot": recorder.rules.policies["bot"]._replace(remedy=Remedy.NONE)}
    )
    traffic = [(0, 0, 0), (0, 0, 0), (0, 53, 1), (0, 1705, 10), (900, 500, 2), (900, 0, 0)]
    with recorder.store.transaction():
        for _ in range(500):
            if rng.random() < 0.25:
                number = rng.randint(1, 3)
                seen = CallReading(number, "api.example.com:443", rng.choice(list(Waiter)), *rng.choice(traffic))
                standing[number] = seen._replace(last=rng.choice(list(Last))) if seen.sent_bytes else seen
            if rng.random() < 0.04:
                standing.clear()
            seen = tuple(each for each in standing.values() if each.waiter is not Waiter.NONE)
            recorder.cycle({"bot": IDLE._replace(calls=seen)})
    found = incidents.find(recorder.store)
    assert len(found) > 3
    assert [each.id for each in found if not suite.run(record_incident(recorder.home, each.id), RULEBOOK).passed] == []


def test_a_persons_edit_is_not_written_over(recorder):
    recorder.play(silent(500))
    path = record_incident(recorder.home, 1)
    path.write_text("# mine")
    assert record_incident(recorder.home, 1).read_text() == "# mine"
    assert "timeline" in record_incident(recorder.home, 1, overwrite=True).read_text()


def test_a_false_alarm_fails_until_the_settings_prevent_it(recorder):
    recorder.play([IDLE, *calls(1, 500)]).review(1, "wrong")
    assert "expected never `would_restart`" in suite.run(record_incident(recorder.home, 1), RULEBOOK).failure
    recorder.edit(entry(freeze_after="20m"))
    assert suite.run(record_incident(recorder.home, 1, overwrite=True), RULEBOOK).passed


def test_a_false_alarm_about_a_death_needs_only_that_no_restart_follows(recorder):
    managed = {"start": None, "match": "bot", "restart": "pm2 restart bot"}
    recorder.edit(entry(**managed))
    recorder.play([IDLE, *[GONE] * 18, IDLE]).review(1, "wrong")
    assert not suite.run(record_incident(recorder.home, 1), RULEBOOK).passed
    recorder.edit(entry(**managed, manager_grace="2m"))
    assert suite.run(record_incident(recorder.home, 1, overwrite=True), RULEBOOK).passed


def test_an_edit_may_have_opened_it_and_another_closed_it(recorder):
    for deadline in ("7m", "1m", "20m"):
        recorder.edit(entry(freeze_after=deadline))
        recorder.play(silent(100))
    path = record_incident(recorder.home, 1)
    assert suite.run(path, RULEBOOK).passed
    assert "{at: 1m, expect: FROZEN" in path.read_text()


def test_without_its_readings_it_says_so(recorder):
    recorder.play(silent(500)).store.execute("DELETE FROM blocks")
    with pytest.raises(NervousError, match="not in the store"):
        record_incident(recorder.home, 1)
    with pytest.raises(NervousError, match="There is no incident 2"):
        record_incident(recorder.home, 2)


@pytest.mark.parametrize("seed", range(3))
def test_every_incident_of_a_random_record_becomes_a_sim_that_passes(recorder, seed):
    rng = random.Random(seed)
    daemon = Daemon(rng)
    recorder.edit(entry(freeze_after="30s", overdue_after="80s", unknown_after="20s"))
    with recorder.store.transaction():
        for _ in range(800):
            recorder.cycle({"bot": daemon.read(honest=True)}, rng.choice((0, 0.02, 4.998, 5, 5.003, 5, 5, 90)))
    found = incidents.find(recorder.store)
    assert len(found) > 5
    assert [each.id for each in found if not suite.run(record_incident(recorder.home, each.id), RULEBOOK).passed] == []
