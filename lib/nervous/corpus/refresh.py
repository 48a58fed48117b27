"""What `nervous refresh` does for the corpus."""

from contextlib import suppress

from nervous.common.errors import NervousError
from nervous.common.files import read_text, write_atomically
from nervous.common.home import Home
from nervous.corpus import alarm, layout, usage, verification
from nervous.corpus.brief import hot_index
from nervous.corpus.learning import drafts
from nervous.corpus.problems import AuditFailed
from nervous.corpus.verification import Corpus
from nervous.reflex.store import incidents
from nervous.reflex.store.database import Store


def refresh(home: Home) -> None:
    """Draft lessons from hangs, publish their fingerprints, and write the hot index.

    If the audit fails: pages once, removes the index, and raises AuditFailed.
    """
    if not usage.is_expected(home):
        return  # The home is used for the reflex alone.
    usage.mark_present(home)
    try:
        corpus = verification.monitor(home)
    except AuditFailed as failure:
        alarm.damage_found(home, failure, "refresh")
        layout.hot_index_path(home).unlink(missing_ok=True)
        raise
    alarm.all_clear(home)
    try:
        with Store.read(home) as store:
            found = incidents.find(store)
        if drafts.draft_missing(home, found, corpus.lessons):
            corpus = verification.monitor(home)
        drafts.publish(home, corpus.lessons)
    finally:
        _write_index(home, corpus)  # Even if the store is broken.


def _write_index(home: Home, corpus: Corpus) -> None:
    index = hot_index.of(corpus)
    path = layout.hot_index_path(home)
    with suppress(NervousError):
        if read_text(path, 8 << 20) == index:
            return
    write_atomically(path, index, durable=False)
