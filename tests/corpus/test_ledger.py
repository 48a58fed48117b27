"""Writers that run at once, and writers that die."""

import os
import subprocess
import sys

import pytest

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.corpus import layout, verification
from nervous.corpus.ledgers import heads, ledger, lessons
from tests.corpus.support import ok, run
from tests.support.tools import wait_for

WRITER = """
import itertools, os, sys, time
from nervous.corpus.ledgers import ledger
from nervous.common.home import Home

for number in itertools.count():
    texts = [f"{sys.argv[1]} {number} {part} " + "x" * 3000 for part in range(3 if number % 4 == 3 else 1)]
    time.sleep(0.002)
    with ledger.writing(Home.find(), "lessons") as writer:
        ids = writer.append_all("lesson", "writer", [{"text": text} for text in texts])
    os.write(1, "".join(f"{id} {text[:-3001]}\\n" for id, text in zip(ids, texts)).encode())
"""


def test_eight_writers_killed_in_mid_flow_lose_nothing_acknowledged(home, tmp_path):
    acknowledged = tmp_path / "acknowledged"
    for round_number in range(3):
        with acknowledged.open("ab") as output:
            names = [f"w{round_number}.{number}" for number in range(8)]
            writers = [subprocess.Popen([sys.executable, "-c", WRITER, name], stdout=output) for name in names]
        try:
            # Reading all the while shows that a boot during an append is no false alarm.
            wait_for(
                lambda names=names: (
                    verification.verify(home) and all(f"{n} 3 " in acknowledged.read_text() for n in names)
                )
            )
        finally:
            for writer in writers:
                writer.kill()
            statuses = [writer.wait() for writer in writers]
        assert statuses == [-9] * 8
        assert run("boot").returncode == 0
    kept = {f"{lesson.id} {lesson.text[:-3001]}" for lesson in verification.verify(home).lessons}
    assert set(acknowledged.read_text().splitlines()) <= kept


class PowerCut(BaseException):
    pass


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("bytes_lost", [0, 1, 100])
def test_a_crash_before_the_head_moves_is_ignored_then_removed(filled, monkeypatch, batch_size, bytes_lost):
    real_write = heads.write

    def write_until_the_last(home, name, head):
        if not head.batch_open:
            raise PowerCut
        real_write(home, name, head)

    with monkeypatch.context() as crash, pytest.raises(PowerCut), ledger.writing(filled, "lessons") as writer:
        crash.setattr(heads, "write", write_until_the_last)
        writer.append_all("lesson", "ada", [{"text": "Never acknowledged."}] * batch_size)
    path = layout.ledger_path(filled, "lessons")
    torn = path.read_bytes()[: path.stat().st_size - bytes_lost]
    path.write_bytes(torn)

    assert "Never acknowledged" not in ok("boot")
    ok("corpus", "seal")
    assert path.read_bytes() == torn
    assert lessons.add(filled, "Next.", author="ada") == 6
    assert b"Never acknowledged" not in path.read_bytes()
    assert "Next." in ok("boot")


@pytest.mark.parametrize(
    ("added", "line"),
    [
        (lambda lines: lines[-1], 6),
        (lambda lines: lines[0], 6),
        (lambda lines: b'{"text": "Planted."}\n', 6),
        (lambda lines: b'\n\n{"text": "Planted."}\r\n', 8),
    ],
    ids=["last repeated", "first repeated", "typed", "typed after blank lines"],
)
def test_a_whole_line_added_by_hand_is_not_taken_for_a_crash(filled, added, line):
    path = layout.ledger_path(filled, "lessons")
    before = path.read_bytes()
    path.write_bytes(before + added(before.splitlines(keepends=True)))

    for command in (["boot"], ["lesson", "add", "Next."], ["corpus", "seal"]):
        refused = run(*command)
        assert refused.returncode == 1
        assert f"lessons.jsonl:{line}: line {line} was added by hand" in refused.stderr
    ok("corpus", "repair", "--yes")
    assert path.read_bytes() == before
    ok("boot")


def test_an_append_is_synced_before_its_head_moves(home, monkeypatch):
    events, real_fsync, real_replace = [], os.fsync, os.replace
    ledger_inode = layout.ledger_path(home, "lessons").stat().st_ino

    def fsync(descriptor):
        events.append("sync ledger" if os.fstat(descriptor).st_ino == ledger_inode else "sync other")
        real_fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(os, "replace", lambda *paths: (events.append("move head"), real_replace(*paths)))
    lessons.add(home, "Sync first.", author="ada")
    assert events == ["sync ledger", "sync other", "move head", "sync other"]


def test_a_stopped_writer_does_not_hold_up_a_boot(filled):
    with ledger.writing(filled, "lessons"):
        assert run("boot").returncode == 0


def test_any_text_stays_on_one_line_of_the_ledger(home):
    text = 'a\nb\u2028c\x85d\x00e\x1b[2J "hash":"x" 中文 \\'
    lessons.add(home, text, author="ada")
    assert len(layout.ledger_path(home, "lessons").read_text().splitlines()) == 1
    assert verification.verify(home).lessons[0].text == text


def test_a_stopped_writer_holds_up_another_only_until_a_deadline(filled):
    with ledger.writing(filled, "lessons"), pytest.raises(NervousError, match="nothing was written"):
        ledger.writing(filled, "lessons", wait_s=0.01).__enter__()
    assert lessons.add(filled, "Next.", author="ada") == 6


def test_a_backup_taken_while_writers_run_passes_its_audit(home, tmp_path):
    acknowledged = tmp_path / "acknowledged"
    with acknowledged.open("ab") as output:
        writers = [subprocess.Popen([sys.executable, "-c", WRITER, name], stdout=output) for name in "ab"]
    try:
        wait_for(acknowledged.read_text)
        for number in range(5):
            before = acknowledged.read_text().count("\n")
            ok("backup", tmp_path / f"backup-{number}")
            assert len(verification.verify(Home(tmp_path / f"backup-{number}")).lessons) >= before
    finally:
        for writer in writers:
            writer.kill()
            writer.wait()
