"""Check the relay, and that each relayed daemon's calls really go through it."""

import time
from collections.abc import Iterator, Mapping

from nervous.common.home import Home
from nervous.common.host import environment_of
from nervous.common.times import format_duration
from nervous.operate.doctor.finding import Check, Finding
from nervous.reflex.actions.relay import can_relay
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.config.relayed import LOOPBACK, MARKER, ROUTE
from nervous.reflex.core.hedge import SHORT_HOLD_S
from nervous.reflex.keeper.client import known_relay_port
from nervous.reflex.sensors.relay import link, routes_folder
from nervous.reflex.store import audit, calls, codec
from nervous.reflex.store.database import Store

RELAY = Check("relay")
_DAY_S = 24 * 3600
_START_S = 5


def of_process(home: Home, fleet: Fleet) -> Iterator[Finding]:
    if not any(routes_folder(home, name).exists() for name in fleet.daemons):
        return
    try:
        answers = _health(home)
    except OSError as error:
        yield RELAY.problem(
            f"The relay does not answer ({error}), so calls wait", "Kill it: the keeper starts another."
        )
        return
    if not answers:
        fix = f"Run `nervous tick`, which starts it. If it ends again, see {home.logs / '.relay.log'}."
        yield RELAY.problem("The relay is not running, so no relayed daemon's call is answered", fix)
        return
    health = answers[-1]
    yield RELAY.ok(f"The relay is pid {health.pid}, on port {known_relay_port(home)}")
    if health.store_trouble:
        message = f"The relay cannot record calls, though it still carries them: {health.store_trouble}"
        yield RELAY.warning(message, "Mend that, and it stores what it has kept.")
    if health.dropped_records:
        message = f"{health.dropped_records} calls went unrecorded while the database could not be written"
        yield RELAY.warning(
            message, f"Totals are short by that many. `kill {health.pid}` clears this, and loses no call."
        )


def of_daemon(home: Home, daemon: Daemon, members: Mapping[int, int]) -> Iterator[Finding]:
    """`members` is its process tree, and is empty if it is not running."""
    if not (daemon.policy.relayed and members):
        return
    check, environments = RELAY.about(daemon.name), [each for each in map(environment_of, members) if each]
    with Store.read(home) as store:
        today = calls.totals(store, time.time() - _DAY_S).get(daemon.name, calls.Totals())
        latest = list(calls.read(store, daemon.name, newest_first=True, limit=100))
        held = list(
            audit.entries(store, daemon=daemon.name, kinds=["hold_shortened"], since=time.time() - SHORT_HOLD_S)
        )
    if environments and (astray := _astray(home, daemon, environments)):
        yield astray
    elif today.calls:
        is_armed = "armed" in link.ask(home, ask="mode", daemon=daemon.name).values()
        how = "a hung one is sent again" if is_armed else "they are only passed on until it is armed and not paused"
        yield check.ok(f"{today.calls} of its calls went through the relay in the last day, and {how}")
    else:
        yield check.ok(
            "It is pointed at the relay, but no call has come in the last day. If it has made some, an address in its"
            " code or its own settings wins over the environment"
        )
    if held and held[-1].data["hold_s"] < daemon.policy.thresholds.hold_for_s:
        hold = format_duration(held[-1].data["hold_s"])
        message = f"It hung up on a held reply, so its replies are protected only for their first {hold}"
        yield check.warning(message, "Raise its client's timeout, or set `hold_for` below that.")
    if sum(not each.repeatable for each in latest) > len(latest) / 2:
        yield check.warning(
            "Most of its latest calls could not be sent twice, so a hang in one is only cut, after `freeze_after`",
            "Only plain generation is protected: see docs/relay.md for the tools and fields that rule it out.",
        )
    if daemon.policy.thresholds.token_budget and today.uncounted > today.calls / 2:
        yield check.warning(
            f"`token_budget` misses {today.uncounted} of its last {today.calls} calls, whose replies had no usage",
            "Have it ask for usage: `stream_options.include_usage`, or `stream_usage=True` in LangChain.",
        )


def _health(home: Home) -> list[link.Health]:
    """A relay that has only just been started is given a moment."""
    deadline = time.monotonic() + _START_S
    while not (answers := link.ask(home, ask="health")) and time.monotonic() < deadline:
        time.sleep(0.2)
    return [codec.load(link.Health, each) for each in answers.values()]


def _astray(home: Home, daemon: Daemon, environments: list[dict[str, str]]) -> Finding | None:
    check, name = RELAY.about(daemon.name), daemon.name
    how = f"Give it the output of `nervous relay env {name}`, and restart it."
    fix = f"Run `nervous restart {name}`." if daemon.start else how
    addresses = [value for each in environments for key, value in each.items() if key != MARKER and ROUTE.search(value)]
    if any(f"{LOOPBACK}:{known_relay_port(home)}/" not in each for each in addresses):
        return check.problem("It is pointed at a port that is no longer the relay's", fix)
    if addresses:
        return None
    if not any(can_relay(daemon, each) for each in environments):
        fix = "Set the base URL that it reads, such as OPENAI_BASE_URL, to its `model`, and restart it."
    return check.warning(
        "It has `relay: true`, but its process is not pointed at the relay, so a hung call is lost", fix
    )
