"""`nervous report`, and the site's pages that tell the same. The calls here are made up; test_live.py has real ones."""

import json
import time

import pytest

from nervous.reflex.config.settings import load_fleet
from nervous.reflex.paging.pagers import key_of
from nervous.reflex.store import audit, outbox
from nervous.reflex.store.calls import Outcome, Usage
from nervous.reflex.store.database import Store
from tests.corpus.support import as_json, ok, refused
from tests.site import homes
from tests.site.homes import DAY_S, HOUR_S, Trouble, call
from tests.site.reading import Document, broken_links, built, in_order, text_of

FIGURES = ("answered", "recovered", "failed", "lost", "input_tokens", "output_tokens", "cost_usd")


@pytest.fixture
def home(tmp_path):
    home = homes.fleet_home(tmp_path / "home", ["bot", "idle", "plain"], relayed=["bot", "idle"])
    homes.play(home, 600, period_s=60)
    return home


def daemons(*options):
    return {each["name"]: each for each in as_json("report", *options)["daemons"]}


def figures(name, *options):
    return [daemons(*options)[name][key] for key in FIGURES]


def test_calls_are_counted_in_the_span_and_no_further(home):
    now = time.time()
    outcomes = [Outcome.ANSWERED] * 4 + [Outcome.RECOVERED] * 3 + [Outcome.FAILED] * 2 + [Outcome.LOST]
    homes.relay(home, [call("bot", now - 8000 * number - 60, each) for number, each in enumerate(outcomes)])
    homes.relay(home, [call("bot", now - DAY_S - 300)])
    assert figures("bot") == [4, 3, 2, 1, 14_000, 2100, 0.0735]
    assert figures("bot", "--since", "2d")[0] == 5
    assert figures("bot", "--since", "5s") == [0] * 7
    assert in_order(
        " ".join(ok("report").split()),
        "4 calls answered, 3 recovered and 2 failed",
        "1 lost.",
        "bot 4 3 2 1 16,100+ $0.0735+ 0 0s",
    )


def test_what_was_not_measured_is_never_a_zero(home):
    homes.relay(home, [call("bot", time.time() - 60, usage=Usage(), cost_usd=None)])
    assert figures("bot") == [1, 0, 0, 0, None, None, None]
    assert figures("plain") == figures("idle") == [None] * 7
    said = " ".join(ok("report").split())
    assert in_order(
        said, "at a cost that is not known (2 daemons not measured)", "plain - - - - - - 0 0s", "plain: not relayed"
    )
    assert "idle: no call has ever come through the relay" in said and "known for only 10m of the 24h" in said
    homes.relay(home, [call("bot", time.time() - 50)])
    assert "2,300+ $0.0105+" in " ".join(ok("report").split())


def test_a_call_that_has_just_ended_is_priced_and_an_unknown_model_is_not(home):
    homes.relay(
        home, [call("bot", time.time() - 9, cost_usd=None), call("idle", time.time() - 8, cost_usd=None, model="x")]
    )
    found = daemons()
    assert found["bot"]["cost_usd"] > 0 and found["idle"]["cost_usd"] is None


def test_before_any_cycle_nothing_is_called_well(tmp_path):
    homes.fleet_home(tmp_path / "home", ["bot"])
    assert daemons()["bot"]["unwell_s"] is None
    assert in_order(" ".join(ok("report").split()), "No daemon was watched", "Needs a person", "No cycle has run yet")


def test_time_unwell_is_exact_at_the_edge_and_a_stop_is_not_part_of_it(tmp_path):
    home = homes.fleet_home(tmp_path / "home", ["dead", "stopped", "blind"])
    troubles = [Trouble(name, "crash", 4 * HOUR_S, 3 * HOUR_S) for name in ("dead", "stopped")]
    homes.play(home, 5 * HOUR_S, [*troubles, Trouble("blind", "blind", DAY_S, 2 * DAY_S)], period_s=30)
    with Store.open(home) as store:
        for kind, hours in (("stopped", 3.5), ("started", 1)):
            audit.append(store, kind, "stopped", data={"by": "ada"}, at=time.time() - hours * HOUR_S)
    found = daemons()
    assert found["dead"]["unwell_s"] == pytest.approx(3 * HOUR_S, abs=120)
    assert found["stopped"]["unwell_s"] == pytest.approx(HOUR_S / 2, abs=120)
    assert found["blind"]["unwell_s"] is None
    assert daemons("--since", "100m")["dead"]["unwell_s"] == pytest.approx(40 * 60, abs=120)


