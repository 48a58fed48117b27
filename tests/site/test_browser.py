"""The site in real Chromium. Every test fails on a console error, or a request that leaves the site."""

import functools
import http.server
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from nervous.common.home import Home
from nervous.corpus.ledgers import lessons
from nervous.reflex.core.policy import State
from nervous.reflex.store import audit, calls
from nervous.reflex.store.database import Store
from nervous.site.build.builder import build
from nervous.site.sources import Options
from nervous.site.views import addresses
from tests.corpus.support import new_home
from tests.site import homes, hostile
from tests.site.browser import DESK, PHONE, chromium
from tests.site.reading import built
from tests.support.tools import NODE_MODULES

expect.set_options(timeout=60_000)
KINDS_OF_PAGE = [
    *("index", "daemons/triage", "incidents/index", "incidents/1", "incidents/10", "audit/index", "rulebook", "sims"),
    *("corpus/index", "corpus/beliefs", "corpus/hypotheses", "corpus/predictions", "corpus/constitution"),
    *("corpus/decisions", "corpus/lessons/1", "corpus/beliefs/1", "manual/index", "search"),
    *("pod", "pod/ada/index", "pod/ada/deploy-day.preference"),
]
# The page, or a table, that scrolls sideways.
OVERFLOWING = """[...document.querySelectorAll("html, .scroll:has(table), table")]
    .filter((each) => each.scrollWidth > Math.min(each.clientWidth, innerWidth) + 1).map((each) => each.tagName)"""


class CachingHandler(http.server.SimpleHTTPRequestHandler):
    """Tells the browser to keep everything for a day, as a CDN might."""

    def log_message(self, *_):
        pass

    def end_headers(self):
        self.send_header("Cache-Control", "max-age=86400")
        super().end_headers()

    def send_head(self):
        del self.headers["If-Modified-Since"]  # it is to the second, and two builds can fall within one
        return super().send_head()


