"""A different secret in each source of outside text. None may reach a page, a database, the metrics or the site."""

import json
import shlex
import sys
import zlib
from contextlib import closing
from datetime import UTC, datetime

from nervous.reflex.store.database import Store
from tests.pod.wire import StdioClient
from tests.reflex.paging.receiver import Receiver

# Most have no shape of their own, and are printed with nothing around them that would give them away.
SECRETS = {
    "a daemon's environment": "quince-orchard",
    "our own environment": "walnut-harbour",
    "an env_file": "fennel7lantern",
    "a command in fleet.yaml": "parsnipmeadow",
    "a process's command line": "juniperwindow",
    "a sensor's error": "radishcompass",
    "a pager's URL": "sorrel8bridge",
    "a pager's error": "nutmegballoon",
    "a log": "ghp_" + "a1B" * 12,
    "a transcript": "xoxb-1234-" + "c3D" * 8,
    "a provider's error": "sk-ant-api03-" + "e5F" * 8,
    "a lesson": "cloverferry",
    "a memory": "AKIA" + "G7H8" * 4,
}
OURS, KEPT = SECRETS["our own environment"], SECRETS["an env_file"]


def add_one_that_dies(fleet):
    (fleet.root / "dies.env").write_text(f"UPSTREAM={KEPT}\n")
    script = f'echo "last words: $UPSTREAM $SHARED_TOKEN ${{1#-p}} {SECRETS["a log"]}"'
    (fleet.root / "mysql-sync").write_text(f"until test -e {fleet.root}/die; do sleep 0.1; done; {script}; exit 3")
    start = f"sh {fleet.root}/mysql-sync -p{SECRETS['a command in fleet.yaml']}"
    fleet.edit("dies", start=start, env_file=str(fleet.root / "dies.env"))


def add_one_that_hangs(fleet):
    own = SECRETS["a daemon's environment"]
    words = [sys.executable, "-c", "__import__('time').sleep(999)", "--password", SECRETS["a process's command line"]]
    (fleet.root / "pid").write_text(str(fleet.spawn(words, env=fleet.environment | {"BOT_PASS": own}).pid))
    (fleet.root / "inbox").mkdir()
    (fleet.root / "inbox" / "1.txt").touch()
    (fleet.root / "session.jsonl").touch()
    where = {"inbox": str(fleet.root / "inbox"), "transcript": str(fleet.root / "session.jsonl")}
    fleet.edit("hangs", pidfile=str(fleet.root / "pid"), freeze_after="1s", **where)


def add_one_whose_sensor_fails(fleet, pager_token):
    (fleet.root / "pid2").write_text(str(fleet.spawn(["sleep", "999"]).pid))
    password = SECRETS["a sensor's error"]
    (fleet.root / "said").write_text(f"saw {KEPT} and {pager_token}; cannot reach redis://me:{password}@db")
    probe = f"cat {shlex.quote(str(fleet.root / 'said'))} >&2; exit 1"
    fleet.edit("blind", pidfile=str(fleet.root / "pid2"), pending_command=probe, unknown_after="1s")


def write_transcript(fleet, role, text, **more):
    message = {"role": role, "content": [{"type": "text", "text": text}]}
    record = {"type": role, "uuid": text, "sessionId": "s", "timestamp": datetime.now(UTC).isoformat()}
    with (fleet.root / "session.jsonl").open("a") as transcript:
        print(json.dumps(record | {"message": message} | more), file=transcript)


def test_no_secret_gets_out(fleet):
    fleet.environment["SHARED_TOKEN"] = OURS
    token, refusal = SECRETS["a pager's URL"], SECRETS["a pager's error"]
    (fleet.root / "refusal").write_text(f"login failed with password={refusal}")
    with Receiver() as receiver:
        failing = {"command": f"cat {fleet.root}/refusal >&2; exit 1"}
        fleet.save(notify=[*fleet.settings["notify"], failing, {"alertmanager": f"http://{receiver.address}/{token}"}])
        fleet.run("init")
        add_one_that_dies(fleet), add_one_that_hangs(fleet), add_one_whose_sensor_fails(fleet, token)
        fleet.run("start", "dies")
        fleet.watch()
        (fleet.root / "die").touch()
        own = SECRETS["a daemon's environment"]
        write_transcript(fleet, "user", f"Post it with {SECRETS['a transcript']} and ask about {own}")
        fleet.until_logged("hangs", "snapshot")
        error = "API Error: 401 invalid key " + SECRETS["a provider's error"]
        write_transcript(fleet, "assistant", error, isApiErrorMessage=True, apiErrorStatus=401)
        for topic in ("dead", "frozen", "unknown"):
            fleet.until_paged(topic)
        fleet.until(lambda: "invalid key" in json.dumps(fleet.pages()), "the page about the provider's error")
        fleet.run("lesson", "add", f"redis-cli -a {SECRETS['a lesson']} hangs, and so does {KEPT}.")
        with closing(StdioClient.for_pod(fleet.home.root)) as client:
            client.call(
                "save_event",
                user_id="me",
                value=1,
                key="cloud",
                signal_type="claim",
                gloss=f"The id is {SECRETS['a memory']}",
            )
        fleet.stop_watching()
    fleet.run("site", "--out", fleet.root / "site")
    with Store.read(fleet.home) as store:
        packed = [zlib.decompress(blob) for (blob,) in store.execute("SELECT changes FROM blocks") if blob]
    commands = ("metrics", "log --json", "status --json", "incident list --json", "boot", "notify list", "report")
    places = {
        "pages": json.dumps([fleet.pages(), [each.body for each in receiver.taken]]).encode(),
        "packed readings": b"".join(packed),
        **{command: fleet.run(*command.split(), check=False).stdout.encode() for command in commands},
        **{path: path.read_bytes() for path in (*fleet.home.root.glob("*.db*"), fleet.root / "watch.out")},
        **{path: path.read_bytes() for path in (fleet.root / "site").rglob("*") if path.is_file()},
    }
    leaks = [(source, at) for source, secret in SECRETS.items() for at in places if secret.encode() in places[at]]
    assert leaks == []
    # Each source did arrive, less its secret.
    seen = (places["log --json"] + places["notify list"] + places["boot"]).decode()
    for words in (
        "last words: ",
        "--password ",
        "about ",
        "Post it with ",
        "redis://me:",
        "password=",
        "redis-cli -a ",
    ):
        assert f"{words}[redacted]" in seen
