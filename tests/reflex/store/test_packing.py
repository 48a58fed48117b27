import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nervous.common.errors import NervousError
from nervous.reflex.core.policy import State
from nervous.reflex.core.reading import Instance, Reading
from nervous.reflex.store import packing
from nervous.reflex.store.packing import CycleTime, Row

beats = st.builds(CycleTime, st.integers(0, 2**53), st.integers(0, 2**40), st.integers(1, 2**30))
amounts = st.none() | st.integers(0, 2**64)
readings = st.builds(Reading, pending=amounts, cpu_ms=amounts, instance=st.none() | st.builds(Instance), note=st.text())
finite = readings.filter(lambda reading: not re.search(r"=-?(nan|inf)\b", repr(reading)))  # as every measured time is
rows = st.builds(Row, st.sampled_from(State), st.integers(0), finite)


@given(st.lists(beats, min_size=1))
def test_a_timeline_comes_back_whole_however_the_clock_was_stepped(timeline):
    assert packing.unpack_timeline(packing.pack_timeline(timeline)) == timeline


@given(st.dictionaries(st.integers(0, 719), st.none() | rows))
def test_changes_come_back_whole(changes):
    assert dict(packing.unpack_changes(packing.pack_changes(sorted(changes.items())))) == changes


def test_damage_is_named_and_never_read_as_readings():
    packed = packing.pack_timeline([CycleTime(at, 5003, 5000) for at in range(0, 50_000, 5000)])
    for damaged in (packed[:-3], packed[:-1] + bytes([packed[-1] ^ 1]), b"", "text"):
        with pytest.raises(NervousError, match="damaged"):
            packing.unpack_timeline(damaged)


def test_a_row_holds_until_the_next_and_an_unread_cycle_is_left_out():
    timeline = [CycleTime(at, 5, 5) for at in range(5)]
    expanded = packing.expand(["a"], [(1, None), (3, ["b"])], timeline)
    assert [(beat.at_ms, row) for beat, row in expanded] == [(0, ["a"]), (2, ["a"]), (3, ["b"]), (4, ["b"])]
    assert [beat.at_ms for beat, _ in packing.expand(None, [(3, ["b"])], timeline)] == [3, 4]


def test_a_summary_shows_one_bad_reading_and_counts_a_gap_as_two_periods():
    timeline = [CycleTime(at_s * 1000, 5000, 5000) for at_s in (0, 5, 10, 15)] + [CycleTime(3_000_000, 2_985_000, 5000)]
    changes = [(1, Row(State.FROZEN, 4200, Reading())), (2, Row(State.IDLE, 0, Reading()))]
    seconds, slices = json.loads(packing.summarise(Row(State.IDLE, 0, Reading()), changes, timeline))
    assert seconds == {"IDLE": 25, "FROZEN": 5}
    assert slices == [[0, "FROZEN", 4200], [10, "IDLE", 0]]
