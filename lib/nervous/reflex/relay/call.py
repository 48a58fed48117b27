"""One call through the relay: read the request, let its attempts run, give the client one of them, and record it."""

import time

from aiohttp import web

from nervous.reflex.core import hedge
from nervous.reflex.core.hedge import Phase
from nervous.reflex.core.reading import RelayedCall, Result, Work
from nervous.reflex.relay.attempt import TURNED_AWAY, Attempt, State
from nervous.reflex.relay.bodies import REPLY_LIMIT_BYTES, Decoder, Memory, Unreadable
from nervous.reflex.relay.client import PIECE_BYTES, Client, refusal
from nervous.reflex.relay.daemon import ANSWERS, CUT, Daemon
from nervous.reflex.relay.race import Race
from nervous.reflex.relay.upstream import Destination
from nervous.reflex.store import calls
from nervous.reflex.store.calls import Ending, Outcome

_SLOW_WRITE_S = 0.1


class Call:
    def __init__(self, number: int, daemon: Daemon, client: Client, to: Destination, memory: Memory) -> None:
        self.id, self.daemon, self.client, self.to = number, daemon, client, to
        self.race = Race(number, daemon, client, to, memory)
        self._began_at = time.monotonic()
        self._chosen: Attempt | None = None
        self._outcome, self._error = Outcome.ABANDONED, ""
        self._incident: int | None = None

    async def serve(self) -> web.StreamResponse:
        """It is cancelled if the client leaves."""
        try:
            await self.client.read()
            await self.daemon.catch_up()
            if self.client.kind and (wait_s := self.daemon.tokens_allowed_in_s()):
                message = f"{self.daemon.name} has spent its token_budget"
                self._refuse(429, "token_budget", message).headers["Retry-After"] = str(wait_s)
            else:
                self.daemon.turns.note_request(self.client.asked)
                self._chosen = await self.race.run()
                await self._respond(self._chosen)
        except ConnectionError:  # only the client's connection raises this
            pass
        except Exception:
            self._outcome, self._error = Outcome.LOST, "relay failed"
            raise
        finally:
            try:
                await self._learn_why_refused()
            finally:
                self._finish()
        return self.client.response

    def reading(self) -> RelayedCall:
        race = self.race
        live = race.live() or [each for each in race.attempts if each is self._chosen]
        waiting = race.waiting(live)
        return RelayedCall(
            self.id,
            self.to.peer,
            age_s=round(time.monotonic() - self._began_at, 3),
            silence_s=round(min((each.silence_s for each in waiting), default=0), 3),
            stalled_s=round(min((each.stalled_s for each in waiting), default=0), 3),
            replied=any(each.first_token_at for each in live),
            attempts=len(race.attempts),
            may_hedge=race.holding and len(race.attempts) < hedge.MOST_ATTEMPTS and self.daemon.has_hedges_left(),
            retry_of=self.daemon.retry_of(self.client.fingerprint),
        )

    def cut(self, stalled_s: float, incident: int | None) -> bool:
        """False if it has moved since it was seen stalled for this long."""
        if self.reading().stalled_s < stalled_s:
            return False
        self._outcome, self._error, self._incident = Outcome.LOST, CUT, incident
        self.client.break_off(at_once=True)
        return True

    async def _respond(self, attempt: Attempt) -> None:
        client, response = self.client, attempt.response
        if attempt.state is State.UNREACHABLE and not client.begun:
            self._refuse(502, attempt.error, f"{self.to.peer} cannot be reached: {attempt.error}")
            return
        if response is None or attempt.state in (State.RESET, State.ERROR) or not client.can_take(response):
            await self._fail(attempt)
            return
        client.drop_body()
        # Headers that were sent early promised a body that is not compressed.
        decoder = Decoder(response.headers if client.begun else {}, REPLY_LIMIT_BYTES)
        if not client.begun:
            self.to.note_referral(response.headers)
            await client.begin(response, as_it_came=True)
        try:
            await self._pass_on(attempt, decoder)
        except Unreadable:
            attempt.state = State.RESET
        if attempt.state is not State.WHOLE:
            self._outcome, self._error = Outcome.LOST, attempt.error or "reset"
        if attempt.state is State.WHOLE or (attempt.ended_cleanly and not self.race.was_held):
            await client.response.write_eof()
        else:
            client.break_off()

    async def _pass_on(self, attempt: Attempt, decoder: Decoder) -> None:
        for at in range(0, len(attempt.held), PIECE_BYTES):
            await self._write(attempt, decoder.decode(bytes(attempt.held[at : at + PIECE_BYTES])))
        while True:
            attempt.passed_on()
            # Many clients hang up at a reply's last event, so the outcome is set as soon as that has been sent.
            if attempt.error:
                self._outcome, self._error = Outcome.FAILED, attempt.error
            elif attempt.state is State.WHOLE or attempt.reader.reply.complete:
                self._outcome = Outcome.ANSWERED if attempt is self.race.attempts[0] else Outcome.RECOVERED
            if attempt.ended:
                return
            await self._write(attempt, decoder.decode(await attempt.read()))

    async def _write(self, attempt: Attempt, data: bytes) -> None:
        began_at = time.monotonic()
        await self.client.write(data)
        if time.monotonic() - began_at > _SLOW_WRITE_S:
            attempt.touch()

    async def _fail(self, attempt: Attempt) -> None:
        """The client gets no part of a failed attempt but its error event, if it had one."""
        self._outcome, self._error = Outcome.LOST, attempt.error or "reset"
        if attempt.state is State.ERROR and attempt.response is not None:
            self._outcome = Outcome.FAILED
            if not self.client.begun:
                await self.client.begin(attempt.response, as_it_came=False)
            await self.client.write(attempt.reader.error_event)
        self.client.break_off()

    async def _learn_why_refused(self) -> None:
        """Some clients hang up on seeing an error status, but the kind of error is in the body."""
        if (attempt := self._chosen) and attempt.state is State.REFUSED and attempt.error and self._error != CUT:
            await attempt.read_to_the_end()
            self._outcome, self._error = Outcome.FAILED, attempt.error

    def _refuse(self, status: int, kind: str, message: str) -> web.StreamResponse:
        self._outcome, self._error = Outcome.FAILED, kind
        self.client.response = refusal(status, message)
        return self.client.response

    def _finish(self) -> None:
        race, client, now = self.race, self.client, time.monotonic()
        if race.holding and self._outcome is Outcome.ABANDONED and client.asked.streams:
            for attempt in race.live():
                if attempt.first_token_at is not None:
                    self.daemon.note_hang_up(now - attempt.first_token_at, now - attempt.moved_at)
        if race.attempts and client.asked.repeatable:
            race.shadow()
        race.close()
        client.drop_body()
        if client.request.method != "POST":
            return
        call = self._record()
        if self._chosen is not None and call.outcome in ANSWERS:
            self.daemon.turns.note_reply(client.asked, self._chosen.reader.reply.tools, call.usage.total, self.id)
        self.daemon.note(call, self._result(call))

    def _result(self, call: calls.Call) -> Result | None:
        """None for what says nothing of the model: another route, our own 429, or a client that left as it replied."""
        attempts = self.race.attempts
        if not attempts or not (self.client.kind or call.retry_of):
            return None
        result = Result(Work.CALL, retry_of=call.retry_of, where=self.to.peer)
        if call.outcome in ANSWERS:
            return None if (call.status or 0) >= 300 else result
        if call.outcome is Outcome.ABANDONED:
            was_replying = any(each.first_token_at and not each.was_late for each in attempts)
            return None if was_replying else result._replace(error="the client gave up")
        refusals = (each.response.status for each in attempts if each.response and each.response.status >= 400)
        return result._replace(error=call.error, status=next(refusals, None))

    def _record(self) -> calls.Call:
        chosen, client = self._chosen, self.client
        # Where the client got no attempt, the status is the last that the provider gave.
        given = [each.response.status for each in self.race.attempts if each.response is not None]
        refused = self._outcome is Outcome.FAILED and not client.begun
        return calls.Call(
            self.id,
            self.daemon.name,
            self._outcome,
            round(time.monotonic() - self._began_at, 3),
            tuple(map(self._timeline, self.race.attempts)),
            client.asked.model,
            self.to.route.origin,
            client.response.status if client.begun or refused else next(reversed(given), None),
            self._error,
            self._since_start(chosen.first_token_at) if chosen and not self._error else None,
            chosen.reader.reply.usage if chosen else calls.Usage(),
            would_hedge=self.race.would_hedge,
            repeatable=client.asked.repeatable,
            waits_s=_waits_s(chosen) if chosen and self._outcome in ANSWERS else {},
            request=client.fingerprint,
            retry_of=self.daemon.retry_of(client.fingerprint),
            incident=self._incident,
            thought_unasked=client.asked.thinks is None and chosen is not None and chosen.reader.reply.thought,
        )

    def _timeline(self, attempt: Attempt) -> calls.Attempt:
        if attempt is self._chosen and self._outcome in ANSWERS:
            ending = Ending.WON
        elif attempt.error or attempt.state in TURNED_AWAY:
            ending = Ending.ERROR
        elif attempt.state is State.RESET:
            ending = Ending.RESET
        else:
            ending = Ending.STALLED if attempt.was_late else Ending.DROPPED
        first_s = self._since_start(attempt.first_token_at)
        last_s = None if first_s is None else self._since_start(attempt.moved_at)
        sent_s, ended_s = self._since_start(attempt.sent_at), self._since_start(attempt.ended_at)
        return calls.Attempt(ending, sent_s or 0, ended_s or 0, first_s, last_s)

    def _since_start(self, at: float | None) -> float | None:
        return None if at is None else round(at - self._began_at, 3)


def _waits_s(attempt: Attempt) -> dict[Phase, float]:
    waits_s = {phase: round(waited_s, 3) for phase, waited_s in attempt.waits_s.items()}
    if attempt.reader.reply.thought and Phase.FIRST_TOKEN in waits_s:  # only now do we know what that wait was
        waits_s[Phase.THINKING] = max(waits_s.pop(Phase.FIRST_TOKEN), waits_s.get(Phase.THINKING, 0))
    return waits_s
