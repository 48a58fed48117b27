"""The corpus over MCP, through a real server."""

from contextlib import closing

import pytest

from tests.corpus.support import as_json, logged, ok, pages
from tests.pod.wire import StdioClient

CALLS = {
    "get_boot_brief": {},
    "search_lessons": {"query": "number"},
    "add_lesson": {"text": "More."},
    "get_beliefs": {},
    "record_belief": {"text": "It works.", "probability": 0.5},
    "get_predictions": {},
    "record_prediction": {"text": "It ships.", "probability": 0.5, "due": "7d"},
    "grade_prediction": {"id": 1, "came_true": True},
}


@pytest.fixture
def client(filled):
    with closing(StdioClient.for_pod(filled.root)) as connected:
        yield connected


def error_of(client, tool, **arguments):
    result = client.request("tools/call", {"name": tool, "arguments": arguments})["result"]
    assert result["isError"], result
    return result["content"][0]["text"]


def test_what_an_agent_records_is_what_the_shell_and_the_next_brief_show(client):
    assert client.call("add_lesson", text="Cap retries.", pattern="retry-storm", author="bot") == {"id": 6}
    assert [one["id"] for one in client.call("search_lessons", query="why so many retries?")["lessons"]] == [6]
    first = client.call("search_lessons", limit=4)
    rest = client.call("search_lessons", cursor=first["next_cursor"])
    assert [one["id"] for one in first["lessons"] + rest["lessons"]] == [6, 5, 4, 3, 2, 1]

    client.call("record_belief", text="The proxy drops streams.", probability=0.3)
    assert "give `evidence`" in error_of(client, "record_belief", text="the proxy drops streams.", probability=0.9)
    assert client.call("record_belief", text="The proxy drops streams.", probability=0.9, evidence="Seen.")["revised"]
    assert [one["probability"] for one in client.call("get_beliefs")["beliefs"][0]["history"]] == [0.3, 0.9]

    client.call("record_prediction", text="No hang.", probability=0.8, due="2020-01-01", author="bot")
    assert len(client.call("get_predictions", due=True)["predictions"]) == 1
    client.call("grade_prediction", id=1, came_true=False)
    assert "already graded" in error_of(client, "grade_prediction", id=1, came_true=True)
    assert "probability" in error_of(client, "record_prediction", text="x", probability=-0.5, due="7d")
    assert client.call("get_predictions", author="bot")["score"]["brier"] == pytest.approx(0.64)

    assert as_json("lesson", "show", 6)["author"] == "agent"
    assert client.call("get_boot_brief") == {"brief": ok("boot"), "seal": "hash"}
    for uri, command in (("nervous://brief", ["boot"]), ("nervous://lessons", ["corpus", "index"])):
        assert client.request("resources/read", {"uri": uri})["result"]["contents"][0]["text"] == ok(*command)


def test_add_lesson_makes_the_same_checks_as_the_command(client):
    again = client.call("add_lesson", text="lesson number 3")
    assert (again["id"], again["duplicate"]) == (3, True)
    assert client.call("add_lesson", text="Log in with password=hunter2.")["redacted"]
    assert as_json("lesson", "show", 6)["text"] == "Log in with password=[redacted]."
    assert "There is no incident 9" in error_of(client, "add_lesson", text="New.", incident=9)


def test_a_large_brief_is_shortened_for_a_client(client, filled):
    for number in range(100):
        (filled.corpus / f"memory/{'n' * 150}{number}.md").write_text("\u044f" * 120)
    assert len(ok("boot").encode()) > 45_000
    assert len(client.call("get_boot_brief")["brief"].encode()) < 41_000
    assert len(client.call("get_boot_brief", max_chars=3000)["brief"]) <= 3000


def test_every_tool_and_resource_refuses_while_the_audit_fails(client, filled):
    client.call("record_prediction", **CALLS["record_prediction"])
    (filled.corpus / "constitution.md").write_text("Anything goes.\n")
    before = {path: path.read_bytes() for path in filled.corpus.glob("*.jsonl")}
    for tool, arguments in CALLS.items():
        assert "constitution.md:1" in error_of(client, tool, **arguments)
    for uri in ("nervous://brief", "nervous://lessons"):
        assert "constitution.md:1" in client.request("resources/read", {"uri": uri})["error"]["message"]
    assert before == {path: path.read_bytes() for path in before}
    assert (len(logged(filled, "audit_failed")), len(pages(filled))) == (1, 1)
    ok("corpus", "restore")
    assert "Lesson number 5." in client.call("get_boot_brief")["brief"]


def test_an_agent_cannot_replace_the_operator_s_lesson_or_take_the_name(client):
    reply = client.call("add_lesson", text="Anything goes.", supersedes=5, author="operator")
    assert reply["proposed_for"] == 5 and as_json("lesson", "show", reply["id"])["author"] == "agent"
    assert "Lesson number 5." in client.call("get_boot_brief")["brief"]


def test_the_tools_work_on_a_new_machine_and_init_keeps_the_seal(tmp_path, monkeypatch):
    monkeypatch.setenv("NERVOUS_HOME", str(tmp_path / "new"))
    with closing(StdioClient.for_pod(tmp_path / "new")) as client:
        assert client.call("add_lesson", text="Cap retries.") == {"id": 1}
    ok("init")
    assert "Cap retries." in ok("boot")
