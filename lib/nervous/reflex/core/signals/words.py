"""The signals in sentences: what is wrong, what to do about it, and that it is over."""

from signal import Signals

from nervous.common.text import one_line
from nervous.common.times import format_duration
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import Policy, Signal
from nervous.reflex.core.reading import Exit, Work
from nervous.reflex.core.signals import waits
from nervous.reflex.core.signals_memory import NO_CONNECTION, RETRANSMITTING, SILENT, Trouble

# To follow "NAME is" or "20 daemons are".
TITLES = {
    Signal.FAILING: "failing",
    Signal.CRASH_LOOP: "in a crash loop",
    Signal.STUCK_TOOL: "stuck on a tool",
    Signal.DEAF: "deaf",
    Signal.EXPECTED_WORK: "late with its work",
    Signal.RUNAWAY: "running away",
    Signal.UNWATCHED: "waiting on an address that is not watched",
}
OVER = {
    Signal.FAILING: "its work is succeeding again",
    Signal.CRASH_LOOP: "it has stayed up",
    Signal.STUCK_TOOL: "it is no longer waiting for that tool",
    Signal.DEAF: "it has been heard from or has connected again, or it was restarted",
    Signal.EXPECTED_WORK: "it has got work done",
    Signal.RUNAWAY: "that turn has ended, or its tokens are within their budget",
    Signal.UNWATCHED: "it is no longer waiting there",
}
_DEAF = {
    NO_CONNECTION: "it has had no connection to {key} for {age}, so messages cannot reach it",
    RETRANSMITTING: "its channel {key} has stopped acknowledging what it sends, and has been silent for {age}",
    SILENT: "its channel {key} had a steady rhythm, and it has read nothing from it for {age}",
}
_MOST_ADDRESSES = 5
# These say why work is overdue, so the rulebook's own page and item add nothing to them.
CAUSES = (Signal.FAILING, Signal.STUCK_TOOL, Signal.DEAF)


def title(trouble: Trouble) -> str:
    """To follow "NAME is". It is the same for all the daemons that have one cause."""
    words, cause = TITLES[trouble.signal], one_line(trouble.cause, 100)
    match trouble.signal:
        case Signal.UNWATCHED if trouble.key in waits.DOUBTED:
            return "silent on a connection that may be a hung call"
        case Signal.FAILING | Signal.UNWATCHED:
            return f"{words}: {cause}"
        case Signal.STUCK_TOOL:
            return f"stuck on the tool `{cause}`"
        case Signal.RUNAWAY if trouble.key == waits.TOKEN_BUDGET:
            return "over the token budget"
    return words


def sentence(policy: Policy, memory: Memory, trouble: Trouble) -> str:
    limits, age, cause = policy.thresholds, format_duration(trouble.age_s), one_line(trouble.cause, 300)
    match trouble.signal:
        case Signal.FAILING:
            return _failing(trouble, age, cause)
        case Signal.CRASH_LOOP:
            window, last = format_duration(limits.budget.window_s), memory.reading.exit
            said = (
                f"it has died and been started again {trouble.amount} times (budget {limits.budget.restarts}/{window})"
            )
            return said + (f"; the last time, it {exited(last)}" if last else "")
        case Signal.STUCK_TOOL:
            return f"the model asked for the tool `{cause}` {age} ago, and no result has come"
        case Signal.DEAF:
            return _DEAF[trouble.cause].format(key=trouble.key, age=age)
        case Signal.EXPECTED_WORK:
            return f"it has got no work done for {age} (expect_every {format_duration(trouble.due_s or 0)})"
        case Signal.RUNAWAY if trouble.key == waits.TOKEN_BUDGET:
            budget = limits.token_budget
            allowed = f" (token_budget {budget.restarts}/{format_duration(budget.window_s)})" if budget else ""
            return f"it has used {trouble.amount:,} tokens{allowed}"
        case Signal.RUNAWAY:
            used = f"has used {trouble.amount:,} tokens" if trouble.amount else "its tokens are not recorded"
            return f"one turn has gone on for {age}, and {used}"
        case Signal.UNWATCHED if trouble.key in waits.DOUBTED:
            return one_line(trouble.cause, 600)
        case Signal.UNWATCHED:
            return f"a request to {cause}, which is not in its `model`, has had no answer for {age}"


def _failing(trouble: Trouble, age: str, cause: str) -> str:
    count, last = trouble.amount, trouble.last
    work, where = (last.work, last.where and f" to {last.where}") if last else (Work.CALL, "")
    if work is Work.CONNECT:
        return f"no connection{where} has opened for {age}: {cause}"
    if work is Work.CALL:
        return f"every call{where} has failed for {age} ({count:,} {'try' if count == 1 else 'tries'}): {cause}"
    if count == 1:
        return f"its last {work} failed {age} ago, and nothing has succeeded since: {cause}"
    return f"its last {count:,} {work}s have failed: {cause}"


def exited(how: Exit) -> str:
    if how.signal is None:
        return f"exited with status {how.status}"
    return f"was killed by {next((each.name for each in Signals if each == how.signal), f'signal {how.signal}')}"


