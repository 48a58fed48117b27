"""The audit log. Pages are numbered from its start, so that a link to an entry holds for ever."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from nervous.common.text import one_line
from nervous.reflex.store import audit
from nervous.reflex.store.audit import Entry
from nervous.site.pages.page import Page, html, script
from nervous.site.sources.home import Sources
from nervous.site.views import addresses, timeline
from nervous.site.views.addresses import ENTRIES_A_PAGE, page_number

# Entries of these kinds also show the cause that their incident's latest snapshot found.
_WITH_CAUSE = ("snapshot", "would_cut", "would_restart", "cut", "kill", "restart", "held", "halted")


def pages(sources: Sources) -> Iterator[Page]:
    numbers = [each.number for each in sources.index.log_pages]
    verdict = sources.verdict and sources.verdict._replace(entries=0)  # or each new entry would change every page
    kinds: set[str] = set()
    for older, page, newer in zip([None, *numbers], sources.index.log_pages, [*numbers[1:], None], strict=False):
        number, inputs = page.number, (page, sources.amendments)
        entries = partial(_entries_on, sources, number)
        fixed = {"number": number, "older": older, "newer": newer, "verdict": verdict, "breaks": sources.breaks}
        yield html(f"audit/{number}.html", "audit.html", partial(_context, sources, entries, fixed), (inputs, fixed))
        yield script(f"audit/{number}.js", "nervousAudit", partial(_rows, sources, number), inputs)
        kinds.update(sources.memo.get(("kinds", inputs), partial(_kinds_on, sources, number)))

    latest = _entries(sources, limit=ENTRIES_A_PAGE + 1)
    left_off = latest.pop().seq if len(latest) > ENTRIES_A_PAGE else None
    front = {
        "number": None,
        "older": left_off and page_number(left_off),
        "newer": None,
        "resume_at": left_off,
        "verdict": sources.verdict,
        "breaks": sources.breaks,
        "whole_at": sources.check and sources.check.whole_at,
        "numbers": numbers,
        "daemons": sorted(map(one_line, sources.index.last_seq_of)),
        "kinds": sorted(kinds),
    }
    yield html("audit/index.html", "audit.html", partial(_context, sources, latest.copy, front))


def _entries(sources: Sources, **which: Any) -> list[Entry]:
    return sources.query(lambda store: list(audit.entries(store, newest_first=True, with_snapshots=False, **which)), [])


def _entries_on(sources: Sources, number: int) -> list[Entry]:
    return _entries(sources, after_seq=(number - 1) * ENTRIES_A_PAGE, before_seq=number * ENTRIES_A_PAGE + 1)


def _kinds_on(sources: Sources, number: int) -> list[str]:
    return sorted({one_line(str(entry.kind), 40) for entry in _entries_on(sources, number)})


def _lines(sources: Sources, entries: Sequence[Entry]) -> Iterator[tuple[timeline.Line, str]]:
    """Each with its daemon's address."""
    cause_in = cache(partial(_cause_in, sources))  # a snapshot can be large, and many rows share one
    for entry in entries:
        known = entry if entry.incident in sources.index.ids else entry._replace(incident=None)
        seq = _snapshot_before(sources, known) if known.incident and known.kind in _WITH_CAUSE else None
        cause = cause_in(seq) if seq and seq not in sources.tampered else ""
        line = timeline.line_of(known, cause, tampered=entry.seq in sources.tampered)
        yield line, addresses.daemon(str(entry.daemon)) if entry.daemon else ""


def _snapshot_before(sources: Sources, entry: Entry) -> int | None:
    query = "SELECT max(seq) FROM audit WHERE incident = ? AND seq <= ? AND kind = 'snapshot'"
    return sources.query(lambda store: store.value(query, (entry.incident, entry.seq)), None)


def _cause_in(sources: Sources, seq: int) -> str:
    return str((sources.query(lambda store: audit.snapshot(store, seq), None) or {}).get("cause") or "")


def _context(sources: Sources, entries: Callable[[], Sequence[Entry]], fixed: dict[str, Any]) -> dict[str, Any]:
    return {**fixed, "lines": list(_lines(sources, entries()))}


def _rows(sources: Sources, number: int) -> list[object]:
    """For the filter, which reads the whole log and not only the page that is open."""
    lines = _lines(sources, _entries_on(sources, number))
    return [(*line._replace(time=line.local_time), address) for line, address in lines]
