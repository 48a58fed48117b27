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

from tests.pod.wire import StdioClient, pod_command
from tests.support.tools import ROOT

TARGET = 0.75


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
    columns = ("words", "shuffled", "meaning")
    print(f"{'recall@10':10}{'questions':>10}", *(f"{column:>9}" for column in columns))
    found = {column: {} for column in columns}
    with tempfile.TemporaryDirectory() as home, closing(StdioClient.for_pod(home)) as client:
        for column in columns:
            switched = pod_command(home, "semantic", "enable" if column == "meaning" else "disable")
            assert switched.returncode == 0, switched.stderr
            for file in files:
                data = json.loads(file.read_text())
                # With the order gone, neighbouring turns mislead: that is the floor.
                turns = (
                    random.Random(1).sample(data["turns"], len(data["turns"]))
                    if column == "shuffled"
                    else data["turns"]
                )
                found[column][file.stem] = list(recalls(client.call, file.stem, turns, data["questions"]))
                client.call("delete_pod", user_id=file.stem, confirm=True)
            found[column]["all"] = [recall for each in found[column].values() for recall in each]
    for name, recalled in found["words"].items():
        print(f"{name:10}{len(recalled):10}", *(f"{mean(found[column][name]):9.3f}" for column in columns))
    return int(not TARGET <= mean(found["words"]["all"]) < mean(found["meaning"]["all"]))


if __name__ == "__main__":
    sys.exit(main())
