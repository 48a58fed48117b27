"""A task for Celery, on the Anthropic SDK's tool runner."""

import anthropic
from celery import Celery
from shell_tool import shell

app, client = Celery(), anthropic.Anthropic()


@app.task
def answer(question):
    messages, tools = [{"role": "user", "content": question}], [anthropic.beta_tool(shell)]
    runner = client.beta.messages.tool_runner(
        model="stand-in", max_tokens=1024, messages=messages, tools=tools, stream=True
    )
    print(runner.until_done().content[0].text)
