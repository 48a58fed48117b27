import re
import subprocess
import sys
from pathlib import Path

from tests.support.fleet import running_for
from tests.support.tools import ROOT


def test_the_demo_plays_to_its_site_and_leaves_no_process(tmp_path):
    folder = tmp_path / "a demo"
    done = subprocess.run([sys.executable, "-m", "tests.demo.demo", folder], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "\nFinished.\n" in done.stdout and "One moment" not in done.stdout
    assert re.search(r"support-bot .*recovered", done.stdout) and re.search(r"^support-bot +OVERDUE", done.stdout, re.M)
    assert "support-bot" in Path(done.stdout.splitlines()[-1]).read_text()
    assert running_for(folder) == [] and not (tmp_path / "home").exists()
