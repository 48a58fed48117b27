import functools
import os
import sys
from collections.abc import Iterator, Sequence

import click

from nervous.cli.commands._shared import chosen, complete_name, reflex_home
from nervous.cli.commands.incident import print_incidents
from nervous.cli.output import say, warn
from nervous.common.errors import NervousError
from nervous.common.host import read_stat
from nervous.common.text import listed, one_line
from nervous.common.times import format_duration
from nervous.operate import readiness
from nervous.operate.control import person, proofs
from nervous.reflex.config import arming
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.config.settings import load_fleet
from nervous.reflex.core.policy import Policy, Remedy
from nervous.reflex.core.reading import Instance
from nervous.reflex.core.signals.words import unwatched
from nervous.reflex.paging import page, pagers
from nervous.reflex.paging.page import Page
from nervous.reflex.sensors.sockets import borrow
from nervous.reflex.store import chain, controls
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor import run


@click.command("arm")
@click.argument("name", nargs=-1, required=True, metavar="NAME...", shell_complete=complete_name)
@click.option("--yes", "-y", is_flag=True, help="Do not ask. Every check is still made.")
@click.option("--now", is_flag=True, help="Skip the soak of these daemons, and nothing else. The log records it.")
def command(name: Sequence[str], yes: bool, now: bool) -> None:
    """Let the reflex act on these daemons: send a stalled call again, cut a hung one, and restart them.

    It shows each one's shadow record. The soak must be served, and each shadow verdict reviewed; if any daemon is not
    ready, none is armed. It then proves the kill switch on a throwaway process and sends one test page.

    If you change an armed daemon's settings, it goes back to shadow mode until you arm it again.
    """
    home = reflex_home()
    fleet = load_fleet(home)
    names = chosen(fleet, name)
    with Store.open(home) as store:
        person.require(home, fleet, store, "arm")
        records = {each: readiness.shadow_record(store, each) for each in names}
        for each, record in records.items():
            _show(fleet, each, record)
        _require_ready(store, fleet, names, skip_soak=now)
        if not yes and not sys.stdin.isatty():
            raise NervousError("Arming must be confirmed. Run this on a terminal, or give --yes.")
        proofs.prove_kill_switch(home)
        say("The kill switch works: with STOP a throwaway process outlived a KILL, and without it, it did not.")
        _test_page(store, fleet, names)
        if not yes:
            click.confirm(f"Arm {', '.join(names)}?", abort=True)
        with store.transaction():
            for each, record in records.items():
                controls.arm(store, each, arming.digest(fleet, each), _facts(fleet, record, now=now))
    run.wake(home)
    for each, record in records.items():
        powers = _powers(fleet.daemon(each).policy, record)
        say(
            f"{each} is armed, for up to {powers}."
            if powers
            else f"{each} is armed, but nothing can be done for it yet."
        )
    if os.path.lexists(home.stop):
        warn("The kill switch (STOP) is on, so nothing is restarted until `nervous-stop off`.")


def _facts(fleet: Fleet, record: readiness.ShadowRecord, *, now: bool) -> dict[str, object]:
    facts = {"by": person.name(), "soak_s": fleet.soak_s, "observed_s": round(record.observed_s, 1)}
    skipped = {"soak_skipped": True} if now and record.observed_s < fleet.soak_s else {}
    return {**facts, "reviewed": [each.id for each in record.verdicts], **skipped}


def _why_no_cut(policy: Policy, record: readiness.ShadowRecord) -> str | None:
    """The relay needs no permission to cut. For a socket, the running process shows whether we have it."""
    instance = record.memory.reading.instance
    return _obstacle(instance) if instance and policy.cuts and not policy.relayed else None


@functools.cache  # a refused probe is written to the kernel's log
def _obstacle(instance: Instance) -> str | None:
    stat = read_stat(instance.pid)
    return borrow.obstacle(instance.pid) if stat and stat.start_ticks == instance.start_ticks else None


