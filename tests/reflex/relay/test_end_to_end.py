"""The relay with the real keeper, supervisor and commands around it."""

import json
import shlex
import subprocess
import sys

import psutil
import pytest

from nervous.reflex.core.policy import State
from tests.agents.standins.messages import Act, Message
from tests.support.fleet import relay_pid
from tests.support.tools import wait_for

# It asks what each file in its folder says, on a stock SDK, and writes the answer or the error beside that.
BOT = """
import pathlib, time, openai
client = openai.OpenAI(max_retries=0)
while not time.sleep(0.1):
    for question in pathlib.Path().glob("*.ask"):
        said = [{"role": "user", "content": question.read_text()}]
        question.unlink()
        try:
            stream = client.chat.completions.create(model="gpt-4o", messages=said, stream=True)
            answer = "".join(each.choices[0].delta.content or "" for each in stream if each.choices)
        except Exception as error:
            answer = type(error).__name__
        question.with_suffix(".answer").write_text(answer)
"""


@pytest.fixture
def bot(fleet, model):
    (fleet.root / "bot.py").write_text(BOT)
    fleet.environment |= {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "dummy"}
    entry = {"start": [sys.executable, "bot.py"], "cwd": str(fleet.root), "model": [model.url], "hedge_after": "1s"}
    fleet.edit("bot", **entry)

    def ask(message, wait=wait_for):
        (fleet.root / "draft").write_text(message.text)
        (fleet.root / "draft").replace(fleet.root / f"{message.id}.ask")
        answer = fleet.root / f"{message.id}.answer"
        return wait(lambda: answer.exists() and answer.read_text(), f"the answer to {message.id}")

    return ask


def listed(fleet, count):
    def lines():
        found = fleet.run("calls", "bot", "--json").stdout.splitlines()
        return len(found) >= count and [json.loads(each) for each in found]

    return wait_for(lines, f"{count} calls")


def test_an_entry_is_relayed_only_once_it_says_so_and_then_needs_no_cycle(fleet, bot):
    fleet.run("start", "bot")
    assert bot(Message("direct-1", Act.ANSWER)) == "Answered direct-1 in full"
    assert relay_pid(fleet.home) is None and "No call has gone through" in fleet.run("calls").stdout
    assert "is not relayed" in fleet.run("relay", "env", "bot", check=False).stderr

    fleet.edit("bot", relay=True, freeze_after="4s")
    assert "not pointed at the relay" in fleet.run("doctor", check=False).stdout
    fleet.run("stop", "bot")
    fleet.run("start", "bot")
    fleet.run("tick")
    fleet.run("arm", "bot", "--yes")
    assert bot(Message("stalls-1", Act.STALL)) == "Answered stalls-1 in full"
    listed(fleet, 1)
    psutil.Process(relay_pid(fleet.home)).kill()
    assert bot(Message("after-1", Act.RESET)) == "Answered after-1 in full"

    first, _ = listed(fleet, 2)
    expected = {"daemon": "bot", "model": "gpt-4o", "status": 200, "outcome": "recovered", "attempts": 2}
    assert first.items() >= (expected | {"input_tokens": 10, "output_tokens": 5, "cost_usd": 7.5e-05}).items()
    assert 1 <= first["first_token_s"] <= first["duration_s"]
    assert (
        "recovered" in fleet.run("calls").stdout
        and "a hung one is sent again" in fleet.run("doctor", check=False).stdout
    )
    fleet.run("tick")
    assert fleet.kinds("bot").count("hedge") == 2 and not fleet.log("bot", "snapshot")
    assert {page["topic"] for page in fleet.pages()} == {"test"}

    assert "Error" in bot(Message("hopeless-1", Act.STALL, once=False), fleet.tick_until)
    last = listed(fleet, 3)[-1]
    assert (last["outcome"], last["attempts"], last["error"]) == ("lost", 3, "cut")
    assert [each for each in fleet.kinds("bot") if each in ("snapshot", "cut")][:2] == ["snapshot", "cut"]


def test_a_daemon_that_another_starts_is_given_its_variables(fleet, bot):
    fleet.edit("bot", start=None, cwd=None, pidfile=str(fleet.root / "pid"), relay=True, freeze_after="2s")
    printed = fleet.run("relay", "env", "bot").stdout
    variables = dict(each.split("=", 1) for each in shlex.split(printed))
    started = fleet.spawn([sys.executable, "bot.py"], cwd=fleet.root, env=fleet.environment | variables)
    (fleet.root / "pid").write_text(str(started.pid))
    del fleet.environment["OPENAI_BASE_URL"]
    assert fleet.run("relay", "env", "bot").stdout == printed
    fleet.watch()
    bot(Message("hung-1", Act.STALL), lambda *_: None)
    fleet.until_state("bot", State.FROZEN)
    assert fleet.until_logged("bot", "would_hedge")["cause"] == "stalled" and len(fleet.model.calls()) == 1


HELPER = """
import os, socket, sys, time
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
connection, _ = server.accept()
while not os.path.exists(sys.argv[1]):
    pass
time.sleep(600)
"""


def test_a_local_model_that_computes_gets_no_second_attempt(rig, tmp_path):
    with subprocess.Popen([sys.executable, "-c", HELPER, tmp_path / "rest"], stdout=subprocess.PIPE) as helper:
        try:
            url = f"http://127.0.0.1:{int(helper.stdout.readline())}"
            bot = rig.add(url, hedge_after="2s", helpers=[f"{tmp_path}/rest"])
            call = bot.begin("hello", "ollama")
            assert bot.until_in_flight(lambda call: call.age_s > 3).attempts == 1
            (tmp_path / "rest").touch()
            bot.until_in_flight(lambda call: call.attempts > 1)
            call.close()
        finally:
            helper.kill()
