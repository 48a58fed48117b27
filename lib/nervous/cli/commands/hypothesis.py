import click

from nervous.cli.commands import _ledgers as shared
from nervous.cli.output import json_option
from nervous.common.home import Home


@click.group(
    "hypothesis", cls=shared.GroupWithSynonyms, synonyms=dict.fromkeys(("resolve", "result", "conclude"), "close")
)
def command() -> None:
    """Test one claim at a time, against a kill criterion fixed beforehand."""


@command.command()
@click.argument("claim")
@click.option(
    "--kill",
    "--kill-criterion",
    "--kill-if",
    "kill_criterion",
    metavar="TEXT",
    required=True,
    help="The result that would falsify it. This cannot be changed later.",
)
@click.option("--question", metavar="TEXT", help="What it answers. A question has one hypothesis under test.")
@shared.author_option
@json_option
def add(claim: str, kill_criterion: str, question: str | None, author: str | None, as_json: bool) -> None:
    """Put a claim under test."""
    from nervous.corpus.ledgers import hypotheses, inputs

    claim, author = shared.text_or_stdin(claim), inputs.author(author)
    added = hypotheses.add(Home.existing(), claim, kill_criterion=kill_criterion, question=question, author=author)
    shared.report(as_json, added, f"Added hypothesis {added}.")


@command.command()
@shared.id_argument
@click.argument("bare_result", metavar="[killed|survived|abandoned]", required=False)
@click.option("--result", "--outcome", metavar="RESULT", help="The same as the argument.")
@click.option("--evidence", "--note", "--why", metavar="TEXT", required=True, help="What the test showed.")
@shared.author_option
@json_option
def close(
    number: int, bare_result: str | None, result: str | None, evidence: str, author: str | None, as_json: bool
) -> None:
    """Record the result, once, and free the question."""
    from nervous.corpus.ledgers import hypotheses, inputs

    status = hypotheses.parse_result(shared.either(result, bare_result, "--result"))
    tested = hypotheses.close(Home.existing(), number, status, evidence=evidence, author=inputs.author(author))
    sentence = f"Closed hypothesis {number}: {status}. Its kill criterion was: {tested.kill_criterion}"
    shared.report(as_json, number, sentence, status=status)


@command.command("list")
@click.option("--open", "only_open", is_flag=True, help="Only those under test.")
@json_option
def list_hypotheses(only_open: bool, as_json: bool) -> None:
    """List hypotheses, oldest first."""
    from nervous.corpus.ledgers import hypotheses

    def row(one: hypotheses.Hypothesis) -> tuple[object, ...]:
        status = f"{one.status} (unsealed)" if one.result_unsealed else one.status
        return one.id, status, one.question or "-", f"{shared.standing(one)}{one.text} Killed if: {one.kill_criterion}"

    found = hypotheses.fold(shared.verified(hypotheses.LEDGER))
    chosen = [one for one in found if not only_open or one.status is hypotheses.Status.TESTING]
    shared.print_records(chosen, as_json, ("ID", "STATUS", "QUESTION", "CLAIM"), row, "No hypotheses.")


@command.command()
@shared.id_argument
@json_option
def show(number: int, as_json: bool) -> None:
    """Show one hypothesis whole."""
    from nervous.corpus.ledgers import hypotheses, inputs

    found = hypotheses.fold(shared.verified(hypotheses.LEDGER))
    shared.print_record(inputs.find(found, number, "hypothesis"), as_json)
