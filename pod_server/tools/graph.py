"""Tools for the links between events."""

from typing import Annotated

from pod_server.arguments import Arg
from pod_server.memory import drawings, events, graph, links, overlap
from pod_server.memory.model import SETTLED_CERTAINTY, Json, Link, Ref, Relationship, SignalType
from pod_server.memory.pod import Pod
from pod_server.search import recall
from pod_server.tools.common import Certainty, Cursor, Key, Limit, LookupType, page
from pod_server.tools.toolbox import PROJECT_IN_VIEW, PROJECT_OF_EVENT, Effect, Toolbox

toolbox = Toolbox("The graph")

Depth = Annotated[int, Arg("How many links to follow.", maximum=100, rare=True)]
Overlap = Annotated[float, Arg("Keywords in common; or, under 1, their share.", maximum=100, rare=True)]
EndProject = Annotated[str | None, Arg("Needed only if the two are in different projects.", rare=True)]
Topic = Annotated[str, Arg("An event's key, or words that find it.")]


@toolbox.pod(Effect.WRITES, core=True, project=PROJECT_OF_EVENT)
def link_events(
    pod: Pod,
    source_key: str,
    target_key: str,
    relationship: Annotated[Relationship, Arg("Reads as: source RELATIONSHIP target.")],
    source_signal_type: LookupType = None,
    target_signal_type: LookupType = None,
    source_project: EndProject = None,
    target_project: EndProject = None,
    note: Annotated[str | None, Arg(prose=True, rare=True)] = None,
    remove: Annotated[bool, Arg("Take this link away instead.")] = False,
) -> Json:
    """Relate two events, as in new SUPERSEDES old. Either may be saved later."""
    source = events.refer(pod.within(source_project), source_key, source_signal_type, "source_")
    target = events.refer(pod.within(target_project), target_key, target_signal_type, "target_")
    link = Link(source, relationship, target, note or "", pod.now)
    if remove:
        return {"removed": [each.to_json() for each in links.remove(pod, link)]}
    link, reversed_links = links.add(pod, link)
    result: Json = {"link": link.to_json()}
    if unsaved := [ref for ref in (source, target) if not events.get(pod, ref)]:
        result["pending"] = [ref.to_json() for ref in unsaved]
        result["note"] = f"Not yet saved: {', '.join(ref.key for ref in unsaved)}. The link is kept and waits."
    return result | ({"removed": [each.to_json() for each in reversed_links]} if reversed_links else {})


@toolbox.pod(project=PROJECT_OF_EVENT)
def get_event_cluster(pod: Pod, key: Key, signal_type: LookupType = None, max_depth: Depth = 2) -> Json:
    """The `events` linked to one. They come nearest first, with the `links` among them."""
    start = _known(pod, key, signal_type)
    return _walk_json("events", graph.walk(pod, start, max_depth) if start else graph.Walk([], []))


@toolbox.pod(project=PROJECT_IN_VIEW)
def suggest_links(pod: Pod, min_overlap: Overlap = 2, limit: Limit = 20, cursor: Cursor = None) -> Json:
    """Find events to link. The `suggestions` are alike and not linked, each with a likely relationship."""
    return page("suggestions", overlap.suggest_links(pod, min_overlap), limit, cursor, dict)


@toolbox.pod(project=PROJECT_IN_VIEW)
def detect_contradictions(
    pod: Pod, certainty_threshold: Certainty = SETTLED_CERTAINTY, limit: Limit = 20, cursor: Cursor = None
) -> Json:
    """Find conflicting events. The `contradictions` are among those at or above a certainty: pairs linked CONTRADICTS,
    and pairs that say different things about the same matter."""
    return page("contradictions", overlap.contradictions(pod, certainty_threshold), limit, cursor, dict)


