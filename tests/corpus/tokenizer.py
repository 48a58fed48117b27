"""Token counts from real tokenizers, by js-tiktoken."""

import json
import subprocess

from tests.support.tools import NODE_MODULES, tool

ENCODINGS = ("o200k_base", "cl100k_base", "gpt2")
_SCRIPT = """
const {getEncoding} = require("js-tiktoken");
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
const counts = encoding => texts.map(text => encoding.encode(text, [], []).length);
console.log(JSON.stringify(process.argv.slice(1).map(name => counts(getEncoding(name)))));
"""


def count(texts):
    """For each text, its tokens in each encoding."""
    command = [tool("node"), "-e", _SCRIPT, *ENCODINGS]
    done = subprocess.run(command, input=json.dumps(texts), cwd=NODE_MODULES.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [dict(zip(ENCODINGS, counts, strict=True)) for counts in zip(*json.loads(done.stdout), strict=True)]
