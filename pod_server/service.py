"""Call a tool: check who may and with what arguments, and run it in a transaction. Every transport uses this."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from enum import StrEnum

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line, suggest
from pod_server import lean, limits, prompt, replies
from pod_server.arguments import check_all, set_aside_unknown, without_keys
from pod_server.memory.model import Json, project_named
from pod_server.memory.pod import Pod, near_twin
from pod_server.pods import Pods
from pod_server.search.lessons import Lessons
from pod_server.storage.keys import OWNER, Caller
from pod_server.tools import TOOLBOXES
from pod_server.tools.toolbox import USER_ID, Effect, Resource, Scope, Tool

# Replies that are of no use unless they are whole.
_WHOLE = ("export_pod", "get_boot_brief")
# A call that deletes is refused if it has one of these and does not take it: it was meant to delete less.
_NARROWS_A_DELETION = (
    "key",
    "signal_type",
    "id",
    "query",
    "project",
    "since",
    "until",
    "agent_id",
    "dry_run",
    "preview",
)


class ToolSet(StrEnum):
    ALL = "all"
    POD = "pod"
    CORE = "core"

    def has(self, tool: Tool) -> bool:
        return {ToolSet.ALL: True, ToolSet.POD: tool.scope is Scope.POD, ToolSet.CORE: tool.core}[self]


class Service:
    def __init__(
        self,
        home: Home,
        tool_set: ToolSet = ToolSet.ALL,
        *,
        user_id: str | None = None,
        project: str | None = None,
        lean: bool = False,
        after_deletion: Callable[[], object] = lambda: None,
    ) -> None:
        """With `user_id`, no other pod can be reached. `project` is that of a call that names none."""
        self.home, self.user_id, self.lean = home, user_id, lean
        self.project = project and project_named(project)
        self.pods = Pods(home)
        self.database = self.pods.database
        self.tools = {tool.name: tool for box in TOOLBOXES for tool in box.tools if tool_set.has(tool)}
        self._resources = [resource for box in TOOLBOXES for resource in box.resources if tool_set is ToolSet.ALL]
        self._lessons = Lessons(home).search if tool_set is ToolSet.ALL else None
        self.after_deletion = after_deletion

    def tools_for(self, caller: Caller) -> list[Tool]:
        return [self._with_default_pod(tool, caller) for tool in self.tools.values() if not _objection(caller, tool)]

    def resources_for(self, caller: Caller) -> list[Resource]:
        return self._resources if caller.reaches_fleet else []

    def call(self, name: str, given: Mapping[str, object], caller: Caller = OWNER) -> Json:
        """The tool's result. After a NervousError nothing has changed."""
        if not (tool := self.tools.get(name)):
            if any(name == each.name for box in TOOLBOXES for each in box.tools):
                raise NervousError(f"This server leaves out `{name}`. Start it with `--tools all`.")
            raise NervousError(f"There is no tool `{one_line(name, 60)}`. {suggest(name, self.tools)}")
        if objection := _objection(caller, tool):
            raise NervousError(objection)
        parameters = self._with_default_pod(tool, caller).parameters
        given, ignored = set_aside_unknown(parameters, given, _NARROWS_A_DELETION if tool.deletes else ())
        arguments = check_all(name, parameters, given)
        if tool.scope is Scope.FLEET:
            who = {} if tool.effect is Effect.READS else {"caller": caller}
            result, notes = tool.function(self.home, **who, **arguments), list[str]()
        else:
            result, notes = self._call_on_pod(tool, arguments, caller)
        result = self._sized(tool, result, arguments.get("limit") or arguments.get("max_results") or 0)
        if ignored:
            result["ignored_arguments"] = ignored
            notes.append(f"Ignored, as {name} does not take it: {', '.join(ignored)}.")
        return result | {"note": " ".join(filter(None, (result.get("note"), *notes)))} if notes else result

    def _with_default_pod(self, tool: Tool, caller: Caller) -> Tool:
        default = self.user_id if caller.reaches_fleet else caller.user_id
        if tool.scope is Scope.FLEET or not (default or (self.lean and caller.reaches_fleet)):
            return tool
        user_id = replace(USER_ID, default=default or prompt.DEFAULT_POD, arg=replace(USER_ID.arg, rare=bool(default)))
        return replace(tool, parameters=(user_id, *tool.parameters[1:]))

    def _call_on_pod(self, tool: Tool, arguments: Json, caller: Caller) -> tuple[Json, list[str]]:
        user_id, project = arguments.pop("user_id"), arguments.pop("project", None)
        self._refuse_other_pod(user_id, caller)
        lessons = self._lessons if caller.reaches_fleet else None
        writes, creates = tool.effect is not Effect.READS, tool.effect is Effect.WRITES
        kept = {name: without_keys(value) for name, value in arguments.items()} if creates else arguments
        if "query" in arguments:
            self.pods.catch_up(user_id)
        with self.pods.open(user_id, write=writes, create=creates, lessons=lessons) as opened:
            pod = replace(opened, project=self.project, project_is_inherited=True).within(project)
            if (pod.is_new or not pod.exists) and caller.reaches_fleet and not self.user_id:
                _note_twin(pod)
            result = tool.function(pod, **kept)
        if redacted := [f"`{name}`" for name in kept if kept[name] != arguments[name]]:
            pod.notes.append(f"A secret in {' and '.join(redacted)} was redacted. Save where it is kept instead.")
        if pod.deferred and not caller.read_only:
            self.pods.write_deferred(pod)
        if tool.effect is Effect.ERASES:
            self.pods.erase_traces()
        if tool.deletes or arguments.get("remove"):
            self._tell_of_deletion(pod, caller)
        return result, pod.notes

    def _refuse_other_pod(self, user_id: str, caller: Caller) -> None:
        if not caller.reaches(user_id):
            twin = near_twin(user_id, [caller.user_id or ""])
            fix = f"Did you mean `{twin}`?" if twin else "Use the `user_id` that it was made for."
            raise NervousError(f"Not allowed: this key is held to another pod. {fix}")
        if self.user_id not in (None, user_id):
            raise NervousError(f"Not allowed: this server is held to the pod `{self.user_id}`. Leave out `user_id`.")

    def _tell_of_deletion(self, pod: Pod, caller: Caller) -> None:
        try:
            self.after_deletion()
        except NervousError as error:
            pod.notes.append(str(error) if caller.reaches_fleet else "A site may still show what was deleted.")

    def _sized(self, tool: Tool, result: Json, limit: int) -> Json:
        if tool.name in _WHOLE:
            if self.lean and tool.scope is Scope.POD and replies.tokens(result) > limits.REPLY_TOKENS:
                raise NervousError(
                    "The pod is too large for a context window. Run `nervous pod export USER_ID` in a shell."
                )
            return result
        most_tokens = replies.page_tokens(limit) + limits.REPLY_TOKENS - limits.PAGE_TOKENS
        return replies.fit(lean.reply(result) if self.lean else result, most_tokens, keep_items_whole=not self.lean)


def _note_twin(pod: Pod) -> None:
    if twin := near_twin(pod.user_id, (row[0] for row in pod.sql.execute("SELECT user_id FROM pods"))):
        state = "has just been made, and is separate" if pod.is_new else "does not exist"
        pod.notes.append(f"The pod `{pod.user_id}` {state}. Did you mean the `user_id` `{twin}`?")


def _objection(caller: Caller, tool: Tool) -> str | None:
    if tool.scope is Scope.FLEET and not caller.reaches_fleet:
        return f"Not allowed: this key is held to one pod, and `{tool.name}` is about the fleet."
    if tool.effect is not Effect.READS and caller.read_only:
        return f"Not allowed: this key is read-only, and `{tool.name}` writes."
    return None
