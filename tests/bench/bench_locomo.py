"""Recall at 10 on LoCoMo, through a real server: python -m tests.bench.bench_locomo [FOLDER].

The data is CC BY-NC and is not in the project. Each conv-*.json has `turns` (key, gloss) and `questions` (question,
evidence).
"""

import json
import random
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import mean

from tests.pod.wire import StdioClient
from tests.support.tools import ROOT

TARGET = 0.61


def recalls(call, pod, turns, questions):
    for turn in turns:
        call("save_event", user_id=pod, key=turn["key"], signal_type="event", value=0.5, gloss=turn["gloss"])
    for asked in questions:
        results = call("get_relevant_context", user_id=pod, query=asked["question"], max_results=10)["results"]
        found = {result["key"] for result in results}
        yield mean(key in found for key in asked["evidence"])


def main():
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT.parent / "shared" / "locomo"
    if not (files := sorted(folder.glob("conv-*.json"))):
        print(f"skipped: no conv-*.json in {folder}")
        return 0
    in_order, shuffled = [], []
    print(f"{'':10}{'questions':>10}{'recall@10':>11}{'shuffled':>10}")
    with tempfile.TemporaryDirectory() as home, closing(StdioClient.for_pod(home)) as client:
        for file in files:
            data = json.loads(file.read_text())
            turns, questions = data["turns"], data["questions"]
            first = list(recalls(client.call, file.stem, turns, questions))
            # With the order gone, neighbouring turns mislead: this is the floor.
            second = list(recalls(client.call, f"{file.stem}?", random.Random(1).sample(turns, len(turns)), questions))
            print(f"{file.stem:10}{len(first):10}{mean(first):11.3f}{mean(second):10.3f}")
            in_order += first
            shuffled += second
    print(f"{'all':10}{len(in_order):10}{mean(in_order):11.3f}{mean(shuffled):10.3f}   target {TARGET}")
    return int(mean(in_order) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
