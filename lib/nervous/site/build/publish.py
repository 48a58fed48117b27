"""Replacing the last build's files with a new build's, in a folder that may hold other people's files too.

Every changed file is first written to a staging folder, and the manifest last. Only then is each renamed into place.
A build that is killed before that has changed nothing, and one that is killed during it is finished by the next.
"""

import os
import shutil
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.site.build import manifest, versions
from nervous.site.build.manifest import Manifest, Written
from nervous.site.pages.rendering import MARK
from nervous.site.sources.memo import digest

STAGING = ".nervous-site.new"
_LAST = ("index.html", versions.BUILT)


class StagedBuild:
    """A build that no reader sees until `publish`. Only one may be open on a folder at a time."""

    def __init__(self, out: Path, home_digest: str) -> None:
        self.out, self.home_digest = out, home_digest
        self.staging = out / STAGING
        self.last = manifest.read(out).files
        if not self.staging.is_symlink() and (interrupted := manifest.read(self.staging).files):
            self._move_in((path for path in interrupted if (self.staging / path).is_file()), interrupted)
            self.last = interrupted
        self.files: dict[str, Written] = {}
        self.staged: list[str] = []
        shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir()

    def keep(self, path: str, key: str) -> bool:
        """Carry a file over if it was rendered from the same inputs, and has not been touched since."""
        last = self.last.get(path)
        if last and key and last.key == key and last.untouched(f"{self.out}/{path}"):
            self.files[path] = last
        return path in self.files

    def write(self, path: str, key: str, content: bytes) -> None:
        content, version = versions.stamped(path, content)
        sha256, last = digest(content), self.last.get(path)
        if last and last.sha256 == sha256 and last.untouched(f"{self.out}/{path}"):
            self.files[path] = last._replace(key=key)
            return
        self._refuse_to_overwrite(path, sha256)
        found = self._stage(path, content).stat()
        self.files[path] = Written(key, sha256, found.st_size, found.st_mtime_ns, version)

    def publish(self) -> None:
        changed = self.staged.copy()
        self._stage(manifest.NAME, Manifest(self.home_digest, self.files).encode())
        self._move_in(changed, self.files)

    def discard(self) -> None:
        """Remove the staging folder, unless it holds a whole build that the next one must finish moving in."""
        if not (self.staging / manifest.NAME).exists():
            shutil.rmtree(self.staging, ignore_errors=True)

    def _move_in(self, changed: Iterable[str], listed: Container[str]) -> None:
        # New pages go first, and the overview and the build's time last, so that no link leads to a missing page.
        for path in sorted(changed, key=lambda path: (path == versions.BUILT, path in _LAST, path in self.last)):
            if not self._blocked_folder(path):
                (self.out / path).parent.mkdir(parents=True, exist_ok=True)
                os.replace(self.staging / path, self.out / path)
        for path in self.last:
            if path not in listed and self._is_as_written(path):
                (self.out / path).unlink(missing_ok=True)
                with suppress(OSError):  # at the first folder that is not empty
                    for folder in Path(path).parents[:-1]:
                        (self.out / folder).rmdir()
        os.replace(self.staging / manifest.NAME, self.out / manifest.NAME)

    def _stage(self, path: str, content: bytes) -> Path:
        file = self.staging / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        self.staged.append(path)
        return file

    def _refuse_to_overwrite(self, path: str, sha256: str) -> None:
        file = self.out / path
        blocker = self._blocked_folder(path)
        if blocker is None and os.path.lexists(file):
            content = _content(file)
            known = (sha256, self.last[path].sha256 if path in self.last else "")
            if content is None or not (MARK.encode() in content[:100] or digest(content) in known):
                blocker = file
        if blocker:
            raise NervousError(
                f"{blocker} is in the way, and no build wrote it. Nothing has changed. Move it, or use another --out."
            )

    def _is_as_written(self, path: str) -> bool:
        content = None if self._blocked_folder(path) else _content(self.out / path)
        return content is not None and digest(content) == self.last[path].sha256

    def _blocked_folder(self, path: str) -> Path | None:
        """A file or link where the path needs a folder. A link could lead us out of the site."""
        folders = (self.out / parent for parent in Path(path).parents[:-1])
        return next((each for each in folders if each.is_symlink() or (each.exists() and not each.is_dir())), None)


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() and not file.is_symlink() else None
