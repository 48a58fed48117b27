"""Each project keeps its own events, and sees the global ones."""

import json
import shutil
from contextlib import closing

import pytest

from nervous.common.errors import NervousError
from pod_server.transfer import exports, importing
from tests.pod.release import FIXTURES
from tests.pod.wire import LocalPod, StdioClient, keys_of, pod_command

QUESTION = "How do I run the tests?"


@pytest.fixture
def both(pod):
    pod.save("test-command", "Run the tests with pytest", project="api")
    pod.save("test-command", "Run the tests with npm test", project="web")
    pod.save("before-tests", "Always lint before you run the tests")
    return pod


@pytest.fixture
def api(both, home):
    with closing(LocalPod(home, project="api")) as served:
        yield served


def owned(events):
    return sorted((event.get("project", ""), event["key"]) for event in events)


def test_each_project_finds_its_own_and_the_global_ones(both):
    def found(**project):
        results = both.get_relevant_context(query=QUESTION, **project)["results"]
        assert not any("possibly_superseded_by" in each for each in results)
        return owned(results)

    assert found(project="API") == [("", "before-tests"), ("api", "test-command")]
    assert found(project="global") == found(project="another") == [("", "before-tests")]
    assert found() == found(project="*") == [("", "before-tests"), ("api", "test-command"), ("web", "test-command")]


def test_learning_links_resources_and_deletion_touch_one_projects_event(both):
    with pytest.raises(NervousError, match="Set `project` to one of: api, web"):
        both.learn("test-command", "increase", 0.1)
    before = both.get_events(key="test-command", project="web", include_history=True)
    both.record_observation(key="test-command", project="api", signal_type="correction", signal_data={"said": "tox"})
    assert "tox" in both.learn("test-command", "decrease", 0.3, project="api")["correction"]
    both.link_resource(key="test-command", project="api", resource_type="file", resource={"path": "tox.ini"})
    both.link("tox", "SUPERSEDES", "test-command", project="api")
    both.save("tox", "Run tox", project="api")
    assert both.get_events(key="test-command", project="api")["events"][0]["superseded_by"][0]["project"] == "api"
    assert both.get_resources(project="web")["resources"] == []
    assert both.get_events(key="test-command", project="web", include_history=True) == before
    both.delete_event(key="test-command", project="api")
    assert both.get_events(key="test-command", include_history=True) == before
    assert both.export_pod()["links"] == both.export_pod()["resources"] == []


def test_deleting_a_projects_event_twice_spares_the_global_one(both):
    with pytest.raises(NervousError, match="set `project` to global"):
        both.delete_event(key="before-tests", project="api")
    assert both.delete_event(key="before-tests", project="global")["deleted"]


def test_a_later_save_keeps_the_project_and_never_rewrites_anothers_words(pod):
    pod.save("port", "Listens on 8000", project="api")
    assert pod.save("port", meta={"seen": "twice"})["project"] == "api"
    assert pod.save("port", "listens on 8000.")["meta"] == {"seen": "twice", "project": "api"}
    assert "project" not in pod.save("port", "Listens on 80")
    assert pod.save("port", "Listens on 3000", meta={"project": "web"})["project"] == "web"
    assert [each["gloss"][11:] for each in pod.get_events()["events"]] == ["8000.", "80", "3000"]


def test_a_servers_project_is_inherited(api, both):
    assert api.save("port", "Listens on 8000")["project"] == "api"
    assert "project" not in api.save("diet", "Is vegan", project="global")
    assert "project" not in api.save("diet", "Is vegan")  # Saved again at the end of a session.
    assert api.save("before-tests", "Always migrate before you run the tests")["project"] == "api"
    assert "lint" in both.get_events(key="before-tests", project="global")["events"][0]["gloss"]
    assert [each.get("project") for each in api.query_pod(query="lint before tests")["results"][:2]] == ["api", None]
    readers = ("get_events", "get_pod_summary", "get_low_certainty", "get_gap_analysis", "get_convergence_report")
    for tool in (*readers, "get_curiosity_triggers", "suggest_links", "export_cluster_diagram"):
        assert "npm" not in json.dumps(api.call(tool)), tool
    assert "npm" in json.dumps(api.get_events(project="*"))


