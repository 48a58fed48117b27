"""A home of its own with real daemons in it, driven through the real command."""

import itertools
import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from nervous.common.home import Home
from nervous.reflex.keeper import records
from nervous.reflex.store import audit, status
from nervous.reflex.store.database import Store
from nervous.reflex.store.history import History
from nervous.reflex.supervisor import spill
from tests.support.tools import NERVOUS, TOOL_PATH, tool, wait_for

DAEMONS = Path(__file__).with_name("daemons")
# Every process that descends from a fleet has this in its environment, which is how they are all ended
# afterwards, each by its pid. The keeper, its subreapers and the relay inherit it too.
MARK = "TEST_FLEET"


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def relay_pid(home):
    process = (relay := records.load_relay(home)) and relay.running(home)
    return process.pid if process else None


def running_for(root):
    found = psutil.process_iter(["environ"])
    return [each for each in found if (each.info["environ"] or {}).get(MARK) == str(root)]


class Bot:
    """One of daemons/, in a folder of its own."""

    def __init__(self, fleet, name, options):
        self.fleet, self.name, self.folder = fleet, name, fleet.root / name
        self.inbox, self.pidfile = self.folder / "inbox", self.folder / "pid"
        for folder in (self.inbox, self.folder / "done"):
            folder.mkdir(parents=True)
        program = [tool("node"), DAEMONS / "bot.mjs"] if "node" in options else [sys.executable, DAEMONS / "bot.py"]
        self.words = [*map(str, program), str(self.folder), fleet.model.url, *options]
        self.command = shlex.join(self.words)
        self._numbers = itertools.count(1)

    def launch(self):
        """Start it as its owner would, without nervous."""
        self.fleet.spawn(self.words, log=f"{self.name}.out", cwd=self.folder)
        return self

    @property
    def pid(self):
        return int(wait_for(lambda: self.pidfile.exists() and self.pidfile.read_text(), f"{self.name} to start"))

    @property
    def starts(self):
        """The pid of every copy that has ever run."""
        with suppress(FileNotFoundError):
            return [int(line) for line in (self.folder / "starts").read_text().split()]
        return []

    def send(self, prompt):
        name = f"{next(self._numbers):04}.txt"
        (self.inbox / ".draft").write_text(prompt)
        (self.inbox / ".draft").replace(self.inbox / name)
        return name

    def hang(self, once=True):
        """Send a message, and wait until it is stuck on it. With `once`, its successor gets an answer."""
        prompt = f"hang {'once ' * once}{self.name} {next(self._numbers)}"
        message = self.send(prompt)
        wait_for(lambda: prompt in self.fleet.model.prompts, f"{self.name} to call the model")
        return message

    def answered(self, message):
        return (self.folder / "done" / message).exists()


class Fleet:
    def __init__(self, root, model, **settings):
        self.root, self.model, self.home = Path(root), model, Home(Path(root) / "home")
        self.root.mkdir(parents=True, exist_ok=True)
        self.program = [NERVOUS]
        self.environment = {**os.environ, "NERVOUS_HOME": str(self.home.root), "PATH": TOOL_PATH, MARK: str(self.root)}
        pager = {"command": f"cat >> {shlex.quote(str(self.root / 'pages'))}"}
        self.settings = {"interval": "0.25s", "soak": "0s", "notify": [pager], "daemons": {}, **settings}
        self.children = []
        self.home.create()
        self.save()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        for child in self.children:
            child.kill()
            child.wait()
        spill.remove(self.home)

    def processes(self):
        return running_for(self.root)

    def add(self, name, *options, launch=True, **entry):
        """A bot, with an entry in which `entry` replaces the usual keys; None removes one."""
        bot = Bot(self, name, options)
        usual = {"pidfile": str(bot.pidfile), "inbox": str(bot.inbox), "start": bot.command}
        self.edit(name, **(usual | {"freeze_after": "2s", "stay_up": "0.5s", "grace": "1s", "backoff": "0s"} | entry))
        return bot.launch() if launch else bot

    def edit(self, name, **entry):
        merged = self.settings["daemons"].get(name, {}) | entry
        self.settings["daemons"][name] = {key: value for key, value in merged.items() if value is not None}
        self.save()

    def save(self, **settings):
        self.settings |= settings
        draft = self.home.root / ".fleet.yaml"
        draft.write_text(yaml.safe_dump(self.settings, sort_keys=False))
        draft.replace(self.home.fleet)

    def run(self, *arguments, check=True, given=""):
        words = [*self.program, *map(str, arguments)]
        done = subprocess.run(words, env=self.environment, input=given, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        assert not check or done.returncode == 0, f"{words} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def spawn(self, words, log="out", **options):
        with open(self.root / log, "ab") as output:
            options = {"env": self.environment, "stdin": subprocess.DEVNULL, "start_new_session": True} | options
            self.children.append(subprocess.Popen(words, stdout=output, stderr=output, **options))
        return self.children[-1]

    def watch(self, **options):
        """Start `nervous watch`, and wait for its first cycle."""
        self.supervisor = watch = self.spawn([*self.program, "watch"], log="watch.out", **options)
        self.until(lambda: (last_cycle := self.status().last_cycle) and last_cycle.pid == watch.pid, "the first cycle")
        return watch

    def stop_watching(self, number=signal.SIGTERM):
        self.supervisor.send_signal(number)
        return self.supervisor.wait()

    def arm(self, *bots):
        for bot in bots:
            self.run("arm", bot.name, "--yes")

    def status(self):
        with Store.read(self.home) as store:
            return status.read(store)

    def daemon(self, name):
        return next((each for each in self.status().daemons if each.name == name), None)

    def log(self, name=None, *kinds):
        """Entries as `nervous log --json` prints them."""
        with Store.read(self.home) as store:
            return [entry.as_json() for entry in audit.entries(store, daemon=name, kinds=kinds)]

    def kinds(self, name=None):
        return [entry["kind"] for entry in self.log(name)]

    def readings(self, name, since=0):
        with Store.read(self.home) as store, store.view():
            return list(History(store).records(name, since))

    def pages(self, topic=None):
        path = self.root / "pages"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [page for page in map(json.loads, lines) if topic in (None, page["topic"])]

    def until(self, condition, what):
        def story():
            said = self.root / "watch.out"
            return f"{what}. The supervisor said:\n{said.read_text()[-6000:] if said.exists() else self.kinds()}"

        return wait_for(condition, story)

    def snapshot(self, pid):
        return json.loads(self.run("snapshot", "--pid", pid, "--json").stdout)

    def whole_snapshot(self, pid):
        """On a starved host a part can miss its deadline, and is then marked as missing. So this may take several."""
        return self.until(lambda: not (taken := self.snapshot(pid))["missing"] and taken, f"a whole snapshot of {pid}")

    def until_state(self, name, *states):
        return self.until(lambda: (it := self.daemon(name)) and it.memory.state in states and it, f"{name} {states}")

    def until_logged(self, name, kind, count=1):
        """The entry of this kind that makes up the count."""
        return self.until(lambda: self.log(name, kind)[count - 1 : count], f"{kind} number {count} of {name}")[0]

    def until_paged(self, topic, count=1):
        return self.until(lambda: self.pages(topic)[count - 1 : count], f"page number {count} about {topic}")[0]

    def cycles(self, count):
        """Wait for this many more."""
        for _ in range(count):
            last = self.status().last_cycle
            self.until(lambda: self.status().last_cycle != last, "another cycle")  # noqa: B023

    def tick_until(self, condition, what):
        return self.until(lambda: self.run("tick") and condition(), what)
