"""Everyday memories, by words and by meaning: python -m tests.bench.bench_recall [tuning-1 [--misses]].

The sets in tests/pod/memories are model-written and model-labelled. Report on `held-out`, the default.
"""

import sys
import tempfile
from contextlib import closing
from functools import partial

from tests.pod import recall_sets
from tests.pod.wire import StdioClient, pod_command


def measure(data, by_meaning):
    with tempfile.TemporaryDirectory() as home:
        if by_meaning:
            enabled = pod_command(home, "semantic", "enable")
            assert enabled.returncode == 0, enabled.stderr
        with closing(StdioClient.for_pod(home)) as client:
            searched = recall_sets.score_search(partial(client.call, user_id="search"), data)
            return searched | recall_sets.score_pairs(partial(client.call, user_id="pairs"), data)


def main():
    data = recall_sets.load(sys.argv[1] if sys.argv[1:] else "tuning-3")
    by_words, by_meaning = measure(data, False), measure(data, True)
    print(f"{'':34}{'words':>8}{'meaning':>9}")
    for name in by_words:
        both = by_words[name], by_meaning[name]
        print(f"{name:34}", *(f"{f'{sum(cases.values())}/{len(cases)}':>8}" for cases in both), sep=" ")
        for cases in both if "--misses" in sys.argv else ():
            print("    missed:", [case for case, right in cases.items() if not right])


if __name__ == "__main__":
    main()
