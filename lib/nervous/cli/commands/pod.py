import click

from nervous.cli.pod import audit, keys, serving, transfer


@click.group("pod")
def command() -> None:
    """Serve agents' memory over MCP, and audit or correct it.

    A pod is named by its USER_ID. To connect an agent, begin with `nervous pod config claude-code`.
    """


for subcommand in (
    serving.serve,
    serving.config,
    serving.prompt,
    keys.key,
    audit.list_pods,
    audit.show,
    audit.search,
    audit.save,
    audit.delete,
    transfer.export,
    transfer.import_pod,
):
    command.add_command(subcommand)
