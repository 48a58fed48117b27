from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import click

from nervous.cli.commands._shared import DURATION, reflex_home
from nervous.cli.output import say, warn
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.times import format_duration
from nervous.operate.control import supervising
from nervous.operate.schedule import cron, job, systemd

_OPTIONS = (
    click.option("--install", is_flag=True, help="Install it, or bring it up to date. Twice is the same as once."),
    click.option("--uninstall", is_flag=True, help="Remove it. The daemons keep running."),
    click.option("--period", "--every", type=DURATION, default="1m", show_default=True, help="The time between ticks."),
    click.option(
        "--metrics",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Also write Prometheus metrics to this file after each tick.",
    ),
    click.option(
        "--report",
        type=click.DateTime(["%H:%M"]),
        metavar="HH:MM",
        help="Also send `nervous report` to the pagers each day, at this local time.",
    ),
)


def _options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


@click.group("schedule")
def command() -> None:
    """Print, install or remove the scheduled job: a tick, the dead-man check and a refresh.

    Each home has its own. It runs with this shell's PATH, so install it from a shell in which the daemons start.
    """


@command.command("cron")
@_options
def in_cron(install: bool, uninstall: bool, period: float, metrics: Path | None, report: datetime | None) -> None:
    """A line in your crontab, and one more for --report. The other lines are kept."""
    if uninstall:
        _uninstall(cron.uninstall, "your crontab", install)
        return
    home = reflex_home()
    planned = job.plan(home, period, metrics, report.time() if report else None)
    line, left_out = cron.line_for(planned)
    if left_out:
        warn(f"cron has no room for all of PATH, so these are left out: {', '.join(left_out)}")
    if not install:
        click.echo(line)
        return
    _prepare(home, planned)
    _tell(planned, "your crontab", changed=cron.install(planned.name, line))
    if (found := cron.installed(planned.name)) and found.trouble:
        warn(f"It will not run yet: {found.trouble}. {found.fix}")


@command.command("systemd")
@_options
@click.option("--watch", is_flag=True, help="Also keep `nervous watch` running. The ticks then only stand in for it.")
def in_systemd(
    install: bool, uninstall: bool, period: float, metrics: Path | None, report: datetime | None, watch: bool
) -> None:
    """Timers of your own systemd (systemctl --user)."""
    if uninstall:
        _uninstall(systemd.uninstall, str(systemd.folder()), install)
        return
    home = reflex_home()
    planned = job.plan(home, period, metrics, report.time() if report else None)
    units = systemd.units_for(planned, watch=watch)
    if not install:
        click.echo("\n".join(f"# {systemd.folder() / name}\n{text}" for name, text in units.items()), nl=False)
        return
    _prepare(home, planned)
    _tell(planned, f"{systemd.folder()}/{planned.name}-*", changed=systemd.install(planned.name, units))
    if fix := systemd.linger_fix():
        warn(f"The timers run only while you are logged in. {fix}")


def _uninstall(remove: Callable[[str], bool], place: str, install: bool) -> None:
    if install:
        raise click.UsageError("Give --install or --uninstall, not both.")
    home = Home.find()  # which may be gone by now
    if remove(job.name_of(home)):
        say(f"Removed the job for {home.root} from {place}. The daemons keep running.")
    else:
        say(f"There is no job for {home.root} in {place}.")


def _prepare(home: Home, planned: job.Job) -> None:
    """Refuse a job that could not run, and give the dead-man check its pagers in case no cycle ever does."""
    if planned.metrics is not None:
        from nervous.operate.metrics.textfile import check_target

        check_target(planned.metrics)
    try:
        has_pagers = supervising.write_deadman_pagers(home)
    except NervousError as error:
        raise NervousError(f"Nothing was installed. {error}") from error
    if not has_pagers and planned.report_at is not None:
        raise NervousError(
            "Nothing was installed: there is no pager to send the report to. Run `nervous notify add URL`."
        )
    if not has_pagers:
        warn("fleet.yaml has no `notify`, so no one will be told of a hang, or that cycles have stopped.")


def _tell(planned: job.Job, place: str, *, changed: bool) -> None:
    what = f"a tick every {format_duration(planned.period_s)}, the dead-man check and a refresh"
    if planned.report_at is not None:
        what += f"; and a report each day at {planned.report_at:%H:%M}"
    say(f"{'Installed' if changed else 'Already installed'} in {place}: {what}.")
