"""Reading and correcting pods by hand."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from nervous.cli.output import json_option, print_json, print_table, say
from nervous.cli.pod import checked_name, open_service
from nervous.common.errors import NervousError
from nervous.common.text import one_line, printable, suggest

if TYPE_CHECKING:
    import sqlite3

    from pod_server.memory.pod import Pod

_NOT_CONTENT = ("kind", "id", "score", "created_at", "updated_at")
_type_option = click.option("--signal-type", "--type", metavar="TYPE", help="The event's signal type.")
_project_option = click.option("--project", help="The event's project, or `global`.")


@contextmanager
def existing_pod(user_id: str) -> Iterator["Pod"]:
    """For reading, without search."""
    with open_service() as service, service.database.transaction() as sql:
        yield _require(sql, user_id)


def _require(sql: "sqlite3.Connection", user_id: str) -> "Pod":
    """A tool gives an empty answer for an absent pod, but a person has more likely mistyped its name."""
    from pod_server.memory import pod as pods

    pod = pods.Pod.open(sql, checked_name("USER_ID", user_id))
    if not pod.exists:
        names = [each["user_id"] for each in pods.list_pods(sql)]
        raise NervousError(f"There is no pod `{user_id}`. {suggest(user_id, names)}")
    return pod


@click.command("list")
@json_option
def list_pods(as_json: bool) -> None:
    """List the pods."""
    from pod_server.memory import pod as pods

    with open_service() as service, service.database.transaction() as sql:
        listed = pods.list_pods(sql)
    if as_json:
        print_json(listed)
    elif listed:
        columns = ("user_id", "events", "sessions", "created_at", "name")
        print_table([column.upper() for column in columns], [[each[c] for c in columns] for each in listed])
    else:
        say("There are no pods yet. To connect an agent, run `nervous pod config claude-code`.")


@click.command()
@click.argument("user_id")
@click.argument("key", required=False)
@_type_option
@_project_option
@json_option
def show(user_id: str, key: str | None, signal_type: str | None, project: str | None, as_json: bool) -> None:
    """Show a pod's events, or one event and why it is believed."""
    from pod_server.arguments import Arg, Parameter
    from pod_server.memory import events, links, observations, resources
    from pod_server.memory.model import SignalType

    wanted = Parameter("--signal-type", SignalType, Arg()).check(signal_type) if signal_type else None
    with existing_pod(user_id) as whole:
        pod = whole.within(project and checked_name("--project", project))
        if key is None:
            found = events.in_view(pod, "AND signal_type = coalesce(?, signal_type) ORDER BY position", wanted)
            shown: dict[str, Any] = {"pod": pod.profile(), "events": [links.marked_json(pod, each) for each in found]}
        else:
            event = events.require(pod, checked_name("KEY", key), wanted)
            shown = {
                "event": links.marked_json(pod, event),
                "history": events.history(pod, event),
                "observations": observations.of_event(pod, event.ref),
                "links": [link.to_json() for link in links.touching(pod, event.ref)],
                "resources": list(resources.select(pod, *event.ref)),
            }
    if as_json:
        print_json(shown)
    elif key is None:
        say(f"{user_id}: {len(shown['events'])} events, {shown['pod']['sessions']} sessions")
        _print_events(shown["events"])
    else:
        _print_reasons(shown)


@click.command()
@click.argument("user_id")
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", "-n", type=click.IntRange(1, 1000), default=10, show_default=True, help="The most to show.")
@click.option("--since", metavar="TIME", help="Only what was saved from this time: 2026-03-01, or '7d ago'.")
@click.option("--until", metavar="TIME", help="Only what was saved up to this time.")
@click.option("--project", help="Only what belongs to this project, and what is global.")
@click.option(
    "--kind", "kinds", multiple=True, help="Only event, journal, context, resource or lesson. May be repeated."
)
@json_option
def search(user_id: str, query: tuple[str, ...], kinds: tuple[str, ...], as_json: bool, **options: object) -> None:
    """Search a pod's events, journal, contexts and resources, and the lessons, as an agent would."""
    from pod_server.arguments import Arg, Parameter

    text = Parameter("QUERY", str, Arg(prose=True)).check(" ".join(query))
    with open_service() as service:
        with service.database.transaction() as sql:
            _require(sql, user_id)
        found = service.call("get_relevant_context", {"user_id": user_id, "query": text, "kinds": [*kinds], **options})
    if as_json:
        print_json(found)
        return
    if found["results"]:
        _print_events(found["results"])
    if "related" in found:
        _print_related(found["related"])
    elif not found["results"]:
        say("Nothing matches.")
    _print_note(found)


@click.command()
@click.argument("user_id")
@click.argument("key")
@_type_option
@_project_option
@click.option("--value", type=float, help="From 0 to 1.")
@click.option("--certainty", type=float, help="From 0 to 1.")
@click.option("--gloss", help="What the event means.")
def save(**arguments: object) -> None:
    """Add an event, or correct the fields given."""
    with open_service() as service:
        saved = service.call("save_event", arguments)
    _print_events([saved["event"]])
    _print_note(saved)


