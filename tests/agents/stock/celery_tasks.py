"""A task for Celery, on the Anthropic SDK."""

import anthropic
from celery import Celery
from shell_tool import FOR_ANTHROPIC, anthropic_results

app, client = Celery(), anthropic.Anthropic()


@app.task
def answer(question):
    messages = [{"role": "user", "content": question}]
    while True:
        with client.messages.stream(messages=messages, **FOR_ANTHROPIC) as stream:
            reply = stream.get_final_message()
        if not (results := anthropic_results(reply)):
            return print(reply.content[0].text)
        messages += results