def _powers(policy: Policy, record: readiness.ShadowRecord) -> str:
    limits, budgets = policy.thresholds, {}
    if policy.relayed:
        budgets["second attempts"] = limits.hedge_budget
    if policy.cuts and not _why_no_cut(policy, record):
        budgets["cuts"] = limits.cut_budget
    if policy.remedy is not Remedy.NONE:
        budgets["ended runs" if policy.remedy is Remedy.END else "restarts"] = limits.budget
    return listed([f"{it.restarts} {what} in {format_duration(it.window_s)}" for what, it in budgets.items()])


def _show(fleet: Fleet, name: str, record: readiness.ShadowRecord) -> None:
    policy, relayed = fleet.daemon(name).policy, record.relayed
    spent = ", ".join(f"{state} {format_duration(seconds)}" for state, seconds in record.by_state_s.items())
    say(f"The shadow record of {name}:")
    say(f"  observed for {format_duration(record.observed_s)}, and the soak is {format_duration(fleet.soak_s)}")
    say(f"  {spent or 'no readings'}")
    say(
        f"  longest silence {format_duration(record.longest_silence_s)},"
        f" and freeze_after is {format_duration(policy.thresholds.freeze_after_s)}"
    )
    if policy.relayed:
        hedged = f", and {relayed.hedges:,} were made while it was armed" if relayed.hedges else ""
        say(f"  relayed calls: {relayed.calls:,}; would have had a second attempt: {relayed.would_hedge:,}{hedged}")
    say(f"  would have been cut or restarted: {len(record.verdicts)}")
    if record.verdicts:
        print_incidents(record.verdicts)
    if powers := _powers(policy, record):
        say(f"  once armed, the reflex may make up to {powers}")
    if policy.relayed and policy.thresholds.hold_for_s:
        say(
            "  its replies will arrive in one piece, not as a stream: each is held until it is whole, for up to"
            f" {format_duration(policy.thresholds.hold_for_s)} (`nervous set {name} hold_for=0s` turns that off)"
        )
    for warning in _blind_spots(name, policy, record):
        warn(warning)


def _blind_spots(name: str, policy: Policy, record: readiness.ShadowRecord) -> Iterator[str]:
    if not policy.sees_work:
        yield f"Hangs of {name} cannot be seen, since nothing says what is waiting for it. Only a crash restarts it."
    if policy.watches_calls and not record.relayed.calls and (record.memory.state is None or unwatched(record.memory)):
        yield (
            f"No call of {name} has ever been seen. If it has made one, `model` names the wrong address, and a hung"
            " call will be missed. See `nervous doctor`."
        )
    elif policy.relayed and not (record.relayed.calls or record.memory.reading.relayed):
        yield (
            f"No call of {name} has come through the relay. One that goes round it gets no second attempt."
            " See `nervous doctor`."
        )
    if why := _why_no_cut(policy, record):
        yield f"The calls of {name} cannot be cut: {why.rstrip('.')}."


def _require_ready(store: Store, fleet: Fleet, names: Sequence[str], *, skip_soak: bool) -> None:
    chain.verify(store)  # all of it, so that the check below does not go by an earlier one
    found = {name: readiness.obstacles(store, fleet, name, skip_soak=skip_soak, tests_pagers=True) for name in names}
    lines = []
    for name, obstacles in found.items():
        if obstacles:
            lines += [f"{name} cannot be armed yet.", *(f"  - {each.text}" for each in obstacles)]
    if lines:
        if ready := [name for name in names if not found[name]]:
            words = " ".join(ready) + " --now" * skip_soak
            lines.append(f"Nothing was armed. To arm those that are ready: `nervous arm {words}`.")
        raise NervousError("\n".join(lines))


def _test_page(store: Store, fleet: Fleet, names: Sequence[str]) -> None:
    only = names[0] if len(names) == 1 else None
    subject = f"{only} is" if only else f"{len(names)} daemons are"
    text = f"Pages about {'it' if only else one_line(', '.join(names), 1000)} will come this way."
    test = Page("test", f"Test page: {subject} being armed", text, "nothing", only)
    failures = {pager: why for pager, why in proofs.try_pagers(fleet.pagers, test).items() if why}
    if failures:
        said = "; ".join(f"the pager ({pagers.name_of(pager)}) {why}" for pager, why in failures.items())
        raise NervousError(f"Nothing was armed, since the test page was not delivered: {said}.")
    page.log(store, test.as_json(), queue=False)
    say("The test page was delivered.")
