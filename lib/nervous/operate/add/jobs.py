"""Work out the entry for a scheduled job from its crontab line or its timer."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from nervous.common import redact, shell
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.common.times import format_duration
from nervous.operate.add import identity, model, schedules
from nervous.operate.add.draft import Draft, Value
from nervous.operate.add.process import LiveProcess
from nervous.operate.add.schedules import Scheduled
from nervous.operate.schedule import cron
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.sensors import exits
from nervous.reflex.sensors.calls.discover import find_for
from nervous.reflex.sensors.calls.launch import Launch, expand
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.product import is_one_shot, product_of
from nervous.reflex.sensors.work.transcripts.discover import pattern_in

# What a line runs before or after its real work.
_PREPARATIONS = programs.BYSTANDERS | {
    "cd",
    ".",
    "source",
    "export",
    "set",
    "test",
    "[",
    "trap",
    "echo",
    "mkdir",
    "date",
}
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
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


def draft_entry(job: Scheduled, given: Mapping[str, Value]) -> Draft:
    if refused := {"start", "restart"}.intersection(given) or (given.get("job") is False and {"no-job"}):
        raise NervousError(f"A scheduled job is started by its schedule alone. Leave out --{min(refused)}.")
    launches = list(_launches(job.command, Launch([""], job.variables, Path(job.folder))))
    if not launches:
        raise NervousError(f"No program can be made out in `{shown(job)}`. Add it while it runs, with --pid.")
    work = next((each for each in launches if is_one_shot(each.words)), launches[-1])
    draft = Draft(job.manager, keys={"job": True})
    if job.unit:
        draft.name, draft.keys["unit"] = job.unit.partition("/")[2].removesuffix(".service"), job.unit
    else:
        draft.name = os.path.splitext(programs.name_of(launches[0].words))[0]
        draft.keys |= {} if "pidfile" in given else {"match": _pattern(launches[0], draft)}
    if (product := product_of(work.words)) and product.one_shot:
        draft.keys["transcript"] = pattern_in(product.name, work.environment, str(work.folder), work.words)
    if "model" not in given:
        model.add_model(draft, find_for(work.environment, work.folder, work.words))
    expect(draft, job)
    draft.keys = {key: value for key, value in (draft.keys | dict(given)).items() if value is not False}
    return draft


def expect(draft: Draft, job: Scheduled) -> None:
    if job.gap_s is None:
        draft.notes.append(f"No period can be made out in `{job.when}`. To hear of a missed run, use --expect-every.")
    else:
        draft.keys["expect_every"] = format_duration(schedules.expect_every_s(job.gap_s))
        draft.notes.append(f"`expect_every` is the longest gap in `{job.when}`, and some time to spare.")


def of_process(process: LiveProcess, draft: Draft) -> Scheduled | None:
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
    first = next(_launches(job.command, Launch([""], job.variables, Path(job.folder))), None)
    pattern = first and _pattern(first, Draft())
    return any(pattern and re.search(pattern, " ".join(each.words)) for each in process.chain)


def runs(job: Scheduled, daemon: Daemon) -> bool:
    """Whether the entry is this job's."""
    if daemon.found_by is FoundBy.UNIT:
        return any(f"/{job.unit}".endswith(f"/{daemon.target}{suffix}") for suffix in ("", ".service"))
    if job.unit or not daemon.job or daemon.found_by is not FoundBy.MATCH:
        return False
    launches = _launches(job.command, Launch([""], job.variables, Path(job.folder)))
    return any(re.search(daemon.target, " ".join(each.words)) for each in launches)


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


def _launches(text: str, around: Launch, *, nested: bool = False) -> Iterator[Launch]:
    """The programs that a shell would start for this text, and those that a script among them would, in order."""
    variables, folder = dict(around.environment), around.folder
    for command in shell.parse(text):
        here = Launch([""], variables, folder)
        texts = [_expanded(each, here) for each in command.words]
        words = texts[len(texts) - len(command.program) :]
        assigned = {found[1]: found[2] for each in texts if (found := _ASSIGNMENT.fullmatch(each))}
        if not words or words[0] == "export":
            variables |= assigned
        elif words[0] == "cd" and words[1:]:
            folder = Path(os.path.normpath(folder / words[1]))
        elif words[0] in (".", "source") and words[1:]:
            variables |= here.dotenv(folder / words[1])
        elif os.path.basename(words[0]) not in _PREPARATIONS:
            yield from _with_its_script(Launch(_unwrapped(words), variables | assigned, folder), nested=nested)


def _with_its_script(launch: Launch, *, nested: bool) -> Iterator[Launch]:
    if (inline := programs.inline_command(launch.words)) is not None:
        yield from _launches(inline, launch, nested=nested)
        return
    named = programs.script(launch.words) if programs.is_shell(launch.words) else launch.words[0]
    text = "" if nested or not named else launch.read(launch.path(named), str) or ""
    is_script = programs.is_shell(launch.words) or re.match(r"#!.*\b(ba|da|z|k)?sh\b", text)
    # A script that ends in `exec` does not last, so the run is known by what it becomes.
    becomes = re.search(r"(?m)^exec +[^\d<>\s].*", text) if is_script else None
    inner = list(_launches(text, launch, nested=True)) if is_script else []
    yield from inner[-1:] if becomes and inner else [launch, *inner]


def _expanded(word: shell.Word, launch: Launch) -> str:
    text = expand(word.text, launch.environment) if word.expands else word.text
    return str(launch.path(text)) if word.written.startswith("~") else text


def _unwrapped(words: list[str]) -> list[str]:
    """Without `flock FILE`, `timeout 1h`, `nice` or the like before the program."""
    if programs.executable(words) not in programs.LAUNCHERS:
        return words
    for place in range(1, len(words)):
        rest = words[place:]
        is_a_program = os.sep in rest[0] and os.path.isfile(rest[0]) and os.access(rest[0], os.X_OK)
        if product_of(rest) or programs.is_interpreter(rest) or is_a_program or rest[0].endswith((".py", ".sh")):
            return rest
    return words


def _pattern(launch: Launch, draft: Draft) -> str:
    """Matches its whole command line, up to any part that only a shell can work out, or that is secret."""
    line = redact.redact_command(list(launch.words), redact.secrets_in(launch.environment))
    known = _UNKNOWN_PART.sub("", line).partition("\n")[0][:200]
    if not known.strip():
        raise NervousError("Its program's name is only known to the shell. Add it while it runs, with --pid.")
    if known != line:
        draft.notes.append(f"`match` fits any command that begins `{known.strip()}`, yours too. Narrow it if you can.")
    return f"(^|[/ ]){identity.escape(known)}{'$' * (known == line)}"
