"""Remove secrets from text that will be stored or shown: by their shape, and by the values in `redact_values`.

`redact_keys` takes out only what is certainly a secret, `redact_prose` also what a sentence or a command shows to be
one, and `redact` anything that might be. `scrub` is for the doors through which text enters the store or a page.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

from nervous.common import redact_values
from nervous.common.redact_values import REDACTED as REDACTED
from nervous.common.redact_values import SECRET_WORD
from nervous.common.redact_values import is_secret as is_secret
from nervous.common.redact_values import secrets_in as secrets_in

T = TypeVar("T")

# Fields that hold our own names and no outside text, and a stack's frames, which hold names from source code.
OWN_FIELDS = frozenset(
    {"daemon", "daemons", "fingerprint", "frames", "hold", "id", "kind", "outcome", "problems", "reaction", "remedy"}
    | {"action", "resolves", "review", "settings", "state", "time", "topic", "verdict", "work"}
)

# In each pattern the first group is kept, and the rest of its match is the secret. They are compiled on first use.
_KEYS = (
    r"(?s)()-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|$)",
    r"(://[^\s/:@]{0,100}:)(?![$<{\[*]|(?:pass(?:word)?|pwd?)@|\d+…)(?:[^\s/]{1,500}(?=@)|[^\s/@…]{1,500}(?=…))",
    r"(://)(?![$<{\[])[^\s/:@]{20,500}(?=@)",
    r"(hooks\.slack\.com/[a-z]+/|discord(?:app)?\.com/api/webhooks/)(?![$<{\[.…])\S{8,}",
    r"()(?<![a-z\d])(?:sk|pk|rk|gsk|xai|hf|pplx|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|npm|whsec|r8|nvapi|tvly|pypi)"
    r"[-_](?:(?<=sk-)(?:ant|proj|or)-|(?=[\w-]{0,200}(?:\d|(?-i:[a-z][A-Z])|[a-z]{16})))[\w-]{12,}",
    r"()(?-i:\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\b(?:AIza|ya29\.|ABSK)[\w+/=-]{30,}|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    r"()(?-i:\bSG\.[\w-]{16,}\.[\w-]{16,}|\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,})",
    r"()(?<![0-9])[0-9]{8,10}:[\w-]{30,}",
)
# Programs that take a password on their command line, and what comes just before it.
_PASSWORD_FLAGS = {
    r"mysql\w*|mariadb[\w-]*|7z[ar]?|(?:un)?rar": r"-p",
    r"(?:redis|valkey|keydb)-(?:cli|benchmark)": r"(?:-a|--pass)\s+",
    r"mongo\w*|cqlsh|rabbitmqadmin|(?:docker|podman|registry|skopeo|az|oc|cf) login": r"-p\s+",
    r"sqlcmd|bcp|mosquitto_\w+|ipmitool|(?:un)?zip": r"-P\s*",
    r"ldap(?:search|add|modify|delete|whoami)": r"-w\s*",
    r"smbclient": r"-U\s*[^\s%]{1,100}%",
    r"openssl": r"pass:",
    r"curl": r"(?:-[uU]|--(?:proxy-)?user)[\s=]*['\"]?[^\s:$]{1,100}:",
}
_ARGUMENT = r"""(?!["']?[$<{\[]|\d+:\d)(?:"[^"\n]+"|'[^'\n]+'|[^\s"'`]*[^\s"'`.,;)])"""
_SAME_COMMAND = r"(?:[^\n|;`,.]|[,.]\S){0,300}?"
_IN_PROSE = (
    *(rf"(\b(?:{name})\b{_SAME_COMMAND}\s(?-i:{flag})){_ARGUMENT}" for name, flag in _PASSWORD_FLAGS.items()),
    rf"(\bsshpass(?:\s+-v)?\s+(?-i:-p)\s*){_ARGUMENT}",
    rf"(\becho\s+){_ARGUMENT}(?=\s*\|\s*(?:sudo\s+-S|[^\n|]{{0,200}}--password-stdin))",
    r"(\b(?:bearer|basic)\s+)(?=[\w.~+/=-]{0,100}(?:\d|=|(?-i:[a-z][A-Z])))[\w.~+/=-]{8,}",
    r"(\bauthorization\W{1,4}(?:bearer|basic|token|bot)\s+)(?!\w+\s)[\w.~+/=-]{8,}",
    rf"([?&][\w-]{{0,40}}(?:{SECRET_WORD}|sig)=)(?![$<{{\[])[^\s&\"'`]{{4,}}",
)
_VALUE = r"""(?:\\?"[^"]*"|'[^']*'|[^\s"'&,;]+)"""
_IN_MACHINE_TEXT = (
    r"(\b(?:bearer|basic)\s+)[\w.~+/=-]{6,}",
    r"(://[^\s/:@]{0,100}:)[^\s/]{1,500}(?=@)",
    rf"""({SECRET_WORD}\\?["']?\s{{0,3}}[=:]\s{{0,3}})(?!\[redacted]|bearer\s|basic\s){_VALUE}""",
    rf"((?<![\w-])--?[\w-]{{0,40}}{SECRET_WORD}\s+)(?![-\[]){_VALUE}",
    r"((?<![\w-])(?:-u|--user)\s+[^\s:]{1,100}:)\S+",
    r"()\b(?:sk|pk|rk|gsk|xai|hf|pplx|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|npm|whsec)[-_][\w-]{12,}",
)
_LONG_WORD = r"[A-Za-z0-9+]{32,}={0,2}"
_GIT_OR_FILE_HASH = r"[0-9a-f]{40}|[0-9a-f]{64}"
_NAMED_VALUE = (
    r"(?i)(?:(?P<password>pass(?:word|wd|phrase)|(?<=_)pass|(?<![a-z])pwd?)|secret|token|credentials?|cookie|_(?:key|auth)"
    r"|(?:api|access|secret|private|license|signing)[ -]?key)"
    r"(?:\\?[\"'`*]{0,3} ?(?P<sign>[=:])[* ]{0,4}|(?: (?:for|of|on|to)(?: [\w.@'-]{1,40}){1,4}?)? (?:is|was|to):? | )"
    r"(?=(?P<value>\\?\"[^\"\n]{1,200}\"|'[^'\n]{1,200}'|`[^`\n]{1,200}`|[^\s\"'`]{0,200}[^\s\"'`.,;:)]))"
)
# A variable, a placeholder, a path, a URL, a call, another setting, or the name of a type, an algorithm or an amount.
_NOT_A_SECRET = (
    r"[$<{\[(/~%]|\.{1,3}/|\w+://|[A-Z]+(?:_[A-Z0-9]+)+$|[A-Za-z_.]+[(\[]|[a-z_]+(?:\.[A-Za-z_]+)+$|[*x.…]+$"
    r"|[a-z_-]+[=:]\d[\d,._/a-z]{0,12}$"
    r"|(?i:none|null|true|false|str|string|required|optional|password|(?:base|sha|utf|argon|oauth|pbkdf|aes)-?\d+[a-z-]*)$"
    r"|\d[\d,.]*[ -]?(?:[kKM]|ms|s|m|h|d|[a-z]{3,}s|bit|byte|char|hour|minute|day|/\d*[smhd])$"
)


