"""python-telegram-bot, polling every second. One message makes a handler take a lock twice, which blocks its loop."""

import os
import threading

from openai import AsyncOpenAI
from telegram.ext import Application, MessageHandler, filters

client, lock = AsyncOpenAI(), threading.Lock()


async def handle_message(update, _context):
    with lock:
        if update.message.text == "jam":
            lock.acquire()
    reply = await client.chat.completions.create(model="m", messages=[{"role": "user", "content": update.message.text}])
    await update.message.reply_text(reply.choices[0].message.content)


builder = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).base_url(os.environ["TELEGRAM_API"] + "/bot")
application = builder.build()
application.add_handler(MessageHandler(filters.TEXT, handle_message))
application.run_polling(timeout=1)
