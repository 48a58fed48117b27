"""The path of each page, from the site's root. A name that a person chose is made safe before it goes into one."""

import hashlib
import re
from typing import NamedTuple

ENTRIES_A_PAGE = 200
_PLAIN = re.compile(r"(?!index$|con$|prn$|aux$|nul$|(?:com|lpt)\d$)[a-z0-9][a-z0-9_-]{0,63}")


class Link(NamedTuple):
    label: str
    address: str


def slug(name: str) -> str:
    """Safe in a path and a URL, and distinct even on a file system that ignores case."""
    if _PLAIN.fullmatch(name):
        return name
    readable = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-")
    return f"_{readable}-{hashlib.sha256(name.encode(errors='backslashreplace')).hexdigest()[:10]}"


def daemon(name: str) -> str:
    return f"daemons/{slug(name)}.html"


def calls_of(name: str, day: str) -> str:
    return f"calls/{slug(name)}/{day}.html"


def incident(number: int) -> str:
    return f"incidents/{int(number)}.html"


def incidents_of(name: str) -> str:
    return f"incidents/of-{slug(name)}.html"


def page_number(seq: int) -> int:
    return (seq - 1) // ENTRIES_A_PAGE + 1


def entry(seq: int) -> str:
    return f"audit/{page_number(seq)}.html#e{seq}"


def lesson(number: int) -> str:
    return f"corpus/lessons/{int(number)}.html"


def belief(number: int) -> str:
    return f"corpus/beliefs/{int(number)}.html"


def pod(user_id: str) -> str:
    return f"pod/{slug(user_id)}/index.html"


def pod_event(user_id: str, key: str, signal_type: str, project: str) -> str:
    return f"pod/{slug(user_id)}/{slug(key)}.{slug(signal_type)}{f'.{slug(project)}' if project else ''}.html"


def hang(fingerprint: str) -> str:
    return f"hangs/{slug(fingerprint)}.html"


def sim_anchor(file: str, own: bool) -> str:
    return f"{'own' if own else 'shipped'}-{slug(file.removesuffix('.yaml').removeprefix('sims/'))}"


def numbered(first: str, number: int) -> str:
    """The path of a list's nth page. No slug has a dot, so it cannot clash with another page's."""
    return first if number == 1 else f"{first.removesuffix('.html')}.{number}.html"
