"""Declaring tools and resources. A tool is a function: its docstring and annotations are what clients see."""

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeVar

from nervous.common.home import Home
from pod_server.arguments import REQUIRED, Arg, Parameter
from pod_server.memory.model import Json

ToolFunction = TypeVar("ToolFunction", bound=Callable[..., Json])
USER_ID = Parameter("user_id", str, Arg("Whose pod."))
# The meanings of a tool's `project`. A server's `--project` is its default.
PROJECT_IN_VIEW = Arg("Only this project's events, and the global ones. `*` for every project.", rare=True)
PROJECT_OF_EVENT = Arg("The event's project, or `global`. Needed only if several have the key.", rare=True)


class Scope(Enum):
    POD = "pod"  # Called with the `Pod` that `user_id` names, inside one transaction.
    FLEET = "fleet"  # Called with the `Home` and, if it writes, the `caller`. Refused to a key that is held to a pod.


class Effect(Enum):
    READS = "reads"
    WRITES = "writes"  # Makes the pod if it is absent.
    REMOVES = "removes"
    ERASES = "erases"  # Removes, and then the database's files are scrubbed.


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: tuple[Parameter, ...]
    function: Callable[..., Json]
    scope: Scope
    effect: Effect
    core: bool

    @property
    def deletes(self) -> bool:
        return self.effect in (Effect.REMOVES, Effect.ERASES)

    def input_schema(self) -> Json:
        return {
            "type": "object",
            "properties": {parameter.name: parameter.schema() for parameter in self.parameters},
            "required": [parameter.name for parameter in self.parameters if parameter.default is REQUIRED],
        }


@dataclass(frozen=True)
class Resource:
    """A document about the fleet. Refused to a key that is held to a pod."""

    uri: str
    name: str
    description: str
    mime_type: str
    function: Callable[[Home], str]


@dataclass
class Toolbox:
    title: str
    tools: list[Tool] = field(default_factory=list)
    resources: list[Resource] = field(default_factory=list)

    def pod(
        self, effect: Effect = Effect.READS, *, core: bool = False, project: Arg | None = None
    ) -> Callable[[ToolFunction], ToolFunction]:
        """With `project`, the tool takes that argument too, and its function finds it in `pod.project`."""
        return self._declare(Scope.POD, effect, core, [Parameter("project", str, project, None)] if project else [])

    def fleet(self, effect: Effect = Effect.READS) -> Callable[[ToolFunction], ToolFunction]:
        return self._declare(Scope.FLEET, effect, False, [])

    def resource(
        self, uri: str, mime_type: str = "application/json"
    ) -> Callable[[Callable[[Home], str]], Callable[[Home], str]]:
        def declare(function: Callable[[Home], str]) -> Callable[[Home], str]:
            self.resources.append(Resource(uri, function.__name__, _description(function), mime_type, function))
            return function

        return declare

    def _declare(
        self, scope: Scope, effect: Effect, core: bool, last: list[Parameter]
    ) -> Callable[[ToolFunction], ToolFunction]:
        def declare(function: ToolFunction) -> ToolFunction:
            hints = typing.get_type_hints(function, include_extras=True)
            declared = list(inspect.signature(function).parameters.values())[1:]
            parameters = [USER_ID] * (scope is Scope.POD) + [
                Parameter.annotated(
                    each.name, hints[each.name], REQUIRED if each.default is each.empty else each.default
                )
                for each in declared
                if each.name != "caller"
            ]
            self.tools.append(
                Tool(function.__name__, _description(function), (*parameters, *last), function, scope, effect, core)
            )
            return function

        return declare


def _description(function: Callable[..., Any]) -> str:
    return " ".join((function.__doc__ or "").split())
