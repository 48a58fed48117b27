"""Moved to nervous.common.kernel."""

from nervous.common.kernel import copy_descriptor, open_process

__all__ = ["copy_descriptor", "open_process"]
