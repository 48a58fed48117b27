"""One build: list every file, render those whose inputs have changed, and publish them together."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from jinja2 import UndefinedError

from nervous import __version__
from nervous.common.errors import NervousError
from nervous.common.files import locked
from nervous.common.home import DATA, Home
from nervous.corpus import layout
from nervous.reflex.store.database import STORE_ERRORS, Store
from nervous.site.build import manifest, versions
from nervous.site.build.publish import StagedBuild
from nervous.site.pages import (
    audit_log,
    corpus,
    daemons,
    incident_lists,
    incidents,
    manual,
    overview,
    pod,
    rendering,
    rules,
    search,
)
from nervous.site.pages.page import Page, html, static
from nervous.site.pages.rendering import MARK
from nervous.site.sources import Options
from nervous.site.sources.home import DAMAGE, DATABASE, Sources
from nervous.site.sources.memo import Memo, digest
from nervous.site.views import clock

# The overview is last, since it reports any damage that was found while rendering the others.
_SECTIONS = (incidents, incident_lists, daemons, audit_log, corpus, rules, manual, pod, search, overview)
_REPORT_EVERY = 10
_COMMENTS = {".css": "/* {} */", ".js": "/* {} */", ".svg": "<!-- {} -->"}


class Built(NamedTuple):
    front_page: Path
    files: int
    written: int
    damage: tuple[str, ...]


def build(home: Home, out: Path, options: Options, report: Callable[[int, int], None] | None = None) -> Built:
    folder = _prepare(home, out)
    with ExitStack() as stack:
        stack.enter_context(locked(home.run / "site.lock"))
        draft = StagedBuild(folder, manifest.home_digest(home))
        stack.callback(draft.discard)
        code = _code_digest()
        memo = Memo(home.run / "site-memo", code)
        sources = _open_sources(home, options, memo, stack)
        pages = list(_assets())
        for section in _SECTIONS:
            sources.attempt(DATABASE, partial(pages.extend, section.pages(sources)), None)
        edition = digest(repr((code, options, clock.zone())))
        for done, page in enumerate(pages, 1):
            key = "" if page.inputs is None else digest(edition + repr(page.inputs))
            if not draft.keep(page.path, key):
                failures = sources.failures
                content = _render(page, sources)
                draft.write(page.path, key if sources.failures == failures else "", content)
            if report and (done % _REPORT_EVERY == 0 or done == len(pages)):
                report(done, len(pages))
        for page in versions.pages({path: file.version for path, file in draft.files.items()}, sources.now):
            draft.write(page.path, "", page.content(options))
        written = len(draft.staged)
        draft.publish()
        memo.save()
    damage = [part.title for part in sources.damage]
    if sources.verdict and not sources.verdict.intact:
        damage.append("The audit log's chain is broken")
    return Built(out / "index.html", len(pages), written, tuple(damage))


def _prepare(home: Home, out: Path) -> Path:
    folder = Path(os.path.realpath(out))
    if any(folder.is_relative_to(os.path.realpath(own)) for own in (layout.seal_folder(home), home.sims, home.run)):
        raise NervousError(f"{out} is in one of the home's own folders. Choose another --out.")
    if Path(os.path.realpath(home.root)) == folder or folder.is_relative_to(os.path.realpath(home.corpus)):
        raise NervousError(f"A site in {out} would put files in the corpus, and fail its audit. Choose another --out.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise NervousError(f"{out} is not a folder, and cannot be made one. Choose another --out.") from None
    return folder


def _open_sources(home: Home, options: Options, memo: Memo, stack: ExitStack) -> Sources:
    try:
        store = stack.enter_context(Store.read(home))
        stack.enter_context(store.view())
    except STORE_ERRORS as error:
        sources = Sources(home, None, options, memo)
        sources.note(DATABASE, error)
        return sources
    return Sources(home, store, options, memo)


def _render(page: Page, sources: Sources) -> bytes:
    try:
        return page.content(sources.options)
    except (*DAMAGE, UndefinedError) as error:
        sources.note(DATABASE, error)
        if not page.path.endswith(".html"):
            return f"/* {MARK} */\n".encode()
        return html(page.path, "damaged.html", lambda: {"why": sources.damage[DATABASE]}).content(sources.options)


def _assets() -> Iterator[Page]:
    for file in sorted((rendering.SOURCE / "assets").iterdir()):
        if comment := _COMMENTS.get(file.suffix):
            content = f"{comment.format(MARK)}\n".encode() + file.read_bytes()
            yield static(f"assets/{file.name}", content)


def _code_digest() -> str:
    """Changes with the code and templates, since a checkout can change without a new version number."""
    files = [*DATA.parent.rglob("*.py"), *rendering.SOURCE.glob("*/*")]
    return digest(repr((__version__, sorted((file.name, file.stat().st_mtime_ns) for file in files))))
