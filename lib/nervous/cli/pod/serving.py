"""Serving pods, and connecting clients to them."""

import os
import sys
from contextlib import suppress

import click
from click.core import ParameterSource

from nervous.cli.output import say, warn
from nervous.cli.pod import checked_name, open_service, semantic
from nervous.common.home import Home
from nervous.common.text import printable
from pod_server import limits

_TOOL_SETS = click.Choice(["all", "pod", "core"], case_sensitive=False)
_TOOLS_HELP = "`pod` leaves out the fleet's tools; `core` is the dozen that an agent needs to keep its own memory."
_pod_option = click.option("--pod", "user_id", metavar="USER_ID", help="Serve this pod and no other.")
_project_option = click.option(
    "--project", help="Save into this project, and show only its events and the global ones."
)


@click.command()
@click.option("--http", is_flag=True, help="Serve /mcp to streamable HTTP, SSE and curl. Callers need a key.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes a free one.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Accept this Host and Origin too. May be repeated.")
@click.option(
    "--rate-limit",
    type=click.IntRange(1, 10**9),
    default=limits.REQUESTS_PER_MINUTE,
    show_default=True,
    metavar="N",
    help="Requests a minute for each key.",
)
@click.option("--tools", type=_TOOL_SETS, default="all", show_default=True, help=_TOOLS_HELP)
@click.option("--lean", is_flag=True, help="Spend fewer of an agent's tokens: a shorter tool list, and fewer fields.")
@_pod_option
@_project_option
@click.pass_context
def serve(
    context: click.Context,
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    rate_limit: int,
    tools: str,
    lean: bool,
    user_id: str | None,
    project: str | None,
) -> None:
    """Serve MCP on standard input and output, or over HTTP.

    Any number of servers may share one home.
    """
    for name in ("host", "port", "allow_host", "rate_limit"):
        if not http and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --http.")
    from pod_server import semantic_setup
    from pod_server.storage import keys
    from pod_server.transports import auth, stdio
    from pod_server.transports import http as web

    user_id = None if user_id is None else checked_name("--pod", user_id)
    project = None if project is None else checked_name("--project", project)
    with (
        open_service(tools, user_id, project=project, lean=lean) as service,
        semantic_setup.kept_ready(service.pods),
        suppress(KeyboardInterrupt),
    ):
        with service.database.transaction() as sql:
            has_keys = any(not key.revoked_at for key in keys.listed(sql))
        if not http:
            stdio.serve(service)
            return
        if not has_keys:
            warn("There is no key yet, so every caller is refused. Make one with `nervous pod key add NAME`.")
        authenticator = auth.Authenticator(service.database, [host, *allow_host], auth.RateLimit(rate_limit))
        web.serve(service, authenticator, host, port, lambda url: click.echo(f"Serving pods at {url}", err=True))


@click.command()
@click.argument("client")
@click.option("--url", help="Connect to this `serve --http` address, with the key in $NERVOUS_POD_KEY.")
@click.option("--tools", type=_TOOL_SETS, help=f"{_TOOLS_HELP} Cursor gets `core`, and the others `all`.")
@_pod_option
@_project_option
def config(client: str, url: str | None, tools: str | None, user_id: str | None, project: str | None) -> None:
    """Print the settings that connect CLIENT: claude-code, claude-desktop, codex, cursor, gemini-cli or vscode.

    For a local server, this also downloads the model for search by meaning (23 MB, once for each user).
    """
    from pod_server.semantic.files import VARIABLE
    from pod_server.transports import clients

    chosen = clients.find(client)
    if url and (tools or user_id or project):
        raise click.UsageError("With --url, give --tools, --pod and --project to `nervous pod serve --http`.")
    if url:
        snippet = clients.remote_snippet(chosen, url)
    else:
        # A desktop client has neither the shell's PATH nor its environment.
        script = os.path.abspath(sys.argv[0])
        command = [script] if os.path.basename(script) == "nervous" else [sys.executable, "-m", "nervous"]
        command += ["pod", "serve", "--lean"]
        command += ["--tools", tool_set] if (tool_set := tools or chosen.tools) != "all" else []
        command += ["--pod", checked_name("--pod", user_id)] if user_id is not None else []
        command += ["--project", checked_name("--project", project)] if project is not None else []
        environment = {"NERVOUS_HOME": str(Home.find().root)}
        environment |= {VARIABLE: os.environ[VARIABLE]} if VARIABLE in os.environ else {}
        snippet = clients.local_snippet(chosen, command, environment)
        click.echo(printable(semantic.prepare()), err=True)
    click.echo(snippet)
    then = f", and set {clients.KEY_VARIABLE} to a key from `nervous pod key add`" if url else ""
    hint = " To save the agent's tokens, start the server with --lean." if url else ""
    click.echo(f"Add this to {chosen.file}{then}.{chosen.hint}{hint}", err=True)


@click.command()
@click.argument("user_id", required=False)
@click.option("--project", help="The project that the agent's server was given.")
def prompt(user_id: str | None, project: str | None) -> None:
    """Print the instructions by which an agent keeps its own memory, for a system prompt."""
    from pod_server.prompt import instructions

    say(instructions(user_id, project))
