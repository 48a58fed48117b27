import shutil

import pytest

from tests.agents.sandbox import Sandbox, SandboxFleet


@pytest.fixture
def sandbox(tmp_path):
    made = Sandbox(tmp_path)
    yield made
    made.close()
    shutil.rmtree(made.home / ".codex/packages", ignore_errors=True)  # Codex copies 400 MB of itself here


@pytest.fixture
def fleet(sandbox):
    return SandboxFleet(sandbox)
