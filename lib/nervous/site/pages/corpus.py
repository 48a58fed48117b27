"""The corpus, as the inheritance audit verified it. If the audit fails, only its findings are shown."""

from collections.abc import Iterator
from typing import NamedTuple

from nervous.corpus.ledgers import calibration, lessons
from nervous.corpus.ledgers.decisions import Decision
from nervous.corpus.ledgers.hypotheses import Hypothesis, Status
from nervous.corpus.ledgers.lessons import Lesson
from nervous.corpus.ledgers.predictions import Prediction
from nervous.corpus.verification import Corpus
from nervous.site.pages import rules
from nervous.site.pages.page import Page, Sheet, html, listing, sheets
from nervous.site.sources.home import CORPUS, Sources
from nervous.site.views import addresses, markdown
from nervous.site.views.figures import weight

_MOST_NOTES = 300
_PARTS = ("index", "patterns", "decisions", "beliefs", "hypotheses", "predictions", "constitution")
_MOST_PATTERN_LINKS = 60
_PATTERNS_A_PAGE = 2000
_MOST_AUTHORS = 50
_MOST_VERSIONS = 30
_NO_PATTERN, _REPLACED = "No pattern", "Superseded and withdrawn"


class Listed(NamedTuple):
    heading: str
    lesson: Lesson
    incident: int | None  # only one that has a page
    withdrawn: bool


def decision_sheets(corpus: Corpus) -> list[Sheet[Decision]]:
    return sheets("corpus/decisions.html", corpus.decisions[::-1], weigh=_rendered_weight)


def hypothesis_sheets(corpus: Corpus) -> list[Sheet[Hypothesis]]:
    ordered = sorted(corpus.hypotheses, key=lambda each: (each.status is not Status.TESTING, -each.id))
    return sheets("corpus/hypotheses.html", ordered, weigh=_rendered_weight)


def prediction_sheets(corpus: Corpus, now: float) -> list[Sheet[tuple[Prediction, bool]]]:
    """Each prediction with whether it is due."""
    ordered = sorted(corpus.predictions, key=lambda each: (each.outcome is not None, -each.id))
    return sheets("corpus/predictions.html", [(each, each.is_due(now)) for each in ordered], weigh=_rendered_weight)


def pages(sources: Sources) -> Iterator[Page]:
    corpus = sources.corpus
    if corpus is None:
        context = {"why": sources.damage.get(CORPUS), "command": sources.repairs.get(CORPUS)}
        yield from (html(f"corpus/{part}.html", "no_corpus.html", context.copy) for part in _PARTS)
        return
    yield from _lesson_lists(sources, corpus)
    yield from _lesson_pages(sources, corpus)
    yield from listing("decisions.html", decision_sheets(corpus))
    yield from listing("beliefs.html", sheets("corpus/beliefs.html", corpus.beliefs[::-1], weigh=_rendered_weight))
    for belief in corpus.beliefs:
        cited = sources.incidents_named_in(" ".join([belief.text, *(each.evidence for each in belief.history)]))
        own = {"belief": belief, "incidents": cited}
        yield html(addresses.belief(belief.id), "belief.html", own.copy, own)
    yield from listing("hypotheses.html", hypothesis_sheets(corpus))
    authors = calibration.by_author(corpus.predictions)
    yield from listing(
        "predictions.html",
        prediction_sheets(corpus, sources.now),
        score=calibration.score(corpus.predictions),
        authors=authors[:_MOST_AUTHORS],
        author_count=len(authors),
    )
    yield html(
        "corpus/constitution.html",
        "constitution.html",
        lambda: {
            "seal": corpus.seal,
            "reseal": sources.reseal,
            "constitution": markdown.outline(corpus.constitution),
            "persona": markdown.outline(corpus.persona),
            "notes": corpus.notes[:_MOST_NOTES],
            "note_count": len(corpus.notes),
        },
        (corpus.seal, sources.reseal, corpus.constitution, corpus.persona, corpus.notes),
    )


def _lesson_lists(sources: Sources, corpus: Corpus) -> Iterator[Page]:
    """The commonest pattern first, then lessons with none, then those that no longer hold."""
    withdrawn = {each.id for each in corpus.retractions}
    by_pattern = lessons.by_pattern(lessons.current(corpus.lessons))
    ordered = sorted(by_pattern, key=lambda key: (not key, -len(by_pattern[key]), key))
    groups = [(by_pattern[key][0].pattern or _NO_PATTERN, by_pattern[key]) for key in ordered]
    if replaced := [each for each in corpus.lessons if each.superseded_by and not each.draft]:
        groups.append((_REPLACED, replaced))
    rows = [
        Listed(heading, lesson, _incident(sources, lesson), lesson.superseded_by in withdrawn)
        for heading, members in groups
        for lesson in members[::-1]
    ]
    parts = sheets("corpus/index.html", rows, weigh=_rendered_weight)
    paths = {row.lesson.id: sheet.path for sheet in parts for row in sheet.items}
    chips = [(heading, len(members), paths[members[-1].id], members[-1].id) for heading, members in groups]
    yield from listing("lessons.html", parts, patterns=chips[:_MOST_PATTERN_LINKS], pattern_count=len(chips))
    yield from listing("patterns.html", sheets("corpus/patterns.html", chips, _PATTERNS_A_PAGE))


def _lesson_pages(sources: Sources, corpus: Corpus) -> Iterator[Page]:
    versions: dict[int | None, list[Lesson]] = {}  # every version of a lesson shares one list
    for lesson in corpus.lessons:
        versions[lesson.id] = versions.get(lesson.supersedes, [])
        versions[lesson.id].append(lesson)
    retractions = {each.lesson: each for each in corpus.retractions}
    sims = {sim.file: (sim.name, address) for sim, address in rules.sim_addresses(sources).items() if sim.own}
    for lesson in corpus.lessons:
        # A proposal that was rejected is no version of the lesson, and did not withdraw it.
        history = [
            each for each in versions[lesson.id] if each is lesson or not (each.draft and each.id in retractions)
        ]
        alike = sources.index.of_fingerprint.get(lesson.fingerprint, [])
        context = {
            "lesson": lesson,
            "history": _around(lesson, history),
            "standing": next((each.id for each in history if each.superseded_by is None), None),
            "retraction": retractions.get(history[-1].id),
            "incident": _incident(sources, lesson),
            "mentioned": sources.incidents_named_in(lesson.text),
            "first_alike": [stub.id for stub in alike[:2]],
            "sim": sims.get(lesson.sim),
        }
        yield html(addresses.lesson(lesson.id), "lesson.html", context.copy, context)


def _around(lesson: Lesson, history: list[Lesson]) -> list[Lesson]:
    """All the versions, or of very many, this one and its nearest."""
    start = max(0, min(history.index(lesson) - _MOST_VERSIONS // 2, len(history) - _MOST_VERSIONS))
    return history[start : start + _MOST_VERSIONS]


def _incident(sources: Sources, lesson: Lesson) -> int | None:
    number = int(lesson.incident) if lesson.incident.isdecimal() else None
    return number if number in sources.index.ids else None


def _rendered_weight(item: object) -> int:
    """Code and links gain tags, so leave room for them."""
    return 2 * weight(item)
