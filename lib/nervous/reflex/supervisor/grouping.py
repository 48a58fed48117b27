"""One page for one event, however many daemons it hit."""

from collections.abc import Iterable, Iterator
from typing import Any

from nervous.common.text import one_line
from nervous.reflex.paging.page import Page
from nervous.reflex.supervisor.signal_pages import SignalPages

# What many daemons suffer together, and how the one page puts it. Hangs have the core's outage hold instead.
_TITLES = {
    "dead": "{count} daemons have died",
    "unknown": "{count} daemons cannot be measured",
    "restart_failed": "The restarts of {count} daemons have failed",
    "restart_abandoned": "The restarts of {count} daemons were abandoned",
    "snapshot_failed": "The snapshots of {count} daemons could not be stored",
    "halted": "The reflex has halted for {count} daemons",
    "work_lost": "{count} daemons have lost work, or may have",
    "cut": "The hung calls of {count} daemons were cut",
    "hedge_budget": "{count} daemons have spent their hedge budgets",
    "still_down": "{count} daemons are still down",
    "resolved": "{count} daemons are well again",
    "settled": "The sensors of {count} daemons have settled",
}
FEWEST_IN_A_GROUP = 3
# Daemons that fall in one cycle are paged about as their snapshots end. A page waits this long at most for the others.
LONGEST_WAIT_FOR_SNAPSHOTS_S = 10
# Once pages about several daemons have gone, more on that topic are gathered for this long.
GATHER_S = 20
_STORM_S = 60
_MOST_LISTED = 40


class PageGroups:
    """Its state is saved with each cycle, so that a page which is waiting survives our own death."""

    def __init__(self, saved: Any = None) -> None:
        saved = saved or {}
        self.signals = SignalPages(saved.get("signals", ()))
        self._waiting: list[tuple[float, Page]] = [(at_s, Page(**page)) for at_s, page in saved.get("waiting", ())]
        self._sent: list[tuple[float, str, str]] = [
            tuple(each) for each in saved.get("sent", ())
        ]  # time, topic, daemon

    def save(self) -> dict[str, Any] | None:
        waiting = [(at_s, page._asdict()) for at_s, page in self._waiting]
        saved = {"waiting": waiting, "sent": list(self._sent), "signals": self.signals.save()}
        return saved if any(saved.values()) else None

    def due(self, pages: Iterable[Page], clock_s: float, *, more_coming: bool, flush: bool = False) -> Iterator[Page]:
        """Take this cycle's pages, and give those that are to go now."""
        for page in pages:
            if page.topic in _TITLES and page.daemon and page.resolves in (None, "restart_failed", "unknown"):
                self._waiting.append((clock_s, page))
            else:
                yield page
        if self._sent:
            self._sent = [each for each in self._sent if 0 <= clock_s - each[0] < _STORM_S]
        for topic in dict.fromkeys(page.topic for _, page in self._waiting):
            since_s = min(at_s for at_s, page in self._waiting if page.topic == topic)
            storm = len({daemon for _, sent, daemon in self._sent if sent == topic}) >= FEWEST_IN_A_GROUP - 1
            wait_s = GATHER_S if storm else LONGEST_WAIT_FOR_SNAPSHOTS_S if more_coming else 0
            if flush or not 0 <= clock_s - since_s < wait_s:
                yield from self._release(topic, clock_s)

    def _release(self, topic: str, clock_s: float) -> list[Page]:
        pages = [page for _, page in self._waiting if page.topic == topic]
        self._waiting = [each for each in self._waiting if each[1].topic != topic]
        daemons = tuple(dict.fromkeys(page.daemon or "" for page in pages))
        self._sent += [(clock_s, topic, daemon) for daemon in daemons[:FEWEST_IN_A_GROUP]]
        if len(daemons) < FEWEST_IN_A_GROUP:
            return pages
        latest = {(page.daemon, page.incident): page for page in pages}  # each incident may have lost its own work
        lines = list(map(_line, list(latest.values())[:_MOST_LISTED]))
        if len(latest) > _MOST_LISTED:
            lines.append(f"And {len(latest) - _MOST_LISTED} more.")
        title = _TITLES[topic].format(count=len(daemons))
        if topic == "cut" and any("may be lost" in page.title + page.text for page in pages):
            title += ", and answers may be lost"
        first = pages[0]
        return [
            Page(
                topic,
                title,
                "\n".join(lines),
                "nervous status",
                state=first.state,
                daemons=daemons,
                resolves=first.resolves,
            )
        ]


def _line(page: Page) -> str:
    return one_line(f"{page.title}{f' (incident {page.incident})' if page.incident else ''}. {page.text}", 200)
