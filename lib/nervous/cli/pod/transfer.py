"""`nervous pod export` and `import`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nervous.cli.output import progress, say, warn
from nervous.cli.pod import checked_name, open_service
from nervous.cli.pod.inspection import existing_pod
from nervous.common.errors import NervousError

if TYPE_CHECKING:
    from pod_server.transfer.notes import Outcome


@click.command()
@click.argument("user_id")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write this file.")
def export(user_id: str, output: Path | None) -> None:
    """Print a whole pod as JSON."""
    from pod_server.transfer import exports

    to_file = output is not None and str(output) != "-"
    # Escapes are safe in a terminal and in any code page, but make Cyrillic three times its size.
    escaped = not to_file and (sys.stdout.isatty() or sys.stdout.encoding.lower() != "utf-8")
    with existing_pod(user_id) as pod:
        document = json.dumps(exports.export(pod), indent=1, ensure_ascii=escaped)
    if output and to_file:
        from nervous.common.files import write_atomically

        try:
            write_atomically(output, document + "\n")
        except OSError as error:
            raise NervousError(f"Cannot write {output}: {error.strerror}.") from None
    else:
        click.echo(document)


@click.command("import")
@click.argument("file", type=click.Path(allow_dash=True))
@click.option(
    "--pod",
    "--as",
    "user_id",
    metavar="USER_ID",
    help="The pod to import into. By default an export's own name, and `default` for other files.",
)
@click.option("--replace", is_flag=True, help="Replace a pod of that name, if there is one.")
@click.option("--project", help="The project that the notes belong to. By default they are global.")
def import_pod(file: str, user_id: str | None, replace: bool, project: str | None) -> None:
    """Import an export, the reference memory server's file, or Markdown notes.

    FILE may be `-`, or a folder of notes. An export is restored whole or not at all. Other files are added to the pod.
    Importing one again follows its edits, and does not bring back what was deleted from the pod.
    """
    from pod_server import semantic_setup
    from pod_server.memory.model import project_named
    from pod_server.prompt import DEFAULT_POD
    from pod_server.transfer import importing
    from pod_server.transfer.notes import Notes, Outcome

    name = None if user_id is None else checked_name("--pod", user_id)
    content = importing.read(file, project_named(checked_name("--project", project)) or "" if project else "")
    if isinstance(content, Notes):
        name, events, links = name or DEFAULT_POD, len(content.notes), len(content.links)
    elif project:
        raise click.UsageError("--project is for notes. An export's events keep their own projects.")
    else:
        name, events, links = name or content["pod"]["user_id"], len(content["events"]), len(content["links"])
    outcome = Outcome(added=events)
    with open_service() as service:
        with progress("Importing") as report:
            if isinstance(content, Notes) and not replace:
                outcome = importing.add(service.pods, name, content, report)
            else:
                importing.restore(service.pods, name, content, report, replace=replace)
        say(f"Imported {name}: {events} events, {links} links.{_besides(outcome, events)}")
        if isinstance(content, Notes) and content.had_secrets:
            say("Secrets in the notes were redacted.")
        with progress("Indexing by meaning") as report:
            semantic_setup.embed_waiting(service.pods, report)
        try:
            if replace or outcome.removed:
                service.after_deletion()
        except NervousError as error:
            warn(str(error))


def _besides(outcome: "Outcome", events: int) -> str:
    counts = {
        " It already had {}.": events - outcome.added - outcome.left_deleted,
        " Left out {} that had been deleted from the pod.": outcome.left_deleted,
        " Removed {} that the files no longer have.": outcome.removed,
    }
    return "".join(sentence.format(count) for sentence, count in counts.items() if count)
