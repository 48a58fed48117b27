"""Make a seal, and check its signature."""

import os
import time
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import locked, write_atomically
from nervous.common.home import Home
from nervous.common.times import format_time
from nervous.corpus import layout, memory
from nervous.corpus.ledgers import chain, heads, ledger, manifest
from nervous.corpus.ledgers.manifest import Manifest, SealedFile, SealedLedger
from nervous.corpus.problems import RESTORE_LEDGER, AuditFailed, damage, read_required
from nervous.corpus.seal import documents

SIGN_AGAIN = "Check the corpus against git or a backup, then run `nervous corpus seal --key SSH_KEY`."


class Level(StrEnum):
    HASH = "hash"
    SIGNED = "signed"


@dataclass(frozen=True)
class Seal:
    level: Level
    time: str
    signer: str | None


@dataclass(frozen=True)
class Sealing:
    """What a new seal took in, and what the operator should know about it."""

    seal: Seal
    changes: tuple[str, ...]
    warnings: tuple[str, ...]


def check(home: Home, sealed: Manifest) -> Seal:
    """Check the manifest's signature, which is required where a list of allowed signers exists."""
    path, allowed = layout.manifest_path(home), layout.allowed_signers_path(home)
    if not _may_exist(allowed):
        if sealed.signature:
            what = "the seal is signed, but this list of allowed signers is missing"
            raise damage(allowed, 1, what, "Put it back, or name it in NERVOUS_ALLOWED_SIGNERS.")
        return Seal(Level.HASH, sealed.time, None)
    if not sealed.signature:
        raise damage(path, 1, f"the seal has no signature, and {allowed} requires one", SIGN_AGAIN)
    from nervous.corpus.seal import signing

    try:
        signer = signing.signer(sealed.signed_bytes, sealed.signature, allowed)
    except NervousError as error:
        raise damage(path, 1, "the seal's signature cannot be checked", str(error)) from None
    if signer is None:
        what = f"the signature does not hold: the seal was altered, or its key is not in {allowed}"
        raise damage(path, 1, what, SIGN_AGAIN)
    return Seal(Level.SIGNED, sealed.time, signer)


def _may_exist(path: Path) -> bool:
    """True unless the path is known to be absent, so that an unreadable folder cannot turn signing off."""
    try:
        path.lstat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def require_key(home: Home, key: Path | None) -> None:
    allowed = layout.allowed_signers_path(home)
    if key is None and _may_exist(allowed):
        raise NervousError(f"{allowed} exists, so a seal must be signed. Add `--key SSH_KEY`.")


def make(home: Home, key: Path | None) -> Sealing:
    """Seal the corpus as it is now. A damaged ledger is refused."""
    require_key(home, key)
    if not home.corpus.is_dir():
        raise NervousError(f"There is no corpus at {home.corpus}. Restore it from a backup, or run `nervous init`.")
    with locked(layout.lock_path(home, "seal")):
        previous = manifest.read_if_usable(home)
        if not os.path.lexists(layout.memory_folder(home)):  # git keeps no empty folder.
            layout.memory_folder(home).mkdir(mode=0o700)
        if not layout.seal_folder(home).exists():
            _adopt_ledgers(home)
        found = {name: ledger.read(home, name, previous) for name in layout.LEDGERS}
        new = describe(home, {name: SealedLedger.of(read.head, read.entries) for name, read in found.items()})
        warnings = _warnings_about(home, previous, key)
        content, signer = signed(home, new, key, warnings)
        write_atomically(layout.manifest_path(home), content)
    level = Level.SIGNED if key else Level.HASH
    return Sealing(Seal(level, new.time, signer), _changes(previous, new), tuple(warnings))


