"""`nervous restart`. The supervisor carries it out, so it takes the same path as a restart after a hang."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.reflex.store import audit, controls, order_locks
from nervous.reflex.store.audit import Entry
from nervous.reflex.store.database import Store
from nervous.reflex.store.order_locks import Order
from nervous.reflex.supervisor import run

_POLL_S = 0.1
_OWN_CYCLE_S = 0.5
_TAKE_UP_S = 120
ENDINGS = ("verified", "work_lost", "restart_failed", "restart_abandoned", "declined")


def rehearse(home: Home, store: Store, name: str, by: str, verify_s: float) -> Iterator[Entry]:
    """Yield the daemon's log entries as they are written, up to one of ENDINGS or `verify_s` after the new start.

    The order stands only while we hold its lock, so if we die before the first signal, no signal is sent.
    """
    if controls.of(store, name).stopped_at is not None:
        raise NervousError(f"{name} was stopped with `nervous stop`. Run `nervous start {name}`.")
    if order_locks.is_held(home, Order.RESTART, name):
        raise NervousError(f"{name} was not restarted: a restart is already under way.")
    with ExitStack() as stack:
        order = stack.enter_context(ExitStack())
        order.enter_context(order_locks.hold(home, Order.RESTART, name))
        with store.transaction():
            seq = asked_seq = audit.append(store, "restart_requested", name, data={"by": by})
            stack.callback(controls.drop_request, store, controls.request(store, controls.Ask.RESTART, name))
        run.wake(home)
        asked_at_s, started_at_s = time.monotonic(), None
        cycle: Callable[[], None] | None = None
        while started_at_s is None or time.monotonic() - started_at_s < verify_s:
            if cycle is None:  # with no `watch`, or between the runs of a timer, we run the cycles ourselves
                with suppress(run.AlreadyRunning):
                    cycle = stack.enter_context(run.ticking(home, None))
            if cycle is not None:
                with _interrupt_deferred(order.close):
                    cycle()
            for entry in list(audit.entries(store, daemon=name, after_seq=seq)):
                seq = entry.seq
                yield entry
                if entry.kind in ENDINGS:
                    return
                if entry.kind == "restart":
                    started_at_s = time.monotonic()
                    order.close()
            if seq == asked_seq and time.monotonic() - asked_at_s > _TAKE_UP_S:
                raise NervousError("The supervisor did not take up the request. Run `nervous doctor`.")
            time.sleep(_OWN_CYCLE_S if cycle else _POLL_S)


@contextmanager
def _interrupt_deferred(withdraw: Callable[[], None]) -> Iterator[None]:
    """On Ctrl-C, withdraw the order but finish the cycle, so that a daemon that we have killed is started again.

    A second Ctrl-C is not deferred.
    """
    interrupted = False

    def handle(*_: object) -> None:
        nonlocal interrupted
        if interrupted:
            raise KeyboardInterrupt
        interrupted = True
        withdraw()

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {each: signal.signal(each, handle) for each in numbers if signal.getsignal(each) is not signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if interrupted:
        raise KeyboardInterrupt
