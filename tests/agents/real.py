"""Real agents, unchanged, each with its own home, a dummy key, and the stand-in provider as its model.

To use one:

    agent = TelegramBot(World(sandbox)).start().wait_ready()  # or .run_under(fleet), for `nervous run`
    message = agent.ask(Act.SILENT)  # returns once the provider has the call
    agent.answered(message)
"""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from tests.agents.agents import DUMMY_KEY, Terminal, configure_claude_code, configure_codex
from tests.agents.standins.addresses import TELEGRAM_URL
from tests.agents.standins.messages import Act, Message
from tests.agents.world import TOOLS, installed
from tests.support.tools import NERVOUS, PATIENCE_S, tool, wait_for

STOCK = Path(__file__).with_name("stock")


class RealAgent:
    name: str
    many_chats = False  # whether one process has several calls in flight at once
    fleet = kept_log = None  # where nervous has started it, and keeps its output
    sends_tools = False  # with its main calls, which tells them from its side requests

    def __init__(self, world, name=None):
        self.world, self.sandbox, self.name = world, world.sandbox, name or self.name
        self.number = next(world.numbers)
        self.home = self.sandbox.folder / self.name
        self.home.mkdir()
        self.log, self.port = self.home / "output", 9000 + 100 * self.number
        self.pid_note = world.folder / f"started-{self.number}"  # where `add` will not take it for a pidfile

    @property
    def openai(self):
        return {"OPENAI_BASE_URL": f"{self.world.url}/v1", "OPENAI_API_KEY": DUMMY_KEY}

    @property
    def anthropic(self):
        return {"ANTHROPIC_BASE_URL": self.world.url, "ANTHROPIC_API_KEY": DUMMY_KEY}

    def prepare(self):
        """Write its settings. Returns its variables and its command."""
        raise NotImplementedError

    def start(self):
        assignments, command = self._prepared()
        command = ["sh", "-c", 'echo $$ >"$0"; exec "$@"', self.pid_note, *command]
        self.launch(assignments, command)
        return self

    def run_under(self, fleet, *options):
        """Start it with `nervous run`, from a shell that has its variables."""
        assignments, command = self._prepared()
        self.fleet, self.kept_log = fleet, fleet.home.logs / f"{self.name}.log"
        run = [NERVOUS, "run", "--name", self.name, "--json", *options, "--", *command]
        self.entry = json.loads(self.sandbox.run("env", "-C", self.home, *assignments, *run))["entry"]
        return self

    def has_ended(self):
        return self.fleet.daemon(self.name).state == "DEAD" if self.fleet else not self.sandbox.running([self.pid])

    def start_again(self):
        if self.fleet is None:
            return self.start()
        self.fleet.run("review", self.fleet.until(self._unreviewed, "its incident"), "right")
        self._prepared()
        self.kept_log.write_text("")
        return self.fleet.run("start", self.name)

    def _unreviewed(self):
        listed = self.fleet.run("incident", "list", "--daemon", self.name, "--unreviewed", "--json").stdout
        return next((incident["id"] for incident in json.loads(listed)["incidents"]), None)

    def _prepared(self):
        variables, command = self.prepare()
        self.sandbox.hand_over(self.home)
        trust = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), self.world.ca)
        return [f"{name}={value}" for name, value in ({"HOME": self.home} | trust | variables).items()], command

    def launch(self, assignments, command):
        self.sandbox.start("env", "-C", self.home, *assignments, *command, log=self.log)

    def wait_ready(self):
        # A gateway's first start takes a minute of CPU.
        wait_for(self.ready, lambda: f"{self.name} to start:\n{self.story()}", 3 * PATIENCE_S)
        return self

    @property
    def pid(self):
        """In the sandbox, of the process that was first started."""
        return int(self.pid_note.read_text())

    def output(self):
        return "".join(log.read_text(errors="replace") for log in (self.kept_log, self.log) if log and log.exists())

    def story(self):
        return self.output()[-3000:]

    def send(self, act=Act.ANSWER, once=True, chat=1):
        message = Message(f"{self.name}-{next(self.world.numbers)}", act, once, self.sends_tools)
        self.deliver(message.text, chat)
        return message

    def ask(self, act=Act.ANSWER, once=True, chat=1):
        message = self.send(act, once, chat)
        wait_for(lambda: self.world.calls(message), lambda: f"{self.name} to call the model:\n{self.story()}")
        return message

    def replies(self):
        """All that its users have been sent."""
        return self.output()

    def answered(self, message):
        return message.answer in self.replies()

    def wait_answered(self, message):
        wait_for(lambda: self.answered(message), lambda: f"{self.name} to answer {message}:\n{self.story()}")


