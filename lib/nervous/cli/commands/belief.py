import click

from nervous.cli.commands import _ledgers as shared
from nervous.cli.output import json_option, print_table, say
from nervous.common.home import Home

EVIDENCE = ("--evidence", "--because", "--why")


@click.group("belief", cls=shared.GroupWithSynonyms, synonyms={"update": "revise", "history": "show"})
def command() -> None:
    """Hold a statement at a probability, and revise it by evidence."""


@command.command()
@click.argument("text")
@shared.probability_parameters
@click.option(*EVIDENCE, metavar="TEXT", help="What it rests on.")
@shared.author_option
@json_option
def add(
    text: str,
    bare_probability: str | None,
    probability: str | None,
    evidence: str | None,
    author: str | None,
    as_json: bool,
) -> None:
    """Record a belief."""
    from nervous.corpus.ledgers import beliefs, inputs

    text, held = shared.text_or_stdin(text), shared.either(probability, bare_probability, "--probability")
    belief_id = beliefs.add(Home.existing(), text, held, author=inputs.author(author), evidence=evidence)
    shared.report(as_json, belief_id, f"Added belief {belief_id}.")


@command.command()
@shared.id_argument
@shared.probability_parameters
@click.option(
    "--likelihood-ratio",
    "--lr",
    type=float,
    metavar="RATIO",
    help="In place of a probability: how many times as likely the evidence is if the belief is true.",
)
@click.option(*EVIDENCE, metavar="TEXT", required=True, help="What was seen.")
@shared.author_option
@json_option
def revise(
    number: int,
    bare_probability: str | None,
    probability: str | None,
    likelihood_ratio: float | None,
    evidence: str,
    author: str | None,
    as_json: bool,
) -> None:
    """Move a belief's probability. Its history is kept."""
    from nervous.corpus.ledgers import beliefs, inputs

    if probability or bare_probability:
        probability = shared.either(probability, bare_probability, "--probability")
    revised = beliefs.revise(
        Home.existing(),
        number,
        evidence=evidence,
        author=inputs.author(author),
        probability=probability,
        likelihood_ratio=likelihood_ratio,
    )
    shared.report(as_json, number, f"Belief {number} is now held at {revised:g}.", probability=revised)


@command.command("list")
@json_option
def list_beliefs(as_json: bool) -> None:
    """List beliefs, each at its latest probability."""
    from nervous.corpus.ledgers import beliefs

    def row(one: beliefs.Belief) -> tuple[object, ...]:
        sealed = "" if one.sealed_probability is None else f" (unsealed; sealed at {one.sealed_probability:g})"
        return one.id, f"{one.probability:g}{sealed}", one.history[-1].time[:10], shared.standing(one) + one.text

    found = beliefs.fold(shared.verified(beliefs.LEDGER))
    shared.print_records(found, as_json, ("ID", "PROBABILITY", "REVISED", "BELIEF"), row, "No beliefs.")


@command.command()
@shared.id_argument
@json_option
def show(number: int, as_json: bool) -> None:
    """Show one belief, with every revision and its evidence."""
    from nervous.corpus.ledgers import beliefs, inputs

    belief = inputs.find(beliefs.fold(shared.verified(beliefs.LEDGER)), number, "belief")
    shared.print_record(belief, as_json)
    if not as_json:
        say()
        rows = [
            (one.time, f"{one.probability:g}", one.author, shared.standing(one) + one.evidence)
            for one in belief.history
        ]
        print_table(("TIME", "PROBABILITY", "AUTHOR", "EVIDENCE"), rows)
