"""Send one page to Alertmanager, as an alert.

Its labels are those that rules/alerts.yaml gives the same event, so that Alertmanager takes the two for one alert.
"""

import json
import time
from typing import Any
from urllib.parse import urlsplit

from nervous.common.times import format_time
from nervous.reflex.paging import sender, web
from nervous.reflex.paging.page import NO_ALARM
from nervous.reflex.paging.sender import Job

_ENDPOINT = "/api/v2/alerts"
# Alertmanager drops an alert that ends before its group is next notified, which takes up to `group_interval`. Without
# an end of its own, an alert ends after `resolve_timeout`. bin/nervous-deadman has this figure too.
LASTS_S = 65 * 60
ALERT_NAMES = {
    "frozen": "NervousDaemonFrozen",
    "dead": "NervousDaemonDead",
    "overdue": "NervousDaemonOverdue",
    "unknown": "NervousDaemonUnknown",
    "halted": "NervousDaemonHalted",
    "outage": "NervousProviderOutage",
    "settings": "NervousSettingsMistake",
    "silent": "NervousSupervisorSilent",
    "cut": "NervousCallCut",
    "spared": "NervousRestartSpared",
    "deaf": "NervousDaemonDeaf",
    "still_down": "NervousDaemonStillDown",
    "work_lost": "NervousWorkLost",
    "failing": "NervousDaemonFailing",
    "crash_loop": "NervousDaemonCrashLoop",
    "stuck_tool": "NervousDaemonStuckTool",
    "expected_work": "NervousWorkMissing",
    "runaway": "NervousDaemonRunaway",
    "unwatched": "NervousDaemonUnwatched",
}
_SEVERITIES = dict.fromkeys(("cut", "spared", "unwatched", "done", "hedge_budget"), "warning") | {"report": "info"}


def alerts(job: Job, starts_at: str, ends_at: str) -> list[dict[str, Any]]:
    """One for each daemon that the page is about. A page that resolves an earlier one ends that one's alerts."""
    page = job.page
    resolves = page.get("resolves")  # a page that release 1 queued has neither this nor `daemons`
    topic = resolves or page["topic"]
    labels = {
        "alertname": ALERT_NAMES.get(topic, "NervousPage"),
        "severity": _SEVERITIES.get(topic, "critical"),
        "host": page["host"],
        "home": job.home,
        "topic": None if topic in ALERT_NAMES else topic,
        "page": page["id"] if topic in NO_ALARM else None,  # so that a second is not swallowed as a repeat
    }
    annotations = {"summary": page["title"], "description": page["body"]}
    annotations |= {key: page[key] for key in ("time", "next", "incident", "cause", "fingerprint")}
    several = page.get("daemons") if topic != "outage" else None  # the rules give an outage one alert
    return [
        {
            "labels": _strings(labels | {"daemon": daemon}),
            "annotations": _strings(annotations),
            "startsAt": starts_at,  # or Alertmanager would take the end for it
            "endsAt": starts_at if resolves else ends_at,
        }
        for daemon in several or [page["daemon"]]
    ]


def request_for(job: Job, starts_at: str, ends_at: str) -> web.Request:
    parts = urlsplit(job.target)
    url = parts._replace(path=parts.path.rstrip("/").removesuffix(_ENDPOINT) + _ENDPOINT).geturl()
    return web.request_to(url, json.dumps(alerts(job, starts_at, ends_at)))


def send(job: Job) -> None:
    """The alert lasts from now, however late the page is."""
    now = time.time()
    web.send(request_for(job, format_time(now), format_time(now + LASTS_S)), job.timeout_s)


def _strings(values: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value}


if __name__ == "__main__":
    # For curl, both times are placeholders that the dead-man check fills in.
    sender.serve(send, lambda job: [request_for(job, job.page["time"], "NERVOUSALERTEND")])
