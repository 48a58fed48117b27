"""Export, import and erasure."""

import codecs
import json
from contextlib import closing

import pytest

from nervous.common.errors import NervousError
from pod_server.transfer import exports
from tests.pod.tour import READS, WRITES, fill
from tests.pod.wire import LocalPod, pod_command

DEPEND_ON_THE_CLOCK = ("get_pod_summary", "get_convergence_report")


def test_export_then_import_restores_a_pod_exactly(pod, home, tmp_path):
    fill(pod)
    assert pod_command(home, "export", "ana", "-o", tmp_path / "ana.json").returncode == 0
    assert json.loads((tmp_path / "ana.json").read_text()) == pod.export_pod()
    assert pod_command(tmp_path / "new", "import", tmp_path / "ana.json").returncode == 0
    with closing(LocalPod(tmp_path / "new")) as copy:
        for tool, arguments in READS:
            assert tool in DEPEND_ON_THE_CLOCK or getattr(copy, tool)(**arguments) == getattr(pod, tool)(**arguments)
        # It goes on learning as the original does: this repeats the last correction.
        assert len({each.learn("python", "decrease", 0.3)["certainty"] for each in (pod, copy)}) == 1


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: b'{"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": %s}}' % text.encode(),
    ],
    ids=["notepad", "powershell", "curl"],
)
def test_an_export_imports_as_people_save_it(pod, home, saved):
    original = fill(pod).export_pod()
    pod.delete_pod(confirm=True)
    done = pod_command(home, "import", "-", stdin=saved(json.dumps(original, indent=2, ensure_ascii=False)))
    assert (done.stderr, pod.export_pod()) == ("", original)


def test_import_replaces_a_pod_only_when_told_to(pod, home):
    original = fill(pod).export_pod()
    document = json.dumps(original).encode()
    pod.save("later")
    assert "--replace" in pod_command(home, "import", "-", stdin=document).stderr
    assert "not a JSON export" in pod_command(home, "import", "-", "--replace", stdin=document[:-9]).stderr
    pod_command(home, "import", "-", "--pod", "copy", stdin=document)
    assert pod.find("later") and pod.find("python", user_id="copy")
    pod_command(home, "import", "-", "--replace", stdin=document)
    assert pod.export_pod() == original and not pod.find("later")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda export: export.update(format_version=3), "Upgrade nervous"),
        (lambda export: export.pop("format"), "not an export"),
        (lambda export: export.pop("links"), "`links` must be a list"),
        (lambda export: export["events"][1].update(value=7), r"events\[1\]: `value` must be"),
        (lambda export: export["events"][0].update(created_at="March"), "must be a time"),
        (lambda export: export["events"].append(export["events"][0]), r"same key, signal_type, project as events\[0\]"),
    ],
)
def test_a_spoiled_export_is_refused_with_the_place(pod, spoil, words):
    export = fill(pod).export_pod()
    spoil(export)
    with pytest.raises(NervousError, match=words):
        exports.check(export)


def test_after_delete_pod_its_text_is_nowhere_in_the_files(server):
    def traces():
        words = (
            b"quokka",
            "Núñez".encode(),
            "订单".encode(),
            b"asyncio",
            b"backend",
            b"nightli",
            b"Cargo",
            b"zanzibar",
        )
        return {word for file in server.home.iterdir() for word in words if word in file.read_bytes()}

    key = server.key("--pod", "quokka")
    note = {"key": "k", "signal_type": "claim", "value": 1}
    for name, arguments in WRITES:
        server.call(key, name, user_id="quokka", **arguments)
        server.call(server.admin, "save_event", user_id="staying", **note, gloss=f"Saved after {name}")
    for gloss in ("zanzibar " * 2000, "since overwritten"):
        server.call(key, "save_event", user_id="quokka", **note, gloss=gloss)
    staying = server.call(server.admin, "export_pod", user_id="staying")
    assert len(traces()) == 8
    assert server.call(key, "delete_pod", user_id="quokka", confirm=True)["structuredContent"]["deleted"]
    assert traces() == set()
    assert server.call(server.admin, "export_pod", user_id="staying") == staying
