"""Real agents after only `nervous run` and `nervous arm`: however a call fails, its user gets one whole answer."""

import time
from functools import partial

import pytest

from tests.agents import judge, real
from tests.agents.scenes import playing
from tests.agents.standins.messages import FALSE_START, FAULTS, Act
from tests.agents.watched import Kept

pytestmark = pytest.mark.timeout(1800)
FREEZE_AFTER_S, PINGS_AFTER_S = 8, 12
# `run` leaves these off the relay, since they try again by themselves.
RETRY_THEMSELVES = (real.HeadlessClaude, real.HeadlessCodex, real.Hermes, real.OpenClaw)


class OpenClaw(real.OpenClaw):
    """From outside its silent connection may be idle, so its own timeout ends that. It is shortened, as ours are."""

    provider_settings = {"timeoutSeconds": 30}


KINDS = {kind.name: kind for kind in (*real.UNATTENDED, OpenClaw)}


def play(act, kept):
    agent, world, began = kept.agent, kept.world, time.time()
    heard = len(agent.replies())
    message = agent.ask(act)
    kept.until_answered(message)
    kept.check(world.tool_runs(message) == (act is Act.TOOL_STALL), f"its tool ran {world.tool_runs(message)} times")
    kept.check(len(world.calls(message)) == 2, f"the provider had {len(world.calls(message))} attempts")
    kept.check_same_process()
    if not kept.relayed:
        cuts = [cut for cut in kept.log("cut") if cut["incident"] not in kept.judged]
        kept.judged |= {cut["incident"] for cut in cuts}
        claim = cuts and kept.claim(message, cuts[-1]["incident"])
        kept.check(not claim or not claim.fault, claim and claim.fault)
        return claim
    kept.check(FALSE_START[1] not in agent.replies()[heard:], "its user saw part of the attempt that failed")
    (call,) = kept.until(lambda: [call for call in kept.calls(began) if call["outcome"] != "answered"], "its record")
    kept.check((call["outcome"], call["attempts"]) == ("recovered", 2), f"it is recorded as {call}")
    kept.check(not kept.pages() and not kept.log("incident"), "a recovered call is no incident and no page")
    return judge.Claim(judge.was_answered(world, message), "answered", paged=False)


SCENES = {str(act): partial(play, act) for act in FAULTS}


def set_up(fleet, world, name):
    kept = Kept(fleet, KINDS[name](world), FREEZE_AFTER_S, PINGS_AFTER_S).arm()
    kept.check(kept.relayed != isinstance(kept.agent, RETRY_THEMSELVES), f"`run` wrote {kept.agent.entry}")
    kept.judged = set()
    kept.until_answered(kept.agent.ask())
    return kept


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    with playing(request, tmp_path_factory.mktemp("answers"), set_up, SCENES) as chosen:
        yield chosen


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.parametrize("name", KINDS)
def test_its_user_gets_one_whole_answer(outcomes, name, scene):
    outcomes[name][scene].result()
