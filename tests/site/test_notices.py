"""Whatever is broken, doubted or left out is said on the page where a reader would otherwise be misled."""

import pytest

from nervous.corpus.ledgers import ledger
from nervous.reflex.store import audit
from nervous.reflex.store.database import Store
from nervous.site.build.builder import build
from nervous.site.sources import Options
from pod_server.service import Service, ToolSet
from tests.corpus.support import ok
from tests.site import homes
from tests.site.reading import Document, broken_links, built, in_order, text_of


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


@pytest.mark.parametrize("booted", [False, True])
def test_an_edited_rulebook_breaks_the_seal_whether_or_not_an_agent_has_booted(home, booted):
    if booted:
        ok("boot")
    assert "held when this site was built" in text_of(built(home) / "corpus/constitution.html")
    edit(home.rulebook, "freeze_after: 7m", "freeze_after: 8m")
    build(home, home.site, Options())
    assert "held when" not in text_of(home.site / "corpus/constitution.html")
    assert "The seal is broken" in text_of(home.site / "rulebook.html")
    assert "nervous corpus seal" in text_of(home.site / "index.html")
    ok("corpus", "seal")
    assert "The seal is broken" not in text_of(built(home) / "rulebook.html") + text_of(home.site / "index.html")


def test_a_branch_whose_threshold_only_one_daemon_has_is_shown_with_its_unit(tmp_path):
    home = homes.fleet_home(tmp_path / "home", ["big", "small"])
    branch = "  - {state: OVERDUE, when: {reading: memory, at_least: memory_limit}, do: [page]}\n"
    edit(home.rulebook, "\nstates:\n", f"\nstates:\n{branch}")
    edit(home.fleet, "  big:\n", "  big:\n    memory_limit: 1.5 GB\n")
    text = text_of(built(home) / "rulebook.html")
    assert in_order(text, "memory ≥ memory_limit", "OVERDUE", "own thresholds", "memory_limit 1.5 GBbig")


@pytest.mark.parametrize(("file", "old"), [("fleet.yaml", "pidfile"), ("rulebook.yaml", "freeze_after:")])
def test_with_a_mistake_in_the_settings_no_daemon_is_ready_to_be_armed(fleet, file, old):
    assert fleet.add("bot").pid
    fleet.run("init")
    fleet.run("tick")
    assert "ready to be armed" in text_of(built(fleet.home, fleet.root / "out") / "daemons/bot.html")
    edit(fleet.home.root / file, old, f"x{old}")
    build(fleet.home, fleet.root / "out", Options())
    assert in_order(text_of(fleet.root / "out/daemons/bot.html"), "It cannot be armed yet", "a mistake")


def test_with_a_pager_that_is_known_to_fail_no_daemon_is_ready_to_be_armed(fleet):
    fleet.save(notify=[{"command": f"test ! -e {fleet.root}/down"}])
    assert fleet.add("bot").pid
    fleet.run("tick")
    (fleet.root / "down").touch()
    assert fleet.run("report", "--page", check=False).returncode == 1
    assert in_order(text_of(built(fleet.home, fleet.root / "out") / "daemons/bot.html"), "cannot be armed", "The pager")
    assert fleet.run("arm", "bot", "--yes", check=False).returncode


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("DELETE FROM audit WHERE seq = ?", "is missing"),
        ("UPDATE audit SET data = '{}' WHERE seq = ?", "does not match its hash"),
        ("UPDATE audit SET incident = NULL WHERE seq = ?", "does not match its hash"),
    ],
)
def test_a_break_links_to_its_entry_and_marks_its_incident_even_once_accepted(home, damage, said):
    built(home)
    with Store.open(home) as store:
        seq = next(audit.entries(store, incident=1, kinds=["kill"])).seq
        store.execute(damage, (seq,))
    build(home, home.site, Options())
    for page in ("index.html", "audit/index.html"):
        links = " ".join(Document(home.site / page).values("href"))
        assert f"audit/1.html#e{seq + ('DELETE' in damage)} " in links and "incidents/1.html" in links
    ok("audit", "accept", "--why", "A test.")
    site = built(home)
    assert in_order(text_of(site / "incidents/1.html"), "accepted", said, "Do not take this page as fact")
    assert "as fact" not in text_of(site / "incidents/2.html")
    listed = text_of(site / "incidents/index.html")
    assert listed.count("damaged record") == 1 and in_order(listed, "#1 support-bot", "damaged record")
    assert broken_links(site) == []


