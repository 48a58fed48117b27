"""Chat bots whose only sign of work is their model calls."""

import sys

from tests.support.fleet import DAEMONS, Bot


def add_chat(fleet, name, on_error, *, relay=True, **entry):
    """A daemon that the keeper starts. Its replies are not held, so one that stalls can only be cut."""
    bot = Bot(fleet, name, ())
    (bot.folder / "env").write_text(f"OPENAI_BASE_URL={fleet.model.url}/v1\nOPENAI_API_KEY=dummy\n")
    start = [sys.executable, "-S", str(DAEMONS / "chat.py"), str(bot.folder), on_error]
    usual = {"pidfile": str(bot.pidfile), "start": start, "env_file": str(bot.folder / "env"), "model": fleet.model.url}
    usual |= {"freeze_after": "3s", "cut_grace": "3s"} | ({"relay": True, "hold_for": "0s"} if relay else {})
    fleet.edit(name, **usual | entry)
    fleet.run("start", name)
    return bot
