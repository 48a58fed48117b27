"""After a restart, the real agents take up the work that they hung on, or the page says that it was lost."""

import json
import shlex
import textwrap

import pytest

from tests.agents.real import Celery, ClaudeCode, Codex, Rq
from tests.agents.standins.messages import Act
from tests.support.tools import tool, wait_for

FREEZE_AFTER_S = 5


class LateCelery(Celery):
    settings = "task_acks_late = True"

    def prepare(self):
        variables, command = super().prepare()
        (self.home / "celeryconfig.py").write_text(self.settings)
        return variables | {"CELERY_CONFIG_MODULE": "celeryconfig"}, command


class CeleryWithResults(LateCelery):
    @property
    def settings(self):
        return f"result_backend = {self.world.redis_url!r}"


class SupervisedCelery(LateCelery):
    """Its manager sends TERM to the whole pool, as systemd does by default."""

    def launch(self, assignments, command):
        settings = self.home / "supervisord.conf"
        settings.write_text(
            textwrap.dedent(f"""
                [supervisord]
                [unix_http_server]
                file=/tmp/supervisor.sock
                [supervisorctl]
                serverurl=unix:///tmp/supervisor.sock
                [rpcinterface:supervisor]
                supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface
                [program:celery]
                command={shlex.join(map(str, command))}
                stopasgroup=true
                redirect_stderr=true
                stdout_logfile={self.log}
            """)
        )
        super().launch(assignments, [tool("supervisord"), "--nodaemon", "--silent", "-c", settings])


class CodexInItsOwnPane(Codex):
    """The pane's own command, where the others are typed at a prompt."""

    def launch(self, assignments, command):
        words = ["env", *assignments, *command, "--no-daemon", "-c", "model=stand-in"]
        self.tmux("new-session", "-d", "-s", self.session, "-x", "120", "-y", "40", "-c", self.home, *words)


class ClaudeInALoop(ClaudeCode):
    """Typed at a prompt. Each run takes the next line of a FIFO as its prompt."""

    def launch(self, assignments, command):
        self.open_shell(["cd", self.home], ["export", *assignments], ["mkfifo", "prompts"])
        loop = f'while :; do line=$(cat prompts); {shlex.join(map(str, command))} -p "$line"; done'
        self.tmux("send-keys", "-t", self.session, loop, "Enter")

    def ready(self):
        return (self.home / "prompts").exists()

    def deliver(self, text, _chat):
        self.sandbox.start("sh", "-c", 'echo "$1" >"$0"', self.home / "prompts", text, log=self.log)


def watch_without_cutting(fleet, agent, **keys):
    fleet.run("init")
    fleet.home.rulebook.write_text(fleet.home.rulebook.read_text().replace("[cut, ", "["))
    assert "write `do: [cut, restart, page]`" in add_and_watch(fleet, agent, **keys)["once_armed"][0]


def add_and_watch(fleet, agent, **keys):
    told = json.loads(fleet.run("add", "--pid", agent.pid, "--name", "agent", "--json").stdout)
    fleet.edit("agent", **told["entry"] | {"freeze_after": f"{FREEZE_AFTER_S}s", "backoff": "0s"} | keys)
    fleet.arm_and_watch("agent")
    fleet.until_state("agent", "IDLE")
    return told


def outcome(fleet, number):
    kinds = ("verified", "unverified", "work_lost")
    fleet.until(lambda: len(fleet.log("agent", *kinds)) >= number, "the cut or the restart to be judged")
    return fleet.log("agent", *kinds)[number - 1]["kind"]


def paged(fleet, text):
    return fleet.until(lambda: any(text in page["body"] for page in fleet.pages()), f"a page that says {text}")


