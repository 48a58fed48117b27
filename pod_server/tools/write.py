"""Tools that change a pod and its events."""

from typing import Annotated

from nervous.common.errors import NervousError
from pod_server.arguments import Arg
from pod_server.memory import changes, events, learning, links, observations
from pod_server.memory.comparison import Relation
from pod_server.memory.model import Direction, Json, SignalType, ValidationType, shorten
from pod_server.memory.pod import Pod
from pod_server.tools.common import Key, LookupType
from pod_server.tools.toolbox import PROJECT_OF_EVENT, Effect, Toolbox

toolbox = Toolbox("Writing")

_ADVICE = {
    Relation.REPEATS: "`{key}` already has these words. Next time, confirm it with apply_learning.",
    Relation.REPLACES: "This may replace `{key}`. Only if that has stopped being true, link with SUPERSEDES.",
    Relation.CONTRADICTS: "This may contradict `{key}`. Only if that has stopped being true, link with SUPERSEDES.",
}
_REPLACED = (
    "This replaced another statement, now in `previous_gloss` and the history, so its certainty starts again. "
    "If that one is still true, save it under a key of its own."
)


@toolbox.pod(Effect.WRITES)
def create_pod(
    pod: Pod,
    name: Annotated[str | None, Arg("A name for people to read.")] = None,
    pod_type: Annotated[str | None, Arg("What it models: user, agent, team, device or any other word.")] = None,
) -> Json:
    """Make or rename a pod. Its events stay. Any first write makes a pod too."""
    pod.rename(name, pod_type)
    return {"pod": pod.profile(), "created": pod.is_new}


@toolbox.pod(Effect.WRITES, core=True, project=Arg("Its project, or `global` if it holds in every project."))
def save_event(
    pod: Pod,
    key: Annotated[str, Arg("A short name, such as python or api-latency-p99.")],
    signal_type: Annotated[SignalType | None, Arg("Needed for a new event.")] = None,
    value: Annotated[float | None, Arg("Its strength, or a claim's truth. Needed for a new event.", maximum=1)] = None,
    certainty: Annotated[float | None, Arg("Start at 0.3, the default, and let learning raise it.", maximum=1)] = None,
    gloss: Annotated[str | None, Arg("What it means, in a sentence that stands alone.", prose=True)] = None,
    validation_type: Annotated[ValidationType | None, Arg("direct if it is measured; logic by default.")] = None,
    meta: Annotated[Json | None, Arg(rare=True)] = None,
    source_id: Annotated[str | None, Arg(rare=True)] = None,
    source_type: Annotated[str | None, Arg("Such as api, sensor or document.", rare=True)] = None,
) -> Json:
    """Save or update an `event`: gloss is the fact as a sentence, value its strength or truth. A field left out or
    empty keeps its stored value, and saving much the same again at certainty 0.3 keeps the certainty earned. `similar`
    lists the events that it may repeat, replace or contradict."""
    fields = (value, certainty, gloss, validation_type, meta, source_id, source_type)
    saved = changes.save(pod, changes.EventDraft(key, signal_type, *fields), compare=True)
    result: Json = {"event": links.marked_json(pod, saved.event), "created": saved.before is None}
    if saved.before and saved.replaced_statement:
        result["previous_gloss"] = shorten(saved.before.gloss)
        pod.notes.append(_REPLACED)
    if saved.similar:
        result["similar"] = [match.to_json() for match in saved.similar]
        pod.notes.append(_ADVICE[saved.similar[0].relation].format(key=saved.similar[0].event.key))
    return result


@toolbox.pod(Effect.WRITES, core=True, project=PROJECT_OF_EVENT)
def record_observation(
    pod: Pod,
    signal_type: Annotated[str, Arg("The kind of observation, in free text: correction, engagement...")],
    signal_data: Annotated[Json | None, Arg("What was seen, such as direction and raw_content.")] = None,
    session_id: Annotated[str | None, Arg(rare=True)] = None,
    key: Annotated[str | None, Arg("The event that it bears on.")] = None,
    event_signal_type: LookupType = None,
) -> Json:
    """Log what you saw. It changes no event until you call apply_learning, whose history then quotes it."""
    about = events.refer(pod, key, event_signal_type, "event_") if key else None
    recorded = {"observation": observations.record(pod, about, session_id, signal_type, signal_data or {})}
    if about and not events.get(pod, about):
        return recorded | {"note": "That event is not saved yet. Call save_event before apply_learning."}
    return recorded


