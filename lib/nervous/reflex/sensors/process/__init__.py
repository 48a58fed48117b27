"""Which process a daemon is. managers/lookup.py picks the locator for an entry."""

from typing import Any


def locator_for(*arguments: Any) -> Any:
    """Moved to nervous.reflex.managers.lookup."""
    import importlib

    return importlib.import_module("nervous.reflex.managers.lookup").locator_for(*arguments)
