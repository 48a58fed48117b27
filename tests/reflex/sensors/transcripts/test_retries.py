import pytest

from nervous.reflex.sensors.work.transcripts.standing import Traffic, backoff_doubt


@pytest.mark.parametrize(
    ("unanswered_s", "connections", "doubt"),
    [
        pytest.param(420, [(420, 420)], None, id="a call that was never answered"),
        pytest.param(420, [(419, 2)], None, id="a stream of pings"),
        pytest.param(4, [(3.5, 3.4)], None, id="a stream that stopped at once, under a short deadline"),
        pytest.param(420, [(500, 421)], None, id="a stream that stopped after its first message was recorded"),
        pytest.param(420, [(120, 120)], None, id="a call that timed out, and hung again"),
        pytest.param(420, [], "no request", id="a long Retry-After, or no network"),
        pytest.param(420, [(3000, 3000)], "no request", id="only a connection kept from an earlier turn"),
        pytest.param(420, [(420, 420), (70, 70)], "backing off", id="a retry a minute"),
        pytest.param(1200, [(1, 1)], "backing off", id="the retry after a long wait"),
        pytest.param(1200, [(1200, 1200), (20, 20)], None, id="chatter does not shield a hang for ever"),
    ],
)
def test_a_back_off_is_told_from_a_hang(unanswered_s, connections, doubt):
    verdict = backoff_doubt([Traffic(*ages) for ages in connections], unanswered_s)
    assert doubt in verdict if doubt else verdict is None
