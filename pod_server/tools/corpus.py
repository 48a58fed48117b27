"""Tools that serve the corpus. Every one runs the inheritance audit first, and refuses while it fails."""

import os
import time
from dataclasses import asdict
from typing import Annotated

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.corpus import alarm, recent, starter, usage, verification
from nervous.corpus.brief import brief, hot_index
from nervous.corpus.learning import recording
from nervous.corpus.learning.search import search
from nervous.corpus.ledgers import beliefs, calibration, inputs, lessons, predictions
from nervous.corpus.ledgers.predictions import Outcome
from nervous.corpus.problems import AuditFailed
from nervous.corpus.verification import Corpus
from pod_server.arguments import Arg
from pod_server.memory.model import Json
from pod_server.storage.keys import Caller
from pod_server.tools.common import Cursor, Limit, page
from pod_server.tools.toolbox import Effect, Toolbox

toolbox = Toolbox("The corpus")

Author = Annotated[str | None, Arg("Your name. The name of a key or a daemon takes its place.", rare=True)]
Probability = Annotated[float, Arg("From 0 to 1.", maximum=1)]
_SHOWN_REVISIONS = 5
_BRIEF_BYTES = 40_000  # Clients reject a much larger reply.


@toolbox.fleet()
def get_boot_brief(
    home: Home,
    daemon: Annotated[str | None, Arg("Your daemon's name, to hear of its restart.")] = None,
    max_chars: Annotated[int | None, Arg("Shorten the brief to this.", minimum=1, maximum=10**7)] = None,
) -> Json:
    """The verified `brief` to read before any instruction: constitution, lessons, beliefs and recent incidents."""
    corpus = _verified(home)
    lately = recent.read(home, daemon or os.environ.get("NERVOUS_DAEMON"))
    text = brief.render(corpus, lately, time.time(), max_chars)
    if max_chars is None and (size := len(text.encode())) > _BRIEF_BYTES:
        fitting = len(text) * _BRIEF_BYTES // size
        text = brief.render(corpus, lately, time.time(), max(fitting, 2 * len(corpus.constitution)))
    return {"brief": text, "seal": corpus.seal.level}


@toolbox.fleet()
def search_lessons(
    home: Home,
    query: Annotated[str, Arg("Words, or a pattern's name. Leave out for the newest.", prose=True)] = "",
    limit: Limit = 10,
    cursor: Cursor = None,
) -> Json:
    """The fleet's `lessons`, best match first. A `draft` or `unsealed` one has not been vouched for by a person."""
    standing = lessons.current(_verified(home).lessons)
    return page("lessons", search(standing, query) if query.strip() else standing[::-1], limit, cursor, asdict)


@toolbox.fleet(Effect.WRITES)
def add_lesson(
    home: Home,
    caller: Caller,
    text: Annotated[str, Arg("What went wrong, and the rule drawn from it.", prose=True, aliases=("lesson",))],
    pattern: Annotated[str | None, Arg("The kind of failure. Reuse a name from the brief where one fits.")] = None,
    incident: Annotated[int | None, Arg("The incident that taught it.", minimum=1, maximum=10**12)] = None,
    supersedes: Annotated[int | None, Arg("The id of a lesson that this corrects.", minimum=1, maximum=10**9)] = None,
    author: Annotated[str | None, Arg("Ignored: the author is the key's name or the daemon's.", rare=True)] = None,
) -> Json:
    """Record a lesson for the whole fleet: every user's agents read it, so nothing private. Correcting a person's
    lesson only proposes a change. A duplicate is pointed out, and secrets are redacted."""
    _verified(home)
    cited = str(incident or "")
    recorded = recording.record(
        home, text, author=inputs.agent(key=caller.key_name), pattern=pattern, incident=cited, supersedes=supersedes
    )
    return recorded.as_json()


