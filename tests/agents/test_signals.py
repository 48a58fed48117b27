"""Real programs that stop being useful, with only the entry that `run` or `add` wrote, and shorter deadlines.

Each scene has a daemon in shadow and an armed one. They are healthy first, in ways that look like the trouble.
"""

import json
import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.agents import real
from tests.agents.sandbox import Sandbox, SandboxFleet
from tests.agents.standins.addresses import PLAIN_URL, TELEGRAM_URL
from tests.agents.standins.messages import Act
from tests.agents.watched import KILLS, Kept, Watched
from tests.agents.world import World, installed
from tests.support.tools import NERVOUS, tool, wait_for

pytestmark = pytest.mark.timeout(900)
PROGRAMS = Path(__file__).with_name("signals")
FREEZE_AFTER_S = 6
MODES = ("shadow", "armed")
CHAT_HOST, CHAT_PORT = "192.0.2.9", 6697  # on the sandbox's own loopback
# In the sandbox's own mount namespace, so that this machine's crontabs are neither run nor changed.
OWN_CRON = """
    for folder in /run /var/spool/cron /etc/cron.d; do mount -t tmpfs -o mode=755 tmpfs $folder; done
    mkdir -m 1730 /var/spool/cron/crontabs
    touch /run/empty && mount --bind /run/empty /etc/crontab
"""


def python(program, *arguments):
    return [installed("stock/bin/python"), PROGRAMS / program, *arguments]


class PollingBot(real.TelegramBot):
    def prepare(self):
        return self.openai | {"TELEGRAM_BOT_TOKEN": self.token, "TELEGRAM_API": TELEGRAM_URL}, python(
            "polling_bot.py", self.name
        )


class ChatBot(real.SdkLoop):
    def prepare(self):
        return self.openai, python("chat.py", "listen", f"ws://{CHAT_HOST}:{CHAT_PORT}/", self.name)


class McpAgent(real.SdkLoop):
    def prepare(self):
        os.mkfifo(self.home / "questions")
        return self.openai, python("mcp_agent.py", self.home / "questions")


class Pair:
    def __init__(self, fleet, scene):
        self.fleet, self.names = fleet, [f"{scene}-{mode}" for mode in MODES]

    def arm(self, **deadlines):
        for name in self.names if deadlines else ():
            self.fleet.run("set", name, *(f"{key}={value}" for key, value in deadlines.items()))
        self.fleet.run("arm", self.names[1], "--yes")
        self.until(lambda each: each.mode in each.name and each.state == "IDLE", "to be idle")

    def until(self, condition, what):
        def story():
            return f"{self.names} {what}\n" + "".join(self.fleet.run("explain", name).stdout for name in self.names)

        wait_for(lambda: all((it := self.fleet.daemon(name)) and condition(it) for name in self.names), story, 240)

    def pages(self, name):
        pages = (page for page in self.fleet.pages() if page["topic"] != "test")
        return [page for page in pages if name in (page["daemon"], *page["daemons"])]

    def check_quiet(self):
        for name in self.names:
            assert not self.pages(name) and not self.fleet.log(name, "signal", "incident"), self.fleet.log(name)

    def check_paged(self, topic, *words):
        self.until(lambda each: self.pages(each.name) and each.state == "OVERDUE", "to be paged about")
        self.fleet.cycles(10)
        for name in self.names:
            assert [page["topic"] for page in self.pages(name)] == [topic], self.pages(name)
            body = self.pages(name)[0]["body"]
            assert all(word in body for word in words), body
            assert not self.fleet.log(name, "cut", *KILLS)

    def check_over(self, topic):
        self.until(lambda each: len(self.pages(each.name)) > 1 and each.state == "IDLE", "to be well again")
        for name in self.names:
            assert [page["resolves"] for page in self.pages(name)] == [None, topic], self.pages(name)

    def run_offered_commands(self):
        """What `status` offers must work as it stands."""
        needs = json.loads(self.fleet.run("status", "--json").stdout)["needs"]
        for need in (each for each in needs if set(each["daemons"]) & set(self.names)):
            self.fleet.sandbox.run("env", f"PATH={Path(NERVOUS).parent}:/usr/bin:/bin", "sh", "-c", need["command"])


def expired_key(fleet, world, pair):
    kept = [Kept(fleet, real.SdkLoop(world, name), FREEZE_AFTER_S) for name in pair.names]
    pair.arm()
    for each in kept:
        each.until_answered(each.agent.ask())
        each.agent.deliver("busy1 once", 1)
        each.until(lambda it=each: "Finished." in it.agent.output(), "the answer after a 429")
    kept[0].outlast(2 * FREEZE_AFTER_S)
    pair.check_quiet()
    for each in kept * 3:
        failures = each.agent.output().count("failed:")
        each.agent.ask(Act.DENIED, once=False)
        each.until(lambda it=each, before=failures: it.agent.output().count("failed:") > before, "the error")
    pair.check_paged("failing", "HTTP 401", "authentication_error", "Renew its key")
    for each in kept:
        each.agent.ask()
    pair.check_over("failing")


