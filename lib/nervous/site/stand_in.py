"""Changing many files of a folder in one step, as seen through its path.

A complete copy of the new site, made of hard links, trades places with the folder while the folder is brought up to
date, and then trades back. The folder itself lives on, so a shell, server or container that holds it is not cut off.
"""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from nervous.site import manifest

_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS


@contextmanager
def stand_in(
    out: Path, new: Mapping[str, Path], gone: Collection[str], *, skip: str, most_files: int
) -> Iterator[Path]:
    """Yield where the real folder is meanwhile. That is `out` itself where folders cannot trade places."""
    aside, swapped = None, False
    try:
        with suppress(OSError):  # a mount point, a parent that is not ours, a file system without links
            aside = Path(tempfile.mkdtemp(prefix=_prefix(out), dir=out.parent))
            _copy_as_links(out, aside, new, set(gone), skip, most_files)
            _swap(out, aside)
            swapped = True
        yield aside if aside and swapped else out
        if aside and swapped:
            _swap(out, aside)
    finally:
        if aside and not swapped:
            shutil.rmtree(aside, ignore_errors=True)  # no one has seen it, so it holds only our links
        elif aside:
            _dissolve(aside, out, skip)


def clear_leftovers(out: Path, *, skip: str) -> None:
    """Of a build that was killed."""
    with suppress(OSError):
        for name in os.listdir(out.parent):
            if name.startswith(_prefix(out)):
                _dissolve(out.parent / name, out, skip)


def _prefix(out: Path) -> str:
    return f".nervous-site-{manifest.digest(out.name)[:12]}-"


def _copy_as_links(
    out: Path, copy: Path, new: Mapping[str, Path], gone: Collection[str], skip: str, most_files: int
) -> None:
    found = list(islice(_walk(out, skip), most_files + 1))
    if len(found) > most_files:
        raise OSError("too many files to stand in for")
    for path, is_folder in found:
        if is_folder:
            os.mkdir(f"{copy}/{path}")
            shutil.copymode(f"{out}/{path}", f"{copy}/{path}")
        elif path not in new and path not in gone:
            os.link(f"{out}/{path}", f"{copy}/{path}", follow_symlinks=False)
    for path, file in new.items():
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        os.link(file, copy / path)
    shutil.copymode(out, copy)
    os.chown(copy, -1, out.stat().st_gid)


def _dissolve(spare: Path, out: Path, skip: str) -> None:
    """Remove a spare folder. A file of someone else's that is only there is moved across, or else left."""
    shutil.rmtree(spare / skip, ignore_errors=True)
    ours = manifest.read(spare).files
    for path, is_folder in reversed(list(_walk(spare, skip))):
        here, there = f"{spare}/{path}", f"{out}/{path}"
        with suppress(OSError):
            if is_folder:
                os.rmdir(here)
            elif _same(here, there) or path == manifest.NAME or (path in ours and ours[path].untouched(Path(here))):
                os.unlink(here)
            elif not os.path.lexists(there):
                os.makedirs(os.path.dirname(there), exist_ok=True)
                os.rename(here, there)
    with suppress(OSError):
        spare.rmdir()


def _same(one: str, other: str) -> bool:
    return os.path.lexists(other) and os.path.samestat(os.lstat(one), os.lstat(other))


def _walk(root: Path, skip: str, within: str = "") -> Iterator[tuple[str, bool]]:
    """Each path below the root, a folder before what it holds. Links are not followed."""
    with os.scandir(root / within) as entries:
        found = [(within + entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries]
    for path, is_folder in found:
        if path != skip:
            yield path, is_folder
            if is_folder:
                yield from _walk(root, skip, f"{path}/")


def _swap(one: Path, other: Path) -> None:
    libc, first, second = ctypes.CDLL(None, use_errno=True), os.fsencode(one), os.fsencode(other)
    try:
        if sys.platform == "darwin":
            failed = libc.renamex_np(first, second, _SWAP)
        else:
            failed = libc.renameat2(_AT_FDCWD, first, _AT_FDCWD, second, _SWAP)
    except AttributeError:
        raise OSError("this system cannot swap two folders") from None
    if failed:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(one))
