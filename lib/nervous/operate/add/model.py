"""The `model` and `product` of a new entry."""

import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from nervous.operate.add.draft import WORK_KEYS, EntryDraft
from nervous.reflex.config.endpoints import parse_endpoint
from nervous.reflex.sensors.discovery.models import Found
from nervous.reflex.sensors.process.programs import daemon_product

RESOLVE_WAIT_S = 3.0


def add_model(draft: EntryDraft, found: Found) -> None:
    """A name that does not resolve makes a daemon UNKNOWN, so a guess is left out if anything else shows its work."""
    unresolved = _unresolved([url for url in found.urls if not found.is_proxied(*parse_endpoint(url)[:2])])
    kept = [url for url in found.urls if url not in unresolved]
    listed = ", ".join(unresolved)
    if unresolved and (kept or not WORK_KEYS.isdisjoint(draft.keys)):
        draft.notes.append(f"Its settings name {listed}, which does not resolve here and is left out of `model`.")
    elif unresolved:
        kept = unresolved
        draft.notes.append(f"{listed} does not resolve here. It is UNKNOWN until that does, or you correct `model`.")
    if kept:
        draft.keys["model"] = kept


def add_product(draft: EntryDraft, words: Sequence[str]) -> None:
    # With no other sensor, `product` would mean `model: auto`, and we have just found nothing that way.
    ended_only = "job" in draft.keys or "loop" in draft.keys
    if (product := daemon_product(words)) and not ended_only and not WORK_KEYS.isdisjoint(draft.keys):
        draft.keys["product"] = product.name


def _unresolved(urls: Sequence[str]) -> list[str]:
    resolved = set()

    def resolve(url: str) -> None:
        with suppress(OSError):
            socket.getaddrinfo(parse_endpoint(url).host, None)
            resolved.add(url)

    threads = [threading.Thread(target=resolve, args=(url,), daemon=True) for url in urls]
    deadline = time.monotonic() + RESOLVE_WAIT_S
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return [url for url in urls if url not in resolved]
