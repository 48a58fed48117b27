"""All of the checks, in the order in which their problems should be fixed."""

from collections.abc import Callable, Iterable, Iterator

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.operate.doctor import daemons, keeper, pagers, pod, records, relay, stacks, supervision
from nervous.operate.doctor.finding import Check, Finding
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.config.settings import load_running

SETTINGS, CORPUS = Check("settings"), Check("corpus")


def examine(home: Home, *, test_page: bool) -> Iterator[Finding]:
    fleet, findings = _settings(home)
    yield from findings
    if fleet is not None:
        jobs = supervision.scheduled_jobs(home)
        search_path = next((job.path for job in jobs if job.path), None)
        yield from _guarded("daemons", lambda: daemons.findings(home, fleet, search_path))
        yield from _guarded("py-spy", stacks.of_installation)
        yield from _guarded("pager", lambda: pagers.findings(home, fleet, test_page=test_page))
        yield from _guarded("supervisor", lambda: supervision.findings(home, fleet, jobs))
        yield from _guarded("keeper", lambda: keeper.findings(home, fleet))
        yield from _guarded("relay", lambda: relay.of_process(home, fleet))
    yield from _guarded("home", lambda: records.of_home(home))
    yield from _guarded("database", lambda: records.of_database(home))
    yield from _guarded("pod model", lambda: pod.of_model(home))
    yield from _guarded("corpus", lambda: _corpus(home))


def _guarded(name: str, check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """Turn a check's exception into a finding, so that the other checks still run."""
    try:
        yield from check()
    except Exception as error:
        said = str(error) if isinstance(error, NervousError) else f"{type(error).__name__}: {error}"
        fix = "Fix what it names. If the cause is not in your setup, install nervous again, and report it if it stays."
        yield Check(name).problem(f"This check could not be finished: {said}", fix)


def _settings(home: Home) -> tuple[Fleet | None, list[Finding]]:
    try:
        fleet, mistake, _ = load_running(home)
    except NervousError as error:
        fix = "Correct that, and run this again: no daemon, pager or timer is checked until then."
        return None, [SETTINGS.problem(str(error), fix)]
    if mistake is not None:
        fix = "Correct that. Until then the last good settings run, and they are what is checked here."
        return fleet, [SETTINGS.problem(mistake, fix)]
    if not fleet.daemons:
        return fleet, [SETTINGS.warning(f"{home.fleet} has no daemons", "Run `nervous add`, or write an entry there.")]
    return fleet, [SETTINGS.ok(f"{home.fleet} and the rulebook are valid")]


def _corpus(home: Home) -> Iterator[Finding]:
    from nervous.corpus.findings import findings

    for found in findings(home):
        if found.severity == "ok":
            yield CORPUS.ok(found.message)
        else:
            tell = CORPUS.warning if found.severity == "warning" else CORPUS.problem
            yield tell(found.message, found.fix or "Run `nervous corpus verify`.")
