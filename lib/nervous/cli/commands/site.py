import gc
import os
import time
from pathlib import Path

import click

from nervous.cli.output import progress, say, warn
from nervous.common.errors import NervousError
from nervous.common.home import Home


@click.command("site")
@click.option(
    "--out", "-o", type=click.Path(), metavar="DIR", help="The folder to build in. Default: site/ in the home."
)
@click.option("--watch", is_flag=True, help="Keep running, and build again whenever something changes.")
@click.option("--transcripts", "--include-transcripts", is_flag=True, help="Show transcript tails and last output.")
@click.option("--pod", "--include-pod", is_flag=True, help="Show what the pod remembers.")
def command(out: str | None, watch: bool, transcripts: bool, pod: bool) -> None:
    """Build the static site, and print the path of its first page.

    Open it from the disk, or serve the folder under any prefix. Files in the folder that no build wrote are left
    alone. From now on `nervous refresh` keeps it up to date, with these same options.
    """
    from nervous.site.build.builder import build
    from nervous.site.refresh import remember
    from nervous.site.sources import Options

    if out is not None and not out.strip():
        raise NervousError("--out is empty. Give it a folder.")
    home, options = Home.existing(), Options(transcripts, pod)
    folder = home.site if out is None else Path(os.path.expanduser(out)).absolute()

    gc.set_threshold(100_000)  # a build makes millions of tuples, and collecting among them is a tenth of its time

    def build_once(suffix: str = "") -> None:
        with progress("Building the site") as report:
            built = build(home, folder, options, report)
        remember(home, folder, options)
        for damage in built.damage:
            warn(f"{damage}. The site says more.")
        say(f"{built.front_page}{suffix}")

    if not watch:
        build_once()
        return
    from nervous.site.build.watch import changes

    changed = changes(home, options)
    try:
        next(changed)
        build_once()
        for _ in changed:
            try:
                build_once(time.strftime(" (rebuilt at %H:%M:%S)"))
            except (NervousError, OSError) as error:
                warn(f"The last site stays in place: {error}")
    except KeyboardInterrupt:
        changed.close()
