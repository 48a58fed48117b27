"""The account of an incident, from entries as this release and earlier ones wrote them."""

import pytest

from nervous.common.home import Home
from nervous.reflex.store import account, audit, format_entry, incidents
from nervous.reflex.store.account import Fate, Tone
from nervous.reflex.store.database import Store

CUT = ("cut", {"pid": 7, "reason": "waiting"})
HANG = {"cause": "in `ask`", "fingerprint": "f1", "state": "FROZEN", "reason": "silent", "waiting": []}
GONE = HANG | {"cause": "no process left", "fingerprint": "f2", "state": "DEAD"}


def cut_of(request):
    return ("cut", CUT[1] | {"request": request})


def after_cut(kind, reaction, *requests):
    return (kind, {"remedy": "cut", "reaction": reaction, "reason": "its words", "requests": requests})


def closed(outcome):
    return ("closed", {"outcome": outcome})


def told(*entries, state="FROZEN", **opening):
    with Store.open(Home.find()) as store:
        for kind, data in (("incident", {"state": state, "reason": "silent", **opening}), *entries):
            audit.append(store, kind, "bot", 1, data)
        incident = incidents.get(store, 1)
        assert incidents.differences(incident, incidents.from_log(audit.entries(store))[1]) == []
        return account.of(store, incident)


@pytest.mark.parametrize(
    "entries",
    [
        [CUT, after_cut("verified", "retried"), closed("cut")],
        [CUT, after_cut("verified", "replied"), closed("cut")],
        [CUT, ("spared", {"reason": "the supervisor stopped"}), closed("recovered")],
        [("cut", CUT[1] | {"sure": False}), closed("no_reaction")],
        [("kill", {}), ("restart", {}), ("verified", {"reason": "pid 8 has stayed up"}), closed("restarted")],
    ],
)
def test_nothing_that_an_older_release_stored_is_called_answered(entries):
    found = told(*entries)
    assert found.fate is Fate.NOT_KNOWN and found.tone is not Tone.GOOD and "Not known: " in found.story
    assert not any(format_entry.gist(*entry).startswith("answered") for entry in entries)


def test_each_call_has_its_own_fate_and_the_worst_is_the_incidents():
    found = told(
        *map(cut_of, "123"),
        after_cut("verified", "answered", "1"),
        after_cut("work_lost", "moved_on", "2", "3"),
        after_cut("work_lost", "not_retried", "2"),
        after_cut("work_lost", "not_retried", "3"),
        closed("cut"),
    )
    assert (found.label, found.fate, found.counts) == ("Work lost", Fate.LOST, {Fate.ANSWERED: 1, Fate.LOST: 2})


def test_a_request_that_is_cut_twice_and_then_answered_counts_once():
    retrying, answered = after_cut("unverified", "retrying", "1"), after_cut("verified", "answered", "1")
    found = told(cut_of("1"), retrying, cut_of("1"), answered, closed("cut"))
    assert (found.cuts, found.counts, found.tone) == (2, {Fate.ANSWERED: 1}, Tone.GOOD)


def test_cuts_that_end_in_a_restart_have_ended_badly():
    cuts = [CUT, after_cut("unverified", "new_request")] * 3
    killed = ("work_lost", {"remedy": "restart", "reaction": "killed"})
    found = told(*cuts, ("kill", {}), ("restart", {}), killed, closed("work_lost"))
    assert (found.cuts, found.restarts, found.tone, found.fate) == (3, 1, Tone.BAD, Fate.NOT_KNOWN)


def test_a_cut_that_was_logged_and_then_not_made_is_no_cut():
    found = told(cut_of("1"), ("spared", {"of": 2}), closed("recovered"))
    assert found.cuts == 0 and "was cut" not in found.story


@pytest.mark.parametrize("marked", [True, False], ids=["now", "release 2"])
def test_a_death_on_the_cut_does_not_hide_the_hang(marked):
    death = ("snapshot", {"snapshot": GONE, "after_cut": marked})
    found = told(("snapshot", {"snapshot": HANG}), CUT, after_cut("work_lost", "exited"), death)
    assert (found.state, found.snapshot_seq) == ("FROZEN", 2) and "exited" in found.story
    with Store.read(Home.find()) as store:
        assert incidents.get(store, 1).cause == (HANG if marked else GONE)["cause"]


@pytest.mark.parametrize(("calls", "fate"), [(0, None), (1, Fate.NOT_KNOWN)])
def test_a_crash_puts_work_at_risk_only_if_a_call_was_in_flight(calls, fate):
    assert told(("restart", {}), ("verified", {}), closed("restarted"), state="DEAD", calls=calls).fate is fate


@pytest.mark.parametrize(
    ("words", "fate"),
    [
        ("the turn is lost", Fate.LOST),
        ("it may be lost", Fate.NOT_KNOWN),
        ("the task a[1] was interrupted, and was not sent again; the task b[2] may have failed", Fate.LOST),
    ],
)
def test_the_handover_is_believed_only_as_far_as_it_is_sure(words, fate):
    assert told(("restart", {}), ("work_lost", {"remedy": "restart", "reason": words})).fate is fate
