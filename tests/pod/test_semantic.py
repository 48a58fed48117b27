"""Search by meaning, with the real model. It is downloaded once, into the cache of whoever runs the tests."""

import json
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import mean

import pytest

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.operate.doctor.pod import of_model
from pod_server import semantic_setup
from pod_server.semantic import files
from pod_server.storage import settings
from tests.pod import recall_sets
from tests.pod.wire import LocalPod, StdioClient, environment, keys_of, pod_command
from tests.support.tools import wait_for

pytest.importorskip("onnxruntime")
QUESTION = "Is anything wrong with her hormones?"
ANSWER = "Takes levothyroxine every morning"


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    try:
        return files.find(Home(tmp_path_factory.mktemp("home")), files.DEFAULT)
    except files.Unavailable:
        return files.fetch(files.DEFAULT.model)


@pytest.fixture
def meaning(pod, model_folder, monkeypatch):
    """A pod as it is installed, on a machine that has the model."""
    monkeypatch.delenv(files.VARIABLE, raising=False)
    return pod


@pytest.fixture
def hub(model_folder, tmp_path, monkeypatch):
    """A machine with an empty cache, and a Hub on loopback that serves the real files unless it `is_down`."""

    class Hub(BaseHTTPRequestHandler):
        is_down, downloads = False, []

        def do_GET(self):
            revision, _, name = self.path.partition("/resolve/")[2].partition("/")
            about = {"id": files.DEFAULT.model, "sha": "0" * 40, "siblings": []}
            body = (model_folder / name).read_bytes() if name else json.dumps(about).encode()
            self.send_response_only(403 if self.is_down else 200)
            for header in {"Content-Length": len(body), "ETag": f'"{len(body)}"', "X-Repo-Commit": revision}.items():
                self.send_header(*header)
            self.end_headers()
            if self.command == "GET":
                self.downloads += [revision] * bool(name)
                self.wfile.write(body)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.delenv(files.VARIABLE, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        yield Hub
        server.shutdown()


def doctor(home):
    (finding,) = of_model(Home(home))
    return f"{finding.severity}: {finding.message}"


def test_the_held_out_questions_changed_facts_and_hints(meaning):
    scored = recall_sets.score_sets(meaning.call, recall_sets.HELD_OUT)
    assert mean([*scored["literal"].values(), *scored["paraphrased"].values()]) >= 0.9
    assert mean(scored["current above stale"].values()) >= 0.8
    assert mean(scored["hints that are right"].values()) >= 0.9 and mean(scored["marks that are right"].values()) >= 0.9


def test_contradictions_and_syntheses_are_found(meaning):
    scored = recall_sets.score_pairs(meaning.call, recall_sets.load("tuning-3"))
    assert all(mean(cases.values()) >= 0.5 for cases in scored.values()), scored


def test_config_fetches_the_pinned_model_once_for_every_home_and_mends_it(hub, home, model_folder, tmp_path):
    for each in (home, tmp_path / "second"):
        done = pod_command(each, "config", "claude-code", "--pod", "me")
        assert "Search by meaning is on" in done.stderr
    assert hub.downloads == [model_folder.name] * 2 and doctor(home).startswith("ok: The pod searches by meaning")
    entry = json.loads(done.stdout)["mcpServers"]["nervous-pod"]
    with closing(StdioClient([entry["command"], *entry["args"]], entry["env"] | {"HOME": str(tmp_path)})) as client:
        client.call("save_event", key="thyroid", signal_type="claim", value=1, gloss=ANSWER)
        assert keys_of(client.call("get_relevant_context", query=QUESTION)["results"]) == ["thyroid"]
    next(tmp_path.glob("cache/*/snapshots/*/tokenizer.json")).write_text("{}")
    assert "damaged" in doctor(home)
    assert pod_command(home, "semantic", "enable").returncode == 0 and doctor(home).startswith("ok")


def test_offline_search_is_by_words_and_says_so_until_a_server_has_fetched_the_model(hub, home, pod):
    hub.is_down = True
    done = pod_command(home, "config", "codex")
    assert done.returncode == 0 and "mcp_servers" in done.stdout and "by words alone" in done.stderr
    pod.save("thyroid", ANSWER)
    reply = pod.get_relevant_context(query="levothyroxine")
    assert reply["results"] and "by words alone" in reply["note"] and doctor(home).startswith("warning")
    hub.is_down = False
    with closing(StdioClient.for_pod(home)) as client:
        wait_for(lambda: client.call("query_pod", user_id="ana", query=QUESTION)["results"], "the model")
        assert "note" not in client.call("query_pod", user_id="ana", query=QUESTION)


def test_a_home_where_it_was_disabled_stays_so(hub, home, pod):
    semantic_setup.disable(pod.service.pods)
    assert "is off" in pod_command(home, "config", "codex").stderr and not hub.downloads
    pod.save("thyroid", ANSWER)
    assert "note" not in pod.get_relevant_context(query=QUESTION) and "turned off" in doctor(home)


def test_the_model_that_release_2_kept_in_the_home_is_used(hub, home, pod, model_folder):
    files.copy_into(Home(home), model_folder)
    stored = {"model": files.DEFAULT.model, "digest": files.DEFAULT.digest, "unrelated_cosine": 0.04, "enabled_at": ""}
    with pod.service.database.transaction(write=True) as sql:
        settings.put(sql, settings.SEMANTIC, json.dumps(stored))
    pod.save("thyroid", ANSWER)
    assert pod.find(QUESTION) == ["thyroid"] and not hub.downloads


def test_a_server_indexes_in_the_background_what_is_too_much_for_a_search_to_wait_for(meaning, monkeypatch):
    monkeypatch.setenv(files.VARIABLE, "off")
    meaning.save("thyroid", ANSWER), meaning.save("build", "The build uses CMake")
    monkeypatch.delenv(files.VARIABLE)
    monkeypatch.setattr("pod_server.pods._CAUGHT_UP", 1)
    assert "words alone" in meaning.get_relevant_context(query=QUESTION)["note"]
    with semantic_setup.kept_ready(meaning.service.pods):
        wait_for(lambda: meaning.find(QUESTION)[:1] == ["thyroid"], "its vector")


def test_enabling_indexes_what_is_there_and_a_running_server_follows(pod, home, model_folder):
    pod.save("thyroid", ANSWER)
    pod.save_life_context(context_type="diet", data={"avoids": "steak, pork and chicken"})
    assert pod.find(QUESTION) == []
    assert "2 entries indexed" in pod_command(home, "semantic", "enable", "--model", model_folder).stdout
    assert pod.find(QUESTION)[0] == "thyroid"
    assert pod.get_relevant_context(query="Is she vegetarian?")["related"][0]["kind"] == "context"
    semantic_setup.disable(pod.service.pods)
    assert pod.find(QUESTION) == [] and not (home / "models").exists()


def test_vectors_follow_another_servers_edits_and_deletions(meaning, home):
    meaning.save("k", ANSWER)
    assert meaning.find(QUESTION) == ["k"]
    with closing(LocalPod(home)) as other:
        other.delete_event(key="k")
        other.save("j", "The build uses CMake")
    assert meaning.find(QUESTION) == [] and meaning.find("compiler toolchain") == ["j"]


def test_pages_hold_each_result_once_past_the_number_compared_exactly(meaning, monkeypatch):
    monkeypatch.setattr("pod_server.semantic.vectors._COMPARED_EXACTLY", 60)
    for number in range(120):
        meaning.save(f"n{number}", f"Invoice {number} was paid")
    meaning.save("thyroid", ANSWER)
    assert meaning.find(QUESTION)[0] == "thyroid"
    found, cursor = [], None
    while cursor or not found:
        reply = meaning.query_pod(query="invoice", max_results=35, cursor=cursor)
        found, cursor = found + [each["key"] for each in reply["results"]], reply["next_cursor"]
    assert len(found) == len(set(found)) >= 120


def test_without_the_libraries_a_server_searches_by_words_and_says_so(meaning, home):
    meaning.save("thyroid", ANSWER)
    script = "import sys; sys.modules.update(numpy=None, onnxruntime=None); from nervous.cli import main; main()"
    with closing(StdioClient([sys.executable, "-c", script, "pod", "serve"], environment(home))) as client:
        reply = client.call("query_pod", user_id="ana", query="levothyroxine")
    assert reply["results"] and "needs numpy, onnxruntime" in reply["note"]


def test_a_model_that_cannot_run_is_refused_and_the_old_one_stays(meaning, model_folder, tmp_path):
    broken = files.copy_into(Home(tmp_path / "other"), model_folder)
    files.parts(broken)[0].write_text("not a model")
    with pytest.raises(NervousError, match="cannot be run"):
        semantic_setup.enable(meaning.service.pods, str(broken))
    assert semantic_setup.status(meaning.service.pods)["problem"] is None


def test_vectors_are_not_exported_and_go_with_their_pod(meaning, home):
    meaning.save("thyroid", ANSWER)
    with meaning.service.database.transaction() as sql:
        (vector,) = sql.execute("SELECT vector FROM entries").fetchone()
    export = json.dumps(meaning.export_pod())
    assert len(vector) == 384 and "vector" not in export
    meaning.delete_pod(confirm=True)
    meaning.close()
    assert not any(vector in file.read_bytes() for file in home.glob("pod.db*"))
    pod_command(home, "import", "-", stdin=export.encode())
    assert meaning.find(QUESTION) == ["thyroid"]
