"""Shadow mode, the kill switch and a pause each hold back a cut. Lifting them lets the same call be cut."""

import pytest

from tests.agents.real import SdkLoop, TelegramBot
from tests.agents.standins.addresses import PLAIN_URL
from tests.agents.standins.messages import Act
from tests.agents.watched import Watched
from tests.support.tools import tool

FREEZE_AFTER_S = 3


@pytest.mark.parametrize("kind", [SdkLoop, TelegramBot])
def test_nothing_is_cut_in_shadow_under_stop_or_in_a_pause(sandbox, world, fleet, kind):
    if kind is TelegramBot:  # over TLS, an event loop's first call is doubted: see test_calls.py
        world.url = PLAIN_URL
    agent = kind(world).start().wait_ready()
    fleet.run("init")
    fleet.start_watching()
    watched = Watched(fleet, agent, FREEZE_AFTER_S)
    message = agent.ask(Act.SILENT)

    def check_held(by):
        watched.check("FROZEN" in watched.outlast(FREEZE_AFTER_S + 1), f"the hang was not seen {by}")
        watched.check(not world.calls(message, "dropped") and not watched.log("cut"), f"it was cut {by}")

    (verdict,) = watched.until(lambda: watched.log("would_cut"), "would_cut")
    check_held("in shadow")

    refusal = fleet.run("arm", agent.name, "--yes", check=False)
    assert refusal.returncode and "review" in refusal.stdout + refusal.stderr
    fleet.run("review", verdict["incident"], "right")
    fleet.run("pause", agent.name)
    watched.arm()
    check_held("in a pause")

    sandbox.run(tool("nervous-stop"))
    fleet.run("resume", agent.name)
    check_held("under STOP")

    fleet.home.stop.unlink()
    watched.until_answered(message)
    watched.check(len(watched.log("cut")) == 1, "it was not cut once")
    watched.check_same_process()
