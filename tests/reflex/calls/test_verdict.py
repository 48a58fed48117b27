"""The verdict on a call, from made-up readings on virtual time."""

import pytest

from nervous.reflex.config.policy import make_policy
from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook
from nervous.reflex.core import calls, vitals
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import CallReading, Instance, Last, Reading, RelayedCall, Turn, Waiter
from nervous.reflex.core.signs import Sign

POLICY = make_policy(load_rulebook(DEFAULT_RULEBOOK), (), (Sign.REPLY, Sign.CPU, Sign.TCP), Remedy.START, True, True)
STEP_S, MINUTE = 15, 4
IDLE = Reading(instance=Instance(1, 1))
PENDING = {"pending": 1, "cpu_ms": 0, "tcp_bytes": 0, "counts_work": True}


class Daemon:
    def __init__(self, waiter=Waiter.BLOCKED, **connection):
        self.connection = CallReading(1, "model:443", waiter)._replace(**connection)
        self.vitals, self.calls, self.reading, self.others = vitals.AT_REST, (), IDLE, {}

    def see(self, reading, times=1):
        self.reading = reading._replace(**self.others)
        for _ in range(times):
            self.vitals, self.calls = vitals.advance(
                POLICY, self.vitals, self.calls, self.reading, STEP_S, measured=True
            )
        return self

    def moves(self, sent=0, received=0, times=1, **more):
        seen = self.connection._replace(sent_bytes=sent, received_bytes=received, segments=bool(received), **more)
        return self.see(IDLE._replace(calls=(seen,)), times)

    def is_answered(self):
        return self.moves(900, 5000, last=Last.RECEIVED)

    def waits(self, minutes):
        return self.moves(times=minutes * MINUTE)

    def relays(self, minutes, **call):
        for step in range(minutes * MINUTE + 1):
            self.see(IDLE._replace(relayed=(RelayedCall(1, "model:443", *[step * STEP_S] * 3)._replace(**call),)))
        return self

    @property
    def verdict(self):
        if any(calls.is_hung(each, POLICY.thresholds) for each in self.calls):
            return "hung"
        if self.vitals.silence_s >= POLICY.thresholds.freeze_after_s:
            return "silent"
        return "doubted" if calls.doubt(POLICY, self.reading, self.calls) else "well"


@pytest.mark.parametrize(
    ("waiter", "shared", "before_a_reply", "after_one"),
    [
        (Waiter.BLOCKED, False, "hung", "hung"),
        (Waiter.POLLED, False, "hung", "doubted"),
        (Waiter.UNSEEN, False, "hung", "doubted"),
        (Waiter.BLOCKED, True, "doubted", "doubted"),
        (Waiter.POLLED, True, "doubted", "doubted"),
    ],
)
def test_only_what_is_known_to_wait_is_hung_and_the_rest_is_never_called_well(
    waiter, shared, before_a_reply, after_one
):
    assert Daemon(waiter, shared=shared).moves(900).waits(6).verdict == "well"
    assert Daemon(waiter, shared=shared).moves(900).waits(7).verdict == before_a_reply
    assert Daemon(waiter, shared=shared).is_answered().waits(7).verdict == after_one


@pytest.mark.parametrize("waiter", [Waiter.BLOCKED, Waiter.POLLED])
def test_pings_that_are_answered_are_a_session_and_others_are_a_stalled_reply(waiter):
    assert Daemon(waiter).is_answered().moves(0, 53, 21 * MINUTE).verdict == "hung"
    session = Daemon(waiter).is_answered().moves(32, 28, 21 * MINUTE)
    assert session.verdict == "doubted"
    assert session.is_answered().waits(8).verdict == "doubted"


def test_a_work_sensor_settles_the_doubt_either_way():
    session = Daemon(Waiter.POLLED, shared=True)
    session.others = {"counts_work": True}
    assert session.is_answered().waits(30).verdict == "well"
    session.others = PENDING
    assert session.moves(900).waits(7).verdict == "hung"


def test_a_tunnel_from_before_the_work_is_not_its_call():
    feed = Daemon(shared=True).is_answered().waits(1)
    feed.others = PENDING | {"turn": Turn.AWAITING_MODEL}
    assert feed.waits(9).verdict == "silent"


def test_acknowledged_bytes_are_life_and_bytes_that_are_only_written_are_not():
    assert Daemon().moves(11_000_000).moves(times=30 * MINUTE, acked_bytes=90_000).verdict == "well"
    assert Daemon().moves(900).moves(900, times=7 * MINUTE).verdict == "hung"


@pytest.mark.parametrize("others", [{}, PENDING])
@pytest.mark.parametrize(("gap", "hung_after"), [(0, 14), (2, 14), (10, 7)])
def test_the_retry_of_a_hung_call_gets_twice_the_time(others, gap, hung_after):
    daemon = Daemon()
    daemon.others = others
    assert daemon.moves(900).waits(7).verdict == "hung"
    daemon.see(IDLE, gap).connection = daemon.connection._replace(id=2)
    assert daemon.moves(900).waits(hung_after - 1).verdict == "well"
    assert daemon.waits(1).verdict == "hung"
    daemon.others = {}
    assert daemon.see(IDLE, 6).vitals is vitals.AT_REST


@pytest.mark.parametrize("others", [{}, PENDING])
def test_a_relayed_call_is_hung_only_when_its_newest_attempt_is_and_no_other_may_be_sent(others):
    def relayed(minutes, **call):
        daemon = Daemon()
        daemon.others = others
        return daemon.relays(minutes, **call).verdict

    assert (relayed(6), relayed(7)) == ("well", "hung")
    assert relayed(9, may_hedge=True) == "well"
    assert relayed(9, attempts=3, silence_s=300, stalled_s=300) == "well"
    assert (relayed(19, silence_s=2), relayed(20, silence_s=2)) == ("well", "hung")


def test_a_call_that_goes_round_the_relay_is_judged_beside_those_in_it():
    daemon = Daemon()
    daemon.others = {"relayed": (RelayedCall(1, "model:443", 60, replied=True),)}
    assert daemon.moves(900).waits(7).verdict == "hung"
    assert [(each.relayed, bool(each.silence_s)) for each in daemon.calls] == [(False, True), (True, False)]
