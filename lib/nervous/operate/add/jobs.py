"""Work out the entry for a scheduled job from its crontab line or its timer."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from nervous.common import commands, redact, shell
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.common.times import format_duration
from nervous.operate.add import identity, model, schedules
from nervous.operate.add.draft import EntryDraft, Value
from nervous.operate.add.process import LiveProcess
from nervous.operate.add.schedules import Scheduled
from nervous.operate.schedule import cron
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.sensors import exits
from nervous.reflex.sensors.discovery.models import find_for
from nervous.reflex.sensors.discovery.program import Program
from nervous.reflex.sensors.discovery.scripts import started_by
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.programs import is_one_shot, product_of
from nervous.reflex.sensors.work.transcripts.discover import pattern_in

_OUR_TRAP = re.compile(r"^trap .*\.exits.*? EXIT; ")
_UNKNOWN_PART = re.compile(r"[$`*?].*|\[redacted\].*", re.DOTALL)


def named(cron_text: str | None, timer: str | None) -> Scheduled:
    """The one job that `--cron` or `--timer` names."""
    if timer is not None:
        scope, _, name = timer.rpartition("/")
        name = name.removesuffix(".timer")
        found = [
            each
            for each in schedules.timers()
            if each.unit.startswith(scope) and (each.timer == f"{name}.timer" or each.unit.endswith(f"/{name}"))
        ]
        what, narrower = f"timer `{one_line(timer, 80)}`", "Write user/NAME or system/NAME."
    else:
        text = " ".join((cron_text or "").split())
        found = [each for each in schedules.cron_jobs() if text in " ".join(f"{each.when} {each.command}".split())]
        what, narrower = f"crontab line with `{one_line(redact.redact(text), 80)}`", "Give more of its command."
    if not found:
        raise NervousError(f"There is no {what}. `nervous add` lists the scheduled jobs.")
    if len({(each.command, each.unit) for each in found}) > 1:
        raise NervousError(f"There is more than one {what}. {narrower}")
    if found[0].when == schedules.AT_BOOT:
        raise NervousError("What @reboot starts is a daemon, not a job. Add it while it runs, with --pid.")
    return _most_often(found)


def _most_often(found: list[Scheduled]) -> Scheduled:
    """Where several lines run one command, the one with the shortest gap bounds the wait for a run."""
    return min(found, key=lambda each: each.gap_s or float("inf"))


def draft_entry(job: Scheduled, given: Mapping[str, Value], *, edit_crontab: bool = False) -> EntryDraft:
    if refused := {"start", "restart"}.intersection(given) or (given.get("job") is False and {"no-job"}):
        raise NervousError(f"A scheduled job is started by its schedule alone. Leave out --{min(refused)}.")
    run = list(_programs_of(job))
    if not run:
        raise NervousError(f"No program can be made out in `{shown(job)}`. Add it while it runs, with --pid.")
    work = next((each for each in run if is_one_shot(each.words)), run[-1])
    draft = EntryDraft(job.manager, keys={"job": True})
    if job.unit:
        draft.name, draft.keys["unit"] = job.unit.partition("/")[2].removesuffix(".service"), job.unit
    else:
        draft.name = os.path.splitext(programs.name_of(run[0].words))[0]
        if "pidfile" not in given:
            draft.keys["match"] = _run_pattern(job, run[0], draft, edit_crontab=edit_crontab)
    if (product := product_of(work.words)) and product.one_shot:
        draft.keys["transcript"] = pattern_in(product.name, work.environment, str(work.folder), work.words)
    if "model" not in given:
        model.add_model(draft, find_for(work.environment, work.folder, work.words))
    expect(draft, job)
    draft.keys = {key: value for key, value in (draft.keys | dict(given)).items() if value is not False}
    return draft


def expect(draft: EntryDraft, job: Scheduled) -> None:
    if job.gap_s is None:
        draft.notes.append(f"No period can be made out in `{job.when}`. To hear of a missed run, use --expect-every.")
    else:
        draft.keys["expect_every"] = format_duration(schedules.expect_every_s(job.gap_s))
        draft.notes.append(f"`expect_every` is the longest gap in `{job.when}`, and some time to spare.")


def of_process(process: LiveProcess, draft: EntryDraft) -> Scheduled | None:
    """The schedule that started a run, given the draft of its entry."""
    if unit := draft.keys.get("unit"):
        found = [each for each in schedules.timers() if f"/{each.unit}".endswith(f"/{unit}")]
    elif draft.manager == "cron":
        found = [each for each in schedules.cron_jobs() if started(each, process)]
    else:
        found = []
    return _most_often(found) if found else None


def started(job: Scheduled, process: LiveProcess) -> bool:
    """Whether this crontab line is the one that runs the process. Its shell may have become the program."""
    if (programs.inline_command(process.chain[-1].words) or "").strip() == job.command.strip():
        return True
    first = next(_programs_of(job), None)
    pattern = first and _pattern(first, EntryDraft())
    return any(pattern and re.search(pattern, " ".join(each.words)) for each in process.chain)


def runs(job: Scheduled, daemon: Daemon) -> bool:
    """Whether the entry is this job's."""
    if daemon.found_by is FoundBy.UNIT:
        return any(f"/{job.unit}".endswith(f"/{daemon.target}{suffix}") for suffix in ("", ".service"))
    if job.unit or not daemon.job or daemon.found_by is not FoundBy.MATCH:
        return False
    lines = (f"/bin/sh -c {job.command}", *(" ".join(each.words) for each in _programs_of(job)))
    return any(re.search(daemon.target, line) for line in lines)


