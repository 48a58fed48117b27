"""`make demo`: a stock SDK agent's reply stalls half way, and its user gets the whole answer."""

import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import click

from tests.support.fleet import MARK as FLEET_MARK
from tests.support.fleet import Fleet
from tests.support.model import Model
from tests.support.tools import ROOT, wait_for

PROGRAM = ROOT / "tests/agents/stock/sdk_loop.py"
NAME = "support-bot"
MARK = ".nervous-demo"


def tell(text):
    click.secho(f"\n{text}", bold=True)


def show(fleet, *arguments):
    click.secho(f"$ nervous {shlex.join(map(str, arguments))}", fg="cyan")
    click.echo(fleet.run(*arguments).stdout, nl=False)


def expect(condition, what):
    if not condition:
        sys.exit(f"The demo went wrong: {what}.")


class Agent:
    def __init__(self, fleet):
        self.fleet, self.pipe = fleet, fleet.root / "questions"
        os.mkfifo(self.pipe)
        # Nothing of the user's own is passed on: no real key, and no proxy.
        fleet.environment = {name: fleet.environment[name] for name in ("PATH", "NERVOUS_HOME", FLEET_MARK)}
        fleet.environment |= {"HOME": str(fleet.root), "ANTHROPIC_BASE_URL": fleet.model.url}
        fleet.environment["ANTHROPIC_API_KEY"] = "dummy"

    def ask(self, question):
        self.pipe.write_text(question)
        wait_for(lambda: question in self.fleet.model.prompts, "the agent to call the model")

    def wait_until_it_says(self, text, times=1):
        log = self.fleet.home.logs / f"{NAME}.log"
        wait_for(lambda: log.read_text().count(text) >= times, lambda: f"the agent to say {text!r}: {log.read_text()}")


def play(fleet):
    tell("A `while` loop on the Anthropic SDK calls a stand-in model. It knows nothing of nervous.")
    agent = Agent(fleet)
    fleet.run("init")
    fleet.watch()
    show(fleet, "run", "--name", NAME, "--", sys.executable, PROGRAM, agent.pipe)
    show(fleet, "set", NAME, "hedge_after=3s", "failing_after=3s")
    show(fleet, "arm", NAME, "--now", "--yes")
    agent.wait_until_it_says("ready")
    first = fleet.until_state(NAME, "IDLE").memory.reading.instance

    tell("A reply stalls half way. The SDK would wait ten minutes, and then lose it. The relay races a second attempt.")
    agent.ask("stall once")
    agent.wait_until_it_says("Finished.")
    fleet.until_logged(NAME, "hedge")
    show(fleet, "log", "--kind=hedge")
    show(fleet, "logs", NAME)

    tell("The next reply is only slow, and is left alone.")
    agent.ask("slow essay")
    fleet.cycles(10)
    fleet.model.release("slow essay")
    agent.wait_until_it_says("Finished.", 2)
    expect(fleet.model.prompts.count("slow essay") == 1, "a slow call was sent twice")
    wait_for(lambda: "answered" in fleet.run("calls").stdout, "its record")
    show(fleet, "calls")

    tell("Then its key expires. The process lives, and every health check would read green. This page is sent:")
    fleet.model.refuse(401)
    for number in range(3):
        agent.ask(f"question {number}")
        agent.wait_until_it_says("failed", number + 1)
        fleet.cycles(4)
    page = fleet.until_paged("failing")
    click.echo(f"{page['title']}\n{page['body']}")
    show(fleet, "status")
    show(fleet, "report")
    expect(fleet.daemon(NAME).memory.reading.instance == first, "the agent was restarted")
    fleet.run("refresh")
    fleet.stop_watching()


def main():
    folder = Path(sys.argv[1]).absolute() if len(sys.argv) > 1 else ROOT / "build" / "demo"
    if (folder / MARK).exists():
        shutil.rmtree(folder)
    elif folder.exists():
        sys.exit(f"{folder} exists, and is not an earlier demo's. Move it, or give another folder.")
    folder.mkdir(parents=True)
    (folder / MARK).touch()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))  # so that the daemons are ended too
    with Model() as model, Fleet(folder, model, interval="0.5s") as fleet:
        play(fleet)
    tell(f"Every process of the demo has ended. Its site:\n{fleet.home.site / 'index.html'}")


if __name__ == "__main__":
    main()
