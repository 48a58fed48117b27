import time
from dataclasses import asdict

import click

from nervous.cli.commands import _ledgers as shared
from nervous.cli.output import json_option, print_json, print_table, say
from nervous.common.home import Home

SYNONYMS = {"resolve": "grade", "calibration": "score", "brier": "score", "stats": "score"}
whose_option = click.option("--author", "--by", metavar="NAME", help="Only this author's.")


@click.group("prediction", cls=shared.GroupWithSynonyms, synonyms=SYNONYMS)
def command() -> None:
    """Record forecasts, grade them, and see how good they were.

    A prediction's text, probability and due date cannot be changed once it is recorded.
    """


@command.command()
@click.argument("text")
@shared.probability_parameters
@click.option("--due", metavar="WHEN", required=True, help="When it can be graded: 2027-03-01, tomorrow or 7d.")
@shared.author_option
@json_option
def add(
    text: str, bare_probability: str | None, probability: str | None, due: str, author: str | None, as_json: bool
) -> None:
    """Record a forecast."""
    from nervous.corpus.ledgers import inputs, predictions

    text, chance = shared.text_or_stdin(text), shared.either(probability, bare_probability, "--probability")
    prediction_id = predictions.add(Home.existing(), text, chance, due, author=inputs.author(author))
    shared.report(as_json, prediction_id, f"Added prediction {prediction_id}.")


@command.command()
@shared.id_argument
@click.argument("bare_outcome", metavar="[true|false|void]", required=False)
@click.option("--outcome", metavar="OUTCOME", help="The same as the argument.")
@click.option("--note", "--evidence", "--why", metavar="TEXT", help="What happened. Needed to void or regrade.")
@click.option("--regrade", is_flag=True, help="Supersede a mistaken grade.")
@shared.author_option
@json_option
def grade(
    number: int,
    bare_outcome: str | None,
    outcome: str | None,
    note: str | None,
    regrade: bool,
    author: str | None,
    as_json: bool,
) -> None:
    """Say whether it came true. A void one is counted, and left out of the score."""
    from nervous.corpus.ledgers import inputs, predictions

    result = predictions.parse_outcome(shared.either(outcome, bare_outcome, "--outcome"))
    predictions.grade(Home.existing(), number, result, author=inputs.author(author), note=note, regrade=regrade)
    shared.report(as_json, number, f"Graded prediction {number} {result}.", outcome=result)


@command.command("list")
@click.option("--due", is_flag=True, help="Only those that are due and not yet graded.")
@click.option("--open", "only_open", is_flag=True, help="Only those not yet graded.")
@whose_option
@json_option
def list_predictions(due: bool, only_open: bool, author: str | None, as_json: bool) -> None:
    """List predictions, oldest first."""
    from nervous.corpus.ledgers import predictions

    def row(one: predictions.Prediction) -> tuple[object, ...]:
        state = one.outcome or ("due" if one.is_due(time.time()) else "open")
        grade = f"{state} (unsealed)" if one.grade_unsealed else state
        return one.id, f"{one.probability:g}", one.due, grade, one.author, shared.standing(one) + one.text

    found = [
        one
        for one in predictions.fold(shared.verified(predictions.LEDGER))
        if author in (None, one.author) and not (one.outcome and (due or only_open))
        if not due or one.is_due(time.time())
    ]
    headings = ("ID", "PROBABILITY", "DUE", "OUTCOME", "AUTHOR", "PREDICTION")
    shared.print_records(found, as_json, headings, row, "No predictions.")


@command.command()
@shared.id_argument
@json_option
def show(number: int, as_json: bool) -> None:
    """Show one prediction whole."""
    from nervous.corpus.ledgers import inputs, predictions

    found = predictions.fold(shared.verified(predictions.LEDGER))
    shared.print_record(inputs.find(found, number, "prediction"), as_json)


@command.command()
@whose_option
@json_option
def score(author: str | None, as_json: bool) -> None:
    """The Brier score and calibration, for everyone and by author.

    A Brier score of 0 is perfect, and always saying 50% scores 0.25.
    """
    from nervous.corpus.ledgers import calibration, predictions

    found = [one for one in predictions.fold(shared.verified(predictions.LEDGER)) if author in (None, one.author)]
    overall, authors = calibration.score(found, author), calibration.by_author(found)
    if as_json:
        print_json({**asdict(overall), "authors": [asdict(one) for one in authors]})
        return
    if not overall.graded:
        say(f"Nothing has been graded yet: {overall.open} open, {overall.void} void.")
        return
    scores = [overall, *authors] if len(authors) > 1 else authors
    print_table(
        ("AUTHOR", "BRIER", "GRADED", "OPEN", "VOID"),
        [
            (
                one.author or "(everyone)",
                "-" if one.brier is None else f"{one.brier:.4f}",
                one.graded,
                one.open,
                one.void,
            )
            for one in scores
        ],
    )
    say("\nCalibration")
    print_table(
        ("AUTHOR", "FORECASTS", "COUNT", "MEAN FORECAST", "CAME TRUE"),
        [
            (
                one.author or "(everyone)",
                f"{band.low:.1f}-{band.high:.1f}",
                band.count,
                f"{band.mean_probability:.3f}",
                f"{band.observed_frequency:.3f}",
            )
            for one in scores
            for band in one.calibration
        ],
    )
