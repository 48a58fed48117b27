"""What the pages say, with no script run."""

import json
import random
import re
import time

import pytest

from nervous.common.times import format_duration
from nervous.corpus.ledgers import ledger, lessons
from nervous.operate.readiness import shadow_record
from nervous.reflex.store import audit, chain, checkpoint
from nervous.reflex.store.database import Store
from nervous.site.build.builder import build
from nervous.site.sources import Options
from tests.corpus.support import new_home, ok
from tests.site import homes, hostile
from tests.site.reading import Document, broken_links, built, files_in, in_order, mentioning, text_of


@pytest.fixture(scope="module")
def site(night):
    return built(night)


def test_every_link_is_relative_and_leads_somewhere(site):
    assert broken_links(site) == []


def test_the_overview_begins_with_what_needs_a_person(site):
    assert in_order(
        text_of(site / "index.html"),
        *("3 things need you", "billing-agent is halted", "nervous resume billing-agent", "translator is UNKNOWN"),
        *("Incident 4 is unreviewed", "Daemons", "billing-agent FROZEN halted", "of 3 in 1h", "triage", "shadow"),
    )
    bands = [label for label in Document(site / "index.html").values("aria-label") if "24 hours:" in label]
    assert len(bands) == len(homes.NAMES)
    assert "The last 24 hours: FROZEN twice" in bands


def test_an_incident_tells_its_whole_story(site):
    page = Document(site / "incidents/1.html")
    assert in_order(
        page.text,
        *("waiting on a socket to 203.0.113.9:443", "It was restarted"),
        *("silence is 7m; needs at least 7m (freeze_after) fired", "httpcore/_backends/sync.py:128", "agent.py:41"),
        *("ESTAB", "kill", "verified", "support-bot hung", "passes", "incident-1-support-bot", "#5 support-bot"),
    )
    assert "Silence: peak 7m, against freeze_after 7m" in page.values("aria-label")


def test_other_kinds_of_incident_show_their_own_evidence(site):
    assert "gone is 1; needs at least 1 fired" in text_of(site / "incidents/2.html")
    assert "Reply latency" in text_of(site / "incidents/3.html")
    assert in_order(text_of(site / "incidents/4.html"), "no signal was sent", "nervous review 4 right")
    assert "that did not work" in text_of(site / "incidents/6.html")
    assert in_order(text_of(site / "incidents/10.html"), "failed_sensors is 1; needs at least 1 fired", "No snapshot")


def test_a_daemon_has_its_record_and_settings(site):
    text = text_of(site / "daemons/triage.html")
    assert in_order(text, "Longest silence", "Timeline", "#4 triage", "To review1", "pidfile/run/agents/triage.pid")


def test_observed_time_is_what_arming_counts_across_midnights(tmp_path):
    home = homes.fleet_home(tmp_path / "home", ["bot"])
    homes.play(home, 3.2 * homes.DAY_S, [homes.Trouble("bot", "blind", 90_000, 9000)], period_s=120)
    with Store.read(home) as store:
        observed_s = shadow_record(store, "bot").observed_s
    for _ in ("worked out", "remembered"):
        assert f"Observed in 30 days{format_duration(observed_s)}Soak" in text_of(built(home) / "daemons/bot.html")


@pytest.mark.parametrize(
    ("page", "phrases"),
    [
        ("corpus/index", ("no-timeout", "Bound the whole request", "No pattern", "Café orders")),
        ("corpus/decisions", ("Keep freeze_after at 7m.", "The slowest healthy call")),
        ("corpus/beliefs", ("85%", "Most hangs", "from 60%", "Nine of ten")),
        ("corpus/hypotheses", ("testing", "One hang in a week", "killed", "It hung twice")),
        ("corpus/predictions", ("Said 10%", "Brier score 0.158", "22 graded predictions")),
        ("corpus/constitution", ("Sealed by hash", "The three laws")),
        ("rulebook", ("gone ≥ 1", "DEAD", "silence ≥ 7m", "FROZEN", "restart, page")),
        ("sims", ("3 of 3 sims pass", "incident-1-support-bot", "hang-no-response")),
        ("audit/index", ("The chain is intact", "halted", "its budget of 3/1h is spent")),
    ],
)
def test_each_part_is_there(site, page, phrases):
    assert in_order(text_of(site / f"{page}.html"), *phrases)


