"""Fit the weights in pod_server/search/changed_facts.py to the tuning sets: python -m tests.pod.fit_changed_facts."""

import tempfile
from contextlib import closing
from itertools import islice
from pathlib import Path
from zlib import crc32

import numpy as np

from pod_server import semantic_setup
from pod_server.memory import events
from pod_server.search import changed_facts
from pod_server.search.ranking import Filters, Hit, Ranking
from tests.pod import recall_sets
from tests.pod.wire import LocalPod

# A stale fact on top misleads, where a right one in second place does not.
MISS_COSTS = {"WITH_MODEL": 16, "BY_WORDS": 8}
SHRINKAGE = 0.2


def examples(local, data):
    """The signs of each rival of each question's results, and whether it is the fact that replaced that result."""
    recall_sets.fill(local.call, data)
    asked_by = {(old, new): question for old, _, _, new, _, question in data["changed"]}
    with local.service.pods.open(local.user_id) as pod:
        for question in recall_sets.questions(data):
            ranking = Ranking(pod, question, Filters())
            scores = dict(islice(ranking.best(ranking.events), changed_facts.COMPARED))
            found = events.at(pod, list(scores))
            for rival in changed_facts.rivals(ranking, [Hit(found[at], score) for at, score in scores.items()]):
                pair = rival.older.event.key, rival.newer.event.key
                if asked_by.get(pair) == question:
                    # The sets give both facts one type, as an agent does only most of the time.
                    yield rival.signs._replace(same_type=bool(crc32(question.encode()) % 6)), True
                elif pair not in asked_by or rival.signs.newer_rank < 1 / 3:  # It would only push an answer down.
                    yield rival.signs, False


def fit(rows, miss_cost):
    """Logistic regression, by Newton's method."""
    signs, truths = (np.array(column, float) for column in zip(*rows, strict=True))
    costs, weights = np.where(truths, miss_cost, 1), np.zeros(signs.shape[1])
    for _ in range(30):
        chances = 1 / (1 + np.exp(-signs @ weights))
        slope = signs.T @ (costs * (chances - truths)) + SHRINKAGE * weights
        curvature = (signs.T * costs * chances * (1 - chances)) @ signs + SHRINKAGE * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, slope)
    return changed_facts.Signs(*weights.round(1).tolist())


def main():
    for name, miss_cost in MISS_COSTS.items():
        with tempfile.TemporaryDirectory() as home, closing(LocalPod(Path(home))) as local:
            if name == "BY_WORDS":
                semantic_setup.disable(local.service.pods)
            else:
                semantic_setup.enable(local.service.pods, None)
            rows = []
            for local.user_id in recall_sets.TUNING:
                rows += examples(local, recall_sets.load(local.user_id))
        print(f"{name} = {fit(rows, miss_cost)}")


if __name__ == "__main__":
    main()
