"""A quick check of the rulebook against the seal, for `status`, which cannot afford the full audit."""

import json
from hashlib import sha256

from nervous.common.errors import NervousError
from nervous.common.files import read_bytes
from nervous.common.home import Home
from nervous.corpus import layout, usage


def rulebook_problem(home: Home) -> str | None:
    """A warning and its fix, if an edit of the rulebook keeps agents from booting. It looks for no other damage."""
    try:
        body, signature = layout.split_signature(read_bytes(layout.manifest_path(home), layout.MANIFEST_LIMIT_BYTES))
        sealed_sha256 = json.loads(body)["files"].get(layout.RULEBOOK, {}).get("sha256")
    except (NervousError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    try:
        found_sha256 = sha256(read_bytes(home.rulebook, layout.DOCUMENT_LIMIT_BYTES)).hexdigest()
    except NervousError:
        found_sha256 = None
    if found_sha256 == sealed_sha256 or not usage.agents_boot(home):
        return None
    command = "nervous corpus seal --key SSH_KEY" if signature else "nervous corpus seal"
    return (
        "rulebook.yaml has changed since the corpus was sealed, so no agent can boot until it has a new seal. "
        f"See `nervous corpus diff`, then run `{command}`."
    )