@toolbox.fleet()
def get_beliefs(home: Home, limit: Limit = 20, cursor: Cursor = None) -> Json:
    """The fleet's `beliefs`, newest first, each with its probability and latest revisions."""

    def render(belief: beliefs.Belief) -> Json:
        return asdict(belief) | {"history": [asdict(one) for one in belief.history[-_SHOWN_REVISIONS:]]}

    return page("beliefs", _verified(home).beliefs[::-1], limit, cursor, render)


@toolbox.fleet(Effect.WRITES)
def record_belief(
    home: Home,
    caller: Caller,
    text: Annotated[str, Arg("The statement.", prose=True, aliases=("statement", "belief"))],
    probability: Probability,
    evidence: Annotated[str, Arg("What it rests on. Needed to revise a belief.", prose=True)] = "",
    author: Author = None,
) -> Json:
    """Hold a statement at a probability. If the same statement is already held, this revises it."""
    text = inputs.prose(text, "belief")
    held = next((one for one in _verified(home).beliefs if inputs.same(one.text) == inputs.same(text)), None)
    if held is None:
        belief_id = beliefs.add(
            home, text, probability, author=inputs.agent(author, caller.key_name), evidence=evidence
        )
        return {"id": belief_id, "probability": probability, "revised": False}
    if not evidence.strip():
        raise NervousError(f"That is belief {held.id}, held at {held.probability:g}. To revise it, give `evidence`.")
    beliefs.revise(
        home, held.id, evidence=evidence, author=inputs.agent(author, caller.key_name), probability=probability
    )
    return {"id": held.id, "probability": probability, "revised": True}


@toolbox.fleet()
def get_predictions(
    home: Home,
    due: Annotated[bool, Arg("Only those that are due and not yet graded.")] = False,
    author: Annotated[str | None, Arg("Only this author's.")] = None,
    limit: Limit = 20,
    cursor: Cursor = None,
) -> Json:
    """`predictions`, newest first, with the Brier `score` and calibration of those graded."""
    own = [one for one in _verified(home).predictions if author in (None, one.author)]
    chosen = [one for one in reversed(own) if not due or (not one.outcome and one.is_due(time.time()))]
    return page("predictions", chosen, limit, cursor, asdict) | {"score": asdict(calibration.score(own, author))}


@toolbox.fleet(Effect.WRITES)
def record_prediction(
    home: Home,
    caller: Caller,
    text: Annotated[str, Arg("What will happen.", prose=True, aliases=("statement", "prediction", "forecast"))],
    probability: Probability,
    due: Annotated[str, Arg("When it can be graded: 2027-03-01, or 7d.", aliases=("due_date",))],
    author: Author = None,
) -> Json:
    """Record a forecast. Nothing about it can be changed afterwards."""
    _verified(home)
    return {"id": predictions.add(home, text, probability, due, author=inputs.agent(author, caller.key_name))}


@toolbox.fleet(Effect.WRITES)
def grade_prediction(
    home: Home,
    caller: Caller,
    id: Annotated[int, Arg("The prediction's id.", minimum=1, maximum=10**9, aliases=("prediction_id",))],
    came_true: Annotated[bool, Arg(aliases=("outcome",))],
    note: Annotated[str, Arg("What happened.", prose=True)] = "",
    author: Author = None,
) -> Json:
    """Say, once, whether a prediction came true."""
    _verified(home)
    outcome = Outcome.TRUE if came_true else Outcome.FALSE
    predictions.grade(home, id, outcome, author=inputs.agent(author, caller.key_name), note=note)
    return {"id": id, "outcome": outcome}


@toolbox.resource("nervous://brief", "text/markdown")
def boot_brief(home: Home) -> str:
    """The verified boot brief."""
    return str(get_boot_brief(home)["brief"])


@toolbox.resource("nervous://lessons", "text/markdown")
def lessons_index(home: Home) -> str:
    """The hot index of the fleet's lessons."""
    return hot_index.of(_verified(home))


def _verified(home: Home) -> Corpus:
    starter.ensure(home)
    usage.mark_booted(home)
    try:
        return verification.verify(home)
    except AuditFailed as failure:
        alarm.damage_found(home, failure, "pod")
        raise
