"""Replacing one build with the next."""

import itertools
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import threading
import time

import pytest

from nervous.common.errors import NervousError
from nervous.corpus.ledgers import lessons
from nervous.replay.sims import suite
from nervous.site.build import manifest, publish
from nervous.site.build.builder import build
from nervous.site.pages import manual, rendering
from nervous.site.refresh import refresh
from nervous.site.sources import Options
from tests.corpus.support import ok, refused, run
from tests.site import homes
from tests.site.reading import broken_links, built, files_in, mentioning, text_of
from tests.support.tools import NERVOUS, wait_for

# Dies as SIGKILL would have it, just before its Nth move of a file into the site.
DIE_AT = """
import os, sys
from pathlib import Path
from nervous.common.home import Home
from nervous.site.build.builder import build
from nervous.site.sources import Options
from nervous.replay.sims import suite
from nervous.site.pages import manual
suite.SHIPPED, manual.DOCS, left = Path(sys.argv[3]), Path(sys.argv[4]), int(sys.argv[2])
def count(event, arguments):
    global left
    if event == "os.rename" and ".nervous-site.new" in str(arguments[0]) and (left := left - 1) < 0:
        os._exit(9)
sys.addaudithook(count)
build(Home.find(), Path(sys.argv[1]), Options())
"""


def one_more_incident(home):
    homes.play(home, 700, [homes.Trouble("code-reviewer", "hang", 600)], armed=["code-reviewer"], period_s=20)


def test_files_that_no_build_wrote_are_left_alone(home, tmp_path):
    out = built(home, tmp_path / "out", pod=True)
    theirs = {"CNAME": b"x", "incidents/notes.html": b"mine", "deep/er/file": b"y", "daemons/.keep": b""}
    theirs["incidents/saved.html"] = (out / "incidents/1.html").read_bytes()
    theirs["pod.html"] = b"edited, and no longer part of the site"
    for name, content in theirs.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
    (out / "link").symlink_to("nowhere")
    (out / "empty").mkdir()
    folder = out.stat().st_ino
    one_more_incident(home)
    built(home, out)
    assert theirs.items() <= files_in(out).items()
    assert (out / "link").is_symlink() and (out / "empty").is_dir()
    assert out.stat().st_ino == folder
    assert sorted(os.listdir(tmp_path)) == ["home", "out"]


@pytest.mark.parametrize("name", ["index.html", "incidents", "assets/site.css"])
def test_a_file_in_the_way_is_not_overwritten(home, tmp_path, name):
    out = tmp_path / "out"
    (out / name).parent.mkdir(parents=True)
    (out / name).write_text("mine")
    assert f"{out / name} is in the way" in refused("site", "--out", out)
    assert files_in(out) == {name: b"mine"}


def test_a_manifest_cannot_have_other_files_removed(home, tmp_path):
    out, victim = built(home, tmp_path / "out"), tmp_path / "victim"
    victim.write_text("x")
    (out / "up").symlink_to(tmp_path)
    stored = json.loads((out / manifest.NAME).read_text())
    stored["files"] |= dict.fromkeys(("../victim", str(victim), "up/victim"), ("", manifest.digest("x"), 1, 0))
    (out / manifest.NAME).write_text(json.dumps(stored))
    built(home, out)
    assert victim.exists()


def test_what_is_missing_or_damaged_is_built_again(home):
    site = built(home)
    whole = files_in(site)["incidents/1.html"]
    (site / "incidents/1.html").unlink()
    (home.run / "site-memo").write_text("garbage")
    assert files_in(built(home))["incidents/1.html"] == whole
    (site / manifest.NAME).write_text("garbage")
    assert broken_links(built(home)) == []


def test_a_rebuild_renders_little_and_equals_a_fresh_build(home, tmp_path, monkeypatch):
    monkeypatch.setattr("nervous.site.build.builder._code_digest", lambda: "the same, even if the code is edited")
    one_more_incident(home)
    built(home)
    one_more_incident(home)
    lessons.add(home, "Learned later.", author="operator", incident="2")
    monkeypatch.setattr(
        time, "time", itertools.repeat(time.time()).__next__
    )  # the daemons' pages cover the last 24 hours
    rendered, render = [], rendering.render
    monkeypatch.setattr(rendering, "render", lambda path, *rest: rendered.append(path) or render(path, *rest))
    again = files_in(built(home))
    assert {"incidents/2.html", "incidents/12.html"} <= set(rendered)
    assert {"incidents/3.html", "incidents/10.html", "rulebook.html", "sims.html"} & set(rendered) == set()
    (home.run / "site-memo").unlink()
    fresh = files_in(built(home, tmp_path / "fresh"))
    assert again.keys() == fresh.keys()
    differing = {name for name in fresh if fresh[name] != again[name] and not name.startswith("assets/")}
    assert differing <= {"index.html", "audit/index.html", manifest.NAME}


