import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import click

from nervous.cli.commands._shared import reflex_home
from nervous.cli.output import json_option, print_json, print_table, say
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.operate.add import candidates, drafting, fleet_file, jobs, schedules, setups
from nervous.operate.add.coverage import Coverage, coverage
from nervous.operate.add.draft import EntryDraft, Value
from nervous.operate.add.process import LiveProcess
from nervous.operate.add.schedules import Scheduled
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.managers.lookup import locator_for
from nervous.reflex.sensors.discovery.models import origin_of
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process.table import ProcessTable

_PATHS = ("pidfile", "inbox", "transcript", "env_file")
_EDIT = "cron keeps no exit status. Change its line so that it records each run's?"


class _Request(NamedTuple):
    home: Home
    raw: bytes  # fleet.yaml
    fleet: Fleet
    name: str | None
    given: dict[str, Value]
    dry_run: bool
    as_json: bool
    confirms: bool


@click.command("add")
@click.option("--pid", type=click.IntRange(1, 2**22), help="The agent's process. Without it, choose from a list.")
@click.option("--cron", metavar="TEXT", help="A cron job, running or not: some of the text of its crontab line.")
@click.option("--timer", metavar="NAME", help="A job that this systemd timer starts, running or not.")
@click.option("--edit-crontab", is_flag=True, help="Have that crontab line record each run's exit status.")
@click.option("--name", help="Its name in fleet.yaml.")
@click.option(
    "--model", metavar="URL", multiple=True, help="Where it calls its model, if that is not found; or `auto`."
)
@click.option("--no-model", is_flag=True, help="Do not watch its model calls.")
@click.option("--channel", "channels", metavar="URL", multiple=True, help="A connection that it should always hold.")
@click.option("--inbox", type=click.Path(exists=True, file_okay=False), help="A folder with a file for each message.")
@click.option("--transcript", metavar="GLOB", help="Its transcript, if that is not found.")
@click.option("--pending-command", metavar="COMMAND", help="Prints the count or the ids of what is waiting.")
@click.option("--pidfile", type=click.Path(exists=True, dir_okay=False), help="Its pidfile, if that is not found.")
@click.option("--start", metavar="COMMAND", help="Starts it, in the folder where it now runs.")
@click.option("--restart", metavar="COMMAND", help="Has its own manager restart it.")
@click.option("--env-file", type=click.Path(exists=True, dir_okay=False), help="Variables for those commands.")
@click.option("--save-env", is_flag=True, help="Copy its environment, secrets too, to a private NAME.env in the home.")
@click.option("--helper", "helpers", metavar="PATTERN", multiple=True, help="A process that it waits on, like Ollama.")
@click.option("--job/--no-job", default=None, help="Whether it is a scheduled run, which is ended and never started.")
@click.option("--expect-every", metavar="DURATION", help="Page if it gets no work done for this long.")
@click.option("--freeze-after", metavar="DURATION", help="The silence that makes a hang.")
@click.option("--pings-after", metavar="DURATION", help="How long a model call may bring only pings.")
@click.option("--dry-run", is_flag=True, help="Show the entry, and add nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first, even on a terminal.")
@json_option
def command(
    pid: int | None,
    cron: str | None,
    timer: str | None,
    name: str | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **keys: Any,
) -> None:
    """List the likely agents and the scheduled jobs on this host, and add one to fleet.yaml.

    It works out the model, the manager, the transcript and the way to restart. It shows the entry, and says what that
    can and cannot see. A new daemon is in shadow: nothing is signalled until you arm it.
    """
    home = reflex_home()
    save_env, edit_crontab = keys.pop("save_env"), keys.pop("edit_crontab")
    if save_env and keys["env_file"]:
        raise NervousError("Give --save-env or --env-file, not both.")
    if keys["no_model"] and keys["model"]:
        raise NervousError("Give --model or --no-model, not both.")
    if sum(each is not None for each in (pid, cron, timer)) > 1:
        raise NervousError("Give only one of --pid, --cron and --timer.")
    raw, asks = fleet_file.read(home), sys.stdin.isatty() and not as_json
    request = _Request(
        home, raw, fleet_file.fleet_in(home, raw), name, _given(keys), dry_run, as_json, asks and not yes
    )
    chosen = jobs.named(cron, timer) if (cron, timer) != (None, None) else pid or _choose(request, asks=asks)
    if isinstance(chosen, Scheduled):
        _add_job(request, chosen, edit_crontab=edit_crontab)
    elif chosen is not None:
        _add_process(request, chosen, save_env=save_env, edit_crontab=edit_crontab)


