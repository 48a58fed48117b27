"""Model calls on real sockets: each way of waiting, the cut, and the ladder that follows it."""

import json
import os
import shutil
import signal
import socket
from contextlib import closing

import pytest

from tests.support.calls import BareModel, Caller
from tests.support.fleet import alive
from tests.support.tools import ROOT, tool

WAYS = ("recv", "poll", "select", "asyncio")


@pytest.fixture
def bare():
    with closing(BareModel()) as serving:
        yield serving


def arm(fleet, *callers):
    fleet.run("arm", *(each.name for each in callers), "--yes")


def test_each_kind_of_hang_is_cut_however_the_client_waits_and_the_same_process_answers(fleet, bare):
    callers = [Caller(fleet, bare, way, way, cut_grace="2s") for way in WAYS]
    fleet.run("init")
    fleet.home.rulebook.write_text(fleet.home.rulebook.read_text().replace("quorum: 3 ", "quorum: 9 "))
    fleet.watch()
    arm(fleet, *callers)
    for count, act in enumerate(("silent", "pings", "stall"), start=1):
        hanging = callers if act != "stall" else callers[:3]  # in an event loop, a stalled reply looks idle
        asked = {each: each.ask(act) for each in hanging}
        fleet.until(lambda: all(each.outcome(request) == "answered" for each, request in asked.items()), act)  # noqa: B023
        for each in hanging:
            assert fleet.until_logged(each.name, "closed", count)["outcome"] == "cut"
    # They were answered, but from outside that cannot be known.
    assert {entry["work"] for entry in fleet.log(None, "unverified", "verified", "work_lost")} == {"not_known"}
    assert [cut["waiting_for"] for cut in fleet.log("recv", "cut")] == ["first_byte", "end_of_pings", "next_token"]
    assert not fleet.log(None, "kill") and all(alive(each.pid) for each in callers)
    # On a busy host, one snapshot may run out of time before it has the stack.
    polls, loops = ([each["snapshot"]["cause"] for each in fleet.log(way, "snapshot")] for way in ("poll", "asyncio"))
    assert polls[0].startswith(f"waiting on {bare.address} for ") and "no reply yet" in polls[0]
    assert any("in `read_blocking`, caller.py:" in cause for cause in polls)
    assert any("event loop, whose waiting task cannot be seen" in cause for cause in loops)
    fleet.until(lambda: str(fleet.pages("cut")).count("recv: a hung call") == 3, "each cut to be told once")
    # The event loop's pooled connections are doubted, since they look like stalled streams.
    others = {(page["topic"], page["daemon"]) for page in fleet.pages() if page["topic"] not in ("test", "cut")}
    assert others <= {("unwatched", "asyncio"), ("resolved", "asyncio")}


def test_under_a_timer_only_the_hung_one_of_several_calls_is_cut(fleet, bare):
    bot = Caller(fleet, bare, "bot", "poll")
    arm(fleet, bot)
    streams, hung = [bot.ask("slow") for _ in range(4)], bot.ask("silent")
    fleet.tick_until(lambda: bot.outcome(hung), "the cut")
    assert bot.outcome(hung) == "answered" and len(fleet.log("bot", "cut")) == 1
    assert [bare.requests.count(each) for each in streams] == [1] * 4


def test_a_quiet_connection_in_an_event_loop_is_never_cut_and_is_not_called_idle(fleet, bare):
    bot = Caller(fleet, bare, "bot", "asyncio")
    fleet.watch()
    arm(fleet, bot)
    bot.ask("stall")
    assert "relay: true" in fleet.until_paged("unwatched")["body"]
    fleet.cycles(8)
    assert fleet.daemon("bot").state == "UNKNOWN" and not fleet.log("bot", "cut", "kill", "incident")


def test_a_cut_is_told_by_the_next_supervisor_if_ours_is_killed_just_after_it(fleet, bare):
    bot = Caller(fleet, bare, "bot", "recv")
    fleet.watch()
    arm(fleet, bot)
    fleet.run("pause")
    bot.ask("silent")
    fleet.until_state("bot", "FROZEN")
    os.kill(bot.pid, signal.SIGSTOP)  # with no retry, the worker goes on watching for one
    fleet.run("resume", "bot")
    fleet.until_logged("bot", "cut")
    fleet.stop_watching(signal.SIGKILL)
    os.kill(bot.pid, signal.SIGCONT)
    fleet.watch()
    assert "may be lost" in fleet.until_paged("cut")["title"]
    assert fleet.until_logged("bot", "closed")["outcome"] == "cut" and not fleet.log("bot", "spared")


def test_a_hang_that_outlasts_its_cut_is_restarted(fleet, bare):
    bot = Caller(fleet, bare, "bot", "recv", cut_grace="1s")
    fleet.watch()
    arm(fleet, bot)
    fleet.run("pause")
    bot.ask("silent")
    fleet.until_state("bot", "FROZEN")
    os.kill(bot.pid, signal.SIGSTOP)
    assert not fleet.log("bot", "cut")
    fleet.run("resume", "bot")
    assert fleet.until_logged("bot", "closed")["outcome"] == "work_lost"
    (page,) = fleet.pages("frozen")
    assert "its call was cut" in page["body"] and "may be lost" in page["body"]
    told = json.loads(fleet.run("incident", "show", "1", "--json").stdout)
    assert (told["work"], told["cuts"], told["restarts"]) == ("not_known", 1, 1)
    assert told["story"] in fleet.run("incident", "show", "1").stdout
    steps = [kind for kind in fleet.kinds("bot") if kind in ("snapshot", "cut", "kill")]
    assert steps == ["snapshot", "cut", "snapshot", "kill"]