def lose_two_calls(home):
    with Store.open(home) as store:
        audit.append(store, "incident", "plain", 1, {"state": "FROZEN", "reason": "silent"})
        for request in ("a", "b"):
            audit.append(store, "cut", "plain", 1, {"request": request, "reason": "silent", "pid": 1})
        data = {"remedy": "cut", "reaction": "not_retried", "requests": ["a", "b"], "message": "from-alice.json"}
        audit.append(store, "work_lost", "plain", 1, data)
        audit.append(store, "closed", "plain", 1, {"outcome": "cut"})


def test_two_losses_count_as_two_and_say_whose_here_and_on_the_site(home):
    lose_two_calls(home)
    assert figures("plain")[:4] == [None, None, None, 2]
    assert "incident 1 (from-alice.json). Lost (2 calls)" in ok("report")
    page = Document(built(home) / "index.html")
    assert in_order(
        page.text, "but work was lost", "Lost 2", "Work lost, or not", "#1 plain", "2 lost", "from-alice.json"
    )
    assert {"#lost", "daemons/plain.html#lost"} <= set(page.values("href")) and "loss" in page.values("class")
    assert broken_links(home.site) == []


def test_a_signal_is_told_with_how_long_it_lasted(home):
    with Store.open(home) as store:
        for kind, ago_s in (("signal", 3 * DAY_S), ("signal_over", 2 * DAY_S), ("signal", 900), ("signal_over", 300)):
            audit.append(store, kind, "bot", data={"signal": "failing", "reason": "401"}, at=time.time() - ago_s)
    assert len(daemons()["bot"]["signals"]) == 1
    assert in_order(ok("report"), "bot: failing from", "for 10m: 401")
    assert in_order(text_of(built(home) / "daemons/bot.html"), "Signals", "failing", "lasted 10m")


def test_the_site_has_the_reports_figures_and_each_recovered_calls_attempts(home):
    now = time.time()
    recovered = [call("bot", now - 30_000 * number - 100, Outcome.RECOVERED) for number in range(9)]
    homes.relay(home, [*recovered, call("bot", now - 50), call("bot", now - 40, Outcome.LOST)])
    site, lines = built(home), ok("report").splitlines()
    overview = text_of(site / "index.html")
    assert f"{lines[1]} {lines[2]}" in overview
    assert next(" ".join(line.split()) for line in lines if line.startswith("bot ")) in overview
    assert "plain Its calls were not measured" in overview
    page = Document(site / "daemons/bot.html")
    assert {"Answered: peak 1", "Failed: none", "Lost: peak 1"} <= set(page.values("aria-label"))
    assert in_order(
        page.text, "Attempt 1: sent at 0s; tokens from 1.2s to 5s; still stalled", "Attempt 2: sent at 1m5s", "answered"
    )
    drawn = {each for file in site.glob("calls/bot/*.html") for each in Document(file).values("id")}
    assert {f"call-{each.id}" for each in recovered} <= drawn
    assert broken_links(site) == []


def test_a_page_goes_to_each_pager_once_and_waits_for_one_that_fails(home, tmp_path):
    good, down = tmp_path / "pages", tmp_path / "down"
    pagers = f"- command: cat >> {good}\n- command: test ! -e {down}"
    home.fleet.write_text(home.fleet.read_text().replace("- command: 'true'", pagers))
    lose_two_calls(home)
    ok("report", "--page")
    page = json.loads(good.read_text())
    assert (
        page["topic"] == "report" and "from-alice.json" in page["body"] and "plain: calls not measured" in page["body"]
    )
    down.touch()
    assert "was not delivered" in refused("report", "--page")
    with Store.read(home) as store:
        waiting = [len(outbox.waiting_for(store, key_of(pager))) for pager in load_fleet(home).pagers]
    assert waiting == [0, 1]


def test_a_wrong_time_or_no_pager_is_refused(home):
    assert "is not a time" in refused("report", "--since", "yesterweek")
    assert "in the future" in refused("report", "--since", "2999-01-01")
    home.fleet.write_text(home.fleet.read_text().replace("notify:\n- command: 'true'\n", ""))
    assert "nervous notify add" in refused("report", "--page")
