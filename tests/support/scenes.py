"""Real daemons that hang, and real daemons that only look as if they had."""

import threading
from contextlib import contextmanager

# name: the bot's client, its prompt, and what its snapshot must say
HANGS = {
    "no-response": ("openai", "hang openai", "waiting on a socket to {model}, silent for"),
    "no-response-anthropic": ("anthropic", "hang anthropic", "in `call_model`, bot.py:"),
    "no-response-node": ("node", "hang node", "waiting on a socket to {model}"),
    "stream-stalls": ("openai", "stall openai", "waiting on a socket to {model}"),
    "stream-stalls-with-pings": ("anthropic", "pings anthropic", "waiting on a socket to {model}"),
    "stream-stalls-with-pings-node": ("node", "pings node", "waiting on a socket to {model}"),
    "event-loop-ticks": ("openai-async", "hang async", "waiting on a socket to {model}"),
    "deadlock": ("plain", "deadlock", "looks like a deadlock, in `Acts.deadlock.<locals>.take`"),
    "dead-poller": ("plain", "lose_poller", "has closed its connection and nothing has noticed"),
    "child-on-stdin": ("plain", "child_on_stdin", "is blocked reading standard input"),
    "child-on-pipe": ("plain", "child_on_pipe", "is blocked writing standard output"),
    "child-never-ends": ("plain", "child_for_ever", "its child `sleep`"),
    "stopped": ("plain", "stop", "stopped by a signal"),
    "after-heavy-cpu": ("plain", "compute_then_hang", "waiting on a socket to {model}"),
}
HEALTHY = {
    "slow-stream": ("openai", "slow openai"),
    "slow-stream-anthropic": ("anthropic", "slow anthropic"),
    "slow-stream-node": ("node", "slow node"),
    "child-computes": ("plain", "child_computes"),
    "child-downloads": ("plain", "child_downloads"),
    "short-lived-children": ("plain", "short_children"),
    "moving-queue": ("plain", "nap"),
    "idle": ("plain", None),
}


@contextmanager
def stage(fleet, freeze_after_s):
    """Start every scene under a `watch`, and give the bots by name."""
    scenes = HANGS | HEALTHY
    bots = {name: fleet.add(name, scene[0], freeze_after=f"{freeze_after_s}s") for name, scene in scenes.items()}
    assert all(bot.pid for bot in bots.values())
    fleet.watch()
    for name, (_, prompt, *_) in scenes.items():
        for _ in range(2000 if name == "moving-queue" else bool(prompt)):
            bots[name].send(prompt)
    over = threading.Event()

    def keep_sending():
        while not over.wait(0.7):
            bots["dead-poller"].send("ok")

    arrivals = threading.Thread(target=keep_sending)
    arrivals.start()
    try:
        yield bots
    finally:
        over.set()
        arrivals.join()