def test_an_edited_rulebook_changes_the_diagram_and_fails_sims(home):
    built(home)
    home.rulebook.write_text(home.rulebook.read_text().replace("freeze_after: 7m", "freeze_after: 9m"))
    ok("corpus", "seal")
    site = built(home)
    assert "silence ≥ 9m" in text_of(site / "rulebook.html")
    assert "1 shipped sim fails" in text_of(site / "index.html")
    (home.sims / "mine.yaml").write_text("timeline: [{at: 0s, expect: DEAD}]")
    assert "of this home fail" in text_of(built(home) / "index.html")


def test_a_quiet_fleet_needs_no_one_until_cycles_stop(tmp_path):
    home = homes.fleet_home(tmp_path / "home", ["bot"])
    assert "No cycle has run yet" in text_of(built(home) / "index.html")
    homes.play(home, 60)
    assert "Nothing needs you" in text_of(built(home) / "index.html")
    with Store.open(home) as store:
        last_cycle, memory, _ = checkpoint.load(store)
        checkpoint.save(store, last_cycle._replace(at=time.time() - 900, boot="another", period_s=5), memory, ())
    home.stop.touch()
    assert in_order(text_of(built(home) / "index.html"), "Cycles have stopped", "The kill switch is on")


def test_an_empty_home_says_how_to_begin_and_gains_no_database(tmp_path):
    home = new_home(tmp_path / "home")
    site = built(home)
    assert in_order(text_of(site / "index.html"), "No daemons yet", "nervous add")
    assert broken_links(site) == []
    assert not home.database.exists()


def test_text_stays_text(tmp_path):
    site = built(hostile.hostile_home(tmp_path / "deep" / "home"), transcripts=True)
    for file in site.rglob("*.html"):
        for tag, attributes in Document(file).tags:
            assert tag != "i" and (tag != "img" or file.parent.name == "manual"), file
            assert tag != "script" or "src" in attributes, file
            assert not any(name.startswith("on") for name in attributes), file
    assert broken_links(site) == []
    assert hostile.TEXT.strip() in text_of(site / "corpus/index.html")
    names = list(files_in(site))
    assert all(re.fullmatch(r"[a-z0-9._/-]+", name) for name in names)
    assert sum(name.startswith("daemons/") for name in names) >= len(hostile.NAMES)
    assert not list(tmp_path.rglob("escaped*"))


def test_transcripts_and_the_pod_are_left_out_unless_asked_for(home):
    from pod_server.service import Service, ToolSet

    service = Service(home, ToolSet("all"))
    event = {"user_id": "u", "key": "diet", "signal_type": "preference", "value": 0.5, "gloss": "no <b>peanuts"}
    service.call("save_event", event)
    service.database.close()
    for asked in (False, True, False):
        site = built(home, transcripts=asked, pod=asked)
        assert bool(mentioning(site, homes.TRANSCRIPT_TAIL)) == asked
        shown = ["pod.html", "pod/u/diet.preference.html"] * asked
        assert sorted(mentioning(site, "no &lt;b&gt;peanuts")) == shown
        assert bool(mentioning(site, "peanuts")) == asked
        assert broken_links(site) == []


def test_secrets_in_settings_and_the_path_of_the_home_stay_out(tmp_path):
    home = homes.fleet_home(tmp_path / "home", ["bot"], start="./bot --api-key hunter2hunter2", inbox="inbox")
    home.fleet.write_text(home.fleet.read_text().replace("command: 'true'", "url: ntfy://private-topic"))
    site = built(home)
    assert "./bot --api-key [redacted]" in text_of(site / "daemons/bot.html")
    assert [mentioning(site, text) for text in ("hunter2", "private-topic", str(tmp_path))] == [[], [], []]