def test_with_its_cut_budget_spent_it_is_not_restarted_while_another_call_is_alive(fleet, bare):
    bot = Caller(fleet, bare, "bot", "recv", cut_budget="0/1h")
    fleet.watch()
    arm(fleet, bot)
    bot.ask("slow"), bot.ask("silent")
    assert "another of its model calls is alive" in fleet.until_paged("frozen")["body"]
    assert not fleet.log("bot", "cut", "kill")


def test_the_rulebook_of_release_1_never_cuts_and_takes_pings_for_silence(fleet, bare):
    shutil.copy(ROOT / "tests/fixtures/release-1/reflex/home/rulebook.yaml", fleet.home.rulebook)
    bot = Caller(fleet, bare, "bot", "recv")
    fleet.watch()
    arm(fleet, bot)
    bot.ask("pings")
    fleet.until_logged("bot", "kill")
    assert not fleet.log("bot", "cut", "would_cut") and "pings_after 3s" in fleet.log("bot", "incident")[0]["reason"]


def test_a_unix_socket_counts_like_tcp(fleet, tmp_path_factory):
    with closing(BareModel(tmp_path_factory.mktemp("u") / "s")) as local:
        (inbox := fleet.root / "inbox").mkdir()
        (inbox / "message").touch()
        named = Caller(fleet, local, "named", "recv")
        streaming = [Caller(fleet, local, way, way, model=None, inbox=str(inbox)) for way in ("recv", "asyncio")]
        ticking = Caller(fleet, local, "ticking", "asyncio", model=None, inbox=str(inbox), freeze_after="8s")
        for each in (*streaming, named):
            each.ask("slow")
        ticking.ask("silent")
        fleet.watch()
        arm(fleet, named)
        hung = named.ask("stall")
        fleet.until(lambda: named.outcome(hung) == "answered", "the cut")
        fleet.until_state("ticking", "FROZEN")  # its event loop's ticks do not pass for messages
        assert len(fleet.log("named", "cut")) == 1
        assert [fleet.log(each.name, "state") for each in streaming] == [[], []]


def test_a_lost_channel_pages_once(fleet, bare):
    with closing(BareModel()) as chat:
        bot = Caller(fleet, chat, "bot", "recv", model=bare.url, channels=[f"tcp://{chat.address}"], freeze_after="1s")
        bot.ask("silent")
        fleet.watch()
        fleet.cycles(12)
        assert not fleet.pages()
    assert chat.address in fleet.until_paged("deaf")["body"]
    fleet.cycles(12)
    assert len(fleet.pages()) == 1 and f"no connection to {chat.address}" in fleet.daemon("bot").reason


def test_a_model_reached_over_udp_is_a_failed_sensor_and_not_silence(fleet):
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as client:
        server.bind(("127.0.0.1", 0))
        client.connect(server.getsockname())
        (fleet.root / "pid").write_text(str(fleet.spawn(["sleep", "86400"], pass_fds=[client.fileno()]).pid))
        fleet.edit("bot", pidfile=str(fleet.root / "pid"), model=f"https://127.0.0.1:{server.getsockname()[1]}")
        fleet.run("tick")
    assert fleet.daemon("bot").state == "UNKNOWN" and "QUIC" in fleet.daemon("bot").reason


def test_a_name_that_does_not_resolve_is_named_and_the_other_daemons_are_still_read(fleet):
    for name in ("bot", "other"):
        (fleet.root / name).write_text(str(fleet.spawn(["sleep", "86400"]).pid))
        fleet.edit(name, pidfile=str(fleet.root / name), model="https://api.nowhere.invalid" if name == "bot" else None)
    fleet.program = [tool("unshare"), *(["--map-root-user"] if os.geteuid() else []), "--net", *fleet.program]
    fleet.tick_until(lambda: "does not resolve" in fleet.daemon("bot").reason, "the error")
    assert "api.nowhere.invalid" in fleet.daemon("bot").reason and fleet.daemon("other").state == "IDLE"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"model": "api.anthropic.com"}, "is not a URL"),
        ({"model": ["https://"]}, "no valid host name"),
        ({"model": "https://host:99999"}, "not a valid URL"),
        ({"model": "ftp://user:hunter2secret@host"}, "must start with"),
        ({"model": "https://[::1"}, "not a valid URL"),
        ({"model": []}, "the list is empty"),
        ({"channels": "tcp://irc.example.org"}, "needs a port"),
    ],
)
def test_a_bad_url_is_refused_with_its_key(fleet, entry, message):
    fleet.edit("bot", pidfile="pid", **entry)
    said = fleet.run("tick", check=False).stderr
    assert message in said and next(iter(entry)) in said and "hunter2" not in said
