"""The audit log, against someone with write access to the database."""

import json
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing

import pytest

from nervous.reflex.paging import page
from nervous.reflex.paging.page import Page
from nervous.reflex.store import audit, chain, incidents, packing
from nervous.reflex.store.database import FORMAT, Store

SECRET = "tell-no-one-42"


@pytest.fixture
def logged(fleet):
    with Store.open(fleet.home) as store:
        for number in range(1, 6):
            audit.append(store, "state", "bot", data={"state": "FROZEN", "reason": f"reason {number}"})
        audit.append(store, "snapshot", "bot", data={"took_s": 0.1, "snapshot": {"cause": f"ran --with {SECRET}"}})
        audit.append(store, "kill", "bot")
    assert "intact. Entries: 7" in fleet.run("audit", "verify").stdout
    return fleet


def tamper(fleet, sql):
    with closing(sqlite3.connect(fleet.home.database)) as database:
        database.executescript(sql)


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("UPDATE audit SET data = replace(data, 'FROZEN', 'IDLE') WHERE seq = 2", "entry 2"),
        ("UPDATE audit SET time = '2001' WHERE seq = 7", "entry 7"),
        ("UPDATE audit SET daemon = NULL WHERE seq = 1", "entry 1"),
        ("UPDATE audit SET data = x'ff' WHERE seq = 6", "entry 6"),
        ("DELETE FROM audit WHERE seq = 1", "entry 1 is missing"),
        ("DELETE FROM audit WHERE seq = 3", "entry 3 is missing"),
        ("DELETE FROM audit WHERE seq > 5", "entries 6 to 7 are missing"),
        ("DELETE FROM audit", "entries 1 to 7 are missing"),
        ("UPDATE snapshots SET body = '{}'", "snapshot of entry 6 is changed"),
        ("DELETE FROM snapshots", "snapshot of entry 6 is missing"),
    ],
)
def test_an_edit_a_removal_or_a_cut_fails_and_later_entries_do_not_heal_it(logged, sql, said):
    tamper(logged, sql)
    for _ in range(2):
        done = logged.run("audit", "verify", check=False)
        assert done.returncode == 1 and said in done.stderr
        logged.run("log")
        with Store.open(logged.home) as store:
            for _ in range(8):
                audit.append(store, "state", "bot")


def test_a_cut_with_the_head_removed_fails_too(logged):
    tamper(logged, "DELETE FROM audit WHERE seq = 7")
    logged.home.audit_head.unlink()
    assert logged.run("audit", "verify", check=False).returncode == 1
    with Store.open(logged.home) as store:
        audit.append(store, "state", "bot")
    assert json.loads(logged.run("audit", "verify", "--json", check=False).stdout)["intact"] is False


def test_an_accepted_break_does_not_hide_the_next(logged):
    tamper(logged, "DELETE FROM audit WHERE seq = 3")
    logged.run("audit", "accept", "--why", "a bad sector")
    assert "entry 3 is missing" in logged.run("audit", "verify").stdout
    tamper(logged, "UPDATE audit SET kind = 'x' WHERE seq = 5")
    assert logged.run("audit", "verify", check=False).returncode == 1


