"""Allocator settings for `watch`. Left alone, glibc keeps what each burst of restarts needed, and `make soak` grows."""

import ctypes
import gc
from contextlib import suppress

_M_ARENA_MAX = -8
_LIBC = ctypes.CDLL(None)
# Each cycle lists every socket anew. At Python's default, collecting among them is a tenth of a large fleet's CPU.
_OBJECTS_BEFORE_A_COLLECTION = 5000


def configure() -> None:
    gc.set_threshold(_OBJECTS_BEFORE_A_COLLECTION)
    with suppress(AttributeError):  # another C library
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def trim() -> None:
    with suppress(AttributeError):
        _LIBC.malloc_trim(0)
