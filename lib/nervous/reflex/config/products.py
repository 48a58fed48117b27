"""What we know of the programs that people run as agents. `product: NAME` in fleet.yaml stands for its `keys`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

# The prompt with which a resumed session retries its turn. Finding it again is how we know not to retry twice.
RETRY_PROMPT = "[nervous] You were restarted because a model call did not return."


class Sessions(NamedTuple):
    """How to turn an agent's command line into the one that resumes a session."""

    resume: str  # the word before the session's id
    switches: str  # options that take no value; any other is assumed to take one
    lists: str  # options that take every word up to the next option
    dropped: str  # options that choose a session, or belong to the first prompt


class Product(NamedTuple):
    name: str
    title: str
    program: str  # a pattern for the script or module that an interpreter runs, or else for the executable
    # An armed daemon's digest covers these, so changing them disarms every daemon of this product.
    keys: Mapping[str, str]
    after_restart: str  # what becomes of its work, for `add` to say
    serves: str = ""  # a pattern for its command line, if the program has other uses than being the daemon
    one_shot: tuple[str, ...] = ()  # arguments with which it answers one prompt and exits
    sessions: Sessions | None = None
    recovers: bool = False  # it sends a call again by itself after a cut, even one in mid-stream


_TERMINAL_AGENT = {"signs": "reply tcp", "resume": "true"}  # its spinner burns CPU while it hangs
_RESUMED = "The session is resumed, and the unanswered turn is retried once."
_RECOVERS_ITSELF = "It keeps its sessions, and picks up interrupted turns by itself."

CLAUDE_CODE = Product(
    "claude-code",
    "Claude Code",
    r"(^|/)claude(\.exe)?$|/@anthropic-ai/claude-code|/claude/versions/",
    {"transcript": "~/.claude/projects/*/*.jsonl", **_TERMINAL_AGENT},
    _RESUMED,
    one_shot=("-p", "--print"),
    sessions=Sessions(
        resume="--resume",
        switches="-c --continue --allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bare"
        " --brief --chrome --dangerously-skip-permissions --disable-slash-commands --fork-session --ide --no-chrome"
        " --exclude-dynamic-system-prompt-sections --restricted --safe-mode --strict-mcp-config --tmux --verbose",
        lists="--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file"
        " --mcp-config --tools --channels",
        dropped="-c --continue -r --resume --fork-session --session-id --from-pr --teleport --tmux",
    ),
    recovers=True,
)
CODEX = Product(
    "codex",
    "Codex",
    r"(^|/)codex$|/@openai/codex",
    {"transcript": "~/.codex/sessions/*/*/*/rollout-*.jsonl", **_TERMINAL_AGENT},
    _RESUMED,
    one_shot=("exec", "e", "review"),
    sessions=Sessions(
        resume="resume",
        switches="--all --approve-for-me --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust"
        " --full-auto --include-non-interactive --last --no-alt-screen --no-daemon --oss --search --strict-config"
        " --worktree --yolo",
        lists="-i --image",
        dropped="--all --include-non-interactive --last -i --image --worktree",
    ),
    recovers=True,
)
# The gateways are judged by their model calls alone. Their databases cannot say whether a turn is owed an answer:
# Hermes does not mark a turn that it gave up, and OpenClaw records no tool call that a CLI backend makes.
HERMES = Product(
    "hermes", "Hermes", r"(^|/)hermes$|^hermes_cli\b|/hermes_cli/", {}, _RECOVERS_ITSELF, r"\bgateway\b", recovers=True
)
OPENCLAW = Product(
    "openclaw",
    "OpenClaw",
    r"(^|/)openclaw(-gateway|\.mjs)?$|/openclaw/dist/(index|entry)\.m?js$",
    {"start_within": "5m"},
    _RECOVERS_ITSELF,
    r"\bgateway\b",
    recovers=True,
)
CELERY = Product(
    "celery",
    "Celery",
    r"(^|/)celery$|^\[celeryd\b",
    {"resume": "true", "grace": "20s"},
    "The hung task runs again, once. Without `task_acks_late`, its chain and callbacks are lost, and so is any other"
    " running task, which the page names.",
    r"\sworker\b|^\[celeryd\b",
)
RQ = Product(
    "rq",
    "RQ",
    r"(^|/)rq(worker)?$|^rq\.cli$|^rq:worker\b",
    {"resume": "true"},
    "The interrupted job goes back to the front of its queue, once.",
    r"(?:\s|rq:?)worker\b",
)
PRODUCTS = {product.name: product for product in (CLAUDE_CODE, CODEX, HERMES, OPENCLAW, CELERY, RQ)}


def recognise(program: str) -> Product | None:
    return next((product for product in PRODUCTS.values() if re.search(product.program, program.strip())), None)
