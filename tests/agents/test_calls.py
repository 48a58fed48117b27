"""Real agents after only `nervous add` and `nervous arm`, so with no relay.

Every hang is cut or told, nothing healthy is touched, and nothing is claimed that did not happen.
"""

from functools import partial

import pytest

from tests.agents import judge, real
from tests.agents.scenes import playing
from tests.agents.standins.messages import HANGS, Act
from tests.agents.watched import FREEZE_AFTER_S, PINGS_AFTER_S, PROVIDER, Watched, time_of

pytestmark = pytest.mark.timeout(1800)
KINDS = {kind.name: kind for kind in (*real.AGENTS, real.Aiohttp)}
MARGIN_S = 3
# Every SDK retries a call whose reply has not begun. Only these agents also retry a broken stream.
RETRY_A_STREAM = (real.ClaudeCode, real.Codex, real.Hermes, real.OpenClaw)
# From outside, a stalled stream in an event loop looks like an idle connection, unless a transcript says otherwise.
IN_AN_EVENT_LOOP = (real.TelegramBot, real.FastApi, real.NodeAgent, real.OpenClaw, real.Aiohttp)
# This one keeps an idle connection in its event loop for an hour, which looks like that stalled stream.
KEEPS_ITS_CONNECTION = real.Aiohttp


def check_left_alone(watched, states):
    watched.check(states <= {"IDLE", "WORKING", "WAITING"}, f"it was {states}")
    watched.check(not watched.pages() and not watched.log("cut"), "it was cut or paged about")
    watched.check_same_process()


def idle(watched):
    """After a call, so that its pool holds a connection."""
    watched.until_answered(watched.agent.ask())
    states = watched.outlast(2 * FREEZE_AFTER_S + MARGIN_S)
    check_left_alone(watched, states - {"UNKNOWN"} if isinstance(watched.agent, KEEPS_ITS_CONNECTION) else states)


def healthy(act, seconds, watched):
    message = watched.agent.ask(act)
    watched.until(lambda: watched.status.state in ("WORKING", "WAITING"), "its call to be seen")
    states = watched.outlast(seconds)
    watched.world.release(message)
    watched.until_answered(message)
    watched.check(len(watched.world.calls(message)) == 1, "its call was made again")
    watched.check("WORKING" in states, "its call was not seen")
    check_left_alone(watched, states)


def until_cut(watched, message):
    (dropped,) = watched.until(lambda: watched.world.calls(message, "dropped"), f"the end of {message}")
    began_at = watched.world.calls(message)[0]["at"]
    deadline_s = PINGS_AFTER_S if message.act is Act.PINGS else FREEZE_AFTER_S
    watched.check(dropped["at"] - began_at > deadline_s - 1, f"it was ended after only {dropped['at'] - began_at:.1f}s")
    cuts = watched.until(lambda: [cut for cut in watched.log("cut") if time_of(cut) > began_at], "the cut in the log")
    watched.check(len(cuts) == 1, "another connection was cut too")
    snapshots = [entry for entry in watched.log("snapshot") if entry["incident"] == cuts[0]["incident"]]
    watched.check(PROVIDER in snapshots[-1]["snapshot"]["cause"], "the cause does not name the call")
    return cuts[0]


def retries(agent, act):
    return isinstance(agent, RETRY_A_STREAM) or (act is Act.SILENT and not isinstance(agent, real.Aiohttp))


def hung(act, watched):
    if act is Act.STALL and isinstance(watched.agent, IN_AN_EVENT_LOOP):
        return doubted(watched)
    message, retried = watched.agent.ask(act), retries(watched.agent, act)
    cut = until_cut(watched, message)
    watched.until_answered(message if retried else watched.agent.ask())
    claim = watched.claim(message, cut["incident"])
    watched.check(claim.paged, "the cut was not paged about")
    watched.check(claim.answered == retried and not claim.fault, f"{claim}: {claim.fault}")
    watched.check([page["topic"] for page in watched.pages(cut["incident"])] == ["cut"], "it was not paged about once")
    watched.check_same_process()
    return claim


def doubted(watched):
    """Where nervous cannot tell, it touches nothing, and says how to make it certain."""
    watched.set(unknown_after="0s")
    message = watched.agent.ask(Act.STALL)
    page = watched.until(lambda: [page for page in watched.pages() if page["topic"] == "unknown"], "the page")[-1]
    watched.check(PROVIDER in page["body"] and "relay" in page["body"], "it does not say how to make it certain")
    watched.check(not watched.world.calls(message, "dropped"), "it was cut")
    watched.world.release(message)
    watched.until_answered(message)
    watched.check(judge.was_answered(watched.world, message), "its first attempt was not the answer")
    watched.check_same_process()


def five_chats(watched):
    agent, world = watched.agent, watched.world
    others = [agent.ask(Act.SLOW, chat=chat) for chat in (2, 3, 4, 5)]
    message = agent.ask(Act.SILENT, chat=6)
    until_cut(watched, message)
    for other in others:
        world.release(other)
    for each in [*others, *[message] * retries(agent, Act.SILENT)]:
        watched.until_answered(each)
    watched.check(all(len(world.calls(other)) == 1 for other in others), "a healthy chat's call was made again")
    watched.check_same_process()


SCENES = {
    "idle": idle,
    "slow": partial(healthy, Act.SLOW, PINGS_AFTER_S + MARGIN_S),  # long enough to be cut if tokens passed for pings
    "think": partial(healthy, Act.THINK, FREEZE_AFTER_S + MARGIN_S),
    **{str(act): partial(hung, act) for act in HANGS},
    "five-chats": five_chats,
}
CASES = [(name, scene) for name, kind in KINDS.items() for scene in SCENES if kind.many_chats or scene != "five-chats"]


def set_up(fleet, world, name):
    agent = KINDS[name](world).start().wait_ready()
    agent.wait_answered(agent.ask())
    return Watched(fleet, agent).arm()


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    with playing(request, tmp_path_factory.mktemp("calls"), set_up, SCENES) as chosen:
        yield chosen


@pytest.mark.parametrize(("name", "scene"), CASES)
def test_a_hung_call_is_cut_or_told_and_a_healthy_one_is_left_alone(outcomes, name, scene):
    outcomes[name][scene].result()
