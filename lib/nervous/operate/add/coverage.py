"""What an entry lets the supervisor see and do, and what it does not, in sentences for the operator."""

from collections.abc import Iterator
from typing import NamedTuple

from nervous.common.times import format_duration
from nervous.operate.add.draft import EntryDraft
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.config.products import PRODUCTS, Product
from nervous.reflex.core.policy import Remedy, Response, State
from nervous.reflex.core.signals.waits import LEARNING_MULTIPLE
from nervous.reflex.sensors.discovery.models import find
from nervous.reflex.sensors.sockets import borrow

_RESTARTS = {
    Remedy.NONE: "It is paged about and never killed, since nothing says how to start it.",
    Remedy.START: "It is ended and started again if it stays hung, and started if it has crashed.",
    Remedy.MANAGER: "Its manager restarts it if it stays hung.",
    Remedy.END: "A run that stays hung is ended. Nothing else is signalled, and nothing is started.",
}


class Coverage(NamedTuple):
    sees: list[str]
    cannot_see: list[str]
    once_armed: list[str]

    def text(self) -> str:
        parts = zip(("nervous can see:", "It cannot see:", "Once it is armed:"), self, strict=True)
        return "\n".join(line for title, items in parts if items for line in (title, *(f"  - {i}" for i in items)))


def coverage(daemon: Daemon, pid: int | None, draft: EntryDraft, *, records_exits: bool = False) -> Coverage:
    """`daemon` is the draft as the supervisor reads it, and `pid` is its running process."""
    product = PRODUCTS.get(str(draft.keys.get("product")))
    knows_exits = records_exits or daemon.found_by in (FoundBy.UNIT, FoundBy.CONTAINER)
    return Coverage(
        [*_sees(daemon, knows_exits=knows_exits)],
        [*_cannot_see(daemon), *_cannot_see_of_a_job(daemon, knows_exits=knows_exits)],
        [*_cutting(daemon, pid), *_restarting(daemon, product)],
    )


def _sees(daemon: Daemon, *, knows_exits: bool) -> Iterator[str]:
    limits = daemon.policy.thresholds
    silence, pings = format_duration(limits.freeze_after_s), format_duration(limits.pings_deadline_s)
    where = ", ".join(map(str, daemon.model)) or "its model"
    if daemon.loop:
        yield "That its loop has ended."
    elif not daemon.job:
        yield "A crash, or a crash loop."
    if daemon.policy.relayed:
        yield f"Each call to {where} that goes through the relay: its status, its tokens, and whether it stalls."
        yield "That every call fails, as with an expired key; a tool that never returns; and a turn that never ends."
    elif daemon.policy.watches_calls:
        yield f"A call to {where} that brings nothing for {silence}, or only pings for {pings}."
    if daemon.transcript:
        yield "A turn in its transcript that goes unanswered, fails, never ends, or waits for a stuck tool."
    if daemon.inbox or daemon.probes:
        yield f"Work that waits while it shows no sign of life for {silence}."
    if daemon.job:
        yield f"A run that shows no sign of life for {silence}." + " Three runs in a row that fail." * knows_exits
    if limits.expect_every_s:
        yield f"That it has got no work done for {format_duration(limits.expect_every_s)}."
    if daemon.channels:
        yield f"That its connection to {', '.join(map(str, daemon.channels))} is lost, or has lost its rhythm."
    if daemon.channels_auto:
        learning = format_duration(LEARNING_MULTIPLE * limits.freeze_after_s)
        yield f"That a chat connection has gone silent, once it has shown a steady rhythm for {learning}."


def _cannot_see(daemon: Daemon) -> Iterator[str]:
    policy = daemon.policy
    if not policy.sees_work:
        yield "A hang: nothing shows its work. Set `model` to the URL that it calls."
        return
    if not policy.watches_calls:
        yield "Its model calls, so a hung one can hide behind its other activity. Set `model` to the URL that it calls."
        return
    if daemon.model:
        yield "Calls to any other address. If its code chooses one, add that to `model`."
    if not (policy.relayed or daemon.transcript):
        yield "That its calls are refused, as with an expired key, or that a tool is stuck. The relay sees those."
    if not _has_a_work_sensor(daemon):
        yield "A hang outside a model call, or work that it never picks up. For those, add `pending_command`."
    if not (policy.relayed or _has_a_work_sensor(daemon)):
        yield "Whether a quiet connection in Node or asyncio is a stalled call, or idle. That makes it UNKNOWN."


def _has_a_work_sensor(daemon: Daemon) -> bool:
    return bool(daemon.job or daemon.transcript or daemon.inbox or daemon.probes)


def _cannot_see_of_a_job(daemon: Daemon, *, knows_exits: bool) -> Iterator[str]:
    if daemon.job and not knows_exits:
        yield "A run's exit status" + ("." if daemon.transcript else ", or a run that falls between two looks.")
    if daemon.job and not daemon.policy.thresholds.expect_every_s:
        yield "A run that never begins. For that, set `expect_every`."


def calls_are_hidden(daemon: Daemon, pid: int | None) -> bool:
    """Whether they all go by a proxy or a WebSocket, with nothing to say when one is waiting."""
    if daemon.policy.relayed or _has_a_work_sensor(daemon) or not daemon.model:
        return False
    found = find(pid) if pid else None
    return all(each.shared or (found and each.port and found.is_proxied(*each[:2])) for each in daemon.model)


def _cutting(daemon: Daemon, pid: int | None) -> Iterator[str]:
    policy, limits = daemon.policy, daemon.policy.thresholds
    if policy.relayed:
        yield (
            f"A call that goes {format_duration(limits.hedge_after_s)} without a token is sent again, and the first"
            " whole reply wins. A model that thinks, and a call that does not stream, get longer."
        )
    if not policy.watches_calls:
        return
    if not policy.cuts:
        frozen = [branch.responses for branch in policy.branches if branch.state is State.FROZEN]
        wanted = ", ".join([Response.CUT, *(frozen[0] if frozen else [Response.PAGE])])
        yield f"A hung call is not cut. To allow that, write `do: [{wanted}]` in the FROZEN branch of rulebook.yaml."
    elif policy.relayed:
        yield "A call that hangs on every attempt is cut, and the process lives on."
    elif calls_are_hidden(daemon, pid):
        yield "A call through a proxy or on a WebSocket is not cut, since it looks just like an idle connection."
    elif pid is not None and (why := borrow.obstacle(pid)):
        yield f"A hung call cannot be cut, since {why}."
    else:
        yield "A hung call is cut, and the process lives on. Its answer is lost unless the client asks again."


def _restarting(daemon: Daemon, product: Product | None) -> Iterator[str]:
    yield _RESTARTS[daemon.policy.remedy]
    if product and daemon.policy.remedy in (Remedy.START, Remedy.MANAGER):
        if product.sessions and daemon.policy.remedy is Remedy.MANAGER:
            yield "Its manager's command is not ours to change, so the turn that was under way is lost."
        else:
            yield product.after_restart + " `resume: false` turns that off." * daemon.resume
