import os
import re
import subprocess
import time
from contextlib import closing

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from nervous.operate.metrics.collect import exposition
from nervous.reflex.paging.page import Page, log
from nervous.reflex.paging.send_alertmanager import ALERT_NAMES, alerts
from nervous.reflex.paging.sender import Job
from nervous.reflex.store import calls
from nervous.reflex.store.calls import Attempt, Call, Ending, Outcome, Usage
from nervous.reflex.store.database import Store
from tests.support.calls import BareModel, Caller
from tests.support.fleet import Fleet
from tests.support.tools import ROOT, tool

RULES = ROOT / "rules" / "alerts.yaml"


@pytest.fixture
def bare():
    with closing(BareModel()) as made:
        yield made


def promtool(*arguments, given=None):
    done = subprocess.run([tool("promtool"), *arguments], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def samples(text):
    """Each series, less the labels that all of them have."""
    found = {}
    for sample in (each for family in text_string_to_metric_families(text) for each in family.samples):
        assert sample.labels.pop("host") and sample.labels.pop("home")
        labels = ",".join(f'{name}="{value}"' for name, value in sample.labels.items())
        found[sample.name + (labels and f"{{{labels}}}")] = sample.value
    return found


def test_the_rules_pass_their_own_tests():
    promtool("check", "rules", RULES)
    promtool("test", "rules", RULES.with_name("alerts_test.yaml"))


@pytest.mark.parametrize(
    "topic", sorted({*ALERT_NAMES, "restart_failed", "cut", "spared", "deaf", "still_down", "work_lost"})
)
def test_a_page_and_its_rule_make_the_same_labels(topic):
    about_daemon = topic not in ("outage", "settings", "silent")
    page = Page(topic, "title", "text", "next", "bot" if about_daemon else None, 3)
    (sent,) = alerts(Job("", "/home", page._replace(daemons=("a", "b") * (topic == "outage")).as_json()), "", "")
    labels = sent["labels"]
    rules = {
        rule.get("alert") or rule["record"]: rule
        for rule in reversed(yaml.safe_load(RULES.read_text())["groups"][0]["rules"])
    }
    rule = rules[labels.pop("alertname")]
    assert (f'topic="{topic}"' in RULES.read_text()) == (topic in ALERT_NAMES) or topic == "silent"
    grouping = rule if topic in ALERT_NAMES else rules["nervous:recent_page"]
    assert labels.pop("severity") == rule["labels"]["severity"]
    assert set(labels) == set(re.match(r"group by \((.*?)\)", grouping["expr"])[1].split(", "))


def test_a_restart_shows_in_metrics_that_promtool_accepts_and_the_rules_and_the_manual_know(tmp_path, model, bare):
    with Fleet(tmp_path / 'a "hôme" \\', model) as fleet:
        bot = fleet.add("bôt")
        assert fleet.add("blind", inbox=None).pid
        Caller(fleet, bare, "caller", "threads", freeze_after="1s", channels="tcp://127.0.0.1:1").ask("silent")
        fleet.edit("gone", pidfile=str(tmp_path / "none"), model=["http://127.0.0.1:1"], relay=True)
        fleet.arm(bot)
        fleet.watch()
        bot.hang()
        fleet.until_logged("bôt", "verified")
        fleet.until_state("bôt", "IDLE")
        fleet.until_logged("caller", "would_cut")
        fleet.until_paged("deaf")
        attempts = (Attempt(Ending.STALLED, 0, 2), Attempt(Ending.WON, 1, 2))
        with Store.open(fleet.home) as store:
            calls.add(store, [Call(time.time_ns() // 1000, "gone", Outcome.RECOVERED, 2, attempts, usage=Usage(70, 5))])
        assert "Relayed calls in the last day: 1 recovered. Hedges sent: 1." in fleet.run("status").stdout
        assert re.search(r"recovered +- +2 ", fleet.run("explain", "gone").stdout)
        began, text = time.time(), fleet.run("metrics", "--period", "10m").stdout
        assert fleet.run("metrics", "--rules").stdout == RULES.read_text()
    promtool("check", "metrics", given=text)
    found = samples(text)
    assert found['nervous_daemon_state{daemon="bôt",state="IDLE"}'] == 1
    assert sum(value for name, value in found.items() if name.startswith("nervous_daemon_state")) == 4
    assert found['nervous_daemon_mode{daemon="bôt",mode="armed"}'] == 1
    assert [found[f'nervous_daemon_restarts_total{{daemon="{name}"}}'] for name in ("bôt", "blind")] == [1, 0]
    assert found['nervous_daemon_pending{daemon="bôt"}'] == 0 and 'nervous_daemon_pending{daemon="blind"}' not in found
    assert 0 < found['nervous_last_page_timestamp_seconds{daemon="bôt",topic="frozen"}'] < began
    assert 600 < found["nervous_silent_after_timestamp_seconds"] - found["nervous_last_cycle_timestamp_seconds"] < 610
    of_caller = {
        name.removeprefix("nervous_daemon_").partition("{")[0]: found[name] for name in found if '"caller"' in name
    }
    assert [of_caller[name] for name in ("calls", "shadow_cuts_total", "cuts_total")] == [1, 1, 0]
    assert of_caller["uptime_seconds"] >= of_caller["call_silence_seconds"] >= 1 and of_caller["memory_bytes"] > 1e6
    assert of_caller["channel_lost_seconds"] > 0 and 'nervous_daemon_calls{daemon="bôt"}' not in found

    names = set(re.findall(r"^# TYPE (\w+)", text, re.MULTILINE))
    assert set(re.findall(r"\bnervous_\w+", RULES.read_text())) <= names
    assert found['nervous_daemon_signal{daemon="caller",signal="deaf"}'] == 1
    assert found['nervous_daemon_relayed_calls_total{daemon="gone",outcome="recovered"}'] == 1
    of_gone = [found[f'nervous_daemon_{name}{{daemon="gone"}}'] for name in ("hedges_total", "input_tokens_total")]
    assert of_gone == [1, 70]
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert set(re.findall(r"^\| `(nervous_\w+)`", manual, re.MULTILINE)) == names | {"nervous_daemon_exit_status"}


def test_a_grouped_page_counts_for_each_daemon_until_it_is_resolved(fleet):
    fleet.run("tick")
    pages = [
        Page("restart_failed", "", "", "", daemons=("a", "b", "c")),
        Page("outage", "", "", "", daemons=("a", "b", "c")),
        Page("resolved", "", "", "", "b", resolves="restart_failed"),
    ]
    with Store.open(fleet.home) as store:
        for each in pages:
            log(store, each.as_json(), queue=False)
    found = re.findall(r"last_page_timestamp_seconds\{(.*)\}", " \n".join(samples(exposition(fleet.home, 60))))
    failed = [f'daemon="{name}",topic="restart_failed"' for name in "ac"]
    assert set(found) == {*failed, 'topic="outage"', 'daemon="b",topic="resolved"'}


def test_before_any_cycle_the_supervisor_already_counts_as_silent(fleet):
    text = fleet.run("metrics").stdout
    promtool("check", "metrics", given=text)
    assert samples(text)["nervous_silent_after_timestamp_seconds"] == 0 and not fleet.home.database.exists()


def test_the_file_is_replaced_whole_readable_by_the_exporter_and_kept_through_a_failure(fleet, tmp_path):
    (tmp_path / "textfiles").mkdir()
    out = tmp_path / "textfiles/nervous.prom"
    fleet.run("tick")
    writer = fleet.spawn([*fleet.program, "metrics", "--out", out, "--every", "1s"], log="metrics.out", umask=0o077)
    fleet.until(out.exists, "the first file")
    with out.open() as first:
        fleet.home.stop.touch()
        fleet.until(lambda: samples(out.read_text())["nervous_kill_switch"], "a later file")
        assert os.fstat(first.fileno()).st_ino != out.stat().st_ino and out.stat().st_mode & 0o777 == 0o644

    fleet.home.database.write_bytes(b"not a database" * 100)
    for suffix in ("-wal", "-shm"):
        fleet.home.database.with_name(f"nervous.db{suffix}").unlink(missing_ok=True)
    fleet.until(lambda: "nervous.db" in (tmp_path / "metrics.out").read_text(), "a complaint")
    assert fleet.run("metrics", "--out", out, check=False).returncode == 1 and writer.poll() is None
    assert samples(out.read_text())["nervous_kill_switch"] and os.listdir(out.parent) == [out.name]


def test_a_place_that_cannot_take_the_file_is_named(fleet, tmp_path):
    os.mkfifo(tmp_path / "pipe.prom")
    for out, cause in (("none/nervous.prom", "No such file"), ("pipe.prom", "not a plain file")):
        done = fleet.run("metrics", "--out", tmp_path / out, check=False)
        assert done.returncode == 1 and out in done.stderr and cause in done.stderr
