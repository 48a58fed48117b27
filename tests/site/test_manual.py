import os
import subprocess
import sys
import zipfile

from nervous.common.home import DATA
from nervous.site.pages import manual
from nervous.site.views import diagrams
from tests.corpus.support import new_home
from tests.site.reading import Document, broken_links, built, mentioning
from tests.support.tools import ROOT, tool

WHOLE_MANUAL = True


def test_links_between_topics_and_images_work(tmp_path, monkeypatch):
    docs = tmp_path / "docs"
    (docs / "images").mkdir(parents=True)
    (docs / "recipes").mkdir()
    (docs / "images" / "a b.svg").write_text("<svg/>")
    (docs / "README.md").write_text(
        "# Manual\n\n[z](zebra.md#two-words) [p](recipes/pm2.md) [gone](../LICENSE) [new](../CHANGELOG.md)\n"
    )
    (docs / "zebra.md").write_text(
        "# Zebra\n\n## Two `words`\n\n![shown](images/a%20b.svg) ![far](https://x.invalid/a.png)"
    )
    (docs / "recipes" / "pm2.md").write_text("# pm2\n\n[up](../zebra.md) [front](../README.md)\n")
    (tmp_path / "CHANGELOG.md").write_text("# Changelog\n\n[zebra](docs/zebra.md)\n")
    monkeypatch.setattr(manual, "DOCS", docs)
    site = built(new_home(tmp_path / "home"))
    assert broken_links(site) == []
    assert "zebra.html#two-words" in Document(site / "manual/index.html").values("href")
    assert Document(site / "manual/zebra.html").values("alt") == ["shown"]
    assert '<a href="changelog.html">new</a>' in (site / "manual/index.html").read_text()
    assert '<a href="zebra.html">zebra</a>' in (site / "manual/changelog.html").read_text()


def test_the_manual_draws_its_diagrams_and_hides_its_comments(tmp_path):
    site = built(new_home(tmp_path / "home"))
    assert "diagram" in Document(site / "manual/rulebook.html").values("class")
    assert mentioning(site / "manual", "<p>&lt;!--") == mentioning(site / "manual", "language-mermaid") == []


def test_a_state_diagram_is_drawn_whole_or_not_at_all():
    source = "stateDiagram-v2\n  [*] --> clear\n  clear --> open: a response is due<br>asked\n  open --> open: not yet"
    boxes = diagrams.of_mermaid(source).boxes
    assert [(box.label, [(way.target, way.lines) for way in box.exits]) for box in boxes] == [
        ("start", [("clear", [])]),
        ("clear", [("open", ["a response is due", "asked"])]),
        ("open", [("open", ["not yet"])]),
    ]
    assert diagrams.of_mermaid(f"{source}\n  note left of open: this matters") is None


def test_a_wheel_builds_the_site_with_the_whole_manual(tmp_path):
    subprocess.run([tool("uv"), "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "installed")
    home = new_home(tmp_path / "home")
    program = "import nervous.cli as cli; print(cli.__file__); cli.main()"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "installed")}
    said = subprocess.check_output([sys.executable, "-c", program, "site"], env=environment, cwd=tmp_path, text=True)
    assert said.startswith(str(tmp_path / "installed"))
    assert len(list(home.site.glob("manual/*.html"))) >= len(list((DATA / "docs").rglob("*.md")))
    assert (home.site / "manual/changelog.html").exists()
    assert Document(home.site / "manual/site.html").values("alt")
    assert broken_links(home.site) == []
