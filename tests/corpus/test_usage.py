"""A rulebook edit matters only where agents boot, and a deleted corpus is an alarm."""

import shutil

import pytest

from nervous.common.home import Home
from nervous.corpus import layout, usage, verification
from nervous.corpus.findings import findings
from nervous.corpus.problems import AuditFailed
from nervous.corpus.refresh import refresh
from nervous.corpus.seal import repair
from nervous.corpus.seal.seal_check import rulebook_problem
from tests.corpus.support import logged, ok, pages, refused
from tests.support.tools import ROOT


def edit_rulebook(home):
    with home.rulebook.open("a") as rulebook:
        rulebook.write("# mine\n")


def test_where_no_agent_boots_a_rulebook_edit_is_no_alarm_until_one_tries(filled):
    edit_rulebook(filled)
    refresh(filled)
    assert (pages(filled), logged(filled, "audit_failed"), rulebook_problem(filled)) == ([], [], None)
    assert {finding.severity for finding in findings(filled)} == {"ok"}
    assert "Lesson number 5." in layout.hot_index_path(filled).read_text()
    assert "rulebook.yaml" in refused("boot")
    assert len(pages(filled)) == 1
    assert rulebook_problem(filled)


def test_other_damage_pages_even_where_no_agent_boots(home):
    (home.corpus / "constitution.md").write_text("Anything goes.\n")
    with pytest.raises(AuditFailed):
        refresh(home)
    assert len(pages(home)) == 1


@pytest.mark.parametrize(
    ("line", "boots"),
    [
        ("start: /opt/bin/nervous boot -- ./bot", True),
        ('start: ["nervous", "boot", "--", "./bot"]', True),
        ("# start: nervous boot -- ./bot", False),
    ],
)
def test_a_start_command_counts_before_its_first_boot(home, line, boots):
    home.fleet.write_text(f"daemons:\n  bot:\n    {line}\n")
    edit_rulebook(home)
    assert bool(rulebook_problem(home)) is boots


@pytest.mark.parametrize(("fixture", "boots"), [("corpus", True), ("reflex", False)])
def test_a_home_of_release_1_is_in_use_if_it_holds_more_than_drafts(own_home, fixture, boots):
    home = Home.find()
    shutil.copytree(ROOT / "tests/fixtures/release-1" / fixture / "home", home.root)
    layout.allowed_signers_path(home).unlink(missing_ok=True)
    assert usage.agents_boot(home) is boots
    usage.mark_present(home)
    assert usage.agents_boot(home) is boots


def test_deleting_the_corpus_and_its_seal_pages_once_and_init_starts_again(home):
    shutil.rmtree(home.corpus)
    shutil.rmtree(layout.seal_folder(home))
    for _ in range(2):
        with pytest.raises(AuditFailed, match="both were deleted"):
            refresh(home)
    assert len(pages(home)) == 1
    ok("init")
    refresh(home)
    assert not usage.was_deleted(home)


def test_a_home_that_never_had_a_corpus_expects_none(own_home):
    home = Home.find()
    home.create()
    refresh(home)
    assert not usage.is_expected(home)


DAMAGE = {
    "rulebook": edit_rulebook,
    "constitution": lambda home: (home.corpus / "constitution.md").write_text("Anything goes.\n"),
    "planted": lambda home: (home.corpus / "extra.md").touch(),
    "ledger": lambda home: layout.ledger_path(home, "lessons").write_text("rubbish\n"),
    "head": lambda home: layout.head_path(home, "lessons").unlink(),
    "seal": lambda home: shutil.rmtree(layout.seal_folder(home)),
    "both": lambda home: [shutil.rmtree(folder) for folder in (home.corpus, layout.seal_folder(home))],
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_the_command_offered_for_a_failed_audit_clears_it(filled, kind):
    DAMAGE[kind](filled)
    with pytest.raises(AuditFailed) as failed:
        verification.verify(filled)
    ok(*repair.command_for(filled, failed.value).split()[1:])
    ok("corpus", "verify")
