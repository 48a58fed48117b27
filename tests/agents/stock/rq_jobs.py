"""A job for RQ, on the OpenAI SDK over HTTP/2."""

from openai import DefaultHttpxClient, OpenAI
from openai.lib.streaming.chat import ChatCompletionStreamState
from shell_tool import FOR_OPENAI, openai_results


def answer(question):
    client = OpenAI(http_client=DefaultHttpxClient(http2=True))
    messages = [{"role": "user", "content": question}]
    while True:
        state = ChatCompletionStreamState()
        for chunk in client.chat.completions.create(messages=messages, stream=True, **FOR_OPENAI):
            state.handle_chunk(chunk)
        reply = state.current_completion_snapshot.choices[0].message
        if not (results := openai_results(reply)):
            return print(reply.content, flush=True)
        messages += results
