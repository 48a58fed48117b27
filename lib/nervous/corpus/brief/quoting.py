"""Escape untrusted text, so that it cannot pose as a part of the brief.

The text is put on one line, after our labels in square brackets, with heading marks and tags escaped.
"""

import re
import unicodedata

from nervous.common.redact import redact_by_context
from nervous.common.text import printable

_HEADING_MARKS = re.compile(r"#{2,}|(?<![CF])#(?= )")  # C# and F# are left alone.
_TAG_OPENING = re.compile(r"<(?=[A-Za-z/!?|])")
_MAY_HOLD_A_SECRET = re.compile(r" -\w|[=@|]|[\w-]{20}")
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji need these.


def quoted(text: str, limit: int = 300) -> str:
    line = " ".join(text[: limit * 4].split())
    if _MAY_HOLD_A_SECRET.search(line):  # An earlier release redacted less, and a ledger cannot be rewritten.
        line = redact_by_context(line)
    if len(line) > limit or len(text) > limit * 4:
        line = line[: limit - 1] + "…"
    if not line.isprintable():
        line = "".join(map(_visible, printable(line)))
    line = _HEADING_MARKS.sub(r"(\g<0>)", line)
    return _TAG_OPENING.sub(r"\\<", line)


def _visible(character: str) -> str:
    """Spell out an invisible character: a model would read it, and a person reviewing the brief would not."""
    hidden = unicodedata.category(character) == "Cf" and character not in _JOINERS
    return ascii(character)[1:-1] if hidden else character


def marks(*labels: object) -> str:
    """The labels that begin a line of the brief, such as "[3, draft]". Empty ones are left out."""
    return f"[{', '.join(str(label) for label in labels if label)}]"