def redact_keys(text: str) -> str:
    """Only keys of a known shape, private keys and the passwords in URLs."""
    return _without(_KEYS, text)


def redact_prose(text: str) -> str:
    """For sentences, in which "basic authentication", "primary key: id" and a commit's hash must survive."""
    return redact_by_context(redact_values.remove(text, redact_values.known()))


def redact_by_context(text: str) -> str:
    text = _without(_IN_PROSE, redact_keys(text))
    kept, end = [], 0
    for found in re.finditer(_NAMED_VALUE, text):
        if found.start() >= end and _is_its_value(found):
            kept += [text[end : found.start("value")], REDACTED]
            end = found.end("value")
    return re.sub(_LONG_WORD, _unless_a_word_or_hash, "".join(kept) + text[end:])


def redact(text: str, known: Iterable[str] = ()) -> str:
    """For what a program printed, or was started with. `known` are secrets besides those that were learned."""
    text = redact_values.remove(text, sorted(filter(None, known), key=len, reverse=True))
    return re.sub(_LONG_WORD, _unless_a_word, _without(_IN_MACHINE_TEXT, redact_prose(text)))


def redact_command(words: Sequence[str], known: Iterable[str] = ()) -> str:
    """Redact a command line word by word, so that a secret with a space in it is removed whole."""
    shown = []
    for before, word in zip(("", *words), words, strict=False):
        name, equals, _ = word.partition("=")
        if before.startswith("-") and "=" not in before and is_secret(before) and not word.startswith("-"):
            word = REDACTED
        elif equals and " " not in name and is_secret(name):
            word = f"{name}={REDACTED}"
        shown.append(word)
    return redact(" ".join(shown), known)


