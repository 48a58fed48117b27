"""Adding to fleet.yaml, however it is laid out and saved."""

import codecs
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.operate.add import fleet_file
from nervous.operate.add.draft import EntryDraft
from nervous.reflex.config.settings import load_fleet

NEW = EntryDraft(name="new", keys={"match": "new\\.py$"})
ENTRY = "  new:\n    match: new\\.py$\n"
OLD = "daemons:\n  old:  # née bot\n    match: old\n"
LAYOUTS = {
    "empty": ("", "daemons:\n" + ENTRY),
    "comments only": ("# mine", "# mine\ndaemons:\n" + ENTRY),
    "no daemons": ("soak: 1h", "soak: 1h\ndaemons:\n" + ENTRY),
    "no last newline": (OLD.rstrip(), OLD + ENTRY),
    "key alone": ("Daemons:", "Daemons:\n" + ENTRY),
    "braces": ("daemons: {}  # none yet\nsoak: 1h\n", f"daemons:  # none yet\n{ENTRY}soak: 1h\n"),
    "null": ("daemons: ~\n", "daemons:\n" + ENTRY),
    "keys after": (f"{OLD}    # grace: 1s\n\n# Soak\nsoak: 1h\n", f"{OLD}    # grace: 1s\n{ENTRY}\n# Soak\nsoak: 1h\n"),
    "document marks": (f"---\n{OLD}...\n", f"---\n{OLD}{ENTRY}...\n"),
    "block scalar": (f"{OLD}    start: |\n      run\n      # x\n", f"{OLD}    start: |\n      run\n      # x\n{ENTRY}"),
    "anchors": (
        "x-a: &a {grace: 1s}\ndaemons:\n    old: {<<: *a, match: old}\n",
        "x-a: &a {grace: 1s}\ndaemons:\n    old: {<<: *a, match: old}\n    new:\n        match: new\\.py$\n",
    ),
    "flow": ("daemons: {é: {match: old}}\n", 'daemons: {"new": {"match": "new\\\\.py$"}, é: {match: old}}\n'),
}
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "notepad": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
}


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_entry_is_new(home, layout, saved_as):
    before, after = LAYOUTS[layout]
    save = SAVED_AS[saved_as]
    home.fleet.write_bytes(save(before))
    fleet_file.add(home, NEW)
    content = home.fleet.read_bytes()
    if "\n" in before:
        assert content == save(after)
    assert content.startswith(save("")) and load_fleet(home).daemons["new"].target == "new\\.py$"


@pytest.mark.parametrize(
    "settings", [{}, {"soak": "1h"}, {"daemons": {}}, {"daemons": None}, {"daemons": {"a": {"match": "a"}}}]
)
def test_json_stays_json(home, settings):
    home.fleet.write_text(json.dumps(settings, indent=2))
    fleet_file.add(home, NEW)
    daemons = (settings.get("daemons") or {}) | {"new": NEW.entry}
    assert json.loads(home.fleet.read_text()) == settings | {"daemons": daemons}


def test_a_layout_that_cannot_be_added_to_is_left_alone(home):
    text = "x-all: &all\n  old: {match: old}\ndaemons: *all\n"
    home.fleet.write_text(text)
    with pytest.raises(NervousError, match="Paste this in"):
        fleet_file.add(home, NEW)
    assert home.fleet.read_text() == text


def test_a_link_and_its_mode_are_kept_and_adds_at_once_all_land(home, tmp_path):
    real = tmp_path / "dotfiles.yaml"
    real.write_text(OLD)
    real.chmod(0o664)
    home.fleet.symlink_to(real)
    drafts = [EntryDraft(name=f"bot{number}", keys={"match": f"bot{number}"}) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda draft: fleet_file.add(home, draft), drafts))
    assert home.fleet.is_symlink() and real.stat().st_mode & 0o777 == 0o664 and len(load_fleet(home).daemons) == 9


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")), st.text())
def test_any_command_and_any_note_stay_text(tmp_path_factory, command, note):
    home = Home(tmp_path_factory.getbasetemp())
    draft = EntryDraft(name="null", keys={"match": "x", "start": f"a{command}z"}, notes=[note])
    _, fleet = fleet_file.with_entry(home, OLD.encode(), draft)
    assert list(fleet.daemons) == ["old", "null"] and fleet.daemons["null"].start == f"a{command}z"


