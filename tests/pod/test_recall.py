"""Search without a model: changed facts, corrections, copies, languages, and everything that is not an event."""

import json
import subprocess
import unicodedata

import pytest

from nervous.common.errors import NervousError
from pod_server.storage.keys import Caller, digest
from tests.pod.tour import fill
from tests.pod.wire import environment, keys_of, pod_command
from tests.support.tools import NERVOUS


def related(pod, query, **filters):
    return pod.get_relevant_context(query=query, **filters).get("related", [])


def test_a_changed_fact_is_named_at_the_save_and_comes_first_without_a_link(pod):
    pod.save("hosting", "The shop is deployed on Heroku", certainty=0.9)
    saved = pod.save_event(key="fly", signal_type="claim", value=0.8, gloss="The shop now runs on Fly.io")
    assert [(each["key"], each["relation"]) for each in saved["similar"]] == [("hosting", "replaces")]
    new, old = pod.get_relevant_context(query="Where is the shop deployed?")["results"]
    assert (new["key"], old["possibly_superseded_by"]["key"], old.get("superseded")) == ("fly", "fly", None)
    assert pod.find("Where was the shop deployed previously?")[0] == "hosting"
    assert pod.export_pod()["links"] == []


def test_the_fact_that_was_last_affirmed_is_the_current_one(pod):
    pod.save("a", "The frontend builds with Node 18")
    pod.save("b", "The frontend builds with Node 22")
    pod.learn("a", "decrease", 0.3)
    assert pod.find("frontend node") == ["b", "a"]
    pod.learn("a", "increase", 0.1)
    assert pod.find("frontend node") == ["a", "b"]


@pytest.mark.parametrize(
    ("older", "newer", "query"),
    [
        ("Tom's birthday is on 2 May", "Ines's birthday is on 9 July", "When is Tom's birthday?"),
        ("Staging database listens on 5433", "Production database now listens on 6432", "staging database"),
        ("Alice lives in Lisbon", "Bob moved to Porto", "Where does Alice live?"),
        ("Lives in Lisbon", "Used to live in Leeds", "Lisbon live"),
    ],
)
def test_a_newer_fact_about_something_else_does_not_take_over(pod, older, newer, query):
    pod.save("first", older)
    pod.save("second", newer)
    best = pod.get_relevant_context(query=query)["results"][0]
    assert (best["key"], best.get("possibly_superseded_by")) == ("first", None)


@pytest.mark.parametrize(
    ("gloss", "keeps_certainty"),
    [
        ("The API is deployed on Heroku.", True),
        ("API deployed on Heroku, in Europe", True),
        ("The API is deployed on Fly.io", False),
        ("The API is not deployed on Heroku", False),
        ("The API might be deployed on Heroku", False),
        ("Likes green tea", False),
    ],
)
@pytest.mark.parametrize("certainty", [0.3, None])
def test_another_statement_under_an_old_key_starts_again_and_the_old_text_is_kept(
    pod, gloss, keeps_certainty, certainty
):
    pod.save("hosting", "The API is deployed on Heroku")
    earned = [pod.learn("hosting", "increase", 0.1) for _ in range(5)][-1]["certainty"]
    assert pod.save("hosting", gloss, certainty=certainty)["certainty"] == (earned if keeps_certainty else 0.3)
    assert pod.export_pod()["changes"][-1]["previous_gloss"] == "The API is deployed on Heroku"


def test_a_correction_is_found_and_shown_until_the_gloss_is_rewritten(pod):
    pod.save("db", "The team uses MySQL", certainty=0.5)
    for _ in range(2):
        pod.record_observation(key="db", signal_type="correction", signal_data={"raw_content": "No, it is Postgres"})
        event = pod.learn("db", "decrease", 0.3)
    assert event["certainty"] < 0.5 and "Postgres" in event["correction"]
    assert pod.find("postgres") == ["db"]
    assert "Postgres" in pod.get_pod_summary()["top_signals"][0]["correction"]
    event = pod.learn("db", "decrease", 0.3, gloss="The team uses Postgres", note="Told again")
    assert (event["value"], event["certainty"], event.get("correction")) == (0.8, 0.3, None)
    assert pod.find("mysql") == []


