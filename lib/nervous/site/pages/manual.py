"""The manual, from the Markdown that ships with this release."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from markupsafe import Markup

from nervous.common.home import DATA
from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook
from nervous.replay.sims.diagram import mermaid
from nervous.site.pages import rendering, rules
from nervous.site.pages.page import Page, html, static
from nervous.site.sources.home import Sources
from nervous.site.views import addresses, diagrams, markdown

DOCS = DATA / "docs"
_FRONT = "README.md"
_IMAGES = (".png", ".svg", ".gif", ".jpg", ".webp")


class Topic(NamedTuple):
    file: str  # from the root of the repository, as links between files are resolved
    title: str
    address: str  # from manual/
    text: str


def topics() -> list[Topic]:
    """Every Markdown file in docs/ and beside it: the front page, those that it names in its order, then the rest."""
    files = [*sorted(DOCS.rglob("*.md")), *sorted(DOCS.parent.glob("*.md"))]
    texts = {posixpath.relpath(file, DOCS): file.read_text("utf-8") for file in files}
    front = texts.setdefault(_FRONT, "# Manual\n")
    found = []
    for file in sorted(texts, key=lambda file: (file != _FRONT, (front + f"({file}").find(f"({file}"))):
        heading = re.search(r"^# +(.+)", texts[file], re.MULTILINE)
        name = "index" if file == _FRONT else addresses.slug(file.removeprefix("../").removesuffix(".md").lower())
        title = heading[1].replace("`", "") if heading else file
        found.append(Topic(posixpath.normpath(f"docs/{file}"), title, f"{name}.html", texts[file]))
    return found


def pages(sources: Sources) -> Iterator[Page]:
    found = topics()
    local = {topic.file: topic.address for topic in found}
    for image in sorted(file for file in DOCS.rglob("*") if file.suffix in _IMAGES):
        file = image.relative_to(DOCS).as_posix()
        local[f"docs/{file}"] = place = (
            f"images/{addresses.slug(file.removeprefix('images/').removesuffix(image.suffix))}{image.suffix}"
        )
        yield static(f"manual/{place}", image.read_bytes())
    contents = [(topic.title, topic.address) for topic in found]

    def context(topic: Topic) -> dict[str, Any]:
        document = markdown.render(topic.text, local, posixpath.dirname(topic.file), _draw)
        return {"topic": topic, "contents": contents, "document": document}

    for topic in found:
        yield html(f"manual/{topic.address}", "manual.html", partial(context, topic), (topic, contents, local))


def _draw(source: str) -> Markup | None:
    rulebook = load_rulebook(DEFAULT_RULEBOOK)
    if source == mermaid(rulebook).strip():  # drawn as on the rulebook's own page
        return rendering.figure("diagram", list(rules.steps_of(rulebook)))
    drawn = diagrams.of_mermaid(source)
    return rendering.figure("flow", drawn) if drawn else None
