"""Importing other programs' memories, and imports that are large."""

import json
from contextlib import closing

import pytest

from nervous.common.errors import NervousError
from pod_server import limits
from pod_server.memory.pod import list_pods
from pod_server.transfer import exports, importing
from tests.pod.tour import fill
from tests.pod.wire import LocalPod, StdioClient, environment, pod_command
from tests.support.tools import tool

NOTES = """\
---
description: How the shop is run
---
# Shop

Orders ship from Leeds.

## Deploys

Never:

- push on a Friday
- skip review
  - even for typos

To roll back, run:

```sh
# not a heading
make rollback
```

| Service | Port |
| --- | --- |
| api | 8080 |

## Tabs are banned
"""


def glosses(pod):
    return [event["gloss"] for event in pod.export_pod()["events"]]


def imported(pod, path):
    return importing.add(pod.service.pods, "ana", importing.read(str(path)), lambda done, total: None).added


def test_the_reference_servers_own_file_is_imported(pod, home, tmp_path):
    file = tmp_path / "memory.json"
    with closing(StdioClient([tool("mcp-server-memory")], environment(home) | {"MEMORY_FILE_PATH": str(file)})) as peer:
        people = [("Jo_Smith", "person", ["Speaks Spanish", "Owns a kayak"]), ("Acme", "company", [])]
        fields = ("name", "entityType", "observations")
        peer.call("create_entities", entities=[dict(zip(fields, each, strict=True)) for each in people])
        peer.call("create_relations", relations=[{"from": "Jo_Smith", "to": "Acme", "relationType": "works_at"}])
    assert "Imported ana: 5 events, 3 links." in pod_command(home, "import", file, "--pod", "ana").stdout
    assert pod.get_relevant_context(query="Where does Jo work?")["results"][0]["gloss"] == "Jo Smith works at Acme"
    assert len(pod.get_event_cluster(key="Acme")["events"]) == 4
    file.write_text(file.read_text() + '\n{"type": "entity", "name": 7}')
    with pytest.raises(NervousError, match=r"line [45] is not"):
        importing.read(str(file))


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_markdown_becomes_notes_that_make_sense_alone(pod, tmp_path, saved):
    (tmp_path / "Notes.MD").write_bytes(saved(NOTES))
    imported(pod, tmp_path / "Notes.MD")
    assert glosses(pod) == [
        "How the shop is run",
        "Shop — Orders ship from Leeds.",
        "Shop > Deploys — Never: push on a Friday",
        "Shop > Deploys — Never: skip review\n- even for typos",
        "Shop > Deploys — To roll back, run:\n```sh\n# not a heading\nmake rollback\n```",
        "Shop > Deploys — Service: api; Port: 8080",
        "Shop — Tabs are banned",
    ]


def test_a_folder_is_added_to_a_pod_and_a_second_import_adds_only_what_is_new(pod, tmp_path):
    pod.save("mine", "Was here first")
    (folder := tmp_path / "notes").mkdir()
    (folder / "notes.md").write_text("- one fact\n")
    assert imported(pod, folder) == 1
    (folder / "b.md").write_text("word " * 5000)
    assert imported(pod, folder) == 2
    assert glosses(pod)[:2] == ["Was here first", "one fact"]
    exports.check(pod.export_pod())


def test_only_our_own_export_may_pass_the_limit(pod, home, tmp_path, monkeypatch):
    pod.save("k", "Проверил " * 2000)
    pod_command(home, "export", "ana", "-o", file := tmp_path / "ana.json")
    assert file.stat().st_size < 40_000
    monkeypatch.setattr(limits, "IMPORT_BYTES", 1000)
    assert importing.read(str(file))["events"][0]["key"] == "k"
    with file.open("ab") as sparse:
        sparse.truncate(2**40)
    with pytest.raises(NervousError, match="larger than the limit"):
        importing.read(str(file))


def test_others_write_and_see_the_old_pod_until_an_import_is_whole(pod, home, monkeypatch):
    export = exports.check(fill(pod).export_pod())
    pod.save("later")
    gaps = []

    def in_a_gap(seconds):
        with closing(LocalPod(home)) as other, other.service.database.transaction() as sql:
            assert {each["user_id"] for each in list_pods(sql)} <= {"ana", "bo"}
            other.update_session(user_id="bo")
            gaps.append(bool(other.find("later")))

    monkeypatch.setattr("pod_server.pods.time.sleep", in_a_gap)
    importing.restore(pod.service.pods, "ana", export, lambda done, total: None, replace=True)
    assert gaps[:2] == [True, True] and not pod.find("later") and pod.find("python")


def test_an_interrupted_import_changes_nothing(pod):
    before = fill(pod).export_pod()

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        importing.restore(
            pod.service.pods, "ana", exports.check(json.loads(json.dumps(before))), interrupt, replace=True
        )
    with pod.service.database.transaction() as sql:
        assert (pod.export_pod(), sql.execute("SELECT count(*) FROM pods").fetchone()[0]) == (before, 1)
