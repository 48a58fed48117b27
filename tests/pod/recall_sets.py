"""Score a pod on the model-written sets in memories/. `call` is a tool call on one pod: call(tool, **arguments)."""

import random
import re
from collections import defaultdict
from functools import partial
from pathlib import Path

import yaml

TUNING = ("tuning-1", "tuning-2", "tuning-3", "tuning-4")
HELD_OUT = ("held-out-1", "held-out-2")


def load(name):
    return yaml.safe_load((Path(__file__).with_name("memories") / f"{name}.yaml").read_text())


def save(call, key, signal_type, gloss, certainty=0.3):
    return call("save_event", key=key, signal_type=signal_type, value=0.8, gloss=gloss, certainty=certainty)


def fill(call, data, certainty=0.3):
    """Save the memories and the old facts, mixed, and then the new facts. Returns the saves' replies by key."""
    rows = [(key, *text.split(", ", 1)) for key, text in data["memories"].items()]
    rows += [row[:3] for row in data["changed"]]
    random.Random(1).shuffle(rows)
    rows += [(key, signal_type, gloss) for _, signal_type, _, key, gloss, _ in data["changed"]]
    return {row[0]: save(call, *row, certainty) for row in rows}


def score_search(call, data):
    """For each measure, whether each of its cases came out right."""
    replies = fill(call, data)

    def found(question):
        return [event["key"] for event in call("get_relevant_context", query=question)["results"]]

    def is_above(new, old, keys):
        return new in keys and (old not in keys or keys.index(new) < keys.index(old))

    def named(key):
        return [each["key"] for each in replies[key].get("similar", ())]

    changed = {question: (new, old, found(question)) for old, _, _, new, _, question in data["changed"]}
    return {
        **{
            kind: {asked: key in found(asked)[:3] for asked, key in data[kind].items()}
            for kind in ("literal", "paraphrased")
        },
        "literal, first place": {asked: found(asked)[:1] == [key] for asked, key in data["literal"].items()},
        "current above stale": {question: is_above(*case) for question, case in changed.items()},
        "save names the old fact": {new: old in named(new) for new, old, _ in changed.values()},
        "save of a fresh fact names none": {key: not named(key) for key in data["memories"]},
    }


def questions(data):
    return [*data["literal"], *data["paraphrased"], *(row[5] for row in data["changed"])]


def score_hints(call, data):
    """Changed facts and pairs that are both true, in one pod. A hint or a mark is right only between a change's two."""
    glosses = [gloss for pair in data["both_true"] for gloss in pair]
    both_true = {"-".join([*gloss.lower().split()[-2:], str(number)]): gloss for number, gloss in enumerate(glosses)}
    replies = {key: save(call, key, "claim", gloss) for key, gloss in both_true.items()} | fill(call, data)
    changes = {(new, old) for old, _, _, new, _, _ in data["changed"]}
    hints = {(key, each["key"]) for key, reply in replies.items() for each in reply.get("similar", ())}
    marks = {
        (event["possibly_superseded_by"]["key"], event["key"])
        for question in [*both_true.values(), *questions(data)]
        for event in call("get_relevant_context", query=question)["results"]
        if "possibly_superseded_by" in event
    }
    return {
        "hints that are right": {pair: pair in changes for pair in hints},
        "marks that are right": {pair: pair in changes for pair in marks},
        "changes that get a hint": {pair: pair in hints for pair in changes},
    }


def score_sets(call, names):
    """Every measure that the sets have cases for, each in a pod of its own. Cases are (set, case)."""
    scored = defaultdict(dict)
    for name in names:
        data = load(name)
        for score, needs in ((score_search, "literal"), (score_hints, "both_true"), (score_pairs, "alike")):
            measures = score(partial(call, user_id=f"{name}-{needs}"), data) if needs in data else {}
            for measure, cases in measures.items():
                scored[measure] |= {(name, case): right for case, right in cases.items()}
    return scored


def score_pairs(call, data):
    """The pairs are saved among the memories, under keys made of their own first words."""
    for key, text in data["memories"].items():
        save(call, key, *text.split(", ", 1), 0.8)
    planted = {"conflicting": set(), "alike": set()}
    for kind, pairs in planted.items():
        for pair in data[kind]:
            for side, gloss in enumerate(pair):
                save(call, "-".join([*re.findall(r"\w+", gloss.lower())[:3], str(side)]), "claim", gloss, 0.8)
            pairs.add(frozenset(pair))

    def groups(tool, field):
        return [frozenset(each["gloss"] for each in group["events"]) for group in call(tool, limit=200)[field]]

    conflicts, merges = groups("detect_contradictions", "contradictions"), groups("suggest_synthesis", "suggestions")
    return {
        "contradictions found": {pair: pair in conflicts for pair in planted["conflicting"]},
        "contradictions that were planted": {pair: pair in planted["conflicting"] for pair in conflicts},
        "syntheses found": {pair: any(pair <= group for group in merges) for pair in planted["alike"]},
        "syntheses that were planted": {group: any(pair <= group for pair in planted["alike"]) for group in merges},
    }
