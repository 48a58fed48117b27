"""nervous in shadow and two monit rules, with one deadline, judging the same real agents as each plays every scene.

None of the three acts, so all see the same thing to the end.
"""

import time

from tests.agents.real import AGENTS, side_by_side
from tests.agents.standins.messages import HANGS, Act
from tests.agents.watched import Watched, time_of
from tests.support.tools import tool

FREEZE_AFTER_S, PINGS_AFTER_S, MARGIN_S = 20, 50, 15
UNKNOWN_AFTER_S, CUT_GRACE_S = 6, 3  # to FREEZE_AFTER_S as the defaults are to each other
DOUBTED = "doubted"  # paged as a connection that may be a stalled call, which would not be cut
IDLE = "idle"
SECONDS = {
    IDLE: FREEZE_AFTER_S + MARGIN_S,
    Act.SLOW: PINGS_AFTER_S + MARGIN_S,
    Act.THINK: FREEZE_AFTER_S + MARGIN_S,
    Act.SILENT: FREEZE_AFTER_S + MARGIN_S,
    Act.STALL: FREEZE_AFTER_S + MARGIN_S,
    Act.PINGS: PINGS_AFTER_S + MARGIN_S,
}
RULES = ("cpu", "log")
# Where an agent keeps a better record of its work than its standard output.
LOGS = {
    "claude": ".claude/projects/*/*.jsonl",
    "codex": ".codex/sessions/*/*/*/rollout-*.jsonl",
    "hermes": ".hermes/logs/agent.log",
}


def start_monit(sandbox, agents):
    """monit's two rules for this: no CPU for a while, and no line in the log for a while."""
    lines = ["set daemon 1"]
    lines += [f"set {name} {sandbox.folder}/monit.{name}" for name in ("pidfile", "idfile", "statefile", "log")]
    for agent in agents:
        fire = {rule: f'then exec "/bin/touch {agent.home}/fired-{rule}" repeat every 1 cycles' for rule in RULES}
        lines += [
            f"check process {agent.name}-cpu with pidfile {agent.pid_note}",
            f"  if total cpu < 1% for {FREEZE_AFTER_S} cycles {fire['cpu']}",
            f"check file {agent.name}-log with path {max(agent.home.glob(LOGS.get(agent.name, agent.log.name)))}",
            f"  if timestamp > {FREEZE_AFTER_S} seconds {fire['log']}",
        ]
    control = sandbox.folder / "monitrc"
    control.touch(mode=0o600)
    control.write_text("\n".join([*lines, ""]))
    sandbox.start(tool("monit"), "-I", "-c", control, log="monit.out")


def play_scene(watched, scene):
    """Whether nervous, and each of monit's rules, would have acted."""
    agent = watched.agent
    message = None if scene == IDLE else agent.ask(scene)
    began = time.time()
    states = watched.outlast(SECONDS[scene])
    if scene in HANGS:  # caught only if the operator would have been told of this very hang
        topics = {page["topic"] for page in watched.pages() if time_of(page) > began}
        ours = ("FROZEN" in states and bool(topics & {"frozen", "outage"})) or ("unwatched" in topics and DOUBTED)
    else:  # any cut is harm, even of a connection that was only idle
        ours = "FROZEN" in states or any(time_of(entry) > began for entry in watched.log("would_cut"))
    marks = [agent.home / f"fired-{rule}" for rule in RULES]
    monits = [mark.exists() and mark.stat().st_mtime > began + FREEZE_AFTER_S for mark in marks]
    if message:
        watched.world.release(message)
        watched.until_answered(message)
        watched.until(lambda: watched.status.state != "FROZEN", "its recovery")
        # Or the next hang would be taken for this one's retry, which gets twice the deadline.
        watched.outlast(CUT_GRACE_S + 1)
    return ours, *monits


def play(world, fleet):
    """The three verdicts, by agent and scene."""

    def start(kind):
        agent = kind(world).start().wait_ready()
        agent.wait_answered(agent.ask())
        watched = Watched(fleet, agent, FREEZE_AFTER_S, PINGS_AFTER_S)
        fleet.run("set", agent.name, f"unknown_after={UNKNOWN_AFTER_S}s", f"cut_grace={CUT_GRACE_S}s")
        return watched

    fleet.run("init")
    fleet.start_watching()
    everyone = side_by_side(start, AGENTS)
    start_monit(world.sandbox, [watched.agent for watched in everyone])
    played = side_by_side(lambda it: {(it.name, scene): play_scene(it, scene) for scene in SECONDS}, everyone)
    return {key: verdicts for scenes in played for key, verdicts in scenes.items()}
