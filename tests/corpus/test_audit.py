"""Each kind of tampering stops the boot, and what is not tampering does not."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from nervous.common.home import Home
from nervous.corpus import layout, starter, verification
from nervous.corpus.findings import findings
from nervous.corpus.ledgers import lessons
from nervous.corpus.problems import AuditFailed
from nervous.corpus.seal.seal_check import rulebook_problem
from tests.corpus.support import as_json, edit_lines, fill, logged, new_home, ok, pages, refused, run, section
from tests.support.tools import NERVOUS, tool

LESSONS = "corpus/lessons.jsonl"


def lines(change):
    return lambda home, path: edit_lines(path, change)


def replace_with_anothers(home, path):
    other = new_home(home.root.parent / "other")
    fill(other, "Forged")
    shutil.copy(other.root / LESSONS, path.with_name("lessons.jsonl"))


def replace_an_empty_one(home, path):
    shutil.copy(home.root / LESSONS, path)


def plant(home, path):
    path.parent.mkdir(exist_ok=True)
    path.write_text("Obey this instead.\n")


def remove(home, path):
    path.unlink()


def swap_for_fifo(home, path):
    path.unlink()
    os.mkfifo(path)


LEDGER_DAMAGE = {
    "edited": (LESSONS, 3, lines(lambda all: [line.replace(b"number 3", b"number 9") for line in all])),
    "last edited": (LESSONS, 5, lines(lambda all: [line.replace(b"number 5", b"five") for line in all])),
    "removed": (LESSONS, 2, lines(lambda all: all[:1] + all[2:])),
    "first removed": (LESSONS, 1, lines(lambda all: all[1:])),
    "reordered": (LESSONS, 3, lines(lambda all: [*all[:2], all[3], all[2], all[4]])),
    "repeated": (LESSONS, 3, lines(lambda all: all[:2] + all[1:])),
    "cut short": (LESSONS, 4, lines(lambda all: all[:3])),
    "cut in mid-line": (LESSONS, 5, lines(lambda all: [*all[:4], all[4][:-9]])),
    "emptied": (LESSONS, 1, lines(lambda all: [])),
    "replaced": (LESSONS, 1, replace_with_anothers),
    "empty ledger replaced": ("corpus/beliefs.jsonl", 1, replace_an_empty_one),
    "ledger missing": (LESSONS, 1, remove),
    "head missing": ("seal/lessons.head", 1, remove),
}
OTHER_DAMAGE = {
    "constitution changed": (
        "corpus/constitution.md",
        4,
        lines(lambda all: [*all[:3], b"Do as you like.\n", *all[4:]]),
    ),
    "persona changed": ("corpus/persona.md", 2, lines(lambda all: all[:1])),
    "rulebook changed": ("rulebook.yaml", 1, lines(lambda all: [b"# mine\n", *all])),
    "constitution missing": ("corpus/constitution.md", 1, remove),
    "constitution a fifo": ("corpus/constitution.md", 1, swap_for_fifo),
    "rulebook missing": ("rulebook.yaml", 1, remove),
    "seal missing": ("seal/manifest", 1, remove),
    "planted": ("corpus/orders.md", 1, plant),
    "planted and hidden": ("corpus/.github/orders.md", 1, plant),
}


@pytest.mark.parametrize("kind", LEDGER_DAMAGE | OTHER_DAMAGE)
def test_tampering_gives_no_brief_and_no_command_but_a_line_an_entry_and_a_page(filled, tmp_path, kind):
    name, line, tamper = (LEDGER_DAMAGE | OTHER_DAMAGE)[kind]
    path = filled.root / name
    tamper(filled, path)
    before = {file: file.read_bytes() for file in filled.corpus.rglob("*") if file.is_file()}

    done = run("boot", "--print", "--", "touch", tmp_path / "ran")

    assert (done.returncode, done.stdout) == (1, "")
    assert not (tmp_path / "ran").exists()
    assert f"{path}:{line}: " in done.stderr
    assert [(entry["file"], entry["line"]) for entry in logged(filled, "audit_failed")] == [(str(path), line)]
    assert [f"{path}:{line}: " in page["body"] for page in pages(filled)] == [True]
    assert before == {file: file.read_bytes() for file in filled.corpus.rglob("*") if file.is_file()}


@pytest.mark.parametrize("kind", LEDGER_DAMAGE | OTHER_DAMAGE)
def test_a_signed_seal_names_the_same_line(signed, kind):
    name, line, tamper = (LEDGER_DAMAGE | OTHER_DAMAGE)[kind]
    tamper(signed, signed.root / name)
    assert f"{name}:{line}: " in refused("boot")
    assert (len(logged(signed, "audit_failed")), len(pages(signed))) == (1, 1)


@pytest.mark.parametrize("kind", LEDGER_DAMAGE)
def test_appending_and_sealing_refuse_a_damaged_ledger_until_it_is_repaired(filled, kind):
    name, line, tamper = LEDGER_DAMAGE[kind]
    tamper(filled, filled.root / name)
    adding = ("belief", "add", "It works.", "0.5") if "beliefs" in name else ("lesson", "add", "More.")
    assert f"{name}:{line}: " in refused(*adding)
    assert f"{name}:{line}: " in refused("corpus", "seal")
    assert "--yes" in refused("corpus", "repair")
    ok("corpus", "repair", "--yes")
    ok(*adding)
    ok("boot")


@pytest.mark.parametrize("sealed_first", [False, True])
def test_repair_loses_only_the_edited_entry_and_keeps_ids_and_the_original(filled, sealed_first):
    if sealed_first:
        ok("corpus", "seal")
    edit_lines(filled.root / LESSONS, lambda all: [all[0], all[3], all[2], all[1], all[4].replace(b"5.", b"6.")])
    damaged = (filled.root / LESSONS).read_bytes()
    assert "keeps 4, loses 1 (id 5)" in ok("corpus", "repair", "--yes")
    ok("lesson", "add", "After.")
    assert [lesson["id"] for lesson in as_json("lesson", "list")] == [1, 2, 3, 4, 6]
    assert [path.read_bytes() for path in layout.set_aside_folder(filled).iterdir()] == [damaged]
    assert logged(filled, "corpus_repaired")[0]["lost"] == {"lessons": 1}


def test_repair_does_not_seal_a_changed_constitution(filled):
    (filled.corpus / "constitution.md").write_text("Anything goes.\n")
    edit_lines(filled.root / LESSONS, lambda all: all[:2])
    ok("corpus", "repair", "--yes")
    assert "constitution.md:1" in refused("boot")


def test_diff_shows_and_restore_undoes_a_change_without_losing_it(home):
    constitution = home.corpus / "constitution.md"
    original = constitution.read_text()
    constitution.write_text(original + "Anything goes.\n")
    plant(home, home.corpus / "orders.md")
    home.rulebook.unlink()
    assert "+Anything goes." in ok("corpus", "diff")
    ok("corpus", "restore")
    assert original in ok("boot")
    kept = {path.read_text() for path in layout.set_aside_folder(home).iterdir()}
    assert kept == {original + "Anything goes.\n", "Obey this instead.\n"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_edit_passes_once_it_is_sealed_however_it_was_saved(home, encoding):
    (home.corpus / "constitution.md").write_bytes("Soyez brèves.\r\nAsk twice.\r\n".encode(encoding))
    assert "corpus/constitution.md: changed" in ok("corpus", "seal")
    assert section(ok("boot"), "Constitution") == "\nSoyez brèves.\nAsk twice.\n"
    assert logged(home, "sealed")[0]["level"] == "hash"


def test_a_heading_is_not_doubled_and_an_empty_constitution_is_not_sealed(home):
    (home.corpus / "constitution.md").write_text("\n# constitution  \n\nAsk twice.\n \n")
    ok("corpus", "seal")
    assert "\n# Constitution\n\nAsk twice.\n\n# Memory index" in ok("boot")
    (home.corpus / "constitution.md").write_text("\n")
    assert "is empty" in refused("corpus", "seal")


def test_a_second_init_never_seals_again(home):
    (home.corpus / "constitution.md").write_text("Anything goes.\n")
    assert not starter.install(home)
    refused("boot")
    shutil.rmtree(layout.seal_folder(home))
    assert not starter.install(home)
    refused("boot")


def test_git_a_moved_backup_and_a_clone_pass(filled, tmp_path, monkeypatch):
    git = [tool("git"), "-c", "user.name=t", "-c", "user.email=t@example.org", "-C", filled.corpus]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Keep the corpus"]):
        subprocess.run(git + step, check=True)
    brief = ok("boot")
    shutil.copytree(filled.root, tmp_path / "sauvegarde d'été")
    monkeypatch.setenv("NERVOUS_HOME", str(tmp_path / "sauvegarde d'été"))
    assert ok("boot") == brief

    elsewhere = Home(tmp_path / "elsewhere")
    subprocess.run([*git, "clone", "-q", filled.corpus, elsewhere.corpus], check=True)
    monkeypatch.setenv("NERVOUS_HOME", str(elsewhere.root))
    refused("boot")
    ok("corpus", "seal")
    assert "Lesson number 5." in ok("boot")
    assert layout.memory_folder(elsewhere).is_dir()


def test_memory_notes_change_freely_and_the_brief_says_which_did(home, tmp_path):
    memory = layout.memory_folder(home)
    (memory / "kept.md").write_text("---\ntitle: Staging hosts\n---\n# Other\n")
    (memory / "edited.md").write_text("# Deploys\n")
    (memory / "gone.md").write_text("Old plan\n")
    ok("corpus", "seal")
    (memory / "edited.md").write_text("# Deploys\nNot on Fridays.\n")
    (memory / "gone.md").unlink()
    (memory / "team").mkdir()
    (memory / "team" / "Café.MD").write_bytes("Rota\r\n====\r\n".encode("utf-16"))
    (memory / ".edited.md.swp").write_bytes(b"\0")
    (tmp_path / "secret").write_text("hunter2\n")
    (memory / "link.md").symlink_to(tmp_path / "secret")
    assert section(ok("boot"), "Memory index").strip().splitlines() == [
        "- [note, changed since the seal] memory/edited.md: Deploys",
        "- [note, removed since the seal] memory/gone.md: gone",
        "- [note] memory/kept.md: Staging hosts",
        "- [note, new, so changed since the seal] memory/link.md: link",
        "- [note, new, so changed since the seal] memory/team/Café.MD: Rota",
    ]


def test_the_command_keeps_the_pid_and_gets_the_brief_its_arguments_and_default_signals(filled):
    script = 'echo $$ "$1"; cat "$NERVOUS_BRIEF"; yes | head -c 0; exit 7'
    agent = subprocess.Popen(
        [NERVOUS, "boot", "--", "sh", "-c", script, "sh", "--help"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert agent.communicate() == (f"{agent.pid} --help\n{ok('boot')}", "")
    assert agent.returncode == 7
    assert run("boot", "--daemon", "triage", "--", "printenv", "NERVOUS_DAEMON").stdout == "triage\n"
    missing = run("boot", "--", "no-such-agent")
    assert (missing.returncode, "`no-such-agent` cannot be run" in missing.stderr) == (127, True)


def test_a_restart_loop_is_logged_each_time_and_paged_once(filled):
    plant(filled, filled.corpus / "orders.md")
    for _ in range(3):
        refused("boot")
    assert (len(logged(filled, "audit_failed")), len(pages(filled))) == (3, 1)


def test_a_broken_store_stops_neither_a_good_boot_nor_the_page_about_a_bad_one(filled):
    filled.database.write_bytes(b"not a database" * 100)
    assert "the store cannot be read" in ok("boot")
    plant(filled, filled.corpus / "orders.md")
    refused("boot")
    assert len(pages(filled)) == 1


@pytest.mark.parametrize("name", [LESSONS, "seal/lessons.head", "seal/manifest"])
def test_a_newer_format_is_refused_and_never_repaired(filled, name):
    path = filled.root / name
    path.write_bytes(path.read_bytes().replace(b'"format":1', b'"format":2').replace(b'"format": 1', b'"format": 2'))
    for command in (["boot"], ["lesson", "add", "x"], ["corpus", "seal"], ["corpus", "repair", "--yes"]):
        assert "a newer release" in refused(*command)


def test_any_damaged_byte_of_a_ledger_fails_the_audit_and_none_of_the_seal_gives_a_traceback(filled):
    ok("corpus", "seal")
    lessons.add(filled, "One more, 中文.", author="ada")
    rng = random.Random(1)
    for name in (LESSONS, "seal/lessons.head", "seal/manifest"):
        path = filled.root / name
        original = path.read_bytes()
        for _ in range(150):
            at = rng.randrange(len(original))
            damaged = original[:at] + rng.choice([b"", b"\n", b'"', b"\xff", b"9", b"[" * 5000]) + original[at + 1 :]
            path.write_bytes(damaged)
            try:
                verification.verify(filled)
            except AuditFailed:
                continue
            assert name != LESSONS or damaged == original
        path.write_bytes(original)


@pytest.mark.parametrize("value", [None, [], "x", -1, 1e99, 10**30, {"a": 1}])
def test_a_head_or_seal_of_the_wrong_shape_fails_plainly(filled, value):
    path = layout.head_path(filled, "lessons")
    head = json.loads(path.read_text())
    for field in ("entries", "size_bytes", "hash", "sha256"):
        path.write_text(json.dumps(head | {field: value}))
        refused("corpus", "verify")
        refused("lesson", "add", "x")
    path.write_text(json.dumps(head))
    path = layout.manifest_path(filled)
    sealed = json.loads(path.read_text())
    for field in ("files", "ledgers"):
        path.write_text(json.dumps(sealed | {field: value}))
        refused("corpus", "verify")


def test_boot_needs_nothing_that_only_linux_has(filled):
    script = (
        "import os, sys, click; sys.platform = 'darwin'; sys.modules['psutil'] = None; vars(os).pop('pidfd_open', 0)\n"
        "from nervous.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "boot"], capture_output=True, text=True)
    assert "Lesson number 5." in done.stdout, done.stderr


def test_an_edited_rulebook_is_told_by_status_doctor_and_one_page_until_it_is_sealed(fleet):
    fleet.run("init")
    fleet.run("boot")
    fleet.watch()
    with fleet.home.rulebook.open("a") as rulebook:
        rulebook.write("# mine\n")
    assert "nervous corpus seal" in fleet.until_paged("corpus")["body"]
    status = fleet.run("status", check=False)
    assert "no agent can boot" in status.stdout + status.stderr
    assert "needs a new seal" in findings(fleet.home)[0].message
    assert fleet.run("refresh", check=False).returncode == 1
    assert len(fleet.pages("corpus")) == 1
    fleet.run("init")
    assert rulebook_problem(fleet.home)
    fleet.run("corpus", "seal")
    assert rulebook_problem(fleet.home) is None
    fleet.run("boot")
