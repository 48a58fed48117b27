"""What an armed relay costs, beside LiteLLM's proxy, which this installs in .tools/litellm.

Each call is 100 KB, with a reply of 100 tokens. An argument sets the number of calls over which memory must stay flat.
"""

import asyncio
import json
import multiprocessing
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

from tests.agents.standins import apis
from tests.bench.measure import Targets, compile_sources, cpu_ms
from tests.reflex.relay.rig import Rig
from tests.support.tools import ROOT, tool, wait_for

LITELLM = ROOT / ".tools" / "litellm"
LITELLM_RELEASE = "litellm[proxy]==1.108.22"
TIMED_CALLS, STREAMS, TOKENS = 300, 1000, 100


def provide(listener):
    """The stand-in's reply, with no work between its tokens. At /together, none ends until all have begun."""
    reply, begun, everyone = apis.Chat("gpt-4o", None, None), [], asyncio.Event()
    parts = [
        each.encode() for each in (reply.opening(), *(reply.token("word ") for _ in range(TOKENS)), reply.closing())
    ]

    async def answer(request):
        while await request.content.readany():
            pass
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for number, part in enumerate(parts):
            await response.write(part)
            if number == TOKENS // 2 and request.path.startswith("/together"):
                begun.append(1)
                if len(begun) == STREAMS:
                    everyone.set()
                await everyone.wait()
        return response

    application = web.Application()
    application.router.add_post("/{path:.*}", answer)
    web.run_app(application, sock=listener, backlog=4096, print=None, access_log=None)


def install_litellm():
    if not (LITELLM / "bin" / "litellm").exists():
        subprocess.run([tool("uv"), "venv", "-q", "--allow-existing", "--python", sys.executable, LITELLM], check=True)
        subprocess.run([tool("uv"), "pip", "install", "-q", "--python", LITELLM, LITELLM_RELEASE], check=True)
    return LITELLM / "bin" / "litellm"


@contextmanager
def litellm(folder, provider):
    model = {"model": "openai/gpt-4o", "api_base": f"{provider}/v1", "api_key": "dummy"}
    (folder / "litellm.yaml").write_text(
        json.dumps({"model_list": [{"model_name": "gpt-4o", "litellm_params": model}]})
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [install_litellm(), "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)]
    environment = {"PATH": os.defpath, "HOME": str(folder), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    environment |= {"LITELLM_MASTER_KEY": "sk-dummy", "LITELLM_LOG": "ERROR"}

    def is_up():
        assert proxy.poll() is None, (folder / "litellm.out").read_text()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with (folder / "litellm.out").open("w") as said:
        proxy = subprocess.Popen(words, cwd=folder, env=environment, stdout=said, stderr=said)
    try:
        wait_for(is_up, "LiteLLM", timeout_s=600)
        yield f"http://127.0.0.1:{port}", proxy.pid
    finally:
        proxy.kill()
        proxy.wait()


def request(size_bytes):
    said = [{"role": ("user", "assistant")[at % 2], "content": "word " * (size_bytes // 255)} for at in range(51)]
    return json.dumps({"model": "gpt-4o", "stream": True, "messages": said}).encode()


def resident_mb(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


async def call_ms(session, url, body):
    began = time.perf_counter()
    async with session.post(f"{url}/v1/chat/completions", data=body) as response:
        reply = await response.read()
    assert reply.count(b"word ") == TOKENS and reply.rstrip().endswith(b"[DONE]"), reply[-500:]
    return (time.perf_counter() - began) * 1000


async def beside(session, targets, direct, ours, theirs):
    """Each of `ours` and `theirs` is a URL and a pid."""
    body, urls = request(100_000), (direct, ours[0], theirs[0])
    for url in urls * 20:
        await call_ms(session, url, body)
    before_ms = cpu_ms(ours[1]), cpu_ms(theirs[1])
    rounds = [[await call_ms(session, url, body) for url in urls] for _ in range(TIMED_CALLS)]
    used_ms = [(cpu_ms(pid) - was) / TIMED_CALLS for (_, pid), was in zip((ours, theirs), before_ms, strict=True)]
    alone_ms, ours_ms, theirs_ms = map(statistics.median, zip(*rounds, strict=True))
    added = f"{ours_ms - alone_ms:.2f} ms against {theirs_ms - alone_ms:.1f} ms, to a call of {alone_ms:.2f} ms."
    targets.check(
        "time added, in hundredths of LiteLLM's", 100 * (ours_ms - alone_ms) / (theirs_ms - alone_ms), 10, added
    )
    print(f"CPU for a call: {used_ms[0]:.2f} ms against {used_ms[1]:.1f} ms")
    sizes = resident_mb(ours[1]), resident_mb(theirs[1])
    targets.check("memory, to LiteLLM's", sizes[0] / sizes[1], 0.15, f"{sizes[0]:.0f} MB against {sizes[1]:.0f} MB.")


async def at_scale(session, targets, bot, calls):
    url, pid, small, sizes = bot.base.geturl(), bot.rig.process.pid, request(2000), []

    async def many(count):
        for _ in range(count):
            await call_ms(session, url, small)

    for _ in range(10):
        await asyncio.gather(*(many(calls // 40) for _ in range(4)))
        sizes.append(resident_mb(pid))
    detail = f"After each tenth of {calls} calls: {', '.join(f'{each:.1f}' for each in sizes)} MB."
    targets.check("memory at the end, to that after a tenth", sizes[-1] / sizes[0], 1.05, detail)
    took_ms = await asyncio.gather(*(call_ms(session, f"{url}/together", small) for _ in range(STREAMS)))
    print(f"{STREAMS} streams at once: all whole within {max(took_ms) / 1000:.1f} s, in {resident_mb(pid):.0f} MB")
    took = await call_ms(session, url, request(30_000_000))
    print(f"a request of 30 MB: whole in {took:.0f} ms, and {resident_mb(pid):.0f} MB afterwards")
    health = bot.rig.health()
    targets.check("calls that went unrecorded", health.dropped_records, 0, health.store_trouble)


async def measure(folder, provider, calls):
    targets, headers = Targets(), {"Content-Type": "application/json", "Authorization": "Bearer sk-dummy"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as session:
        with Rig(folder) as rig:
            bot = rig.add(provider)
            with litellm(folder, provider) as theirs:
                await beside(session, targets, provider, (bot.base.geturl(), rig.process.pid), theirs)
            await at_scale(session, targets, bot, calls)
    return targets


if __name__ == "__main__":
    compile_sources()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as root, socket.create_server(("127.0.0.1", 0), backlog=4096) as server:
        multiprocessing.get_context("fork").Process(target=provide, args=[server], daemon=True).start()
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        found = asyncio.run(measure(Path(root), address, int(sys.argv[1]) if sys.argv[1:] else 100_000))
    found.finish()
