"""The corpus that a new home begins with."""

import os
import shutil

from nervous.common.files import locked, read_bytes, write_atomically
from nervous.common.home import DATA, Home
from nervous.corpus import layout, usage
from nervous.corpus.ledgers import heads
from nervous.corpus.ledgers.heads import Head
from nervous.corpus.ledgers.manifest import SealedLedger
from nervous.corpus.seal import seal


def install(home: Home) -> bool:
    """Copy the starter and seal it by hash. False, with nothing changed, where a corpus or a seal exists.

    A second seal would approve any edit made since the first, so such a home is left as it is, even if incomplete.
    """
    with locked(layout.lock_path(home, "seal")):
        staging = Home(home.root / ".starter")
        has_corpus, has_seal = os.path.lexists(home.corpus), os.path.lexists(layout.seal_folder(home))
        interrupted = has_seal and staging.corpus.is_dir()
        if has_corpus or (has_seal and not interrupted):
            return False
        if not interrupted:
            _stage(home, staging)
            layout.seal_folder(staging).rename(layout.seal_folder(home))
        staging.corpus.rename(home.corpus)
        shutil.rmtree(staging.root)
        usage.mark_present(home)
        return True


def ensure(home: Home) -> None:
    """Give a home that has never had a corpus the starter, as for a pod that was set up with no `nervous init`."""
    if not usage.is_expected(home):
        from nervous.reflex.config.settings import DEFAULT_RULEBOOK

        home.create()
        if not os.path.lexists(home.rulebook):  # `init` would add it later, and that would break the seal.
            write_atomically(home.rulebook, DEFAULT_RULEBOOK.read_bytes())
        install(home)


def _stage(home: Home, staging: Home) -> None:
    shutil.rmtree(staging.root, ignore_errors=True)
    for folder in (staging.root, staging.corpus, layout.memory_folder(staging), layout.seal_folder(staging)):
        folder.mkdir(mode=0o700)
    for source in (DATA / "corpus").iterdir():
        if source.is_file() and not source.name.startswith("."):
            write_atomically(staging.corpus / source.name, source.read_bytes())
    if home.rulebook.exists():
        staging.rulebook.write_bytes(read_bytes(home.rulebook, layout.DOCUMENT_LIMIT_BYTES))
    for name in layout.LEDGERS:
        heads.write(staging, name, Head())
    empty = dict.fromkeys(layout.LEDGERS, SealedLedger(Head(), ""))
    write_atomically(layout.manifest_path(staging), seal.describe(staging, empty).encode())