def mcp_server_never_answers(fleet, world, pair):
    kept = [Kept(fleet, McpAgent(world, name), FREEZE_AFTER_S) for name in pair.names]
    pair.arm(stuck_tool_after="20s")
    for answers, step in enumerate(("quick", "long"), 1):
        for each in kept:
            each.agent.deliver(f"act:{step}", 1)
        for each in kept:
            each.until(lambda it=each, count=answers: it.agent.output().count("Finished.") == count, "the answer")
    pair.check_quiet()
    for each in kept:
        each.agent.deliver("act:endless", 1)
    pair.check_paged("stuck_tool", "`look_up_order`")
    pair.run_offered_commands()
    pair.check_over("stuck_tool")


def has_a_rhythm(daemon):
    return any(each.period_s for each in daemon.memory.watch.rhythms)


def deadlocked_loop(fleet, world, pair):
    added = [Watched(fleet, PollingBot(world, name).start().wait_ready(), FREEZE_AFTER_S) for name in pair.names]
    pair.arm()
    pair.until(has_a_rhythm, "to show a rhythm")
    for each in added:
        each.until_answered(each.agent.ask())
    added[0].outlast(2 * FREEZE_AFTER_S)
    pair.check_quiet()
    for each in added:
        each.agent.deliver("jam", 1)
    pair.check_paged("deaf", TELEGRAM_URL.removeprefix("http://"), "loop is wedged")
    assert "handle_message" in fleet.run("snapshot", "--pid", added[0].agent.pid).stdout


def socket_dropped_without_a_fin(fleet, world, pair):
    address = (f"{CHAT_HOST}/32", "dev", "lo")
    fleet.sandbox.run(tool("ip"), "address", "add", *address)
    fleet.sandbox.start(*python("chat.py", "serve", CHAT_HOST, str(CHAT_PORT)), log="chat.out")
    kept = [Kept(fleet, ChatBot(world, name), FREEZE_AFTER_S) for name in pair.names]
    pair.arm()
    pair.until(has_a_rhythm, "to show a rhythm")
    fleet.sandbox.run(tool("curl"), "-sSf", "-X", "POST", f"http://{CHAT_HOST}:{CHAT_PORT}/close")
    for each in kept:
        each.until(lambda it=each: it.agent.output().count("ready") == 2, "it to reconnect")
    kept[0].outlast(2 * FREEZE_AFTER_S)
    pair.check_quiet()
    fleet.sandbox.run(tool("ip"), "address", "delete", *address)
    pair.check_paged("deaf", f"{CHAT_HOST}:{CHAT_PORT}")
    fleet.sandbox.run(tool("ip"), "address", "add", *address)
    pair.run_offered_commands()
    pair.check_over("deaf")


def crash_loop(fleet, pair, manager, broken):
    """`manager(verb, name)` runs its command line."""
    for name in pair.names:
        pid = wait_for(lambda name=name: int(manager("pid", name).strip() or 0), f"{name} to start")
        fleet.run("add", "--pid", pid, "--name", name)
    pair.arm(well_after="15s")
    for _ in range(4):
        before = {name: fleet.daemon(name).pid for name in pair.names}
        for name in pair.names:
            manager("restart", name)
        pair.until(lambda each, old=before: each.pid not in (None, old[each.name]), "to be deployed")
    fleet.cycles(4)
    pair.check_quiet()
    broken.touch()
    pair.check_paged("crash_loop", "KeyError: 'SLACK_SIGNING_KEY'")
    broken.unlink()
    pair.check_over("crash_loop")


def crash_loop_under_supervisord(fleet, _world, pair):
    settings, broken = fleet.root / "supervisord.conf", fleet.root / "broken-supervisord"
    programs = {name: shlex.join(map(str, python("fragile_bot.py", broken, name))) for name in pair.names}
    settings.write_text(
        "[supervisord]\nlogfile=/tmp/supervisord.log\npidfile=/tmp/supervisord.pid\n"
        "[unix_http_server]\nfile=/tmp/supervisor.sock\n[supervisorctl]\nserverurl=unix:///tmp/supervisor.sock\n"
        "[rpcinterface:supervisor]\nsupervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        + "".join(f"[program:{name}]\ncommand={command}\nautorestart=true\n" for name, command in programs.items())
    )
    fleet.sandbox.run(tool("supervisord"), "-c", settings)
    crash_loop(
        fleet,
        pair,
        lambda *words: fleet.sandbox.run(tool("supervisorctl"), "-c", settings, *words, check=False),
        broken,
    )


