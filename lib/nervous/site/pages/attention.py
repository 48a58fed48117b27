"""The overview's list of what needs a person: the fleet's needs, as `nervous status` has them, and damaged records."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nervous.common.text import count, listed, sentence
from nervous.corpus.ledgers import lessons
from nervous.operate import readiness
from nervous.reflex.store import attention, status
from nervous.reflex.store.attention import Need, Topic, Urgency
from nervous.site.sources.home import CORPUS, Sources
from nervous.site.views import addresses
from nervous.site.views.addresses import Link

_MOST_LINKS = 8
_TONES = {Urgency.NOW: "bad", Urgency.SOON: "warn", Urgency.CAN_WAIT: "plain"}


class Item(NamedTuple):
    urgency: Urgency
    title: str
    detail: str
    command: str = ""  # only one that clears the item
    links: Sequence[Link] = ()

    @property
    def tone(self) -> str:
        return _TONES[self.urgency]


def items(sources: Sources) -> list[Item]:
    """Most urgent first."""
    needs = _needs(sources)
    stopped = [
        _item(sources, need) for need in needs if need.topic is Topic.CYCLES
    ]  # first: every other item may be old
    # The build has just read the settings itself, so `_damage` has newer word on them than the last cycle had.
    # Lost work has a section of its own.
    others = [_item(sources, need) for need in needs if need.topic not in (Topic.CYCLES, Topic.SETTINGS, Topic.LOST)]
    return sorted([*stopped, *_damage(sources), *others], key=lambda item: item.urgency)


def chores(sources: Sources) -> list[Link]:
    """Housekeeping, which can wait."""
    found = []
    if corpus := sources.corpus:
        if drafts := sum(lesson.draft for lesson in lessons.current(corpus.lessons)):
            found.append(Link(f"{count(drafts, 'draft lesson')} to accept", "corpus/index.html"))
        if due := sum(each.outcome is None and each.is_due(sources.now) for each in corpus.predictions):
            found.append(Link(f"{count(due, 'prediction')} to grade", "corpus/predictions.html"))
    # After a deliberate edit of the rulebook these fail for good, so they are no alarm.
    if failed := sum(not sim.own and not sim.passed for sim in sources.sims):
        found.append(Link(count(failed, "shipped sim fails", "shipped sims fail"), "sims.html"))
    if blind := [daemon.name for daemon in sources.watched.values() if not daemon.policy.sees_work]:
        found.append(Link(f"{count(len(blind), 'daemon')} whose hangs cannot be seen", addresses.daemon(blind[0])))
    if sources.fleet and sources.fleet.daemons and not sources.fleet.pagers:
        found.append(Link("no pager is set", "manual/paging.html"))
    return found


def _needs(sources: Sources) -> list[Need]:
    current, fleet = sources.status, sources.fleet
    if current is None:
        return []
    if current.last_cycle is None and fleet:
        current = current._replace(daemons=status.unread(sources.store, fleet.rules.policies))
    return sources.query(lambda store: attention.needs(store, current, fleet, readiness.obstacles), [])


def _item(sources: Sources, need: Need) -> Item:
    if need.incident in sources.index.ids and need.incident:
        links = [
            Link(
                "Read it" if need.topic is Topic.REVIEW else f"Incident {need.incident}",
                addresses.incident(need.incident),
            )
        ]
    elif need.topic is Topic.REVIEW:
        links = [Link("All of them", "incidents/unreviewed.html")]
    else:
        names = [name for name in need.daemons[:_MOST_LINKS] if name in sources.names]
        links = [Link(name if len(names) > 1 else "Details", addresses.daemon(name)) for name in names]
    return Item(need.urgency, need.title, sources.tidy(need.detail), need.command, links)


def _damage(sources: Sources) -> Iterator[Item]:
    if sources.verdict and not sources.verdict.intact:
        detail = (
            f"{sentence(listed(sources.verdict.problems, 3))}. Restore a backup, or accept the break once you know"
            " its cause. The entries stay marked."
        )
        links = [link for each in sources.breaks if not each.accepted for link in each.links]
        links = [*list(dict.fromkeys(links))[:_MOST_LINKS], Link("Audit log", "audit/index.html")]
        command = "nervous audit accept --why 'Checked by hand'"
        yield Item(Urgency.NOW, "The audit log's chain is broken", detail, command, links)
    for part, detail in sources.damage.items():
        links = [Link("Details", part.address)] if part.address else []
        yield Item(Urgency.NOW, part.title, f"{detail} {part.advice}".strip(), sources.repairs.get(part, ""), links)
    if sources.reseal is not None and CORPUS not in sources.damage:
        detail = "rulebook.yaml has changed since the corpus was sealed. No agent has booted here, and none can."
        yield Item(Urgency.CAN_WAIT, "The seal is broken", detail, sources.reseal, [Link("Rulebook", "rulebook.html")])
    if failed := [sim.name for sim in sources.sims if sim.own and not sim.passed]:
        title = count(len(failed), "sim of this home fails", "sims of this home fail")
        detail = f"{listed(failed, _MOST_LINKS)}. Correct the rulebook or the sim: `nervous sim` shows how it fails."
        yield Item(Urgency.SOON, title, detail, links=[Link("Sims", "sims.html")])
