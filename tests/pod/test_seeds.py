"""The code in the two documents that the pod was specified from, cut out of them and run unchanged."""

import ast
import asyncio
import json
import re
import subprocess

from tests.pod.wire import keys_of, sdk_client
from tests.support.tools import shared, tool

THEIR_ADDRESS = "https://context.nervousmachine.com/mcp"


def seed(number):
    return next(shared("seeds").glob(f"{number}_*")).read_text()


def test_the_curl_calls(server):
    commands = re.findall(r"^curl -X POST (?:.*\\\n)+.*", seed("001"), re.MULTILINE)
    assert len(commands) == 4 and tool("curl")
    results = []
    for command in commands:
        ours = command.replace(THEIR_ADDRESS, server.url).replace("YOUR_API_KEY", server.admin)
        assert "https:" not in ours
        reply = json.loads(subprocess.run(["bash", "-c", ours], capture_output=True, check=True).stdout)
        assert reply["jsonrpc"] == "2.0" and not reply["result"]["isError"]
        results.append(reply["result"]["structuredContent"])
    created, saved, summary, learned = results
    assert created["pod"]["name"] == "Alice"
    assert summary["top_signals"][0]["gloss"] == saved["event"]["gloss"] == "Strong Python developer"
    assert learned["event"]["certainty"] > saved["event"]["certainty"]


def test_the_python_calls_and_hooks_over_the_transport_that_the_config_names(server):
    blocks = re.findall(r"^(?:await call_pod|async def ).*\n(?:[ }].*\n)+", seed("000"), re.MULTILINE)
    assert len(blocks) == 7
    transport = re.search(r'"transport": "(\w+)"', seed("001"))[1]

    async def run():
        async with sdk_client(transport, server) as client:

            async def call_pod(name, arguments):
                result = await client.call_tool(name, arguments)
                assert not result.is_error, result.content
                return result.structured_content

            hooks = {"call_pod": call_pod}
            await eval(compile("".join(blocks), "seed", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), hooks)

            summary, context = await hooks["agent_init"]("heidi", "Review this Python service")
            assert keys_of(summary["top_signals"]) == keys_of(context["results"]) == ["python"]
            assert context["results"][0]["resources"][0]["resource"]["name"] == "acme/backend"

            await hooks["agent_observe"]("heidi", "s1", "python", "competence", "praise", "increase", "Nice", 0.1)
            assert (await hooks["agent_curiosity"]("heidi"))["triggers"][0]["suggested_probes"]

            await hooks["agent_shutdown"]("heidi", [{"key": "python", "signal_type": "competence", "value": 0.85}])
            return await call_pod("get_pod", {"user_id": "heidi"})

    after = asyncio.run(run())
    (event,) = after["events"]
    assert event["certainty"] > 0.3 and event["gloss"].startswith("Strong Python") and event["meta"]
    assert after["pod"]["sessions"] == 1


def test_every_tool_and_parameter_in_the_tables_is_served(server):
    tables = seed("001").split("\nRead Tools\n")[1].split("\nRelationship Types\n")[0]
    listed = server.post(server.admin, {"method": "tools/list"})[1]["result"]["tools"]
    served = {each["name"]: each["inputSchema"]["properties"] for each in listed}
    named = []
    for row in (line.split("\t") for line in tables.splitlines() if line.startswith("`")):
        for name in re.findall(r"`(\w+)`", row[0]):
            named.append(name)
            assert set(re.findall(r"`(\w+)", "".join(row[2:]))) <= set(served[name]), name
    assert len(named) == 37
