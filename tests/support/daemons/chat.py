"""A chat bot with no queue that anyone can see: python chat.py FOLDER retries|drops

It takes each file out of FOLDER/inbox, asks OPENAI_BASE_URL, and writes `answered` or `lost` in FOLDER/done.
A copy that finds another running notes its pid in FOLDER/copies.
"""

import fcntl
import http.client
import json
import os
import sys
import time
import urllib.request
from pathlib import Path

FOLDER, TRIES = Path(sys.argv[1]), 2 if sys.argv[2] == "retries" else 1


def is_answered(prompt):
    request = {"model": "stand-in", "messages": [{"role": "user", "content": prompt}], "stream": True}
    url, headers = f"{os.environ['OPENAI_BASE_URL']}/chat/completions", {"content-type": "application/json"}
    try:
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(request).encode(), headers)) as reply:
            return b"[DONE]" in reply.read()
    except (OSError, http.client.HTTPException):
        return False


lock = os.open(FOLDER / "lock", os.O_CREAT | os.O_WRONLY)
try:
    fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError:
    with open(FOLDER / "copies", "a") as copies:
        print(os.getpid(), file=copies)
with open(FOLDER / "starts", "a") as starts:
    print(os.getpid(), file=starts)
(FOLDER / ".pid").write_text(f"{os.getpid()}\n")
(FOLDER / ".pid").replace(FOLDER / "pid")
while True:
    for message in sorted(FOLDER.glob("inbox/[!.]*")):
        text = message.read_text()
        message.unlink()
        (FOLDER / ".done").write_text("answered" if any(is_answered(text) for _ in range(TRIES)) else "lost")
        (FOLDER / ".done").replace(FOLDER / "done" / message.name)
    time.sleep(0.05)