def crash_loop_under_pm2(fleet, _world, pair):
    def pm2(*words):
        quiet = ("PM2_HOME=/tmp/pm2", "PM2_DISABLE_VERSION_CHECK=true", "PM2_DISCRETE_MODE=true")
        return fleet.sandbox.run("env", *quiet, tool("pm2"), *words)

    broken = fleet.root / "broken-pm2"
    for name in pair.names:
        interpreter, program = python("fragile_bot.py")
        pm2("start", program, "--interpreter", interpreter, "--name", name, "--", broken, name)
    crash_loop(fleet, pair, pm2, broken)


def expired_key_from_cron(fleet, world, pair):
    """cron makes the third run that fails. To spare its minutes, the test makes the others from the same lines."""
    if os.geteuid():
        pytest.skip("a cron of the test's own needs root")
    sandbox, prompt, lines = fleet.sandbox, fleet.root / "prompt", []
    sandbox.run("sh", "-ec", OWN_CRON)
    for name in pair.names:
        agent = real.HeadlessClaude(world, name)
        variables, _ = agent.prepare_run()
        variables |= {"HOME": agent.home, "NODE_EXTRA_CA_CERTS": world.ca, "CLAUDE_CODE_MAX_RETRIES": 0}
        lines += [f"{key}={value}" for key, value in variables.items()]
        claude = f"{tool('claude')} --append-system-prompt {name}"
        lines.append(f'* * * * * cd {agent.home} && {claude} -p "$(cat {prompt})" >>{name}.log 2>&1')
    (fleet.root / "crontab").write_text("".join(f"{line}\n" for line in lines))
    sandbox.run(tool("crontab"), fleet.root / "crontab")
    for name in pair.names:
        fleet.run("add", "--cron", f"{name}.log", "--name", name)
    pair.arm(expect_every="1h")

    def run_once():
        listed = sandbox.run(tool("crontab"), "-l").splitlines()
        script = (f"({line[10:]}) &" if line[0] == "*" else f"export {line}" for line in listed if line[0] != "#")
        sandbox.run("sh", "-c", "\n".join([*script, "wait"]))
        fleet.cycles(3)

    for said in ("act:denied", "act:ok", "act:denied", "act:denied"):
        prompt.write_text(said)
        run_once()
    pair.check_quiet()
    sandbox.start(tool("cron"), "-f", log="cron.out")
    pair.check_paged("failing", "HTTP 401 authentication_error", "Renew its key")
    prompt.write_text("act:ok")
    run_once()
    pair.check_over("failing")


def expired_key_on_twenty(fleet, _world, pair):
    """Each is curl in a loop, with a rhythm of its own."""

    def ask(prompt):
        (fleet.root / "draft").write_text(json.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}]}))
        (fleet.root / "draft").replace(fleet.root / "request")

    ask("ok")
    pair.names += [f"twenty-{number}-shadow" for number in range(18)]
    for number, name in enumerate(pair.names):
        call = f'{tool("curl")} -sS --json @{fleet.root}/request "$OPENAI_BASE_URL/chat/completions"'
        run = [NERVOUS, "run", "--name", name, "--freeze-after", f"{FREEZE_AFTER_S}s", "--"]
        loop = f"while sleep {2 + number / 5}; do {call}; done"
        fleet.sandbox.run("env", f"OPENAI_BASE_URL={PLAIN_URL}/v1", "OPENAI_API_KEY=dummy", *run, "sh", "-c", loop)
    pair.until(lambda each: each.memory.watch.call_seen, "to be answered")
    ask("denied")
    pair.until(lambda each: each.state == "OVERDUE", "to be failing")
    ask("ok")
    pair.until(lambda each: not each.memory.watch.raised, "to be answered again")
    fleet.cycles(10)
    first, last = (page for page in fleet.pages() if set(pair.names) & {page["daemon"], *page["daemons"]})
    assert "daemons are failing: HTTP 401" in first["title"] and last["resolves"] == "failing"


SCENES = (
    *(expired_key, mcp_server_never_answers, deadlocked_loop, socket_dropped_without_a_fin),
    *(crash_loop_under_supervisord, crash_loop_under_pm2, expired_key_from_cron, expired_key_on_twenty),
)


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    """The scenes are mostly waiting, so those that were selected play side by side."""
    chosen = [item.callspec.params["scene"] for item in request.session.items if item.module is request.module]
    with ThreadPoolExecutor(len(chosen)) as pool, closing(Sandbox(tmp_path_factory.mktemp("signals"))) as sandbox:
        world, fleet = World(sandbox), SandboxFleet(sandbox)
        seconds = {"quick": 0, "long": 10, "endless": 1e6}
        world.define(**{step: f'call look_up_order {{"seconds": {each}}}' for step, each in seconds.items()})
        fleet.run("init")
        fleet.start_watching()
        yield {
            scene: pool.submit(scene, fleet, world, Pair(fleet, scene.__name__.replace("_", "-"))) for scene in chosen
        }


@pytest.mark.parametrize("scene", SCENES)
def test_one_page_names_the_cause_and_nothing_is_killed(outcomes, scene):
    outcomes[scene].result()
