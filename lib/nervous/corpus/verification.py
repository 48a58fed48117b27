"""The inheritance audit. Its result is built from the same bytes that it verified, never from a second read."""

from dataclasses import dataclass

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.markdown import COMMENT
from nervous.corpus import layout, memory, usage
from nervous.corpus.ledgers import beliefs, decisions, hypotheses, ledger, lessons, manifest, predictions
from nervous.corpus.ledgers.beliefs import Belief
from nervous.corpus.ledgers.chain import Entry
from nervous.corpus.ledgers.decisions import Decision
from nervous.corpus.ledgers.hypotheses import Hypothesis
from nervous.corpus.ledgers.lessons import Lesson, Retraction
from nervous.corpus.ledgers.predictions import Prediction
from nervous.corpus.memory import Note
from nervous.corpus.problems import AuditFailed, damage
from nervous.corpus.seal import documents, seal
from nervous.corpus.seal.seal import Seal


@dataclass(frozen=True)
class Corpus:
    seal: Seal
    constitution: str
    persona: str  # Without its <!-- comments -->.
    index_tokens: int
    notes: tuple[Note, ...]
    lessons: tuple[Lesson, ...]  # Superseded ones too, as for decisions.
    retractions: tuple[Retraction, ...]
    decisions: tuple[Decision, ...]
    beliefs: tuple[Belief, ...]
    predictions: tuple[Prediction, ...]
    hypotheses: tuple[Hypothesis, ...]
    torn_ledgers: tuple[str, ...]  # Those that end in an unfinished append, which was ignored.

    def lesson_for(self, *, fingerprint: str | None = None, incident: int | str | None = None) -> Lesson | None:
        """The lesson or draft with this fingerprint, or else the newest that cites the incident."""
        if known := lessons.by_fingerprint(self.lessons).get(fingerprint or ""):
            return known
        citing = [lesson for lesson in lessons.current(self.lessons) if lesson.incident == str(incident)]
        return citing[-1] if citing and incident is not None else None


def monitor(home: Home) -> Corpus:
    """The audit for `refresh`, `doctor` and the site. An edited rulebook fails it only where agents boot."""
    return verify(home, with_rulebook=usage.agents_boot(home))


def verify(home: Home, *, with_rulebook: bool = True) -> Corpus:
    """The whole corpus, or AuditFailed with every problem found. It writes nothing and pages nobody."""
    if usage.was_deleted(home):
        fix = "Restore them from a backup, or run `nervous init` to start again with an empty corpus."
        raise damage(home.corpus, 1, "the corpus and its seal are missing: both were deleted", fix)
    sealed = manifest.read(home)
    files, problems = documents.verify(home, sealed)
    problems = [problem for problem in problems if with_rulebook or problem.path != home.rulebook]
    found = {}
    for name in layout.LEDGERS:
        try:
            found[name] = ledger.read(home, name, sealed)
        except AuditFailed as failure:
            problems += failure.problems
    try:
        level = seal.check(home, sealed)
    except AuditFailed as failure:
        raise AuditFailed([*failure.problems, *problems]) from None
    if problems:
        raise AuditFailed(problems)
    try:
        constitution, persona, settings = (
            documents.text_of(home, files, name) for name in (layout.CONSTITUTION, layout.PERSONA, layout.SETTINGS)
        )
        index_tokens = documents.index_tokens(settings, home.root / layout.SETTINGS)
    except NervousError as error:
        raise damage(layout.manifest_path(home), 1, "the seal covers a file that cannot be used", str(error)) from None
    return Corpus(
        level,
        constitution,
        COMMENT.sub("", persona),
        index_tokens,
        memory.read(home, sealed.notes),
        lessons.fold(found["lessons"].entries),
        lessons.retractions(found["lessons"].entries),
        decisions.fold(found["decisions"].entries),
        beliefs.fold(found["beliefs"].entries),
        predictions.fold(found["predictions"].entries),
        hypotheses.fold(found["hypotheses"].entries),
        tuple(name for name, read in found.items() if read.tail),
    )


def entries(home: Home, name: str) -> list[Entry]:
    """Verify and read one ledger. It works even while another file fails the audit."""
    sealed = manifest.read(home)
    seal.check(home, sealed)
    return ledger.read(home, name, sealed).entries
