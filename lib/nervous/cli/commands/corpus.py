import sys
from pathlib import Path

import click

from nervous.cli.commands._ledgers import GroupWithSynonyms
from nervous.cli.output import json_option, print_json, say, warn
from nervous.common.errors import NervousError
from nervous.common.home import Home

key_option = click.option(
    "--key",
    metavar="SSH_KEY",
    type=click.Path(path_type=Path),
    callback=lambda _context, _parameter, path: path and path.expanduser(),
    help="Sign with this private key, or with the public half of one that ssh-agent holds.",
)


@click.group("corpus", cls=GroupWithSynonyms, synonyms={"check": "verify", "audit": "verify", "status": "verify"})
def command() -> None:
    """Seal, verify, index and repair what agents inherit."""


@command.command()
@key_option
def seal(key: Path | None) -> None:
    """Seal the corpus and the rulebook as they are now, so that they pass the audit.

    Without --key the seal is by hash. A damaged ledger is refused. `nervous corpus diff` shows what would be sealed.
    """
    from nervous.corpus import alarm
    from nervous.corpus.learning import drafts
    from nervous.corpus.ledgers import inputs
    from nervous.corpus.seal.seal import make

    inputs.require_person("seal the corpus")
    home = Home.existing()
    made = make(home, key)
    alarm.all_clear(home)
    drafts.publish_soon(home)
    for change in made.changes:
        say(change)
    say(f"Sealed, and signed by {made.seal.signer}." if key else "Sealed by hash.")
    for warning in made.warnings:
        warn(warning)
    reason = f"{made.seal.level} seal: {'; '.join(made.changes) or 'no change'}"
    _log(home, "sealed", reason, level=made.seal.level, signer=made.seal.signer, changes=made.changes)


@command.command()
@json_option
def verify(as_json: bool) -> None:
    """Run the inheritance audit, without logging or paging."""
    from nervous.corpus import verification
    from nervous.corpus.problems import AuditFailed

    try:
        passed = verification.verify(Home.existing()).seal
    except AuditFailed as failure:
        if not as_json:
            raise
        found = [
            {"file": str(one.path), "line": one.line, "what": one.what, "fix": one.fix} for one in failure.problems
        ]
        print_json({"ok": False, "level": None, "signer": None, "sealed_at": None, "problems": found})
        sys.exit(1)
    if as_json:
        print_json(
            {"ok": True, "level": passed.level, "signer": passed.signer, "sealed_at": passed.time, "problems": []}
        )
    else:
        level = f"signed by {passed.signer}" if passed.signer else "sealed by hash"
        say(f"The inheritance audit passed: {level} at {passed.time}.")


@command.command()
@click.option(
    "--tokens",
    "--budget",
    "--max-tokens",
    type=click.IntRange(200, 200_000),
    help="The budget for this once. [default: hot_index_tokens in corpus/settings.toml, 4700]",
)
def index(tokens: int | None) -> None:
    """Print the hot index of lessons, from the verified ledger."""
    from nervous.corpus import verification
    from nervous.corpus.brief import hot_index

    click.echo(hot_index.of(verification.verify(Home.existing()), tokens).encode(), nl=False)


@command.command()
def diff() -> None:
    """Show what has changed or been appended since the seal."""
    from nervous.corpus.seal.repair import differences

    for line in list(differences(Home.existing())) or ["No sealed file has changed, and nothing has been appended."]:
        say(line)


@command.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
def restore(files: tuple[str, ...]) -> None:
    """Put back the sealed constitution, persona, settings and rulebook.

    Changed and planted files are moved to set-aside/ in the home. With no FILE, every one that differs is restored.
    """
    from nervous.corpus.ledgers import inputs
    from nervous.corpus.seal import repair

    inputs.require_person("restore the corpus")
    home = Home.existing()
    done = repair.restore(home, files)
    say("\n".join(done) or "Every file matches the seal. For a ledger, use `nervous corpus repair`.")
    if done:
        _log(home, "corpus_restored", " ".join(done), changes=done)


@command.command("repair")
@key_option
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def repair_ledgers(key: Path | None, yes: bool) -> None:
    """Rebuild each damaged ledger from its intact entries.

    It says first which entries would be lost: git or a backup may still have them. The damaged file is kept in
    set-aside/ in the home. Nothing new is sealed, and under a signed seal it needs --key.
    """
    from nervous.corpus.ledgers import inputs
    from nervous.corpus.seal import repair
    from nervous.corpus.seal.seal import require_key

    inputs.require_person("repair the corpus")
    home = Home.existing()
    salvages = repair.plan(home)
    if not salvages:
        say("No ledger is damaged. For other files, see `nervous corpus diff`.")
        return
    for one in salvages:
        lost = ", ".join(map(str, one.lost_ids[:20])) + (", …" if one.lost_ids[20:] else "")
        say(f"{one.name}.jsonl: keeps {one.head.entries}, loses {len(one.lost_ids)}" + (lost and f" (id {lost})") + ".")
    require_key(home, key)
    if not yes and not sys.stdin.isatty():
        raise NervousError("Nothing was changed. Add --yes to go ahead.")
    if not yes:
        click.confirm("Rebuild?", abort=True)
    for path in repair.carry_out(home, salvages, key):
        say(f"The damaged ledger is kept as {path}.")
    say("Repaired. Check the rest with `nervous corpus verify`.")
    lost_counts = {one.name: len(one.lost_ids) for one in salvages}
    reason = ", ".join(f"{name}.jsonl lost {count}" for name, count in lost_counts.items())
    _log(home, "corpus_repaired", reason, lost=lost_counts)


def _log(home: Home, kind: str, reason: str, **data: object) -> None:
    from nervous.corpus import alarm
    from nervous.corpus.ledgers import inputs

    if why := alarm.log(home, kind, {"by": inputs.author(), "reason": reason, **data}):
        warn(f"That is done, but it could not be put in the audit log: {why}")
