"""Whether pi's turn went on, ten minutes after its last record."""

import pytest

from nervous.reflex.core.reading import Turn
from nervous.reflex.sensors.work.transcripts.standing import Traffic, follow_up
from nervous.reflex.sensors.work.transcripts.turns import TurnState

RESULT = TurnState(Turn.AWAITING_MODEL, request_within_s=5)
ERROR = TurnState(Turn.DONE, error="529", request_within_s=10)
RETRY = TurnState(Turn.AWAITING_MODEL, error="529", request_within_s=65)
POOLED, POLLING = Traffic(sent_s=603, received_s=600.1), Traffic(sent_s=12, received_s=12.1)


@pytest.mark.parametrize(
    ("state", "connections", "turn", "doubted"),
    [
        (RESULT, [], "done", False),
        (RESULT, [POOLED], "done", False),
        (RESULT, [POLLING], "awaiting_model", True),
        (RESULT, [POLLING, Traffic(599.9, 600.1)], "awaiting_model", False),
        (RESULT, [Traffic(599.9, 1)], "awaiting_model", False),
        (ERROR, [POOLED, POLLING], "done", False),
        (ERROR, [Traffic(598, 598.1)], "awaiting_model", False),
        (RETRY, [POOLED], "done", False),
        (RETRY, [Traffic(540, 540.1)], "awaiting_model", False),
    ],
)
def test_a_turn_is_open_only_if_a_request_followed(state, connections, turn, doubted):
    verdict = follow_up(state, connections, 600)
    assert (verdict.turn, verdict.doubt is not None) == (turn, doubted)


def test_the_wait_for_a_retry_is_a_back_off():
    assert follow_up(RETRY, [], 30).turn == "backoff"
