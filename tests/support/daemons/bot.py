"""An agent daemon that knows nothing of nervous: python bot.py FOLDER MODEL_URL [CLIENT] [FLAG...]

It writes FOLDER/pid, and takes each file in FOLDER/inbox as a prompt, which it answers into FOLDER/done. A prompt that
begins with the name of a function in `Acts` runs that instead of the model, after touching FOLDER/began.
CLIENT is plain (the default), openai, openai-async or anthropic.
"""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path

FOLDER, URL, *OPTIONS = Path(sys.argv[1]), *sys.argv[2:]
if "relayed" in OPTIONS:
    URL = os.environ["OPENAI_BASE_URL"].removesuffix("/v1")

if "anthropic" in OPTIONS:
    import anthropic

    CLIENT = anthropic.Anthropic(base_url=URL, api_key="dummy")
elif "openai" in OPTIONS or "openai-async" in OPTIONS:
    import openai

    CLIENT = (openai.OpenAI if "openai" in OPTIONS else openai.AsyncOpenAI)(base_url=f"{URL}/v1", api_key="dummy")


def call_model(prompt):
    stream = not prompt.startswith(("hang", "ok"))
    request = {"model": "stand-in", "messages": [{"role": "user", "content": prompt}], "stream": stream}
    if "openai-async" in OPTIONS:
        return asyncio.run(call_while_ticking(request))
    if "anthropic" in OPTIONS:
        answer = CLIENT.messages.create(max_tokens=100, **request)
    elif "openai" in OPTIONS:
        answer = CLIENT.chat.completions.create(**request)
    else:
        answer = urllib.request.urlopen(f"{URL}/v1/chat/completions", json.dumps(request).encode())
    return list(answer)


async def call_while_ticking(request):
    call = asyncio.ensure_future(CLIENT.chat.completions.create(**request))
    while not call.done():
        await asyncio.sleep(0.05)


def compute(cpu_s):
    began = time.process_time()
    while time.process_time() - began < cpu_s:
        pass


def python(code, **options):
    return subprocess.Popen([sys.executable, "-I", "-S", "-c", code], **options)


class Acts:
    def deadlock():
        first, second, both_held = threading.Lock(), threading.Lock(), threading.Barrier(2)

        def take(mine, theirs):
            with mine:
                both_held.wait()
                theirs.acquire()

        threading.Thread(target=take, args=(second, first), daemon=True).start()
        take(first, second)

    def lose_poller():
        with socket.create_connection(URL.removeprefix("http://").split(":")) as abandoned:
            abandoned.sendall(b"GET /poll HTTP/1.1\r\n\r\n")
            while True:
                print("all is well", flush=True)
                time.sleep(0.3)

    def child_on_stdin():
        python("input()", stdin=subprocess.PIPE).wait()

    def child_on_pipe():
        python("print('x' * 1000000)", stdout=subprocess.PIPE).wait()

    def child_for_ever():
        subprocess.run(["sleep", "86400"])

    def stop():
        os.kill(os.getpid(), signal.SIGSTOP)

    def compute_then_hang():
        compute(2)
        call_model("hang after computing")

    def child_computes():
        child = python("while True: pass")
        os.setpriority(os.PRIO_PROCESS, child.pid, 10)
        child.wait()

    def child_downloads():
        python(f"import urllib.request as r\nf = r.urlopen('{URL}/download')\nwhile f.read(1000): pass").wait()

    def short_children():
        while True:
            python("sum(range(1000000))").wait()
            time.sleep(0.1)

    def spin():
        os.nice(10)
        compute(86400)

    def nap():
        time.sleep(0.3)

    def crash():
        os._exit(1)

    def many_threads():
        for _ in range(500):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
        call_model("hang among threads")


def main():
    if "greet" in OPTIONS:
        print("hello from", FOLDER.name, flush=True)
    if "ignore-term" in OPTIONS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "child" in OPTIONS:  # as a tool server would be
        subprocess.Popen(["sleep", "86400"])
    if "orphan" in OPTIONS:  # a grandchild in a session of its own, whose parent leaves when it is told to
        script = f"setsid sleep 86400 & echo $! > {FOLDER}/orphan; until [ -e {FOLDER}/leave ]; do sleep 0.2; done"
        subprocess.Popen(["sh", "-c", script])
    with open(FOLDER / "starts", "a") as starts:
        print(os.getpid(), file=starts)
    (FOLDER / ".pid").write_text(f"{os.getpid()}\n")
    (FOLDER / ".pid").replace(FOLDER / "pid")
    while True:
        for message in sorted(FOLDER.glob("inbox/[!.]*")):
            prompt = message.read_text()
            (FOLDER / "began").touch()
            getattr(Acts, prompt.split()[0], lambda: call_model(prompt))()  # noqa: B023
            message.replace(FOLDER / "done" / message.name)
        time.sleep(0.05)


main()
