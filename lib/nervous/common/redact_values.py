"""The secret values that this process has seen, so that one is redacted even where nothing around it gives it away."""

import functools
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

REDACTED = "[redacted]"
SHORTEST = 6  # characters: a shorter value would match too much
SECRET_WORD = (
    r"(?:key|token|secret|passw(?:or)?d|passphrase|pass|pwd?|credentials?|auth(?:orization)?|cookie|dsn|signature)"
    r"(?:[_-](?:id|value|str|string|base))?"
)
# In a variable's URL, unlike a pager's, these are no secret, and they say which service or model is meant.
_HOST_OR_SHORT_STEP = re.compile(r"(?<=[/@])[\w.-]+(?::\d+)(?=/|$)|(?<=//)[\w.-]+(?=/|$)|(?<=/)[\w.-]{1,15}(?=[/?]|$)")
_CHANGES_WITH_EACH_RUN = re.compile(r"INVOCATION_ID|NERVOUS_(?!\w*KEY)")
_SETTING = re.compile(
    r"(?:XDG|LC|SSH|TMUX|TERM|PYTEST|DBUS|npm)_"
    r"|.*(?:MODEL|HOST|NAME|USER|PATH|DIR|FILE|HOME|LANG(?:UAGE)?|TERM|REGION|VERSION|ENV|UNIT|TZ|PORT|ADDR|OPTIONS)S?$"
)

_lock = threading.RLock()
_values: tuple[str, ...] = ()  # longest first
_public: set[str] = set()
_learned: set[str] = set()
_sources: dict[object, Callable[[], None]] = {}


def is_secret(name: str) -> bool:
    return re.search(rf"{SECRET_WORD}$", name, re.IGNORECASE) is not None


def secrets_in(environment: Mapping[str, str]) -> set[str]:
    """The values of the variables whose names suggest a secret."""
    return {value for name, value in environment.items() if len(value) >= 8 and value[0] != "/" and is_secret(name)}


def secrets_of_url(url: str) -> list[str]:
    """Its password, and each part of it that is too long or too odd to be a word, a number or a host."""
    password = re.search(r"://[^/:@]*:([^/]+)@", url)
    parts = re.findall(r"[^/:@?&=#\s]+", url.partition("://")[2])
    odd = [part for part in parts if _is_odd(part) and not re.fullmatch(r"(?:[a-z\d-]+\.)+[a-z]+", part)]
    return [*odd, *(password.groups() if password else ())]


def learn(values: Iterable[str]) -> None:
    with _lock:
        if new := {value for value in values if len(value) >= SHORTEST} - _learned:
            _learned.update(new)
            _sources[_arrange] = _arrange


def learn_later(name: object, source: Callable[[], None]) -> None:
    """Have a source call `learn` once there is something to redact. Most cycles and commands have nothing."""
    with _lock:
        _sources[name] = source


def learn_environment(environment: Mapping[str, str]) -> None:
    learn(secret for variable in environment.items() for secret in _secrets_of(*variable))


def keep_public(names: Iterable[str]) -> None:
    """Never redact a part of these. A page that hides its daemon's name is no use, and the name is known anyway."""
    with _lock:
        _public.update(names)
        _sources[_arrange] = _arrange


def known() -> tuple[str, ...]:
    with _lock:
        while _sources:
            _sources.pop(next(iter(_sources)))()
        return _values


def remove(text: str, values: Iterable[str]) -> str:
    """Replace these values, and the start of one where the text was cut short."""
    for value in values:
        text = text.replace(value, REDACTED)
        if "…" in text and value[:SHORTEST] in text:
            for begun in re.findall(f"{re.escape(value[:SHORTEST])}[^…]*(?=…)", text):
                text = text.replace(f"{begun}…", f"{REDACTED}…") if value.startswith(begun) else text
    return text


@functools.lru_cache(maxsize=1024)  # the daemons of a fleet share most of their variables
def _secrets_of(name: str, value: str) -> tuple[str, ...]:
    if value.startswith(("/", "~/", "./")) or _CHANGES_WITH_EACH_RUN.match(name):
        return ()
    if "://" in value:
        return tuple(secrets_of_url(_HOST_OR_SHORT_STEP.sub("", value)))
    if is_secret(name) and value.lower() not in ("enabled", "disabled", "default", "required", "optional"):
        return value, *(line for line in value.splitlines() if len(line) > 30), *filter(_is_odd, value.split())
    return (value,) if _is_odd(value) and not _SETTING.match(name) else ()


def _is_odd(value: str) -> bool:
    """Unlike a word, a number or a phrase."""
    if len(value) < 8 or " " in value or not re.search("[A-Za-z]", value):
        return False
    return len(value) >= 16 or re.search(r"\d|\w[!#%^&*]\w", value) is not None


def _arrange() -> None:
    global _values
    names = " ".join(_public)
    forms = {form for value in _learned for form in _forms(value) if len(form) >= SHORTEST and form not in names}
    _values = tuple(sorted(forms, key=len, reverse=True))


def _forms(value: str) -> Iterator[str]:
    """As it is, and as a program may print it."""
    yield from (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"), unquote(value))
