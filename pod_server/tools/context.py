"""Tools for contexts, resources, sources and export."""

from itertools import islice
from typing import Annotated

from nervous.common.errors import NervousError
from nervous.common.text import suggest
from pod_server.arguments import Arg
from pod_server.memory import contexts, events, resources, sources
from pod_server.memory.model import ContextKind, Json
from pod_server.memory.pod import Pod
from pod_server.tools.common import Cursor, Key, Limit, LookupType, page
from pod_server.tools.toolbox import PROJECT_IN_VIEW, PROJECT_OF_EVENT, Effect, Toolbox
from pod_server.transfer import exports

toolbox = Toolbox("Contexts, resources and sources")

Merged = Annotated[Json, Arg("Fields to set. Others stay; null removes one.")]
OneOrAll = Annotated[str | None, Arg("Leave out for all of them.")]


@toolbox.pod(Effect.WRITES)
def save_agent_context(
    pod: Pod, agent_id: str, context_type: Annotated[str, Arg("Such as task, decision or error.")], data: Json
) -> Json:
    """Add to an agent's journal. It holds tasks, decisions and errors, and earlier entries stay."""
    return {"context": contexts.to_json(contexts.append(pod, ContextKind.AGENT, agent_id, data, context_type))}


@toolbox.pod()
def get_agent_context(
    pod: Pod, context_type: OneOrAll = None, agent_id: OneOrAll = None, limit: Limit = 20, cursor: Cursor = None
) -> Json:
    """Read the journal. Its entries are `contexts`, newest first."""
    return page(
        "contexts", contexts.entries(pod, ContextKind.AGENT, agent_id, context_type), limit, cursor, contexts.to_json
    )


@toolbox.pod(Effect.WRITES)
def save_repo_context(pod: Pod, repo_name: str, metadata: Merged) -> Json:
    """Keep facts about a codebase. Such as its language, layout, conventions and commands."""
    return {"context": contexts.to_json(contexts.merge(pod, ContextKind.REPO, repo_name, metadata))}


@toolbox.pod()
def get_repo_context(pod: Pod, repo_name: OneOrAll = None, limit: Limit = 20, cursor: Cursor = None) -> Json:
    """Facts about codebases. They come as `contexts`."""
    return _current(pod, ContextKind.REPO, repo_name, limit, cursor)


@toolbox.pod(Effect.WRITES)
def save_service_context(pod: Pod, service_name: str, status_data: Json) -> Json:
    """Report a service's status. It replaces the last, and the reply says whether it `changed`."""
    entry, changed = contexts.report_status(pod, service_name, status_data)
    return {"context": contexts.to_json(entry), "changed": changed}


@toolbox.pod()
def get_service_context(
    pod: Pod,
    service_name: OneOrAll = None,
    include_history: Annotated[bool, Arg("Add the ten statuses before this one.", rare=True)] = False,
    limit: Limit = 20,
    cursor: Cursor = None,
) -> Json:
    """Services' latest status. In each of the `contexts`, `created_at` is when it began, `updated_at` when it was last
    seen."""
    found = _current(pod, ContextKind.SERVICE, service_name, limit, cursor)
    for service in found["contexts"] if include_history else ():
        earlier = islice(contexts.entries(pod, ContextKind.SERVICE, service["service_name"]), 1, 11)
        service["history"] = [contexts.to_json(entry) for entry in earlier]
    return found


@toolbox.pod(Effect.WRITES)
def save_life_context(
    pod: Pod, context_type: Annotated[str, Arg("Such as health, goals, routine or schedule.")], data: Merged
) -> Json:
    """Keep facts about the user's life. Save only what they have chosen to share."""
    return {"context": contexts.to_json(contexts.merge(pod, ContextKind.LIFE, context_type, data))}


@toolbox.pod()
def get_life_context(pod: Pod, context_type: OneOrAll = None, limit: Limit = 20, cursor: Cursor = None) -> Json:
    """Facts about the user's life. They come as `contexts`."""
    return _current(pod, ContextKind.LIFE, context_type, limit, cursor)


@toolbox.pod(Effect.REMOVES)
def delete_context(pod: Pod, id: Annotated[str, Arg("Its `id`, as a read or a search gave it.")]) -> Json:
    """Remove a journal entry or context. A service goes with its earlier statuses."""
    removed = contexts.delete(pod, id)
    return {"deleted": True, "id": id, "name": removed["name"]}


