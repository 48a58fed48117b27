"""What `backtest` and `calibrate` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from nervous.cli.commands._shared import TIME
from nervous.cli.output import progress
from nervous.errors import NervousError
from nervous.home import Home

if TYPE_CHECKING:
    from nervous.tuning.record import Record

since_option = click.option("--since", type=TIME, help="Leave out earlier readings: 2026-03-01, 03:12 or 3d.")
until_option = click.option("--until", type=TIME, help="Leave out later readings.")


@contextmanager
def opened_record(home: Home, since: float | None, until: float | None, doing: str) -> Iterator["Record"]:
    from nervous.store.database import Store
    from nervous.tuning.record import FOR_EVER, Record

    start, end = since or 0, FOR_EVER if until is None else until
    if start > end:
        raise NervousError("--since is later than --until. Swap them.")
    with Store.read(home) as store, store.view(), progress(doing) as advance:
        yield Record(store, start, end, advance)
