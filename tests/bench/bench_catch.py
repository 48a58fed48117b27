"""Users answered, hangs caught and healthy agents harmed, on real agents: python -m tests.bench.bench_catch [PART]...

monit      nervous beside monit's rules, with deadlines of seconds (7 minutes)

The others have every timeout at its default, and take 35 minutes together:

timeouts   the agents alone
litellm    behind LiteLLM's proxy, with its timeouts and retries on
no-relay   under `nervous run --no-relay`, armed
nervous    under `nervous run`, armed
"""

import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from nervous.cli.output import print_table
from tests.agents.real import side_by_side
from tests.agents.sandbox import Sandbox, SandboxFleet
from tests.agents.standins.messages import HANGS
from tests.agents.world import World
from tests.bench import beside_monit, real_time
from tests.bench.bench_relay import install_litellm
from tests.bench.measure import Targets

PARTS = ("monit", "timeouts", "litellm", "no-relay", "nervous")


@contextmanager
def new_world():
    with tempfile.TemporaryDirectory() as folder, closing(Sandbox(Path(folder))) as sandbox:
        yield World(sandbox), SandboxFleet(sandbox)


def print_grid(title, cells):
    """`cells` has a text for each agent and scene."""
    agents, scenes = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    print(f"\n{title}")
    print_table(("AGENT", *map(str.upper, scenes)), [(name, *(cells[name, it] for it in scenes)) for name in agents])


def tally(acted):
    """Print the totals. Returns how many hangs were missed, and how many healthy agents were harmed."""
    hung, healthy = ([bool(did) for (_, scene), did in acted.items() if (scene in HANGS) is it] for it in (True, False))
    print(f"Hangs caught: {sum(hung)} of {len(hung)}. Healthy ones harmed: {sum(healthy)} of {len(healthy)}.")
    if doubted := list(acted.values()).count(beside_monit.DOUBTED):
        print(f"Of those caught, {doubted} were paged as only possibly hung, and would not have been cut.")
    return len(hung) - sum(hung), sum(healthy)


def report_verdicts(title, acted):
    words = {(True, True): "caught", (True, False): "MISSED", (False, True): "HARMED", (False, False): "spared"}
    print_grid(title, {key: words.get((key[1] in HANGS, did), did) for key, did in acted.items()})
    return tally(acted)


def report_answers(title, outcomes):
    """Print the grid and the totals. Returns how many users had no answer to a hung call, and the median wait."""

    def cell(outcome):
        wait = "LOST" if outcome.answered_after_s is None else f"{outcome.answered_after_s:.0f}s"
        return f"{wait} x{outcome.attempts}"

    print_grid(f"{title}: the time to the answer, and the attempts", {key: cell(it) for key, it in outcomes.items()})
    hung, healthy = ([each for (_, act), each in outcomes.items() if (act in HANGS) is it] for it in (True, False))
    waits_s = [each.answered_after_s for each in hung if each.answered_after_s is not None]
    print(f"Hung calls: {len(waits_s)} of {len(hung)} users answered, after a median of {median(waits_s or [0]):.0f}s.")
    print(
        f"Healthy calls: of {len(healthy)}, {sum(each.answered_after_s is None for each in healthy)} were lost,"
        f" {sum(each.dropped for each in healthy)} were broken off,"
        f" and {sum(each.attempts > 1 for each in healthy)} were sent more than once."
    )
    return len(hung) - len(waits_s), median(waits_s or [0])


def measure(part):
    with new_world() as (world, fleet):
        if part == "monit":
            return beside_monit.play(world, fleet)
        if part == "litellm":
            real_time.start_litellm(world, install_litellm())
        options = ["--no-relay"] * (part == "no-relay")
        return real_time.play(world, fleet if part in ("no-relay", "nervous") else None, options)


def main():
    parts = sys.argv[1:] or PARTS
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"There is no part named {unknown.pop()}.\n\n{__doc__}")
    results, targets = dict(zip(parts, side_by_side(measure, parts), strict=True)), Targets()
    if verdicts := results.pop("monit", None):
        ours, *_ = [
            report_verdicts(judge, {key: each[index] for key, each in verdicts.items()})
            for index, judge in enumerate(("nervous", "monit, no CPU", "monit, no line in the log"))
        ]
        targets.check("Hangs missed", ours[0], 0)
        targets.check("Healthy agents harmed", ours[1], 0)
    totals = {part: report_answers(part, outcomes) for part, outcomes in results.items()}
    if "nervous" in totals:
        targets.check("Users with no answer", totals["nervous"][0], 0)
        targets.check("Median seconds to the answer", totals["nervous"][1], 90)
    targets.finish()


if __name__ == "__main__":
    main()
