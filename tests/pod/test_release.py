"""What earlier releases stored still opens, and what they served is still served."""

import json
import shutil
from copy import deepcopy

import pytest

from pod_server import reference
from pod_server.storage import keys
from tests.pod.release import FIXTURES, broken_promises, interface
from tests.pod.wire import pod_command
from tests.support.tools import ROOT

RELEASES = [FIXTURES / "release-1", *sorted(FIXTURES.glob("release-*-pod"))]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def holds(now, then):
    """Equal, but for fields that have been added since."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items() if name != "format_version")
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@each_release
def test_its_database_opens_whole(release, home, pod):
    home.mkdir()
    shutil.copyfile(release / "pod.db", home / "pod.db")
    assert holds(pod.export_pod(), json.loads((release / "pod-export.json").read_text()))
    assert pod.find("first API orders")[:2] == ["api-v2", "api-v1"]
    assert pod.find("订单") == pod.find("cafe gateways") == ["api-v2"]
    with pod.service.database.transaction() as sql:
        reader = keys.identify(sql, "pod_reader")
        assert reader.read_only and reader.reaches("ana") and not reader.reaches("bo")
        assert keys.identify(sql, "pod_revoked") is None
    before = pod.get_events(key="python")["events"][0]
    assert pod.learn("python", "decrease", 0.3)["certainty"] > before["certainty"]
    pod.save("python", "Prefers Fortran", signal_type="competence")
    assert (pod.find("typed"), pod.find("fortran")) == ([], ["python"])


@each_release
def test_its_export_imports_whole(release, home, pod):
    assert pod_command(home, "import", release / "pod-export.json").returncode == 0
    assert holds(pod.export_pod(), json.loads((release / "pod-export.json").read_text()))


@each_release
def test_its_tools_arguments_and_fields_are_still_served(release, home):
    assert list(broken_promises(json.loads((release / "pod-interface.json").read_text()), interface(home))) == []


def test_a_broken_promise_is_noticed():
    then = json.loads((RELEASES[0] / "pod-interface.json").read_text())
    now = deepcopy(then)
    del now["tools"]["get_pod"]
    save = now["tools"]["save_event"]
    del save["arguments"]["meta"]
    save["arguments"]["signal_type"]["enum"].pop()
    save["fields"].remove(".event.gloss")
    save["required"].append("value")
    assert sorted(broken_promises(then, now)) == [
        "get_pod is gone",
        "save_event has lost .event.gloss",
        "save_event has lost meta",
        "save_event has narrowed signal_type",
        "save_event now needs value",
    ]


def test_the_tool_reference_has_not_drifted():
    written = (ROOT / "docs" / "pod-tools.md").read_text()
    assert written == reference.render(), "Run: python -m pod_server.reference > docs/pod-tools.md"
