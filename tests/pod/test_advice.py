"""An agent that does all that the pod says loses nothing."""

import json
from contextlib import closing
from statistics import mean

import pytest

from tests.pod import recall_sets
from tests.pod.wire import LocalPod

BOTH_TRUE = [
    *recall_sets.load("tuning-4")["both_true"],
    ["Allergic to cats", "Allergic to dogs"],
    ["Lives in Porto", "Lives in Portugal"],
    ["Works at Acme", "Worked at Acme"],
    ["Her sister is a nurse", "His sister is a nurse"],
]


def hints(pod, older, newer, **fields):
    pod.save("older", older, **fields)
    reply = pod.save_event(key="newer", gloss=newer, signal_type="claim", value=0.8, **fields)
    assert "delete" not in reply.get("note", "")
    return [each["relation"] for each in reply.get("similar", ())]


def test_two_facts_that_are_both_true_get_no_hint_mark_or_link_that_buries_one(pod):
    for number, (older, newer) in enumerate(BOTH_TRUE):
        own = {"user_id": f"pod{number}"}
        assert hints(pod, older, newer, **own) == [], newer
        assert "possibly_superseded_by" not in json.dumps(pod.get_relevant_context(query=older, **own)), newer
        assert "SUPERSEDES" not in json.dumps(pod.suggest_links(**own)), newer


@pytest.mark.parametrize(
    ("older", "newer", "relation"),
    [
        ("The user drinks green tea.", "Drinks green tea", "repeats"),
        ("Lives in Lisbon", "Moved to Porto last month", "replaces"),
        ("Tickets are tracked in Jira", "Uses Linear instead of Jira", "replaces"),
        ("Uses Emacs", "Switched to Neovim", "replaces"),
        ("Works at Acme", "Works for Globex", "contradicts"),
        ("The rate limit is 100 a minute", "The rate limit is 500 a minute", "contradicts"),
        ("The wiki is hosted on Netlify", "The wiki is hosted on Vercel", "contradicts"),
        ("Favourite colour is teal", "Favourite colour is orange", "contradicts"),
        ("Eats fish", "Does not eat fish", "contradicts"),
    ],
)
def test_two_facts_that_cannot_both_hold_get_a_hint(pod, older, newer, relation):
    assert hints(pod, older, newer) == [relation]


def test_hints_tell_hard_look_alikes_apart(pod):
    hinted = {
        kind: mean(bool(hints(pod, *pair, user_id=f"{kind}{number}")) for number, pair in enumerate(pairs))
        for kind, pairs in recall_sets.load("look-alikes").items()
    }
    assert hinted["changed"] >= 0.7 and hinted["changed"] >= 9 * hinted["both_true"], hinted


def test_a_save_that_replaces_a_statement_gives_it_back(pod):
    pod.save("allergy", "Allergic to cats", certainty=0.9)
    reply = pod.save_event(key="allergy", gloss="Allergic to dogs")
    assert reply["previous_gloss"] == "Allergic to cats" and "a key of its own" in reply["note"]


@pytest.mark.parametrize(
    ("signal_type", "older", "newer", "is_held"),
    [
        ("preference", "Prefers npm", "Prefers pnpm", True),
        ("preference", "Likes to indent code with tabs", "Likes to indent code with spaces", True),
        ("pattern", "Deploys on Mondays", "Deploys on Thursdays", True),
        ("preference", "Likes emoji", "Dislikes emoji", False),
        ("competence", "Expert in Rust", "Beginner in Rust", False),
    ],
)
def test_a_correction_counts_against_the_old_words_unless_both_are_on_one_scale(
    pod, signal_type, older, newer, is_held
):
    pod.save("k", older, signal_type=signal_type, value=0.7)
    assert (pod.learn("k", "decrease", 0.4, gloss=newer)["value"] >= 0.5) == is_held


def test_every_lean_result_has_its_age(pod, home):
    pod.save("freeze", "Never deploy this week", signal_type="state")
    pod.save_agent_context(agent_id="bot", context_type="task", data={"did": "deploy"})
    with pod.service.database.transaction(write=True) as sql:
        for table in ("events", "contexts"):
            sql.execute(f"UPDATE {table} SET updated_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-3 years')")
    with closing(LocalPod(home, lean=True)) as lean:
        found, summary = lean.get_relevant_context(query="deploy"), lean.get_pod_summary()
        shown = [*found["results"], *found["related"], *summary["rules"], *lean.get_events()["events"]]
    assert [each["age"] for each in shown] == ["3 years"] * 4 and found["results"][0]["stale"]


def test_a_key_is_redacted_wherever_it_is_saved_and_the_reply_says_so(pod, home):
    secret = "sk-ant-api03-" + "Zq7x" * 12
    replies = [
        pod.save_event(key="k", signal_type="claim", value=1, gloss=f"The key is {secret}", meta={"old": [secret]}),
        pod.apply_learning(key="k", error_direction="increase", error_magnitude=0.1, note=secret),
        pod.record_observation(signal_type="seen", signal_data={"raw_content": secret}),
        pod.save_repo_context(repo_name="shop", metadata={"env": {"KEY": secret}}),
        pod.link_resource(key="k", resource_type="url", resource={"url": f"https://example.test/?key={secret}"}),
    ]
    assert all("redacted" in reply["note"] for reply in replies)
    assert not any(b"Zq7x" in file.read_bytes() for file in home.glob("pod.db*"))
    assert "note" not in pod.save_event(key="j", signal_type="claim", value=1, gloss="The password is in Vault")


def test_lives_is_a_form_of_live(pod):
    pod.save("city", "Lives in Leeds")
    assert pod.find("Where do I live?") == ["city"]


def test_the_corpus_tools_work_on_a_new_machine_and_an_agent_cannot_sign_as_the_operator(pod):
    added = pod.service.call("add_lesson", {"text": "Give every quokka a timeout.", "author": "operator"})
    (found,) = pod.service.call("search_lessons", {"query": "quokka"})["lessons"]
    assert (found["id"], found["author"]) == (added["id"], "agent")
