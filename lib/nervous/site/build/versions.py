"""Versions of the site's files, by which a page in a browser finds out that a cache has served an old copy of it.

Each page and data script carries a digest of its own content. `assets/built.js` gives the time of the build and the
digests of a few lists, and those lists give the current digest of every file. A page shows that time only on a match.
"""

import zlib
from collections.abc import Iterator, Mapping

from nervous.site.pages.page import Page, script
from nervous.site.pages.rendering import VERSION_SLOT
from nervous.site.sources.memo import digest

STALE_AFTER_S = 900
BUILT = "assets/built.js"
_LISTS = 16


def stamped(path: str, content: bytes) -> tuple[bytes, str]:
    """The content with its version written in, and that version. An image or a style sheet has none."""
    if VERSION_SLOT not in content[:400]:
        return content, ""
    version = f"{zlib.crc32(path.encode()) % _LISTS}-{digest(content)[:12]}"
    return content.replace(VERSION_SLOT, version.encode(), 1), version


def pages(versions: Mapping[str, str], now: float) -> Iterator[Page]:
    """`versions` gives each file's version, by its path."""
    lists: list[list[str]] = [[] for _ in range(_LISTS)]
    for version in filter(None, versions.values()):
        lists[int(version.partition("-")[0])].append(version)
    texts = [" ".join(sorted(each)) for each in lists]
    digests = [digest(text)[:12] for text in texts]
    for number, text in enumerate(texts):
        content = [digests[number], text]
        yield script(f"assets/versions-{number}.js", "nervousVersions", content.copy, versioned=False)
    built = {"at": now, "staleAfter": STALE_AFTER_S, "lists": digests}
    yield script(BUILT, "nervousBuilt", built.copy, versioned=False)
