"""The supervisor's record over MCP, after a real hang."""

import json
from contextlib import closing

import pytest

from nervous.common.errors import NervousError
from nervous.reflex.store import audit
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor import signal_pages
from tests.pod.wire import StdioClient

ENTRY_FIELDS = {"seq", "time", "daemon", "kind", "incident", "hash"}
STATUS_FIELDS = {"daemons", "last_cycle", "age_s", "cycles_stopped", "stop", "outage", "undelivered_pages"}
INCIDENT_FIELDS = {"id", "daemon", "state", "opened_at", "closed_at", "evidence", "cause", "action", "outcome"}
INCIDENT_FIELDS |= {"story", "work"}


def test_a_hang_is_told_without_what_the_daemon_said(fleet):
    transcript = fleet.root / "session.jsonl"
    transcript.write_text('{"type":"user","message":{"role":"user","content":"the merger is on Tuesday"}}\n')
    bot = fleet.add("bot", transcript=str(transcript))
    fleet.watch()
    bot.hang()
    fleet.until_logged("bot", "would_restart")
    fleet.stop_watching()
    log = fleet.log()
    assert "merger" in json.dumps(log)

    with closing(StdioClient.for_pod(fleet.home.root)) as client:
        status = client.call("get_fleet_status")
        (incident,) = client.call("get_incidents", daemon="bot")["incidents"]
        detail = client.call("get_incident", incident=incident["id"])
        entries, cursor = [], None
        while cursor or not entries:
            page = client.call("get_audit_log", limit=2, cursor=cursor)
            entries, cursor = entries + page["entries"], page["next_cursor"]
        snapshots = client.call("get_audit_log", kind="snapshot", daemon="bot", since="1h ago")["entries"]
        resources = [
            json.loads(
                client.request("resources/read", {"uri": f"nervous://fleet/{name}"})["result"]["contents"][0]["text"]
            )
            for name in ("status", "audit", "incidents")
        ]

    assert status.keys() >= STATUS_FIELDS and status["cycles_stopped"]
    assert [(each["name"], each["state"], each["mode"]) for each in status["daemons"]] == [("bot", "FROZEN", "shadow")]
    assert status["daemons"][0]["signals"] == []
    assert incident["story"] == json.loads(fleet.run("incident", "show", str(incident["id"]), "--json").stdout)["story"]
    assert incident.keys() >= INCIDENT_FIELDS and incident["action"] == "would_restart"
    assert detail["incident"] == incident and detail["snapshot"]["pid"] == bot.pid
    assert [each["seq"] for each in entries] == [each["seq"] for each in reversed(log)]
    assert all(each.keys() >= ENTRY_FIELDS for each in entries) and len(snapshots) == 1
    assert resources[2]["incidents"] == [incident]
    assert "merger" not in json.dumps([status, detail, entries, resources])
    assert fleet.log() == log


def test_without_a_fleet_the_answers_are_empty_and_nothing_is_made(pod, home):
    for tool, field in (("get_fleet_status", "daemons"), ("get_audit_log", "entries"), ("get_incidents", "incidents")):
        assert pod.service.call(tool, {})[field] == []
    with pytest.raises(NervousError, match="no incident 3"):
        pod.service.call("get_incident", {"incident": 3})
    assert not home.exists()


def test_a_damaged_record_leaks_nothing_and_leaves_the_pods_working(pod):
    home = pod.service.home
    with Store.open(home) as store:
        for (trigger,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            store.execute(f"DROP TRIGGER {trigger}")
        audit.append(store, "paused", "bot")
        store.execute('UPDATE audit SET data = \'{"transcript_tail": ["merger\'')
    (entry,) = pod.service.call("get_audit_log", {})["entries"]
    assert entry.keys() == ENTRY_FIELDS
    home.database.write_text("not a database" * 100)
    with pytest.raises(NervousError, match=r"nervous\.db"):
        pod.service.call("get_fleet_status", {})
    assert pod.save("k")["key"] == "k"


def test_no_tool_can_act_on_a_daemon(pod):
    fleet_tools = [tool for tool in pod.service.tools.values() if tool.scope.value == "fleet"]
    writing = {tool.name for tool in fleet_tools if tool.effect.value != "reads"}
    assert writing == {"add_lesson", "record_belief", "record_prediction", "grade_prediction"}


def test_a_page_is_told_without_the_daemons_last_output(pod):
    body = "\n".join(["It keeps crashing.", *signal_pages._last_outputs(["bot"], lambda name: "the merger"), "Look."])
    with Store.open(pod.service.home) as store:
        audit.append(store, "page", "bot", None, {"body": body})
    told = json.dumps(pod.service.call("get_audit_log", {}))
    assert "merger" in body and "merger" not in told and "It keeps crashing.\\nLook." in told
