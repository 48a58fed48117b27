"""The manual says what the product does."""

import re
import shlex
import subprocess

import pytest

from nervous.reflex.config import daemon, fleet
from nervous.reflex.config.document import parse
from nervous.reflex.config.settings import DEFAULT_RULEBOOK, load_rulebook
from tests.docs import reference
from tests.support.tools import NERVOUS, ROOT, tool

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_command_reference_has_not_drifted():
    assert reference.PAGE.read_text() == reference.page(), "run `make docs`"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == ["README.md"]
    assert [page.name for page in PAGES if f"({page.name})" not in PAGES[1].read_text()] == ["README.md"] * 2


def test_every_key_of_fleet_yaml_is_described():
    text = (ROOT / "docs/fleet.md").read_text() + (ROOT / "docs/rulebook.md").read_text()
    assert [key for key in (*daemon.KEYS, *fleet.KEYS) if not re.search(rf"`{key}\b", text)] == []


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


@each_page
def test_examples_of_fleet_yaml_load(page, tmp_path):
    for example in blocks(page, "yaml"):
        if re.search(r"^daemons:", example, re.MULTILINE) and "expect" not in example:
            assert fleet.read_fleet(parse(example, page.name), tmp_path, load_rulebook(DEFAULT_RULEBOOK)).daemons


def test_every_entry_in_the_how_to_can_see_its_work(tmp_path):
    for example in blocks(ROOT / "docs/watching.md", "yaml"):
        daemons = fleet.read_fleet(parse(example, "watching.md"), tmp_path, load_rulebook(DEFAULT_RULEBOOK)).daemons
        assert daemons and all(each.policy.sees_work for each in daemons.values())


@each_page
def test_examples_use_commands_and_flags_that_exist(page):
    known = {context.command_path: context.command for context in reference.contexts()}
    commands = r"^(?:\$ )?(nervous (?:'[^'\n]*'|[^|>;&\n\\])*)"
    for line in re.findall(commands, "".join(blocks(page, "(?:sh|console)")), re.MULTILINE):
        words = shlex.split(line.partition(" -- ")[0], comments=True)
        path = next(" ".join(words[:n]) for n in (4, 3, 2, 1) if " ".join(words[:n]) in known)
        path += " run" * (path == "nervous sim")
        flags = {"--help", *(flag for each in known[path].params for flag in (*each.opts, *each.secondary_opts))}
        assert path != "nervous" and {word.partition("=")[0] for word in words if word[:2] == "--"} <= flags, line


def test_the_unit_for_another_user_is_valid(tmp_path):
    (unit,) = blocks(ROOT / "docs/operating.md", "ini")
    (tmp_path / "nervous.service").write_text(unit.replace("/opt/nervous/bin/nervous", NERVOUS))
    words = [tool("systemd-analyze"), "verify", "--recursive-errors=no", tmp_path / "nervous.service"]
    assert subprocess.run(words, capture_output=True, text=True).returncode == 0
