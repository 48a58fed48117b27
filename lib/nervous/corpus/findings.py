"""What `doctor` says about the corpus."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nervous.common.home import Home
from nervous.corpus import layout, verification
from nervous.corpus.problems import AuditFailed
from nervous.corpus.seal.seal import Level
from nervous.corpus.seal.seal_check import rulebook_problem


@dataclass(frozen=True)
class Finding:
    severity: Literal["ok", "warning", "error"]
    message: str
    fix: str = ""


def findings(home: Home) -> list[Finding]:
    return [*_of_audit(home), *_of_allowed_signers(home)]


def _of_audit(home: Home) -> list[Finding]:
    try:
        corpus = verification.monitor(home)
    except AuditFailed as failure:
        edited_rulebook = rulebook_problem(home)
        return [
            Finding("error", f"{problem.finding} An edited rulebook needs a new seal before agents boot.", problem.fix)
            if edited_rulebook and problem.path == home.rulebook
            else Finding("error", f"The inheritance audit fails, so no agent can boot. {problem.finding}", problem.fix)
            for problem in failure.problems[:10]
        ]
    level = f"signed by {corpus.seal.signer}" if corpus.seal.level is Level.SIGNED else "sealed by hash"
    torn = "{}.jsonl ends in an append that was never acknowledged. It is ignored, and the next append removes it."
    return [
        Finding("ok", f"The corpus passes its audit, {level}."),
        *(Finding("ok", torn.format(name)) for name in corpus.torn_ledgers),
    ]


def _of_allowed_signers(home: Home) -> list[Finding]:
    allowed = layout.allowed_signers_path(home)
    if not os.path.lexists(allowed):
        if not os.environ.get("NERVOUS_ALLOWED_SIGNERS"):
            return []
        message = f"NERVOUS_ALLOWED_SIGNERS names {allowed}, which does not exist, so no signature is required."
        return [Finding("warning", message, "Correct the path, or run `nervous corpus seal --key SSH_KEY`.")]
    weak = next((path for path in _path_and_parents(allowed) if _can_change(path, allowed)), None)
    if weak is None:
        return [Finding("ok", f"This user cannot change {allowed}.")]
    how = "is writable" if weak == allowed else f"can be replaced, as {weak} is writable"
    message = f"{allowed} {how} by this user, so an agent that runs as this user could forge a signed seal."
    fix = "Keep allowed_signers in a folder that only root can write, name it in NERVOUS_ALLOWED_SIGNERS"
    return [Finding("warning", message, f"{fix}, and run agents as another user than root.")]


def _path_and_parents(path: Path) -> list[Path]:
    real = Path(os.path.realpath(path))
    return [path, *path.parents, *real.parents]


def _can_change(path: Path, allowed: Path) -> bool:
    """An owner can always chmod. In a sticky folder such as /tmp, only an entry's owner can replace it."""
    try:
        status = path.stat()
        if os.statvfs(path).f_flag & os.ST_RDONLY:
            return False
    except OSError:
        return False
    sticky = path != allowed and status.st_mode & 0o1000
    return os.geteuid() in (0, status.st_uid) or (os.access(path, os.W_OK) and not sticky)
