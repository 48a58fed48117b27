import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.slow import is_slow
from tests.support.fleet import Fleet
from tests.support.model import Model
from tests.support.terminals import Tmux

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["NERVOUS_TRACEBACK"] = "1"  # so that a bug cannot pass for a clear error
os.environ["NERVOUS_SEMANTIC"] = "off"  # so that only the tests of search by meaning fetch or load its model
# A shell starts a background job with Ctrl-C ignored, and the commands that we test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in filter(is_slow, items):
        item.add_marker("slow")


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test may reach the home of the person who runs it."""
    monkeypatch.setenv("NERVOUS_HOME", str(tmp_path / "home"))
    for name in ("NERVOUS_ALLOWED_SIGNERS", "NERVOUS_DAEMON", "INVOCATION_ID"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def model():
    with Model() as serving:
        yield serving


@pytest.fixture
def fleet(tmp_path, model, own_home):
    with Fleet(tmp_path, model) as made:
        yield made


@pytest.fixture
def tmux(fleet):
    with Tmux(fleet) as server:
        yield server
