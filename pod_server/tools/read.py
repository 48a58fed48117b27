"""Tools that read a pod."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Annotated

from nervous.common.times import format_time
from pod_server import replies
from pod_server.arguments import Arg, Parameter
from pod_server.memory import curiosity, events, learning, links, observations, reports, resources, sources
from pod_server.memory.index import entries
from pod_server.memory.model import EntryKind, Event, Json, SignalType, ValidationType
from pod_server.memory.pod import Pod
from pod_server.search import recall
from pod_server.search.ranking import Filters, Ranking
from pod_server.tools.common import Certainty, Cursor, Limit, Query, moment_s, page, page_from, place
from pod_server.tools.toolbox import PROJECT_IN_VIEW, Toolbox

toolbox = Toolbox("Reading")

OnlyType = Annotated[SignalType | None, Arg("Only events of this type.", rare=True)]
Few = Annotated[int, Arg("The most to return.", minimum=1, maximum=100, rare=True)]
MaxResults = Annotated[int, Arg("The most to return.", minimum=1, maximum=1000, aliases=("limit",))]
Since = Annotated[str | None, Arg("Only what was saved from this time: 2026-03-01, or '7d ago'.")]
Until = Annotated[str | None, Arg("Only what was saved up to this time.")]
Kinds = Annotated[list[str] | None, Arg(f"Only these kinds: {', '.join(EntryKind)}.", rare=True)]
_SEARCHED_PROJECT = replace(PROJECT_IN_VIEW, rare=False)
_LATEST = 20
_RELATED, _MOST_RELATED, _RELATED_TOKENS = 3, 10, 500
_FIRST_REPORT_DAYS = 7


@toolbox.pod(core=True, project=PROJECT_IN_VIEW)
def get_pod_summary(
    pod: Pod,
    include_glosses: Annotated[bool, Arg(rare=True)] = True,
    include_freshness: Annotated[bool, Arg("Say how old each signal is.", rare=True)] = True,
    limit: Few = 20,
) -> Json:
    """Call first in a session. It gives the pod's standing `rules`, its surest signals of each type, its counts, and
    which contexts it keeps."""
    return reports.summary(pod, limit, include_glosses=include_glosses, include_freshness=include_freshness)


@toolbox.pod()
def get_pod(
    pod: Pod,
    include_vectors: Annotated[
        bool, Arg("Add each event's [value, certainty, learning rate] as `vector`.", rare=True)
    ] = False,
    include_curiosity: Annotated[bool, Arg("Add the top curiosity triggers.", rare=True)] = False,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Json:
    """The whole pod. Its profile, counts, sources' credibility and all its `events`, a page at a time."""

    def render(event: Event) -> Json:
        vector = [round(number, 4) for number in (event.value, event.certainty, learning.rate(event.certainty))]
        return links.marked_json(pod, event) | ({"vector": vector} if include_vectors else {})

    found = events.select(pod, "AND position >= ? ORDER BY position", place(cursor))
    return {
        "pod": pod.profile(),
        "counts": {table: pod.count(table) for table in ("events", "links", "resources", "observations", "contexts")},
        "sources": sources.credibilities(pod),
        **page_from("events", ((event.position, render(event)) for event in found), limit),
        **({"triggers": curiosity.triggers(pod, 5, include_probes=True)} if include_curiosity else {}),
    }


