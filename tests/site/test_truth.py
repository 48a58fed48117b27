"""The pages show what the records hold: nothing rounded away, nothing replaced shown as current, nothing left out."""

import html
import json
import re
import time

import pytest

from nervous.corpus.ledgers import beliefs, lessons, predictions
from nervous.corpus.ledgers.predictions import Outcome
from nervous.reflex.store import audit, chain
from nervous.reflex.store.database import Store
from nervous.site.build.builder import build
from nervous.site.sources import Options
from nervous.site.views import figures, markdown
from tests.corpus.support import new_home, ok
from tests.site import homes
from tests.site.reading import Document, broken_links, built, in_order, mentioning, text_of


def indexed(site):
    parts = (
        json.loads(file.read_text().partition(").push(")[2][:-3])
        for file in site.glob("search/*.js")
        if file.stem != "words"
    )
    return [item for part in parts for item in part]


def test_the_overview_opens_with_the_night_in_a_sentence(night):
    sentence = (
        "Answers and cost were not measured. Nothing is known to be lost, but 8 messages may be."
        " 7 hangs, 1 crash, 1 overdue reply and 1 sensor failure; no cuts and 6 restarts (3 failed)."
    )
    assert in_order(text_of(built(night) / "index.html"), "3 things need you", sentence, "billing-agent is halted")


def test_unknown_time_is_a_gap_and_thresholds_are_exact(tmp_path):
    home = homes.fleet_home(tmp_path / "home", ["bot"], freeze_after="1h30m15s", tcp_rate="1234B/s")
    homes.play(home, 6 * homes.HOUR_S, [homes.Trouble("bot", "blind", 4 * homes.HOUR_S, 2 * homes.HOUR_S)], period_s=30)
    site = built(home)
    page = Document(site / "daemons/bot.html")
    (line,) = [attributes["d"] for _, attributes in page.tags if attributes.get("class") == "line"]
    assert line.count("M") == 2
    assert in_order(page.text, "of 1h30m15s allowed", "freeze_after 1h30m15s", "tcp_rate1,234 B/s")
    silence = next(each["d"] for _, each in Document(site / "incidents/1.html").tags if each.get("class") == "line")
    assert float(silence.rpartition("H")[2]) < 98


def test_a_late_restart_is_on_a_chart(tmp_path):
    home, now = homes.fleet_home(tmp_path / "home", ["soon", "late"]), time.time()
    hangs = [
        homes.Trouble(name, "hang", hours * homes.HOUR_S, homes.DAY_S) for name, hours in (("late", 8), ("soon", 1))
    ]
    homes.play(home, 9 * homes.HOUR_S, hangs, period_s=60, until=now - 600)
    hangs = [homes.Trouble(name, "hang", 700, homes.DAY_S) for name in ("soon", "late")]
    homes.play(home, 600, hangs, armed=["soon", "late"], period_s=60, until=now)
    for number, charts in ((1, 2), (2, 1)):
        page = (built(home) / "incidents" / f"{number}.html").read_text()
        assert page.count('<figure class="chart">') == charts
        assert re.search(r"<text[^>]*>(kill, )?restart</text>", page)


def test_a_daemons_calls_are_drawn_against_its_deadlines_with_what_came_of_each_cut(tmp_path):
    home = homes.fleet_home(tmp_path / "home", [], callers=["armed", "shadow"])
    hangs = [homes.Trouble(name, "hang", 4 * homes.HOUR_S) for name in ("armed", "shadow")]
    homes.play(home, 5 * homes.HOUR_S, hangs, armed=["armed"], period_s=20)
    for _ in ("replayed", "remembered"):
        page = Document(built(home) / "daemons/armed.html")
        labels = " ".join(page.values("aria-label"))
        assert in_order(
            labels, "Time to the first byte: peak 7m, against freeze_after 7m", "Longest gap in a reply: peak"
        )
    assert in_order(page.text, "Its latest cuts", "not known", "for 7m, no reply yet", "may be lost")
    assert in_order(text_of(home.site / "daemons/shadow.html"), "would have cut", "has no review")
    assert in_order(
        text_of(home.site / "index.html"), "2 hangs; 1 cut and no restarts", "would have cut a call of shadow"
    )
    assert in_order(
        text_of(home.site / "incidents/1.html"), "Call cut", "Not known: it sent a new request", "reflex cut"
    )
    assert broken_links(home.site) == []


