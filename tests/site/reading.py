"""Building a site, and reading its files as a parser sees them."""

import html
import re
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

from nervous.site.build.builder import build
from nervous.site.sources import Options


class Document(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(file.read_text())
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, *names):
        return [attributes[name] for _, attributes in self.tags for name in names if name in attributes]


def needs(folder):
    """The overview's list of what needs a person: each title, with its command or None."""
    listed = re.search(r'aria-label="What needs a person">(.*?)</ul>', (folder / "index.html").read_text(), re.DOTALL)
    found = {}
    for item in listed[1].split("</li>")[:-1] if listed else ():
        command = re.search(r'<code class="command">(.*?)</code>', item)
        found[html.unescape(re.search("<strong>(.*?)</strong>", item)[1])] = command and html.unescape(command[1])
    return found


def in_order(text, *phrases):
    return re.search(".*".join(map(re.escape, phrases)), text)


def built(home, out=None, **options):
    """The folder of a build that must have found nothing damaged."""
    result = build(home, out or home.site, Options(**options))
    assert result.damage == ()
    return result.front_page.parent


def text_of(file):
    return Document(file).text


def files_in(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def mentioning(folder, text):
    return [name for name, content in files_in(folder).items() if text.encode() in content]


def broken_links(folder, skip=None):
    """Whatever is not relative, leaves the site, or leads to no file or anchor. The manual may link to the web."""
    documents = {file.resolve(): Document(file) for file in folder.rglob("*.html") if skip not in file.parts}
    anchors = {file: set(document.values("id")) for file, document in documents.items()}
    broken = []
    for file, document in documents.items():
        for tag, attributes in document.tags:
            link = attributes.get("href") or attributes.get("src")
            if link is None or (tag == "a" and file.parent.name == "manual" and link.startswith("http")):
                continue
            parts = urlsplit(link)
            target = (file.parent / unquote(parts.path)).resolve() if parts.path else file
            inside = not parts.scheme and not link.startswith("/") and target.is_relative_to(folder.resolve())
            if not (inside and target.is_file() and (not parts.fragment or unquote(parts.fragment) in anchors[target])):
                broken.append((file.name, link))
    return broken
