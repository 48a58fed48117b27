"""What the commands of the five ledgers share."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from nervous.cli.output import print_json, print_table, say, warn
from nervous.common.errors import NervousError
from nervous.common.files import decode
from nervous.common.home import Home
from nervous.common.text import one_line

if TYPE_CHECKING:
    from nervous.corpus.ledgers.chain import Entry


class GroupWithSynonyms(click.Group):
    """A command group that also accepts synonyms, such as `ls` for `list`."""

    def __init__(self, *args: Any, synonyms: Mapping[str, str] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.synonyms = {"ls": "list", "new": "add", "record": "add", **(synonyms or {})}

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, self.synonyms.get(cmd_name, cmd_name))


author_option = click.option(
    "--author", "--by", metavar="NAME", help="Who says so. Under a daemon it is that daemon. [default: your user name]"
)
id_argument = click.argument("number", metavar="ID", type=int)
all_option = click.option("--all", "everything", is_flag=True, help="Include what has been superseded.")


def probability_parameters(function: Callable[..., None]) -> Callable[..., None]:
    """A probability, as an option or as the next argument."""
    spellings = ("--probability", "-p", "--p", "--prob")
    function = click.option(*spellings, "probability", metavar="P", help="From 0 to 1, or like 70%.")(function)
    return click.argument("bare_probability", metavar="[P]", required=False)(function)


def either(option: str | None, argument: str | None, flag: str) -> str:
    if option is not None and argument is not None:
        raise click.UsageError(f"{flag} is given twice: once as an option, and once as `{one_line(argument, 40)}`.")
    if option is None and argument is None:
        raise click.UsageError(f"Missing option '{flag}'.")
    return option or argument or ""


def text_or_stdin(text: str) -> str:
    """An entry's text. If the ledger is going to redact a secret from it, this says so."""
    from nervous.common.redact import redact_prose
    from nervous.corpus.ledgers import inputs

    text = _read_stdin() if text == "-" else text
    if len(text) <= inputs.TEXT_LIMIT_CHARACTERS and redact_prose(text) != text:
        warn(inputs.REDACTION_NOTICE)
    return text


def _read_stdin() -> str:
    raw = sys.stdin.buffer.read((1 << 20) + 1)
    if len(raw) > 1 << 20:
        raise NervousError("Standard input is over 1 MiB, far past the limit for one entry. Shorten it.")
    return decode(raw, "standard input")


def verified(ledger: str) -> list["Entry"]:
    from nervous.corpus import verification

    return verification.entries(Home.existing(), ledger)


def report(as_json: bool, entry_id: int, sentence: str, **more: object) -> None:
    if as_json:
        print_json({"id": entry_id, **more})
    else:
        say(sentence)


def print_records(
    records: Sequence[Any], as_json: bool, headings: Sequence[str], row: Callable[[Any], Sequence[object]], empty: str
) -> None:
    if as_json:
        print_json([asdict(record) for record in records])
    elif records:
        print_table(headings, [row(record) for record in records])
    else:
        say(empty)


def print_record(record: Any, as_json: bool) -> None:
    if as_json:
        print_json(asdict(record))
        return
    for name, value in asdict(record).items():
        if value is not None and value is not False and value != "" and not isinstance(value, tuple):
            shown = "yes" if value is True else str(value).replace("\n", "\n" + " " * 16)
            say(f"{name.replace('_', ' '):<15} {shown}")


def standing(record: Any) -> str:
    """The marks that come before a record's text."""
    labels = [name for name in ("draft", "unsealed") if getattr(record, name, False)]
    if getattr(record, "draft", False) and record.supersedes:
        labels.append(f"proposed for {record.supersedes}")
    if getattr(record, "by_agent", False):
        labels.append("by an agent")
    if getattr(record, "superseded_by", None):
        labels.append(f"superseded by {record.superseded_by}")
    if getattr(record, "disputed_by", None):
        labels.append(f"disputed by {record.disputed_by}")
    return f"[{', '.join(labels)}] " if labels else ""