@toolbox.pod(project=PROJECT_IN_VIEW)
def suggest_synthesis(
    pod: Pod,
    min_certainty: Certainty = SETTLED_CERTAINTY,
    min_overlap: Overlap = 2,
    limit: Limit = 20,
    cursor: Cursor = None,
) -> Json:
    """Find events to merge. The `suggestions` are groups of settled events that say much the same."""
    return page("suggestions", overlap.syntheses(pod, min_certainty, min_overlap), limit, cursor, dict)


@toolbox.pod(core=True, project=PROJECT_IN_VIEW)
def export_cluster_diagram(
    pod: Pod,
    center_event: Annotated[str | None, Arg("Draw around this key. Otherwise, draw every link.")] = None,
    include_all: Annotated[bool, Arg("Draw the whole pod, unlinked events too.")] = False,
    signal_type: LookupType = None,
    max_depth: Depth = 2,
) -> Json:
    """A Mermaid `diagram` of events and links. In it a person can spot what is wrong."""
    if center_event and not include_all:
        start = _known(pod, center_event, signal_type)
        walk = graph.walk(pod, start, max_depth) if start else graph.Walk([], [])
    else:
        walk = graph.overview(pod, include_unlinked=include_all or not pod.count("links"))
    return {"diagram": drawings.mermaid(walk), "event_count": len(walk.steps), "truncated": walk.truncated}


@toolbox.pod(project=PROJECT_IN_VIEW)
def export_argument_outline(
    pod: Pod,
    topic: Topic,
    include_evidence: Annotated[bool, Arg("Add sources, latest learning and resources.", rare=True)] = True,
    max_depth: Depth = 3,
) -> Json:
    """A Markdown `outline` of a topic. It nests all that is linked to the topic."""
    if not (start := _about(pod, topic)):
        return {"outline": "", "truncated": False}
    walk = graph.walk(pod, start, max_depth)
    return {"outline": drawings.outline(pod, walk, include_evidence=include_evidence), "truncated": walk.truncated}


@toolbox.pod(project=PROJECT_IN_VIEW)
def get_argument_chain(pod: Pod, topic: Topic, max_depth: Depth = 5) -> Json:
    """What a topic rests on. The `chain` is what it builds on, evolved from, is enabled by or is made of, with its
    `weakest` ground and the `challenges` to any part of it."""
    start = _about(pod, topic)
    walk = graph.walk(pod, start, max_depth, graph.is_ground) if start else graph.Walk([], [])
    challenges = dict.fromkeys(
        link
        for step in walk.steps
        for link in links.touching(pod, step.ref)
        if link.relationship is Relationship.CONTRADICTS
        or (link.relationship is Relationship.SUPERSEDES and link.target == step.ref)
    )
    weakest = min(walk.steps[1:], key=lambda step: step.event.certainty if step.event else -1, default=None)
    return _walk_json("chain", walk) | {
        "weakest": weakest and weakest.to_json(),
        "challenges": [link.to_json() for link in challenges][:100],
    }


def _walk_json(name: str, walk: graph.Walk) -> Json:
    return {
        name: [step.to_json() for step in walk.steps],
        "links": [link.to_json() for link in walk.links],
        "truncated": walk.truncated,
    }


def _known(pod: Pod, key: str, signal_type: SignalType | None) -> Ref | None:
    """A saved event, or one that a link awaits. In an absent pod, nothing."""
    if not pod.exists:
        return None
    if event := events.find(pod, key, signal_type):
        return event.ref
    linked = links.select(pod, "AND (source_key = ?2 OR target_key = ?2)", key)
    awaited = (ref for link in linked for ref in (link.source, link.target) if ref.key == key)
    found = next((ref for ref in awaited if not signal_type or ref.signal_type in (signal_type, "")), None)
    return found or events.require(pod, key, signal_type).ref


def _about(pod: Pod, topic: str) -> Ref | None:
    named = events.in_view(pod, "AND key = ? ORDER BY project = '', signal_type != 'claim', certainty DESC", topic)
    event = next(named, None) or next((hit.event for hit in recall.search(pod, topic, 1)), None)
    return event.ref if event else None