@toolbox.pod(core=True, project=PROJECT_IN_VIEW)
def get_events(
    pod: Pod,
    signal_type: OnlyType = None,
    validation_type: Annotated[ValidationType | None, Arg(rare=True)] = None,
    key: Annotated[str | None, Arg("Only events with this key.")] = None,
    include_history: Annotated[bool, Arg("Say why each is believed: its latest changes and observations.")] = False,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Json:
    """List `events`. They come in the order in which they were first saved."""

    def render(event: Event) -> Json:
        if not include_history:
            return links.marked_json(pod, event)
        return links.marked_json(pod, event) | {
            "history": events.history(pod, event, _LATEST),
            "observations": observations.of_event(pod, event.ref, 5),
        }

    wanted = {
        "signal_type": signal_type,
        "validation_type": validation_type,
        "key": key and events.stored_spelling(pod, key),
    }
    given = {column: value for column, value in wanted.items() if value}
    clauses = "".join(f"AND {column} = ? " for column in given)
    position = "+position" if key else "position"  # The plus makes SQLite look the key up.
    found = events.in_view(pod, f"{clauses}AND {position} >= ? ORDER BY {position}", *given.values(), place(cursor))
    return page_from("events", ((event.position, render(event)) for event in found), limit)


@toolbox.pod(core=True, project=_SEARCHED_PROJECT)
def get_relevant_context(
    pod: Pod,
    query: Query,
    max_results: MaxResults = 10,
    include_resources: Annotated[bool, Arg("Add the resources attached to each event.", rare=True)] = False,
    signal_type: OnlyType = None,
    since: Since = None,
    until: Until = None,
    kinds: Kinds = None,
    cursor: Cursor = None,
) -> Json:
    """Search all memory for a task or question. `results` are events, best first, and one that is superseded follows
    its successor. `related` has the best journal entries, contexts, resources and lessons."""

    def attached(event: Event) -> Json:
        return {"resources": list(resources.select(pod, *event.ref))[-_LATEST:]} if include_resources else {}

    return _search(pod, query, _filters(signal_type, since, until, kinds), max_results, cursor, attached)


@toolbox.pod(core=True, project=_SEARCHED_PROJECT)
def query_pod(
    pod: Pod,
    query: Query,
    max_results: MaxResults = 10,
    signal_type: OnlyType = None,
    since: Since = None,
    until: Until = None,
    kinds: Kinds = None,
    cursor: Cursor = None,
) -> Json:
    """Search, with each event's links. Otherwise it is the same as get_relevant_context."""

    def linked(event: Event) -> Json:
        found = links.touching(pod, event.ref)
        return {"links": [link.to_json() for link in found[:_LATEST]]} if found else {}

    return _search(pod, query, _filters(signal_type, since, until, kinds), max_results, cursor, linked)


@toolbox.pod(project=PROJECT_IN_VIEW)
def get_low_certainty(pod: Pod, threshold: Certainty = 0.5, limit: Limit = 50, cursor: Cursor = None) -> Json:
    """The least certain `events`. Those below the threshold are the best ones to validate."""
    found = events.in_view(pod, "AND certainty < ? ORDER BY certainty, position", threshold)
    return page("events", found, limit, cursor, lambda event: links.marked_json(pod, event))


@toolbox.pod(core=True, project=PROJECT_IN_VIEW)
def get_curiosity_triggers(
    pod: Pod,
    max_triggers: Annotated[int, Arg("The most to return.", minimum=1, maximum=100)] = 3,
    include_probes: Annotated[bool, Arg(rare=True)] = True,
) -> Json:
    """What is most worth asking about. The `triggers` are events that are contradicted, stale, uncertain or seldom
    observed, each with `suggested_probes` to put in your own words. Those raised in the last week come last."""
    triggers = curiosity.triggers(pod, max_triggers, include_probes=include_probes)
    curiosity.note_asked(pod, triggers)
    return {"triggers": triggers}


@toolbox.pod(project=PROJECT_IN_VIEW)
def get_gap_analysis(pod: Pod, max_gaps: Few = 10) -> Json:
    """What matters and is unsure. The `gaps` are events of high value and low certainty, ranked by how much it would
    pay to look into them."""
    return {"gaps": curiosity.gaps(pod, max_gaps)}


@toolbox.pod(project=PROJECT_IN_VIEW)
def get_convergence_report(
    pod: Pod,
    since_days: Annotated[float | None, Arg("How far to look back instead.", maximum=18250)] = None,
    since: Annotated[str | None, Arg("A time to look back to instead.", rare=True)] = None,
    limit: Few = 20,
) -> Json:
    """What changed since the last report. It has `new_events`, `certainty_changes` and `stale_events`, with full counts
    and a trend. The first report covers 7 days."""
    last = reports.last_reported(pod)
    if since:
        start = format_time(moment_s("since", since))
    elif since_days is not None or not last:
        start = format_time(pod.now_s - 86400 * (_FIRST_REPORT_DAYS if since_days is None else since_days))
    else:
        start = last
    # A shorter report, or one of a single project, must not hide the rest from the next one.
    if (not last or start <= last) and (pod.project is None or pod.project_is_inherited):
        reports.note_reported(pod)
    return reports.convergence(pod, start, limit)


def _filters(signal_type: SignalType | None, since: str | None, until: str | None, kinds: list[str] | None) -> Filters:
    whole_day_s = 86399.999 if until and re.fullmatch(r"\d{4}-\d\d-\d\d", until) else 0
    return Filters(
        signal_type,
        since and format_time(moment_s("since", since)),
        until and format_time(moment_s("until", until) + whole_day_s),
        frozenset(Parameter("kinds", EntryKind, Arg()).check(kind.removesuffix("s")) for kind in kinds or ()),
    )


def _search(
    pod: Pod, query: str, filters: Filters, limit: int, cursor: str | None, more: Callable[[Event], Json]
) -> Json:
    start, ranking = place(cursor), Ranking(pod, query, filters)
    hits = list(islice(recall.hits(ranking, limit + 1), start, start + limit + 1))
    # Folded copies come after everything else, and begin on a page of their own.
    distinct = next((at for at, hit in enumerate(hits) if hit.copy_of), 0) or limit
    placed = ((start + at, hit.to_json(pod) | more(hit.event)) for at, hit in enumerate(hits))
    found = page_from("results", placed, min(limit, distinct))
    room = min(limit, _MOST_RELATED, max(_RELATED, limit - len(found["results"])))
    if not start and (related := recall.related(ranking, room)):
        found["related"] = [replies.excerpt(each, _RELATED_TOKENS) for each in related]
    if pod.model_problem:
        pod.notes.append(pod.model_problem)
    elif pod.embedder and entries.count_without_vector(pod, 1):
        pod.notes.append("Some entries are found by their words alone until a server has indexed them by meaning.")
    return found
