import pytest

from tests.reflex.relay.rig import Rig, Wire
from tests.support.model import Model


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("relay")) as made:
        yield made


@pytest.fixture
def own_rig(tmp_path):
    """For a test that stops the relay, or breaks its home."""
    with Rig(tmp_path) as made:
        yield made


@pytest.fixture
def model():
    with Model(ping_every_s=0.1) as serving:
        yield serving


@pytest.fixture
def wire():
    made = []
    yield lambda answer: made.append(Wire(answer)) or made[-1]
    for each in made:
        each.close()
