"""`nervous pod semantic`."""

import click

from nervous.cli.output import json_option, print_json, progress, say
from nervous.cli.pod import open_service
from nervous.common.errors import NervousError


def prepare() -> str:
    """Fetch the model and turn it on, unless this home has it off. Says how the pod will search."""
    from pod_server import semantic_setup

    try:
        with open_service() as service:
            if not (setting := semantic_setup.setting_of(service.pods)):
                return "Search by meaning is off in this home. `nervous pod semantic enable` turns it on."
            semantic_setup.enable(service.pods, None)
    except NervousError as error:
        return f"For now the pod searches by words alone. {error} `nervous doctor` shows when that is mended."
    return f"Search by meaning is on, with {setting.model}."


@click.group()
def semantic() -> None:
    """Search by meaning as well as by words, with a small model that runs on this machine. It is on by default."""


@semantic.command()
@click.option(
    "--model",
    metavar="NAME",
    help="A sentence-embedding model in ONNX form: its name on the Hugging Face Hub, or a folder. "
    "By default the one in use, or else Xenova/all-MiniLM-L6-v2 (English, 23 MB).",
)
def enable(model: str | None) -> None:
    """Download the model and index every pod. Run it again to repair the model or finish the index.

    Running servers use the model from their next call.
    """
    from pod_server import semantic_setup

    with open_service() as service:
        semantic_setup.enable(service.pods, model)
        with progress("Indexing") as report:
            semantic_setup.embed_waiting(service.pods, report)
        state = semantic_setup.status(service.pods)
    say(f"Search by meaning is on, with {state['model']}: {state['indexed']} entries indexed.")


@semantic.command()
def disable() -> None:
    """Go back to search by words alone, until `enable` is run, and delete the vectors."""
    from pod_server import semantic_setup

    with open_service() as service:
        semantic_setup.disable(service.pods)
    say("Search by meaning is off.")


@semantic.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether search by meaning is on. Exits with an error if it is on and the model cannot be used."""
    from pod_server import semantic_setup

    with open_service() as service:
        state = semantic_setup.status(service.pods)
    if as_json:
        print_json(state)
    elif not state["enabled"]:
        say("Search by meaning is off. Turn it on with `nervous pod semantic enable`.")
    elif not state["problem"]:
        waiting = f" {state['waiting']} are not: run `nervous pod semantic enable`." if state["waiting"] else ""
        say(f"Search by meaning is on, with {state['model']}: {state['indexed']} entries indexed.{waiting}")
    if state["problem"]:
        raise NervousError(state["problem"])
