"""Whether a page reaches a person: from the supervisor, and from the dead-man check with Python broken."""

import shutil
from collections.abc import Iterator

from nervous.common.home import Home
from nervous.operate.control.proofs import try_pagers
from nervous.operate.doctor.finding import Check, Finding
from nervous.reflex.config.fleet import Fleet, Pager
from nervous.reflex.paging import pagers, standby
from nervous.reflex.paging.page import Page

PAGER, DEADMAN = Check("pager"), Check("deadman")


def findings(home: Home, fleet: Fleet, *, test_page: bool) -> Iterator[Finding]:
    if not fleet.pagers:
        fix = "Add one, as with `nervous notify add ntfy://my-topic`."
        yield PAGER.warning("There is no pager, so no one is told of a hang, and no daemon can be armed", fix)
        return
    if test_page:
        page = Page("test", "Test page from `nervous doctor`", "Pages will come this way.", "nothing")
        failures = try_pagers(fleet.pagers, page)
        for number, pager in enumerate(fleet.pagers, 1):
            name = f"Pager {number} ({pagers.name_of(pager)})"
            failure = failures[pager]
            yield (
                PAGER.problem(f"{name} {failure}", fix_for(pager)) if failure else PAGER.ok(f"{name} took a test page")
            )
    if not any(_works_without_python(home, pager) for pager in fleet.pagers):
        fix = "Add a `command` pager, or one that curl can send to, such as ntfy://; or set `heartbeat_url`."
        yield DEADMAN.warning(
            "If Python itself breaks, the dead-man check cannot reach any of these pagers",
            fix if shutil.which("curl") else "Install curl.",
        )


def fix_for(pager: Pager) -> str:
    if pager.kind == "command":
        return f"Run it in {pager.folder}: it gets a page as JSON on standard input, and must exit with 0 in time."
    if pager.kind == "alertmanager":
        return "Start Alertmanager, or correct its address, which is like http://alerts:9093."
    return (
        "Bring its service back, or correct the URL, which is like ntfy://my-topic, or json://HOST/PATH for a webhook."
        " `apprise -vv -b test URL` shows the exchange."
    )


def _works_without_python(home: Home, pager: Pager) -> bool:
    return pager.kind == "command" or bool(shutil.which("curl") and standby.curl_config(home, pager))
