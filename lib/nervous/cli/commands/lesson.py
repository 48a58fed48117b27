import sys
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nervous.cli.commands import _ledgers as shared
from nervous.cli.output import json_option, print_json, say, warn
from nervous.common.errors import NervousError
from nervous.common.home import Home

if TYPE_CHECKING:
    from nervous.corpus.learning.importing import Candidate
    from nervous.corpus.ledgers.lessons import Lesson

pattern_option = click.option("--pattern", metavar="NAME", help="The kind of failure, such as no-timeout.")
SYNONYMS = {"find": "search", "correct": "edit", "supersede": "edit", "retract": "reject", "approve": "accept"}


@click.group("lesson", cls=shared.GroupWithSynonyms, synonyms=SYNONYMS)
def command() -> None:
    """Record and find what went wrong, and the rule drawn from it."""


@command.command()
@click.argument("text")
@pattern_option
@click.option(
    "--incident",
    metavar="ID",
    help="The incident that taught it: a number from `nervous incident list`, or another tracker's name for it.",
)
@click.option("--fingerprint", help="The hang that it is about, if not the incident's.")
@click.option("--supersedes", "--supersede", type=int, metavar="ID", help="The lesson that it corrects.")
@shared.author_option
@json_option
def add(
    text: str,
    pattern: str | None,
    incident: str | None,
    fingerprint: str | None,
    supersedes: int | None,
    author: str | None,
    as_json: bool,
) -> None:
    """Record a lesson. With - for TEXT, it is read from standard input.

    A duplicate is pointed out and not added again. Passwords and keys are redacted.
    """
    from nervous.corpus.learning import recording
    from nervous.corpus.ledgers import inputs

    recorded = recording.record(
        Home.existing(),
        shared.text_or_stdin(text),
        author=inputs.author(author),
        pattern=pattern,
        incident=incident,
        fingerprint=fingerprint,
        supersedes=supersedes,
    )
    if as_json:
        print_json(recorded.as_json())
    elif recorded.duplicate:
        say(recorded.remark)
    else:
        say(f"Added lesson {recorded.id}. {recorded.remark}".strip())


@command.command("list")
@pattern_option
@click.option("--drafts", "--draft", is_flag=True, help="Only the drafts that wait for a person.")
@click.option("--limit", "-n", type=click.IntRange(1), help="Only the newest few.")
@shared.all_option
@json_option
def list_lessons(pattern: str | None, drafts: bool, limit: int | None, everything: bool, as_json: bool) -> None:
    """List lessons, oldest first."""
    from nervous.corpus.ledgers.lessons import pattern_key

    chosen = [
        lesson
        for lesson in _read(everything)
        if (lesson.draft or not drafts) and (pattern is None or pattern_key(lesson.pattern) == pattern_key(pattern))
    ]
    _print(chosen[-(limit or 0) :], as_json, "No lessons.")


@command.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", "-n", type=click.IntRange(1), default=20, show_default=True, help="How many to show.")
@shared.all_option
@json_option
def search(words: tuple[str, ...], limit: int, everything: bool, as_json: bool) -> None:
    """Find lessons by their words or pattern, best first."""
    from nervous.corpus.learning.search import search

    found = search(_read(everything), " ".join(words))
    _print(found[:limit], as_json, "No lesson matches.")
    if len(found) > limit:
        click.echo(f"{len(found) - limit} more match. Raise --limit to see them.", err=True)


@command.command()
@shared.id_argument
@json_option
def show(number: int, as_json: bool) -> None:
    """Show one lesson whole, with its other versions."""
    from nervous.corpus.ledgers import inputs, lessons

    entries = shared.verified(lessons.LEDGER)
    everything = lessons.fold(entries)
    shared.print_record(inputs.find(everything, number, "lesson"), as_json)
    if as_json:
        return
    versions = lessons.history(everything, number)
    if len(versions) > 1:
        say("\nVersions:")
        _print(versions, as_json, "")
    for one in lessons.retractions(entries):
        if one.lesson == versions[-1].id:
            say(f"\nLesson {one.lesson} was withdrawn by {one.author} on {one.time[:10]}. {one.why}".rstrip())


@command.command()
@shared.id_argument
@click.argument("text", required=False)
@click.option("--text", "text_option", metavar="TEXT", help="The same as the argument.")
@pattern_option
@shared.author_option
@json_option
def accept(
    number: int, text: str | None, text_option: str | None, pattern: str | None, author: str | None, as_json: bool
) -> None:
    """Make a draft or an agent's proposal a lesson: as it stands, or in your own words."""
    from nervous.corpus.ledgers import inputs, lessons

    inputs.require_person("accept a draft")
    home, wording = Home.existing(), text or text_option
    wording = wording and shared.text_or_stdin(wording)
    lesson_id = lessons.accept(home, number, author=inputs.author(author), text=wording, pattern=pattern)
    _publish(home)
    shared.report(as_json, lesson_id, f"Accepted draft {number} as lesson {lesson_id}.")