def test_a_tampered_entry_is_marked_wherever_it_is_shown(home):
    built(home)
    with Store.open(home) as store:
        seq = next(audit.entries(store, incident=1, kinds=["kill"])).seq
        store.execute("""UPDATE audit SET data = '{"reason":"it left by itself"}' WHERE seq = ?""", (seq,))
    for _ in ("broken", "accepted"):
        build(home, home.site, Options())
        for page in ("incidents/1", "audit/index", "audit/1"):
            assert "tampered: fails its hash it left by itself" in text_of(home.site / f"{page}.html")
        assert "Do not take this page as fact" in text_of(home.site / "incidents/1.html")
        assert "tampered" not in text_of(home.site / "incidents/2.html")
        ok("audit", "accept", "--why", "A test.")


def test_rows_of_the_log_give_the_cause(night):
    assert re.search(r"kill\s*ending pid \d+ · cause: waiting on a socket", text_of(built(night) / "audit/1.html"))


def test_a_long_log_is_verified_at_its_end_and_whole_every_hour(home, monkeypatch):
    monkeypatch.setattr(chain, "SHORT_LOG", 10)
    with Store.open(home) as store:
        whole_at = chain.check_recent(store).whole_at
        seq = audit.append(store, "paused", "triage", data={"by": "ada"})
        assert chain.check_recent(store)[::4] == (chain.verify(store), whole_at)

        good = store.value("SELECT data FROM audit WHERE seq = 3")
        store.execute("UPDATE audit SET data = '{}' WHERE seq = 3")
        assert chain.check_recent(store).verdict.intact
        assert not chain.verify(store).intact  # `nervous audit verify`, whose finding the next check must not miss
        assert chain.check_recent(store).tampered == (3,)
        store.execute("UPDATE audit SET data = ? WHERE seq = 3", (good,))
        assert chain.check_recent(store).verdict.intact

        audit.append(store, "paused", "triage", data={"by": "ada"})
        store.execute("UPDATE audit SET data = '{}' WHERE seq > ?", (seq,))
        assert chain.check_recent(store).tampered == (seq + 1,)
        chain.accept(store, "A test.", "ada")
        assert chain.check_recent(store).verdict.intact

        store.execute("UPDATE audit SET data = '{}' WHERE seq = 3")
        assert chain.check_recent(store).verdict.intact
        monkeypatch.setattr(chain, "WHOLE_EVERY_S", 0)
        assert not chain.check_recent(store).verdict.intact


def test_long_lists_of_incidents_leave_none_out(home, monkeypatch):
    monkeypatch.setattr("nervous.site.pages.incident_lists._ON_A_PAGE", 3)
    folder, name, seen = built(home) / "incidents", "index.html", []
    while name:
        page = Document(folder / name)
        seen += [int(number) for number in re.findall(r"#(\d+) ", page.text)]
        name = next((each["href"].rpartition("/")[2] for _, each in page.tags if each.get("rel") == "next"), None)
    assert seen == list(range(10, 0, -1))


def test_a_lesson_has_its_history_and_its_incident(home):
    old = lessons.add(home, "Retry **twice**.", pattern="No-Timeout", incident="2", author="ada")
    new = lessons.add(home, "Retry `once`:\n\n- then page", supersedes=old, author="bob")
    gone = lessons.add(home, "Never sleep.", author="ada")
    lessons.retract(home, gone, author="bob", why="It was a joke.")
    site = built(home)
    index = text_of(site / "corpus/index.html")
    assert in_order(
        index, "no-timeout 3", "Retry `once`", "Superseded and withdrawn", "Retry **twice**", f"superseded by {new}"
    )
    assert "No-Timeout" not in index
    page = Document(site / f"corpus/lessons/{old}.html")
    assert in_order(
        page.text, "Superseded", f"lesson {new}", "History", "Retry `once`", "Retry **twice**", "Incident 2"
    )
    assert in_order(text_of(site / f"corpus/lessons/{gone}.html"), "Withdrawn", "It was a joke.")
    assert "<!--" not in text_of(site / "corpus/constitution.html")
    assert broken_links(site) == []


def test_beliefs_and_predictions_are_told_in_full(home):
    belief = beliefs.add(home, "The sun rises.", 0.5, author="ada")
    for number in range(40):
        beliefs.revise(home, belief, evidence=f"Dawn {number}.", author="ada", probability=0.6 + number / 1000)
    beliefs.revise(home, belief, evidence="x" * 1500 + " as in incident 3.", author="ada", probability=0.9996)
    predictions.grade(home, 1, Outcome.VOID, author="bob", note="It was cancelled.", regrade=True)
    site = built(home)
    for page in ("beliefs", f"beliefs/{belief}"):
        assert in_order(
            text_of(site / f"corpus/{page}.html"), "99.96%", "as in incident 3.", "Dawn 39.", "Dawn 0.", "50%"
        )
    assert "../../incidents/3.html" in Document(site / f"corpus/beliefs/{belief}.html").values("href")
    text = text_of(site / "corpus/predictions.html")
    assert text.count("regraded") == 1
    assert in_order(text, "It was cancelled.", "regraded", "by operator", "then void, by bob")


