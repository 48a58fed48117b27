"""Recovery from a failed audit. Only a person runs it, and whatever it removes is kept in set-aside/."""

import difflib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import read_bytes, write_atomically
from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.corpus import layout, usage
from nervous.corpus.ledgers import chain, heads, ledger, manifest
from nervous.corpus.ledgers.heads import Head
from nervous.corpus.ledgers.manifest import MARK_LENGTH, Manifest, SealedLedger
from nervous.corpus.problems import AuditFailed, NewerFormat
from nervous.corpus.seal import documents, seal


@dataclass(frozen=True)
class Salvage:
    """What can be kept of one damaged ledger."""

    name: str
    original: bytes
    content: bytes
    sealed: SealedLedger
    head: Head
    lost_ids: tuple[int, ...]


def command_for(home: Home, failure: AuditFailed) -> str:
    """The command that mends the first problem, or "" where a person must restore a backup or upgrade."""
    path = failure.problems[0].path
    key = " --key SSH_KEY" if os.path.lexists(layout.allowed_signers_path(home)) else ""
    if isinstance(failure, NewerFormat) or path == layout.allowed_signers_path(home):
        return ""
    if not usage.is_present(home):
        return "nervous init"
    if path in (home.rulebook, layout.manifest_path(home)):
        return f"nervous corpus seal{key}" if home.corpus.is_dir() else ""
    if path.parent == layout.seal_folder(home) or path in (layout.ledger_path(home, name) for name in layout.LEDGERS):
        return f"nervous corpus repair --yes{key}"
    return "nervous corpus restore"


def differences(home: Home) -> Iterator[str]:
    """What a new seal would take in: each changed file as a diff, and each entry appended since the last."""
    sealed = manifest.read(home)
    for name in sorted({*sealed.files, *documents.present(home)}):
        before = sealed.files[name].content if name in sealed.files else b""
        try:
            after = documents.read(home, name)
        except AuditFailed as failure:
            yield failure.problems[0].finding
            continue
        if before != after or name not in sealed.files:
            old, new = (content.decode(errors="replace").splitlines() for content in (before, after))
            diff = list(difflib.unified_diff(old, new, f"sealed/{name}", name, lineterm=""))
            yield from diff or [f"{name}: {'its line endings changed' if name in sealed.files else 'new, and empty'}."]
    for name in layout.LEDGERS:
        try:
            entries = ledger.read(home, name, sealed).entries
        except AuditFailed as failure:
            yield failure.problems[0].finding
            continue
        for entry in entries[sealed.ledgers[name].head.entries :]:
            said = {key: value for key, value in entry.fields.items() if key not in ("format", "prev", "hash")}
            yield f"+ {name}.jsonl:{entry.line}: " + ", ".join(f"{key}={value!r}" for key, value in said.items())


def restore(home: Home, only: Sequence[str]) -> list[str]:
    """Put back the sealed copy of each changed or missing file, and take out planted ones. Returns a report."""
    sealed = manifest.read(home)
    seal.check(home, sealed)
    verified, _ = documents.verify(home, sealed)
    wrong = sorted({*sealed.files, *documents.present(home)} - {*verified})
    for wanted in only:
        if not any(_is_called(home, name, wanted) for name in wrong):
            raise NervousError(f"`{one_line(wanted)}` is not a file that differs from its sealed copy.")
    done = []
    for name in [name for name in wrong if not only or any(_is_called(home, name, wanted) for wanted in only)]:
        path, copy = home.root / name, sealed.files.get(name)
        if copy and sha256(copy.content).hexdigest() != copy.sha256:
            raise NervousError(f"The seal's copy of {name} is damaged too. Restore the home from a backup.")
        if os.path.lexists(path):
            kept = ledger.set_aside_path(home, path.name)
            path.rename(kept)
            done.append(f"Moved {name} to {kept}.")
        if copy:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, copy.content)
            done.append(f"Put back the sealed {name}.")
    return done


def _is_called(home: Home, name: str, wanted: str) -> bool:
    return wanted in (name, name.removeprefix("corpus/")) or Path(wanted).absolute() == home.root / name


def plan(home: Home) -> list[Salvage]:
    sealed = manifest.read(home)
    salvages = []
    for name in layout.LEDGERS:
        try:
            ledger.read(home, name, sealed)
        except NewerFormat:
            raise
        except AuditFailed:
            salvages.append(_salvage(home, name, sealed))
    return salvages


def _salvage(home: Home, name: str, sealed: Manifest) -> Salvage:
    """Keep each entry whose hash is right. One from before the seal must also be listed in the seal."""
    path, was = layout.ledger_path(home, name), sealed.ledgers[name]
    original = read_bytes(path, layout.LEDGER_LIMIT_BYTES) if os.path.lexists(path) else b""
    sealed_marks = set(was.mark_list())
    kept = {}
    for fields in chain.intact(original.split(b"\n"), path):
        if fields["hash"][:MARK_LENGTH] in sealed_marks or fields["id"] > was.head.last_id:
            kept[fields["id"]] = {key: value for key, value in fields.items() if key not in ("prev", "hash")}
    lines, last_hash = [], chain.GENESIS
    for _, fields in sorted(kept.items()):
        line, last_hash = chain.encode(fields, last_hash)
        lines.append(line)
    entries = chain.walk([line[:-1] for line in lines], path)
    last_id = max(was.head.last_id, *kept, 0)
    with suppress(AuditFailed):
        last_id = max(last_id, heads.read(home, name).last_id)
    # A repair must not seal entries that were unsealed before it.
    old = [entry for entry in entries if entry.id <= was.head.last_id]
    still_sealed = SealedLedger.of(ledger.head_of(b"".join(lines[: len(old)]), old), old)
    content = b"".join(lines)
    head = replace(ledger.head_of(content, entries), last_id=last_id)  # A lost entry's id is never used again.
    lost_ids = tuple(entry_id for entry_id in range(1, min(last_id, 10_000_000) + 1) if entry_id not in kept)
    return Salvage(name, original, content, still_sealed, head, lost_ids)


def carry_out(home: Home, agreed: Sequence[Salvage], key: Path | None) -> list[Path]:
    """Rewrite the ledgers as planned, and the seal's record of them. Returns where the originals are kept."""
    seal.require_key(home, key)
    with ledger.held_still(home):
        if plan(home) != list(agreed):
            raise NervousError("The ledgers changed in the meantime, so nothing was done. Run the repair again.")
        sealed = manifest.read(home)
        seal.check(home, sealed)
        new = replace(sealed, ledgers={**sealed.ledgers, **{one.name: one.sealed for one in agreed}})
        seal_content, _ = seal.signed(home, new, key, [])
        kept = [ledger.set_aside(home, f"{one.name}.jsonl", one.original) for one in agreed if one.original]
        home.corpus.mkdir(mode=0o700, exist_ok=True)
        for one in agreed:
            write_atomically(layout.ledger_path(home, one.name), one.content)
            heads.write(home, one.name, one.head)
        write_atomically(layout.manifest_path(home), seal_content)
    return kept
