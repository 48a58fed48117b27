"""Real agents after only `nervous add` and `nervous arm`, so with no relay.

Every hang is cut or told, nothing healthy is touched, and nothing is claimed that did not happen.
"""

from functools import partial

import pytest

from tests.agents import real
from tests.agents.scenes import playing
from tests.agents.standins.messages import HANGS, Act
from tests.agents.watched import FREEZE_AFTER_S, PINGS_AFTER_S, PROVIDER, Watched, time_of

pytestmark = pytest.mark.timeout(1800)
KINDS = {kind.name: kind for kind in (*real.AGENTS, real.Aiohttp)}
MARGIN_S = 3
# Every SDK retries a call whose reply has not begun. Only these agents also retry a broken stream.
RETRY_A_STREAM = (real.ClaudeCode, real.Codex, real.Hermes, real.OpenClaw)
# From outside, a silent connection in an event loop may be idle, unless a request is plainly the last thing on it.
IN_AN_EVENT_LOOP = (real.TelegramBot, real.FastApi, real.NodeAgent, real.OpenClaw, real.Aiohttp)
DOUBT = "unwatched"  # the topic of the page that says so


def check_left_alone(watched, states):
    topics = {page["topic"] for page in watched.pages()}
    if isinstance(watched.agent, real.Aiohttp):  # it keeps an idle connection in its event loop for an hour
        states, topics = states - {"UNKNOWN"}, topics - {DOUBT, "resolved"}
    watched.check(states <= {"IDLE", "WORKING", "WAITING"}, f"it was {states}")
    watched.check(not topics and not watched.log("cut"), "it was cut or paged about")
    watched.check_same_process()


def idle(watched):
    """After a call, so that its pool holds a connection."""
    watched.until_answered(watched.agent.ask())
    check_left_alone(watched, watched.outlast(2 * FREEZE_AFTER_S + MARGIN_S))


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


def is_doubted(watched, message):
    """Wait for the verdict. Where nervous cannot tell, it touches nothing, and says how to make it certain."""
    if message.act is Act.PINGS or not isinstance(watched.agent, IN_AN_EVENT_LOOP):
        return False
    began_at = watched.world.calls(message)[0]["at"]

    def pages():
        return [page for page in watched.pages() if page["topic"] == DOUBT and time_of(page) > began_at]

    watched.until(lambda: pages() or watched.world.calls(message, "dropped"), "a cut or a page")
    if watched.world.calls(message, "dropped"):
        return False
    watched.check(PROVIDER in pages()[0]["body"] and "relay" in pages()[0]["body"], "it does not say what to do")
    watched.world.release(message)
    watched.until_answered(message)
    watched.check(len(watched.world.calls(message)) == 1, "it was cut")
    return True


def end_of(watched, message):
    """Returns the judge's claim, if there was a cut."""
    if is_doubted(watched, message):
        return None
    cut = until_cut(watched, message)
    if retries(watched.agent, message.act):
        watched.until_answered(message)
    claim = watched.claim(message, cut["incident"])
    watched.check(not claim.fault, claim.fault)
    topic = (
        "work_lost" if isinstance(watched.agent, real.Celery) else "cut"
    )  # with no result backend, it names the task
    watched.check([page["topic"] for page in watched.pages(cut["incident"])] == [topic], "it was not paged about once")
    return claim


def hung(act, watched):
    claim = end_of(watched, watched.agent.ask(act))
    watched.until_answered(watched.agent.ask())
    watched.check_same_process()
    return claim


def five_chats(watched):
    agent, world = watched.agent, watched.world
    others = [agent.ask(Act.SLOW, chat=chat) for chat in (2, 3, 4, 5)]
    claim = end_of(watched, agent.ask(Act.SILENT, chat=6))
    for other in others:
        world.release(other)
    for other in others:
        watched.until_answered(other)
    watched.check(all(len(world.calls(other)) == 1 for other in others), "a healthy chat's call was made again")
    watched.check_same_process()
    return claim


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
