"""Lists of incidents: all, unreviewed, by daemon and by fingerprint.

A list's first page has the newest. The others are counted from the oldest, so a new incident changes few of them.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from nervous.site.pages.page import Page, html
from nervous.site.sources.home import Sources
from nervous.site.sources.index import Stub
from nervous.site.views import addresses

ON_A_DAEMONS_PAGE = 20
_ON_A_PAGE = 200


def pages(sources: Sources) -> Iterator[Page]:
    index = sources.index
    yield from _listing(sources, "incidents/index.html", "Incidents", index.stubs)
    waiting = [stub for stub in index.stubs if stub.id in index.unreviewed]
    yield from _listing(sources, "incidents/unreviewed.html", "Incidents", waiting)
    for name, own in index.of_daemon.items():
        if len(own) > ON_A_DAEMONS_PAGE:
            yield from _listing(sources, addresses.incidents_of(name), f"Incidents of {name}", own)
    for fingerprint, alike in index.of_fingerprint.items():
        if len(alike) > 1:
            heading = f"Incidents with the fingerprint {fingerprint}"
            yield from _listing(sources, addresses.hang(fingerprint), heading, alike)


def _listing(sources: Sources, first: str, heading: str, stubs: Sequence[Stub]) -> Iterator[Page]:
    parts = [stubs[start : start + _ON_A_PAGE] for start in range(0, len(stubs) - _ON_A_PAGE, _ON_A_PAGE)]
    parts = [*parts[:-1], *(part[: len(stubs) - _ON_A_PAGE * len(parts)] for part in parts[-1:]), stubs[-_ON_A_PAGE:]]
    paths = [*(addresses.numbered(first, number + 2) for number in range(len(parts) - 1)), first]
    for older, path, newer, part in zip([None, *paths], paths, [*paths[1:], None], parts, strict=False):
        fixed = {"heading": heading, "older": older, "newer": newer, "total": None if newer else len(stubs)}
        inputs = (fixed, sources.amendments, [stub.last_seq for stub in part])
        yield html(path, "incidents.html", partial(_context, sources, part, fixed), inputs)


def _context(sources: Sources, stubs: Sequence[Stub], fixed: dict[str, Any]) -> dict[str, Any]:
    return {**fixed, "incidents": sources.incidents(stubs)}
