"""The commands that edit fleet.yaml, as a user runs them."""

import json
import subprocess

import pytest

from nervous.operate import readiness
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.sensors.process.launches import DAEMON_VARIABLE
from nervous.reflex.store.database import Store
from tests.reflex.paging.receiver import Receiver

TEXT = "# Mine\nsoak: 72h  # long\ndaemons:\n  bot:\n    start: sleep 999  # how\n    inbox: .\n"


@pytest.fixture
def written(fleet):
    fleet.home.fleet.write_text(TEXT)
    return fleet


def test_set_changes_a_daemon_or_the_fleet_and_keeps_the_comments(written):
    written.run("set", "bot", "Freeze-After=10m", "mute=[deaf, runaway]", "start=[ -f x ] && mysql -pletmein")
    assert "would have" in written.run("set", "interval=1s", "--dry-run").stdout
    written.run("set", "soak=1h")
    written.run("set", "bot", "--unset", "inbox")
    assert written.home.fleet.read_text() == (
        "# Mine\nsoak: 1h  # long\ndaemons:\n  bot:\n    start: '[ -f x ] && mysql -pletmein'  # how\n"
        "    freeze_after: 10m\n    mute: [deaf, runaway]\n"
    )
    assert written.kinds() == ["set"] * 3 and "letmein" not in written.run("log").stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("set bot freze_after=1m", "Did you mean `freeze_after`"),
        ("set bot --unset freze_after", "Did you mean `freeze_after`"),
        ("set bot grace=1s freeze_after=soon", "freeze_after"),
        ("set bot start=", "--unset start"),
        ("set bot --unset start", "nothing says which process"),
        ("set bto grace=1s", "Did you mean `bot`"),
        ("set freeze_after=1m", "nervous set NAME"),
        ("set bot soak=1h", "nervous set soak"),
        ("notify add hunter2hunter2", "ntfy://my-topic"),
        ("notify add --command false", "must exit with 0"),
        ("notify remove ntfy://hunter2hunter2", "nervous notify list"),
    ],
)
def test_a_mistake_gets_its_fix_and_changes_nothing(written, words, said):
    done = written.run(*words.split(), check=False)
    assert done.returncode == 1 and said in done.stderr and "hunter2" not in done.stderr
    assert written.home.fleet.read_text() == TEXT


def test_a_pager_is_kept_only_if_its_test_page_arrives_and_its_secret_is_never_printed(written):
    with Receiver() as receiver:
        url = f"json://me:hunter2hunter2@{receiver.address}/tokentoken"
        receiver.status_for = lambda _: 503
        runs = [written.run("notify", "add", url, check=False)]
        assert "503" in runs[0].stderr and written.home.fleet.read_text() == TEXT
        receiver.status_for = lambda _: 200
        runs.append(written.run("notify", "add", "-", given=url))
        assert len(receiver.about("Test page")) == 1
    assert [pager.target for pager in load_fleet(written.home).pagers] == [url]
    runs += [written.run(*words.split()) for words in ("notify list", "notify list --json", "notify remove 1", "log")]
    assert json.loads(runs[3].stdout)[0]["name"] == f"json://{receiver.address}/…"
    assert not [done for done in runs if "hunter2" in done.stdout + done.stderr or "tokentoken" in done.stdout]
    assert written.home.fleet.read_text() == TEXT


def test_commands_at_once_lose_no_edit_and_a_watched_daemon_can_run_none(written):
    edits = [["set", "bot", "grace=9s"], ["set", "soak=9s"], ["notify", "add", "--command", "cat"]]
    running = [subprocess.Popen(["nervous", *words], env=written.environment) for words in edits]
    assert [each.wait() for each in running] == [0, 0, 0]
    fleet = load_fleet(written.home)
    assert (fleet.daemons["bot"].grace_s, fleet.soak_s, len(fleet.pagers)) == (9, 9, 1)
    written.environment[DAEMON_VARIABLE] = "bot"
    for words in (["set", "soak=1s"], ["notify", "add", "--command", "true"], ["notify", "remove", "1"]):
        assert "is for a person" in written.run(*words, check=False).stderr
    del written.environment[DAEMON_VARIABLE]
    assert load_fleet(written.home) == fleet


def test_now_skips_only_the_soak_and_set_says_what_disarms(written):
    assert "No one would hear" in written.run("arm", "bot", "--now", "--yes", check=False).stderr
    written.run("notify", "add", "--command", "cat")
    assert "nervous arm bot --now" in written.run("arm", "bot", "--yes", check=False).stderr
    written.run("arm", "bot", "--now", "--yes")
    assert written.log("bot", "armed")[0]["soak_skipped"] and load_fleet(written.home).soak_s == 72 * 3600
    assert "disarm" not in written.run("set", "bot", "mute=deaf", "expect_every=1h").stderr
    assert "This disarms bot" in written.run("set", "bot", "freeze_after=1m").stderr


def test_readiness_knows_of_a_failing_pager_and_of_a_mistake_as_arm_does(fleet):
    fleet.save(notify=[{"command": "test -e works"}])
    fleet.edit("bot", start="sleep 999")
    settings = load_fleet(fleet.home)

    def obstacles():
        with Store.read(fleet.home) as store:
            return " ".join(each.text for each in readiness.obstacles(store, settings, "bot"))

    assert fleet.run("arm", "bot", "--yes", check=False).returncode == 1 and "The pager" in obstacles()
    (fleet.home.root / "works").touch()
    fleet.run("arm", "bot", "--yes")
    assert obstacles() == ""
    fleet.edit("bot", freze_after="1m")
    assert "freze_after" in obstacles()
    fleet.run("set", "bot", "--unset", "freze_after")
    assert obstacles() == ""


def test_arm_says_what_the_relay_will_do_and_that_it_has_seen_no_call(fleet):
    fleet.edit("bot", start="sleep 999", model=[fleet.model.url], relay=True)
    done = fleet.run("arm", "bot", "--yes")
    assert "in one piece" in done.stdout and "would have had a second attempt: 0" in done.stdout
    assert "No call of bot has ever been seen" in done.stderr
