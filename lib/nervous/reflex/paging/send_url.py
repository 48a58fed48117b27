"""Send one page through Apprise."""

import logging
import re
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import apprise
from apprise import NotifyType

from nervous.common.times import format_duration
from nervous.reflex.paging import sender
from nervous.reflex.paging.page import NO_ALARM
from nervous.reflex.paging.sender import Job
from nervous.reflex.paging.web import Refused, Request, request_of

LATE_S = 120
# A text message's limit is for one part of several, but a chat service refuses what is longer than its own.
_SHORTEST_HARD_LIMIT = 500
# Services whose request needs no login, signature or earlier answer, so that one written down today works next month.
_REPLAYABLE = frozenset(
    {"bark", "discord", "form", "gchat", "gotify", "json", "mmost", "ntfy", "pagerduty", "pbul", "pover", "slack"}
    | {"tgram", "workflow", "workflows", "xml"}
)
# Services that keep an incident open, each with the attribute of Apprise's plugin that names one.
_INCIDENT_NAMES = {
    **dict.fromkeys(("firehydrant", "goalert", "ilert", "incidentio", "opsimate", "pagerduty", "squadcast"), "dedup"),
    "jira": "alias",
    "opsgenie": "alias",
    "pagertree": "thirdparty",
    "signl4": "external_id",
    "splunk": "entity_id",
}


def send(job: Job) -> None:
    services = _services(job.target, Path(job.home, "run", "apprise"))
    # Apprise says why it failed only in its log.
    with apprise.LogCapture(level=logging.WARNING, fmt="%(message)s") as log:  # type: ignore[no-untyped-call]
        if not _notify(services, job.page, _lateness(job.page)):
            said = log.getvalue().strip().partition("\n")[0]
            raise Refused(said.rstrip(".") or "the service could not be reached, or refused the page")


def requests_for(job: Job) -> list[Request]:
    """The requests that Apprise would make, or none if curl could not make them in its place.

    Apprise has no dry run, so this replaces the transport of `requests` for good. Call it only in a subprocess.
    """
    import requests

    caught: list[requests.PreparedRequest] = []

    def catch(_: object, request: requests.PreparedRequest, **__: object) -> requests.Response:
        caught.append(request)
        response = requests.Response()
        response.status_code, response._content = 200, b"ok"
        return response

    try:
        services = _services(job.target)
    except Refused:
        return []
    if any(_scheme(service) not in _REPLAYABLE or not service.verify_certificate for service in services):
        return []
    requests.Session.send = catch  # type: ignore[method-assign, assignment]
    _notify(services, job.page, "")
    made = [request_of(each) for each in caught]
    # A request without the page in it is a look-up, such as Telegram's for a chat id, whose real answer we lack.
    word = max(job.page["body"].split(), key=lambda each: len(each) * each.isalpha())
    return made if all(word in f"{each.url} {each.body}" for each in made) else []


def _services(target: str, storage: Path | None = None) -> apprise.Apprise:
    """Opsgenie and Jira close an alert by the id that they gave it, which Apprise keeps in `storage`."""
    kept = str(storage) if storage and re.search("(?i)opsgenie:|jira:", target) else None
    # With these settings it starts no thread. Its sockets have timeouts of their own.
    asset = apprise.AppriseAsset(async_mode=False, service_timeout=0, storage_path=kept, storage_mode="flush")
    services = apprise.Apprise(asset=asset)
    if not services.add(target):
        raise Refused("Apprise does not understand this URL, or lacks a library that it needs")
    return services


def _notify(services: apprise.Apprise, page: dict[str, Any], preface: str) -> bool:
    title, body = f"[{page['host']}] {page['title']}", preface + page["body"]
    limits = [each.body_maxlen for each in services if each.body_maxlen >= _SHORTEST_HARD_LIMIT]
    if limits and len(body) > (room := min(limits) - len(title) - 50):
        ending = f"…\nNext: {page['next']}"
        body = body[: max(0, room - len(ending))] + ending
    results = []
    for service in services:
        alone = apprise.Apprise(service, asset=services.asset)
        for kind in _kinds(service, page):
            results.append(
                alone.notify(title=title, body=body, notify_type=kind, body_format=apprise.NotifyFormat.TEXT)
            )
    return all(results)


def _kinds(service: Any, page: dict[str, Any]) -> Iterator[NotifyType]:
    """The notifications that a page is to this service. Before each, the service is pointed at the right incident."""
    attribute = _INCIDENT_NAMES.get(_protocol(service))
    kind = NotifyType.INFO if page["topic"] in NO_ALARM else NotifyType.FAILURE
    if attribute is None or service.action not in ("map", service.template_args["action"]["default"]):
        yield NotifyType.SUCCESS if page.get("resolves") else kind
        return
    # Without a name of the operator's, each page is an incident of its own, so that none hides a later one.
    is_named = getattr(service, attribute) not in (None, f"{service.app_id}/{getattr(service, 'routing_key', '')}")
    steps = [(page_id, NotifyType.SUCCESS) for page_id in page.get("ends", ())]
    if not page.get("resolves"):
        # Opsgenie and Jira take INFO for a note on an open alert, and would send nothing.
        steps = [(page["id"], NotifyType.WARNING if attribute == "alias" and kind is NotifyType.INFO else kind)]
        steps += [(page["id"], NotifyType.SUCCESS)] * (page["topic"] == "report")
    service.action = "map"
    for page_id, kind in steps:
        if not is_named:
            setattr(service, attribute, f"nervous-{page_id}")
        yield kind


def _protocol(service: Any) -> str:
    names = service.protocol or service.secure_protocol
    return str(names if isinstance(names, str) else names[0])


def _lateness(page: dict[str, Any]) -> str:
    """A first line for a late page, which the service would otherwise show as new."""
    late_s = time.time() - datetime.fromisoformat(page["time"]).timestamp()
    return f"Delayed by {format_duration(late_s)}: this is from {page['time']}.\n" if late_s > LATE_S else ""


def _scheme(service: Any) -> str:
    scheme: str = service.url().partition("://")[0]
    return scheme if scheme in _REPLAYABLE else scheme.removesuffix("s")


if __name__ == "__main__":
    sender.serve(send, requests_for)