def scrub(value: T, *, only_sentences: bool = False) -> T:
    """A copy with all its text redacted, through dicts, lists and named tuples. A tuple with no secret is not copied.

    `only_sentences` is for the sensors' state, in which a path, an id or a waiting message's name must stay exact:
    a changed name would pass for an answer.
    """
    own = OWN_FIELDS | {"queues"} if only_sentences else OWN_FIELDS

    def walk(item: Any) -> Any:
        if type(item) is str:  # an enum's value is ours
            spared = len(item) < redact_values.SHORTEST or (only_sentences and (" " not in item or item[0] == "/"))
            return item if spared else _scrubbed(item, len(redact_values.known()))
        if isinstance(item, Mapping):
            return {key: each if key in own else walk(each) for key, each in item.items()}
        if not isinstance(item, list | tuple):
            return item
        named = itertools.zip_longest(getattr(item, "_fields", ()), item)
        if (items := [each if name in own and type(each) is str else walk(each) for name, each in named]) == list(item):
            return item
        return cast(Any, item)._make(items) if hasattr(item, "_make") else type(item)(items)

    return cast(T, walk(value))


@functools.lru_cache(maxsize=512)  # a failing sensor says the same in every cycle
def _scrubbed(text: str, _values_known: int) -> str:
    return redact_prose(text)


def _without(patterns: Iterable[str], text: str) -> str:
    for pattern in patterns:
        text = re.sub(pattern, rf"\1{REDACTED}", text, flags=re.IGNORECASE)
    return text


def _is_its_value(found: re.Match[str]) -> bool:
    """Whether what follows a word such as "password" is its value, and not the rest of a sentence."""
    value = found["value"].strip("\\\"'`")
    if re.match(_NOT_A_SECRET, value):
        return False
    unlike_a_word = len(value) >= 6 and bool(re.search(r"\d|\w[!@#$%^&*]+\w|(?:\w+-){3}", value))
    if not found["password"]:
        is_assigned = found["sign"] == "=" and len(value) >= 8
        return (unlike_a_word or is_assigned) and not re.fullmatch(r"[\d,._]{1,11}", value)
    is_quoted = found["value"][0] in "\\\"'"
    ends_the_clause = re.compile(r"[.,;)]|[ \t]*(?:\n|\Z)").match(found.string, found.end("value")) is not None
    return unlike_a_word or is_quoted or found["sign"] == "=" or (found["sign"] == ":" and ends_the_clause)


def _unless_a_word(found: re.Match[str]) -> str:
    return REDACTED if re.search(r"\d", found[0]) and re.search("[A-Za-z]", found[0]) else found[0]


def _unless_a_word_or_hash(found: re.Match[str]) -> str:
    """A long name, such as a class's, has a number in it once at most, and few capitals."""
    is_a_name = len(re.findall(r"\d+", found[0])) < 2 and len(re.findall("[A-Z]", found[0])) * 3 < len(found[0])
    return found[0] if is_a_name or re.fullmatch(_GIT_OR_FILE_HASH, found[0]) else _unless_a_word(found)
