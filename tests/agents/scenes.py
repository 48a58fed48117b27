"""Play real agents side by side under one supervisor, each through its scenes in turn. A test reports on one scene."""

import threading
from concurrent.futures import Future
from contextlib import closing, contextmanager

from tests.agents import judge
from tests.agents.sandbox import Sandbox, SandboxFleet
from tests.agents.world import World


def _perform(set_up, scenes, outcomes):
    """After a failure the agent is in no known state, so its later scenes fail too."""
    try:
        watched = set_up()
        for scene, outcome in outcomes.items():
            outcome.set_result(scenes[scene](watched))
    except BaseException as failure:
        first, *later = (outcome for outcome in outcomes.values() if not outcome.done())
        first.set_exception(failure)
        for outcome in later:
            outcome.set_exception(AssertionError("an earlier scene failed"))


@contextmanager
def playing(request, folder, set_up, scenes):
    """The outcomes by agent and scene, of the cases that were selected. A scene may return the judge's claim."""
    chosen = {}
    for item in request.session.items:
        if item.module is request.module:
            chosen.setdefault(item.callspec.params["name"], {})[item.callspec.params["scene"]] = Future()
    with closing(Sandbox(folder)) as sandbox:
        world, fleet = World(sandbox), SandboxFleet(sandbox)
        fleet.run("init")
        fleet.start_watching()
        for name, outcomes in chosen.items():
            arguments = (lambda name=name: set_up(fleet, world, name), scenes, outcomes)
            threading.Thread(target=_perform, args=arguments, daemon=True).start()
        yield chosen
        played = (it for outcomes in chosen.values() for it in outcomes.values() if it.done() and not it.exception())
        print(f"\nThe judge: {judge.counts([it.result() for it in played if it.result()])}")