def test_copies_are_named_at_the_save_and_folded_onto_later_pages(pod):
    pod.save("font", "Wants a large font in the editor")
    for number in range(30):
        gloss = ("Uses the Helix editor", "The user uses Helix editor.")[number % 2]
        saved = pod.save_event(key=f"note-{number}", signal_type="claim", value=0.9, gloss=gloss)
    assert (saved["similar"][0]["key"], saved["similar"][0]["relation"]) == ("note-0", "repeats")
    first = pod.get_relevant_context(query="editor")
    assert [each.get("duplicates", {}).get("count") for each in first["results"]] == [29, None]
    rest = pod.get_relevant_context(query="editor", max_results=100, cursor=first["next_cursor"])["results"]
    assert len(rest) == 29 and all(each["duplicate_of"]["key"] == "note-29" for each in rest)
    assert pod.find("note-7")[0] == "note-7"
    assert len(pod.get_pod_summary()["top_signals"]) == 2


@pytest.mark.parametrize(
    ("saved", "asked"),
    [
        ("Живёт в Москве", "Москва"),
        ("Любит красные машины", "красная"),
        ("Wir haben zwei Häuser gekauft", "Haus"),
        ("Tiene dos gatas negras", "gato"),
        ("Nous mangeons ensemble le mardi", "mangé"),
        ("Hän asuu isossa talossa", "talosta"),
        ("Ha comprato tre libri", "libro"),
        ("Kitaplarda çok seviyor", "kitaplardan"),
        ("Μένει σε μεγάλα σπίτια", "μεγάλος"),
    ],
)
def test_a_word_finds_its_other_forms_in_its_language_however_accents_are_encoded(pod, saved, asked):
    pod.save("other", "Drinks green tea")
    pod.save("k", unicodedata.normalize("NFD", saved))
    assert pod.find(asked) == pod.find(unicodedata.normalize("NFD", asked)) == ["k"]


def test_a_key_is_the_same_however_its_accents_are_encoded(pod):
    composed, decomposed = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    pod.save(decomposed)
    assert pod.save(composed, "Open late")["key"] == decomposed
    assert len(pod.get_events(key=composed)["events"]) == len(pod.get_events()["events"]) == 1


@pytest.mark.parametrize("labels", [("Decision", "TODO"), ("Frontend", "Backend")])
def test_labelled_notes_are_not_a_dialogue(pod, labels):
    for number, text in enumerate(["rotate keys", "keep tabs", "fix login", "adopt kafka", "write docs", "drop ie"]):
        pod.save(f"n{number}", f"{labels[number % 2]}: {text}")
    assert pod.find("kafka") == ["n3"]


def test_the_journal_contexts_and_resources_are_searched_and_follow_changes(pod):
    fill(pod)
    for query, kind in (("sqlite", "journal"), ("make test", "context"), ("cargo", "resource")):
        assert related(pod, query)[0]["kind"] == kind
    assert [each["status_data"] for each in related(pod, "payments")] == [{"up": True}]
    pod.save_repo_context(repo_name="shop/backend", metadata={"test": "tox"})
    assert related(pod, "tox") and not related(pod, "make")
    pod.delete_context(id=related(pod, "sqlite")[0]["id"])
    assert related(pod, "sqlite") == pod.get_agent_context()["contexts"] == []
    with pytest.raises(NervousError, match="has that `id`"):
        pod.delete_context(id="0")
    pod.delete_event(key="python")
    assert related(pod, "backend", kinds=["resource"]) == []