@click.command()
@click.argument("user_id")
@click.argument("key", required=False)
@_type_option
@_project_option
@click.option("--context", metavar="ID", help="Delete this journal entry or context. `pod search` shows its id.")
@click.option("--yes", "-y", is_flag=True, help="Erase a whole pod without asking.")
def delete(
    user_id: str, key: str | None, signal_type: str | None, project: str | None, context: str | None, yes: bool
) -> None:
    """Delete one event or, without KEY, erase the whole pod for ever."""
    names_event = key is not None or signal_type is not None or project is not None
    if context is not None and names_event:
        raise click.UsageError("Give KEY or --context, not both.")
    with open_service() as service:
        if context is not None:
            _print_note(service.call("delete_context", {"user_id": user_id, "id": context}))
            say(f"Deleted {context}.")
            return
        if names_event:
            named = {"user_id": user_id, "key": key, "signal_type": signal_type, "project": project}
            _print_note(service.call("delete_event", named))
            say(f"Deleted {key}.")
            return
        if not yes:
            if not sys.stdin.isatty():
                raise NervousError(f"This would erase all of `{user_id}` for ever. Add --yes if you mean it.")
            with existing_pod(user_id) as pod:
                count = pod.count("events")
            click.confirm(f"Erase {one_line(user_id)} and its {count} events for ever?", abort=True)
        result = service.call("delete_pod", {"user_id": user_id, "confirm": True})
    _print_note(result)
    if not result["deleted"]:
        raise NervousError(f"There is no pod `{user_id}`. `nervous pod list` shows those that there are.")
    say(f"Erased {user_id} and its {result['events_deleted']} events.")


def _print_note(result: dict[str, Any]) -> None:
    if note := result.get("note"):
        click.echo(printable(note), err=True)


def _print_related(related: list[dict[str, Any]]) -> None:
    from pod_server.memory.model import compact_json

    rows = []
    for found in related:
        content = {name: value for name, value in found.items() if name not in _NOT_CONTENT}
        when = found.get("updated_at") or found.get("created_at") or found["time"]
        rows.append(
            (found["kind"], found.get("id", ""), when[:10], one_line(found.get("text") or compact_json(content)))
        )
    print_table(("KIND", "ID", "UPDATED", "CONTENT"), rows)


def _print_events(events: list[dict[str, Any]], gloss_chars: int = 200) -> None:
    rows, has_projects = [], any("project" in event for event in events)
    for event in events:
        successors = ", ".join(each["key"] for each in event.get("superseded_by", ()))
        gloss = (f"[superseded by {successors}] " if successors else "") + one_line(event["gloss"], gloss_chars)
        if newer := event.get("possibly_superseded_by"):
            gloss = f"[perhaps superseded by {newer['key']}] {gloss}"
        if correction := event.get("correction"):
            gloss += f" [corrected: {one_line(correction, gloss_chars)}]"
        if copies := event.get("duplicates"):
            gloss += f" [and {copies['count']} copies]"
        figures = (f"{event['value']:.2f}", f"{event['certainty']:.2f}", event["updated_at"][:10])
        project = [event.get("project", "global")] * has_projects
        rows.append((event["key"], *project, event["signal_type"], *figures, gloss))
    print_table(("KEY", *["PROJECT"] * has_projects, "TYPE", "VALUE", "CERTAINTY", "UPDATED", "GLOSS"), rows)


def _print_reasons(shown: dict[str, Any]) -> None:
    from pod_server.limits import TEXT_CHARS
    from pod_server.memory.model import compact_json

    _print_events([shown["event"]], TEXT_CHARS)
    say()
    rows = []
    for change in shown["history"]:
        evidence = f" ({change['direction']} {change['magnitude']})" if change["direction"] else ""
        was = f"(was: {change['previous_gloss']})" if "previous_gloss" in change else ""
        figures = (f"{change['value']:.2f}", f"{change['certainty']:.2f}")
        rows.append((change["at"], change["cause"] + evidence, *figures, f"{change['note']} {was}".strip()))
    print_table(("WHEN", "CHANGE", "VALUE", "CERTAINTY", "WHY"), rows)
    lines = [f"Meta: {compact_json(meta)}"] if (meta := shown["event"]["meta"]) else []
    lines += (f"Link: {each['source_key']} {each['relationship']} {each['target_key']}" for each in shown["links"])
    lines += (f"Resource: {each['resource_type']} {each['resource_id']}" for each in shown["resources"])
    lines += (
        f"Observed {each['at']}: {each['signal_type']} {compact_json(each['signal_data'])}"
        for each in shown["observations"]
    )
    if lines:
        say("\n" + "\n".join(lines))