def test_every_pattern_can_be_reached(home):
    with ledger.writing(home, "lessons") as writer:
        for number in range(75):
            writer.append("lesson", "ada", {"text": f"Lesson of {number}.", "pattern": f"pattern-{number:02}"})
    site = built(home)
    assert "more: see all" in text_of(site / "corpus/index.html")
    assert all(f"pattern-{number:02}" in text_of(site / "corpus/patterns.html") for number in range(75))
    assert broken_links(site) == []


def test_search_says_that_a_damaged_corpus_is_not_searched(home):
    assert "Not everything" not in text_of(built(home) / "search.html")
    (home.corpus / "planted").touch()
    build(home, home.site, Options())
    assert in_order(text_of(home.site / "search.html"), "The corpus is damaged", "are not searched")


@pytest.fixture
def pod(home):
    service = Service(home, ToolSet("all"))
    yield lambda tool, user_id="ada", **given: service.call(tool, {"user_id": user_id, **given})
    service.database.close()


def test_doubtful_events_are_marked_and_links_are_grouped_with_their_glosses(home, pod):
    for key, value in (("postgres", 1), ("mysql", 1), ("survey", 1), ("flat", 0.05)):
        pod("save_event", key=key, signal_type="claim", value=value, gloss=f"Gloss of {key}.")
    pod("link_events", source_key="mysql", relationship="CONTRADICTS", target_key="postgres")
    pod("link_events", source_key="postgres", relationship="BUILDS_ON", target_key="survey")
    pod("link_events", source_key="postgres", relationship="RELATED_TO", target_key="later")
    site = built(home, pod=True)
    for mark in ("Gloss of postgres. contradicted by mysql", "Gloss of mysql. contradicted by postgres"):
        assert mark in text_of(site / "pod.html")
    assert "Gloss of flat. held to be false" in text_of(site / "pod.html")
    assert "Held to be false" in text_of(site / "pod/ada/flat.claim.html")
    groups = ("Contradicted by", "Gloss of mysql.", "Rests on", "Gloss of survey.", "Related to", "later", "not saved")
    assert in_order(text_of(site / "pod/ada/postgres.claim.html"), *groups)
    assert in_order(text_of(site / "pod/ada/survey.claim.html"), "Supports", "Gloss of postgres.")


def test_old_events_are_said_to_be_saved_and_every_pod_is_listed(home, pod, monkeypatch):
    for module in ("sources", "pages"):
        monkeypatch.setattr(f"nervous.site.{module}.pod.MOST_EVENTS", 3)
    for number in range(5):
        pod("save_event", key=f"note-{number}", signal_type="claim", value=1, gloss=f"Gloss {number}.")
    pod("link_events", source_key="note-4", relationship="BUILDS_ON", target_key="note-0")
    pod("save_event", "bob", key="tea", signal_type="preference", value=1)
    site = built(home, pod=True)
    assert in_order(text_of(site / "pod.html"), "ada 5 events", "bob 1 event", "3 of 5 are", "nervous pod show ada")
    page = text_of(site / "pod/ada/note-4.claim.html")
    assert in_order(page, "Gloss 0.", "It is saved, but has no page") and "not saved" not in page
    assert "Only the latest 3 of the 5 events of ada" in text_of(site / "search.html")
    assert "Gloss 0." in ok("pod", "show", "ada")
    assert broken_links(site) == []


def test_two_projects_that_share_a_key_have_a_page_each(home, pod):
    for project in ("api", "web"):
        pod("save_event", key="test-command", signal_type="claim", value=1, gloss=f"make {project}", project=project)
    site = built(home, pod=True)
    for project in ("api", "web"):
        assert in_order(
            text_of(site / f"pod/ada/test-command.claim.{project}.html"), f"project {project}", f"make {project}"
        )
