"""The list of folders that have been built, and rebuilding each with the options that it was last built with."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import locked, write_atomically
from nervous.common.home import Home
from nervous.site.build import manifest
from nervous.site.sources import Options

FORMAT = 1


def refresh(home: Home) -> None:
    """The site's part of `nervous refresh`."""
    _rebuild(home, {home.site: Options(), **_remembered(home)})


def refresh_pod(home: Home) -> None:
    """Rebuild the folders that show the pod. The pod calls this after a deletion, so that deleted text goes at once."""
    _rebuild(home, {out: asked for out, asked in _remembered(home).items() if asked.pod and os.path.isdir(out)})


def _rebuild(home: Home, folders: Mapping[Path, Options]) -> None:
    """One folder's failure does not stop the others: it is raised once all have been tried."""
    problems = []
    for out, options in folders.items():
        from nervous.site.build.builder import build  # slow to import, and the pod mostly has no folder to rebuild

        try:
            if out == home.site or _is_ours(home, out):
                build(home, out, options)
        except (NervousError, OSError) as error:
            problems.append(f"The site in {out} was not refreshed: {error}")
    if problems:
        raise NervousError("\n".join(problems))


def remember(home: Home, out: Path, options: Options) -> None:
    with locked(home.run / "sites.lock"):
        known = _remembered(home)
        if known.get(out) != options:
            # A folder may have two names, through a link, and the latest options must hold for both.
            known = {folder: asked for folder, asked in known.items() if folder.resolve() != out.resolve()}
            known[home.site if out.resolve() == home.site.resolve() else out] = options
            sites = {str(folder): asdict(asked) for folder, asked in known.items()}
            write_atomically(_list_path(home), json.dumps({"format": FORMAT, "sites": sites}))


def _is_ours(home: Home, out: Path) -> bool:
    """A folder that has been removed, or taken over by another home, is left alone."""
    return manifest.read(out).home == manifest.home_digest(home)


def _list_path(home: Home) -> Path:
    return home.root / "sites.json"


def _remembered(home: Home) -> dict[Path, Options]:
    with suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
        stored = json.loads(_list_path(home).read_bytes())
        if stored["format"] > FORMAT:
            raise NervousError(f"A newer release wrote {_list_path(home)}. Upgrade nervous, or remove that file.")
        return {
            Path(folder): Options(asked.get("transcripts") is True, asked.get("pod") is True)
            for folder, asked in stored["sites"].items()
        }
    return {}