@pytest.mark.parametrize(
    ("share", "shown"),
    [
        (0, "0%"),
        (1, "100%"),
        (0.5, "50%"),
        (6 / 7, "85.71%"),
        (0.9996, "99.96%"),
        (0.999999, "99.9999%"),
        (1e-7, "0.00001%"),
    ],
)
def test_only_certainty_reads_as_certain(share, shown):
    assert figures.probability(share) == shown


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script>",
        "<!-- a comment -->",
        "[note]: /never-do-this",
        "[a](javascript:alert(1))",
        '<a href="x" onclick="y">',
        "![a cat](cat.png)",
        r"rm -rf build/*/cache/* pkg/__init__.py \d+\.\d+ ~~old~~ &amp; a|b",
        "# 1 is a comment\n\n3. third\n---\n    indented\\\n> out.txt",
        "Run `make *` and\n```sh\nls **/_x_\n```",
    ],
)
def test_an_entry_is_shown_character_for_character(text):
    shown = markdown.verbatim(text)
    assert html.unescape(re.sub(r'<p class="text">|</p>|</?code>', "", shown)) == text
    assert set(re.findall(r"<(\w+)", shown)) <= {"p", "code"}


def test_a_url_in_an_entry_is_a_link_to_what_it_says():
    url = "https://example.invalid/a_b_c?x=1&amp;y=2"
    assert (
        markdown.verbatim(f'See {html.unescape(url)}."') == f'<p class="text">See <a href="{url}">{url}</a>.&#34;</p>'
    )


def test_the_constitution_keeps_its_outline_and_its_characters():
    shown = markdown.outline("# Rules\n\n- Never touch pkg/__init__.py or a/*/b/*, \\d or [x](y).")
    assert "<h2>Rules</h2>" in shown and "<li>Never touch pkg/__init__.py or a/*/b/*, \\d or [x](y).</li>" in shown


def test_the_pod_is_shown_as_pod_show_tells_it_and_forgets_at_once(home, tmp_path):
    homes.remember(home)
    ok("site", "--pod", "--out", tmp_path / "out")
    site = tmp_path / "out"
    assert in_order(text_of(site / "pod.html"), "deploy-day", "Fridays", "superseded by deploy-day-2")
    page = Document(site / "pod/ada/deploy-day.preference.html")
    assert in_order(page.text, "Superseded", "deploy-day-2", "Replaced by", "on **Tuesdays**", "History", "created")
    assert "../../incidents/1.html" in Document(site / "pod/ada/timeouts.preference.html").values("href")
    graph = Document(site / "pod/ada/index.html")
    assert "Graph of 5 events and 4 links" in graph.values("aria-label")
    assert broken_links(site) == []

    ok("pod", "delete", "ada", "deploy-day")
    assert mentioning(site, "Fridays") == []
    ok("pod", "delete", "ada", "--yes")
    assert mentioning(site, "Tuesdays") == mentioning(site, "deploy-day") == []


def test_search_covers_everything_on_the_site(home):
    homes.remember(home)
    site = built(home, pod=True)
    items = indexed(site)
    for kind, words in {
        "manual": "Look both ways",
        "belief": "Nine of ten",
        "prediction": "Batch 3 is done",
        "hypothesis": "One hang in a week",
        "decision": "It owns the cgroup",
        "corpus": "The three laws",
        "event": "Tuesdays",
        "sim": "hang-no-response",
        "rulebook": "freeze_after 7m",
    }.items():
        assert any(item[0] == kind and words in " ".join(item) for item in items), kind
    for path, _, anchor in (item[1].partition("#") for item in items):
        assert not anchor or f'id="{anchor}"' in (site / path).read_text()
        assert (site / path).exists()


def test_a_daemon_that_can_only_be_cut_can_be_armed(tmp_path):
    home = new_home(tmp_path / "home")
    entries = "{cut: {pidfile: /run/a.pid, model: [https://api.example.invalid]}, neither: {pidfile: /run/b.pid}}"
    home.fleet.write_text(f"soak: 0s\nnotify: [{{command: 'true'}}]\ndaemons: {entries}\n")
    site = built(home)
    assert "It is ready to be armed" in text_of(site / "daemons/cut.html")
    assert "It has no way to be brought back" in text_of(site / "daemons/neither.html")
