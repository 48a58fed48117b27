"""The tutorial, as it is written. It is here for the sandbox, in which its fixed port is free."""

from tests.agents.world import TOOLS, installed
from tests.docs.test_manual import blocks
from tests.support.tools import ROOT, SCRIPTS

PAGE = ROOT / "docs/tutorial.md"


def test_the_tutorial_ends_in_a_recovered_answer(sandbox, fleet):
    fleet.home.fleet.unlink()  # a new user has none
    sandbox.environment["PATH"] = f"{SCRIPTS}:{sandbox.environment['PATH']}"
    for name, code in zip(("model.py", "agent.py"), blocks(PAGE, "python"), strict=True):
        (sandbox.work / name).write_text(code)
    _install, run, look, arm, read, clean_up = blocks(PAGE, "sh")
    installed("stock/bin/python")
    (sandbox.work / "sdk").symlink_to(TOOLS / "stock")  # the sandbox cannot reach a registry

    def shell(script):
        return sandbox.run("bash", "-ec", script)

    sandbox.start("python3", "model.py", log="model.out")
    fleet.until(lambda: ":8411" in sandbox.run("ss", "-ltn"), "the model")
    shell(run)
    would_cut = fleet.until_logged("bot", "would_cut")
    assert "FROZEN" in (seen := shell(look)) and "agent.py:" in seen
    assert "has come through the relay" not in shell(f"exec 2>&1\n{arm}")
    seen = fleet.until(lambda: "recovered" in shell("nervous calls bot") and shell(read), "the recovered call")
    assert seen.count("failed:") == 1 and "answer: The capital of France is Paris.\n" in seen
    assert fleet.until_logged("bot", "verified")["work"] == "answered"
    assert "1 lost (1 asked again, and answered)." in shell("nervous report")
    assert fleet.until_state("bot", "IDLE").memory.reading.instance.pid == would_cut["pid"]
    shell(clean_up)
    assert not fleet.status().daemons and not fleet.log("bot", "kill")