class OnTelegram(RealAgent):
    many_chats = True
    CHATS = [str(1000 + chat) for chat in range(1, 10)]

    @property
    def token(self):
        return f"{7000000000 + self.number}:{'A' * 35}"

    def ready(self):
        return any(request["method"] == "getUpdates" for request in self.world.bot_requests(self.token))

    def deliver(self, text, chat):
        self.world.tell_bot(self.token, self.CHATS[chat - 1], text)

    def replies(self):
        texts = (request["text"] for request in self.world.bot_requests(self.token))
        return "\n".join(texts).replace("\\", "")  # MarkdownV2


class OnHttp(RealAgent):
    many_chats = True

    def ready(self):
        return self.world.listens(self.port)

    def deliver(self, text, _chat):
        self.sandbox.start(tool("curl"), "-sS", "-w", r"\n", "-d", text, f"http://127.0.0.1:{self.port}", log=self.log)


class InTerminal(Terminal, RealAgent):
    sends_tools = True
    prompt: str  # on the screen once it takes a message

    @property
    def session(self):
        return self.name

    def launch(self, assignments, command):
        self.open_shell(["cd", self.home], ["export", *assignments], ["clear"], command)

    def output(self):
        return self.screen()

    def ready(self):
        return self.prompt in self.screen()

    def deliver(self, text, _chat):
        self.enter(text)


class TelegramBot(OnTelegram):
    name = "telegram-bot"

    def prepare(self):
        variables = self.openai | {"TELEGRAM_BOT_TOKEN": self.token, "TELEGRAM_API": TELEGRAM_URL}
        return variables, [installed("stock/bin/python"), STOCK / "telegram_bot.py"]


class FastApi(OnHttp):
    name, app = "fastapi", "web_app:app"

    def prepare(self):
        return self.openai, [installed("stock/bin/uvicorn"), "--app-dir", STOCK, "--port", str(self.port), self.app]


class LangGraph(FastApi):
    name, app = "langgraph", "graph_app:app"


class AgentsSdk(FastApi):
    name, app = "agents-sdk", "runner_app:app"

    def prepare(self):
        variables, command = super().prepare()
        return variables | {"OPENAI_AGENTS_DISABLE_TRACING": "1"}, command


class Aiohttp(OnHttp):
    name = "aiohttp"

    def prepare(self):
        return self.openai, [installed("stock/bin/python"), STOCK / "aiohttp_app.py", str(self.port)]


class NodeAgent(OnHttp):
    name = "node-agent"

    def prepare(self):
        variables = self.openai | {"NODE_PATH": TOOLS / "node/node_modules"}
        return variables, [installed("node/node_modules/.bin/node"), STOCK / "node_agent.cjs", str(self.port)]


class VercelAi(OnHttp):
    name = "vercel-ai"

    def prepare(self):
        variables = self.anthropic | {"ANTHROPIC_BASE_URL": f"{self.world.url}/v1"}
        variables["NODE_PATH"] = TOOLS / "node/node_modules"
        return variables, [installed("node/node_modules/.bin/node"), STOCK / "vercel_agent.cjs", str(self.port)]


class SdkLoop(RealAgent):
    name = "sdk-loop"

    def prepare(self):
        os.mkfifo(self.home / "questions")
        return self.anthropic, [installed("stock/bin/python"), STOCK / "sdk_loop.py", self.home / "questions"]

    def ready(self):
        return "ready" in self.output()

    def deliver(self, text, _chat):
        self.sandbox.start("sh", "-c", 'echo "$1" >"$0"', self.home / "questions", text, log=self.log)


class Rq(RealAgent):
    name = "rq"

    def prepare(self):
        worker = [installed("stock/bin/rq"), "worker", "--url", self.world.redis_url, "--path", STOCK, self.name]
        return self.openai, worker

    def ready(self):
        return "Listening on" in self.output()

    def deliver(self, text, _chat):
        enqueue = [installed("stock/bin/rq"), "enqueue", "--url", self.world.redis_url, "--queue", self.name]
        self.sandbox.run(*enqueue, "rq_jobs.answer", text)


class Celery(RealAgent):
    name = "celery"

    def celery(self, *arguments):
        return [installed("stock/bin/celery"), "--broker", self.world.redis_url, *arguments]

    def prepare(self):
        worker = ["worker", "--concurrency=2", "--loglevel=INFO", "--queues", self.name, "--hostname", self.name]
        return self.anthropic | {"PYTHONPATH": STOCK}, self.celery("--app", "celery_tasks", *worker)

    def ready(self):
        return " ready." in self.output()

    def deliver(self, text, _chat):
        self.sandbox.run(
            *self.celery("call", "celery_tasks.answer", "--queue", self.name, "--args", json.dumps([text]))
        )


class Headless(SdkLoop):
    """A command-line agent with no terminal. It is run once for each line of a named pipe."""

    sends_tools = True

    def prepare(self):
        os.mkfifo(self.home / "questions")
        variables, command = self.prepare_run()
        loop = 'echo ready; while read -r question <questions; do "$@" "$question" </dev/null; done'
        return variables, ["sh", "-c", loop, "-", *command]


class HeadlessClaude(Headless):
    name = "claude"

    def prepare_run(self):
        variables, command = ClaudeCode.prepare(self)
        return variables, [*command, "--allowedTools", "Bash", "-p"]


