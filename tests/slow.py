"""Which tests `make quick` leaves out, besides those that are marked `slow` where they stand."""

# Tests with these fixtures run real daemons under a real supervisor.
SLOW_FIXTURES = {"fleet", "sandbox"}
# The starts of test ids, under tests/: browsers, schedulers, installs, outside clients and long runs.
SLOW = (
    "agents/",
    "corpus/test_audit.py",
    "corpus/test_gating_agents.py",
    "corpus/test_hot_index.py::test_ten_thousand",
    "corpus/test_ledger.py::test_eight_writers",
    "corpus/test_pod_tools.py",
    "demo/",
    "operate/add/test_add.py",
    "operate/control/test_first_day.py",
    "operate/metrics/test_hosts.py",
    "operate/metrics/test_metrics.py::test_a_restart_shows",
    "operate/metrics/test_metrics.py::test_the_rules_pass",
    "operate/schedule/test_cron.py::test_a_real_cron",
    "operate/schedule/test_systemd.py",
    "pod/test_access.py",
    "pod/test_agents.py",
    "pod/test_arguments.py::test_any_value",
    "pod/test_clients.py",
    "pod/test_durability.py",
    "pod/test_release.py::test_its_tools",
    "pod/test_replies.py",
    "pod/test_semantic.py",
    "pod/test_shell.py",
    "pod/test_transports.py",
    "reflex/core/test_nights.py::test_the_judge_finds",
    "reflex/paging/test_alertmanager.py",
    "reflex/paging/test_pagers.py::test_writing_a_curl_config",
    "reflex/relay/test_hedging.py",
    "reflex/relay/test_never.py",
    "reflex/store/test_history.py::test_a_busy",
    "reflex/store/test_packing.py::test_changes_come_back_whole",
    "reflex/supervisor/test_hostile_text.py",
    "reflex/supervisor/test_installed.py",
    "reflex/supervisor/test_our_own_death.py",
    "reflex/supervisor/test_verdicts.py",
    "release/test_not_linux.py",
    "replay/sims/test_files.py::test_fuzzed",
    "replay/sims/test_shipped.py::test_any_one_change",
    "replay/tuning/test_backtest.py::test_random_readings",
    "site/test_browser.py",
    "site/test_manual.py",
    "site/test_pages.py::test_anything_in_any_column",
    "site/test_pages.py::test_no_file_passes",
    "site/test_publishing.py",
)
# Run all the same, so that a quick run has a real hang and a real restart in it.
ESSENTIAL = (
    "reflex/supervisor/test_first_law.py::test_a_stale_pidfile",
    "reflex/supervisor/test_restart.py::test_a_hang_is_caught_in_shadow",
    "reflex/supervisor/test_restart.py::test_the_snapshot_and_the_kill",
)


def is_slow(item):
    name = item.nodeid.removeprefix("tests/")
    return not name.startswith(ESSENTIAL) and (name.startswith(SLOW) or not SLOW_FIXTURES.isdisjoint(item.fixturenames))
