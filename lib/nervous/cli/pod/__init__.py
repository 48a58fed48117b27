"""The subcommands of `nervous pod`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from nervous.common.home import Home

if TYPE_CHECKING:
    from pod_server.service import Service


@contextmanager
def open_service(
    tools: str = "all", user_id: str | None = None, *, project: str | None = None, lean: bool = False
) -> Iterator["Service"]:
    from pod_server.service import Service, ToolSet

    def refresh_sites() -> None:
        from nervous.site.refresh import refresh_pod

        refresh_pod(home)

    home = Home.find()
    service = Service(home, ToolSet(tools), user_id=user_id, project=project, lean=lean, after_deletion=refresh_sites)
    with closing(service.database):
        yield service


def checked_name(argument: str, text: str) -> str:
    """A name from the command line, held to the rules for one that a tool is given."""
    from pod_server.arguments import Arg, Parameter

    return str(Parameter(argument, str, Arg()).check(text))
