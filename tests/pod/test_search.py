import json
import random
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nervous.common.search.bitsets import Tally
from tests.bench.bench_locomo import TARGET, recalls
from tests.pod.wire import keys_of
from tests.support.tools import shared

NOTES = {
    "templates": "Fluent in C++",
    "unity": "Writes games in C#",
    "kernel": "Maintains drivers in C",
    "api-latency-p99": "Measured hourly",
    "lunch": "Likes the Café Zoë",
    "storage": "我们的数据库很慢",
    "holiday": "来週東京に行きます",
    "moscow": "Живёт в Москве",
    "shipping": "She bought two kayaks and is running the club",
    "engine": "Runs on PostgreSQL",
    "handler": "Look in getUserProfile first",
    "on-call": "Tuesdays",
}


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ("Who knows C++?", "templates"),
        ("c#", "unity"),
        ("C", "kernel"),
        ("what is the API latency?", "api-latency-p99"),
        ("api-latency-p99", "api-latency-p99"),
        ("cafe zoe", "lunch"),
        ("CAFE\u0301", "lunch"),
        ("数据库怎么样", "storage"),
        ("東京", "holiday"),
        ("москве", "moscow"),
        ("Did she buy a kayak?", "shipping"),
        ("postgres", "engine"),
        ("which database?", "engine"),
        ("user profile", "handler"),
        ("who is on call", "on-call"),
    ],
)
def test_a_question_finds_its_event(pod, query, key):
    for each in NOTES.items():
        pod.save(*each)
    assert pod.find(query)[0] == key
    if query in ("Who knows C++?", "c#", "C"):
        assert pod.find(query) == [key]


@pytest.mark.parametrize("query", ['"', "NEAR(a b)", "x AND OR", "*", "a:b -c", "'; DROP TABLE events", "\0", "", "%_"])
def test_a_query_is_never_syntax(pod, query):
    pod.save("kayak")
    assert pod.find(query) == []
    assert pod.find(f"{query} kayak") == ["kayak"]


def test_certainty_breaks_a_tie_and_does_not_beat_a_better_match(pod):
    pod.save("a", "The cache is flushed nightly", certainty=0.9)
    pod.save("b", "The cache is flushed nightly", certainty=0.2)
    pod.save("c", "Redis cache eviction", certainty=0.1)
    assert pod.find("cache flushed")[:2] == ["a", "b"]
    assert pod.find("cache eviction")[0] == "c"


def test_the_index_follows_edits_and_deletions(pod):
    pod.save("k", "zebra", meta={"note": ["okapi"]})
    assert pod.find("okapi") == ["k"]
    pod.save("k", "giraffe")
    assert (pod.find("zebra"), pod.find("giraffe")) == ([], ["k"])
    pod.delete_event(key="k")
    pod.save("next", "lion")
    assert pod.find("giraffe okapi") == []


def test_another_pod_changes_neither_results_nor_scores(pod):
    pod.save("mine", "zebra crossing")
    before = pod.get_relevant_context(query="zebra")
    for number in range(5):
        pod.save(f"theirs-{number}", "zebra", user_id="bo")
    assert pod.get_relevant_context(query="zebra") == before


@pytest.mark.parametrize("tool", ["get_relevant_context", "query_pod"])
def test_a_successor_that_does_not_match_still_comes_first(pod, tool):
    pod.save("old", "Lives in Lisbon", certainty=0.95)
    pod.save("new", "Moved to Porto", certainty=0.1)
    pod.link("new", "SUPERSEDES", "old")
    new, old = getattr(pod, tool)(query="Lisbon")["results"]
    assert (new["key"], new.get("superseded"), keys_of(old["superseded_by"])) == ("new", None, ["new"])
    assert pod.find("Lisbon", max_results=1) == ["new"]


@pytest.mark.parametrize("seed", range(25))
def test_a_superseded_event_never_outranks_its_successor(pod, seed):
    """Chains, forks, rollbacks and deletions, with links made before or after their events."""
    chance, keys, words = random.Random(seed), "abcdefg", ["red", "green", "blue", "kiwi"]
    for _ in range(30):
        first, second = (f"fact-{key}" for key in chance.sample(keys, 2))
        roll = chance.random()
        if roll < 0.5:
            typed = {f"{end}_signal_type": chance.choice(["claim", None]) for end in ("source", "target")}
            pod.link(first, "SUPERSEDES", second, **typed)
        else:
            pod.save(first, " ".join(chance.sample(words, 2)), certainty=chance.random())
        if roll > 0.95:
            pod.delete_event(key=first)
    export = pod.export_pod()
    pairs = [(link["source_key"], link["target_key"]) for link in export["links"]]
    pairs = [pair for pair in pairs if set(pair) <= set(keys_of(export["events"]))]
    for word in words:
        for count in (1, 2, 3, 10):
            results = pod.get_relevant_context(query=word, max_results=count)["results"]
            found, scores = keys_of(results), [result["score"] for result in results]
            assert all(new in found[: found.index(old)] for new, old in pairs if old in found)
            assert scores == sorted(scores, reverse=True)


@given(st.lists(st.lists(st.tuples(st.integers(0, 2**40), st.integers(1, 5000)))), st.integers(0, 2**40))
def test_the_tally_agrees_with_plain_addition(rounds, among):
    tally, points = Tally(), [0] * 41
    for offers in rounds:
        tally.add_first(offers)
        for position in range(41):
            points[position] += next((worth for members, worth in offers if members >> position & 1), 0)
    ranked = sorted(((points[at], at) for at in range(41) if among >> at & 1), reverse=True)
    assert list(tally.best(among)) == [(at, score) for score, at in ranked]


def test_a_turn_is_found_by_the_question_that_it_answers(pod):
    turns = [
        "Ann: Hello.",
        "Raj: Hi.",
        "Ann: Long week.",
        "Raj: Same.",
        "Ann: Where did you park?",
        "Raj: Level three.",
    ]
    for number, turn in enumerate(turns):
        pod.save(f"t{number}", turn)
    assert pod.find("Where did Raj park?")[0] == "t5"


def test_recall_on_locomo(pod):
    found = []
    for name in ("conv-26", "conv-42", "conv-49"):
        data = json.loads(shared(f"locomo/{name}.json").read_text())
        found += recalls(lambda tool, **given: pod.service.call(tool, given), name, data["turns"], data["questions"])
    assert mean(found) >= TARGET
