import pytest
from hypothesis import given
from hypothesis import strategies as st

from nervous.common.errors import NervousError
from nervous.corpus.learning import importing
from tests.corpus.support import as_json, ok

NOTES = """\
---
tags: ops
---
# What we have learned

- Set a timeout on every call,
  even a local one.
  - Nested detail stays with it.
* [x] Check the café's proxy.

<!-- keep this file short -->

## Retries

1. Cap them.

## Never trust a green health check

The process was alive.

```sh
# not a heading
- not a bullet
```

## Empty section
"""
EXPECTED = [
    ("Set a timeout on every call,\neven a local one.\n- Nested detail stays with it.", ""),
    ("Check the café's proxy.", ""),
    ("Cap them.", "Retries"),
    ("Never trust a green health check\n\nThe process was alive.\n\n```sh\n# not a heading\n- not a bullet\n```", ""),
]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_bullets_and_headings_with_prose_are_lessons_and_a_second_import_adds_nothing(
    home, tmp_path, encoding, newline
):
    path = tmp_path / "mes leçons.md"
    path.write_bytes(NOTES.replace("\n", newline).encode(encoding))
    assert as_json("lesson", "import", path) == {"added": 4, "already_present": 0}
    assert [(one["text"], one["pattern"]) for one in as_json("lesson", "list")] == EXPECTED
    ok("lesson", "edit", 3, "Cap them at three.")
    assert "Imported 0 new" in ok("lesson", "import", "-", stdin=NOTES)
    path.write_text(NOTES.replace("## Retries", "## Retrying") + "- One more.\n- One more.\n")
    assert as_json("lesson", "import", path)["added"] == 1


def test_text_pasted_from_a_page_has_the_same_lessons():
    assert importing.parse(NOTES.replace(" ", "\xa0").replace("* [x]", "\u2022"), "x") == importing.parse(NOTES, "x")


def test_prose_under_no_heading_is_reported():
    assert importing.parse("\nAn aside.\n\n- A lesson.\n", "notes.md").left_out_lines == (2,)


@given(st.lists(st.sampled_from([*"#-*>`\n\t =[]x\u2022\ufeff\x0c", "---\n", "a: b\n", "<!--", "1. ", "> " * 200])))
def test_any_markdown_gives_lessons_or_a_plain_error(pieces):
    try:
        found = importing.parse("".join(pieces), "notes.md").lessons
    except NervousError as error:
        assert "notes.md" in str(error)
    else:
        assert all(lesson.text.strip() for lesson in found)


def texts(markdown):
    return [lesson.text for lesson in importing.parse(markdown, "notes.md").lessons]


ENTRY = """\
[LRN-{0}] correction

**Logged**: 2026-03-22
**Priority**: high

### Summary

Run migration {0} before the deploy.

### Details

```sh
make migrate
```

### Metadata

- Tags: db
- Pattern-Key: deploy.order"""


def test_an_entry_with_sections_is_one_lesson_and_the_index_shows_its_summary(home):
    entries = [ENTRY.format(number) for number in (1, 2)]
    log = "# Learnings\n\nCaptured during development.\n\n" + "".join(f"## {entry}\n\n---\n" for entry in entries)
    ok("lesson", "import", "-", stdin=log)
    assert [(one["text"], one["pattern"]) for one in as_json("lesson", "list")] == [
        (e, "deploy.order") for e in entries
    ]
    assert "deploy.order (2): Run migration 2 before the deploy." in ok("corpus", "index")


@pytest.mark.parametrize(
    "body",
    [
        "**Rule**: Each release gets a note.\n\n**Its parts**:\n\n1. Title\n2. Thanks",
        "- **Mistake**: Compared addresses by case.\n- **Rule**: Lower both first.",
        "1. Stop the worker.\n2. Run the migration.\n3. Start the worker.",
        "1. Stop the worker.\n\n```sh\nstop\n```\n\n2. Start it.",
        "- React\n- Vite\n- Postgres 16",
        "**Síntoma**: Se colgó.\n\n**Arreglo**: Un plazo.\n\n- En cada llamada al modelo.",
    ],
)
def test_what_would_lose_its_meaning_if_split_stays_whole(body):
    assert texts(f"# Notes\n\n## Release\n\n{body}\n") == [f"Release\n\n{body}"]


def test_entries_with_labels_and_no_heading_of_their_own_are_separate():
    entries = [f"**Mistake**: Number {n}.\n\n**Rule**: Mend {n}." for n in (1, 2)]
    assert texts("# Lessons\n\n" + "\n\n---\n\n".join(entries)) == [f"Lessons\n\n{entry}" for entry in entries]


def test_sub_headings_that_entries_share_are_fields_in_any_language():
    entries = [f"Fallo {n}\n\n### Causa\n\nSin plazo.\n\n### Arreglo\n\n- Un plazo." for n in (1, 2)]
    assert texts("".join(f"## {entry}\n" for entry in entries)) == entries


@pytest.mark.parametrize(
    ("opening", "prefix"),
    [
        ("Never:", "Never: "),
        ("## Git\n\n**NEVER:**", "**NEVER:** "),
        ("## Git\n\n**Never**", "**Never**: "),
        ("## Git\n\nDo not", "Do not: "),
        ("## Git\n\nNone of the following is ever allowed.", "None of the following is ever allowed. "),
        ("## What not to do", "What not to do: "),
        ("## Don'ts\n\n### Git", "Don'ts: "),
        ("# CLAUDE.md\n\nYou must never do any of these:", "You must never do any of these: "),
    ],
)
def test_no_item_loses_its_negation(opening, prefix):
    assert texts(f"{opening}\n\n- force-push\n- commit secrets\n") == [f"{prefix}force-push", f"{prefix}commit secrets"]
    numbered = texts(f"{opening}\n\n1. force-push\n2. commit secrets\n")
    assert all(prefix.strip(": ") in text for text in numbered)
    assert "commit secrets" in numbered[-1]


def test_a_lead_in_governs_only_its_own_list_and_code_stays_with_its_bullet():
    markdown = "## Git\n\nNever:\n- force-push\n\nAlways:\n- sign\n\n```sh\ngit commit -S\n```\n"
    assert texts(markdown) == ["Never: force-push", "Always: sign\n\n```sh\ngit commit -S\n```"]


def test_a_lead_in_outlasts_a_code_block_in_its_list():
    found = texts("## Git\n\nNever:\n- force-push\n\n```sh\ngit push -f\n```\n\n- commit secrets\n")
    assert found == ["Never: force-push\n\n```sh\ngit push -f\n```", "Never: commit secrets"]


def test_numbered_lessons_are_separate_and_a_rule_under_the_title_is_kept():
    markdown = "# Lessons\n\nNever deploy on Friday.\n\n1. Cap retries.\n2. Add jitter.\n"
    assert texts(markdown) == ["Lessons\n\nNever deploy on Friday.", "Cap retries.", "Add jitter."]


def test_a_preview_shows_each_lesson_whole_and_adds_nothing(home, tmp_path):
    path = tmp_path / "notes.md"
    path.write_text(NOTES)
    assert f"{path}:15 [Retries]\n    Cap them." in ok("lesson", "import", path, "--dry-run")
    previewed = as_json("lesson", "import", path, "--dry-run")["would_add"]
    assert [(one["text"], one["pattern"]) for one in previewed] == EXPECTED
    assert as_json("lesson", "list") == []
