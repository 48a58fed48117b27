"""The stream readers, on sound streams cut anywhere, and on any bytes at all. RELAY_FUZZ sets how many."""

import gzip
import json
import os
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nervous.reflex.core.hedge import Phase
from nervous.reflex.relay.bodies import REPLY_LIMIT_BYTES
from nervous.reflex.relay.formats import FORMATS, format_of
from nervous.reflex.relay.formats.base import ODD_SHAPE, Event, name
from nervous.reflex.relay.readers import reader_for
from nervous.reflex.store import codec
from tests.agents.standins import apis
from tests.reflex.relay.rig import APIS, request_for, token

fuzz = settings(max_examples=int(os.environ.get("RELAY_FUZZ", 150)))
PATHS = {api: request_for(api, "")[0].partition("?")[0] for api in APIS}
ARGUMENTS = '{"command": "ls é"}'


def sound(api, tool=None):
    reply = apis.for_path(PATHS[api])("m", tool, None)
    said = [ARGUMENTS[:9], ARGUMENTS[9:]] if tool else ["one ", "twö"]
    return reply, (reply.opening() + "".join(map(reply.token, said)) + reply.closing()).encode()


def new_reader(api, reply, phase=Phase.FIRST_TOKEN, **headers):
    return reader_for(format_of("POST", PATHS[api]), phase, 200, {"Content-Type": reply.content_type, **headers})


def fed(reader, data, cuts=()):
    edges = [0, *sorted(each % (len(data) + 1) for each in cuts), len(data)]
    for start, end in pairwise(edges):
        reader.feed(data[start:end])
    return reader


apis_, cuts = st.sampled_from(APIS), st.lists(st.integers(0, 10**4), max_size=30)
WORDS = """type error choices delta usage message content tool_calls function name id index finish_reason response item
output candidates parts functionCall usageMetadata done content_block input_tokens prompt_tokens messages role tools
input contents model thinking assistant tool tool_use message_start message_delta content_block_start call_id
response.completed response.output_item.done output_tokens"""
words = st.sampled_from(WORDS.split())
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=20,
)


@fuzz
@given(apis_, cuts, st.sampled_from([None, "shell"]), st.booleans(), st.booleans())
def test_a_sound_stream_reads_the_same_however_it_arrives(api, cuts, tool, crlf, packed):
    reply, data = sound(api, tool)
    data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n" if crlf else b"\n")
    headers = {"Content-Encoding": "gzip"} if packed else {}
    reader = fed(new_reader(api, reply, **headers), gzip.compress(data) if packed else data, cuts)
    assert reader.finish() and not reader.blind and not reader.reply.error
    assert reader.reply.usage[:2] == (apis.INPUT_TOKENS, apis.OUTPUT_TOKENS)
    assert [each.name for each in reader.reply.tools] == ([tool] if tool else [])


@pytest.mark.parametrize("api", APIS)
def test_a_stream_that_ends_before_its_last_token_is_never_whole(api):
    reply, data = sound(api)
    for end in range(data.index(b"tw") + 3):
        assert not fed(new_reader(api, reply), data[:end]).finish(), data[:end]


@pytest.mark.parametrize("api", APIS)
def test_pings_are_no_progress(api):
    reply = apis.for_path(PATHS[api])("m", None, None)
    reader = fed(new_reader(api, reply), reply.opening().encode())
    assert reader.feed(reply.token("so").encode()) is Event.TOKEN
    assert reader.feed(reply.ping().encode()) is Event.PING


def test_empty_chunks_are_pings_and_thoughts_are_tokens():
    reader = fed(new_reader("chat", sound("chat")[0]), token(""))
    assert [reader.feed(each) for each in (token(""), b'data: {"choices": []}\n\n')] == [Event.PING] * 2
    assert reader.feed(b'data: {"choices": [{"delta": {"reasoning_content": "hm"}}]}\n\n') is Event.TOKEN
    assert reader.reply.phase is Phase.THINKING


def test_a_reply_with_two_choices_is_whole_only_when_both_are():
    second = b'data: {"choices": [{"index": 1, "delta": {"content": "b"}}]}\n\n'
    assert not fed(new_reader("chat", sound("chat")[0]), second + token("a", "stop")).finish()


def test_cached_input_is_counted_as_input():
    usage = {"input_tokens": 3, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 50, "output_tokens": 1}
    events = [{"type": "message_start", "message": {"usage": usage}}]
    events += [{"type": "message_delta", "delta": {}, "usage": {"output_tokens": 40}}]
    data = "".join(f"data: {json.dumps(each)}\n\n" for each in events).encode()
    assert fed(new_reader("anthropic", sound("anthropic")[0]), data).reply.usage == (953, 40, 900, 50)


@pytest.mark.parametrize("packed", [False, True])
def test_an_endless_event_is_not_kept(packed):
    data = b"data: " + b"x" * (REPLY_LIMIT_BYTES + 1)
    reader = new_reader("chat", sound("chat")[0], **({"Content-Encoding": "gzip"} if packed else {}))
    assert reader.feed(gzip.compress(data, 1) if packed else data) is Event.TOKEN
    assert reader.blind and reader.size_bytes == 0


def check(reader):
    reader.finish()
    reply = reader.reply
    assert all(each is None or type(each) is int for each in reply.usage)
    assert all(name(tool.name) and name(tool.id) for tool in reply.tools) and len(reply.error) <= 100
    codec.dumps(reply.usage)


@fuzz
@given(apis_, cuts, st.lists(st.tuples(st.integers(0, 10**4), st.integers(0, 9), st.binary(max_size=6)), max_size=6))
def test_a_damaged_stream_raises_nothing(api, cuts, edits):
    reply, data = sound(api, "shell")
    for at, length, other in edits:
        data = data[: at % len(data)] + other + data[at % len(data) + length :]
    check(fed(new_reader(api, reply), data, cuts))
    check(fed(new_reader(api, reply, **{"Content-Encoding": ("gzip", "br", "zstd", "new")[len(cuts) % 4]}), data, cuts))


@fuzz
@given(st.lists(st.dictionaries(words, values, max_size=5) | values, min_size=1, max_size=3))
def test_json_of_any_shape_raises_nothing(events):
    for kind in FORMATS:
        frame = "{}\n" if kind.LINES else "data: {}\n\n"
        stream = "".join(frame.format(json.dumps(each)) for each in events).encode()
        check(fed(reader_for(kind, Phase.FIRST_TOKEN, 200, {}), stream))
        for status in (200, 500):
            check(fed(reader_for(kind, Phase.WHOLE, status, {}), json.dumps(events[0]).encode()))
        try:
            asked = kind.request(PATHS["gemini"], events[0])
        except ODD_SHAPE:
            continue
        assert asked.model is None or name(asked.model)


def test_numbers_that_json_allows_and_python_cannot_count_raise_nothing():
    for number in ("1e999", "NaN", "9" * 5000):
        data = f'data: {{"choices": [{{"index": {number}}}], "usage": {{"prompt_tokens": {number}}}}}\n\n'
        check(fed(new_reader("chat", sound("chat")[0]), data.encode()))
