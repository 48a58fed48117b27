import socket
import sqlite3

import pytest

from nervous.common.home import Home
from nervous.operate.doctor import calls, records
from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_fleet
from nervous.reflex.core.reading import Reading
from nervous.reflex.sensors.calls import addresses
from nervous.reflex.sensors.sockets import borrow
from tests.support.calls import BareModel, Caller


@pytest.fixture
def bare():
    made = BareModel()
    yield made
    made.close()


def sleeper(fleet, name, variables=(), **entry):
    process = fleet.spawn(["env", "-i", *variables, "/bin/sleep", "600"])
    (fleet.root / f"{name}.pid").write_text(f"{process.pid}\n")
    fleet.edit(name, pidfile=str(fleet.root / f"{name}.pid"), start="sleep 600", **entry)
    return process.pid


def said(report, severity, check, daemon):
    wanted = (severity, check, daemon)
    found = (each for each in report.findings if (each["severity"], each["check"], each["daemon"]) == wanted)
    return " ".join(f"{each['message']} {each['fix']}" for each in found)


def test_models_proxies_channels_and_a_stopped_daemon(fleet, doctor, bare):
    Caller(fleet, bare, "bot", "threads", channels=[bare.url, "tcp://127.0.0.1:1"]).ask("silent")
    sleeper(fleet, "found", [f"OPENAI_BASE_URL={bare.url}/v1"], model="auto")
    sleeper(fleet, "lost", model="auto")
    proxied = ["OPENAI_BASE_URL=https://localhost:2", f"HTTPS_PROXY=http://user:secret@{bare.address}"]
    sleeper(fleet, "proxied", proxied, model="auto")
    sleeper(fleet, "named", proxied, model="https://localhost:2")
    Caller(fleet, bare, "astray", "recv", model="http://127.0.0.1:2").ask("silent")
    sleeper(fleet, "resting")
    fleet.run("stop", "resting")

    report = doctor(fleet, "--no-page")
    assert bare.address in report.text("ok", "model", "bot") and "can be cut" in report.text("ok", "cut", "bot")
    assert "same address" in report.text("warning", "model", "bot")
    assert bare.address in report.text("ok", "channels", "bot")
    assert "127.0.0.1:1 " in report.text("warning", "channels", "bot")
    assert f"`model: auto` finds {bare.url}" in said(report, "ok", "model", "found")
    assert "finds no model" in report.text("problem", "model", "lost")
    for name in ("proxied", "named"):
        assert f"its proxy {bare.url}" in said(report, "ok", "model", name)
        assert "none is cut" in report.text("warning", "cut", name)
    assert bare.address in report.text("warning", "unwatched", "astray")
    assert "No call has been seen" in report.text("warning", "unwatched", "found")
    assert not said(report, "warning", "unwatched", "bot")
    assert "nervous start resting" in report.text("ok", "process", "resting")
    assert "secret@" not in str(report.json) and not said(report, "problem", "work", "bot")


def check(fleet, name, members):
    return list(
        calls.findings(
            load_fleet(fleet.home).daemon(name), members, addresses.Addresses(None), Reading(), call_seen=True
        )
    )


def test_a_name_that_does_not_resolve(fleet, monkeypatch):
    def fail(host):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(addresses, "look_up", fail)
    fleet.edit("bot", start="./bot", model="https://model.invalid", channels="wss://chat.invalid")
    model, channel = check(fleet, "bot", {})
    assert (model.severity, channel.severity) == ("problem", "problem")
    assert "model.invalid does not resolve (Name or service not known)" in model.message and "`channels`" in channel.fix


def test_what_stands_in_the_way_of_a_cut(fleet, bare, monkeypatch):
    members = {sleeper(fleet, "bot", model=bare.url): 0}
    monkeypatch.setattr(borrow, "obstacle", lambda _: borrow.explain(PermissionError()))
    found = check(fleet, "bot", members)[-1]
    assert found.severity == "warning" and "ptrace permission" in found.message and "ptrace" in found.fix.lower()
    (fleet.home.root / "rulebook.yaml").write_text(DEFAULT_RULEBOOK.read_text().replace("[cut, ", "["))
    assert "do: [cut, restart, page]" in check(fleet, "bot", members)[-1].fix


def test_an_old_sqlite(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    (found,) = records.of_database(Home.find())
    assert found.severity == "problem" and "3.35" in found.message and "Upgrade libsqlite3" in found.fix
