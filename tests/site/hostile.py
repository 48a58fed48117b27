"""A home in which every text that a person or a daemon can choose tries to be markup."""

import time

from nervous.corpus.ledgers import beliefs, decisions, hypotheses, lessons, predictions
from nervous.corpus.seal import seal
from nervous.reflex.store import audit
from nervous.reflex.store.database import Store
from tests.site import homes

TEXT = "</title></svg></script><script>self.owned=1</script><img src=x onerror=self.owned=1>'\"`<i>`{{7*7}}\u2028"
# Settings refuse most of these, and a log may still hold them. The last two differ only by case.
NAMES = ("../../escaped", "index", "a/b#c?d%2e", TEXT, "nul\0byte", "名前", "Bot", "bot")


def hostile_home(path):
    home = homes.fleet_home(path, ["Bot", "bot", "名前", "index"], start=f"run {TEXT}")
    homes.play(home, 600)
    with Store.open(home) as store:
        for number, name in enumerate(NAMES, 1):
            taken = _poisoned(homes.snapshot_of("bot", 1)) | {"state": "FROZEN", "reason": TEXT, "waiting": [TEXT]}
            taken["missing"] = {TEXT: TEXT}
            audit.append(store, "incident", name, number, {"state": "FROZEN", "reason": TEXT}, at=time.time() - 60)
            audit.append(store, "snapshot", name, number, {"snapshot": taken})
            audit.append(store, "review", name, number, {"verdict": "wrong", "note": TEXT, "by": TEXT})
        audit.append(store, TEXT, None, None, {"reason": TEXT})
    short = "<img src=x onerror=self.owned=1>"
    lessons.add(home, TEXT, author=short, pattern=short, incident="1")
    decisions.add(home, TEXT, why=TEXT, author=short)
    beliefs.add(home, TEXT, 0.5, author=short, evidence=TEXT)
    hypotheses.add(home, TEXT, kill_criterion=TEXT, question=TEXT, author=short)
    made = predictions.add(home, TEXT, 0.5, "7d", author=short)
    predictions.grade(home, made, predictions.Outcome.TRUE, author=short, note=TEXT)
    links = "[a](javascript:self.owned=1) ![b](../../b.png) ![c](file:///c.png) [d](../../secret)"
    (home.corpus / "constitution.md").write_text(f"# {TEXT}\n\n{TEXT}\n\n{links}\n")
    (home.corpus / "memory" / f"{short}.md").write_text(f"# {TEXT}\n")
    seal.make(home, None)
    home.sims.mkdir()
    (home.sims / f"{short}.yaml").write_text(f"{short}: 1\n")
    return home


def _poisoned(value):
    if isinstance(value, dict):
        return {key: _poisoned(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_poisoned, value))
    return TEXT if isinstance(value, str) else value
