"""Moments as the pages show them: in the time zone of the machine that builds."""

import math
import time
from datetime import date, datetime, timedelta

from markupsafe import Markup, escape

from nervous.common.times import format_time

DAY_S = 86400
_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200)
_MOST_TICKS = 7


def zone() -> tuple[object, ...]:
    return time.tzname, time.timezone, time.altzone


def zone_name() -> str:
    return "/".join(dict.fromkeys(time.tzname if time.daylight else time.tzname[:1]))


def local(epoch_s: float, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(pattern, time.localtime(epoch_s))


def epoch(moment: float | str) -> float:
    return datetime.fromisoformat(moment).timestamp() if isinstance(moment, str) else moment


def when(moment: float | str, pattern: str = "%Y-%m-%d %H:%M") -> Markup:
    """A <time> element. What is not a time, as in a damaged entry, is shown as it stands."""
    try:
        epoch_s = epoch(moment)
        return Markup('<time datetime="{}">{}</time>').format(format_time(epoch_s), local(epoch_s, pattern))
    except (ValueError, TypeError, OverflowError, OSError):
        return escape(moment)


def midnight(epoch_s: float, days_later: int = 0) -> float:
    return time.mktime((date.fromtimestamp(epoch_s) + timedelta(days_later)).timetuple())


def ticks(start: float, end: float) -> list[tuple[float, str]]:
    """Round moments within a span, each with its label."""
    step_s = next((step for step in _TICK_STEPS_S if (end - start) / step <= _MOST_TICKS), None)
    if step_s is None:
        days = math.ceil((end - start) / DAY_S)
        moments = [midnight(start, day) for day in range(1, days + 1, math.ceil(days / _MOST_TICKS))]
        return [(at, local(at, "%b %d")) for at in moments if at <= end]
    origin = midnight(start)
    steps = range(math.ceil((start - origin) / step_s), math.floor((end - origin) / step_s) + 1)
    pattern = "%H:%M" if step_s >= 60 else "%H:%M:%S"
    return [(origin + step * step_s, local(origin + step * step_s, pattern)) for step in steps]
