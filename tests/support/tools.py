"""Finding the outside programs and data that tests use, and waiting without depending on the machine's speed."""

import os
import shutil
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = Path(sys.executable).parent
NERVOUS = str(SCRIPTS / "nervous")
NODE_MODULES = ROOT / "tests" / "node_modules"
PATIENCE_S = float(os.environ.get("TEST_PATIENCE_S", 120))
TOOL_PATH = os.pathsep.join(
    map(str, [SCRIPTS, NODE_MODULES / ".bin", ROOT / ".tools/usr/bin", os.environ["PATH"], "/usr/sbin", "/sbin"])
)


def tool(name):
    """The path of a program that tests/setup.sh installs. Its absence skips the test, or fails it in CI."""
    found = shutil.which(name, path=TOOL_PATH)
    if found is None:
        import pytest

        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed: run tests/setup.sh")
    return found


def shared(name):
    """Outside data that cannot be kept in the project. Its absence skips the test."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        import pytest

        pytest.skip(f"../shared/{name} is absent")
    return path


def wait_for(condition, what="the condition", timeout_s=PATIENCE_S):
    """The first true value of `condition()`. The timeout only ends a test that has already failed."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what() if callable(what) else what}")
        time.sleep(0.05)
    return value


def holds(now, then):
    """A later release may add fields, and may change none."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then