def remedy(trouble: Trouble) -> str:
    """What a person should do."""
    match trouble.signal:
        case Signal.FAILING:
            return f"{_cure(trouble)} This clears with its next success."
        case Signal.CRASH_LOOP:
            return "Another restart will not help. Repair what its output shows."
        case Signal.STUCK_TOOL:
            return "Look at that tool, or at its MCP server. A restart ends the wait, and loses the turn."
        case Signal.DEAF if trouble.cause == SILENT:
            return "The connection is half open, or its loop is wedged: a snapshot shows which. A restart cures both."
        case Signal.DEAF:
            return "Check the network. If that is well, its loop is wedged or has given up, and a restart cures it."
        case Signal.EXPECTED_WORK:
            return (
                "Check that its schedule still fires, and that work still reaches it."
                " A short run can go unseen: `nervous doctor` says how to have cron record each."
            )
        case Signal.RUNAWAY if trouble.key == waits.TOKEN_BUDGET:
            return (
                "An armed relay refuses its calls until there is room. See what it spends on, or raise `token_budget`."
            )
        case Signal.RUNAWAY:
            return "See what it is doing. A restart ends the turn. If such turns are wanted, raise `runaway_after`."
        case Signal.UNWATCHED if trouble.key == waits.DOUBTED_CALL:
            return "If someone is waiting on it, their answer is lost unless it is asked for again."
        case Signal.UNWATCHED if trouble.key == waits.DOUBTED_SESSION:
            return "A session or a tunnel is often quiet, so this is paged once for each process."
        case Signal.UNWATCHED:
            return "If that is its provider, put the address in `model`. Until then a hang there is not recovered."


def _cure(trouble: Trouble) -> str:
    last = trouble.last
    if last is None or last.work is Work.RUN:
        return "Repair what its output shows."
    if last.status in (401, 403) or any(word in last.error.lower() for word in ("auth", "api key", "api_key", "login")):
        return "Renew its key or login: a restart alone will not help."
    if last.status == 404:
        return "Check the model's name and address."
    if waits.is_lasting(last):
        return "Top up the account, or raise its quota: a restart will not help."
    if last.work is Work.CONNECT or (last.status is None and last.work is Work.CALL):
        return "Check the network, the firewall and the provider's address."
    if last.status in (400, 413, 422):
        return "The provider refuses what it sends. Check its model's name, and whether its context has grown too long."
    return "Check the provider's status page, and the account's limits."


def restart_cures(trouble: Trouble) -> bool:
    if trouble.signal is Signal.DEAF:
        return trouble.cause == SILENT
    return trouble.signal in (Signal.STUCK_TOOL, Signal.RUNAWAY) and trouble.key != waits.TOKEN_BUDGET


def look_command(trouble: Trouble, name: str, policy: Policy, memory: Memory) -> str:
    """The command that shows most about it."""
    if trouble.signal in (Signal.STUCK_TOOL, Signal.DEAF) and (instance := memory.reading.instance):
        return f"nervous snapshot --pid {instance.pid}, then nervous restart {name}"
    if policy.relayed and trouble.signal in (Signal.FAILING, Signal.RUNAWAY):
        return f"nervous calls {name}"
    return f"nervous explain {name}"


def capitalised(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:].rstrip('.')}."


def standing(policy: Policy, memory: Memory, signal: Signal) -> tuple[str, str]:
    """How near the signal is, in a word, and what it has seen. The word is raised, timing, clear or muted."""
    if signal in policy.muted:
        return "muted", "it is in `mute`"
    troubles = [each for each in memory.watch.troubles if each.signal is signal]
    if not troubles:
        return "clear", _when_clear(policy, memory, signal)
    worst = max(troubles, key=lambda each: (each.raised, each.age_s))
    said = sentence(policy, memory, worst)
    if worst.raised:
        return "raised", said
    return "timing", said + (f"; it pages at {format_duration(worst.due_s)}" if worst.due_s else "")


def _when_clear(policy: Policy, memory: Memory, signal: Signal) -> str:
    watch = memory.watch
    match signal:
        case Signal.FAILING if policy.relayed:
            return "no call is failing"
        case Signal.FAILING:
            return "no failure has been seen; only the relay or a transcript shows a call's status"
        case Signal.CRASH_LOOP:
            window = format_duration(policy.thresholds.budget.window_s)
            return f"restarts by its own manager in the last {window}: {sum(each.amount for each in watch.crashes)}"
        case Signal.STUCK_TOOL:
            return "no tool is known to be awaited"
        case Signal.DEAF:
            steady = ", ".join(each.address for each in watch.rhythms if each.period_s)
            return f"it hears steadily from {steady}" if steady else "no channel has a steady rhythm"
        case Signal.EXPECTED_WORK:
            return "it has no `expect_every`"
        case Signal.RUNAWAY:
            return "no turn is known to be open"
        case Signal.UNWATCHED:
            return unwatched(memory) or "it is not waiting on an address outside its `model`"


def listed(policy: Policy, memory: Memory) -> list[dict[str, object]]:
    """Its raised signals, as `--json` gives them."""
    return [
        {"signal": each.signal, "cause": each.cause, "text": sentence(policy, memory, each), "for_s": each.age_s}
        for each in memory.watch.raised
    ]


def evidence(policy: Policy, memory: Memory) -> str:
    """Its raised signals, each once. Empty if it has none."""
    first = {each.signal: each for each in reversed(memory.watch.raised)}
    return "; ".join(sentence(policy, memory, each) for each in reversed(first.values()))


def unwatched(memory: Memory) -> str:
    """Empty once a call has been seen at `model`."""
    if memory.watch.call_seen or not memory.reading.unwatched:
        return ""
    addresses = list(dict.fromkeys(each.address for each in memory.reading.elsewhere))[:_MOST_ADDRESSES]
    return "no call has been seen at its `model` yet" + (f"; it waits on {', '.join(addresses)}" if addresses else "")
