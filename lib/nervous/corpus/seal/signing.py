"""Signatures, by `ssh-keygen -Y`."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import read_text
from nervous.common.text import one_line

NAMESPACE = "nervous-corpus"
_VERIFY_TIMEOUT_S = 60
_BARE_KEY = re.compile(r"^[ \t]*(?=(?:ssh|ecdsa|sk)-\S+[ \t]+AAAA)", re.MULTILINE)


def sign(message: bytes, key: Path) -> bytes:
    if not key.is_file():
        raise NervousError(f"There is no key at {key}. Give the path of an SSH key, such as ~/.ssh/id_ed25519.")
    with tempfile.TemporaryDirectory() as folder:
        # From a file, so that standard input stays free for a passphrase.
        path = Path(folder, "manifest")
        path.write_bytes(message)
        done = _ssh_keygen(["-q", "-Y", "sign", "-n", NAMESPACE, "-f", str(key.absolute()), str(path)])
        if done.returncode:
            raise NervousError(f"ssh-keygen could not sign with {key}: {_complaint(done)}")
        return Path(folder, "manifest.sig").read_bytes()


def signer(message: bytes, signature: bytes, allowed_signers: Path) -> str | None:
    """Which of the allowed signers signed these bytes, if any did."""
    # ssh-keygen accepts neither a byte-order mark nor a bare `.pub` line, so give it a cleaned copy.
    allowed = _BARE_KEY.sub("operator ", read_text(allowed_signers, 1 << 20))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "allowed").write_bytes(allowed.encode())
        Path(folder, "signature").write_bytes(signature)
        files = ["-f", f"{folder}/allowed", "-s", f"{folder}/signature"]
        found = _ssh_keygen(["-Y", "find-principals", *files], b"")
        for principal in os.fsdecode(found.stdout).splitlines() if found.returncode == 0 else ():
            if _ssh_keygen(["-Y", "verify", "-n", NAMESPACE, "-I", principal, *files], message).returncode == 0:
                return principal
    return None


def public_key(signature: bytes) -> str:
    """The key that made a signature, as `allowed_signers` spells it. Reading it here asks for no passphrase."""
    import base64

    def string_at(blob: bytes, start: int) -> bytes:
        return blob[start + 4 : start + 4 + int.from_bytes(blob[start : start + 4])]

    key = string_at(base64.b64decode(b"".join(signature.splitlines()[1:-1])), len(b"SSHSIG") + 4)
    return f"{string_at(key, 0).decode()} {base64.b64encode(key).decode()}"


def _ssh_keygen(arguments: list[str], stdin: bytes | None = None) -> "subprocess.CompletedProcess[bytes]":
    timeout_s = None if stdin is None else _VERIFY_TIMEOUT_S  # Signing may wait for a person.
    try:
        return subprocess.run(["ssh-keygen", *arguments], input=stdin, capture_output=True, timeout=timeout_s)
    except FileNotFoundError:
        raise NervousError("A signed seal needs ssh-keygen on PATH. Install OpenSSH 8.2 or later.") from None
    except subprocess.TimeoutExpired:
        raise NervousError(f"ssh-keygen did not answer in {timeout_s} seconds.") from None


def _complaint(done: "subprocess.CompletedProcess[bytes]") -> str:
    return one_line(done.stderr.decode(errors="replace").replace("@", ""), 400)
