"""The sims' results. A sim is played again only when it or the rulebook has changed."""

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.reflex.config.rulebook import Rulebook
from nervous.replay.sims import suite
from nervous.site.sources.memo import Memo

_RECORDED_NAME = re.compile(r"incident-([0-9]{1,18})(?:-|$)")


class SimResult(NamedTuple):
    name: str
    file: str  # from the home; only the name of a shipped one
    own: bool
    incident: int | None
    about: str
    source: str
    failure: str

    @property
    def passed(self) -> bool:
        return not self.failure


def results(home: Home, rulebook: Rulebook, memo: Memo) -> list[SimResult]:
    found, rules = [], repr(rulebook)
    for path in suite.default_files(home):
        own = path.parent != suite.SHIPPED
        file = path.relative_to(home.root).as_posix() if own else path.name
        played = memo.get(("sim", file, rules, _stamp(path)), partial(_play, path, file, rulebook))
        recorded = _RECORDED_NAME.match(path.stem)
        found.append(SimResult(path.stem, file, own, int(recorded[1]) if recorded else None, *played))
    return found


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _play(path: Path, file: str, rulebook: Rulebook) -> tuple[str, str, str]:
    result = suite.run(path, rulebook)
    return (
        result.about,
        str(result.source or "invalid"),
        one_line((result.failure or "").replace(str(path), file), 1000),
    )
