"""Find the sealed files (constitution, persona, settings, rulebook), and check them against the seal."""

import os
from collections.abc import Mapping
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import decode
from nervous.common.home import Home
from nervous.common.text import suggest
from nervous.corpus import layout
from nervous.corpus.ledgers.manifest import Manifest
from nervous.corpus.problems import AuditFailed, Problem, damage, read_required

DEFAULT_INDEX_TOKENS = 4700
INDEX_TOKENS_RANGE = (200, 200_000)
MOST_FILES = 1000
_LEDGER_FILES = {f"{name}.jsonl" for name in layout.LEDGERS}
_SEAL_OR_RESTORE = (
    "See `nervous corpus diff`. If the change is yours, run `nervous corpus seal`; if not, `nervous corpus restore`."
)


def present(home: Home) -> list[str]:
    """The name of everything that a seal must cover: all but the ledgers, the memory notes and `.git`."""
    names = [layout.RULEBOOK] if os.path.lexists(home.rulebook) else []
    folders = ["corpus"] if home.corpus.is_dir() else []
    while folders and len(names) <= MOST_FILES:
        folder = folders.pop()
        try:
            with os.scandir(home.root / folder) as listing:
                found = list(listing)
        except OSError as error:
            what = f"the folder cannot be read ({error.strerror})"
            raise damage(home.root / folder, 1, what, "Check its mode.") from None
        for item in found:
            exempt = item.name in _LEDGER_FILES or item.name == ".git" or (item.name == "memory" and item.is_dir())
            if not (folder == "corpus" and exempt):
                (folders if item.is_dir(follow_symlinks=False) else names).append(f"{folder}/{item.name}")
    return sorted(names)


def read(home: Home, name: str) -> bytes:
    return read_required(home.root / name, layout.DOCUMENT_LIMIT_BYTES, _SEAL_OR_RESTORE)


def verify(home: Home, seal: Manifest) -> tuple[dict[str, bytes], list[Problem]]:
    """The bytes of each file that is as it was sealed, and what is wrong with the rest."""
    verified = {}
    problems: list[Problem] = []
    for name, sealed in seal.files.items():
        try:
            content = read(home, name)
        except AuditFailed as failure:
            problems += failure.problems
            continue
        if sha256(content).hexdigest() == sealed.sha256:
            verified[name] = content
        else:
            line = _first_difference(sealed.content, content)
            what = f"line {line} has changed since the seal"
            problems.append(Problem(home.root / name, line, what, _SEAL_OR_RESTORE))
    planted = "this file was planted: the seal does not list it"
    fix = "Remove it, or run `nervous corpus seal` if it is yours."
    problems += [Problem(home.root / name, 1, planted, fix) for name in present(home) if name not in seal.files]
    return verified, problems


def _first_difference(before: bytes, after: bytes) -> int:
    pairs = zip_longest(before.splitlines(keepends=True), after.splitlines(keepends=True))
    return next((number for number, (old, new) in enumerate(pairs, 1) if old != new), 1)


def text_of(home: Home, files: Mapping[str, bytes], name: str) -> str:
    return decode(files.get(name, b""), home.root / name)


def index_tokens(settings: str, path: Path) -> int:
    """The hot index's budget, from the text of settings.toml."""
    import tomllib

    try:
        values = {key.lower().replace("-", "_"): value for key, value in tomllib.loads(settings).items()}
    except (ValueError, RecursionError) as error:
        raise NervousError(f"{path} is not valid TOML: {error}.") from None
    tokens = values.pop("hot_index_tokens", DEFAULT_INDEX_TOKENS)
    for key in values:
        raise NervousError(f"{path}: `{key}` is not a setting. {suggest(key, ['hot_index_tokens'])}")
    least, most = INDEX_TOKENS_RANGE
    if type(tokens) is not int or not least <= tokens <= most:
        raise NervousError(f"{path}: `hot_index_tokens` must be a whole number from {least} to {most}, unquoted.")
    return tokens
