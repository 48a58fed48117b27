"""Files that are huge, torn, oddly saved or nonsense."""

import json
import os
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nervous.reflex.sensors.work.transcripts import lines as records
from nervous.reflex.sensors.work.transcripts import scan
from nervous.reflex.sensors.work.transcripts.cursor import follow
from nervous.reflex.sensors.work.transcripts.lines import opened
from nervous.reflex.sensors.work.transcripts.tail import tail
from tests.reflex.sensors.transcripts.records import (
    STARTED,
    TITLE,
    append,
    assistant,
    chat,
    item,
    pi,
    result,
    system,
    text,
    turn_of,
    use,
    user,
)
from tests.reflex.sensors.transcripts.test_formats import CASES

HUGE = 'a "stop_reason":"end_turn" \\ é\n' * 100_000
MANY = [{"line": str(number)} for number in range(200_000)]


@pytest.mark.parametrize(
    ("expected", "lines"),
    [
        ("awaiting_model", lambda: [use(), result(content=HUGE)]),
        ("tool_running", lambda: [use(id="a"), use(id="b"), result("b", HUGE)]),
        ("tool_running", lambda: [user(), use("Write", content=HUGE)]),
        (
            "awaiting_human",
            lambda: [user(), assistant(text(HUGE), use("ExitPlanMode")["message"]["content"][0], text(HUGE))],
        ),
        ("done", lambda: [user(), assistant(text(HUGE))]),
        ("done", lambda: [assistant(), user(HUGE, isCompactSummary=True)]),
        ("awaiting_model", lambda: [assistant(), user(HUGE)]),
        ("awaiting_model", lambda: [use(), result(toolUseResult=MANY)]),
        ("awaiting_model", lambda: [use(), result(content=MANY)]),
        ("tool_running", lambda: [user(), use(rows=MANY)]),
        ("done", lambda: [assistant(), user(MANY, isMeta=True)]),
        ("tool_running", lambda: [STARTED, item("function_call", arguments=HUGE, call_id="a")]),
        ("awaiting_model", lambda: [STARTED, {"type": "compacted", "payload": {"history": MANY}}]),
        ("tool_running", lambda: [pi("user"), pi("assistant", text(HUGE), stopReason="toolUse")]),
        ("done", lambda: [chat("user"), {"content": MANY, "role": "assistant"}]),
    ],
)
def test_a_huge_line_is_classified_without_being_loaded(tmp_path, expected, lines):
    path = append(tmp_path / "t.jsonl", *lines())
    tracemalloc.start()
    try:
        assert turn_of(path) == expected
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size * 0.75
    finally:
        tracemalloc.stop()


@given(st.lists(st.text('\\"/nué{},', max_size=60), max_size=6), st.integers(5, 40), st.booleans())
def test_escapes_may_fall_anywhere_among_the_chunks(tmp_path_factory, strings, chunk_bytes, ascii_only):
    path = tmp_path_factory.getbasetemp() / "escapes.jsonl"
    path.write_text(json.dumps({"strings": strings, "role": "user", "pad": "." * 30}, ensure_ascii=ascii_only) + "\n")
    with pytest.MonkeyPatch.context() as patch, opened(str(path)) as source:
        small = {"CHUNK_BYTES": chunk_bytes, "WHOLE_LINE_BYTES": 0, "_LONGEST_STRING_BYTES": 20, "_ENDING_BYTES": 8}
        for name, value in small.items():
            patch.setattr(records, name, value)
        record = records.read_record(source, 0, source.size - 1)
    assert (record["role"], len(record["strings"])) == ("user", len(strings))


@pytest.fixture
def bytes_read(monkeypatch):
    sizes, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda fd, size, at: sizes.append(size) or pread(fd, size, at))
    return sizes


def test_only_the_end_is_read_and_then_only_what_is_new(tmp_path, bytes_read):
    path = append(tmp_path / "t.jsonl", user())
    os.truncate(path, 500_000_000)
    append(path, {}, user(), use())
    cursor, _ = follow(str(path))
    assert cursor.state.turn() == "tool_running"
    assert sum(bytes_read) < 500_000

    bytes_read.clear()
    assert follow(str(path), cursor)[0] == cursor
    assert not bytes_read
    assert follow(str(append(path, result())), cursor)[0].state.turn() == "awaiting_model"
    assert sum(bytes_read) < 10_000


