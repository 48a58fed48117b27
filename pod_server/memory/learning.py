"""How evidence moves an event's value and certainty. Pure: docs/pod.md gives the rules as a table."""

import math
from dataclasses import dataclass, replace

from pod_server.memory.model import STARTING_CERTAINTY, Cause, Direction, Event, SignalType, ValidationType

MOST_CERTAIN = 0.99
HELD_TRUE = 0.8  # The value of a statement that comes with none of its own.
CORRECTION_MAGNITUDE = 0.2
EXPECTED_ERROR = 0.1
CONFIRMATION_SHARE = 0.1
SAME_VALUE = 0.1 + 1e-9  # 0.8 - 0.7 is a hair over 0.1 in floating point.
# The types whose gloss is true or false, where that of the others describes a point on a scale.
STATEMENTS = (SignalType.CLAIM, SignalType.ENTITY, SignalType.EVENT, SignalType.STATE)


@dataclass(frozen=True)
class Update:
    cause: Cause
    value: float
    certainty: float
    last_correction: Direction | None


def rate(certainty: float) -> float:
    return 1 / (1 + math.exp(10 * (certainty - 0.5)))


def learn(event: Event, direction: Direction, magnitude: float, credibility: float = 1.0) -> Update:
    certainty, last_correction = event.certainty, event.last_correction
    step = magnitude * max(rate(certainty), magnitude)
    if event.validation_type is ValidationType.DIRECT:
        cause = Cause.MEASURED
        gain = (EXPECTED_ERROR - magnitude) * (1 - certainty if magnitude <= EXPECTED_ERROR else certainty)
    elif magnitude < CORRECTION_MAGNITUDE:
        cause = Cause.CONFIRMED
        gain = magnitude * (1 - certainty)
        if event.signal_type is not SignalType.CLAIM:
            step = magnitude * rate(certainty) * CONFIRMATION_SHARE
    else:
        cause = Cause.CORRECTED
        gain = magnitude * (1 - certainty) if direction is last_correction else -magnitude * certainty
        last_correction = direction
    value = event.value + credibility * (step if direction is Direction.INCREASE else -step)
    # A person may have set a certainty above the ceiling; evidence in its favour must not lower it.
    ceiling = max(MOST_CERTAIN, certainty)
    return Update(cause, _within(value, 1.0), _within(certainty + credibility * gain, ceiling), last_correction)


def error_of(event: Event, reading: float) -> tuple[Direction, float]:
    """How far a measurement is from the value that was believed."""
    return Direction.INCREASE if reading >= event.value else Direction.DECREASE, round(abs(reading - event.value), 9)


def when_disputed(event: Event, update: Update) -> Update:
    """A statement does not grow surer from being corrected in words twice: a reader would take its gloss as settled."""
    if (
        event.signal_type in STATEMENTS
        and update.cause is Cause.CORRECTED
        and update.last_correction is Direction.DECREASE
    ):
        return replace(update, certainty=min(update.certainty, event.certainty))
    return update


def value_when_replaced(event: Event, update: Update) -> float:
    """The value once a correction has given a new gloss: the evidence was against the old one, and not this."""
    if event.signal_type in STATEMENTS:
        return event.saved_value if event.saved_value >= 0.5 else HELD_TRUE
    if event.signal_type in (SignalType.PREFERENCE, SignalType.PATTERN):
        return max(update.value, event.saved_value)
    return update.value


def restates(event: Event, value: float) -> bool:
    """Whether saving this value only says again what the pod believes, or was last told."""
    return min(abs(value - event.value), abs(value - event.saved_value)) <= SAME_VALUE


def certainty_after_save(event: Event, value: float, certainty: float | None) -> float:
    """Agents save everything at the starting certainty when they shut down, which must not wipe what was earned."""
    if certainty is None or (certainty == STARTING_CERTAINTY and restates(event, value)):
        return event.certainty
    return certainty


def _within(number: float, ceiling: float) -> float:
    return min(max(number, 0.0), ceiling)
