"""On a real file system with no room left, every reader works and every writer names the cause."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

READERS = [
    "status --json",
    "log --json",
    "explain bot",
    "incident list",
    "incident show 1",
    "audit verify",
    "metrics",
    "backtest",
]
WRITERS = ["pause bot", "disarm bot", "restart bot"]


@pytest.fixture
def fleet(fleet):
    """The home is a small file system of its own."""
    mounting = ["mount", "-t", "tmpfs", "-o", "size=4m,nr_inodes=300,mode=700", "tmpfs", fleet.home.root]
    if subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    fleet.save(interval="1h")  # so that `status` does not find the last cycle stale
    fleet.add("bot", launch=False)
    yield fleet
    subprocess.run(["umount", "--lazy", fleet.home.root], check=True)


def use_every_block(fleet):
    with (fleet.home.root / "filler").open("ab", buffering=0) as file, suppress(OSError):
        while file.write(b"x" * 4096):
            pass


def use_every_inode(fleet):
    with suppress(OSError):
        for number in range(300):
            (fleet.home.root / f"filler-{number}").touch()


def make_read_only(fleet):
    subprocess.run(["mount", "-o", "remount,ro", fleet.home.root], check=True)


def test_every_reader_works_and_every_writer_says_why_not(fleet):
    fleet.run("tick")
    use_every_block(fleet)
    for command in READERS:
        assert fleet.run(*command.split()).stdout
    for command in WRITERS:
        done = fleet.run(*command.split(), check=False)
        assert done.returncode and "the disk is full" in done.stderr, command
    assert "the disk is full" in fleet.run("tick", check=False).stderr
    assert "the disk is full" in fleet.pages("store")[0]["body"]

    (fleet.home.root / "filler").unlink()
    fleet.run("pause", "bot")
    fleet.run("audit", "verify")


@pytest.mark.parametrize(("fault", "cause"), [(use_every_inode, "the disk is full"), (make_read_only, "read-only")])
def test_a_disk_that_takes_no_new_file(fleet, fault, cause):
    fleet.run("tick")
    fault(fleet)
    assert "DEAD" in fleet.run("status").stdout
    assert cause in fleet.run("pause", "bot", check=False).stderr


def test_what_a_killed_supervisor_left_in_the_write_ahead_log_is_read(fleet):
    fleet.watch()
    fleet.until_paged("dead")
    fleet.stop_watching(signal.SIGKILL)
    (fleet.home.root / "nervous.db-shm").write_bytes(b"")  # as the next reader does, before it writes a new index
    use_every_block(fleet)
    assert "page" in fleet.kinds("bot")


def test_a_disk_that_fills_under_a_running_supervisor(fleet):
    fleet.watch()
    fleet.until_paged("dead")
    fleet.until(lambda: not fleet.status().undelivered_pages, "the page to be marked as sent")
    use_every_block(fleet)
    assert "DEAD" in fleet.run("status").stdout
    assert "the disk is full" in fleet.run("pause", "bot", check=False).stderr


def test_a_daemon_that_dies_on_a_full_disk_is_started_once_there_is_room(fleet):
    fleet.save(interval="0.25s")
    bot = fleet.add("kept", budget="1/1h")
    fleet.edit("bot", pidfile=None, match="no such process", start=None)
    fleet.watch()
    fleet.arm(bot)
    fleet.until_state("kept", "IDLE")
    use_every_block(fleet)
    os.kill(bot.pid, signal.SIGKILL)

    def titles():
        return [page["title"] for page in fleet.pages() if page["daemon"] == "kept"]

    # SQLite may still have room inside its own files.
    fleet.until(lambda: any("could not" in title for title in titles()) or bot.starts[1:], "a page or a start")
    (fleet.home.root / "filler").unlink()
    fleet.until_logged("kept", "verified")
    assert len(bot.starts) == 2 and sum("could not" in title for title in titles()) <= 1
    assert len(fleet.pages("store")) <= 1 and not fleet.pages("halted")
