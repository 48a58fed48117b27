"""The site of a home that the real supervisor wrote."""

from tests.site import homes
from tests.site.reading import Document, broken_links, built, in_order, text_of
from tests.support.tools import wait_for


def test_a_real_cut_reaches_the_site(fleet):
    fleet.run("init")
    bot = fleet.add("bot", "openai", model=[fleet.model.url], inbox=None, start=None)
    fleet.arm(bot)
    wait_for(lambda: bot.starts, "the bot to start")
    fleet.watch()
    # The retry is held until it has been seen: on a busy host, one that is answered at once may be missed.
    bot.hang(once=False)
    number = fleet.until_logged("bot", "cut")["incident"]
    wait_for(lambda: len(fleet.model.prompts) > 1, "the retry")
    fleet.model.release(fleet.model.prompts[-1])
    fleet.until_logged("bot", "closed")
    site = built(fleet.home, fleet.root / "out")
    page = Document(site / "daemons/bot.html")
    assert any(label.startswith("Time to the first byte") for label in page.values("aria-label"))
    assert f"Incident {number}" in page.text and "may be lost" in page.text  # a request is not known to be a retry
    assert "Call cut" in text_of(site / "incidents" / f"{number}.html")
    assert "1 cut and no restarts" in text_of(site / "index.html")


def test_a_daemon_that_exits_on_its_cut_keeps_the_stack_of_its_hang(fleet):
    bot = fleet.add("bot", model=[fleet.model.url], inbox=None, launch=False)
    fleet.arm(bot)
    fleet.run("start", "bot")
    fleet.watch()
    bot.hang()
    number = fleet.until_logged("bot", "restart")["incident"]
    text = text_of(built(fleet.home, fleet.root / "out") / "incidents" / f"{number}.html")
    assert in_order(text, "FROZEN", "Its call was cut", "call_model", "bot.py:", "Its last snapshot", "exited")


def test_a_real_hang_and_restart_reach_the_site_by_themselves(fleet):
    fleet.run("init")
    bot = fleet.add("bot")
    fleet.arm(bot)
    fleet.watch()
    bot.hang()
    number = fleet.until_logged("bot", "verified")["incident"]
    snapshot = fleet.until_logged("bot", "snapshot")["snapshot"]

    file = fleet.home.site / "incidents" / f"{number}.html"
    fleet.until(lambda: file.exists() and "the new process stayed up" in text_of(file), "the refresh after a restart")
    page = Document(file)
    assert snapshot["cause"] in page.values("content")
    remote, frames = snapshot["sockets"][0]["remote"], snapshot["processes"][0]["stacks"][0]["frames"]
    for phrase in (remote, *(frame["function"] for frame in frames), "(freeze_after) fired", "bot hung", "passes"):
        assert phrase in page.text
    assert any(label.endswith("against freeze_after 2s") for label in page.values("aria-label"))

    fleet.stop_watching()
    out = fleet.root / "out"
    assert fleet.run("site", "--out", out).stderr == ""
    assert "Cycles have stopped" in text_of(out / "index.html")
    assert broken_links(out, skip="manual") == []

    made_up = homes.snapshot_of("bot", 1)
    assert made_up.keys() <= snapshot.keys()
    for part in ("processes", "sockets"):
        assert made_up[part][0].keys() <= snapshot[part][0].keys()
