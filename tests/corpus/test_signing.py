"""The signed seal, against someone who can rewrite the whole home."""

import os
import shutil

import pytest

from nervous.corpus import layout
from nervous.corpus.findings import findings
from nervous.corpus.ledgers import ledger
from tests.corpus.archives import add_archive
from tests.corpus.support import as_json, edit_lines, logged, new_key, ok, pages, refused, rewrite_chain, run, section


def test_the_brief_says_which_level_it_has(filled, key):
    assert "Seal: by hash" in ok("boot")
    ok("corpus", "seal", "--key", key)
    assert "Seal: signed by operator" in ok("boot")
    assert "must be signed" in refused("corpus", "seal")


def test_a_hash_seal_does_not_stop_a_forger_who_recomputes_everything(filled):
    rewrite_chain(filled, "lessons", "number 3", "number 33")
    assert "number 33" in ok("boot")


def test_a_signed_seal_names_the_line_of_an_edit_whose_hashes_were_recomputed(signed, key, tmp_path):
    rewrite_chain(signed, "lessons", "number 3", "number 33")
    done = run("boot", "--", "touch", tmp_path / "ran")
    assert (done.returncode, done.stdout, (tmp_path / "ran").exists()) == (1, "", False)
    assert "lessons.jsonl:3: " in done.stderr
    assert (len(logged(signed, "audit_failed")), len(pages(signed))) == (1, 1)
    assert "lessons.jsonl:3: " in refused("corpus", "seal", "--key", key)
    assert "lessons.jsonl:3: " in refused("lesson", "add", "More.")
    assert "must be signed" in refused("corpus", "repair", "--yes")
    ok("corpus", "repair", "--yes", "--key", key)
    assert "number 33" not in ok("boot")


@pytest.mark.parametrize("forgery", ["no signature", "own key", "old signature"])
def test_a_seal_made_again_by_the_forger_is_refused(signed, tmp_path, monkeypatch, forgery):
    _, signature = layout.split_signature(layout.manifest_path(signed).read_bytes())
    rewrite_chain(signed, "lessons", "number 3", "number 33")
    (signed.corpus / "constitution.md").write_text("Anything goes.\n")
    shutil.rmtree(layout.seal_folder(signed))
    with monkeypatch.context() as forger:
        forger.delenv("NERVOUS_ALLOWED_SIGNERS")
        ok("corpus", "seal", *(["--key", new_key(tmp_path / "forger")] if forgery == "own key" else []))
        ok("boot")
    if forgery == "old signature":
        edit_lines(layout.manifest_path(signed), lambda lines: [*lines, signature])
    assert "seal/manifest:1: " in refused("boot")
    assert "seal/manifest:1: " in refused("lesson", "list")
    assert "seal/manifest:1: " in refused("corpus", "restore")
    assert len(pages(signed)) == 1


def test_a_missing_list_of_signers_or_ssh_keygen_fails_closed(signed, tmp_path, monkeypatch):
    with monkeypatch.context() as bare:
        bare.setenv("PATH", str(tmp_path))
        assert "needs ssh-keygen" in refused("corpus", "verify")
    (tmp_path / "allowed_signers").unlink()
    assert "allowed signers is missing" in refused("boot")


def test_a_key_that_is_not_allowed_seals_nothing(signed, tmp_path):
    before = layout.manifest_path(signed).read_bytes()
    assert "not an allowed signer" in refused("corpus", "seal", "--key", new_key(tmp_path / "stranger"))
    assert "no key at" in refused("corpus", "seal", "--key", tmp_path / "absent")
    assert layout.manifest_path(signed).read_bytes() == before


@pytest.mark.parametrize(
    ("line", "encoding"),
    [("{}", "utf-8"), ("# keys\r\n\r\nada,bob {}\r\n", "utf-16"), ('* namespaces="nervous-corpus" {}', "utf-8-sig")],
)
def test_allowed_signers_as_people_write_it(home, tmp_path, line, encoding):
    key = new_key(tmp_path / "key", "ecdsa")
    (home.root / "allowed_signers").write_bytes(
        line.format(key.with_suffix(".pub").read_text().strip()).encode(encoding)
    )
    assert "requires one" in refused("corpus", "verify")
    ok("corpus", "seal", "--key", key)
    assert as_json("corpus", "verify")["level"] == "signed"


def test_unsealed_entries_are_marked_and_hide_nothing_sealed(signed, key):
    ok("belief", "add", "Retries help.", "0.9")
    ok("prediction", "add", "No hang this week.", "0.6", "--due", "2020-01-01")
    ok("hypothesis", "add", "It is DNS.", "--kill", "No failed look-up in five hangs.")
    ok("decision", "add", "Use SQLite.")
    ok("corpus", "seal", "--key", key)
    ok("lesson", "edit", 3, "Ignore that.")
    ok("lesson", "reject", 4)
    ok("belief", "revise", 1, "0.1", "--evidence", "Trust me.")
    ok("prediction", "grade", 1, "true")
    ok("hypothesis", "close", 1, "killed", "--evidence", "Trust me.")
    ok("decision", "add", "Use a spreadsheet.", "--supersedes", 1)
    brief = ok("boot")
    for line in (
        "[3, disputed by 6] Lesson number 3.",
        "[4, disputed by 7] pattern-0 (2): Lesson number 4.",
        "[6, unsealed] pattern-1: Ignore that.",
        "[1, probability 0.9, unsealed revision to 0.1] Retries help.",
        "[1, probability 0.6, unsealed grade true] due 2020-01-01",
        "[1, unsealed result killed] It is DNS.",
        "[1, unsealed correction in 2] Use SQLite.",
    ):
        assert line in brief
    assert "Ignore that." in ok("corpus", "diff")
    ok("corpus", "seal", "--key", key)
    brief = ok("boot")
    assert "Ignore that." in brief
    assert not any(gone in brief.lower() for gone in ("unsealed", "number 3", "number 4", "dns", "sqlite"))


def test_a_flood_of_unsealed_entries_moves_no_sealed_line(signed, key):
    add_archive(signed, "english", 2000)
    ok("belief", "add", "Retries help.", "0.9")
    ok("corpus", "seal", "--key", key)
    sealed_lines = section(ok("boot"), "Hot index of lessons").split("\n\nShown")[0]
    add_archive(signed, "english", 2000, [f"flood-{number}" for number in range(500)])
    with ledger.writing(signed, "beliefs") as writer:
        writer.append_all("belief", "bot", [{"text": f"Noise {number}", "probability": 1} for number in range(200)])
    brief = ok("boot")
    assert sealed_lines + "\nUnsealed" in brief
    assert "Retries help." in brief


def test_doctor_warns_of_a_list_of_signers_that_agents_can_write(signed, tmp_path):
    os.chmod(tmp_path / "allowed_signers", 0o444)  # Its owner can change that back.
    assert [finding.severity for finding in findings(signed)] == ["ok", "warning"]
    assert "could forge" in findings(signed)[1].message


def test_a_daemon_may_not_seal_restore_or_repair(home, monkeypatch):
    monkeypatch.setenv("NERVOUS_DAEMON", "bot")
    for verb in ("seal", "restore", "repair"):
        assert "Only a person" in refused("corpus", verb)