def _add_process(request: _Request, pid: int, *, save_env: bool, edit_crontab: bool) -> None:
    home, table = request.home, ProcessTable.scan()
    process = LiveProcess.find(pid) if pid in table.processes else None
    if process is None:
        raise NervousError(f"There is no process {pid}. `nervous add` lists the likely agents.")
    if (agent := drafting.agent_in(process, table, request.given)) is not process:
        process, pid, table = agent, agent.pid, ProcessTable.scan()
    if already := drafting.watcher_of(process, drafting.watched(home, request.fleet, table), table):
        raise NervousError(f"Pid {pid} is already watched, as `{already}`.")
    draft = drafting.draft_entry(process, table, request.given, save_env=save_env)
    daemon = _named(request, draft, process)
    if "tmux" not in draft.keys:  # looking at a pane saves a record of it, which must wait for the operator's yes
        found = locator_for(home, daemon._replace(loop=None)).locate(table)
        if found.instance is None or found.instance.pid not in (pid, *table.lineage(pid)):
            raise NervousError(f"This entry would not find pid {pid}: {found.note or 'it finds another process'}.")
    job = jobs.of_process(process, draft) if daemon.job else None
    title = f"Pid {pid} ({process.name}), with {'no manager' if draft.manager == 'none' else draft.manager}"
    if _offer(request, title, draft, daemon, pid, job, edit_crontab=edit_crontab):
        locator_for(home, daemon).locate(table)  # from now on it is this pane, however panes are renumbered


def _add_job(request: _Request, job: Scheduled, *, edit_crontab: bool) -> None:
    if already := _watcher_of(job, request.fleet):
        raise NervousError(
            f"That job is already watched, as `{already}`. If that is another job, narrow its `match` first."
        )
    draft = jobs.draft_entry(job, request.given, edit_crontab=edit_crontab)
    title = f"`{jobs.shown(job)}`, which {job.timer or 'cron'} starts at `{job.when}`"
    _offer(request, title, draft, _named(request, draft, None), None, job, edit_crontab=edit_crontab)


def _named(request: _Request, draft: EntryDraft, process: LiveProcess | None) -> Daemon:
    drafting.name_draft(request.home, draft, process, request.name, request.fleet.daemons)
    return fleet_file.with_entry(request.home, request.raw, draft)[1].daemons[draft.name]


def _offer(
    request: _Request,
    title: str,
    draft: EntryDraft,
    daemon: Daemon,
    pid: int | None,
    job: Scheduled | None,
    *,
    edit_crontab: bool,
) -> bool:
    """Show the entry, and add it if that is wanted. Returns whether it was added."""
    home = request.home
    if edit_crontab and not (job and job.line):
        raise NervousError("--edit-crontab is for a job in your own crontab. Leave it out.")
    if not request.as_json:
        say(f"{title}:\n")
        say("".join(f"  {line}\n" for line in draft.lines()))
    adding = not request.dry_run and (not request.confirms or click.confirm("Add this to fleet.yaml?", default=True))
    if adding:
        fleet_file.add(home, draft)
    unrecorded = job is not None and not job.unit and not jobs.records_exits(home, job, draft.name)
    if (
        job
        and job.line
        and unrecorded
        and adding
        and (edit_crontab or (request.confirms and click.confirm(_EDIT, default=True)))
    ):
        jobs.record_exits(home, job, draft.name)
        unrecorded = False
    covered = coverage(daemon, pid, draft, records_exits=job is not None and not unrecorded)
    if unrecorded:
        covered.cannot_see.append(
            f"To have every run and its status known, {jobs.how_to_record_exits(home, draft.name)}"
        )
    _tell(request, draft, covered, added=adding)
    return adding


