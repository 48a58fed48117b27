"""The signals' pages: one for a cause, however many daemons have it, and one when it is over for them all."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from nervous.common.redact import redact
from nervous.common.text import one_line
from nervous.reflex.core.cycle import Action, Decision, Kind
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import Policy, Remedy, Signal
from nervous.reflex.core.reading import Work
from nervous.reflex.core.signals import waits, words
from nervous.reflex.core.signals_memory import Trouble
from nervous.reflex.paging.page import Page

_MOST_LISTED = 40
_MOST_OUTPUTS, _MOST_OUTPUT_LINES = 5, 12

# A daemon's last output, by its name.
Output = Callable[[str], str]


class Paged(NamedTuple):
    """A page whose trouble is not over yet."""

    signal: str
    cause: str
    topic: str
    title: str  # without its subject
    at_s: float
    named: list[str]  # on the page
    joined: list[str]  # since, with the same cause


def note(action: Action, policy: Policy, memory: Memory) -> dict[str, Any]:
    """What the log says of a signal that has been raised, or is over."""
    trouble = action.trouble
    assert trouble is not None
    said = words.sentence(policy, memory, trouble) if action.kind is Kind.SIGNAL else words.OVER[trouble.signal]
    if trouble.signal in policy.muted:
        said = "the signal has been muted"
    return {"signal": trouble.signal, "cause": trouble.cause, "reason": said}


class SignalPages:
    def __init__(self, saved: Any = ()) -> None:
        self._open = [Paged(**each) for each in saved]

    def save(self) -> list[dict[str, Any]]:
        return [each._asdict() for each in self._open]

    def due(self, decision: Decision, policies: Mapping[str, Policy], output: Output) -> Iterator[Page]:
        daemons, clock_s = decision.memory.daemons, decision.memory.clock_s
        for action in decision.actions:
            if action.kind is not Kind.SIGNAL or action.trouble is None or action.quiet:
                continue
            name, trouble = action.daemon, action.trouble
            since_s, cause = clock_s - policies[name].thresholds.remind_after_s, (trouble.signal, _cause(trouble))
            recent = [each for each in self._open if (each.signal, each.cause) == cause and each.at_s >= since_s]
            told = [other for each in recent for other in each.named + each.joined]
            if name in told:
                continue
            if len(told) > 1 and _is_shared(trouble):
                self._open[self._open.index(recent[-1])] = recent[-1]._replace(joined=[*recent[-1].joined, name])
                continue
            alike = self._alike(name, trouble, daemons, policies)
            self._open.append(
                Paged(*cause, _topic(trouble, policies[name]), words.title(trouble), clock_s, list(alike), [])
            )
            last_page = len(told) + len(alike) > 1 and _is_shared(trouble)
            yield _raised(self._open[-1], alike, daemons, policies, output, last_page=last_page)
        for paged in [each for each in self._open if _is_over(each, daemons)]:
            self._open.remove(paged)
            yield _over(paged, daemons, policies)

    def _alike(
        self, name: str, trouble: Trouble, daemons: Mapping[str, Memory], policies: Mapping[str, Policy]
    ) -> dict[str, Trouble]:
        """The daemons with this cause that have no page yet. Each has its own clock, so some are a little behind."""
        told = {each for paged in self._open if paged.signal == trouble.signal for each in paged.named + paged.joined}
        alike = {name: trouble}
        for other in sorted(policies.keys() & daemons.keys() - told):
            for each in daemons[other].watch.troubles:
                if each.signal is trouble.signal and _cause(each) == _cause(trouble) and _is_near(each):
                    alike.setdefault(other, each)
        return alike


def _topic(trouble: Trouble, policy: Policy) -> str:
    """A turn or two that ended in an error is less than a run of failures, and may be routed otherwise."""
    few_turns = trouble.key == Work.TURN and trouble.amount < waits.FEWEST_TRIES
    return "api_error" if few_turns and policy.remedy is not Remedy.END else trouble.signal


def _cause(trouble: Trouble) -> str:
    if trouble.signal is Signal.DEAF:  # one service has many addresses, and a lost network shows in several ways
        return trouble.key.rpartition(":")[2]
    if trouble.signal is Signal.FAILING and trouble.last is not None:
        status = min(trouble.last.status or 0, 500)  # a provider that is down gives several kinds of 5xx
        return f"{trouble.last.where.rpartition(':')[0]} {status or trouble.cause}"
    return trouble.key if trouble.key in waits.DOUBTED else trouble.cause


def _is_shared(trouble: Trouble) -> bool:
    """Whether the cause lies outside the daemon. Two programs that both exit with 1 have no cause in common."""
    return trouble.signal in (Signal.FAILING, Signal.DEAF, Signal.STUCK_TOOL) and trouble.key != Work.RUN


def _is_near(trouble: Trouble) -> bool:
    if trouble.raised:
        return not trouble.quiet
    if trouble.signal is Signal.FAILING and trouble.last is not None:
        return _is_shared(trouble) and (waits.is_lasting(trouble.last) or trouble.amount >= waits.FEWEST_TRIES)
    if trouble.due_s is None:
        return trouble.signal is Signal.CRASH_LOOP
    return trouble.age_s >= trouble.due_s * (0.5 if _is_shared(trouble) else 0.95)


def _is_over(paged: Paged, daemons: Mapping[str, Memory]) -> bool:
    members = (daemons[name] for name in paged.named + paged.joined if name in daemons)
    troubles = (each for memory in members for each in memory.watch.troubles if each.signal == paged.signal)
    if paged.signal == Signal.UNWATCHED:  # its troubles come and go apart from each other
        troubles = (each for each in troubles if _cause(each) == paged.cause)
    return not any(each.raised or (each.due_s is not None and _is_near(each)) for each in troubles)


def _is_still_near(paged: Paged, memory: Memory) -> bool:
    return any(each.signal == paged.signal and _is_near(each) for each in memory.watch.troubles)


def _raised(
    paged: Paged,
    alike: Mapping[str, Trouble],
    daemons: Mapping[str, Memory],
    policies: Mapping[str, Policy],
    output: Output,
    *,
    last_page: bool,
) -> Page:
    name, trouble = next(iter(alike.items()))
    if len(alike) == 1:
        troubles = [each for each in daemons[name].watch.raised if each.signal is trouble.signal]
        lines = [words.capitalised(words.sentence(policies[name], daemons[name], each)) for each in troubles[:5]]
    elif _is_shared(trouble) and trouble.signal is not Signal.DEAF:
        lines = [f"{name}: {words.sentence(policies[name], daemons[name], trouble)}."]
        lines.append(f"The same is happening to {one_line(', '.join(list(alike)[1:]), 1500)}.")
    else:
        listed = list(alike.items())[:_MOST_LISTED]
        lines = [f"{other}: {words.sentence(policies[other], daemons[other], each)}." for other, each in listed]
        lines += [f"And {len(alike) - len(listed)} more."] * (len(alike) > len(listed))
    if last_page:
        lines.append("Any others that follow with the same cause will be in `nervous status`, and will not be paged.")
    if trouble.signal is Signal.CRASH_LOOP or trouble.key == Work.RUN:
        lines += _last_outputs(list(alike)[:_MOST_OUTPUTS], output)
    lines.append(f"{words.remedy(trouble)} Nothing is cut or restarted for this.")
    command = words.look_command(trouble, name, policies[name], daemons[name]) if len(alike) == 1 else "nervous status"
    page = Page(paged.topic, "", "\n".join(lines), command, state=daemons[name].state, cause=trouble.cause or None)
    return _addressed(page, paged.named, paged.title)


def _last_outputs(names: list[str], output: Output) -> Iterator[str]:
    for name in names:
        if last := output(name).strip().splitlines()[-_MOST_OUTPUT_LINES // min(2, len(names)) :]:
            yield f"The last output of {name}:"
            yield from (f"  {one_line(redact(line), 300)}" for line in last)


def _over(paged: Paged, daemons: Mapping[str, Memory], policies: Mapping[str, Policy]) -> Page:
    signal = Signal(paged.signal)
    watched = any(name in policies and signal not in policies[name].muted for name in paged.named + paged.joined)
    why = words.OVER[signal] if watched else "it is no longer watched for this, and may still have the trouble"
    text = words.capitalised(why) if len(paged.named) == 1 else f"For each, {why}."
    if paged.joined:
        text += f" That includes {one_line(', '.join(paged.joined), 500)}, which had the same trouble later."
    if unsure := [name for name in paged.named if name in daemons and _is_still_near(paged, daemons[name])]:
        text += f" That is not yet known of {one_line(', '.join(unsure), 500)}, which will be paged if it goes on."
    page = Page("resolved", "", text, "nervous status", resolves=paged.topic)
    return _addressed(page, paged.named, f"no longer {paged.title}")


def _addressed(page: Page, names: list[str], title: str) -> Page:
    if len(names) == 1:
        return page._replace(title=f"{names[0]} is {title}", daemon=names[0])
    return page._replace(title=f"{len(names)} daemons are {title}", daemons=tuple(names))
