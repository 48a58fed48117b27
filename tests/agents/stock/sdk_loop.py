"""A `while` loop on the Anthropic SDK, which reads questions from the named pipe that it is given."""

import sys

import anthropic
from shell_tool import FOR_ANTHROPIC, anthropic_results

client = anthropic.Anthropic()


def answer(question):
    messages = [{"role": "user", "content": question}]
    while True:
        with client.messages.stream(messages=messages, **FOR_ANTHROPIC) as stream:
            reply = stream.get_final_message()
        if not (results := anthropic_results(reply)):
            return reply.content[0].text
        messages += results


print("ready", flush=True)
while True:
    with open(sys.argv[1]) as pipe:
        question = pipe.read()
    try:
        print(answer(question), flush=True)
    except Exception as error:
        print(f"failed: {error!r}", flush=True)
