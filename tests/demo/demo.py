"""`make demo`: three real daemons, a stand-in model on loopback, and one hang from start to lesson."""

import shlex
import shutil
import signal
import sys
from pathlib import Path

import click

from tests.support.fleet import Fleet, alive
from tests.support.model import Model
from tests.support.tools import ROOT

FREEZE_AFTER = "6s"
MARK = ".nervous-demo"


def tell(text):
    click.secho(f"\n{text}", bold=True)


def show(fleet, *arguments):
    click.secho(f"$ nervous {shlex.join(map(str, arguments))}", fg="cyan")
    click.echo(fleet.run(*arguments).stdout, nl=False)


def expect(condition, what):
    if not condition:
        sys.exit(f"The demo went wrong: {what}.")


def play(fleet):
    fleet.run("init")
    tell("Three daemons call a stand-in model on loopback. They have no heartbeat, and know nothing of nervous.")
    hung = fleet.add("support-bot", "openai", freeze_after=FREEZE_AFTER, launch=False)
    slow = fleet.add("slow-writer", "anthropic", freeze_after=FREEZE_AFTER)
    idle = fleet.add("night-owl", freeze_after=FREEZE_AFTER)
    briefing = hung.folder / "brief.md"
    fleet.edit(hung.name, start=f"nervous boot > {shlex.quote(str(briefing))} && exec {hung.command}")
    fleet.run("start", hung.name)
    pids = {bot: bot.pid for bot in (hung, slow, idle)}
    fleet.watch()

    tell(f"One streams two tokens a second, one has no work, and one's call never returns. Deadline: {FREEZE_AFTER}.")
    slow.send("slow essay")
    message = hung.hang()
    page = fleet.until_paged("frozen")
    show(fleet, "status")
    expect(alive(pids[hung]), "a daemon in shadow was killed")
    tell("It is in shadow, so nothing was killed. This page was sent:")
    click.echo(f"{page['title']}\n{page['body']}")

    tell("A person agrees with the verdict, and arms it.")
    show(fleet, "review", page["incident"], "right")
    show(fleet, "arm", hung.name, "--yes")
    fleet.until_logged(hung.name, "verified")
    tell("The snapshot goes in the audit log, and only then is it restarted.")
    show(fleet, "log", *(f"--kind={kind}" for kind in ("snapshot", "kill", "restart", "verified")), "--last", 4)
    show(fleet, "status")
    show(fleet, "audit", "verify")
    expect(hung.answered(message), "the waiting message was not answered")
    expect(
        all(bot.starts == [pids[bot]] and not fleet.log(bot.name) for bot in (slow, idle)), "a bystander was touched"
    )
    tell(f"The waiting message, {message}, is answered. The slow daemon and the idle one were not touched.")

    tell("The restarted agent ran `nervous boot` first. From the brief that it was given:")
    section = briefing.read_text().partition("# You were restarted")[2].partition("\n# ")[0]
    expect("[lesson 1" in section and "call_model" in section, "the lesson is not in the restarted agent's brief")
    click.echo(f"# You were restarted{section.rstrip()}")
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
