"""A daemon's log stays within its limit, and loses no line, while the daemon writes to it."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from nervous.common.home import Home
from nervous.operate.control import output
from nervous.reflex.actions import logs

WRITER = """
import itertools, os, select
for number in itertools.count():
    os.write(1, b"%d %b\\n" % (number, b"x" * (number % 90)))
    if number % 100 == 0 and select.select([0], [], [], 0)[0]:
        break
"""


@pytest.mark.parametrize("place", [None, "/dev/shm"], ids=["disk", "tmpfs, which leaves a hole"])
def test_no_line_is_lost_to_rotation(place, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "LIMIT_BYTES", 256 * 1024)
    monkeypatch.setattr(logs, "_MOST_MOVED_BYTES", 1 << 40)
    with tempfile.TemporaryDirectory(dir=place or tmp_path) as folder:
        home, moved = Home(Path(folder)), []
        path, older = logs.log_path(home, "bot"), home.logs / "bot.log.1"
        with logs.open_log(home, "bot") as log:
            writer = subprocess.Popen([sys.executable, "-S", "-c", WRITER], stdin=subprocess.PIPE, stdout=log)
        with writer:
            while len(moved) < 5:
                logs.rotate(home, ["never-started", "bot"])
                if older.exists():
                    moved.append(older.read_bytes())
                    older.unlink()
                os.sched_yield()
        lines = (b"".join(moved) + path.read_bytes().lstrip(b"\0")).splitlines()
        assert lines == [b"%d %b" % (number, b"x" * (number % 90)) for number in range(len(lines))]

        older.write_bytes(moved[-1])
        logs.rotate(home, ["bot"])
        assert path.stat().st_blocks * 512 <= 2 * logs.LIMIT_BYTES
        assert list(output._from_files(path, [], 2000, follow=False)) == [line.decode() for line in lines[-2000:]]
