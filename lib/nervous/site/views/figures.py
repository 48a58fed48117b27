"""Numbers as the pages write them. A setting is never rounded; a measurement may be."""

import math
from functools import partial

from nervous.reflex.core.describe import Test
from nervous.reflex.core.policy import TIMED_FACTS

_SIZES = {"GB": 10**9, "GiB": 2**30, "MB": 10**6, "MiB": 2**20, "KB": 1000, "KiB": 1024}
_ESCAPED = "<>&\"'\\"


def weight(item: object) -> int:
    """An upper bound on the bytes that the item's text takes once it is escaped."""
    text = ascii(item)
    return len(text) + 5 * sum(map(text.count, _ESCAPED))


def exact(number: float) -> str:
    return f"{number:,.15g}"


def exact_duration(seconds: float) -> str:
    """With every unit that it needs, in a form that the settings accept: 1h30m15s."""
    parts, rest_ms = [], round(seconds * 1000)
    for unit, size_ms in (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000)):
        number, rest_ms = divmod(rest_ms, size_ms)
        if number:
            parts.append(f"{number}{unit}")
    return "".join(parts) + (f"{rest_ms / 1000:g}s" if rest_ms or not parts else "")


def exact_size(size_bytes: float) -> str:
    """In the shortest form that is exact: 1.5 GB, 512 MiB."""
    forms = [
        f"{exact(size_bytes / size)} {unit}"
        for unit, size in _SIZES.items()
        if size <= size_bytes and size_bytes * 1000 % size == 0
    ]
    return min(forms, key=len, default=f"{exact(size_bytes)} B")


def of_fact(fact: str, value: float) -> str:
    """A reading of the rulebook, or its threshold, with its unit."""
    return exact_duration(value) if fact in TIMED_FACTS else exact_size(value) if fact == "memory" else exact(value)


def byte_rate(rate: float) -> str:
    if rate < 1000:
        return f"{rate:.0f} B/s"
    return f"{rate / 1e3:.1f} KB/s" if rate < 1e6 else f"{rate / 1e6:.1f} MB/s"


def probability(share: float) -> str:
    """As a percentage, with enough digits that only 0 and 1 read as 0% and 100%."""
    margin = 100 * min(share, 1 - share)
    decimals = max(2, 1 - math.floor(math.log10(margin))) if margin > 0 else 2
    return f"{100 * share:.{min(decimals, 14)}f}".rstrip("0").rstrip(".") + "%"


def share(number: float) -> str:
    """From 0 to 1, to two places as `nervous pod show` has it, unless that would round it to 0 or 1."""
    return f"{number:.2f}" if 0.005 <= number < 0.995 or number in (0, 1) else f"{number:.6g}"


def test_of(test: Test) -> str:
    """A branch of the rulebook, with the reading and the threshold that it compared."""
    show = partial(of_fact, test.reading)
    name = f" ({test.threshold_name})" if test.threshold_name else ""
    value = (
        round(test.value, 1) if (round(test.value, 1) < test.threshold) == (test.value < test.threshold) else test.value
    )
    return f"{test.reading} is {show(value)}; needs {test.comparison} {show(test.threshold)}{name}"
