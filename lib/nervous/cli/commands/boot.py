import gc

import click

from nervous.common.home import Home


@click.command("boot", context_settings={"allow_interspersed_args": False})
@click.option(
    "--daemon",
    metavar="NAME",
    envvar="NERVOUS_DAEMON",
    help="The daemon that is booting. Its own restart is added to the brief. [default: $NERVOUS_DAEMON]",
)
@click.option(
    "--max-chars",
    type=click.IntRange(1),
    metavar="N",
    help="Fit the brief into N characters: keep the constitution and every failure pattern, and shorten the rest.",
)
@click.option("--print", "also_print", is_flag=True, help="Print the brief even when running COMMAND.")
@click.option("--quiet", "-q", is_flag=True, help="Print no brief: the exit status says whether the audit passed.")
@click.argument("agent", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def command(daemon: str | None, max_chars: int | None, also_print: bool, quiet: bool, agent: tuple[str, ...]) -> None:
    """Verify the corpus, then print the brief or run an agent.

    After a pass, COMMAND takes over this process, with the brief's path in $NERVOUS_BRIEF. After a failure there is
    no brief and no command: the file and line are named, logged and paged, and the exit status is 1.
    """
    gc.disable()  # Collection only slows the reading of a large ledger, and this process ends soon.
    click.get_current_context().call_on_close(gc.enable)
    from nervous.corpus.brief import gate
    from nervous.corpus.ledgers import inputs

    home, daemon = Home.existing(), inputs.name(daemon, "daemon's name") or None
    brief = gate.boot(home, daemon, max_chars)
    if also_print or not (agent or quiet):
        click.echo(brief.encode(), nl=False)
    if agent:
        gate.exec_agent(home, agent, brief, daemon)