def describe(home: Home, ledgers: dict[str, SealedLedger]) -> Manifest:
    """A manifest of these ledgers and of the files as they are now. What `boot` could not use is refused."""
    names = documents.present(home)
    if len(names) > documents.MOST_FILES:
        raise NervousError(f"{home.corpus} has more than {documents.MOST_FILES} files outside memory/. Remove some.")
    if layout.CONSTITUTION not in names:
        raise NervousError(f"{home.root / layout.CONSTITUTION} is missing. Run `nervous corpus restore`, or write one.")
    for name in names:
        if not (home.root / name).is_file():
            raise NervousError(f"{home.root / name} is not an ordinary file, so it cannot be sealed. Remove it.")
    files = {name: documents.read(home, name) for name in names}
    if not documents.text_of(home, files, layout.CONSTITUTION).strip():
        raise NervousError(f"{home.root / layout.CONSTITUTION} is empty. Run `nervous corpus restore`, or write one.")
    documents.text_of(home, files, layout.PERSONA)
    documents.index_tokens(documents.text_of(home, files, layout.SETTINGS), home.root / layout.SETTINGS)
    notes = {note.name: note.sha256 for note in memory.read(home, {})}
    sealed_files = {name: SealedFile.of(content) for name, content in files.items()}
    new = Manifest(format_time(time.time()), sealed_files, ledgers, notes)
    if len(new.encode()) > layout.MANIFEST_LIMIT_BYTES - (1 << 16):
        raise NervousError(f"The files in {home.corpus} are too large to seal. Move big ones out of it.")
    return new


def signed(home: Home, new: Manifest, key: Path | None, warnings: list[str]) -> tuple[bytes, str | None]:
    """The bytes of the seal's file, and who signed it. The first key used becomes the allowed signer."""
    body = new.encode()
    if key is None:
        return body, None
    from nervous.corpus.seal import signing

    signature, allowed = signing.sign(body, key), layout.allowed_signers_path(home)
    line = f"operator {signing.public_key(signature)}"
    if not os.path.lexists(allowed):
        write_atomically(allowed, line + "\n", mode=0o644)
        warnings.append(f"Wrote {allowed} with this key. Keep it where agents cannot write: see `nervous doctor`.")
    signer = signing.signer(body, signature, allowed)
    if signer is None:
        raise NervousError(f"{key} is not an allowed signer, so nothing was sealed. {allowed} would need: {line}")
    return body + signature, signer


def _adopt_ledgers(home: Home) -> None:
    """Record heads for a corpus that came from elsewhere, as by `git clone`."""
    found = {}
    for name in layout.LEDGERS:
        path = layout.ledger_path(home, name)
        raw = read_required(path, layout.LEDGER_LIMIT_BYTES, RESTORE_LEDGER)
        content = raw[: raw.rfind(b"\n") + 1]
        found[name] = ledger.head_of(content, chain.walk(content.split(b"\n")[:-1], path))
    layout.seal_folder(home).mkdir(mode=0o700)
    for name, head in found.items():
        heads.write(home, name, head)


def _warnings_about(home: Home, previous: Manifest | None, key: Path | None) -> list[str]:
    if previous is None:
        return ["There was no usable seal before this one, so the corpus was taken as it stands."]
    if previous.signature and key is None:
        return ["The last seal was signed and this one is not. An agent that is given allowed signers will not boot."]
    try:
        check(home, previous)
    except AuditFailed:
        return ["No allowed signer had signed the last seal, so the corpus was taken as it stands."]
    return []


def _changes(previous: Manifest | None, new: Manifest) -> tuple[str, ...]:
    before = previous.files if previous else {}
    changes = [
        f"{name}: {'added' if name not in before else 'changed' if name in new.files else 'removed'}"
        for name in sorted({*before, *new.files})
        if before.get(name) != new.files.get(name)
    ]
    for name, sealed in new.ledgers.items():
        if added := sealed.head.entries - (previous.ledgers[name].head.entries if previous else 0):
            changes.append(f"corpus/{name}.jsonl: {added} new {'entry' if added == 1 else 'entries'}")
    return tuple(changes)
