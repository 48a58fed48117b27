"""Log and page a failed audit, without paging again on every run."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import locked, read_text, write_atomically
from nervous.common.home import Home
from nervous.corpus.problems import AuditFailed
from nervous.corpus.seal.seal_check import rulebook_problem
from nervous.reflex.store import audit
from nervous.reflex.store.database import STORE_ERRORS, Store

# Without this, a manager that restarts a refused agent in a loop would cause a page for each try.
BOOT_PAGE_EVERY_S = 600


def boot_refused(home: Home, failure: AuditFailed, daemon: str | None) -> None:
    """Every refusal is logged. The same damage pages once in ten minutes."""
    _log_failure(home, failure, "boot", daemon)
    touched = [_last_change(problem.path) for problem in failure.problems]
    if _should_page(home, "boot", f"{failure} {touched}", BOOT_PAGE_EVERY_S):
        _page(home, failure, f"{daemon or 'An agent'} was refused at boot: the inheritance audit failed", daemon)


def damage_found(home: Home, failure: AuditFailed, finder: str) -> None:
    """Log and page damage found outside a boot: once for each set of damaged files, however often they change."""
    if _should_page(home, "noticed", str(sorted({problem.path for problem in failure.problems})), float("inf")):
        _log_failure(home, failure, finder, None)
        _page(home, failure, "No agent can boot: the inheritance audit fails", None)


def all_clear(home: Home) -> None:
    """Forget what was paged, so that the next failure pages again."""
    for occasion in ("boot", "noticed"):
        with suppress(OSError):
            _marker(home, occasion).unlink()


def log(home: Home, kind: str, data: Mapping[str, object], daemon: str | None = None) -> str | None:
    """Put an entry in the audit log. Returns why that could not be done, if it could not."""
    try:
        with Store.open(home) as store:
            audit.append(store, kind, daemon, None, data)
    except STORE_ERRORS as error:
        return str(error)
    return None


def _marker(home: Home, occasion: str) -> Path:
    return home.run / f"corpus-paged-{occasion}"


def _last_change(path: Path) -> int | None:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return None


def _should_page(home: Home, occasion: str, trouble: str, stale_after_s: float) -> bool:
    """Whether this trouble has not been paged lately. If the marker file cannot be used, page anyway."""
    marker, digest = _marker(home, occasion), sha256(trouble.encode(errors="replace")).hexdigest()
    with suppress(OSError), locked(marker.with_suffix(".lock")):
        with suppress(NervousError):
            if read_text(marker, 100) == digest and 0 <= time.time() - marker.stat().st_mtime < stale_after_s:
                return False
        write_atomically(marker, digest, durable=False)
    return True


def _log_failure(home: Home, failure: AuditFailed, finder: str, daemon: str | None) -> None:
    first = failure.problems[0]
    data = {
        "by": finder,
        "file": str(first.path),
        "line": first.line,
        "reason": " ".join(problem.finding for problem in failure.problems[:10]),
    }
    log(home, "audit_failed", data, daemon)


def _page(home: Home, failure: AuditFailed, title: str, daemon: str | None) -> None:
    from nervous.reflex.paging.delivery import page_now
    from nervous.reflex.paging.page import Page

    text, next_command = "\n".join(map(str, failure.problems[:3])), "nervous corpus verify"
    if [problem.path for problem in failure.problems] == [home.rulebook] and (edited := rulebook_problem(home)):
        text, next_command = f"{failure.problems[0].finding} {edited}", "nervous corpus diff"
    page_now(home, Page("corpus", title, text, next_command, daemon, cause=failure.problems[0].finding))