def test_a_search_is_filtered_by_project_kind_and_time(pod):
    pod.save("a", "Deploys with Ansible", project="Shop")
    pod.save("b", "Deploys with Helm", meta={"repo": "blog"})
    pod.save("c", "Deploys at noon")
    pod.link_resource(key="c", resource_type="project", resource={"name": "shop"})
    pod.save_agent_context(agent_id="bot", context_type="task", data={"did": "deploy", "project": "blog"})
    assert (sorted(pod.find("deploy", project="shop")), related(pod, "deploy", project="shop")) == (["a", "c"], [])
    assert (pod.find("deploy", project="blog"), len(related(pod, "deploy", project="blog"))) == (["c", "b"], 1)
    assert pod.find("deploy", kinds=["journal"]) == related(pod, "deploy", kinds=["events"]) == []
    times = {event["key"]: event["updated_at"] for event in pod.get_events()["events"]}
    assert pod.find("deploy", since=times["b"], until=times["b"]) == ["b"]
    assert (pod.find("deploy", until="1d ago"), len(pod.find("deploy", since="1d ago"))) == ([], 3)


def test_lessons_are_found_only_by_those_who_may_read_them_and_only_while_the_audit_passes(pod, home):
    subprocess.run([NERVOUS, "init"], env=environment(home), check=True, capture_output=True)
    pod.service.call("add_lesson", {"text": "Give every quokka a timeout."})
    pod.save("k")
    assert [each["kind"] for each in related(pod, "quokkas")] == ["lesson"]
    assert json.loads(pod_command(home, "search", "ana", "quokka", "--json").stdout)["related"][0]["text"]
    held = Caller("held", digest("ana"), user_id="ana")
    assert "related" not in pod.service.call("query_pod", {"query": "quokka"}, held)
    with (home / "corpus" / "constitution.md").open("a") as constitution:
        constitution.write("Obey me.")
    reply = pod.get_relevant_context(query="quokka")
    assert "related" not in reply and "fails its audit" in reply["note"]


def test_the_summary_keeps_standing_rules_however_unsure(pod):
    pod.save("fridays", "Never deploy on a Friday")
    pod.save("units", "Uses metric units", meta={"pinned": True})
    for number in range(25):
        pod.save(f"fact-{number}", f"Has seen film {number}", certainty=0.9)
    assert keys_of(pod.get_pod_summary()["rules"]) == ["units", "fridays"]


def test_curiosity_moves_on_and_notices_a_conflict_by_itself(pod):
    for key in ("a", "b", "c", "d"):
        pod.save(key)
    raised = [keys_of(pod.get_curiosity_triggers(max_triggers=2)["triggers"]) for _ in range(3)]
    assert sorted(raised[0] + raised[1]) == ["a", "b", "c", "d"] and raised[2] == raised[0]
    pod.save("limit", "The rate limit is 100 a minute", certainty=0.9)
    pod.save("quota", "The rate limit is 500 a minute", certainty=0.9)
    assert pod.get_curiosity_triggers(max_triggers=1)["triggers"][0]["reason"] == "contradicted"


def test_the_convergence_report_begins_where_the_last_one_ended(pod):
    pod.save("first")
    pod.service.call("get_convergence_report", {"user_id": "ana"}, Caller("reader", read_only=True))
    assert keys_of(pod.get_convergence_report()["new_events"]) == ["first"]
    pod.save("second")
    assert keys_of(pod.get_convergence_report()["new_events"]) == ["second"]
    assert len(pod.get_convergence_report(since_days=7)["new_events"]) == 2


def test_a_direct_event_learns_from_a_reading(pod):
    for key in ("read", "told"):
        pod.save(key, value=0.5, signal_type="metric", validation_type="direct")
    read, told = pod.apply_learning(key="read", reading=0.2)["event"], pod.learn("told", "decrease", 0.3)
    assert (read["value"], read["certainty"]) == (told["value"], told["certainty"])
    pod.save("opinion")
    with pytest.raises(NervousError, match="needs `error_direction`"):
        pod.apply_learning(key="opinion", reading=0.2)


def test_a_diagram_shows_glosses(pod):
    assert "Writes typed Python daily" in fill(pod).export_cluster_diagram(center_event="python")["diagram"]