@toolbox.pod(Effect.WRITES, project=PROJECT_OF_EVENT)
def link_resource(
    pod: Pod,
    key: Key,
    resource_type: Annotated[str, Arg("Such as file, url or project.")],
    resource: Annotated[Json, Arg("Its url, path, project_id or name, and any note.")],
    signal_type: LookupType = None,
) -> Json:
    """Attach a file, URL or project to an event. The pod keeps the reference and never opens it."""
    if not resource:
        raise NervousError("`resource` is empty. Give its url, path, project_id or name.")
    event = events.refer(pod, key, signal_type)
    attached = resources.attach(pod, event, resource_type, resource)
    return attached | ({} if events.get(pod, event) else {"note": f"Not yet saved: {key}. The resource waits for it."})


@toolbox.pod(project=PROJECT_IN_VIEW)
def get_resources(
    pod: Pod,
    key: Annotated[str | None, Arg("Only this event's.")] = None,
    signal_type: LookupType = None,
    resource_type: Annotated[str | None, Arg(rare=True)] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Json:
    """List attached `resources`. Those of one event, or of all."""
    found = resources.select(pod, key and events.stored_spelling(pod, key), signal_type, None, resource_type)
    wanted = None if pod.project is None else ("", pod.project.lower())
    in_view = (each for each in found if not wanted or each.get("project", "").lower() in wanted)
    return page("resources", in_view, limit, cursor, dict)


@toolbox.pod(Effect.REMOVES, project=PROJECT_OF_EVENT)
def unlink_resource(
    pod: Pod,
    key: Key,
    resource_id: Annotated[
        str | None,
        Arg(
            "Its resource_id, url, path, project_id or name.",
            aliases=("resource_name", "name", "url", "path", "project_id"),
        ),
    ] = None,
    resource: Annotated[Json | None, Arg("Or the resource as it was attached.", rare=True)] = None,
    signal_type: LookupType = None,
    resource_type: Annotated[str | None, Arg(rare=True)] = None,
) -> Json:
    """Detach a resource. It need not be named if the event has no other."""
    event = events.refer(pod, key, signal_type)
    attached = list(resources.select(pod, *event, resource_type))
    name = resource_id or (resources.identity(resource) if resource else None)
    chosen = [each for each in attached if name is None or resources.is_called(each, name)]
    if len(chosen) != 1:
        hint = suggest("", (each["resource_id"] for each in attached))
        raise NervousError(f"`resource_id` (with `resource_type`) must pick one resource of this `key`. {hint}")
    resources.detach(pod, chosen)
    return {"removed": chosen}


@toolbox.pod(Effect.WRITES)
def add_source(
    pod: Pod,
    source_id: Annotated[str | None, Arg("What events call it. The name, if left out.")] = None,
    name: Annotated[str | None, Arg(aliases=("source_name",), rare=True)] = None,
    source_type: Annotated[str | None, Arg("Such as api, sensor or document.", rare=True)] = None,
    credibility: Annotated[
        float | None, Arg("How far to believe it; 0.5 at first.", maximum=1, aliases=("credibility_score",))
    ] = None,
    url: Annotated[str | None, Arg(prose=True, rare=True)] = None,
    meta: Annotated[Json | None, Arg(aliases=("metadata",), rare=True)] = None,
) -> Json:
    """Register a `source`. Calling again updates it. Its credibility scales any learning that names it, and events that
    rest on a weak source raise curiosity."""
    if not (identifier := source_id or name):
        raise NervousError("add_source needs `source_id`: the name by which events will refer to the source.")
    given = {"name": name, "source_type": source_type, "credibility": credibility, "url": url, "meta": meta}
    return {"source": sources.add(pod, identifier, given)}


@toolbox.pod()
def export_pod(pod: Pod) -> Json:
    """The whole pod as JSON. It is not paged, and has `events`, their history and all else. `nervous pod import`
    restores it."""
    return exports.export(pod)


def _current(pod: Pod, kind: ContextKind, name: str | None, limit: int, cursor: str | None) -> Json:
    found = islice(contexts.entries(pod, kind, name), 1) if name else contexts.latest_of_each(pod, kind)
    return page("contexts", found, limit, cursor, contexts.to_json)
