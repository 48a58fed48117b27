"""Importing other programs' memories, and imports that are large."""

import json
import shutil
from contextlib import closing

import pytest

from nervous.common.errors import NervousError
from pod_server import limits
from pod_server.memory.pod import list_pods
from pod_server.transfer import exports, importing
from tests.pod.release import FIXTURES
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


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("---\n", "---  \n").replace("- push", "-\xa0push").encode(),
    ],
)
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


@pytest.fixture
def people(tmp_path):
    (folder := tmp_path / "people").mkdir()
    (folder / "Ravi.md").write_text("- Allergic to sesame\n- Birthday: 2 May\n")
    (folder / "Sana.md").write_text("- Allergic to sesame\n- Birthday: 30 June\n")
    return folder


def test_a_notes_name_is_part_of_its_facts(pod, people):
    assert imported(pod, people) == 4
    for name, day in (("Ravi", "2 May"), ("Sana", "30 June")):
        found = pod.get_relevant_context(query=f"When is {name}'s birthday?")["results"]
        assert found[0]["gloss"] == f"{name} — Birthday: {day}" and "possibly_superseded_by" not in json.dumps(found)


def test_a_second_import_follows_the_edits_on_both_sides(pod, people, tmp_path):
    (people / "Tam.md").write_text("- Plays go\n")
    (other := tmp_path / "Ravi.md").write_text("- Is another Ravi\n")
    imported(pod, people), imported(pod, other)
    key_of = {event["gloss"]: event["key"] for event in pod.get_events()["events"]}
    pod.delete_event(key=key_of["Sana — Birthday: 30 June"])
    pod.save(key_of["Ravi — Allergic to sesame"], "Ravi is allergic to sesame and soy")
    (people / "Ravi.md").write_text("- Birthday: 3 May\n")
    (people / "Tam.md").unlink()
    expected = ["Ravi is allergic to sesame and soy", "Sana — Allergic to sesame", "Ravi — Is another Ravi"]
    for folder in (people, people, people.with_name("moved")):
        imported(pod, people.rename(folder))
        assert glosses(pod) == [*expected, "Ravi — Birthday: 3 May"]
    assert "30 June" not in json.dumps(pod.export_pod()).replace("-", " ").title()


def test_a_note_that_release_2_imported_gains_its_name_and_is_not_doubled(pod, home, tmp_path):
    home.mkdir()
    shutil.copyfile(FIXTURES / "release-2-pod" / "pod.db", home / "pod.db")
    (note := tmp_path / "Noor.md").write_text("- Keeps bees\n")
    assert imported(pod, note) == 0 and [each for each in glosses(pod) if "bees" in each] == ["Noor — Keeps bees"]
    note.write_text("- Keeps goats\n")
    assert imported(pod, note) == 1 and pod.find("bees") == []


def test_notes_go_into_a_project_without_their_secrets(pod, home, tmp_path):
    (note := tmp_path / "CLAUDE.md").write_text(f"- Deploy with sk-ant-api03-{'Zq7x' * 12}\n")
    assert "redacted" in pod_command(home, "import", note, "--pod", "ana", "--project", "api").stdout
    (event,) = pod.get_events()["events"]
    assert (event["project"], event["gloss"]) == ("api", "Deploy with [redacted]") and "zq7x" not in event["key"]