@toolbox.pod(Effect.WRITES, core=True, project=PROJECT_OF_EVENT)
def apply_learning(
    pod: Pod,
    key: Key,
    error_direction: Annotated[Direction | None, Arg("Which way the value should move.")] = None,
    error_magnitude: Annotated[
        float | None, Arg("Repetition 0.02-0.05, corroboration 0.05-0.15, correction 0.2-0.4.", maximum=1)
    ] = None,
    signal_type: LookupType = None,
    note: Annotated[str | None, Arg("Why, for the event's history.", prose=True, rare=True)] = None,
    source_id: Annotated[
        str | None, Arg("A registered source, whose credibility scales the change.", rare=True)
    ] = None,
    gloss: Annotated[str | None, Arg("The corrected statement, to replace the old one.", prose=True)] = None,
    reading: Annotated[
        float | None,
        Arg(
            "For a direct event, the measured value, in place of the error.",
            maximum=1,
            aliases=("actual", "observed_value"),
        ),
    ] = None,
) -> Json:
    """Confirm (magnitude under 0.2) or correct an `event`. Give `error_direction` and `error_magnitude`, or a
    `reading`. A correction's words are shown and searched with the event until its gloss is rewritten."""
    before = events.require(pod, key, signal_type)
    is_direct = before.validation_type is ValidationType.DIRECT
    if reading is not None and is_direct and not (error_direction and error_magnitude):
        error_direction, error_magnitude = learning.error_of(before, reading)
        note = note or f"reading {reading:g}"
    elif error_direction is None or error_magnitude is None:
        raise NervousError(
            "apply_learning needs `error_direction` (one of: increase, decrease) and `error_magnitude` (from 0 to 1). "
            "Only an event whose `validation_type` is direct takes a `reading` instead."
        )
    elif reading:
        pod.notes.append("`reading` was ignored, since the error was given.")
    event, cause = changes.learn(
        pod, before, changes.Evidence(error_direction, error_magnitude, source_id, note, gloss)
    )
    return {
        "event": links.marked_json(pod, event),
        "effect": cause.value,
        "previous": {"value": before.value, "certainty": before.certainty},
    }


@toolbox.pod(Effect.WRITES, core=True)
def update_session(pod: Pod, interactions: Annotated[int, Arg("How many to add to the count.")] = 1) -> Json:
    """Call once, at the end of a session. It counts the session."""
    pod.end_session(interactions)
    return {"pod": pod.profile()}


@toolbox.pod(Effect.REMOVES, core=True, project=PROJECT_OF_EVENT)
def delete_event(pod: Pod, key: Key, signal_type: LookupType = None) -> Json:
    """Remove an event. Its history, observations, links and resources go with it."""
    event = events.require(pod, key, signal_type)
    if pod.project and not pod.project_is_inherited and not event.project:
        raise NervousError(
            "That project has no event with this `key`. To delete the global one, set `project` to global."
        )
    links_removed = len(links.touching(pod, event.ref))
    changes.delete(pod, event)
    return {"deleted": True, **event.ref.to_json(), "links_removed": links_removed}


@toolbox.pod(Effect.ERASES)
def delete_pod(pod: Pod, confirm: Annotated[bool, Arg("Must be true.")]) -> Json:
    """Erase the whole pod for ever. None of its text is left in the database's files."""
    if not confirm:
        raise NervousError("`confirm` must be true: a deleted pod cannot be brought back.")
    events_deleted = pod.count("events")
    pod.delete()
    return {"deleted": pod.exists, "events_deleted": events_deleted}
