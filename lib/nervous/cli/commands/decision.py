import click

from nervous.cli.commands import _ledgers as shared
from nervous.cli.output import json_option
from nervous.common.home import Home


@click.group("decision", cls=shared.GroupWithSynonyms)
def command() -> None:
    """Record what was chosen, and why."""


@command.command()
@click.argument("text")
@click.option("--why", "--because", "--reason", "--rationale", metavar="TEXT", help="The reason for it.")
@click.option("--supersedes", "--supersede", type=int, metavar="ID", help="The decision that it replaces.")
@shared.author_option
@json_option
def add(text: str, why: str | None, supersedes: int | None, author: str | None, as_json: bool) -> None:
    """Record a decision."""
    from nervous.corpus.ledgers import decisions, inputs

    text, author = shared.text_or_stdin(text), inputs.author(author)
    decision_id = decisions.add(Home.existing(), text, why=why, author=author, supersedes=supersedes)
    shared.report(as_json, decision_id, f"Added decision {decision_id}.")


@command.command("list")
@shared.all_option
@json_option
def list_decisions(everything: bool, as_json: bool) -> None:
    """List decisions, oldest first."""
    from nervous.corpus.ledgers import decisions

    def row(one: decisions.Decision) -> tuple[object, ...]:
        return one.id, one.time[:10], one.author, shared.standing(one) + one.text + (one.why and f" Why: {one.why}")

    found = [one for one in decisions.fold(shared.verified(decisions.LEDGER)) if everything or not one.superseded_by]
    shared.print_records(found, as_json, ("ID", "DATE", "AUTHOR", "DECISION"), row, "No decisions.")


@command.command()
@shared.id_argument
@json_option
def show(number: int, as_json: bool) -> None:
    """Show one decision whole."""
    from nervous.corpus.ledgers import decisions, inputs

    shared.print_record(inputs.find(decisions.fold(shared.verified(decisions.LEDGER)), number, "decision"), as_json)
