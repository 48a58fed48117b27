"""Everyday memories, as installed and by words alone: python -m tests.bench.bench_recall [tuning [--misses]].

The server has the settings that `pod config` prints. The sets in tests/pod/memories are model-written and
model-labelled. Report on the held-out ones, which are the default.
"""

import json
import sys
import tempfile
from contextlib import closing

from tests.pod import recall_sets
from tests.pod.wire import StdioClient, pod_command


def measure(names, by_meaning):
    with tempfile.TemporaryDirectory() as home:
        if not by_meaning:
            pod_command(home, "semantic", "disable")
        printed = pod_command(home, "config", "claude-code")
        assert f"Search by meaning is {'on' if by_meaning else 'off'}" in printed.stderr, printed.stderr
        entry = json.loads(printed.stdout)["mcpServers"]["nervous-pod"]
        with closing(StdioClient([entry["command"], *entry["args"]], entry["env"])) as client:
            return recall_sets.score_sets(client.call, names)


def main():
    names = recall_sets.TUNING if "tuning" in sys.argv else recall_sets.HELD_OUT
    as_installed, by_words = measure(names, True), measure(names, False)
    print(f"{'':34}{'installed':>10}{'words':>9}")
    for name in as_installed:
        both = as_installed[name], by_words[name]
        print(f"{name:34}", *(f"{f'{sum(cases.values())}/{len(cases)}':>9}" for cases in both))
        if "--misses" in sys.argv:
            print("    missed:", [case for case, right in both[0].items() if not right])


if __name__ == "__main__":
    main()
