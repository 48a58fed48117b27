"""What a release promises of the pod. At a release, record it: python -m tests.pod.release NUMBER.

The records of earlier releases are never written again.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from pod_server.storage import keys
from tests.pod.tour import TOUR, fill
from tests.pod.wire import LocalPod, StdioClient, environment
from tests.support.tools import NERVOUS, ROOT

FIXTURES = ROOT / "tests" / "fixtures"
CORPUS_TOUR = [
    ("add_lesson", {"text": "Give every call a timeout.", "pattern": "no-timeout"}),
    ("record_belief", {"text": "The proxy drops streams.", "probability": 0.3}),
    ("record_prediction", {"text": "No hang.", "probability": 0.8, "due": "7d"}),
    ("grade_prediction", {"id": 1, "came_true": True}),
    *((tool, {}) for tool in ("search_lessons", "get_beliefs", "get_predictions", "get_boot_brief")),
]
# Their keys are the user's own.
OPAQUE = ("meta", "data", "metadata", "status_data", "signal_data", "resource", "sources", "by_signal_type")


def fields(value, path=""):
    """Every field of a result, as `results[].score`."""
    if isinstance(value, list):
        for item in value:
            yield from fields(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in OPAQUE:
        for name, inner in value.items():
            yield f"{path}.{name}"
            yield from fields(inner, f"{path}.{name}")


def interface(home):
    """What a real server offers: for each tool its arguments, and the fields that the tours bring back."""
    subprocess.run([NERVOUS, "init"], env=environment(home), check=True, capture_output=True)
    with closing(StdioClient.for_pod(home)) as client, closing(LocalPod(home)) as local:
        listed = {
            kind: client.request(f"{kind}/list", {})["result"][kind] for kind in ("tools", "resources", "prompts")
        }
        calls = [(name, {"user_id": "ana", **arguments}) for name, arguments in TOUR] + CORPUS_TOUR
        results = [(name, client.call(name, **arguments)) for name, arguments in calls]
    tools = {}
    for tool in listed["tools"]:
        name, schema = tool["name"], tool["inputSchema"]
        arguments = {
            argument: {term: value for term, value in terms.items() if term != "description"}
            for argument, terms in schema["properties"].items()
        }
        tools[name] = {
            "arguments": arguments,
            "required": schema["required"],
            "aliases": [alias for each in local.service.tools[name].parameters for alias in each.arg.aliases],
            "fields": sorted({field for called, result in results if called == name for field in fields(result)}),
            "core": local.service.tools[name].core,
        }
    others = [each["uri"] for each in listed["resources"]] + [each["name"] for each in listed["prompts"]]
    return {"tools": tools, "resources_and_prompts": others}


def broken_promises(then, now):
    yield from (f"{name} is gone" for name in then["resources_and_prompts"] if name not in now["resources_and_prompts"])
    for name, old in then["tools"].items():
        if not (new := now["tools"].get(name)):
            yield f"{name} is gone"
            continue
        if old["core"] and not new["core"]:
            yield f"{name} has left the core"
        yield from (f"{name} now needs {each}" for each in new["required"] if each not in old["required"])
        for part in ("arguments", "aliases", "fields"):
            yield from (f"{name} has lost {each}" for each in old[part] if each not in new[part])
        for argument, was in old["arguments"].items():
            if not _takes_as_much(new["arguments"].get(argument, was), was):
                yield f"{name} has narrowed {argument}"


def _takes_as_much(now, was):
    return (
        now["type"] == was["type"]
        and now.get("minimum", 0) <= was.get("minimum", 0)
        and now.get("maximum", 0) >= was.get("maximum", 0)
        and ("enum" not in now or set(now["enum"]) >= set(was.get("enum", [None])))
    )


def record(folder):
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        promised = interface(Path(scratch, "served"))
        with closing(LocalPod(Path(scratch))) as pod:
            export = fill(pod).export_pod()
            with (
                pod.service.database.transaction(write=True) as sql,
                patch("secrets.token_urlsafe", side_effect=["reader", "revoked"]),
            ):
                keys.add(sql, "reader", "ana", read_only=True)
                keys.add(sql, "revoked")
                keys.revoke(sql, "revoked")
        shutil.copyfile(Path(scratch, "pod.db"), folder / "pod.db")
    (folder / "pod-export.json").write_text(json.dumps(export, indent=1) + "\n")
    tools = ",\n".join(f"{json.dumps(name)}: {json.dumps(tool)}" for name, tool in promised["tools"].items())
    others = json.dumps(promised["resources_and_prompts"])
    (folder / "pod-interface.json").write_text(f'{{"resources_and_prompts": {others}, "tools": {{\n{tools}\n}}}}\n')


if __name__ == "__main__":
    record(FIXTURES / f"release-{int(sys.argv[1])}-pod")
