"""Real agents with every timeout at its default, left on hung and on healthy calls for as long as that takes."""

import time
from typing import NamedTuple

import yaml

from tests.agents.agents import DUMMY_KEY
from tests.agents.real import UNATTENDED
from tests.agents.standins.addresses import PROVIDER_URL
from tests.agents.standins.messages import HANGS, Act
from tests.agents.watched import Kept
from tests.support.tools import PATIENCE_S, wait_for

HEALTHY_FOR_S = 8 * 60
GIVE_UP_S = 22 * 60
ACTS = (*HANGS, Act.SLOW, Act.THINK)
GATEWAY_PORT = 4000


class Outcome(NamedTuple):
    answered_after_s: float | None
    attempts: int
    dropped: bool  # its first attempt was ended from the agent's side


def start_litellm(world, program):
    """With its timeouts and retries on. Its timeout on a stream is nervous's default `hedge_after`."""
    common = {"api_key": DUMMY_KEY, "stream_timeout": 60, "timeout": 600}
    routes = {
        "claude*": {"model": "anthropic/claude*", "api_base": PROVIDER_URL},
        "gemini*": {"model": "gemini/gemini*", "api_base": f"{PROVIDER_URL}/v1beta"},
        "stand-in": {"model": "openai/stand-in", "api_base": f"{PROVIDER_URL}/v1"},
    }
    models = [{"model_name": name, "litellm_params": common | route} for name, route in routes.items()]
    settings = {"model_list": models, "router_settings": {"num_retries": 2, "disable_cooldowns": True}}
    settings |= {"litellm_settings": {"drop_params": True}, "general_settings": {"master_key": DUMMY_KEY}}
    (world.folder / "litellm.yaml").write_text(yaml.safe_dump(settings))
    variables = [f"SSL_CERT_FILE={world.ca}", "LITELLM_LOCAL_MODEL_COST_MAP=True"]
    options = ["--config", world.folder / "litellm.yaml", "--host", "127.0.0.1", "--port", str(GATEWAY_PORT)]
    world.sandbox.start("env", *variables, program, *options, log="world/litellm.out")
    wait_for(lambda: world.listens(GATEWAY_PORT), (world.folder / "litellm.out").read_text, 3 * PATIENCE_S)
    world.url = f"http://127.0.0.1:{GATEWAY_PORT}"


def start(world, fleet, options):
    """An agent for each kind and act. One that takes several chats has all its acts in one process."""

    def started(agent):
        if fleet is None:
            agent.start().wait_ready()
        else:
            Kept(fleet, agent, freeze_after_s=None, options=options).arm()
        return agent

    cast = {}
    for kind in UNATTENDED:
        shared = started(kind(world)) if kind.many_chats else None
        if shared:
            shared.wait_answered(shared.ask())
        for act in ACTS:
            cast[kind.name, act] = shared or started(kind(world, f"{kind.name}-{act}"))
    return cast


def play(world, fleet=None, options=()):
    """The outcome by agent and act. With a fleet, `nervous run` starts every agent, and it is armed."""
    if fleet:
        fleet.save(interval="5s")  # the default
        fleet.run("init")
        fleet.start_watching()
    cast = start(world, fleet, options)
    # A hang is over at the second attempt. A healthy call is as slow each time that it is made.
    messages = {key: agent.ask(key[1], key[1] in HANGS, 1 + ACTS.index(key[1])) for key, agent in cast.items()}
    began = {key: world.calls(message)[0]["at"] for key, message in messages.items()}
    waiting = dict(messages)
    while waiting := {key: it for key, it in waiting.items() if time.time() < began[key] + GIVE_UP_S}:
        time.sleep(5)
        for key, message in list(waiting.items()):
            if message.act not in HANGS and time.time() > began[key] + HEALTHY_FOR_S:
                world.release(message)
            if cast[key].answered(message):
                del waiting[key]

    def outcome(key, message):
        # The time is the provider's, since an answer may have come while the other agents were still being asked.
        ends = [call["at"] - began[key] for call in world.calls(message, "finished")]
        answered = ends and ends[0] < GIVE_UP_S and cast[key].answered(message)
        dropped = any(call["attempt"] == 1 for call in world.calls(message, "dropped"))
        return Outcome(ends[0] if answered else None, len(world.calls(message)), dropped)

    return {key: outcome(key, message) for key, message in messages.items()}