def test_a_secret_that_is_redacted_later_leaves_the_site(home):
    assert mentioning(built(home), "10.0.0.7")
    with Store.open(home) as store:
        chain.redact(store, "10.0.0.7", "operator")
    assert mentioning(built(home), "10.0.0.7") == []


def test_a_damaged_corpus_gives_a_site_that_says_so(home):
    built(home)
    ledger = home.corpus / "lessons.jsonl"
    ledger.write_text(ledger.read_text().replace("Bound the whole", "Never bound the"))
    assert build(home, home.site, Options()).damage
    for page in ("index", "corpus/index", "corpus/beliefs"):
        assert in_order(text_of(home.site / f"{page}.html"), "The corpus is damaged", "corpus/lessons.jsonl:2")
    assert mentioning(home.site, "Never bound the") == mentioning(home.site, "Café orders") == []
    assert broken_links(home.site) == []


def test_a_broken_chain_is_on_the_overview_and_the_log(home):
    built(home)
    with Store.open(home) as store:
        store.execute("UPDATE audit SET data = '{}' WHERE seq = 3")
    build(home, home.site, Options())
    for page in ("index", "audit/index", "audit/1"):
        assert in_order(text_of(home.site / f"{page}.html"), "chain is broken", "Entry 3")


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("nervous.db", "The database cannot be read"),
        ("fleet.yaml", "The settings have"),
        ("rulebook.yaml", "rulebook has"),
    ],
)
def test_a_file_of_garbage_is_reported_and_the_rest_is_shown(home, file, said):
    (home.root / file).write_text("[not: what it should be" * 300)
    build(home, home.site, Options())
    assert said in text_of(home.site / "index.html")
    assert broken_links(home.site) == []


def test_anything_in_any_column_still_gives_a_site(home):
    chance, junk = random.Random(0), [None, -1, 1e300, "", "<x>", "[]", "{}", "[[1]]", '{"processes":[1]}', b"\xff"]
    with Store.open(home) as store:
        for table in ("audit", "incidents", "snapshots", "blocks", "segments", "daemons", "supervisor"):
            for column in [row[1] for row in store.execute(f"PRAGMA table_info({table})") if not row[5]]:
                rows = store.execute(f"SELECT rowid, {column} FROM {table}").fetchall()
                row, good = chance.choice(rows)
                change = f"UPDATE OR IGNORE {table} SET {column} = ? WHERE rowid = ?"
                store.execute(change, (chance.choice(junk), row))
                build(home, home.site, Options())
                store.execute(change, (good, row))
    assert "3 things need you" in text_of(built(home) / "index.html")


def test_no_file_passes_a_megabyte_and_nothing_is_lost_to_that(home):
    with ledger.writing(home, "lessons") as writer:
        for number in range(210):
            writer.append("lesson", "ada", {"text": f"{number} " + "模型没有回答。" * 200})
    for number in range(12):
        lessons.add(home, f"huge-{number} " + "'" * 19_000, author="operator")
    taken = homes.snapshot_of("bot", 1) | {"state": "FROZEN", "reason": "", "waiting": []}
    process = taken["processes"][0]
    process["stacks"] = [{"name": "<" * 500, "frames": [{"function": "&" * 300, "file": "f", "line": 1}] * 90}] * 20
    taken["processes"] = [process] * 3
    with Store.open(home) as store, store.transaction():
        audit.append(store, "snapshot", "support-bot", 1, {"snapshot": taken})
        for _ in range(210):
            audit.append(store, "held", "support-bot", 1, {"reason": '"' * 5000})
    site = built(home)
    assert max(map(len, files_in(site).values())) < 1_000_000
    assert mentioning(site, "cut short at 1 MB") == []
    assert "too large to show whole" in text_of(site / "incidents/1.html")
    indexed = [json.loads(file.read_text().partition(").push(")[2][:-3]) for file in site.glob("search/[0-9]*.js")]
    assert sum(item[0] == "lesson" for part in indexed for item in part) == 210 + 12 + 6
