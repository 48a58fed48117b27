"""Where each thing is, from the site's root. No name of a person's choosing becomes a file name as it stands."""

import hashlib
import re

_PLAIN = re.compile(r"(?!index$|con$|prn$|aux$|nul$|(?:com|lpt)\d$)[a-z0-9][a-z0-9_-]{0,63}")


def slug(name: str) -> str:
    """Safe in a path and a URL, and distinct even on a file system that ignores case."""
    if _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")
    return f"_{readable}-{hashlib.sha256(name.encode(errors='backslashreplace')).hexdigest()[:10]}"


def daemon(name: str) -> str:
    return f"daemons/{slug(name)}.html"


def incident(number: int) -> str:
    return f"incidents/{int(number)}.html"


def hang(fingerprint: str) -> str:
    return f"hangs/{slug(fingerprint)}.html"


def sim_anchor(file: str, own: bool) -> str:
    return f"{'own' if own else 'shipped'}-{slug(file.removesuffix('.yaml').removeprefix('sims/'))}"


def numbered(first: str, number: int) -> str:
    """A later page of a list. No slug has a dot, so this cannot be some other thing's address."""
    return first if number == 1 else f"{first.removesuffix('.html')}.{number}.html"
