import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nervous.cli.output import json_option, print_json, say, warn
from nervous.common.errors import NervousError
from nervous.common.home import Home

if TYPE_CHECKING:
    from nervous.replay.sims.suite import Result


class RunByDefault(click.Group):
    """`nervous sim PATH` is `nervous sim run PATH`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*self.commands, *ctx.help_option_names):
            args = ["run", *args]
        return super().parse_args(ctx, args)


@click.group("sim", cls=RunByDefault)
def command() -> None:
    """Play scenarios through the live decision, on virtual time; or turn an incident into one.

    `nervous sim [PATH]... [--rulebook FILE] [--json]` is short for `nervous sim run`.
    """


@command.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--rulebook", metavar="FILE", type=click.Path(path_type=Path), help="Use this, not the home's rulebook.")
@json_option
def run(paths: tuple[Path, ...], rulebook: Path | None, as_json: bool) -> None:
    """Run the sims in these files and folders, or else the shipped ones and the home's own.

    The exit status is 1 if any fails.
    """
    from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook, rulebook_path
    from nervous.replay.sims import suite

    home = Home.find()
    book = rulebook or rulebook_path(home)
    rules = load_rulebook(book)
    files = [file for path in paths for file in suite.files_at(path)] or suite.default_files(home, rules)
    results = [suite.run(file, rules) for file in files]
    failed = [result for result in results if not result.passed]
    if as_json:
        keys = ("name", "about", "source", "passed", "failure")
        sims = [{"path": str(result.path), **{key: getattr(result, key) for key in keys}} for result in results]
        print_json({"passed": len(results) - len(failed), "failed": len(failed), "sims": sims})
        sys.exit(bool(failed))
    _print(results)
    if not paths and not suite.cuts(rules):
        say(f"The shipped sims of model calls were left out, since {book} never says `cut`.")
    if any(result.shipped for result in failed) and rules != load_rulebook(DEFAULT_RULEBOOK):
        say(f"The shipped sims expect the default rulebook: each failure is a case that {book} treats otherwise.")
    sys.exit(bool(failed))


def _print(results: "list[Result]") -> None:
    width = max((len(result.name) for result in results), default=0)
    for result in results:
        verdict = "pass" if result.passed else "FAIL"
        say(f"{verdict}  {result.name:{width}}  {result.source or 'invalid':8}  {result.about}".rstrip())
    failures = [result.failure for result in results if result.failure]
    for failure in failures:
        warn(failure)
    recorded, written = (sum(result.source == source for result in results) for source in ("recorded", "written"))
    say(f"{len(results) - len(failures)} of {len(results)} sims pass ({recorded} recorded, {written} written).")


@command.command()
@click.argument("incident")
@click.option("--force", is_flag=True, help="Write it again if it is already there.")
def add(incident: str, force: bool) -> None:
    """Turn an incident's readings into a sim in the home's sims/ folder, and run it.

    The sim expects the verdicts that the daemon got. If the incident was reviewed as wrong, it expects that the
    alarm is not raised.
    """
    from nervous.reflex.config.settings import load_rulebook, rulebook_path
    from nervous.replay.sims import suite
    from nervous.replay.sims.recording import record_incident

    number = incident.removeprefix("#")
    if not (number.isascii() and number.isdigit() and len(number) < 19):
        raise NervousError(f"`{incident[:40]}` is not an incident's number. `nervous incident list` shows them.")
    home = Home.existing()
    path = record_incident(home, int(number), overwrite=force)
    result = suite.run(path, load_rulebook(rulebook_path(home)))
    say(str(path))
    say("It passes, and `nervous sim` runs it from now on." if result.passed else f"It fails: {result.failure}")
