"""A file of the site, and the splitting of long lists into files of a safe size."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from nervous.site.pages import rendering
from nervous.site.sources import Options
from nervous.site.views import addresses
from nervous.site.views.figures import weight

T = TypeVar("T")

_ITEMS_A_PAGE = 200
_BYTES_A_PAGE = 500_000


class Page(NamedTuple):
    path: str
    content: Callable[[Options], bytes]
    # All that the content depends on. The file is kept while its repr stays the same; None renders it every time.
    inputs: object = None


@dataclass(frozen=True)
class Sheet(Generic[T]):
    """One page's share of a list."""

    items: Sequence[T]
    number: int
    count: int
    first: str

    @property
    def path(self) -> str:
        return addresses.numbered(self.first, self.number)


def html(path: str, template: str, context: Callable[[], Mapping[str, Any]] = dict, inputs: object = None) -> Page:
    return Page(path, lambda options: rendering.render(path, template, {**context(), "with_pod": options.pod}), inputs)


def static(path: str, content: bytes) -> Page:
    return Page(path, lambda _: content)


def script(
    path: str, variable: str, value: Callable[[], object], inputs: object = None, *, versioned: bool = True
) -> Page:
    """Data as a classic script, which a page can load from file:// where `fetch` fails."""

    def content(_: Options) -> bytes:
        data = json.dumps(value(), separators=(",", ":")).replace("<", "\\u003c")
        version = f'(self.nervousLoaded ??= new Set()).add("{rendering.VERSION_SLOT.decode()}");\n' if versioned else ""
        return f"/* {rendering.MARK} */\n{version}(self.{variable} = self.{variable} || []).push({data});\n".encode()

    return Page(path, content, inputs)


def chunks(items: Sequence[T], most: int, weigh: Callable[[T], int] = weight) -> list[Sequence[T]]:
    """Split a list by count and by size. An empty list gives one empty chunk, so that it still has a page."""
    found, start, total = [], 0, 0
    for position, item in enumerate(items):
        size = weigh(item)
        if position > start and (position - start >= most or total + size > _BYTES_A_PAGE):
            found.append(items[start:position])
            start, total = position, 0
        total += size
    return [*found, items[start:]]


def sheets(
    first: str, items: Sequence[T], most: int = _ITEMS_A_PAGE, weigh: Callable[[T], int] = weight
) -> list[Sheet[T]]:
    parts = chunks(items, most, weigh)
    return [Sheet(part, number, len(parts), first) for number, part in enumerate(parts, 1)]


def listing(template: str, parts: Sequence[Sheet[T]], **shared: object) -> Iterator[Page]:
    for sheet in parts:
        context = {"sheet": sheet, **shared}
        yield html(sheet.path, template, context.copy, context)
