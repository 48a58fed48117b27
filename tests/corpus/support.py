"""Homes, keys and commands for the tests and the benchmark of the corpus."""

import hashlib
import json
import shutil
import subprocess

from click.testing import CliRunner

from nervous.cli import root
from nervous.common.errors import NervousError
from nervous.common.home import DATA, Home
from nervous.corpus import layout, starter
from nervous.corpus.ledgers import lessons
from nervous.reflex.store import audit
from nervous.reflex.store.database import Store
from tests.support.tools import NERVOUS, tool


def new_home(path):
    home = Home(path)
    home.create()
    shutil.copy(DATA / "rules" / "rulebook.yaml", home.rulebook)
    home.fleet.write_text("notify:\n  - command: cat >> pages.jsonl\ndaemons: {}\n")
    starter.install(home)
    return home


def fill(home, wording="Lesson"):
    for number in range(1, 6):
        lessons.add(home, f"{wording} number {number}.", pattern=f"pattern-{number % 2}", author="ada")


def new_key(path, kind="ed25519"):
    subprocess.run([tool("ssh-keygen"), "-q", "-t", kind, "-N", "", "-f", path], check=True)
    return path


def run(*arguments, **options):
    """The real command, in a process of its own."""
    return subprocess.run([NERVOUS, *map(str, arguments)], capture_output=True, text=True, **options)


def _invoke(arguments, stdin=None):
    return CliRunner().invoke(root, list(map(str, arguments)), input=stdin)


def ok(*arguments, stdin=None):
    """What a command prints. It runs in this process, which is quicker, and must succeed."""
    result = _invoke(arguments, stdin)
    if result.exit_code and not isinstance(result.exception, SystemExit):
        raise result.exception
    assert result.exit_code == 0, result.output
    return result.stdout


def as_json(*arguments):
    return json.loads(ok(*arguments, "--json"))


def refused(*arguments):
    """The message of a command that must fail, and not with a traceback."""
    result = _invoke(arguments)
    assert result.exit_code != 0, result.output
    assert isinstance(result.exception, NervousError | SystemExit), result.exc_info
    return str(result.exception) if isinstance(result.exception, NervousError) else result.output


def answers(*arguments):
    """A command may succeed or fail, but not with a traceback."""
    result = _invoke(arguments)
    if not isinstance(result.exception, NervousError | SystemExit | None):
        raise result.exception


def pages(home):
    path = home.root / "pages.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def logged(home, kind):
    with Store.read(home) as store:
        return [entry.as_json() for entry in audit.entries(store, kinds=[kind])]


def edit_lines(path, change):
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(change(lines)))


def rewrite_chain(home, name, old, new):
    """Edit a ledger and recompute every hash and its head, from the format as the manual gives it."""
    path, previous, content = layout.ledger_path(home, name), "0" * 64, b""
    for line in path.read_text().replace(old, new).splitlines():
        fields = json.loads(line) | {"prev": previous}
        del fields["hash"]
        body = json.dumps(fields, separators=(",", ":"))[:-1]
        previous = hashlib.sha256(body.encode()).hexdigest()
        content += f'{body},"hash":"{previous}"}}\n'.encode()
    path.write_bytes(content)
    head = json.loads(layout.head_path(home, name).read_text())
    head |= {"hash": previous, "size_bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    layout.head_path(home, name).write_text(json.dumps(head))


def section(brief, title):
    return brief.split(f"\n# {title}\n")[1].split("\n# ")[0]
