"""Text as HTML that loads nothing remote, runs nothing, and has no link to a page that is not there.

Only the manual is rendered as Markdown in full. Agents read the corpus and the pod as plain text, so those keep every
character: the stars of `build/*/cache/*` are not emphasis.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from nervous.common.redact import scrub
from nervous.common.text import printable

_OUTSIDE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_CODE_OR_COMMENT = re.compile(r"(^```.*?^```|`[^`\n]+`)|<!--(?:(?!<!--).)*?-->", re.DOTALL | re.MULTILINE)
_CODE_OR_URL = re.compile(r"(?ms)(^```.*?^```|`[^`\n]+`)|(\bhttps?://[^\s<>\"'`]*[\w/=])")
_DOCUMENTS = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_OUTLINES = MarkdownIt("zero").enable(["heading", "list", "fence", "code", "backticks", "newline"])


class Document(NamedTuple):
    html: Markup
    sections: list[tuple[str, str]]  # each second-level heading's anchor and text


def render(text: str, local: Mapping[str, str], folder: str, draw: Callable[[str], Markup | None]) -> Document:
    """A page of the manual. `local` gives the address of each file that may be linked to; `draw` draws Mermaid."""
    tokens = _DOCUMENTS.parse(printable(without_comments(text)))
    sections = []
    for token, anchor, title in _headings(tokens):
        token.attrSet("id", anchor)
        if token.tag == "h2":
            sections.append((anchor, title))
    _label_cells(tokens)
    for token in tokens:
        _mend_links(token.children or (), local, folder)
        if token.type == "fence" and token.info.strip() == "mermaid" and (drawn := draw(token.content.strip())):
            # As plain text: a renderer that adds strings to Markup would have the rest of the page escaped.
            token.type, token.content = "html_block", str(drawn)
    return Document(_html(_DOCUMENTS, tokens), sections)


def outline(text: str) -> Markup:
    """The constitution or the persona: its headings, lists and code are set as such, and its words stay as written."""
    tokens = _OUTLINES.parse(printable(without_comments(text)))
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + 1)}"  # the page has its own h1
    return _html(_OUTLINES, tokens)


def verbatim(text: str) -> Markup:
    """An entry, character for character but for secrets. Code is set as code, and a URL is a link."""
    forms = ("{0}", "<code>{0}</code>", '<a href="{0}">{0}</a>')
    parts = _CODE_OR_URL.split(printable(scrub(text)))
    body = "".join(forms[position % 3].format(escape(part)) for position, part in enumerate(parts) if part)
    return Markup(f'<p class="text">{body}</p>')


def without_comments(text: str) -> str:
    return _CODE_OR_COMMENT.sub(lambda found: found[1] or "", text)


def sections(text: str) -> Iterator[tuple[str, str, str]]:
    """Each heading's anchor and text, with the words below it."""
    tokens = _DOCUMENTS.parse(without_comments(text))
    headings = list(_headings(tokens))
    starts = [position for position, token in enumerate(tokens) if token.type == "heading_open"]
    for (_, anchor, title), start, end in zip(headings, starts, [*starts[1:], None], strict=False):
        yield anchor, title, _words(tokens[start + 2 : end])


def _headings(tokens: Sequence[Token]) -> Iterator[tuple[Token, str, str]]:
    used: Counter[str] = Counter()
    for position, token in enumerate(tokens):
        if token.type == "heading_open":
            title = _words([tokens[position + 1]])
            anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")  # as GitHub makes them
            used[anchor] += 1
            yield token, anchor + (f"-{used[anchor] - 1}" if used[anchor] > 1 else ""), title


def _words(tokens: Sequence[Token]) -> str:
    def text(token: Token) -> str:
        return "".join(map(text, token.children)) if token.children else token.content or " " * ("break" in token.type)

    return " ".join(filter(None, map(text, tokens)))


def _html(parser: MarkdownIt, tokens: Sequence[Token]) -> Markup:
    html = parser.renderer.render(tokens, parser.options, {})
    # Whatever can scroll sideways must be within reach of the keyboard.
    html = html.replace("<table>", '<div class="scroll" tabindex="0"><table class="stacked">')
    return Markup(html.replace("</table>", "</table></div>").replace("<pre>", '<pre tabindex="0">'))


def _label_cells(tokens: Sequence[Token]) -> None:
    """On a phone each row becomes a block, in which a cell shows its column's heading."""
    headings: list[str] = []
    column = 0
    for position, token in enumerate(tokens):
        if token.type == "table_open":
            headings = []
        elif token.type == "th_open":
            headings.append(_words([tokens[position + 1]]))
        elif token.type == "td_open":
            token.attrSet("data-label", headings[column % len(headings)][:80])
        column = 0 if token.type == "tr_open" else column + (token.type == "td_open")


def _mend_links(tokens: Sequence[Token], local: Mapping[str, str], folder: str) -> None:
    def address_of(target: str) -> str | None:
        file, mark, anchor = target.partition("#")
        found = local.get(posixpath.normpath(posixpath.join(folder, unquote(file)))) if file else ""
        return None if found is None else found + mark + anchor

    linked = True
    for token in tokens:
        if token.type == "link_open":
            target = str(token.attrGet("href"))
            address = target if _OUTSIDE.match(target) else address_of(target)
            linked = bool(address)
            token.attrs = {"href": address} if address else {}
        elif token.type == "image":
            if address := address_of(str(token.attrGet("src"))):
                token.attrSet("src", address)
            else:
                token.type = "text"  # its content is the alternative text
        if token.type in ("link_open", "link_close") and not linked:
            token.tag = "span"
