"""One module for each provider's API. To add one, subclass `Format` and list it here."""

from nervous.reflex.relay.formats.anthropic import Messages
from nervous.reflex.relay.formats.base import Format
from nervous.reflex.relay.formats.chat import ChatCompletions
from nervous.reflex.relay.formats.gemini import Gemini
from nervous.reflex.relay.formats.ollama import Ollama
from nervous.reflex.relay.formats.responses import Responses

FORMATS: tuple[type[Format], ...] = (Messages, ChatCompletions, Responses, Gemini, Ollama)


def format_of(method: str, path: str) -> type[Format] | None:
    """None for any route but plain generation."""
    return next((each for each in FORMATS if each.PATH.search(path)), None) if method == "POST" else None