@pytest.mark.parametrize("kind", [ClaudeCode, CodexInItsOwnPane])
def test_the_session_is_resumed_and_its_turn_is_retried_once(world, fleet, kind):
    agent = kind(world).start().wait_ready()
    watch_without_cutting(fleet, agent)
    earlier = agent.ask()
    agent.wait_answered(earlier)

    message = agent.ask(Act.SILENT)
    assert outcome(fleet, 1) == "verified"
    agent.wait_answered(message)
    (transcript,) = (*agent.home.glob(".claude/projects/*/*.jsonl"), *agent.home.glob(".codex/sessions/**/*.jsonl"))
    wait_for(lambda: all(each.answer in transcript.read_text() for each in (earlier, message)))

    hopeless = agent.ask(Act.SILENT, once=False)
    fleet.until(lambda: len(world.calls(hopeless)) == 2, "the retry")
    fleet.until_logged("agent", "work_lost")
    paged(fleet, "already been retried once")
    agent.wait_ready()
    assert fleet.until_state("agent", "IDLE") and len(world.calls(hopeless)) == 2


@pytest.mark.parametrize(
    ("kind", "keys"),
    [(Rq, {}), (Celery, {}), (SupervisedCelery, {}), (LateCelery, {"grace": "0s"})],
    ids=["rq", "celery", "acks_late, supervisord", "acks_late, killed"],
)
def test_the_task_runs_again(world, fleet, kind, keys):
    agent = kind(world).start().wait_ready()
    watch_without_cutting(fleet, agent, **keys)
    message = agent.ask(Act.SILENT)
    assert outcome(fleet, 1) == "verified"
    output = agent.log if kind is SupervisedCelery else fleet.home.logs / "agent.log"
    wait_for(lambda: message.answer in output.read_text(), output.read_text)
    assert len(world.calls(message)) == 2
    if issubclass(kind, LateCelery):  # its own message came back, and we sent none
        assert "reruns" not in (fleet.home.run / "agent.work").read_text()

    if kind is Rq:  # one that hangs every time is sent again only once
        hopeless = agent.ask(Act.SILENT, once=False)
        outcome(fleet, 2)
        assert outcome(fleet, 3) == "work_lost"
        paged(fleet, "rq_jobs.answer[")
        assert len(world.calls(hopeless)) == 2


@pytest.mark.parametrize("kind", [Rq, CeleryWithResults, Celery])
def test_a_task_that_fails_because_its_stream_is_cut_runs_again_or_is_reported(world, fleet, kind):
    agent = kind(world).start().wait_ready()
    fleet.run("init")
    add_and_watch(fleet, agent)
    message = agent.ask(Act.STALL)
    if kind is Celery:  # with no result backend, nothing says whether the task handled the error
        assert outcome(fleet, 1) == "work_lost"
        assert fleet.log("agent", "work_lost")[0]["work"] == "not_known"
        paged(fleet, "may have failed")
    else:
        assert outcome(fleet, 1) == "unverified" and fleet.log("agent", "unverified")[0]["reaction"] == "handed_back"
        agent.wait_answered(message)
    assert fleet.log("agent", "cut") and not fleet.log("agent", "kill")


def test_a_hung_run_of_claude_is_ended_and_its_loop_runs_the_next(world, fleet):
    agent = ClaudeInALoop(world).start().wait_ready()
    agent.ask(Act.SILENT)
    watch_without_cutting(fleet, agent)
    assert outcome(fleet, 1) == "work_lost"
    paged(fleet, "turn that was under way is lost")
    agent.wait_answered(agent.ask())
    assert len(fleet.log("agent", "kill")) == 1


def test_without_resume_a_task_is_not_sent_again_and_is_reported_lost(world, fleet):
    agent = Celery(world).start().wait_ready()
    watch_without_cutting(fleet, agent, product=None)
    message = agent.ask(Act.SILENT)
    assert outcome(fleet, 1) == "work_lost"
    paged(fleet, "celery_tasks.answer[")
    assert len(world.calls(message)) == 1 and not fleet.log("agent", "verified")
    assert not any(message.id in path.read_text() for path in fleet.home.run.glob("agent.work*"))
