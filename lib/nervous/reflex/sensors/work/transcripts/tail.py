"""A transcript's last events in a few lines, for a snapshot."""

from nervous.common.text import one_line
from nervous.common.times import format_duration, format_time
from nervous.reflex.sensors.work.transcripts.events import Event, EventKind
from nervous.reflex.sensors.work.transcripts.lines import opened
from nervous.reflex.sensors.work.transcripts.scan import read_head, scan

EVENTS = 10
_TEXT_CHARS = 160
_YEAR_3000_S = 32_503_680_000


def tail(path: str) -> list[str]:
    """One line an event, oldest first, with bookkeeping left out. Secrets are not redacted."""
    try:
        with opened(path) as source:
            found = scan(source, source.start, read_head(source), least_events=2 * EVENTS)
    except OSError as error:
        return [f"cannot read the transcript: {error.strerror}"]
    return [_describe(event) for event in found.events if event.kind is not EventKind.USAGE][-EVENTS:]


def _describe(event: Event) -> str:
    words = [format_time(event.at)] if event.at and 0 < event.at < _YEAR_3000_S else []
    words.append("API error" if event.error else event.kind)
    if names := ", ".join(call.name for call in event.calls[:5] if call.name):
        words.append(one_line(names))
    if event.retry_in_s > 0:
        words.append(format_duration(event.retry_in_s))
    text = one_line(event.error or event.text, _TEXT_CHARS)
    if text.endswith("…"):
        # Half of a secret would not be recognised as one, and so would not be redacted.
        text = text.rpartition(" ")[0] + " …"
    return " ".join(words) + (f": {text.strip()}" if text else "")
