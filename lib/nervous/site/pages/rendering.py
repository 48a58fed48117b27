"""Templates, with escaping on, and the filters that they use."""

import functools
import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

import jinja2
from markupsafe import Markup, escape

from nervous import __version__
from nervous.common.home import DATA
from nervous.common.text import count, listed, one_line, printable, sentence
from nervous.common.times import format_duration
from nervous.operate.report import words
from nervous.site.sources.memo import digest
from nervous.site.views import addresses, bands, clock, diagrams, figures, graph, markdown, outcomes

# Every text file begins with this, so that a build can recognise its own files even when the manifest is lost.
MARK = "Built by nervous site"
VERSION_SLOT = b"VERSION-GOES-HERE"  # versions.py fills it in
SOURCE = DATA / "site"
LARGEST_PAGE_BYTES = 1_000_000
_CUT_SHORT = b'<p class="notice">This page is cut short at 1 MB. The command line shows the rest.</p></main></html>'


def render(path: str, template: str, context: Mapping[str, Any]) -> bytes:
    frame = {"root": "../" * path.count("/"), "path": path, "zone": clock.zone_name()}
    text = _environment().get_template(template).render(context, **frame)
    content = text.encode(errors="backslashreplace")
    if len(content) > LARGEST_PAGE_BYTES:
        # Lists are paged well below the limit, so this is one huge document. Every "<" begins a tag of ours.
        return content[: content.rindex(b"<", 0, LARGEST_PAGE_BYTES - len(_CUT_SHORT))] + _CUT_SHORT
    return content


def figure(macro: str, *arguments: object) -> Markup:
    return Markup(getattr(_environment().get_template("charts.html").module, macro)(*arguments))


def _shown(value: object) -> object:
    if value is None:
        return ""
    return printable(value) if type(value) is str else value


def _with_code(sentence: str) -> Markup:
    """A sentence, with its `commands` set as code."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(printable(str(sentence))))))


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(SOURCE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    assets = b"".join(file.read_bytes() for file in sorted((SOURCE / "assets").iterdir()))
    environment.globals.update(
        assets_version=digest(assets)[:12],
        version_slot=VERSION_SLOT.decode(),
        address=addresses,
        version=__version__,
        words=words,
        attempts_of=outcomes.attempts,
        diagrams=diagrams,
        graph_left=graph.LEFT,
        legend=bands.LEGEND,
        count=count,
        mark=MARK,
    )
    environment.filters.update(
        when=clock.when,
        local=clock.local,
        duration=format_duration,
        line=one_line,
        quoted=shlex.quote,
        listed=listed,
        with_code=_with_code,
        sentence=sentence,
        exact_duration=figures.exact_duration,
        percent=figures.probability,
        share=figures.share,
        compact=lambda value: one_line(json.dumps(value, ensure_ascii=False), 2000),
        test_of=figures.test_of,
        verbatim=markdown.verbatim,
    )
    return environment
