"""Each command on the overview, run in a shell exactly as it is shown, clears its item. The daemons are real."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from nervous.corpus import layout
from nervous.reflex.core.policy import HEALTHY, Mode, State
from nervous.reflex.store import audit, controls
from nervous.reflex.store.database import Store
from nervous.site.build.builder import build
from nervous.site.sources import Options
from tests.corpus.support import as_json, ok
from tests.site import homes
from tests.site.reading import built, in_order, needs, text_of
from tests.support.tools import TOOL_PATH


def overview(home, out):
    """In its own folder: the supervisor rebuilds the home's site by itself."""
    build(home, out, Options())
    return needs(out)


@pytest.fixture
def look(fleet):
    return lambda: overview(fleet.home, fleet.root / "out")


def run(command, environment):
    done = subprocess.run(["bash", "-c", command], env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, (command, done.stdout, done.stderr)


def settle(fleet, look, title, expected=None):
    command = fleet.until(lambda: look().get(title), title)
    assert expected in (None, command)
    run(command, fleet.environment)
    fleet.cycles(2)
    assert title not in look()
    return command


def test_in_shadow_a_hang_a_crash_and_their_reviews(fleet, look):
    bot = fleet.add("bot")
    assert look() == {"No cycle has run yet": "nervous watch"}
    fleet.spawn(shlex.split(look()["No cycle has run yet"]), log="watch.out")
    fleet.until_state("bot", *HEALTHY)
    assert look() == {}

    bot.hang()
    fleet.until_logged("bot", "would_restart")
    settle(fleet, look, "bot is FROZEN", "nervous restart bot")
    fleet.until_logged("bot", "verified")
    settle(fleet, look, "Incident 1 is unreviewed")

    os.kill(bot.pid, signal.SIGKILL)
    fleet.until_logged("bot", "would_restart", 2)
    settle(fleet, look, "bot is DEAD", "nervous start bot")
    settle(fleet, look, "Incident 2 is unreviewed")
    assert look() == {}
    restarted, started = (text_of(fleet.root / "out" / "incidents" / f"{number}.html") for number in (1, 2))
    assert in_order(restarted, "restarted it", "would_restart", "person restart_requested", "kill", "person review")
    assert in_order(started, "started it", "would_restart", "person started")


def test_an_armed_daemon_under_the_kill_switch_a_pause_a_stop_and_an_edit(fleet, look):
    bot = fleet.add("bot")
    fleet.arm(bot)
    fleet.watch()
    fleet.home.stop.touch()
    settle(fleet, look, "The kill switch is on")

    fleet.run("pause", "bot")
    os.kill(bot.pid, signal.SIGKILL)
    settle(fleet, look, "bot is DEAD, and paused with no end", "nervous resume bot")
    fleet.until_logged("bot", "verified")

    fleet.edit("bot", freeze_after="3s")
    fleet.until_logged("bot", "disarmed")
    settle(fleet, look, "bot is back in shadow")
    assert fleet.daemon("bot").mode is Mode.ARMED

    fleet.run("stop", "bot")
    fleet.until_state("bot", State.DEAD)
    assert look() == {}
    fleet.stop_watching()
    assert look() == {"Cycles have stopped": "nervous watch"}


def test_a_poison_message_is_moved_before_the_halt_is_lifted(fleet, look):
    bot = fleet.add("bot", budget="1/1h", freeze_after="1s")
    fleet.arm(bot)
    fleet.watch()
    message = bot.hang(once=False)
    fleet.until_logged("bot", "halted")
    assert str(bot.inbox / message) in settle(fleet, look, "bot is halted")
    later = bot.send("hello")
    fleet.until(lambda: bot.answered(later) and look() == {}, "the next message to be answered")
    assert [file.name for file in (fleet.home.root / "poison").rglob("*.txt")] == [message]


def test_a_halt_at_the_fleets_budget_is_told_as_the_fleets(fleet, look):
    fleet.save(fleet_budget="1/1h")
    bots = [fleet.add(name) for name in ("one", "two")]
    fleet.arm(*bots)
    fleet.watch()
    os.kill(bots[0].pid, signal.SIGKILL)
    fleet.until_logged("one", "verified")
    os.kill(bots[1].pid, signal.SIGKILL)
    fleet.until_logged("two", "halted")
    assert list(look()) == ["The whole fleet is halted"]
    assert "The fleet's restart budget is spent" in text_of(fleet.root / "out" / "index.html")
    settle(fleet, look, "The whole fleet is halted")
    fleet.until_logged("two", "verified")


def test_many_daemons_share_one_command_that_names_them_all(fleet, look):
    for name in "abcd":
        fleet.add(name, launch=False)
    fleet.tick_until(lambda: len(fleet.log(None, "would_restart")) == 4, "four verdicts")
    assert look()["4 daemons are DEAD"] == "nervous start a b c d"
    run(look()["4 daemons are DEAD"], fleet.environment)
    assert not any("DEAD" in title for title in look())


def test_with_its_budget_spent_a_hung_daemon_is_stopped_and_started(fleet, look):
    bot = fleet.add("bot", budget="1/1h")
    fleet.watch()
    fleet.until_state("bot", *HEALTHY)
    bot.hang()
    settle(fleet, look, "bot is FROZEN", "nervous restart bot")
    fleet.until_logged("bot", "closed")
    bot.hang()
    settle(fleet, look, "bot is FROZEN", "nervous stop bot && nervous start bot")


def test_with_the_fleets_kill_budget_spent_the_command_for_a_hang_still_works(fleet, look):
    fleet.save(fleet_kill_budget="1/1h")
    armed, bot = fleet.add("armed"), fleet.add("bot")
    fleet.arm(armed)
    fleet.watch()
    armed.hang()
    fleet.until_logged("armed", "restart")
    bot.hang()
    settle(fleet, look, "bot is FROZEN")


def test_a_suspended_supervisor_is_continued(fleet, look):
    fleet.add("bot")
    watch = fleet.watch()
    watch.send_signal(signal.SIGSTOP)
    settle(fleet, look, "Cycles have stopped", f"kill -CONT {watch.pid}")


def test_a_crash_loop_is_offered_a_repair_and_no_command(fleet, look):
    fleet.edit("bot", start="sh -c 'sleep 0.3; exit 7'", budget="2/1h", backoff="0s", stay_up="2s")
    fleet.run("arm", "bot", "--yes")
    fleet.watch()
    fleet.until_logged("bot", "halted")
    assert look()["bot is halted"] is None
    assert in_order(
        text_of(fleet.root / "out/index.html"), "bot is halted", "status 7", "Repair the cause", "nervous logs"
    )


def test_a_daemon_that_has_lost_its_channel_is_offered_no_restart_that_the_network_may_undo(fleet, look):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        port = server.getsockname()[1]
        program = f"import socket, signal; held = socket.create_connection(('127.0.0.1', {port})); signal.pause()"
        start = shlex.join([sys.executable, "-c", program])
        fleet.edit("bot", start=start, channels=[f"tcp://127.0.0.1:{port}"], freeze_after="1s", stay_up="0.5s")
        fleet.run("start", "bot")
        fleet.watch()
        server.accept()[0].close()
        fleet.until_logged("bot", "signal")
        assert look()["bot is deaf"] is None
        assert in_order(text_of(fleet.root / "out/index.html"), "1 signal (deaf)", "bot is deaf", "Check the network")
        assert in_order(text_of(fleet.root / "out/daemons/bot.html"), "Signals", "deaf", "not over after")


def _tamper(home):
    with Store.open(home) as store:
        store.execute("UPDATE audit SET data = '{}' WHERE seq = 3")


def _delete_corpus(home):
    shutil.rmtree(home.corpus)
    shutil.rmtree(layout.seal_folder(home))


@pytest.mark.parametrize(
    ("damage", "title"),
    [
        (_tamper, "The audit log's chain is broken"),
        (_delete_corpus, "The corpus is damaged"),
        (lambda home: (home.corpus / "constitution.md").write_text("Obey."), "The corpus is damaged"),
    ],
)
def test_damaged_records(home, tmp_path, damage, title):
    before = overview(home, tmp_path / "out")
    damage(home)
    (command,) = [command for each, command in overview(home, tmp_path / "out").items() if each.startswith(title)]
    run(command, os.environ | {"PATH": TOOL_PATH})
    assert overview(home, tmp_path / "out") == before


def test_the_commands_on_the_pages_of_incidents_and_lessons_clear_themselves(home):
    def offered():
        pages = [*built(home).glob("incidents/*.html"), *home.site.glob("corpus/lessons/*.html")]
        return {each for page in pages for each in re.findall(r'class="command">(.*?)<', page.read_text())}

    commands = offered()
    assert {command.split()[1] for command in commands} == {"review", "sim", "lesson"}
    for command in commands:
        ok(*command.split()[1:])
    assert offered() == set()


def test_status_lists_what_the_overview_lists(home, tmp_path):
    ok("disarm", "support-bot")
    listed = {each["title"]: each["command"] for each in as_json("status")["needs"] if each["urgency"] != "can_wait"}
    assert listed == overview(home, tmp_path / "out")
    assert listed["support-bot is back in shadow"] == "nervous arm support-bot --yes"
    assert listed["translator is UNKNOWN"] is None  # no command repairs a sensor


def test_a_daemon_disarmed_by_hand_is_brought_up_for_a_day(tmp_path):
    home = homes.fleet_home(tmp_path / "home", ["bot"])
    homes.play(home, 60, armed=["bot"])
    ok("disarm")
    assert list(overview(home, home.site)) == ["bot is back in shadow"]
    with Store.open(home) as store:
        audit.append(store, "disarmed", "bot", data={"reason": "by ada"}, at=time.time() - 2 * homes.DAY_S)
    assert overview(home, home.site) == {}
    assert "bot is back in shadow" in text_of(home.site / "index.html")


def test_arm_is_offered_only_where_it_works(home):
    ok("review", 1, "wrong")
    with Store.open(home) as store:
        controls.disarm(store, "code-reviewer", "by ada")
    listed = overview(home, home.site)
    assert listed["support-bot is back in shadow"] is None
    for name, obstacle in (("support-bot", "Incident 1 was marked wrong"), ("triage", "The soak is not served")):
        text = text_of(home.site / "daemons" / f"{name}.html")
        assert obstacle in text and "--yes" not in text
        refusal = subprocess.run(
            ["nervous", "arm", name, "--yes"], env=os.environ | {"PATH": TOOL_PATH}, capture_output=True
        )
        assert obstacle in refusal.stderr.decode()
    assert "nervous arm code-reviewer --yes" in text_of(home.site / "daemons/code-reviewer.html")
    run("nervous arm code-reviewer --yes", os.environ | {"PATH": TOOL_PATH})
