"""Puts each of its arguments to the model, with the stock SDK and no retry, and then waits."""

import signal
import sys
from contextlib import suppress

import openai

client = openai.OpenAI(max_retries=0)
for prompt in sys.argv[1:]:
    messages = [{"role": "user", "content": prompt}]
    with suppress(Exception):
        list(
            client.chat.completions.create(
                model="gpt-4o", messages=messages, stream=True, stream_options={"include_usage": True}
            )
        )
signal.pause()