def shown(job: Scheduled) -> str:
    return one_line(redact.redact(job.command, redact.secrets_in(job.variables)), 200)


def records_exits(home: Home, job: Scheduled, name: str) -> bool:
    return str(exits.path_of(home, name)) in job.command


def how_to_record_exits(home: Home, name: str) -> str:
    return f"put `{exits.trap(home, name)}` before the command in its crontab line."


def record_exits(home: Home, job: Scheduled, name: str) -> None:
    home.run.mkdir(mode=0o700, exist_ok=True)
    if not cron.replace(job.line, schedules.with_prefix(job.line, exits.trap(home, name))):
        raise NervousError(
            f"{name} was added, but its crontab line has changed. To finish, {how_to_record_exits(home, name)}"
        )


def _programs_of(job: Scheduled) -> Iterator[Program]:
    return started_by(job.command, Program([""], job.variables, Path(job.folder)))


def _run_pattern(job: Scheduled, first: Program, draft: EntryDraft, *, edit_crontab: bool) -> str:
    """Only the shell that cron starts has the whole line, with its folder, and so is told from other jobs' runs."""
    if edit_crontab or _shell_lasts(job):
        line = _OUR_TRAP.sub("", job.command).strip()
        parts = redact.redact(line, redact.secrets_in(job.variables)).split("[redacted]")
        return f"^\\S*sh -c (trap .* EXIT; )?{'.+'.join(map(identity.escape, parts))}\\s*$"
    if product_of(first.words) and _UNKNOWN_PART.search(" ".join(first.words)):
        raise NervousError(
            "Its runs could not be told from other uses of that program, since its shell gives way to it."
            " Give --edit-crontab, which keeps the shell."
        )
    return _pattern(first, draft)


def _shell_lasts(job: Scheduled) -> bool:
    """bash, and some builds of dash, become the last program of a line."""
    parsed = shell.parse(job.command)
    if any(each.then == "&" or each.texts[:1] == ["exec"] for each in parsed):
        return False
    if _OUR_TRAP.match(job.command):
        return True
    bash = os.path.basename(job.variables.get("SHELL", "/bin/sh")) != "sh"
    return not bash and commands.run(["/bin/sh", "-c", "cat /proc/$$/comm"], 5).output.strip() != b"cat"


def _pattern(program: Program, draft: EntryDraft) -> str:
    """Matches its whole command line, up to any part that only a shell can work out, or that is secret."""
    line = redact.redact_command(list(program.words), redact.secrets_in(program.environment))
    known = _UNKNOWN_PART.sub("", line).partition("\n")[0][:200]
    if not known.strip():
        raise NervousError("Its program's name is only known to the shell. Add it while it runs, with --pid.")
    if known != line:
        draft.notes.append(f"`match` fits any command that begins `{known.strip()}`, yours too. Narrow it if you can.")
    return f"(^|[/ ]){identity.escape(known)}{'$' * (known == line)}"
