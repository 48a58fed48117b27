"""Import lessons from the Markdown that people already keep, such as a LEARNINGS.md or a CLAUDE.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from nervous.common.errors import NervousError
from nervous.common.files import decode, read_text
from nervous.common.home import Home
from nervous.common.markdown import parse as parse_markdown
from nervous.common.redact import REDACTED, redact_prose
from nervous.corpus import verification
from nervous.corpus.learning.splitting import Splitter
from nervous.corpus.ledgers import inputs, ledger, lessons
from nervous.corpus.ledgers.chain import Entry

LIMIT_BYTES = 16 << 20


@dataclass(frozen=True)
class Candidate:
    file: str
    line: int
    text: str
    pattern: str
    redacted: bool


@dataclass(frozen=True)
class Parsed:
    lessons: tuple[Candidate, ...]
    left_out_lines: tuple[int, ...]  # Where prose begins that only introduces the file.


def read_sources(paths: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """The name and text of each file, of each Markdown file in a folder, and of standard input for `-`."""
    for path in paths:
        if path.is_dir():
            inside = sorted(one for one in path.rglob("*") if one.suffix.lower() in (".md", ".markdown"))
            yield from read_sources([one for one in inside if one.is_file()])
        elif str(path) == "-" or path.is_fifo():
            with click.open_file(str(path), "rb") as pipe:  # `read_text` would not wait for a pipe's writer.
                raw = pipe.read(LIMIT_BYTES + 1)
            if len(raw) > LIMIT_BYTES:
                raise NervousError(f"The input is larger than the limit of {LIMIT_BYTES:,} bytes.")
            yield str(path), decode(raw, path)
        else:
            yield str(path), read_text(path, LIMIT_BYTES)


def parse(markdown: str, source: str, pattern: str | None = None) -> Parsed:
    """The lessons in one file, in its order. `pattern` replaces those that its headings would give."""
    if "\0" in markdown:
        raise NervousError(f"{source} is not text. Save it as Markdown in UTF-8.")
    split = Splitter(parse_markdown(markdown))
    candidates = []
    for found in split.found:
        text = inputs.prose(found.text, f"lesson at {source}:{found.line}")
        name = inputs.name(pattern or redact_prose(found.pattern)[: inputs.NAME_LIMIT_CHARACTERS], "pattern")
        candidates.append(Candidate(source, found.line, text, name, text.count(REDACTED) > found.text.count(REDACTED)))
    return Parsed(tuple(candidates), tuple(split.left_out_lines))


def preview(home: Home, found: Sequence[Candidate], *, pattern_given: bool) -> list[Candidate]:
    """What `add_new` would add."""
    return _new(found, verification.entries(home, lessons.LEDGER), pattern_given)


def add_new(home: Home, found: Sequence[Candidate], *, pattern_given: bool, author: str) -> list[Candidate]:
    """Add those that the ledger has never held, so one that was since corrected or withdrawn does not come back."""
    with ledger.writing(home, lessons.LEDGER) as writer:
        new = _new(found, writer.entries(), pattern_given)
        writer.append_all("lesson", author, [{"text": one.text, "pattern": one.pattern} for one in new])
    return new


def _new(found: Sequence[Candidate], entries: Sequence[Entry], pattern_given: bool) -> list[Candidate]:
    stored = lessons.fold(entries)
    held = {(lessons.text_key(one.text), lessons.pattern_key(one.pattern)) for one in stored}
    held_texts = {text for text, _ in held}
    spellings = {key: members[0].pattern for key, members in lessons.by_pattern(lessons.current(stored)).items()}
    new = []
    for one in found:
        text, pattern = lessons.text_key(one.text), lessons.pattern_key(one.pattern)
        # `--pattern` may file the same words under a second pattern. A renamed heading may not.
        known = (text, "") in held if pattern_given else text in held_texts
        if not known and (text, pattern) not in held:
            held.add((text, pattern))
            new.append(replace(one, pattern=spellings.setdefault(pattern, one.pattern)))
    return new