@command.command()
@shared.id_argument
@click.argument("text", required=False)
@pattern_option
@shared.author_option
@json_option
def edit(number: int, text: str | None, pattern: str | None, author: str | None, as_json: bool) -> None:
    """Supersede a lesson or draft with a corrected one.

    With neither TEXT nor --pattern, it opens your editor. The old entry stays in the ledger. An agent's edit of a
    person's lesson is a proposal, which a person accepts or rejects.
    """
    from nervous.corpus.learning import recording
    from nervous.corpus.ledgers import inputs

    home = Home.existing()
    if text is None:
        text = inputs.find(_read(everything=True), number, "lesson").text
        text = text if pattern else click.edit(text + "\n", extension=".md") if sys.stdin.isatty() else None
    if text is None:
        raise NervousError("Nothing was changed. Give the corrected text after the id.")
    text, author = shared.text_or_stdin(text), inputs.author(author)
    recorded = recording.record(home, text, author=author, pattern=pattern, supersedes=number)
    if recorded.proposed_for:
        shared.report(as_json, recorded.id, recorded.remark, proposed_for=number)
    else:
        shared.report(as_json, recorded.id, f"Lesson {recorded.id} supersedes {number}.")


@command.command()
@shared.id_argument
@click.option("--why", "--reason", metavar="TEXT", help="For the record.")
@shared.author_option
@json_option
def reject(number: int, why: str | None, author: str | None, as_json: bool) -> None:
    """Withdraw a draft or a lesson. The same hang is not drafted again."""
    from nervous.corpus.ledgers import inputs, lessons

    home = Home.existing()
    entry_id = lessons.retract(home, number, author=inputs.author(author), why=why)
    _publish(home)
    shared.report(as_json, entry_id, f"Withdrew lesson {number}.")


@command.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@click.option("--pattern", metavar="NAME", help="For all of them. [default: a bullet's heading]")
@click.option("--dry-run", "--preview", is_flag=True, help="Show each new lesson whole, and add nothing.")
@shared.author_option
@json_option
def import_markdown(
    files: tuple[Path, ...], pattern: str | None, dry_run: bool, author: str | None, as_json: bool
) -> None:
    """Add the lessons in Markdown files. Try it with --dry-run first: a ledger cannot be erased.

    A bullet that stands alone is a lesson. An entry with fields, a procedure, and a heading with its prose are each
    kept whole. A folder stands for its .md files. A second run adds nothing.
    """
    from nervous.corpus.learning import importing
    from nervous.corpus.ledgers import inputs

    home = Home.existing()
    found: list[importing.Candidate] = []
    for source, markdown in importing.read_sources(files):
        parsed = importing.parse(markdown, source, pattern)
        found += parsed.lessons
        if not parsed.lessons:
            warn(f"{source} holds no lesson: that is a top-level bullet, or a heading with its prose.")
        elif parsed.left_out_lines:
            lines = ",".join(map(str, parsed.left_out_lines[:10]))
            warn(f"{source}:{lines}: prose that introduces the file is not a lesson, and was left out.")
    if dry_run:
        new = importing.preview(home, found, pattern_given=bool(pattern))
    else:
        new = importing.add_new(home, found, pattern_given=bool(pattern), author=inputs.author(author))
    for one in new:
        if one.redacted:
            warn(f"{one.file}:{one.line}: {inputs.REDACTION_NOTICE}")
    _report_import(new, len(found) - len(new), dry_run, as_json)


def _report_import(new: Sequence["Candidate"], present: int, dry_run: bool, as_json: bool) -> None:
    counts = f"{len(new)} new {'lesson' if len(new) == 1 else 'lessons'}; {present} already present."
    if as_json and dry_run:
        print_json({"added": 0, "already_present": present, "would_add": [asdict(one) for one in new]})
    elif as_json:
        print_json({"added": len(new), "already_present": present})
    elif dry_run:
        for one in new:
            say(f"{one.file}:{one.line} [{one.pattern or 'no pattern'}]\n{textwrap.indent(one.text, '    ')}\n")
        say(f"Would import {counts} Nothing was changed.")
    else:
        say(f"Imported {counts}")


def _publish(home: Home) -> None:
    from nervous.corpus.learning.drafts import publish_soon

    publish_soon(home)


def _read(everything: bool) -> Sequence["Lesson"]:
    from nervous.corpus.ledgers import lessons

    found = lessons.fold(shared.verified(lessons.LEDGER))
    return found if everything else lessons.current(found)


def _print(found: Sequence["Lesson"], as_json: bool, empty: str) -> None:
    from nervous.corpus.ledgers.lessons import gist

    def row(lesson: "Lesson") -> tuple[object, ...]:
        return lesson.id, lesson.time[:10], lesson.pattern or "-", shared.standing(lesson) + gist(lesson.text)

    shared.print_records(found, as_json, ("ID", "DATE", "PATTERN", "LESSON"), row, empty)
