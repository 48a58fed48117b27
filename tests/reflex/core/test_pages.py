"""Which pages and entries a situation gives, on virtual time."""

import pytest

from nervous.common.home import Home
from nervous.reflex.config.document import parse
from nervous.reflex.core.cycle import Cycle, Kind
from nervous.reflex.core.memory import FleetMemory
from nervous.reflex.core.policy import Policy, Rules
from nervous.reflex.core.reading import Instance, Reading
from nervous.reflex.core.step import step
from nervous.reflex.paging.page import Page
from nervous.reflex.store import account, audit, codec, incidents
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor.announcements import Announcer
from nervous.replay.sims import play, suite
from nervous.replay.sims.check import first_miss
from nervous.replay.sims.reader import read_scenario
from tests.reflex.core.nights import RULEBOOK


class Told:
    """Plays a sim with the real announcer. The workers' own entries are written here."""

    def __init__(self, store, monkeypatch):
        self.store, self.pages = store, []
        monkeypatch.setattr(play, "step", self._step)

    def __call__(self, sim):
        path = suite.SHIPPED / f"{sim}.yaml"
        text = f"about: it\nignore_actions: true\n{sim}" if "\n" in sim else path.read_text()
        assert first_miss(read_scenario(parse(text, "sim"), RULEBOOK)) is None
        return [page.title for page in self.pages]

    def _step(self, rules, memory, cycle):
        decision = step(rules, memory, cycle)
        for each in list(Announcer(self.store, rules, decision.memory, {}).tell(decision.actions)):
            if isinstance(each, Page):
                self.pages.append(each)
            else:
                audit.append(self.store, *each)
        for action in decision.actions:
            for request in {"cut": action.requests, "restart": ("",)}.get(action.kind, ()):
                audit.append(self.store, action.kind, action.daemon, action.incident, {"request": request or None})
        return decision

    def accounts(self):
        return [account.of(self.store, each) for each in incidents.find(self.store)]


@pytest.fixture
def told(monkeypatch):
    with Store.open(Home.find()) as store:
        yield Told(store, monkeypatch)


MAY_BE_LOST, ANSWERED = (
    f"bot: a hung call was cut, and its {end}" for end in ("answer may be lost", "retry was answered")
)


@pytest.mark.parametrize(
    ("sim", "titles", "fates"),
    [
        ("call-silent", [MAY_BE_LOST], ["not_known"]),
        ("cut-every-retry-hangs", [*[MAY_BE_LOST] * 3, "bot is FROZEN: restarting it"], ["not_known"]),
        ("cut-daemon-exits", ["bot: a hung call was cut, and it exited", "bot is DEAD: restarting it"], ["not_known"]),
        ("hedge-stalled-stream", [], []),
        ("hedge-every-attempt-stalls", [ANSWERED], ["answered"]),
        ("hedge-next-message-is-no-retry", [MAY_BE_LOST], ["not_known"]),
        ("hedge-released-reply-is-lost", [MAY_BE_LOST], ["lost"]),
        ("hedge-retry-fails", [MAY_BE_LOST], ["lost"]),
        ("hedge-slow-retry", ["bot has spent its hedge budget", MAY_BE_LOST, ANSWERED], ["answered"]),
        ("restart-deploys", ["bot is DEAD: restarting it"], [None]),
        ("dead-task-is-done", ["bot is DEAD: restarting it", *["bot has finished"] * 2], [None]),
    ],
)
def test_the_pages_and_the_account(told, sim, titles, fates):
    assert told(sim) == titles
    assert [each.fate for each in told.accounts()] == fates


def test_cuts_in_an_outage_are_told(told):
    told("""daemons: [a, b, c]
settings: {model: true}
timeline: [{at: 0s, request: once, cut: moves_on, expect: any}, {at: 9m}]""")
    assert {page.daemon for page in told.pages if "may be lost" in page.title} == {"a", "b", "c"}


@pytest.mark.parametrize("fault", ["snapshot: fails", "restart: never_runs"])
def test_a_disk_that_is_full_for_hours_spends_no_budget_and_is_told_once_an_hour(told, fault):
    titles = told(f"""timeline:
  - {{at: 0s, process: gone, {fault}, expect: any}}
  - {{at: 150m, snapshot: works, restart: works}}
  - {{at: 152m, expect: IDLE}}""")
    assert sum("could not" in title for title in titles) == 1 and sum("still DEAD" in title for title in titles) == 2
    assert len(titles) <= 5  # with those that say that it is being restarted, and that it is back


def test_a_death_is_told_with_its_signal_and_with_the_call_that_it_ended(told):
    told("""settings: {model: true}
timeline: [{at: 0s, request: once, expect: any}, {at: 1m, process: gone, reading: {exit: {signal: 11}}}, {at: 2m}]""")
    (page,) = told.pages
    assert "SIGSEGV" in page.text and "may be lost" in page.text
    (opened,) = audit.entries(told.store, kinds=["incident"])
    assert opened.data["exit"] == {"status": None, "signal": 11}


def test_a_signal_is_never_a_reason_to_restart_or_to_call_a_restart_failed(told):
    titles = told("""timeline:
  - {at: 0s, reading: {tool: {name: shell, id: one}}, expect: any}
  - {at: 31m, expect: OVERDUE}
  - {at: 32m, command: restart}
  - {at: 33m}""")
    assert titles == [] and told.accounts() == []
    assert [entry.kind for entry in audit.entries(told.store, kinds=["verified", "restart_failed"])] == ["verified"]


def test_a_cut_that_release_2_was_still_following_is_told():
    instance, call = {"pid": 1, "start_ticks": 0}, {"id": 1, "peer": "model:443", "sure": True, "noted": True}
    cut = {"instance": instance, "calls": [call], "sure": True, "in_outage": True, "age_s": 5.0}
    stored = {"instance": instance, "case": {"phase": "after_cut", "incident": 1, "cut": cut}}
    limits = RULEBOOK.thresholds
    rules = Rules({"bot": Policy(RULEBOOK.branches(limits), limits, watches_calls=True)}, None, 3, 0)
    memory = codec.load(FleetMemory, {"daemons": {"bot": stored}})
    actions = step(rules, memory, Cycle(5, 5, {"bot": Reading(instance=Instance(1, 0))})).actions
    told = [(each.kind, each.detail, each.quiet) for each in actions]
    assert told == [(Kind.CUT_VERIFIED, "moved_on", False), (Kind.CLOSE, "cut", False)]


def test_an_idle_daemon_is_forgiven_its_cuts_even_if_its_reading_never_changes():
    limits, idle = RULEBOOK.thresholds, Reading(instance=Instance(7, 0))
    rules = Rules({"bot": Policy(RULEBOOK.branches(limits), limits)}, None, 3, 1800, None)
    memory = step(rules, FleetMemory({}), Cycle(5, 5, {"bot": idle})).memory
    bot = memory.daemons["bot"]
    memory = memory._replace(daemons={"bot": bot._replace(spending=bot.spending._replace(futile_cuts=2))})
    assert step(rules, memory, Cycle(5, 5, {"bot": idle})).memory.daemons["bot"].spending.futile_cuts == 0
