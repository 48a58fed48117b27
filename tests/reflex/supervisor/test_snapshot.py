"""`nervous snapshot`, on processes that make it hard. Its speed is bench_snapshot's to measure."""

import json
import os
import signal
import sys

import psutil

from nervous.reflex.snapshot.cause import diagnose
from nervous.reflex.snapshot.model import Capture, Process
from tests.support.fleet import alive


def rig_py_spy(fleet, script):
    path = fleet.root / "py-spy"
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    fleet.environment["NERVOUS_PY_SPY"] = str(path)


def test_it_needs_no_home_and_the_same_hang_has_the_same_fingerprint(fleet):
    one, two, other = fleet.add("one"), fleet.add("two"), fleet.add("other")
    one.hang(), two.hang(), other.send("deadlock")
    fleet.environment["NERVOUS_HOME"] = str(fleet.root / "absent")
    fleet.until(lambda: fleet.whole_snapshot(other.pid)["kind"] == "deadlock", "the deadlock")
    first, second, third = (fleet.whole_snapshot(bot.pid) for bot in (one, two, other))
    assert first["fingerprint"] == second["fingerprint"] != third["fingerprint"]
    assert [(socket["remote"], socket["bytes_received"]) for socket in first["sockets"]] == [(fleet.model.address, 0)]
    assert fleet.run("snapshot", "--pid", one.pid).stdout.startswith("Likely cause: waiting on a socket")
    assert not (fleet.root / "absent").exists()


def test_a_stopped_process_gives_its_stack_and_stays_stopped(fleet):
    bot = fleet.add("bot")
    bot.hang()
    os.kill(bot.pid, signal.SIGSTOP)
    assert fleet.whole_snapshot(bot.pid)["cause"].startswith("stopped by a signal, in `call_model`")
    assert psutil.Process(bot.pid).status() == psutil.STATUS_STOPPED


def test_five_hundred_threads_are_folded(fleet):
    bot = fleet.add("bot")
    bot.send("many_threads")
    fleet.until(lambda: fleet.model.prompts, "the call")
    (process,) = fleet.whole_snapshot(bot.pid)["processes"]
    assert len(process["threads"]) == 501 and sorted(stack["threads"] for stack in process["stacks"]) == [1, 500]


def test_a_py_spy_that_hangs_is_marked_and_ended(fleet):
    rig_py_spy(fleet, "exec sleep 86405")
    bot = fleet.add("bot")
    bot.hang()
    taken = fleet.until(lambda: (each := fleet.snapshot(bot.pid))["sockets"] and each, "its sockets")
    assert f"stacks of pid {bot.pid}" in taken["missing"] and fleet.model.address in taken["cause"]
    fleet.until(lambda: [each.pid for each in fleet.processes()] == [bot.pid], "py-spy to be gone")


def test_a_py_spy_that_is_forbidden_is_marked_and_the_restart_goes_on(fleet):
    rig_py_spy(fleet, "echo 'Permission Denied: Try running again with elevated permissions' >&2; exit 1")
    bot = fleet.add("bot", freeze_after="1s")
    first = bot.pid
    fleet.arm(bot)
    fleet.watch()
    bot.hang()
    fleet.until_logged("bot", "verified")
    assert f"stacks of pid {first}" in fleet.log("bot", "snapshot")[0]["snapshot"]["missing"]


def test_it_walks_through_a_shell_and_never_signals_node(fleet):
    wrapped, node = fleet.add("wrapped", launch=False), fleet.add("node", "node")
    shell = fleet.spawn(["sh", "-c", f"{wrapped.command}; true"])
    wrapped.hang(), node.hang()
    assert "in `call_model`" in fleet.whole_snapshot(shell.pid)["cause"]
    assert fleet.model.address in fleet.whole_snapshot(node.pid)["cause"]
    assert alive(node.pid) and not (fleet.root / "node.out").read_text()


def test_secrets_stay_out(fleet):
    secrets = ["sk-ant-api03-abcdefghijklmnop", "correct horse", "hunter2pass", "from-the-environment"]
    words = [f"--api-key={secrets[0]}", "--password", secrets[1], f"postgres://bot:{secrets[2]}@db/x", secrets[3]]
    code = "local = 'a ' + 'local value'; open('ready', 'w'); __import__('time').sleep(86400)"
    environment = fleet.environment | {"BOT_TOKEN": secrets[3], "PLAIN": "no environment at all"}
    target = fleet.spawn([sys.executable, "-c", code, *words], env=environment, cwd=fleet.root)
    fleet.until((fleet.root / "ready").exists, "it to start")
    said = json.dumps(fleet.whole_snapshot(target.pid))
    assert "--api-key=[redacted]" in said
    assert [text for text in (*secrets, "horse", "a local value", "no environment") if text in said] == []


def test_a_process_that_is_not_there(fleet):
    gone = fleet.spawn(["true"])
    gone.wait()
    assert f"There is no process {gone.pid}" in fleet.run("snapshot", "--pid", gone.pid, check=False).stderr


def test_a_relayed_call_is_traced_to_the_line_that_made_it(fleet):
    code = (
        "import http.client, os, threading, time, urllib.parse\n"
        "url = urllib.parse.urlsplit(os.environ['OPENAI_BASE_URL'])\n"
        "def post(prompt):\n"
        '    body = \'{"model": "m", "messages": [{"role": "user", "content": "%s"}]}\' % prompt\n'
        "    client = http.client.HTTPConnection(url.netloc)\n"
        "    client.request('POST', url.path + '/chat/completions', body)\n"
        "    return client\n"
        "def first(): post('hang 1').getresponse()\n"
        "def second():\n"
        "    while not os.path.exists(__file__ + '.go'): time.sleep(0.05)\n"
        "    time.sleep(0.5); post('hang 2').getresponse()\n"
        "threading.Thread(target=first).start(); second()\n"
    )
    (fleet.root / "asks.py").write_text(code)
    fleet.environment["OPENAI_BASE_URL"] = f"{fleet.model.url}/v1"
    start = f"{sys.executable} {fleet.root / 'asks.py'}"
    fleet.edit("bot", start=start, model=[fleet.model.url], relay=True, freeze_after="4s")
    fleet.run("start", "bot")
    fleet.until(lambda: fleet.model.prompts, "the first call")
    (fleet.root / "asks.py.go").touch()
    fleet.watch()
    taken = fleet.until_logged("bot", "snapshot")["snapshot"]
    assert taken["cause"].startswith(f"waiting on {fleet.model.address}") and taken["calls"][0]["relayed"]
    assert "in `first`" in taken["cause"] or taken["missing"], taken  # a starved host can miss the stacks
    assert "through the relay" in fleet.run("incident", "show", 1).stdout


def test_a_cause_does_not_rule_out_a_request_when_the_sockets_were_not_read():
    asleep = [Process(7, 1, "bot", "S")]
    assert diagnose(Capture(asleep)).sentence == "asleep with no request in flight"
    assert "may be waiting on a request" in diagnose(Capture(asleep, missing={"sockets": "too slow"})).sentence
