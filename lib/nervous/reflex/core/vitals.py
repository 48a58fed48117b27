"""Add up a run of readings into signs of life, silence and reply latency."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from nervous.reflex.core import calls as model_calls
from nervous.reflex.core.calls import Call
from nervous.reflex.core.policy import Policy
from nervous.reflex.core.reading import EXCUSED_TURNS, Presence, Reading, Reply
from nervous.reflex.core.signs import MEASURES, Sign

# No rate is taken over less than this, or at a short interval one ping or one clock tick would look like a stream.
SHORTEST_RATE_S = 1.0
# Traffic at this many times `tcp_rate` is a download, and not a typing indicator.
_DOWNLOAD_RATES = 10


class Meter(NamedTuple):
    """Tells work from chatter. An amount above the rate is a burst, and one small burst alone is not life."""

    pooled: float = 0  # amounts are added up until they span SHORTEST_RATE_S
    pooled_s: float = 0
    last_burst: float = 0
    quiet_s: float = 0  # since that burst
    steady: bool = False  # that burst followed another closely enough to keep up the rate

    def add(self, amount: float, span_s: float, rate: float, large: float, gap_s: float) -> tuple["Meter", bool]:
        """The meter after a sample, and whether that sample shows life.

        Bursts are life if they keep up the rate across the quiet between them: two within `gap_s`, or else three in a
        row. A long interval would have seen the same amounts as one steady flow, and must give the same verdict.
        """
        pooled, pooled_s, last_burst, quiet_s, steady = self
        pooled += amount
        pooled_s += span_s
        if pooled >= rate * max(pooled_s, SHORTEST_RATE_S):
            covers_s = min(last_burst, pooled) / rate
            keeps_rate = quiet_s + pooled_s <= covers_s
            confirmed = last_burst > 0 and (quiet_s <= min(gap_s, covers_s) or (keeps_rate and steady))
            return Meter(0, 0, pooled, 0, keeps_rate), confirmed or pooled >= large
        if pooled and pooled_s < SHORTEST_RATE_S:
            return Meter(pooled, pooled_s, last_burst, quiet_s, steady), False
        quiet_s += pooled_s
        remembered = last_burst and quiet_s <= max(SHORTEST_RATE_S, min(last_burst, large) / rate)
        return (Meter(0, 0, last_burst, quiet_s, steady) if remembered else STILL), False

    def burst_within(self, span_s: float) -> bool:
        return self.last_burst > 0 and self.quiet_s + self.pooled_s < span_s


STILL = Meter()


class Vitals(NamedTuple):
    waiting: bool = False  # work was pending, or a connection to the model was open, when we last could tell
    silence_s: float = 0  # of the process, or of its worst sure call if that is longer
    doubt_s: float = 0  # the span of a lone burst: silence, unless the next reading shows that life began there
    latency_s: float = 0
    signs: tuple[Sign, ...] = ()
    meters: Mapping[Sign, Meter] = MappingProxyType({})  # those that are not STILL
    process_silence_s: float | None = None  # set only while a call's silence is the longer
    only_calls: bool = False  # it was a connection to the model that made it `waiting`, and no other work
    retry_due_s: float = 0  # a hung call has ended, and one that begins within this time may be its retry

    @property
    def stirring(self) -> bool:
        """Something has only just happened, and may be the start of a recovery."""
        return any(meter.burst_within(SHORTEST_RATE_S) for meter in self.meters.values())


AT_REST = Vitals()
_WORK_SEEN = Vitals(waiting=True)


def advance(
    policy: Policy,
    vitals: Vitals,
    calls: tuple[Call, ...],
    reading: Reading,
    observed_s: float,
    *,
    measured: bool,
) -> tuple[Vitals, tuple[Call, ...]]:
    """The vitals and calls after one more reading of the same process."""
    # By the readings alone, and not by our own cuts, so that a replay gives each retry the deadline that it had.
    hang_ended = bool(calls) and model_calls.a_hang_has_ended(policy.thresholds, calls, reading)
    due_s = policy.thresholds.cut_grace_s if hang_ended else max(0, round(vitals.retry_due_s - observed_s, 3))
    retrying = hang_ended or vitals.retry_due_s > 0
    vitals, calls = _advance(policy, vitals, calls, reading, observed_s, measured=measured, retrying=retrying)
    return (vitals if vitals.retry_due_s == due_s else vitals._replace(retry_due_s=due_s)), calls


def _advance(
    policy: Policy,
    vitals: Vitals,
    calls: tuple[Call, ...],
    reading: Reading,
    observed_s: float,
    *,
    measured: bool,
    retrying: bool,
) -> tuple[Vitals, tuple[Call, ...]]:
    calling = bool(reading.calls or reading.relayed)
    if measured and (reading.presence is not Presence.UP or not (reading.pending or calling)):
        return AT_REST, ()
    if not (calls or calling):
        return _advance_process(policy, vitals, reading, observed_s, measured=measured), ()

    limits = policy.thresholds
    only_calls = reading.pending == 0 and reading.helper_cpu_ms is None and not reading.reply
    vitals = _WORK_SEEN if only_calls else _advance_process(policy, vitals, reading, observed_s, measured=measured)
    if calling or measured:
        downloading = (reading.tcp_bytes or 0) > _DOWNLOAD_RATES * limits.tcp_bytes_per_s * max(1, observed_s)
        calls = model_calls.advance(
            limits,
            calls,
            reading,
            observed_s if measured else 0,  # while a sensor fails, no time counts against a call
            helper_busy=Sign.HELPERS in vitals.signs,
            busy=downloading or Sign.CPU in vitals.signs,
            retrying=retrying,
        )
    return _with_calls(policy, vitals, calls, reading), calls


def _with_calls(policy: Policy, vitals: Vitals, calls: tuple[Call, ...], reading: Reading) -> Vitals:
    limits = policy.thresholds
    waiting, silence_s, doubt_s, latency_s, signs, meters, _, only_calls, _ = vitals
    if reading.pending == 0:
        only_calls = True
        silence_s = doubt_s = 0
        # A call's last bytes come in the same reading as the reply that it led to, and it is then no longer late.
        answered = reading.reply is Reply.IN_TURN
        latency_s = 0 if answered else max((call.age_s for call in calls if call.in_flight), default=0)
    if (reading.calls or reading.relayed) and any(model_calls.is_moving(call, limits) for call in calls):
        silence_s = doubt_s = 0
        signs = signs if Sign.CALL in signs else (*signs, Sign.CALL)
    counted = [(call, model_calls.counted_silence_s(call, limits)) for call in calls if call.sure]
    # A daemon has to be silent while its reply is held, or while its retry has longer. That is the call's silence.
    silence_s = min([silence_s, *(each_s for call, each_s in counted if call.relayed or call.patience > 1)])
    longest_s = max((each_s for _, each_s in counted), default=0)
    if longest_s > silence_s:
        return Vitals(waiting, longest_s, doubt_s, latency_s, signs, meters, silence_s, only_calls)
    return Vitals(waiting, silence_s, doubt_s, latency_s, signs, meters, None, only_calls)


def _measure(
    policy: Policy, vitals: Vitals, reading: Reading, observed_s: float
) -> tuple[list[Sign], dict[Sign, Meter], bool]:
    """The amounts that show life, the meters that are not STILL, and whether one of them has just had a burst."""
    limits = policy.thresholds
    signs, meters, burst = [], {}, False
    for sign, measure in MEASURES.items():
        if sign not in policy.signs:
            continue
        amount, meter = getattr(reading, measure.field), vitals.meters.get(sign, STILL)
        if amount is not None and (amount or meter is not STILL):
            meter, alive = meter.add(
                amount, observed_s, measure.rate(limits), measure.large(limits), limits.burst_gap_s
            )
            burst = burst or (amount > 0 and meter.last_burst > 0 and meter.quiet_s == meter.pooled_s == 0)
            if alive:
                signs.append(sign)
        if meter is not STILL:
            meters[sign] = meter
    return signs, meters, burst


def _is_complete(policy: Policy, reading: Reading) -> bool:
    return all(getattr(reading, each.field) is not None for sign, each in MEASURES.items() if sign in policy.signs)


def _advance_process(policy: Policy, vitals: Vitals, reading: Reading, observed_s: float, *, measured: bool) -> Vitals:
    if not vitals.waiting:
        if not measured:
            return vitals
        return _WORK_SEEN._replace(signs=(Sign.REPLY,)) if reading.reply else _WORK_SEEN

    signs, meters, burst = _measure(policy, vitals, reading, observed_s)
    signs = [Sign.REPLY, *signs] if reading.reply else signs
    # While a sensor fails, the others can still show life, but no time counts against the daemon.
    complete = measured and _is_complete(policy, reading)
    own_silence_s = vitals.silence_s if vitals.process_silence_s is None else vitals.process_silence_s
    silence_s, doubt_s = own_silence_s + vitals.doubt_s, 0.0
    if signs or reading.turn in EXCUSED_TURNS:
        silence_s = 0
    else:
        if complete and burst:
            doubt_s = observed_s
        elif complete:
            silence_s += observed_s
        if silence_s + doubt_s < SHORTEST_RATE_S and reading.pending != 0:
            signs = list(vitals.signs)
    latency_s = 0 if reading.reply is Reply.IN_TURN else round(vitals.latency_s + observed_s * measured, 3)
    if vitals.only_calls:  # the work may have come at the very end of this span, so its silence starts now
        return Vitals(signs=tuple(signs), meters=meters, waiting=True, only_calls=not reading.pending)
    return Vitals(True, round(silence_s, 3), doubt_s, latency_s, tuple(signs), meters)
