"""python-telegram-bot with the async OpenAI SDK. It shows "typing" for as long as a reply takes."""

import asyncio
import os

from openai import AsyncOpenAI
from openai.lib.streaming.chat import ChatCompletionStreamState
from shell_tool import FOR_OPENAI, openai_results
from telegram.ext import Application, MessageHandler, filters

client = AsyncOpenAI()


async def keep_typing(chat):
    while True:
        await chat.send_action("typing")
        await asyncio.sleep(2)


async def handle_message(update, _context):
    typing = asyncio.create_task(keep_typing(update.effective_chat))
    try:
        messages = [{"role": "user", "content": update.message.text}]
        while True:
            state = ChatCompletionStreamState()
            async for chunk in await client.chat.completions.create(messages=messages, stream=True, **FOR_OPENAI):
                state.handle_chunk(chunk)
            reply = state.current_completion_snapshot.choices[0].message
            if not (results := openai_results(reply)):
                break
            messages += results
    finally:
        typing.cancel()
    await update.message.reply_text(reply.content[-4000:])


builder = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).base_url(os.environ["TELEGRAM_API"] + "/bot")
application = builder.concurrent_updates(True).build()
application.add_handler(MessageHandler(filters.TEXT, handle_message))
application.run_polling()
