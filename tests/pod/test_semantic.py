"""Search by meaning, with the real model from the Hugging Face Hub."""

import json
import shutil
import sys
from contextlib import closing
from statistics import mean

import pytest

from nervous.common.errors import NervousError
from pod_server import semantic_setup
from tests.pod import recall_sets
from tests.pod.wire import LocalPod, StdioClient, environment, pod_command

pytest.importorskip("onnxruntime")
QUESTION = "What medication is she on?"
ANSWER = "Takes levothyroxine every morning"


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("downloaded")
    done = pod_command(home, "semantic", "enable")
    assert "Xenova/all-MiniLM-L6-v2" in done.stdout, done.stderr
    (folder,) = (home / "models").iterdir()
    return str(folder)


@pytest.fixture
def meaning(pod, model_folder):
    semantic_setup.enable(pod.service.pods, model_folder)
    return pod


def call_on(pod):
    return lambda tool, **arguments: getattr(pod, tool)(**arguments)


def test_the_held_out_questions_and_changed_facts(meaning):
    scored = recall_sets.score_search(call_on(meaning), recall_sets.load("tuning-3"))
    assert mean([*scored["literal"].values(), *scored["paraphrased"].values()]) >= 0.85
    assert mean(scored["current above stale"].values()) >= 0.8


def test_the_held_out_contradictions_and_syntheses(meaning):
    scored = recall_sets.score_pairs(call_on(meaning), recall_sets.load("tuning-3"))
    assert all(mean(cases.values()) >= 0.5 for cases in scored.values()), scored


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


@pytest.mark.parametrize("spoil", [shutil.rmtree, lambda folder: (folder / "model.onnx").write_bytes(b"cut")])
def test_a_missing_or_damaged_model_falls_back_to_words_and_says_so(meaning, home, spoil):
    spoil(next((home / "models").iterdir()))
    meaning.save("thyroid", ANSWER)
    reply = meaning.get_relevant_context(query="levothyroxine")
    assert reply["results"] and "by words alone" in reply["note"]
    assert semantic_setup.status(meaning.service.pods)["waiting"] == 1
    semantic_setup.enable(meaning.service.pods, None)
    meaning.update_session()  # Any write embeds a few of the entries that wait.
    assert meaning.find(QUESTION) == ["thyroid"]


def test_without_the_extra_a_server_searches_by_words_and_says_so(meaning, home):
    meaning.save("thyroid", ANSWER)
    script = "import sys; sys.modules.update(numpy=None, onnxruntime=None); from nervous.cli import main; main()"
    with closing(StdioClient([sys.executable, "-c", script, "pod", "serve"], environment(home))) as client:
        reply = client.call("query_pod", user_id="ana", query="levothyroxine")
    assert reply["results"] and "nervous-system[semantic]" in reply["note"]


def test_a_model_that_cannot_run_is_refused_and_the_old_one_stays(meaning, model_folder, tmp_path):
    broken = shutil.copytree(model_folder, tmp_path / "broken")
    (broken / "model.onnx").write_text("not a model")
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
