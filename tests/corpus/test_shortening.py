"""`boot --max-chars`: the constitution and every failure pattern, within the limit."""

import re
import time

import pytest

from nervous.corpus import layout, verification
from nervous.corpus.brief import brief
from nervous.corpus.recent import Recent
from tests.corpus.archives import add_archive, pattern_names
from tests.corpus.support import ok, refused, run, section


def utf16_length(text):
    return len(text.encode("utf-16-le")) // 2


def crowd(home):
    for number in range(30):
        (layout.memory_folder(home) / f"{number}.md").write_text(f"# Note {number} " + "\U0001f600" * 50)
    ok("belief", "add", "The proxy drops idle streams. " * 20, "0.5")
    ok("decision", "add", "Keep queues in SQLite.", "--why", "One host.")


@pytest.mark.parametrize("kind", ["english", "chinese", "noise"])
@pytest.mark.parametrize("fixture", ["home", "signed"])
def test_every_limit_from_the_least_up_holds_the_constitution_and_every_pattern(request, fixture, kind):
    home = request.getfixturevalue(fixture)
    add_archive(home, kind, 150)
    crowd(home)
    corpus = verification.verify(home)
    least = int(re.search(r"at least (\d+)", refused("boot", "--max-chars", 500))[1])
    for limit in (least, least + 1, least + 300, least + 1500, 9000, 14_000):
        text = brief.render(corpus, Recent(), time.time(), limit)
        assert utf16_length(text) <= limit
        assert corpus.constitution in text
        assert [name for name in pattern_names(kind) if name not in text] == []


def test_forty_lessons_fit_a_hook_with_a_line_each_and_the_other_sections(home):
    add_archive(home, "english", 40)
    crowd(home)
    assert len(ok("boot")) > 10_000
    text = ok("boot", "--max-chars", 9000)
    assert 8000 < utf16_length(text) <= 9000
    assert "Shown: 40 of 40" in text
    assert (home.corpus / "persona.md").read_text() in text
    assert "more lines" in section(text, "Memory index")
    assert "Keep queues in SQLite." in text


def test_a_brief_that_fits_is_unchanged(filled):
    assert ok("boot", "--max-chars", 9000) == ok("boot")


def test_patterns_that_the_token_budget_leaves_out_are_kept_where_they_fit(home):
    names = [f"qz-{number}-jx" for number in range(900)]
    add_archive(home, "english", 900, names)
    assert " 0 pattern names" not in ok("corpus", "index")
    text = ok("boot", "--max-chars", 20_000)
    assert all(name in text for name in names)


def test_too_many_patterns_for_the_limit_are_counted_and_warned_of(signed):
    add_archive(signed, "english", 100)
    done = run("boot", "--max-chars", 2400)
    assert (done.returncode, utf16_length(done.stdout) <= 2400) == (0, True)
    assert re.search(r"[1-9]\d* pattern names", done.stdout)
    assert "cannot hold every failure pattern" in done.stderr
