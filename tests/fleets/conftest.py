import pytest

from tests.fleets.terminals import Tmux


@pytest.fixture
def tmux(fleet):
    with Tmux(fleet) as server:
        yield server