def test_a_redacted_secret_is_gone_from_the_files_and_the_chain_holds(logged):
    assert "entries 6" in logged.run("audit", "redact", given=f"{SECRET}\n").stdout
    logged.run("audit", "verify")
    assert logged.kinds()[-1] == "redacted" and "ran --with [redacted]" in logged.run("log").stdout
    assert not [path for path in logged.home.root.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_writers_at_once_make_one_chain(fleet):
    code = (
        "from nervous.common.home import Home; from nervous.reflex.store import audit\n"
        "from nervous.reflex.store.database import Store\n"
        "store = Store.open(Home.find(), wait_s=120)\nfor _ in range(25): audit.append(store, 'state', 'bot')"
    )
    writers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert "Entries: 100" in fleet.run("audit", "verify").stdout


def test_the_log_s_filters(logged):
    def seqs(*flags):
        return [json.loads(line)["seq"] for line in logged.run("log", "--json", *flags).stdout.splitlines()]

    assert seqs() == seqs("--daemon", "bot", "--since", "1d ago") == [1, 2, 3, 4, 5, 6, 7]
    assert seqs("--kind", "kill", "--kind", "Snapshot") == seqs("-n", 2) == [6, 7]
    assert seqs("--daemon", "' OR 1=1 --") == seqs("--since", "2999-01-01") == []


def test_a_newer_format_is_refused_and_left_alone(logged):
    tamper(logged, f"PRAGMA user_version = {FORMAT + 1}")
    before = logged.home.database.read_bytes()
    for command in ("log", "status", "tick", "init"):
        assert "Upgrade nervous" in logged.run(command, check=False).stderr
    assert logged.home.database.read_bytes() == before


@pytest.fixture
def with_incident(fleet):
    fleet.edit("bot", start="sleep 999")
    taken = {"cause": "a socket", "fingerprint": "f", "state": "FROZEN", "reason": "silent", "waiting": []}
    with Store.open(fleet.home) as store:
        audit.append(store, "incident", "bot", 1, {"state": "FROZEN", "reason": "silent"})
        audit.append(store, "snapshot", "bot", 1, {"snapshot": taken})
        audit.append(store, "would_restart", "bot", 1)
    fleet.run("audit", "verify")
    return fleet


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("UPDATE incidents SET cause = 'nothing', review = 'right'", "differs from the log in its cause, review"),
        ("DELETE FROM incidents", "incident 1 is missing from its table"),
        ("UPDATE incidents SET id = 2, review = 'right'", "incident 2 is missing from the log"),
    ],
)
def test_a_changed_incident_is_caught_stops_arming_and_is_restored_from_the_log(with_incident, sql, said):
    for _ in range(2):
        tamper(with_incident, sql)
        assert said in with_incident.run("audit", "verify", check=False).stderr
        assert "nervous audit verify" in with_incident.run("arm", "bot", "--yes", check=False).stderr
        with_incident.run("audit", "accept", "--why", "a test")
    with Store.read(with_incident.home) as store:
        assert chain.verify(store).intact
        assert [(each.id, each.cause, each.needs_review) for each in incidents.find(store)] == [(1, "a socket", True)]


def test_redaction_reaches_every_kind_of_entry_and_the_readings_and_hides_no_later_edit(fleet):
    (fleet.root / "pid").write_text(str(fleet.spawn(["sleep", "999"]).pid))
    fleet.edit("bot", pidfile=str(fleet.root / "pid"), pending_command="sh -c 'cat said >&2; exit 1'")
    (fleet.home.root / "said").write_text(f"it broke on {SECRET}")
    for interval in ("5s", "6s"):  # new rules pack the readings so far
        fleet.edit("bot", freeze_after=interval)
        fleet.run("tick")
    (fleet.home.root / "said").unlink()
    with Store.open(fleet.home) as store:
        audit.append(store, "incident", "bot", 9, {"state": "UNKNOWN", "reason": f'"{SECRET}"'})
        page.log(store, Page("unknown", "A title", SECRET, "nothing").as_json(), queue=True)
        packed = "SELECT changes FROM blocks WHERE changes IS NOT NULL"
        assert any(SECRET.encode() in zlib.decompress(blob) for (blob,) in store.execute(packed))
    fleet.run("audit", "redact", given=SECRET)
    with Store.read(fleet.home) as store:
        assert not any(SECRET in repr(packing.unpack_changes(blob)) for (blob,) in store.execute(packed))
    assert not [path for path in fleet.home.root.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    fleet.run("tick")
    fleet.run("audit", "verify")
    tamper(fleet, "UPDATE audit SET data = replace(data, 'redacted', 'edited') WHERE kind = 'page'")
    assert "does not match its hash" in fleet.run("audit", "verify", check=False).stderr
