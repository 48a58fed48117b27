"""The search page, and its index of everything on the site, in scripts of a safe size."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from nervous.common.redact import scrub
from nervous.common.search import english
from nervous.common.text import printable
from nervous.corpus.verification import Corpus
from nervous.site.pages import corpus, manual, rules
from nervous.site.pages.page import Page, chunks, html, script
from nervous.site.pages.pod import marks_of
from nervous.site.sources.home import CORPUS, DATABASE, POD, Sources
from nervous.site.sources.index import Stub
from nervous.site.views import addresses, clock, figures, markdown

_ITEMS_A_SCRIPT = 2000
_INCIDENTS_A_SCRIPT = 100
_LONGEST_TEXT = 50_000


class Item(NamedTuple):
    kind: str
    address: str
    title: str
    text: str
    details: str = ""


def pages(sources: Sources) -> Iterator[Page]:
    learned = _learned(sources.corpus, sources.now) if sources.corpus else ()
    items = [*learned, *_daemons_and_rules(sources), *_pod(sources)]
    scripts = [
        script(f"search/{number}.js", "nervousSearch", partial(_redacted, part), part)
        for number, part in enumerate(chunks(items, _ITEMS_A_SCRIPT), 1)
    ]
    # Counted from the oldest incident, so that a new one changes only the last script.
    stubs = sources.index.stubs
    for start in reversed(range(0, len(stubs), _INCIDENTS_A_SCRIPT)):
        part = stubs[start : start + _INCIDENTS_A_SCRIPT]
        inputs = (sources.amendments, [stub.last_seq for stub in part])
        path = f"search/incidents-{start // _INCIDENTS_A_SCRIPT + 1}.js"
        scripts.append(script(path, "nervousSearch", partial(_incidents, sources, part), inputs))
    topics = manual.topics()
    scripts.append(script("search/manual.js", "nervousSearch", partial(_manual, topics), topics))
    scripts.append(script("search/words.js", "nervousWords", _english, ()))
    yield from scripts
    context = {"scripts": [each.path for each in scripts], "gaps": list(_gaps(sources))}
    yield html("search.html", "search.html", context.copy, context)


def _english() -> dict[str, object]:
    """The word lists of `nervous lesson search`, so that the browser reads a query much as that does."""
    return {"stop": sorted(english.STOP_WORDS), "irregular": sorted(english.IRREGULAR.items())}


def _gaps(sources: Sources) -> Iterator[tuple[str, str]]:
    """What the index lacks, each with the address of the page that says more."""
    for part, lacking in ((CORPUS, "Lessons and the rest of it"), (DATABASE, "Some incidents"), (POD, "Its events")):
        if part in sources.damage:
            yield f"{part.title}. {lacking} are not searched.", part.address or "index.html"
    for pod in sources.pods:
        if pod.total > len(pod.events):
            searched = f"Only the latest {len(pod.events):,} of the {pod.total:,} events of {pod.user_id} are searched."
            yield f"{searched} `nervous pod search` searches them all.", "pod.html"


def _redacted(items: Sequence[Item]) -> list[Item]:
    return _clean([item._replace(text=scrub(item.text), details=scrub(item.details)) for item in items])


def _clean(items: Sequence[Item]) -> list[Item]:
    return [Item(*(printable(field[:_LONGEST_TEXT]) for field in item)) for item in items]


def _learned(found: Corpus, now: float) -> Iterator[Item]:
    for lesson in sorted(found.lessons, key=lambda lesson: (lesson.superseded_by is not None, -lesson.id)):
        noun = "Superseded lesson" if lesson.superseded_by else "Draft lesson" if lesson.draft else "Lesson"
        if lesson.draft and lesson.superseded_by:
            continue  # it was rejected, or is found as the lesson that it became
        origin = (lesson.incident and f"incident {lesson.incident}", lesson.cause, lesson.fingerprint, lesson.sim)
        details = _joined(lesson.pattern, lesson.author, *origin, "unsealed" if lesson.unsealed else "")
        yield Item("lesson", addresses.lesson(lesson.id), f"{noun} {lesson.id}", lesson.text, details)
    for belief in found.beliefs[::-1]:
        title = f"Belief {belief.id}, at {figures.probability(belief.probability)}"
        evidence = _joined(*(revision.evidence for revision in belief.history[::-1]))
        yield Item("belief", addresses.belief(belief.id), title, belief.text, evidence)
    for sheet in corpus.decision_sheets(found):
        for each in sheet.items:
            title = f"{'Superseded decision' if each.superseded_by else 'Decision'} {each.id}"
            yield Item("decision", f"{sheet.path}#decision-{each.id}", title, each.text, each.why)
    for tested in corpus.hypothesis_sheets(found):
        for claim in tested.items:
            title = f"Hypothesis {claim.id}, {claim.status}"
            details = _joined(claim.question, claim.kill_criterion, claim.evidence)
            yield Item("hypothesis", f"{tested.path}#hypothesis-{claim.id}", title, claim.text, details)
    for forecasts in corpus.prediction_sheets(found, now):
        for made, _ in forecasts.items:
            title = f"Prediction {made.id}, at {figures.probability(made.probability)}"
            address = f"{forecasts.path}#prediction-{made.id}"
            yield Item("prediction", address, title, made.text, _joined(made.outcome, made.note, made.author))
    for title, text in (("Constitution", found.constitution), ("Persona", found.persona)):
        yield Item("corpus", "corpus/constitution.html", title, markdown.without_comments(text))
    for note in found.notes:
        yield Item("corpus", "corpus/constitution.html", "Memory note", note.title)


def _daemons_and_rules(sources: Sources) -> Iterator[Item]:
    for name in sources.names:
        yield Item("daemon", addresses.daemon(name), name, "")
    for sim, address in rules.sim_addresses(sources).items():
        yield Item("sim", address, f"Sim {sim.name}", sim.about, sim.failure)
    if sources.rulebook:
        thresholds = (f"{key} {value}" for key, value in rules.thresholds_of(sources.rulebook.thresholds))
        yield Item("rulebook", "rulebook.html", "Rulebook", _joined(*thresholds))


def _pod(sources: Sources) -> Iterator[Item]:
    for pod in sources.pods:
        for event in pod.events:
            title = f"{'Superseded event' if event.replaced_by else 'Event'} {event.name}"
            details = _joined(pod.user_id, event.name.signal_type, *marks_of(event), event.fields.get("correction"))
            yield Item("event", addresses.pod_event(pod.user_id, *event.name), title, event.fields["gloss"], details)


def _incidents(sources: Sources, stubs: Sequence[Stub]) -> list[Item]:
    found = []
    for each, account, _ in sources.incidents(stubs):
        opened = clock.local(each.opened_at, "%Y-%m-%d %H:%M")
        details = _joined(opened, account.label, each.fingerprint, *account.messages, each.review_note)
        title, text = f"Incident {each.id}: {each.daemon[:80]} {account.state}", each.cause or each.evidence
        found.append(Item("incident", addresses.incident(each.id), title, text[:800], details[:600]))
    return _clean(found)


def _manual(topics: Sequence[manual.Topic]) -> list[Item]:
    found = []
    for topic in topics:
        for anchor, heading, text in markdown.sections(topic.text):
            title = f"Manual: {topic.title}" + (f" › {heading}" if heading != topic.title else "")  # noqa: RUF001
            found.append(Item("manual", f"manual/{topic.address}" + (anchor and f"#{anchor}"), title, text))
    return _clean(found)


def _joined(*parts: str | None) -> str:
    return " · ".join(filter(None, parts))
