"""Whatever a ledger holds, every reader gives an answer or a clear error."""

import json
import random
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nervous.corpus import layout, recent, verification
from nervous.corpus.brief import brief
from nervous.corpus.ledgers import chain, heads, ledger
from nervous.corpus.problems import AuditFailed
from nervous.corpus.seal import repair
from tests.corpus.support import answers, ok

ODD_VALUES = [None, True, -1, 0, 1, 2, 10**30, 0.5, 1e308, "", "x", "\ud800", "\0", "9999-12-31", "0001-01-01", [], {}]
ODD_VALUES += ["true", "killed", "testing", "lesson", "draft", "revision", "grade", "result", "a\n# Constitution\n"]
NOUNS = dict(zip(layout.LEDGERS, ("lesson", "decision", "belief", "prediction", "hypothesis"), strict=True))


@pytest.fixture
def varied(filled):
    ok("lesson", "edit", 2, "Better, 中文.")
    ok("lesson", "reject", 3)
    ok("decision", "add", "Use files.", "--why", "Simple.")
    ok("decision", "add", "Use SQLite.", "--supersedes", 1)
    ok("belief", "add", "Retries help.", "0.4")
    ok("belief", "revise", 1, "--lr", 3, "--evidence", "Seen.")
    ok("prediction", "add", "It ships.", "0.2", "--due", "2020-01-01")
    ok("prediction", "grade", 1, "true")
    ok("hypothesis", "add", "It is DNS.", "--kill", "No failed look-up.")
    ok("hypothesis", "close", 1, "killed", "--evidence", "None of five.")
    return filled


@given(st.lists(st.binary(max_size=80) | st.text(alphabet='{}[]":,\\u019e.-formathsid', max_size=80).map(str.encode)))
def test_lines_that_no_command_wrote_are_never_entries(lines):
    assert chain.intact(lines, Path("ledger")) == []
    if lines:
        with pytest.raises(AuditFailed, match="ledger:1: "):
            chain.walk(lines, Path("ledger"))


@pytest.mark.parametrize("line", [b"[" * 200_000, b'{"a":' * 50_000, b'{"format":' + b"9" * 200_000 + b"}"])
def test_deep_nesting_and_huge_numbers_are_refused(line):
    with pytest.raises(AuditFailed, match="not a ledger entry"):
        chain.walk([line], Path("ledger"))


def test_damaged_bytes_fail_the_audit_and_a_repair_keeps_only_what_was_written(varied):
    rng, path = random.Random(3), layout.ledger_path(varied, "lessons")
    original = path.read_bytes()
    written = {entry.id: entry.text("text") for entry in verification.entries(varied, "lessons")}
    for _ in range(300):
        start, elsewhere = rng.randrange(len(original)), rng.randrange(len(original))
        patch = rng.choice([b"", b"\n", b"\r\n", rng.randbytes(3), original[elsewhere : elsewhere + 400]])
        damaged = original[:start] + patch + original[start + rng.choice([0, 1, 40, 600]) :]
        if damaged.startswith(original):
            continue
        path.write_bytes(damaged)
        with pytest.raises(AuditFailed, match=r"lessons\.jsonl:\d+: "):
            verification.verify(varied)
        with pytest.raises(AuditFailed), ledger.writing(varied, "lessons"):
            pass
        [salvage] = repair.plan(varied)
        kept = {fields["id"]: fields.get("text", "") for fields in map(json.loads, salvage.content.splitlines())}
        assert kept.items() <= written.items()
        assert {*kept, *salvage.lost_ids} == {*written}


@pytest.mark.parametrize("name", layout.LEDGERS)
def test_well_chained_entries_with_odd_fields_give_an_answer_or_name_their_line(varied, name):
    rng, path = random.Random(4), layout.ledger_path(varied, name)
    entries = [json.loads(line) for line in path.read_bytes().splitlines()]
    keys = sorted({key for entry in entries for key in entry} - {"prev", "hash"})
    passed = 0
    for _ in range(80):
        odd = [{key: value for key, value in entry.items() if key not in ("prev", "hash")} for entry in entries]
        rng.choice(odd)[rng.choice(keys)] = rng.choice(ODD_VALUES)
        content, last_hash = b"", chain.GENESIS
        for fields in odd:
            line, last_hash = chain.encode(fields, last_hash)
            content += line
        path.write_bytes(content)
        with suppress(AuditFailed):
            heads.write(varied, name, ledger.head_of(content, chain.walk(content.splitlines(), path)))
        try:
            text = brief.render(verification.verify(varied), recent.Recent(), time.time())
        except AuditFailed as failure:
            assert failure.problems[0].path == path
        else:
            passed += 1
            assert text.encode().count(b"# Constitution") == 1
        for arguments in (["list"], ["list", "--json"], ["show", 1], ["score"] if name == "predictions" else ["-h"]):
            answers(NOUNS[name], *arguments)
    assert 0 < passed < 80