class HeadlessCodex(Headless):
    name = "codex"

    def prepare_run(self):
        variables, command = Codex.prepare(self)
        return variables, [*command, "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access"]


class GeminiCli(Headless):
    name = "gemini"

    def prepare_run(self):
        (self.home / ".gemini").mkdir()
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}}
        settings |= {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
        (self.home / ".gemini/settings.json").write_text(json.dumps(settings))
        program = Path(installed("node/node_modules/.bin/gemini"))
        variables = {"GOOGLE_GEMINI_BASE_URL": self.world.url, "GEMINI_API_KEY": DUMMY_KEY}
        variables["PATH"] = f"{program.parent}:/usr/bin:/bin"
        return variables, [program, "--model", "gemini-2.5-flash", "--yolo", "-p"]


class ClaudeCode(InTerminal):
    name, prompt = "claude", "for shortcuts"

    def prepare(self):
        configure_claude_code(self.home, self.home, self.home)
        return self.anthropic | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}, [tool("claude")]


class Codex(InTerminal):
    name, prompt = "codex", "stand-in"

    def prepare(self):
        configure_codex(self.home, self.home, self.world.url)
        return {"STAND_IN_KEY": DUMMY_KEY}, [tool("codex")]


class Hermes(OnTelegram):
    name, sends_tools = "hermes", True

    def prepare(self):
        model = {"provider": "custom", "default": "stand-in", "base_url": f"{self.world.url}/v1", "api_key": DUMMY_KEY}
        settings = {
            "model": model | {"context_length": 200_000},
            "security": {"allow_lazy_installs": False},  # or it runs pip during its first turn
            "platforms": {"telegram": {"enabled": True, "extra": {"base_url": f"{TELEGRAM_URL}/bot"}}},
        }
        (self.home / ".hermes").mkdir()
        (self.home / ".hermes/config.yaml").write_text(yaml.safe_dump(settings))
        secrets = f"TELEGRAM_BOT_TOKEN={self.token}\nTELEGRAM_ALLOWED_USERS={','.join(self.CHATS)}\n"
        (self.home / ".hermes/.env").write_text(secrets)
        return {"HERMES_TELEGRAM_DISABLE_FALLBACK_IPS": "1"}, [installed("hermes/bin/hermes"), "gateway", "run"]


class OpenClaw(OnTelegram):
    name, sends_tools = "openclaw", True
    provider_settings = {}

    def ready(self):
        """On a loaded host, a timer of its own can end its first start. It is then set up afresh."""
        if "lease heartbeat did not become ready" in self.output() and self.has_ended():
            shutil.rmtree(self.home)
            self.home.mkdir()
            self.start_again()
        return super().ready()

    def prepare(self):
        provider = {"baseUrl": f"{self.world.url}/v1", "apiKey": DUMMY_KEY, "api": "openai-completions"}
        provider |= self.provider_settings
        provider["request"] = {"allowPrivateNetwork": True}  # its setting for a self-hosted model
        provider["models"] = [{"id": "stand-in", "name": "stand-in", "contextWindow": 200_000, "maxTokens": 8192}]
        telegram = {"botToken": self.token, "apiRoot": TELEGRAM_URL, "dmPolicy": "allowlist", "allowFrom": self.CHATS}
        settings = {
            "gateway": {"mode": "local", "port": self.port, "auth": {"mode": "token", "token": DUMMY_KEY}},
            "models": {"catalogRefresh": {"enabled": False}, "providers": {"stand-in": provider}},
            "agents": {"defaults": {"model": {"primary": "stand-in/stand-in"}}},
            "session": {"dmScope": "per-channel-peer"},
            "channels": {"telegram": telegram},
        }
        (self.home / ".openclaw").mkdir()
        (self.home / ".openclaw/openclaw.json").write_text(json.dumps(settings, indent=2))
        program = Path(installed("node/node_modules/.bin/openclaw"))
        return {"PATH": f"{program.parent}:/usr/bin:/bin"}, [program, "gateway"]


AGENTS = (TelegramBot, FastApi, SdkLoop, Rq, Celery, NodeAgent, ClaudeCode, Codex, Hermes, OpenClaw)
# For `nervous run`, which gives no terminal.
UNATTENDED = (TelegramBot, FastApi, SdkLoop, Rq, Celery, NodeAgent, HeadlessClaude, HeadlessCodex, Hermes, OpenClaw)
UNATTENDED += (LangGraph, AgentsSdk, VercelAi, GeminiCli)


def side_by_side(action, things):
    """The results of `action` on each thing, all run at once. If any fails, every failure is raised."""
    with ThreadPoolExecutor(len(things)) as pool:
        futures = [pool.submit(action, thing) for thing in things]
    if failures := [future.exception() for future in futures if future.exception()]:
        raise failures[0] if len(failures) == 1 else BaseExceptionGroup("several failed", failures)
    return [future.result() for future in futures]