REMOVALS = {
    "last": (f"{OLD}{ENTRY}", OLD),
    "only": (f"daemons:\n{ENTRY}soak: 1h\n", "daemons:\nsoak: 1h\n"),
    "its comments go, the next one's stay": (
        f"daemons:\n{ENTRY}    # mine\n\n    grace: 1s\n\n  # Old\n  old: {{match: é}}\n",
        "daemons:\n\n  # Old\n  old: {match: é}\n",
    ),
    "block scalar": (f"{OLD}{ENTRY}    start: |\n      run\n\n      # x\n# Soak\n", f"{OLD}# Soak\n"),
    "flow, first": ("daemons: {new: {match: a}, é: {match: b}}\n", "daemons: {é: {match: b}}\n"),
    "flow, last": ("daemons: {é: {match: b}, new: {match: a}}\n", "daemons: {é: {match: b}}\n"),
    "braces over lines": (f"{OLD}  new: {{\n    match: a\n  }}\nsoak: 1h\n", f"{OLD}soak: 1h\n"),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("layout", REMOVALS)
def test_only_the_entry_is_removed(home, layout, saved_as):
    before, after = map(SAVED_AS[saved_as], REMOVALS[layout])
    home.fleet.write_bytes(before)
    fleet_file.remove(home, "new")
    assert home.fleet.read_bytes() == after


def test_an_entry_that_another_borrows_from_is_not_removed(home):
    text = "daemons:\n  a: &a {match: a, grace: 1s}\n  b: {<<: *a, match: b}\n"
    home.fleet.write_text(text)
    with pytest.raises(NervousError, match="Delete it by hand"):
        fleet_file.remove(home, "a")
    with pytest.raises(NervousError, match="has no daemon `c`"):
        fleet_file.remove(home, "c")
    assert home.fleet.read_text() == text


CHANGES = {
    "its comment stays": ("    grace: 1s   # quick\n", {"grace": "2s"}, "    grace: 2s   # quick\n"),
    "as it is spelled": ("    Freeze-After: 1m\n", {"freeze_after": "2m"}, "    Freeze-After: 2m\n"),
    "new": ("    # mine\n\n# Soak\nsoak: 1h\n", {"job": True}, "    # mine\n    job: true\n\n# Soak\nsoak: 1h\n"),
    "a mistake": ("    grace: soon\n    graze: 1s\n# End\n", {"grace": "2s", "graze": None}, "    grace: 2s\n# End\n"),
    "no value": ("    grace:  # later\n", {"grace": "2s"}, "    grace: 2s  # later\n"),
    "a list": ("    signs:\n    - cpu\n    - tcp\n# End\n", {"signs": ["cpu"]}, "    signs: [cpu]\n# End\n"),
    "a block": (
        "    start: |\n      a\n      b\n    grace: 1s\n",
        {"start": "c: d"},
        "    start: 'c: d'\n    grace: 1s\n",
    ),
    "keys": ("", {"pending_command": {"command": "x", "every": "1m"}}, None),
    "an alias": ("    grace: &g 1s\n    freeze_after: *g # same\n", {"freeze_after": "2s"}, None),
    "merged": ("    <<: {grace: 1s}\n", {"grace": "2s"}, "    <<: {grace: 1s}\n    grace: 2s\n"),
}


@pytest.mark.parametrize("saved_as", ["plain", "powershell"])
@pytest.mark.parametrize("layout", CHANGES)
def test_only_the_setting_changes(home, layout, saved_as):
    before, changes, after = CHANGES[layout]
    after = (
        after
        or {
            "keys": "    pending_command:\n      command: x\n      every: 1m\n",
            "an alias": before.replace("*g", "2s"),
        }[layout]
    )
    home.fleet.write_bytes(SAVED_AS[saved_as](OLD + before))
    fleet_file.change(home, "old", changes)
    assert home.fleet.read_bytes() == SAVED_AS[saved_as](OLD + after)


@pytest.mark.parametrize(
    ("name", "changes", "said"),
    [
        ("a", {"grace": "2s"}, "Change it by hand"),
        ("b", {"grace": None}, "Change it by hand"),
        ("b", {"grace": "soon"}, "grace"),
        ("c", {"grace": "2s"}, "has no daemon `c`"),
        (None, {"sok": "1h"}, "Did you mean `soak`"),
    ],
)
def test_a_change_that_is_wrong_or_would_reach_another_entry_is_refused(home, name, changes, said):
    text = "daemons:\n  a: &a {match: a, grace: 1s}\n  b: {<<: *a, match: b}\n"
    home.fleet.write_text(text)
    with pytest.raises(NervousError, match=said):
        fleet_file.change(home, name, changes)
    assert home.fleet.read_text() == text


@pytest.mark.parametrize(
    "notify",
    [
        "",
        "notify:  # who\n",
        "notify: []  # who\n",
        "notify:\n- command: a  # who\n",
        "notify:\n    -   command: a  # who\n        timeout: 1s\n",
        "notify:\n  command: a  # who\n  timeout: 1s\n",
        "notify: {command: a}  # who\n",
        "notify: [{command: a},]  # who\n",
    ],
)
def test_a_pager_is_added_and_removed(home, notify):
    raw = f"{notify}# Daemons\n{OLD}".encode()
    before = fleet_file.fleet_in(home, raw)
    added, fleet = fleet_file.with_pager(home, raw, {"url": "ntfy://b", "timeout": "5s"})
    assert fleet.pagers[:-1] == before.pagers and fleet.pagers[-1].target == "ntfy://b"
    assert added.count(b"#") == raw.count(b"#") and added.endswith(OLD.encode())
    assert fleet_file.without_pager(home, added, len(before.pagers))[1] == before
    assert fleet_file.without_pager(home, added, 0)[1].pagers == fleet.pagers[1:]