def _tell(request: _Request, draft: EntryDraft, covered: Coverage, *, added: bool) -> None:
    if request.as_json:
        told = {"name": draft.name, "manager": draft.manager, "entry": draft.entry, "notes": draft.notes}
        print_json(told | {"added": added} | covered._asdict())
        return
    say(covered.text() + "\n")
    if added:
        say(f"Added {draft.name} to {request.home.fleet}, in shadow. Next: `nervous doctor`, then `nervous watch`.")
    else:
        say("Nothing was added.")


def _given(keys: Mapping[str, Any]) -> dict[str, Value]:
    given = {key: list(value) if isinstance(value, tuple) else value for key, value in keys.items()}
    paths = {key: os.path.abspath(os.path.expanduser(keys[key])) for key in _PATHS if given[key]}
    # Only the host and port of a URL matter, and the rest can hold a secret.
    urls: dict[str, Any] = {key: [origin_of(url) or url for url in keys[key]] for key in ("model", "channels")}
    if given.pop("no_model"):
        urls["model"] = False
    return {key: value for key, value in (given | paths | urls).items() if value not in (None, [])}


def _choose(request: _Request, *, asks: bool) -> int | Scheduled | None:
    table = ProcessTable.scan()
    roots = drafting.watched(request.home, request.fleet, table)
    agents = [
        {
            "pid": process.pid,
            "manager": _manager(process, table),
            "watched_as": drafting.watcher_of(process, roots, table),
            "why": why,
            "folder": process.folder,
            "command": process.shown,
        }
        for process, why in candidates.likely_agents(table)
    ]
    scheduled = [each for each in (*schedules.cron_jobs(), *schedules.timers()) if each.gap_s and not each.packaged]
    listed = [
        {
            "manager": each.manager,
            "schedule": each.when,
            "timer": each.timer or None,
            "watched_as": _watcher_of(each, request.fleet),
            "command": jobs.shown(each),
        }
        for each in scheduled
    ]
    if request.as_json:
        print_json({"agents": agents, "jobs": listed})
        return None
    if not (agents or listed):
        say("No process here looks like an agent. Start yours, or name it with `nervous add --pid PID`.")
        return None
    _print_choices([*agents, *listed])
    if not asks:
        say(f"Add one with `nervous add --pid PID`{', or a job with --cron TEXT or --timer NAME' * bool(listed)}.")
        return None
    choices: list[int | Scheduled | None] = [None, *(int(str(each["pid"])) for each in agents), *scheduled]
    number: int = click.prompt("Which number? (0 for none)", type=click.IntRange(0, len(choices) - 1))
    return choices[number]


def _print_choices(choices: list[Mapping[str, Any]]) -> None:
    rows = [
        (
            *(number, each.get("pid", "-"), each["manager"], each["watched_as"] or "-"),
            each.get("why") or f"{each['timer'] or 'it'} runs at {each['schedule']}",
            one_line(each["command"], 100),
        )
        for number, each in enumerate(choices, 1)
    ]
    print_table(("#", "PID", "MANAGER", "WATCHED AS", "WHY", "COMMAND"), rows)


def _watcher_of(job: Scheduled, fleet: Fleet) -> str | None:
    return next((name for name, daemon in fleet.daemons.items() if jobs.runs(job, daemon)), None)


def _manager(process: LiveProcess, table: ProcessTable) -> str:
    with suppress(SensorError, OSError):  # it may have gone since the scan
        return setups.recognise(process, table).manager
    return "?"
