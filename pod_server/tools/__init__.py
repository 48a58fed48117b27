"""The tools and resources, by group. A new group is a module with a `toolbox`, added to the list here."""

from pod_server.tools import context, corpus, fleet, graph, read, write
from pod_server.tools.toolbox import Toolbox

TOOLBOXES: tuple[Toolbox, ...] = (
    read.toolbox,
    write.toolbox,
    graph.toolbox,
    context.toolbox,
    fleet.toolbox,
    corpus.toolbox,
)