@contextmanager
def served(folder):
    handler = functools.partial(CachingHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def site(night, tmp_path_factory):
    home = Home(shutil.copytree(night.root, tmp_path_factory.mktemp("pod") / "home"))
    homes.remember(home)
    return built(home, tmp_path_factory.mktemp("www") / "any prefix" / "#1", pod=True)


@pytest.fixture(scope="module", params=["file", "http"])
def address(request, site):
    if request.param == "file":
        yield site.as_uri()
        return
    with served(site.parents[1]) as root:
        yield f"{root}/any%20prefix/%231"


@pytest.fixture
def visit(browser):
    troubles = []

    def open_page(address, path="index.html", **options):
        page = contexts.enter_context(browser.new_context(**{"viewport": DESK} | options)).new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("request", lambda request: request.url.startswith(address) or troubles.append(request.url))
        page.goto(f"{address}/{path}")
        return page

    with ExitStack() as contexts:
        yield open_page
    assert troubles == []


def recorded(home):
    with Store.read(home) as store:
        return list(calls.read(store))


def faults(page):
    page.add_script_tag(path=NODE_MODULES / "axe-core" / "axe.min.js")
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    serious = [(each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")]
    overflowing = page.evaluate(OVERFLOWING)
    return serious + (overflowing if page.viewport_size == PHONE else [each for each in overflowing if each == "HTML"])


@pytest.mark.parametrize(("address", "scripts"), [("file", False), ("http", True)], indirect=["address"])
def test_why_a_daemon_was_killed_is_one_click_away(visit, address, scripts):
    page = visit(address, java_script_enabled=scripts)
    page.get_by_role("row", name="support-bot").get_by_role("link", name="Restarted").click()
    expect(page.locator(".cause")).to_contain_text("waiting on a socket to 203.0.113.9:443")
    expect(page.get_by_role("img", name="Silence: peak 7m")).to_be_visible()
    page.get_by_role("link", name="kill").click()
    expect(page.locator(":target")).to_contain_text("ending pid")
    for name in ("Incidents", "Audit log", "Corpus", "Rulebook", "Sims", "Search"):
        page.locator("header").get_by_role("link", name=name).click()
        expect(page.locator("h1")).to_have_text(name)
    expect(page.get_by_role("searchbox")).to_be_visible(visible=scripts)


def test_on_a_dark_phone_outcomes_agree_with_the_providers_log_and_commands_clear_their_items(visit, fleet):
    prompts = ("ok 1", "ok 2", "stall once 3", "hang once 4", "denied 5", "reset 6")
    fleet.environment |= {"OPENAI_BASE_URL": f"{fleet.model.url}/v1", "OPENAI_API_KEY": "dummy"}
    start = [sys.executable, str(Path(__file__).with_name("daemon.py")), *prompts]
    fleet.edit("bot", start=start, model=[fleet.model.url], relay=True, hedge_after="3s")
    fleet.run("arm", "bot", "--yes")
    fleet.run("start", "bot")
    fleet.watch()
    fleet.until(lambda: len(recorded(fleet.home)) == len(prompts), "every call to end")
    fleet.home.stop.touch()

    sent, finished = (Counter(each["id"] for each in fleet.model.calls(event=event)) for event in ("began", "finished"))
    whole = [prompt for prompt in finished if not prompt.startswith("denied")]
    answered, recovered = sum(sent[each] == 1 for each in whole), sum(sent[each] > 1 for each in whole)
    assert (answered, recovered, sent["denied 5"], finished["reset 6"]) == (2, 2, 1, 0)
    out = fleet.root / "out"
    page = visit(built(fleet.home, out).as_uri(), viewport=PHONE, color_scheme="dark")
    cells = page.locator(".tallies tbody td")
    expect(cells).to_have_text(
        [str(answered), str(recovered), "1", "1", re.compile(r"\d"), re.compile(r"^\$0\.0"), "0", re.compile(r"\ds")]
    )
    assert faults(page) == []

    item = page.get_by_role("listitem").filter(has_text="The kill switch is on")
    subprocess.run(["bash", "-c", item.locator(".command").text_content()], env=fleet.environment, check=True)
    built(fleet.home, out)
    page.reload()
    expect(item).to_have_count(0)

    cells.nth(1).get_by_role("link").click()
    for outcome, newest_first in (("recovered", ("hang once 4", "stall once 3")), ("lost", ("reset 6",))):
        drawn = page.locator(f"section:has(#{outcome}) li[id^=call-]").all()
        assert [each.locator(".attempt").count() for each in drawn] == [sent[prompt] for prompt in newest_first]
    assert faults(page) == []


def test_search_finds_lessons_and_incidents(visit, address):
    page = visit(address)
    page.keyboard.press("/")
    box, results = page.get_by_role("searchbox"), page.locator("#results li")
    for query, count in (("post_reply TRIAGE", 1), ("(*[\\", 0), ("nine of ten provider's", 1), ("cafe latin-1", 1)):
        box.fill(query)
        expect(page.get_by_role("status")).to_contain_text(f"{count or 'No'} result")
        expect(results).to_have_count(count)
    page.reload()
    results.get_by_role("link").click()
    expect(page.locator(".statement")).to_contain_text("Café orders")


def test_search_reads_a_query_as_people_type_it(visit, home):
    text = "Two workers hung in a deadlock over the read lock."
    number = lessons.add(home, text, pattern="retry-storm", incident="INC-4711", author="ada")
    lessons.add(home, "Lock the file before you read it.", author="ada")
    page = visit(built(home).as_uri(), "search.html")
    queries = ("retry_storm", "deadlock?", "INC-4711", '"read lock"', "why do deadlocks hang workers", "deadlock zzz")
    for query in queries:
        page.get_by_role("searchbox").fill("")
        expect(page.locator("#results li")).to_have_count(0)
        page.get_by_role("searchbox").fill(query)
        expect(page.locator("#results a")).to_have_text([f"Lesson {number}"])
    expect(page.get_by_role("status")).to_have_text("1 result, none with every word.")


def test_on_a_phone_the_manual_begins_with_its_contents(visit, site):
    page = visit(site.as_uri(), "manual/index.html", viewport=PHONE)
    expect(page.get_by_role("link", name="Zebra crossings")).to_be_in_viewport()
    expect(page.locator("article h1")).to_be_in_viewport()


def test_the_filter_narrows_the_log(visit, address):
    page = visit(address, "audit/index.html?kind=kill")
    rows = page.locator("#entries tr")
    expect(rows).to_have_count(5)
    page.get_by_label("Daemon").select_option("support-bot")
    expect(rows).to_have_count(2)
    page.get_by_label("Filter").fill("#1")
    expect(rows).to_have_count(1)
    rows.get_by_role("link", name="#1").click()
    expect(page.locator("h1")).to_have_text("Incident 1: support-bot")


def test_the_filter_says_why_an_unknown_value_has_no_rows(visit, site):
    page = visit(site.as_uri(), "audit/index.html?daemon=suport-bot")
    expect(page.get_by_role("status")).to_have_text('No entries match: the log has no daemon "suport-bot".')
    expect(page.locator("#entries tr")).to_have_count(0)
    page.get_by_label("Daemon").select_option("triage")
    expect(page.locator("#entries tr").first).to_contain_text("triage")


def test_a_browsers_cache_shows_nothing_old(visit, home):
    paths = ("index.html", "corpus/index.html", "search.html?q=xylophone", "audit/index.html?q=xylophone")
    with served(built(home)) as address:
        page = visit(address)
        for path in paths:
            page.goto(f"{address}/{path}")
            expect(page.locator("#age")).to_contain_text("ago.")
        lessons.add(home, "A xylophone.", author="operator")
        with Store.open(home) as store:
            audit.append(store, "paused", "triage", data={"by": "xylophone"})
        home.stop.touch()
        built(home)
        for path, fresh in zip(
            paths, ("The kill switch is on", "A xylophone.", "1 result", "1 entry matches"), strict=True
        ):
            page.goto(f"{address}/{path}")
            expect(page.locator("main")).to_contain_text(fresh)
            expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.parametrize(("kept", "path"), [("corpus/index.html",) * 2, ("search/1.js", "search.html")])
def test_a_copy_that_a_proxy_will_not_let_go_is_said_to_be_stale(visit, home, kept, path):
    old = (built(home) / kept).read_bytes()
    lessons.add(home, "A xylophone.", author="operator")
    (built(home) / kept).write_bytes(old)
    with served(home.site) as address:
        page = visit(address, path)
        expect(page.get_by_role("alert")).to_contain_text("a newer build has replaced it")
        expect(page.locator("#age")).not_to_contain_text("ago")


def test_the_filter_and_the_pager_reach_the_start_of_a_long_log(visit, home):
    with Store.open(home) as store, store.transaction():
        for number in range(700):
            audit.append(store, "paused", "triage", data={"by": f"person-{number}"})
    page = visit(built(home).as_uri(), "audit/index.html")
    rows, box = page.locator("#entries tr"), page.get_by_label("Filter")
    box.press_sequentially("budget spent")
    expect(rows).to_contain_text(["its budget of 3/1h is spent"])
    expect(rows).to_have_count(1)
    box.fill("person")
    for shown in (200, 400, 600):
        expect(rows).to_have_count(shown)
        page.get_by_role("button", name="Show more").click()
    expect(page.get_by_role("status")).to_have_text("700 entries match.")
    box.fill("")
    for number in (3, 2, 1):
        page.get_by_role("link", name="Older").click()
        expect(page).to_have_title(f"Audit log, page {number} · nervous")
    expect(page.locator("#e1")).to_be_visible()


@pytest.mark.parametrize("path", ["index.html", "incidents/1.html"])
def test_an_old_page_says_so_loudly(visit, site, path):
    page = visit(site.as_uri(), path)
    page.clock.set_fixed_time(site.joinpath("index.html").stat().st_mtime + 60)
    page.reload()
    expect(page.locator("#age")).to_contain_text("Built 1 minute ago.")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.clock.set_fixed_time(site.joinpath("index.html").stat().st_mtime + 5.5 * 3600)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("This page is stale: it was built 5 hours ago.")
    assert faults(page) == []


def test_an_open_overview_follows_the_builds(visit, home):
    page = visit(built(home).as_uri())
    page.clock.install(time=time.time())
    page.reload()
    home.stop.touch()
    built(home)
    page.clock.fast_forward(20_000)
    expect(page.locator(".needs").first).to_contain_text("The kill switch is on")


def test_states_differ_by_more_than_colour(visit, site):
    page = visit(site.as_uri(), "incidents/1.html")
    page.add_style_tag(content="* { --fill: #000 !important; color: #000 !important; }")
    swatches = [page.locator(".key svg").nth(number).screenshot() for number in range(len(State))]
    assert len(set(swatches)) == len(State)
    assert sorted(page.locator(".branches .state").all_inner_texts()) == sorted(State)
    icons = "all => all.map(use => document.querySelector(use.getAttribute('href')).innerHTML)"
    assert len(set(page.locator(".branches use").evaluate_all(icons))) == len(State)


@pytest.mark.parametrize(("scheme", "viewport"), [("light", DESK), ("dark", PHONE)], ids=["light desk", "dark phone"])
def test_every_kind_of_page_is_accessible_and_fits(visit, site, scheme, viewport):
    page = visit(site.as_uri(), color_scheme=scheme, viewport=viewport)
    found = {}
    for name in KINDS_OF_PAGE:
        page.goto(f"{site.as_uri()}/{name}.html{'?q=socket' * (name == 'search')}")
        found[name] = faults(page)
    assert {name: each for name, each in found.items() if each} == {}


@pytest.mark.parametrize("address", ["http"], indirect=True)
@pytest.mark.parametrize(("scheme", "viewport"), [("dark", DESK), ("light", PHONE)], ids=["dark desk", "light phone"])
def test_every_kind_of_page_fits_and_knows_its_age_behind_a_cache(visit, address, scheme, viewport):
    page = visit(address, color_scheme=scheme, viewport=viewport)
    for name in KINDS_OF_PAGE:
        page.goto(f"{address}/{name}.html")
        expect(page.locator("#age")).to_have_text(re.compile(r"^Built .* ago\.$"))
        assert page.evaluate(OVERFLOWING) == [], name


def test_an_empty_home_and_a_damaged_one_are_accessible(visit, tmp_path):
    home = new_home(tmp_path / "home")
    assert faults(visit(built(home).as_uri(), viewport=PHONE)) == []
    (home.corpus / "planted").touch()
    build(home, home.site, Options())
    assert faults(visit(home.site.as_uri(), "corpus/index.html", viewport=PHONE)) == []


def test_hostile_text_runs_nothing_and_breaks_no_layout(visit, tmp_path):
    site = built(hostile.hostile_home(tmp_path / "home"), transcripts=True)
    page = visit(site.as_uri(), viewport=PHONE)
    paths = [file.relative_to(site).as_posix() for file in site.glob("corpus/*.html")]
    paths += ["index.html", "sims.html", "incidents/4.html", addresses.daemon("Bot"), addresses.daemon(hostile.TEXT)]
    for path in [*paths, "audit/index.html?q=<img src", "search.html?q=<script>"]:
        page.goto(f"{site.as_uri()}/{path}")
        if "?" in path:
            expect(page.locator("#entries, #results")).to_contain_text("</script><script>self.owned=1</script>")
            expect(page.get_by_role("status")).to_contain_text("match" if "audit" in path else "results")
        assert page.evaluate("[self.owned, document.images.length]") == [None, 0], path
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
