"""Characters that arrive by pasting from a web page or a chat, and that look like plain ones or like nothing."""

import re
import unicodedata

from nervous.common.shell import QUOTED

_INVISIBLE = ("Zs", "Zl", "Zp", "Cf", "Cc")
_DASHES_AND_QUOTES = ("Pd", "Pi", "Pf")
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e"
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


def describe(character: str) -> str:
    name = unicodedata.name(character, "control character").lower().replace("no-break", "non-breaking")
    return f"{'an' if name[0] in 'aeio' else 'a'} {name} (U+{ord(character):04X})"


def suspect(text: str) -> str | None:
    """A character that may explain why this text was not understood."""
    for found in _NOT_ASCII.finditer(text[:10_000]):
        character, name = found[0], unicodedata.name(found[0], "")
        if unicodedata.category(character) in (*_INVISIBLE, *_DASHES_AND_QUOTES) or name.startswith(
            ("FULLWIDTH", "MINUS", "VARIATION SELECTOR")
        ):
            return character
        beside_latin = re.search("[A-Za-z]", text[max(found.start() - 1, 0) : found.end() + 1])
        if beside_latin and name.startswith(("CYRILLIC", "GREEK")):
            return character
    return None


def stray(text: str) -> str | None:
    """A character that is surely a mistake in an unquoted value, where it would break a command, path or pattern.

    Text in another script has its own uses for these, and so has the quoted argument of a command.
    """
    bare = QUOTED.sub("x", text)
    odd = _NOT_ASCII.findall(bare)
    if odd and all(unicodedata.category(each) in _INVISIBLE for each in odd):
        return str(odd[0])
    opening = re.search(rf"^[{_CURLY_QUOTES}]|(?<= )[\u2013\u2014](?=-?[a-z])", bare)  # a quote, or a flag's dashes
    return opening[0] if opening else None
