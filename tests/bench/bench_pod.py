"""Save and search beside the reference memory server, in one run: python -m tests.bench.bench_pod [FOLDER].

Both servers hold the same entries, and one client calls them in turn over stdio: first by words, then with the model.
The pod's saves are synced to the disk and the reference's are not. The reference matches a query as one substring, so a
question finds nothing there. To keep the set-up short, the stored vectors are blends of a few hundred real ones; every
timed call runs the real model. With FOLDER, the filled pods are kept there for the next run.
"""

import itertools
import json
import os
import random
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil

from nervous.common.home import Home
from pod_server import semantic_setup
from pod_server.memory import changes
from pod_server.memory.index import entries
from pod_server.memory.model import Event, SignalType, ValidationType
from pod_server.pods import Pods
from tests.pod.wire import StdioClient, environment
from tests.support.tools import tool

# Entries, timed calls of each kind, and how many times faster the pod must be by words and by meaning.
SIZES = ((1_000, 100, 1, 0), (100_000, 15, 25, 10))
MOST_MB = 500
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class Language:
    """Made-up words, with the Zipf frequencies of real ones."""

    def __init__(self):
        self.random = random.Random(1)
        self.words = ["".join(self.random.choices(SYLLABLES, k=3)) + "k" for _ in range(20_000)]
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def say(self, count):
        return " ".join(self.random.choices(self.words, cum_weights=self.weights, k=count))


def fill(pods, glosses):
    semantic_setup.disable(pods)
    with closing(pods.database), pods.open("bench", create=True) as pod:
        if not pod.is_new:
            return
        rest = (ValidationType.LOGIC, {}, None, None, pod.now, pod.now, 0.5, None, 0)
        notes = [Event(at, f"note-{at}", SignalType.CLAIM, 0.5, 0.3, gloss, *rest) for at, gloss in enumerate(glosses)]
        for note in notes:
            changes.write_row(pod, note)
        for start in range(0, len(notes), 2048):
            entries.add_events(pod, notes[start : start + 2048])


def add_vectors(pods, glosses):
    import numpy as np

    semantic_setup.enable(pods, None)
    with pods.open("bench", write=True) as pod:
        real = np.array([np.frombuffer(pod.embedder.embed(gloss), np.int8) for gloss in glosses[:300]])
        ids = [row[0] for row in pod.run("SELECT id FROM entries WHERE pod = ?")]
        blends = real[np.random.default_rng(1).integers(len(real), size=(len(ids), 3))].mean(axis=1, dtype=np.float32)
        entries.set_vectors(pod, dict(zip(ids, map(bytes, blends.astype(np.int8)), strict=True)))


def entity(key, gloss):
    return {"name": key, "entityType": "claim", "observations": [gloss]}


def time_ms(client, name, **arguments):
    os.sync()  # or the pod's own sync would wait for the file that the reference has just rewritten
    start = time.perf_counter()
    result = client.call(name, **arguments)
    return (time.perf_counter() - start) * 1000, result


def measure(ours, peer, language, glosses, calls):
    def save():
        key, gloss = f"new-{language.random.random()}", language.say(12)
        return (
            time_ms(ours, "save_event", user_id="bench", key=key, signal_type="claim", value=0.5, gloss=gloss)[0],
            time_ms(peer, "create_entities", entities=[entity(key, gloss)])[0],
        )

    def search(query):
        took_ms, found = time_ms(ours, "get_relevant_context", user_id="bench", query=query)
        assert found["results"] and "note" not in found
        return took_ms, time_ms(peer, "search_nodes", query=query)[0]

    def rarest_word():
        return search(max(language.random.choice(glosses).split(), key=language.words.index))

    def question():
        return search(f"what about {' '.join(language.random.sample(language.random.choice(glosses).split(), 5))}?")

    for name, call in (("save", save), ("search, a rare word", rarest_word), ("search, a question", question)):
        warm_up = max(3, calls // 5)
        timings = [call() for _ in range(warm_up + calls)][warm_up:]
        yield name, *map(median, zip(*timings, strict=True))


def run(home, filled, size, calls, targets):
    """Print a row for each kind of call, and say whether every target was met."""
    language, memory_file, met = Language(), home / "memory.jsonl", True
    glosses, pods = [language.say(12) for _ in range(size)], Pods(Home(home))
    fill(Pods(Home(filled)), glosses)
    shutil.copyfile(filled / "pod.db", home / "pod.db")
    entities = ({"type": "entity", **entity(f"note-{number}", gloss)} for number, gloss in enumerate(glosses))
    memory_file.write_text("\n".join(map(json.dumps, entities)))
    peer = StdioClient([tool("mcp-server-memory")], environment(home) | {"MEMORY_FILE_PATH": str(memory_file)})
    with closing(pods.database), closing(peer), closing(StdioClient.for_pod(home)) as ours:
        for by, target in zip(("words", "meaning"), targets, strict=True):
            if by == "meaning":
                add_vectors(pods, glosses)
            for name, ours_ms, peer_ms in measure(ours, peer, language, glosses, calls):
                megabytes, ratio = psutil.Process(ours.process.pid).memory_info().rss // 10**6, peer_ms / ours_ms
                met &= ratio >= target and megabytes <= MOST_MB
                figures = f"{ours_ms:8.2f}{peer_ms:14.2f}{ratio:13.1f}{target or '':>7}{megabytes:8}"
                print(f"{size:>8,} {by:8}{name:20}{figures}", flush=True)
    return met


def main():
    headings = f"{'pod ms':>8}{'reference ms':>14}{'times faster':>13}{'target':>7}{'pod MB':>8}"
    print(f"{'events':>8} {'by':8}{'median of':20}{headings}")
    met = True
    for size, calls, *targets in SIZES:
        with tempfile.TemporaryDirectory() as home:
            filled = Path(sys.argv[1] if sys.argv[1:] else home, str(size))
            met &= run(Path(home), filled, size, calls, targets)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
