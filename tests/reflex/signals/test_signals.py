"""Each signal, beside the healthy daemons that look like it."""

import random

import pytest

from nervous.reflex.core.cycle import Action, Kind
from nervous.reflex.core.policy import Budget, Remedy, Signal
from nervous.reflex.core.reading import (
    CallReading,
    ChannelReading,
    Exit,
    Failure,
    Instance,
    Last,
    OpenTurn,
    Presence,
    Reading,
    Reply,
    Result,
    Sensor,
    Tool,
    Turn,
    Unanswered,
    Waiter,
    Work,
)
from nervous.reflex.core.signals import review, words
from tests.reflex.signals.rig import ANSWERED, DAY, EXPIRED, HOUR, LIMITED, MINUTE, UP, Rig

GONE = Reading(Presence.GONE)
CHAT = "203.0.113.5:443"
FAILED_RUN = Result(Work.RUN, "exit status 1")


def pinged(every_s=45, address=CHAT, **fields):
    def reading(at_s, _):
        return UP._replace(channels=(ChannelReading(address, heard_bytes=30 * (at_s % every_s == 0), **fields),))

    return reading


def lives(each_s):
    return lambda at_s, _: UP._replace(instance=Instance(2 + at_s // each_s, 0))


def test_an_expired_key_is_one_page_and_its_renewal_another():
    rig = Rig().once(ANSWERED).run(2 * HOUR, results=(EXPIRED,))
    at_s, said = rig.only_page("failing")
    assert 7 * MINUTE <= at_s <= 8 * MINUTE and "HTTP 401 authentication_error" in said and "Renew its key" in said
    assert rig.run(HOUR, instance=Instance(2, 0)).state == "OVERDUE"  # a restart renews no key
    assert rig.once(ANSWERED).state == "IDLE" and rig.topics == ["failing", "resolved"]
    assert (rig.pages[1][1].resolves, rig.pages[1][1].daemon) == ("failing", "bot")


def test_a_bot_with_few_users_is_paged_about_at_its_third_refusal():
    rig = Rig().once(EXPIRED).run(HOUR).once(EXPIRED).run(HOUR)
    assert not rig.pages and rig.once(EXPIRED).run(2 * MINUTE).only_page("failing")


def test_a_rate_limit_is_paged_only_if_it_does_not_pass():
    rig = Rig().run(5 * MINUTE, results=(LIMITED,)).once(ANSWERED)
    rig.run(HOUR, results=(LIMITED, ANSWERED, LIMITED))
    rig.once(LIMITED._replace(times=3)).run(2 * HOUR).once(LIMITED).once(ANSWERED).run(HOUR)
    assert not rig.pages
    assert "429" in rig.run(8 * MINUTE, results=(LIMITED,)).only_page("failing")[1]


def test_a_reply_whose_status_is_not_known_ends_only_a_run_of_failed_connects():
    unread, unreachable = Result(Work.CALL, unread=True), Result(Work.CONNECT, "no answer", where="api:443")
    assert Rig().run(HOUR, results=(EXPIRED, unread)).topics == ["failing"]
    assert Rig().run(HOUR, results=(unreachable,)).once(unread).topics == ["failing", "resolved"]


def test_a_turn_that_ends_in_an_error_is_paged_unless_a_later_one_succeeds():
    failed = Result(Work.TURN, "Credit balance is too low")
    assert not Rig().once(failed).run(MINUTE).once(Result(Work.CALL)).run(HOUR).pages
    assert "Top up" in Rig().once(failed).run(HOUR).only_page("api_error")[1]
    assert Rig().run(HOUR, results=(failed,)).topics == ["failing"]


@pytest.mark.parametrize("failed", [FAILED_RUN, Result(Work.TURN, "Invalid API key")])
def test_three_failed_runs_of_a_job_in_a_row(failed):
    rig, succeeded = Rig(remedy=Remedy.END), Result(failed.work)
    for result in (failed, failed, succeeded, failed, failed):
        rig.run(15, GONE, results=(ANSWERED, result)).run(HOUR, GONE)
    assert not rig.pages
    said = rig.run(15, GONE, results=(ANSWERED, failed)).only_page("failing")[1]
    assert failed.error in said and ("KeyError: bot" in said) == (failed is FAILED_RUN)
    assert rig.run(15, GONE, results=(succeeded,)).topics == ["failing", "resolved"]


def test_a_crash_loop_is_one_page_with_its_output_however_slow():
    rig = Rig().run(MINUTE).run(6 * HOUR, lives(12 * MINUTE))
    at_s, said = rig.only_page("crash_loop")
    assert at_s < 40 * MINUTE and "KeyError: bot" in said
    assert rig.run(2 * HOUR, GONE).topics == ["crash_loop"]  # down is not over
    assert rig.run(HOUR, instance=Instance(999, 0)).topics == ["crash_loop", "resolved"]


def test_the_managers_counter_shows_lives_that_were_never_seen_and_leaves_out_deploys():
    assert not Rig().run(HOUR, lambda *at: lives(MINUTE)(*at)._replace(restarts=0)).pages
    said = Rig().run(MINUTE, GONE, restarts=2, exit=Exit(signal=9)).only_page("crash_loop")[1]
    assert "SIGKILL" in said


def test_what_is_no_crash_loop():
    assert not Rig().run(DAY // 4, lives(25 * MINUTE)).pages
    assert not Rig(remedy=Remedy.END).run(HOUR, lives(MINUTE)).pages
    rig = Rig().run(MINUTE)
    for pid in range(2, 9):
        rig.run(15, Reading(Presence.STOPPED)).run(15, GONE).run(MINUTE, instance=Instance(pid, 0))
    for pid in range(10, 19):
        rig.paused.add("bot")
        rig.run(15, GONE).paused.clear()
        rig.run(MINUTE, instance=Instance(pid, 0))
    assert not rig.pages


def test_a_stuck_tool_is_named_and_is_no_runaway_turn():
    rig = Rig().run(4 * HOUR, tool=Tool("look_up_order", "1"), open_turn=OpenTurn("t"))
    at_s, said = rig.only_page("stuck_tool")
    assert 30 * MINUTE <= at_s <= 31 * MINUTE and "`look_up_order`" in said
    assert rig.run(MINUTE).topics == ["stuck_tool", "resolved"]


def test_long_tools_a_subagent_and_a_question_are_not_stuck():
    rig = Rig().run(2 * HOUR, lambda at_s, _: UP._replace(tool=Tool("build", str(at_s // (25 * MINUTE)))))
    waiting = UP._replace(pending=1, turn=Turn.TOOL_RUNNING, tool=Tool("Task", "a"))
    rig.run(2 * HOUR, lambda at_s, _: waiting._replace(reply=Reply(2 * (at_s % 600 == 0))))
    rig.run(3 * HOUR, waiting, turn=Turn.AWAITING_HUMAN, open_turn=OpenTurn("t"))
    assert not rig.pages


@pytest.mark.parametrize(("given", "learning_s"), [(True, 8 * MINUTE), (False, 30 * MINUTE)])
def test_a_channel_that_loses_its_rhythm(given, learning_s):
    silent = (ChannelReading(CHAT, given=given),)
    assert not Rig().run(learning_s - 3 * MINUTE, pinged(given=given)).run(HOUR, channels=silent).pages
    rig = Rig().run(learning_s, pinged(given=given)).run(HOUR, channels=silent)
    at_s, said = rig.only_page("deaf")
    assert 6 * MINUTE <= at_s - learning_s <= 8 * MINUTE and CHAT in said
    assert rig.run(MINUTE, pinged(given=given)).topics == ["deaf", "resolved"]


@pytest.mark.parametrize("every_s", [1, 6, 10, 20, 41])
def test_a_rhythm_is_learned_however_it_falls_between_our_cycles(every_s):
    def heard(at_s, _):
        pings = (at_s + 15) // every_s - at_s // every_s
        return UP._replace(channels=(ChannelReading(CHAT, heard_bytes=400 * pings),))

    assert Rig().run(10 * MINUTE, heard).run(8 * MINUTE, channels=(ChannelReading(CHAT),)).topics == ["deaf"]


def test_slow_pings_get_several_of_their_periods():
    rig = Rig().run(HOUR, pinged(5 * MINUTE)).run(10 * MINUTE, channels=(ChannelReading(CHAT),))
    assert not rig.pages and rig.run(10 * MINUTE, channels=(ChannelReading(CHAT),)).only_page("deaf")


def test_a_channel_that_is_retransmitting_needs_no_rhythm():
    resending = (ChannelReading(CHAT, retransmitting=True),)
    rig = Rig().run(HOUR, channels=(ChannelReading(CHAT),)).run(MINUTE, channels=resending).run(MINUTE, pinged())
    assert not rig.pages
    rig.run(15 * MINUTE, channels=resending).run(HOUR, channels=(ChannelReading(CHAT, connected=False),))
    assert "acknowledging" in rig.only_page("deaf")[1]


@pytest.mark.parametrize("seed", range(10))
def test_people_chatting_on_a_channel_with_no_pings_make_no_rhythm(seed):
    chance = random.Random(seed)

    def chatting(*_):
        heard = int(chance.lognormvariate(5, 1)) if chance.random() < 0.2 else 0
        return UP._replace(channels=(ChannelReading(CHAT, heard_bytes=heard),))

    assert not Rig().run(2 * HOUR, chatting).run(HOUR, channels=(ChannelReading(CHAT),)).pages


def test_a_reconnect_a_move_a_long_task_a_sleep_and_a_blind_sensor_are_not_deafness():
    rig = Rig().run(HOUR, pinged(given=False)).run(3 * MINUTE).run(HOUR, pinged(given=False))
    rig.run(HOUR, pinged(address="198.51.100.7:443", given=False))
    silent = (ChannelReading("198.51.100.7:443", given=False),)
    rig.run(20 * MINUTE, channels=silent, tool=Tool("build", "1"))
    rig.run(MINUTE, pinged(address="198.51.100.7:443", given=False))
    rig.cycle({"bot": UP._replace(channels=silent)}, elapsed_s=8 * HOUR)
    rig.run(HOUR, failures=(Failure(Sensor.CALLS, "cannot be read"),))
    assert not rig.pages
    assert "198.51.100.7:443" in rig.run(10 * MINUTE).only_page("deaf")[1]


def test_expected_work():
    rig = Rig(remedy=Remedy.END, expect_every_s=HOUR)
    rig.run(50 * MINUTE, GONE).run(15, GONE, results=(Result(Work.RUN),))
    rig.run(50 * MINUTE, GONE).run(MINUTE, pending=1).run(50 * MINUTE, GONE)  # its status was not seen
    rig.cycle({"bot": GONE}, elapsed_s=DAY)
    assert not rig.pages
    assert "expect_every 1h" in rig.run(10 * MINUTE, GONE).only_page("expected_work")[1]
    assert rig.run(15, GONE, results=(Result(Work.RUN),)).topics == ["expected_work", "resolved"]


def test_a_job_that_is_late_because_it_fails_is_paged_once_for_the_cause():
    rig = Rig(remedy=Remedy.END, expect_every_s=70 * MINUTE)
    for _ in range(4):
        rig.run(HOUR, GONE).run(MINUTE, pending=1).run(15, GONE, results=(FAILED_RUN,))
    at_s, said = rig.only_page("failing")
    assert at_s < 72 * MINUTE and "exit status 1" in said


def test_missing_work_is_not_paged_beside_its_cause():
    assert Rig(expect_every_s=HOUR).run(3 * HOUR, results=(EXPIRED,)).once(ANSWERED).topics == ["failing", "resolved"]


def test_a_turn_that_never_ends():
    rig = Rig().run(5 * HOUR, lambda at_s, _: UP._replace(open_turn=OpenTurn(str(at_s // HOUR))))
    assert not rig.pages
    rig.run(5 * HOUR, lambda at_s, _: UP._replace(open_turn=OpenTurn("x", at_s * 1000)))
    assert "1h30m, and has used 5,400,000 tokens" in rig.only_page("runaway")[1]


def test_a_token_budget_that_is_spent_again_and_again_is_one_page():
    rig = Rig(token_budget=Budget(1_000_000, HOUR)).run(3 * HOUR, tokens=4000)
    assert not rig.pages
    rig.run(2 * HOUR).run(5 * HOUR, lambda at_s, _: UP._replace(tokens=1_000_000 * (at_s % (HOUR + 60) == 0)))
    assert "token_budget 1000000/1h" in rig.only_page("runaway")[1]
    assert rig.run(2 * HOUR).topics == ["runaway", "resolved"]


def test_a_request_to_an_address_that_we_were_never_given():
    stray = Unanswered("198.51.100.7:443", "1", model_port=True)
    rig = Rig().run(HOUR, lambda at_s, _: UP._replace(elsewhere=(stray._replace(id=str(at_s // 60)),), unwatched=True))
    assert not rig.pages and stray.address in words.unwatched(rig.memory.daemons["bot"])
    assert rig.run(8 * MINUTE, elsewhere=(stray,)).state == "UNKNOWN"
    assert rig.run(MINUTE).run(8 * MINUTE, elsewhere=(stray,)).state == "UNKNOWN"
    assert rig.run(MINUTE).topics == ["unwatched", "resolved"]
    rig.once(ANSWERED).run(MINUTE, instance=Instance(2, 0), unwatched=True)
    assert not words.unwatched(rig.memory.daemons["bot"])


def test_each_stream_that_may_have_stalled_is_paged_and_a_quiet_session_only_once():
    def spell(rig, *connections):
        rig.run(
            30, calls=tuple(each._replace(received_bytes=999, segments=1, last=Last.RECEIVED) for each in connections)
        )
        return rig.run(10 * MINUTE, calls=connections)

    stream, rig = CallReading(1, "api:443", Waiter.POLLED), Rig(watches_calls=True)
    session = stream._replace(id=2, shared=True)
    for _ in range(3):
        assert spell(rig, session).state == "UNKNOWN"
    assert rig.topics == ["unwatched", "resolved"]
    for number in (3, 4):
        rig.run(30, calls=(session, stream._replace(id=number, received_bytes=999, segments=1, last=Last.RECEIVED)))
        rig.run(10 * MINUTE, calls=(session, stream._replace(id=number))).run(MINUTE, calls=(session,))
    assert rig.topics == ["unwatched", "resolved"] * 3


def test_the_rulebooks_page_is_left_out_only_where_a_signal_has_given_the_cause():
    def is_left_out(**fields):
        rig = Rig().run(HOUR, pending=1, **fields)
        memory = rig.memory.daemons["bot"]
        overdue = {"bot": memory._replace(vitals=memory.vitals._replace(latency_s=DAY))}
        return review.hush([Action(Kind.PAGE, "bot")], overdue, rig.policies)[0].quiet

    assert is_left_out(tool=Tool("build", "1")) and is_left_out(results=(EXPIRED,)) and not is_left_out()


def test_a_signal_can_be_tuned_muted_and_paused():
    assert Rig(failing_after_s=HOUR).run(2 * HOUR, results=(EXPIRED,)).only_page("failing")[0] >= HOUR
    muted = Rig(muted=(Signal.FAILING,)).run(HOUR, results=(EXPIRED,))
    assert not muted.pages and muted.state == "IDLE"
    rig = Rig()
    rig.paused.add("bot")
    assert not rig.run(HOUR, results=(EXPIRED,)).pages
    rig.paused.clear()
    rig.run(HOUR, results=(EXPIRED,)).policies["bot"] = muted.policies["bot"]
    assert rig.run(MINUTE).topics == ["failing", "resolved"] and "may still have" in rig.pages[1][1].text


def test_an_expired_key_on_twenty_daemons_is_one_page_and_its_end_another():
    def calling(result):  # the first every minute, and the last every twenty
        return lambda at_s, number: UP._replace(results=(result,) * (at_s % (MINUTE * (number + 1)) == 15 * number))

    rig = Rig([f"bot{number}" for number in range(20)]).run(3 * HOUR, calling(EXPIRED))
    assert "20 daemons are failing: HTTP 401 authentication_error" in rig.only_page("failing")[1]
    assert {each.state for each in rig.memory.daemons.values()} == {"OVERDUE"}
    assert rig.run(HOUR, calling(ANSWERED)).topics == ["failing", "resolved"]
    assert rig.pages[0][1].daemons == rig.pages[1][1].daemons


def test_another_cause_or_a_later_daemon_gets_a_page_of_its_own():
    rig = Rig(["a", "b", "c"])
    rig.run(2 * HOUR, lambda _, number: UP._replace(results=((EXPIRED,), (LIMITED,), ())[number]))
    rig.run(HOUR, lambda _, number: UP._replace(results=((EXPIRED,), (LIMITED,), (EXPIRED,))[number]))
    assert [page.daemon for _, page in rig.pages] == ["a", "b", "c"]


def test_a_bad_deploy_to_a_fleet_is_one_page():
    rig = Rig([f"bot{number}" for number in range(10)]).run(MINUTE)
    rig.run(HOUR, lambda at_s, number: lives(MINUTE + 15 * (number % 3))(at_s, number))
    assert "10 daemons are in a crash loop" in rig.only_page("crash_loop")[1]


def test_daemons_that_meet_the_same_error_one_by_one_stop_being_paged_at_the_second():
    rig = Rig([f"bot{number}" for number in range(5)])
    rig.run(HOUR, lambda at_s, number: UP._replace(results=(EXPIRED,) * (at_s >= 10 * MINUTE * number)))
    assert rig.topics == ["failing"] * 2 and "will not be paged" in rig.pages[1][1].text
    assert "bot2, bot3, bot4" in rig.once(ANSWERED).pages[-1][1].text


def test_the_end_is_not_claimed_for_a_daemon_that_has_not_tried_again():
    rig = Rig(["bot", "quiet"]).once(EXPIRED)
    for result in (EXPIRED, ANSWERED):
        rig.run(HOUR, lambda _, number, result=result: UP._replace(results=() if number else (result,)))
    assert rig.topics == ["failing", "resolved"] and "not yet known of quiet" in rig.pages[1][1].text