def test_one_endless_turn_is_not_read_back_to_its_prompt(tmp_path, bytes_read):
    path = append(
        tmp_path / "t.jsonl", user(), *[use(), result(content="x" * 10_000)] * 1000, use(id="b"), use(), result()
    )
    assert turn_of(path) == "tool_running"
    assert sum(bytes_read) < path.stat().st_size / 3


def test_a_turn_buried_past_the_limit_is_unknown_until_the_next_message(tmp_path, monkeypatch):
    path = append(tmp_path / "t.jsonl", user(), *[TITLE] * 2000)
    assert turn_of(path) == "awaiting_model"
    monkeypatch.setattr(scan, "LIMIT_LINES", 1000)
    cursor, _ = follow(str(path))
    assert cursor.state.turn() == "unknown"
    assert follow(str(append(path, assistant())), cursor)[0].state.turn() == "done"


@pytest.mark.parametrize("words", ["Tidied.", HUGE], ids=["short", "huge"])
def test_a_last_line_counts_once_it_is_whole_and_counts_once(tmp_path, words):
    path, line = append(tmp_path / "t.jsonl", user()), json.dumps(assistant(text(words)))
    cursor, seen = follow(str(path))[0], []
    for piece in (line[:-30], line[-30:], "\n"):
        with path.open("a") as file:
            file.write(piece)
        cursor, progress = follow(str(path), cursor)
        seen.append((cursor.state.turn(), progress.replied_at is not None))
    assert seen == [("awaiting_model", False), ("done", True), ("done", False)]


def test_a_damaged_reply_is_not_taken_for_no_reply(tmp_path):
    path = append(tmp_path / "t.jsonl", user())
    path.write_text(path.read_text() + "not JSON\n[1]\n\n")
    assert turn_of(path) == "awaiting_model"
    path.write_text(path.read_text() + json.dumps(use())[:60] + "\n")
    assert turn_of(path) == "unknown"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(tmp_path, encoding):
    lines = [json.dumps(record, ensure_ascii=False) for record in (user("café"), use(note="é"))]
    path = tmp_path / "é t.jsonl"
    path.write_bytes("\r\n\r\n".join([*lines, ""]).encode(encoding))
    assert turn_of(path) == "tool_running"


def test_the_tail_is_short_safe_and_cuts_no_word(tmp_path):
    secret = "sk-" + "s" * 40
    chatter = [use(), result()] * 20
    last = [user("\x1b[2J" + "word " * 28 + secret + HUGE), TITLE, use("Grep"), system("api_error", retryInMs=1500)]
    lines = tail(str(append(tmp_path / "t.jsonl", *chatter, *last, at=86400.5)))
    assert len(lines) == 10
    assert lines[-2:] == ["1970-01-02T00:00:00.500Z tool call Grep", "1970-01-02T00:00:00.500Z back-off 1.5s"]
    assert lines[-3].endswith("word …")
    assert "\x1b" not in lines[-3]
    assert "No such file" in tail(str(tmp_path / "absent"))[0]


def mangle(value, dice):
    if dice.random() < 0.12:
        return dice.choice(
            [None, True, -1, 1e308, 10**400, float("nan"), "", "\ud800", [], {}, [[]], [{}], {"type": []}]
        )
    if isinstance(value, dict):
        return {key: mangle(inner, dice) for key, inner in value.items()}
    return [mangle(inner, dice) for inner in value] if isinstance(value, list) else value


def test_fuzz(tmp_path):
    dice, path = random.Random(3), tmp_path / "t.jsonl"
    pool = [record for cases in CASES.values() for _, *listed in cases.values() for record in listed]
    stamps = ["2026-01-01T00:00:00Z", "0001-01-01T00:00:00", "9999-12-31T23:59:59-23:00", 1e19, -5]
    turns = set()
    for _ in range(1500):
        chosen = (record | {"timestamp": dice.choice(stamps)} for record in dice.sample(pool, 4))
        content = bytearray("\n".join(json.dumps(mangle(record, dice)) for record in chosen).encode())
        for _ in range(dice.randrange(3)):
            place = dice.randrange(len(content))
            content[place : place + 1] = dice.choice([dice.randbytes(3), b"\n", b"[" * 3000, b"\xff\xfe", b"9" * 5000])
        path.write_bytes(content)
        turns.add(turn_of(path))
        assert len(tail(str(path))) <= 10
    assert len(turns) == 6
