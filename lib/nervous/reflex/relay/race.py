"""A call's attempts: one that is passed on as it comes, or up to three that are held until one is whole."""

import asyncio
import time
from collections.abc import Callable, Iterable

import aiohttp

from nervous.reflex.core import hedge
from nervous.reflex.core.hedge import Phase, Verdict, Waiting
from nervous.reflex.relay.attempt import TURNED_AWAY, Attempt, State
from nervous.reflex.relay.bodies import Memory
from nervous.reflex.relay.client import Client
from nervous.reflex.relay.daemon import Daemon, Hedge
from nervous.reflex.relay.upstream import Destination

LOOK_EVERY_S = 1.0  # at the gate; a keep-alive is sent as often


class Race:
    def __init__(self, number: int, daemon: Daemon, client: Client, to: Destination, memory: Memory) -> None:
        self._number, self._daemon, self._client, self._to, self._memory = number, daemon, client, to, memory
        self.attempts: list[Attempt] = []
        self.holding = self.was_held = self.would_hedge = False
        self._tasks: dict[Attempt, asyncio.Task[None]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._kept_alive_at = time.monotonic()
        self._ping = b""

    async def run(self) -> Attempt:
        """The attempt to give the client. If all have failed, it is the one that says most about why."""
        repeatable = self._client.asked.repeatable
        if repeatable and self._daemon.may_act():
            self.holding = self.was_held = True
            chosen = await self._race()
            self.holding = False
            self.close(but=chosen)
            return chosen
        attempt = self._new_attempt()
        if repeatable:
            self.shadow()
        await attempt.open(self._send)
        return attempt

    def shadow(self) -> None:
        """Note the hedge that an armed relay would have sent by now, or look again later."""
        attempt, limits = self.attempts[0], self._daemon.limits
        if self.was_held or self.would_hedge or not self._daemon.is_relayed or attempt.outlasted(self._daemon.hold_s):
            return
        if attempt.state is State.RESET or attempt.is_worth_repeating:
            self.would_hedge = self._daemon.hedge(self._cause(), in_shadow=True)
        elif attempt.state is State.OPEN and not attempt.reader.reply.closed:
            if due_in_s := hedge.due_in_s(limits, self.waiting([attempt])):
                self._timer = asyncio.get_running_loop().call_later(min(due_in_s, LOOK_EVERY_S), self.shadow)
            else:
                self.would_hedge = self._daemon.hedge(self._cause(), in_shadow=True)

    def live(self) -> list[Attempt]:
        return [each for each in self.attempts if each.ended_at is None and each.state is not State.REFUSED]

    def waiting(self, attempts: Iterable[Attempt]) -> list[Waiting]:
        now = time.monotonic()
        alive_at = now if self._client.blocked else self._daemon.helper_busy_at if self._to.is_local else 0
        return [
            Waiting(
                each.phase,
                now - max(each.moved_at, alive_at),
                now - max(each.heard_at, alive_at),
                self._daemon.record_s(self._client.asked.model, each.phase),
            )
            for each in attempts
        ]

    def close(self, but: Attempt | None = None) -> None:
        if self._timer is not None:
            self._timer.cancel()
        for attempt in self.attempts:
            if attempt is not but:
                if task := self._tasks.pop(attempt, None):
                    task.cancel()
                if attempt.ended_at is None:
                    attempt.was_late = not hedge.due_in_s(self._daemon.limits, self.waiting([attempt]))
                attempt.close()

    async def _race(self) -> Attempt:
        self._start()
        while True:
            await self._wait()
            if not self._winner():
                await self._daemon.catch_up()
            if chosen := self._winner():
                return chosen
            if not self._daemon.may_act():
                return await self._let_go()
            verdict = self._daemon.decide(self._paced(), len(self.attempts))
            if verdict is Verdict.SEND and self._daemon.hedge(self._cause()):
                self._start()
            elif not self.live():
                return self._best_failure()
            await self._keep_alive(hopeful=verdict in (Verdict.WAIT, Verdict.SEND))

    async def _wait(self) -> None:
        """Until an attempt ends, another is due, or it is time to look at the gate."""
        if running := [self._tasks[each] for each in self.live()]:
            pause_s = min(hedge.due_in_s(self._daemon.limits, self._paced()) or LOOK_EVERY_S, LOOK_EVERY_S)
            done, _ = await asyncio.wait(running, timeout=pause_s, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()

    def _paced(self) -> list[Waiting]:
        """While an attempt lives, one that was refused holds back the next: the provider has asked for less."""
        live = self.live()
        return self.waiting([*live, *(each for each in self.attempts if live and each.state in TURNED_AWAY)])

    def _new_attempt(self) -> Attempt:
        asked, phase = self._client.asked, Phase.WHOLE
        if asked.streams:
            phase = Phase.THINKING if self._daemon.thinks(asked) else Phase.FIRST_TOKEN
        self.attempts.append(Attempt(self._client.kind, phase, self._memory))
        return self.attempts[-1]

    async def _send(self, on_progress: Callable[[], None]) -> aiohttp.ClientResponse:
        client = self._client
        body = client.body(on_progress)
        return await self._to.send(client.request.method, client.headers, body)

    def _start(self) -> None:
        async def run(attempt: Attempt) -> None:
            await attempt.open(self._send)
            await attempt.hold(self._daemon.hold_s)

        attempt = self._new_attempt()
        self._tasks[attempt] = asyncio.create_task(run(attempt))

    def _winner(self) -> Attempt | None:
        finished = [each for each in self.attempts if self._tasks[each].done()]
        for state in (State.WHOLE, State.RELEASED):
            if found := next((each for each in finished if each.state is state), None):
                return found
        if self.live() or self._client.begun:
            return None
        return next((each for each in reversed(self.attempts) if each.state in TURNED_AWAY), None)

    def _best_failure(self) -> Attempt:
        return next((each for each in reversed(self.attempts) if each.state is State.ERROR), self.attempts[-1])

    async def _let_go(self) -> Attempt:
        """The gate has closed on a held call. From here, its liveliest attempt is passed on as it comes."""
        if not self.live():
            return self._best_failure()
        chosen = max(self.live(), key=lambda each: each.moved_at)
        chosen.let_go, self.holding = True, False
        if chosen.response is not None:
            self._tasks[chosen].cancel()
        await asyncio.wait([self._tasks[chosen]])
        return chosen

    async def _keep_alive(self, *, hopeful: bool) -> None:
        """When nothing more can be done for a silent call, the client's own timeout is left to run."""
        since, client = self._kept_alive_at, self._client
        if time.monotonic() - since < LOOK_EVERY_S / 2:
            return
        self._kept_alive_at = time.monotonic()
        for attempt in self.live():
            ping = attempt.reader.keep_alive(client.request.headers)
            if not client.begun and attempt.response is not None and ping is not None:
                self._ping = ping
                await client.begin(attempt.response, as_it_came=False)
        if client.begun and (hopeful or any(each.heard_at > since for each in self.live())):
            await client.write(self._ping)

    def _cause(self) -> Hedge:
        last, model = self.attempts[-1], self._client.asked.model
        if last.state is State.RESET:
            cause = "reset"
        else:
            cause, last = ("error", last) if last.error and last.ended_at else ("stalled", (self.live() or [last])[-1])
        waited_s = round(time.monotonic() - last.moved_at, 1)
        return Hedge(self._number, model, self._to.peer, len(self.attempts) + 1, cause, last.phase, waited_s)