def test_the_printed_settings_hold_a_server_to_its_pod_and_its_project(both, home):
    both.save("health", "Takes insulin", user_id="alice")
    printed = pod_command(home, "config", "claude-code", "--pod", "ana", "--project", "web").stdout
    entry = json.loads(printed)["mcpServers"]["nervous-pod"]
    with closing(StdioClient([entry["command"], *entry["args"]], entry["env"])) as client:
        assert '"web"' in client.greeting["instructions"]
        found = client.call("get_relevant_context", query=QUESTION)["results"]
        assert owned(found) == [("", "before-tests"), ("web", "test-command")]
        for tool, more in (("get_events", {}), ("export_pod", {}), ("delete_pod", {"confirm": True})):
            refused = client.request("tools/call", {"name": tool, "arguments": {"user_id": "alice", **more}})["result"]
            assert refused["isError"] and "held to the pod `ana`" in refused["content"][0]["text"]
        assert "note" not in client.call("get_events")
        described = {each["name"]: each["description"] for each in client.request("tools/list", {})["result"]["tools"]}
    assert "whole fleet" in described["add_lesson"] and both.find("insulin", user_id="alice")


def test_the_summary_labels_rules_counts_those_left_out_and_keeps_an_allergy(pod):
    pod.save("nuts", "Allergic to peanuts")
    pod.save("tone", "Never use emoji")
    for number in range(32):
        pod.save(f"rule-{number}", f"Always run check {number}", certainty=0.9, project="api")
    whole, web = pod.get_pod_summary(), pod.get_pod_summary(project="web")
    assert whole["rules"][0]["key"] == "nuts" and "tone" in keys_of(whole["rules"])
    assert [each.get("project") for each in whole["rules"]].count("api") == 28
    assert (whole["rules_left_out"], whole["projects"]) == (4, {"api": 32})
    assert keys_of(web["rules"]) == ["nuts", "tone"] and "rules_left_out" not in web


def test_the_shell_shows_and_takes_a_project(both, home):
    assert "PROJECT" in (shown := pod_command(home, "show", "ana", "--project", "web").stdout) and "pytest" not in shown
    assert "needs `key`" in pod_command(home, "delete", "ana", "--project", "web", "--yes").stderr
    assert pod_command(home, "delete", "ana", "test-command", "--project", "web").returncode == 0
    assert owned(both.get_events()["events"]) == [("", "before-tests"), ("api", "test-command")]


def test_an_export_keeps_projects(both):
    both.link("test-command", "RELATED_TO", "test-command", source_project="api", target_project="web")
    exported = both.export_pod()
    importing.restore(both.service.pods, "ana", exports.check(exported), lambda done, total: None, replace=True)
    assert both.export_pod() == exported and exported["links"][0]["target_project"] == "web"


@pytest.mark.parametrize("stored", ["pod.db", "pod-export.json"])
def test_release_2s_events_take_their_project_from_meta_and_the_rest_are_global(stored, pod, home):
    file = FIXTURES / "release-2-pod" / stored
    if stored == "pod.db":
        home.mkdir()
        shutil.copyfile(file, home / "pod.db")
    else:
        importing.restore(pod.service.pods, "ana", importing.read(str(file)), lambda done, total: None, replace=False)
    in_projects = [each for each in pod.get_events()["events"] if "project" in each]
    assert owned(in_projects) == [("api", "old-test-command"), ("api", "test-command")]
    pod.save("test-command", "Run the tests with npm test", project="web")
    (kept,) = pod.get_events(key="test-command", project="api", include_history=True)["events"]
    assert (len(kept["history"]), len(kept["observations"])) == (2, 1) and in_projects[1]["superseded"]
    assert len(pod.get_resources(key="test-command", project="api")["resources"]) == 1
    assert len(pod.get_event_cluster(key="test-command", project="api")["events"]) == 3
    assert "no-force-push" in keys_of(pod.get_pod_summary(project="web")["rules"])
