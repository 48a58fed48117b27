"""What a 500 MB transcript and a 20 MB line cost the cycle, against a small transcript and against `json.loads`."""

import json
import os
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from nervous.reflex.sensors.work.transcripts.sensor import TranscriptSensor
from tests.reflex.sensors.transcripts.records import append, result, use, user

MEGABYTE = 1_000_000
MOST_MEMORY_MB = 5


def cpu_ms(work, runs=5):
    def once():
        began = time.process_time()
        work()
        return (time.process_time() - began) * 1000

    return min(once() for _ in range(runs))


def measure(name, path):
    """Print one row, and give the first read's CPU time and whether its memory was within the target."""

    def read(sensor=None):
        sensor = sensor or TranscriptSensor(str(path), None, resident=False)
        assert sensor.read([os.getpid()], 1.0, False, time.time()).turn == "awaiting_model"
        return sensor

    first_ms, sensor = cpu_ms(read), read()
    tracemalloc.start()
    read()
    peak_mb = tracemalloc.get_traced_memory()[1] / MEGABYTE
    tracemalloc.stop()
    unchanged_ms = cpu_ms(lambda: read(sensor))
    grown_ms = cpu_ms(lambda: (append(path, use(), result()), read(sensor)))
    print(f"{name:32}{first_ms:10.2f}{unchanged_ms:11.3f}{grown_ms:10.3f}{peak_mb:9.2f}")
    return first_ms, peak_mb <= MOST_MEMORY_MB


def one_turn(path, size_mb):
    """The hard case: a single turn, with no prompt near the end to stop at."""
    rounds = append(path.with_suffix(".part"), *[use(), result(content="output\n" * 250)] * 440).read_bytes()
    with append(path, user()).open("ab") as file:
        while file.tell() < size_mb * MEGABYTE:
            file.write(rounds)
    return path


def main():
    huge_results = {
        "20 MB line, base64": lambda: result(content="QUJD" * 5 * MEGABYTE),
        "20 MB line, source code": lambda: result(content='    print("a line of code", path)\n' * 540_000),
        "20 MB line, small values": lambda: result(toolUseResult=[{"line": "text"}] * 1_110_000),
    }
    print(f"{'':32}{'first ms':>10}{'unchanged':>11}{'grown':>10}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        small_ms, _ = measure("5 MB file", one_turn(Path(folder, "small.jsonl"), 5))
        large_ms, met = measure("500 MB file", one_turn(Path(folder, "large.jsonl"), 500))
        met &= large_ms <= 2 * small_ms
        for name, record in huge_results.items():
            line = json.dumps(record())
            first_ms, small_enough = measure(name, append(Path(folder, name), user(), use(), record()))
            whole_ms = cpu_ms(lambda line=line: json.loads(line), runs=2)
            print(f"{'  json.loads of the same line':32}{whole_ms:10.2f}")
            met &= small_enough and first_ms <= 2 * whole_ms
    print(
        f"Targets (twice the small file's time, twice json.loads's, {MOST_MEMORY_MB} MB):", "met" if met else "MISSED"
    )
    return not met


if __name__ == "__main__":
    sys.exit(main())
