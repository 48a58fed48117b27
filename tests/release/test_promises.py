"""What each release stored still opens whole, and what it offered is still there."""

import json
import shutil

import pytest

from nervous import __version__
from nervous.reflex.config import arming
from nervous.reflex.config.document import parse
from nervous.reflex.config.fleet import read_fleet
from nervous.reflex.config.settings import load_rulebook
from nervous.reflex.core.replay import replay
from nervous.reflex.store.database import Store
from nervous.reflex.store.history import History
from tests.release import record
from tests.support.tools import ROOT, holds

RELEASES = sorted(record.FIXTURES.glob("release-*/reflex"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.parent.name)


def read(release, name):
    return json.loads((release / f"{name}.json").read_text())


def lost(now, then):
    return {name: gone for name, items in then.items() if (gone := set(items) - set(now.get(name, ())))}


def test_every_earlier_release_is_on_record():
    assert [each.parent.name for each in RELEASES] == [f"release-{n}" for n in range(1, int(__version__.split(".")[1]))]


@each_release
def test_its_home_opens_whole_and_carries_on(fleet, release):
    shutil.copytree(release / "home", fleet.home.root, dirs_exist_ok=True)
    answers = read(release, "answers")
    for command, then in answers["commands"].items():
        assert holds(record.answer(fleet, command), then), command
    with Store.read(fleet.home) as store:
        blocks = list(History(store).blocks("bot"))
    replayed = [memory.state for block in blocks for _, memory in replay(block.policy, block.memory, block.records)]
    assert [each.state for each in fleet.readings("bot")] == replayed == answers["states"] and len(blocks) > 1
    shown, _ = record.answer(fleet, "status")["daemons"]
    assert (shown["mode"], shown["budget"]["used"]) == ("armed", 1)

    fleet.run("pause")  # its paths are those of the machine that recorded it
    fleet.save(daemons={"bot": {"pidfile": "absent.pid"}})
    for command in ("tick", "audit verify", "boot", "site", f"sim {fleet.home.sims}"):
        fleet.run(*command.split())


@each_release
def test_an_upgrade_disarms_no_one(release):
    settings = parse((release / "home/fleet.yaml").read_text(), "fleet.yaml")
    fleet = read_fleet(settings, record.STAGE / "home", load_rulebook(release / "home/rulebook.yaml"))
    armed = [entry for entry in read(release, "answers")["commands"]["log"] if entry["kind"] == "armed"]
    assert armed and all(arming.covers(entry["settings"], fleet, entry["daemon"]) for entry in armed)


@each_release
def test_its_commands_flags_and_keys_are_all_there(release):
    promised = read(release, "interface")
    assert lost(record.command_line(), promised["commands"]) == lost(record.keys(), promised["keys"]) == {}
    newly_required = set(record.required()) - set(promised["required"])
    assert [each for each in newly_required if each.rpartition(" ")[0] in promised["commands"]] == []


def test_every_json_field_is_still_given_or_has_its_upgrade_step(fleet):
    fields, changelog = record.play(fleet), (ROOT / "CHANGELOG.md").read_text()
    for release in RELEASES:
        for command, gone in lost(fields, read(release, "interface")["fields"]).items():
            steps = (f"`{field.rpartition('[].')[2]}` from `{command}`" for field in gone)
            assert [step for step in steps if step not in changelog] == []