def test_a_build_that_fails_leaves_the_last_one(home, monkeypatch):
    before = files_in(built(home))
    one_more_incident(home)
    stage = publish.StagedBuild._stage

    def fill_the_disk(draft, path, content):
        if len(draft.staged) > 3:
            raise OSError("No space left on device")
        return stage(draft, path, content)

    monkeypatch.setattr(publish.StagedBuild, "_stage", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        built(home)
    assert files_in(home.site) == before


@pytest.mark.parametrize("renames", [0, 6])
def test_a_build_that_is_killed_leaves_whole_pages_and_is_finished_by_the_next(home, tmp_path, renames):
    out = built(home, tmp_path / "www" / "out", pod=True)
    (out / "mine.txt").write_text("mine")
    one_more_incident(home)
    assert subprocess.run([sys.executable, "-c", DIE_AT, out, str(renames), suite.SHIPPED, manual.DOCS]).returncode == 9
    assert (out / publish.STAGING / manifest.NAME).exists()
    assert [link for link in broken_links(out, skip=publish.STAGING) if "#" not in link[1]] == []
    assert all(file.read_bytes().endswith(b"</html>") for file in out.rglob("*.html"))
    built(home, out)
    assert "incidents/11.html" in (out / "index.html").read_text()
    assert set(files_in(out)) == {*manifest.read(out).files, manifest.NAME, "mine.txt"}
    assert not (out / "pod.html").exists()


def test_a_reader_never_sees_a_part_while_builds_race(home):
    site, seen = built(home), set()
    builders = [threading.Thread(target=lambda: [built(home) for _ in range(3)]) for _ in range(2)]
    for builder in builders:
        builder.start()
    while any(builder.is_alive() for builder in builders):
        seen.add((site / "index.html").read_bytes())
    assert len(seen) > 1
    assert all(page.endswith(b"</html>") for page in seen)


def test_a_folder_that_holds_the_home_can_hold_the_site(home, tmp_path):
    assert broken_links(built(home, tmp_path)) == []


@pytest.mark.parametrize("place", [".", "corpus/site", "seal", "fleet.yaml", "fleet.yaml/site"])
def test_a_place_that_would_do_harm_is_refused(home, place):
    assert "Choose another --out" in refused("site", "--out", home.root / place)
    ok("corpus", "verify")


def test_newer_formats_are_refused(home):
    (built(home) / manifest.NAME).write_text('{"format": 2}')
    with pytest.raises(NervousError, match="newer release"):
        build(home, home.site, Options())
    (home.root / "sites.json").write_text('{"format": 2}')
    with pytest.raises(NervousError, match="newer release"):
        refresh(home)


def test_refresh_keeps_each_folder_as_it_was_asked_for(home, tmp_path):
    private, removed = tmp_path / "private", tmp_path / "removed"
    assert ok("site", "--out", private, "--transcripts") == f"{private}/index.html\n"
    ok("site", "--out", removed)
    shutil.rmtree(removed)
    one_more_incident(home)
    ok("refresh")
    for site, tails in ((private, True), (home.site, False)):
        assert "code-reviewer hung" in text_of(site / "incidents/11.html")
        assert bool(mentioning(site, homes.TRANSCRIPT_TAIL)) == tails
    assert not removed.exists()


def test_the_command_warns_of_a_damaged_corpus_and_still_builds(home):
    (home.corpus / "planted").touch()
    done = run("site")
    assert (done.returncode, done.stdout) == (0, f"{home.site}/index.html\n")
    assert "The corpus is damaged" in done.stderr


def test_with_no_home_it_says_how_to_make_one():
    assert "nervous init" in refused("site")


def test_a_terminal_gets_a_progress_bar(home):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([NERVOUS, "site"], stdout=subprocess.DEVNULL, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # how a terminal ends
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert b"Building the site" in shown and b"100%" in shown


def test_watch_rebuilds_on_each_kind_of_change(home):
    def shows(page, text):
        return wait_for(lambda: (home.site / page).exists() and text in text_of(home.site / page), text)

    with subprocess.Popen([NERVOUS, "site", "--watch"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as watch:
        try:
            shows("index.html", "need you")
            lessons.add(home, "Seen while watching.", author="operator")
            shows("corpus/index.html", "Seen while watching.")
            one_more_incident(home)
            shows("incidents/11.html", "code-reviewer")
            home.fleet.write_text("daemons: [")
            shows("index.html", "The settings have a mistake")
        finally:
            watch.send_signal(signal.SIGINT)
        assert b"Traceback" not in watch.stderr.read()
    assert watch.returncode == 0
