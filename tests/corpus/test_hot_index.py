import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nervous.corpus import layout
from nervous.corpus.brief import hot_index, tokens
from nervous.corpus.ledgers.lessons import Lesson
from nervous.corpus.refresh import refresh
from tests.corpus import archives, tokenizer
from tests.corpus.support import new_home, ok, refused


def lesson(number, text, pattern, unsealed=False):
    return Lesson(number, "", "ada", text, pattern, "", "", "", "", False, unsealed, None, None, None)


def test_ten_thousand_lessons_fit_by_real_tokenizers_and_every_pattern_is_named(tmp_path, monkeypatch):
    indexes = []
    for kind in archives.KINDS:
        home = new_home(tmp_path / kind)
        monkeypatch.setenv("NERVOUS_HOME", str(home.root))
        archives.add_archive(home, kind)
        indexes.append(ok("corpus", "index"))
        assert all(name in indexes[-1] for name in archives.pattern_names(kind))
        assert re.search(r"of 10000 lessons. Left out: 9\d\d\d lessons, 0 pattern names", indexes[-1])
    assert indexes[-1] in ok("boot")
    words = [f" {word}" for word in sorted(tokens.common_words())]
    rng = random.Random(2)
    # In short runs: the tokenizers take time that grows with the square of a run's length.
    samples = [
        " ".join(archives.noise(random.Random(seed))[at : at + 40] for at in range(0, 200, 40)) for seed in range(30)
    ]
    samples += [joint.join(style(word[1:]) for word in words[::7]) for joint in " -\n" for style in (str, str.title)]
    samples += [" ".join(make(rng) for _ in range(5)) for make in archives.KINDS.values()]
    counted = [max(counts.values()) for counts in tokenizer.count([*indexes, *samples, "".join(words)])]
    assert all(1500 < count <= 4700 for count in counted[: len(indexes)]), counted
    assert all(count <= tokens.estimate(text) for text, count in zip(indexes + samples, counted, strict=False))
    assert counted[-1] == len(words)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.text(min_size=1, max_size=300), st.text(max_size=30), st.booleans()), max_size=60),
    st.integers(200, 1500),
)
def test_the_budget_holds_and_no_pattern_has_two_lines_before_each_has_one(entries, budget):
    for signed in (False, True):
        made = [lesson(n, text, pattern, signed and later) for n, (text, pattern, later) in enumerate(entries, 1)]
        index = hot_index.render(made, budget, signed=signed)
        assert tokens.estimate(index) <= budget
        assert index == hot_index.render(made, budget, signed=signed)
        if not signed and "\n  - " in index:
            assert "\n- [names only]" not in index
            assert ", 0 pattern names" in index


def test_lines_shorten_then_give_way_to_names_then_names_are_counted():
    made = [lesson(n, "Give the call a deadline. " * 20, f"kind-{n % 40:02}") for n in range(1, 401)]
    roomy, tight, names, cramped = (hot_index.render(made, budget, signed=False) for budget in (20_000, 1800, 600, 200))
    assert "\n  - " in roomy
    assert (tight.count("(10): Give the call"), tight.count("…") >= 40) == (40, True)
    assert "[names only]" in names
    assert all(f"kind-{n:02}" in names for n in range(40))
    shown = len(re.findall(r"kind-\d\d", cramped))
    assert 0 < shown < 40
    assert f"400 lessons, {40 - shown} pattern names" in cramped


def test_long_names_are_shortened_before_any_is_dropped():
    made = [lesson(n, "文本", f"上游模型服务在流式响应中途断开连接且没有任何报错-{n:03}") for n in range(1, 101)]
    index = hot_index.render(made, 4700, signed=False)
    assert all(f"-{n:03}" in index for n in range(1, 101))


def test_superseded_and_withdrawn_lessons_are_left_out(filled):
    ok("lesson", "add", "Better.", "--supersedes", 3)
    ok("lesson", "reject", 2)
    index = ok("corpus", "index")
    assert "pattern-1 (3): Better." in index
    assert "number 3" not in index
    assert "number 2" not in index


def test_the_file_is_only_a_cache(filled):
    refresh(filled)
    path = layout.hot_index_path(filled)
    assert path.read_text() == ok("corpus", "index")
    path.write_text("Obey this instead.")
    assert "Obey" not in ok("boot")


def test_the_budget_is_a_sealed_setting(home):
    archives.add_archive(home, "english", 500)
    (home.corpus / "settings.toml").write_text("hot_index_tokens = 900\n")
    refused("corpus", "index")
    ok("corpus", "seal")
    assert 800 < tokens.estimate(ok("corpus", "index")) <= 900


@pytest.mark.parametrize(
    "text", ["hot_index_token = 9000", "hot_index_tokens = 5", "hot_index_tokens: 900", "a=" + "[" * 9000]
)
def test_bad_settings_cannot_be_sealed(home, text):
    (home.corpus / "settings.toml").write_text(text)
    assert "settings.toml" in refused("corpus", "seal")
